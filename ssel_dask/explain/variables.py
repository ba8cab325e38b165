"""The things that a prediction is explained by, each standing for one encoded column or several."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.tables import Schema
from ssel_dask.tables.cells.dates import DAY_ZERO

Kind = Literal["number", "date", "category", "band", "chemical", "rest"]
"""``rest`` is the rarer substructures or elements, which have no columns of their own."""

_BANDS = 24
_NEIGHBOUR_CORRELATION = 0.5
"""Numbered columns that correlate less than this with their neighbours are separate features."""
_LAST_NUMBER = re.compile(r"(.*?)(\d+(?:[._]\d+)?)([^\d]*|\D*-1\W?)", re.DOTALL)


@dataclass(frozen=True)
class Variable:
    """A number, a whole category, a band of a spectrum, or a descriptor, substructure or element."""

    name: str
    kind: Kind
    columns: Ints
    """Among those of all the datasets, side by side."""
    levels: tuple[str, ...] = ()
    """Of a category: the level that each column marks."""

    def values(self, x: Floats) -> Floats:
        """For each row a number, a band's mean, the rest's sum or a place in ``levels``. NaN is a gap."""
        own = x[:, self.columns]
        if self.kind == "category":
            return np.where((own == 1).any(axis=1), (own == 1).argmax(axis=1), np.nan)
        if self.kind == "rest":
            return own.sum(axis=1)
        with np.errstate(invalid="ignore"):
            return np.nansum(own, axis=1) / np.count_nonzero(~np.isnan(own), axis=1)

    @property
    def worded(self) -> bool:
        return self.kind in ("category", "date")

    def shown(self, values: Floats) -> np.ndarray:
        """`values` as a person would write them."""
        if not self.worded:
            return values
        known, words = ~np.isnan(values), np.full(len(values), None, object)
        if self.kind == "category":
            words[known] = np.array(self.levels, object)[values[known].astype(int)]
        else:
            times = DAY_ZERO + np.rint(values[known] * 86_400).astype("timedelta64[s]")
            words[known] = np.datetime_as_string(times, "auto").tolist()
        return words


def find_variables(schema: Schema, reference: Floats) -> list[Variable]:
    """``reference`` is some training rows. A feature that several datasets have alike is one variable."""
    found: dict[tuple[str, Kind], Variable] = {}
    start = 0
    for dataset, encoding in enumerate(schema.encodings):
        for each in _of_dataset(schema, dataset, start, reference):
            earlier = found.get((each.name, each.kind))
            if earlier and not _agree(earlier, each, reference):
                each = replace(each, name=f"{schema.datasets[dataset]}: {each.name}")
            elif earlier:
                columns = np.append(earlier.columns, each.columns)
                each = Variable(each.name, each.kind, columns, earlier.levels + each.levels)
            found[each.name, each.kind] = each
        start += len(encoding.names)
    return list(found.values())


def _agree(one: Variable, other: Variable, reference: Floats) -> bool:
    """On the rows that have both."""
    values = [each.values(reference) for each in (one, other)]
    both = ~np.isnan(values[0] + values[1])
    return np.array_equal(one.shown(values[0][both]), other.shown(values[1][both]))


def _of_dataset(schema: Schema, dataset: int, start: int, reference: Floats) -> Iterator[Variable]:
    encoding, readings = schema.encodings[dataset], schema.readings[dataset]
    names, sources, bits = encoding.names, encoding.sources, set(encoding.fingerprint)

    def family(column: int) -> str | tuple[str, str]:
        """What the columns of a feature share, or those of a spectrum: the text around their numbers."""
        source = sources[column]
        is_text = source in encoding.one_hots or source in encoding.notations
        match = None if is_text or source in bits else _LAST_NUMBER.fullmatch(source)
        return (match[1], match[3]) if match else source

    for key, run in groupby(range(len(names)), family):
        own = np.array(list(run))
        if key in encoding.one_hots:
            levels = tuple(names[column].removeprefix(f"{key}=") for column in own)
            yield Variable(str(key), "category", start + own, levels)
        elif key in encoding.notations:
            named, rest = np.split(own, [-encoding.notations[key].folded])
            yield from (Variable(names[column], "chemical", np.array([start + column])) for column in named)
            yield Variable(f"{key}: (other)", "rest", start + rest)
        elif len(own) >= 2 * _BANDS and _is_smooth(reference[:, start + own]):
            for band in np.array_split(own, _BANDS):
                yield Variable(f"{sources[band[0]]} to {sources[band[-1]]}", "band", start + band)
        else:
            for column in own:
                is_date = sources[column] in readings and readings[sources[column]].kind == "date"
                kind: Kind = "date" if is_date else "chemical" if sources[column] in bits else "number"
                yield Variable(sources[column], kind, np.array([start + column]))


def _is_smooth(x: Floats) -> bool:
    """By the pooled lag-one correlation, so that a spectrum's flat and noisy stretches count for little."""
    known = ~np.isnan(x)
    centred = np.nan_to_num(x - np.nansum(x, axis=0) / np.maximum(known.sum(axis=0), 1))
    return bool(np.sum(centred[:, 1:] * centred[:, :-1]) > _NEIGHBOUR_CORRELATION * np.sum(centred**2))
