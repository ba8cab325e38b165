"""How a column of molecules or formulas becomes numbers, as a run stores it."""

from importlib.metadata import version
from math import isclose

import numpy as np
import pandas as pd
from msgspec import Struct
from scipy.sparse import csr_array, vstack

from ssel_dask.arrays import Floats, positions
from ssel_dask.errors import InputError, some
from ssel_dask.tables.chemistry.toolkits import Descriptions, Kind, describe_all, toolkit
from ssel_dask.tables.findings import Findings

MOST_PARTS = 768
"""The commonest substructures each have a column, so that an explanation can name them."""
FOLDED_COLUMNS, _PARTS_A_COLUMN = (512, 4_096), 10
"""The rarer ones share columns, as in a folded fingerprint. They are what makes a chemical series."""
_TOLERANCE = 1e-5
"""Far above the rounding by which machines differ."""
_LONGEST_SHOWN = 80
_PARTS = "the substructures or elements"


class Notation(Struct, frozen=True):
    """Columns for the descriptors, then for each common part's amount, then for the other parts."""

    kind: Kind
    descriptors: list[str]
    parts: list[int]
    version: str
    """Of the package that computed the training rows."""
    probes: dict[str, dict[str, float]]
    """What it computed for a few fixed entries."""
    standardises: bool = False
    """Whether a salt is read as its parent, and the brackets of an alloy in percent as percentages."""
    folded: int = 1
    """How many columns the other parts share."""

    @property
    def width(self) -> int:
        return len(self.descriptors) + len(self.parts) + self.folded

    def describe(self, values: pd.Series) -> Descriptions:
        """New entries, as the training ones were."""
        self._require_same_toolkit(str(values.name))
        return describe_all(self.kind, values, self.descriptors, self.standardises)

    def columns(self, values: pd.Series, described: Descriptions) -> tuple[Floats, csr_array]:
        """The descriptors and the parts. Both are NaN for an empty entry, or one that cannot be parsed."""
        lines, parts = described.lines(values), described.parts
        descriptors = described.descriptors[:, pd.Index(described.names).get_indexer(self.descriptors)]
        own = positions(parts.indices, np.array(self.parts, np.int64))
        places = np.where(own >= 0, own, len(self.parts) + parts.indices % self.folded).astype(np.int32)
        width = len(self.parts) + self.folded
        amounts = csr_array(
            (parts.data.astype(float), places, parts.indptr.astype(np.int32)), shape=(parts.shape[0], width)
        )
        amounts.sum_duplicates()
        # The last line is where -1 finds it.
        descriptors = np.pad(descriptors, ((0, 1), (0, 0)), constant_values=np.nan)
        amounts = vstack([amounts, csr_array(np.full((1, width), np.nan))], format="csr", dtype=np.float32)
        return descriptors[lines], amounts[lines]

    def _require_same_toolkit(self, column: str) -> None:
        tools = toolkit(self.kind)
        known = set(tools.descriptor_names(costly=True))
        changed = [name for name in self.descriptors if name not in known]
        for text, then in () if changed else self.probes.items():
            now = _probe(self.kind, text, self.descriptors, self.standardises)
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


def fit_notation(kind: Kind, values: pd.Series, described: Descriptions) -> tuple[Notation, list[str]]:
    """The notation for these training entries, and a label for each of its columns."""
    tools, lines = toolkit(kind), described.lines(values)
    lines = pd.unique(lines[lines >= 0])
    if not len(lines):
        shown = some(map(_shown, values.dropna().unique()), 3)
        raise InputError(
            f"Column {values.name!r}: no training entry can be parsed ({shown}). "
            f"Check that --{kind} names the right column."
        )
    table = described.descriptors[lines]
    varies = np.fmax.reduce(table) > np.fmin.reduce(table)
    descriptors = [name for name, kept in zip(described.names, varies, strict=True) if kept]

    lines = lines[~pd.Index(described.compositions()[lines]).duplicated()]
    parts = described.parts[lines]
    codes, firsts, holders = np.unique(parts.indices, return_index=True, return_counts=True)
    shared = np.argsort(-holders, kind="stable")[: np.count_nonzero(holders > 1)]
    common, rare = shared[:MOST_PARTS], len(shared[MOST_PARTS:])
    folded = int(np.clip(rare // _PARTS_A_COLUMN, *FOLDED_COLUMNS)) if rare else 1
    examples = described.texts[lines[np.searchsorted(parts.indptr, firsts[common], side="right") - 1]]

    probes = {text: _probe(kind, text, descriptors, standardise=True) for text in tools.PROBES}
    notation = Notation(
        kind, descriptors, codes[common].tolist(), version(tools.PACKAGE), probes, True, folded
    )
    others = ["(other)"] if folded == 1 else [f"(other {number})" for number in range(folded)]
    return notation, [*descriptors, *map(tools.part_name, notation.parts, examples), *others]


def report_entries(name: str, described: Descriptions, findings: Findings) -> None:
    findings.note(
        f"Counter-ions and solvents were stripped from entries of {name}",
        *map(_shown, described.texts[described.stripped]),
    )
    findings.warn(
        f"Entries of {name} that cannot be parsed, taken as empty",
        *map(_shown, described.texts[~described.parsed]),
    )


def _probe(kind: Kind, text: str, descriptors: list[str], standardise: bool) -> dict[str, float]:
    found = describe_all(kind, [text], descriptors, standardise)
    values = zip(descriptors, found.descriptors[0].tolist(), strict=True)
    parts = zip(map(str, found.parts.indices), found.parts.data.tolist(), strict=True)
    return {name: value for name, value in values if np.isfinite(value)} | dict(parts)


def _shown(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…")
