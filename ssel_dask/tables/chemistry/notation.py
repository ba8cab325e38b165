"""How a column of molecules or formulas becomes numbers, as a run stores it."""

from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from math import isclose

import numpy as np
import pandas as pd
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import InputError, some
from ssel_dask.tables.chemistry.toolkits import Description, Kind, describe_all, toolkit
from ssel_dask.tables.findings import Findings

MOST_PARTS = 768
"""Kept apart like this, the commonest substructures predict as well as all of them folded into 4,096."""
FEWEST_ENTRIES = 2
_TOLERANCE = 1e-5
"""Far above the rounding by which machines differ."""
_LONGEST_SHOWN = 80
_PARTS = "the substructures or elements"


class Notation(Struct, frozen=True):
    """Columns for the descriptors, then for each common part's amount, then for the other parts' sum."""

    kind: Kind
    descriptors: list[str]
    parts: list[int]
    version: str
    """Of the package that computed the training rows."""
    probes: dict[str, dict[str, float]]
    """What it computed for a few fixed entries."""

    @property
    def width(self) -> int:
        return len(self.descriptors) + len(self.parts) + 1

    def transform(self, values: pd.Series) -> Floats:
        """A row of NaN for an empty entry, or one that cannot be parsed."""
        self._require_same_toolkit(str(values.name))
        codes, texts = _entries(values)
        kept = pd.Index(toolkit(self.kind).descriptor_names()).get_indexer(self.descriptors)
        places = {part: len(kept) + position for position, part in enumerate(self.parts)}
        # The last line is where the code -1 of an empty entry finds it.
        table = np.full((len(texts) + 1, self.width), np.nan, np.float32)
        for line, description in zip(table, describe_all(self.kind, texts), strict=False):
            if description:
                columns = [places.get(part, self.width - 1) for part in description.parts.tolist()]
                line[:] = np.bincount(columns, description.amounts, self.width)
                line[: len(kept)] = description.descriptors[kept]
        return table[codes]

    def _require_same_toolkit(self, column: str) -> None:
        tools = toolkit(self.kind)
        names = set(tools.descriptor_names())
        changed = [name for name in self.descriptors if name not in names]
        for text, then in self.probes.items():
            now = _probe(self.kind, text, self.descriptors)
            changed += [
                name if name in self.descriptors else _PARTS
                for name in then | now
                if not isclose(
                    then.get(name, np.nan), now.get(name, np.nan), rel_tol=_TOLERANCE, abs_tol=1e-6
                )
            ]
        if changed:
            raise InputError(
                f"Column {column!r}: this run learnt from {tools.PACKAGE} {self.version}, and the installed "
                f"{version(tools.PACKAGE)} computes {some(dict.fromkeys(changed))} differently. "
                f"Run pip install {tools.PACKAGE}=={self.version}, or fit again with --overwrite."
            )


def fit_notation(kind: Kind, values: pd.Series) -> tuple[Notation, list[str]]:
    """The notation for these training entries, and a label for each of its columns."""
    tools, texts = toolkit(kind), _entries(values)[1]
    described = {text: each for text, each in zip(texts, describe_all(kind, texts), strict=True) if each}
    if not described:
        raise InputError(
            f"Column {values.name!r}: no training entry can be parsed ({some(map(_shown, texts), 3)}). "
            f"Check that --{kind} names the right column."
        )
    table = np.array([each.descriptors for each in described.values()])
    varies = np.fmax.reduce(table) > np.fmin.reduce(table)
    descriptors = [name for name, kept in zip(tools.descriptor_names(), varies, strict=True) if kept]
    parts = _common_parts(described)
    probes = {text: _probe(kind, text, descriptors) for text in tools.PROBES}
    notation = Notation(kind, descriptors, list(parts), version(tools.PACKAGE), probes)
    return notation, [*descriptors, *(tools.part_name(*each) for each in parts.items()), "(other)"]


def warn_of_unparsed(features: pd.DataFrame, notations: Mapping[str, Kind], findings: Findings) -> None:
    for name in features.columns.intersection(list(notations)):
        parse = toolkit(notations[name]).parse
        findings.warn(
            f"Entries of {name} that cannot be parsed, taken as empty",
            *(_shown(text) for text in _entries(features[name])[1] if parse(text) is None),
        )


def compositions(kind: Kind, values: pd.Series) -> Floats:
    """A number for each entry, shared by those with the same amounts of the same parts."""
    codes, texts = _entries(values)
    marks = [
        each.composition if each else text
        for text, each in zip(texts, describe_all(kind, texts), strict=True)
    ]
    return np.append(pd.factorize(np.array(marks, object))[0], np.nan)[codes]


def _entries(values: pd.Series) -> tuple[Ints, list[str]]:
    codes, distinct = pd.factorize(values)
    return codes, [str(text) for text in distinct]


def _common_parts(described: dict[str, Description]) -> dict[int, str]:
    """Each part that gets a column, with an entry that has it."""
    distinct = {each.composition: text for text, each in described.items()}
    holders: Counter[int] = Counter()
    examples: dict[int, str] = {}
    for text in distinct.values():
        parts = described[text].parts.tolist()
        holders.update(parts)
        examples |= dict.fromkeys(parts, text)
    commonest = sorted(holders, key=lambda part: (-holders[part], part))[:MOST_PARTS]
    return {part: examples[part] for part in commonest if holders[part] >= FEWEST_ENTRIES}


def _probe(kind: Kind, text: str, descriptors: list[str]) -> dict[str, float]:
    tools = toolkit(kind)
    description = tools.describe(text)
    if description is None:
        return {}
    values = zip(tools.descriptor_names(), description.descriptors.tolist(), strict=True)
    parts = zip(map(str, description.parts), description.amounts.tolist(), strict=True)
    return {name: value for name, value in values if name in descriptors and np.isfinite(value)} | dict(parts)


def _shown(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…")
