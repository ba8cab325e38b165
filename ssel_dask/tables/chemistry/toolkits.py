"""What a notation's toolkit does, and running it on many entries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, cast

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.errors import InputError

Kind: TypeAlias = Literal["smiles", "formula"]
Map: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_MODULES = {"smiles": "molecules", "formula": "formulas"}
_PART_CODES = 2**32


class Description(NamedTuple):
    descriptors: list[float]
    parts: dict[int, float]
    """The amount of each substructure or element, by its code."""
    stripped: bool = False
    """Whether counter-ions or solvents were removed."""


class Toolkit(Protocol):
    PACKAGE: str
    PROBES: tuple[str, ...]
    """Entries whose values a run stores, to notice a later toolkit that computes something else."""
    BATCH: int
    """About a second's work."""

    def descriptor_names(self, costly: bool = False) -> list[str]:
        """Those that a fit uses, or with ``costly`` all that can be computed."""

    def describe(self, text: str, descriptors: Sequence[str], standardise: bool) -> Description | None:
        """None if the text cannot be parsed."""

    def part_name(self, part: int, text: str) -> str:
        """What to call a part of this entry."""


@dataclass(frozen=True)
class Descriptions:
    """A line for each of some distinct entries."""

    texts: pd.Index
    names: list[str]
    descriptors: Floats
    """(entries, names), and NaN where an entry cannot be parsed."""
    parts: csr_array
    """Amounts, with a part's code as its column."""
    stripped: Mask

    @property
    def parsed(self) -> Mask:
        return np.diff(self.parts.indptr) > 0

    def lines(self, values: pd.Series) -> Ints:
        """Each value's line, or -1 if it is empty or cannot be parsed."""
        codes, distinct = pd.factorize(values)
        lines = np.append(self.texts.get_indexer(pd.Index(distinct, dtype=object)), -1)
        return np.where(np.append(self.parsed, False)[lines], lines, -1)[codes]

    def compositions(self) -> Ints:
        """A code for each entry, shared by its other spellings, its salts and its mirror image."""
        codes, amounts, ends = self.parts.indices, self.parts.data, self.parts.indptr
        marks = pd.util.hash_array(codes.astype(np.uint64) << np.uint64(32) | amounts.view(np.uint32))
        totals = np.append(np.uint64(0), marks.cumsum())
        return pd.factorize(totals[ends[1:]] - totals[ends[:-1]])[0]


def toolkit(kind: Kind) -> Toolkit:
    try:
        return cast(Toolkit, import_module(f"{__package__}.{_MODULES[kind]}"))
    except ImportError as error:
        raise InputError(
            f"--{kind} needs the chem extra ({error}). In ssel-dask's source folder, run: "
            'pip install ".[chem]". Or, with its git URL: pip install "ssel-dask[chem] @ git+URL".'
        ) from error


def _in_processes(function: Callable[[Any], Any], batches: list[Any]) -> Iterable[Any]:
    from joblib import Parallel, cpu_count, delayed

    # A process takes about two batches' time to start. Unlike multiprocessing's, loky's do not import the
    # user's script.
    parallel = Parallel(max(min(len(batches) // 2, cpu_count()), 1), backend="loky", idle_worker_timeout=10)
    return parallel(map(delayed(function), batches))


_map: ContextVar[Map] = ContextVar("map", default=_in_processes)


@contextmanager
def describing_on(batch_map: Map) -> Iterator[None]:
    """Within it, batches of entries go through ``batch_map(function, batches)``, not to local processes."""
    token = _map.set(batch_map)
    try:
        yield
    finally:
        _map.reset(token)


def describe_all(
    kind: Kind, values: Iterable[str | None], names: list[str] | None = None, standardise: bool = True
) -> Descriptions:
    """Each distinct entry, once. ``names`` are the descriptors, by default a new fit's."""
    tools = toolkit(kind)
    texts = pd.Series(values, dtype=object).dropna().drop_duplicates().tolist()
    names = tools.descriptor_names() if names is None else names
    describe = partial(_describe_batch, kind, names, standardise)
    if len(texts) <= tools.BATCH:
        return describe(texts)
    starts = range(0, len(texts), tools.BATCH)
    batches = list(_map.get()(describe, [texts[start : start + tools.BATCH] for start in starts]))
    return Descriptions(
        pd.Index(texts, dtype=object),
        names,
        np.concatenate([each.descriptors for each in batches]),
        vstack([each.parts for each in batches], format="csr"),
        np.concatenate([each.stripped for each in batches]),
    )


def _describe_batch(kind: Kind, names: list[str], standardise: bool, texts: list[str]) -> Descriptions:
    describe, unparsed = toolkit(kind).describe, Description([np.nan] * len(names), {})
    found = [describe(str(text), names, standardise) or unparsed for text in texts]
    with np.errstate(over="ignore"):
        descriptors = np.array([each.descriptors for each in found], np.float32)
    descriptors[np.isinf(descriptors)] = np.nan
    amounts = np.array([amount for each in found for amount in each.parts.values()], np.float32)
    codes = np.array([code for each in found for code in each.parts], np.int64)
    ends = np.cumsum([0, *(len(each.parts) for each in found)])
    return Descriptions(
        pd.Index(texts, dtype=object),
        names,
        descriptors.reshape(len(texts), len(names)),
        csr_array((amounts, codes, ends), shape=(len(texts), _PART_CODES)),
        np.array([each.stripped for each in found], bool),
    )
