"""A table with a row for each sample and analyte, as one with a column for each analyte."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from shlex import quote
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.errors import InputError
from ssel_dask.options import Columns
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, folded
from ssel_dask.tables.columns.names import loose
from ssel_dask.tables.columns.roles import training_rows
from ssel_dask.tables.columns.unusable_columns import names_an_identifier
from ssel_dask.tables.exports.assembled import Assembled, Origin, assembled
from ssel_dask.tables.exports.batches import codes_across_batches
from ssel_dask.tables.exports.repeats import weight_shares
from ssel_dask.tables.exports.sample_columns import (
    analytes_of,
    best_key,
    cell_codes,
    combined,
    count,
    determines,
    first_in_each,
    first_rows,
    holds_results,
    merged_unless_together,
    shared_cells,
)
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.header import DEFAULT_KEYS
from ssel_dask.tables.formats.table import Table, as_text

SLIPS = 0.1
"""A column that differs within at most this share of the samples describes them, and has slips."""
MOST_REPEATS = 4
"""A key that piles more rows than this into the average cell is too coarse to be suggested."""
_ALSO_COMPOUNDS = ["co", "no", "hf"]

T = TypeVar("T")


def long_columns(table: Table, asked: Columns | None) -> list[str]:
    """The table's columns of names and then of values. Empty if it is not long."""
    pieces = table.index.split(asked)
    found = table.index.find(pieces)
    return list(found.values()) if len(found) == len(pieces) > 1 else []


def long_ones_pooled(
    tables: list[tuple[Table, T]], asked: Columns | None, pool: Callable[[list[Table]], Table]
) -> list[tuple[Table, T]]:
    """One sample's analytes may come in several files. Together they take the first one's place and tag."""
    long = [place for place, (table, _) in enumerate(tables) if long_columns(table, asked)]
    if len(long) < 2:
        return tables
    whole = pool([tables[place][0] for place in long]), tables[long[0]][1]
    return [whole if place == long[0] else pair for place, pair in enumerate(tables) if place not in long[1:]]


@dataclass
class Long:
    """A long table and its columns, as it spells them."""

    table: Table
    names: list[str]
    values: str
    unit_column: str | None

    def __post_init__(self) -> None:
        self.table = table = without_empty_rows(self.table, self.names[0])
        self.analytes, self.codes = analytes_of(table, self.names)
        own = {*self.names, self.values, self.unit_column}
        self.others = [name for name in table.names if name not in own]
        self.weights: dict[str, Floats] = {}

    def weigh(self, name: str, weights: Floats) -> None:
        """A sample's rows may differ in this column."""
        self.others, self.weights = [other for other in self.others if other != name], {name: weights}

    def find_key(self) -> tuple[list[str], bool]:
        """The columns that tell its samples apart when no key is given, and whether they name them."""
        key, verdict = self.likely_key()
        if verdict == "unclear":
            raise InputError(
                f"{self.table.source}: it is unclear which rows are one sample, since some columns differ "
                "from one measurement to the next. Name the sample's columns, as in "
                f"--key {quote(','.join(key))}."
            )
        return key, verdict == "named"

    def likely_key(self) -> tuple[list[str], Literal["named", "numbered", "unclear"]]:
        """Samples are numbered when all the other columns together tell them apart best."""
        table, rows = self.table, len(self.table)
        columns = {name: codes_across_batches(table, name) for name in self.others}
        columns = {name: codes for name, codes in columns.items() if not determines(self.codes, codes)}
        for name in table.index.matching(DEFAULT_KEYS):
            # If it differs on every line, it numbers the results, unless no two lines describe one sample.
            rest = (codes for other, codes in columns.items() if other != name)
            if name in columns and (
                shared_cells(combined([columns[name]], rows), self.codes)[0]
                or not shared_cells(combined(rest, rows), self.codes)[0]
            ):
                return [name], "named"
        key = best_key(columns, self.codes)
        by_key, by_all = combined(map(columns.__getitem__, key), rows), combined(columns.values(), rows)
        shared, cells = shared_cells(by_key, self.codes)
        is_name = len(key) == 1 and (names_an_identifier(key[0]) or _is_text(table, key[0]))
        if is_name and (count(by_key) == count(by_all) or (shared and cells == rows)):
            return key, "named"
        if shared > shared_cells(by_all, self.codes)[0] and MOST_REPEATS * cells >= rows:
            return sorted(key, key=table.names.index), "unclear"
        return list(columns), "numbered"

    def widened(
        self,
        key: Sequence[str],
        set_column: str | None,
        needed: Collection[str],
        optional: Collection[str],
        ignored: Collection[str] | None = None,
    ) -> Assembled:
        """A row for each key. The ``needed`` columns must describe the sample, and ``optional`` ones may.

        Repeated results must agree in every column but the ``ignored`` ones. With None they need not.
        """
        table = self.table
        by = [codes_across_batches(table, name) for name in key]
        if set_column:
            by.append(training_rows(table, set_column).astype(int))
        samples = combined(by, len(table))
        self._merge_spellings(samples)
        origins = {}
        cells = combined([samples, self.codes], len(table))
        earlier = first_rows(cells)[cells]
        is_first = earlier == np.arange(len(table))
        if ignored is not None and not is_first.all():
            self._require_replicates(key, earlier, [name for name in self.others if name not in ignored])
        for name in self.others:
            codes = codes_across_batches(table, name)
            if name not in key and holds_results(table, name):
                texts = table.take(first_rows(codes)).text(name).to_pylist()
                codes = np.where(
                    np.array([*(folded(text) in NOT_MEASURED for text in texts), True])[codes], -1, codes
                )
            filled = np.flatnonzero(codes >= 0)
            rows, firsts = np.unique(samples[filled], return_index=True)
            origin = Origin(table, name, filled[firsts], rows)
            if name in (*key, set_column) or self._describes_samples(
                origin, codes, samples, is_first, name in needed, name in optional
            ):
                origins[name] = origin
            elif loose(name) in ("unit", "units", "uom") and ignored is not None and name not in ignored:
                # However its cells are spelt, a unit that describes measurements is theirs.
                self.unit_column = self.unit_column or name
        shares = None
        for name, weights in self.weights.items():
            shares, heaviest = weight_shares(weights, samples), first_in_each(samples, -weights)
            origins[name] = Origin(table, name, heaviest, samples[heaviest])
        origins |= self._analyte_origins(samples, origins, shares)
        return assembled(table, list(origins), table.lines[first_rows(samples)], origins.__getitem__)

    def _require_replicates(self, key: Sequence[str], earlier: Ints, names: list[str]) -> None:
        """Results at three depths are no replicates. ``earlier`` is the first row of each row's cell."""
        table, values = self.table, cell_codes(self.table, self.values)
        is_retest = (values != values[earlier]) & (values >= 0) & (values[earlier] >= 0)
        differing = {}
        for name in (name for name in names if name not in key):
            codes = codes_across_batches(table, name)
            if len(
                rows := np.flatnonzero(
                    is_retest & (codes != codes[earlier]) & (np.minimum(codes, codes[earlier]) >= 0)
                )
            ):
                differing[name] = (count(codes), rows[0])
        if not differing:
            return
        name = min(differing, key=differing.__getitem__)
        row = differing[name][1]
        raise table.fault(
            name,
            row,
            f"this sample and analyte are also in {table.place(earlier[row])}, with another {name}. If each "
            f"{name} is a sample of its own, add --key {quote(','.join([*key, name]))} --features "
            f"{quote(f'*,{name}')}. If it is another analyte, give --long "
            f"{quote(','.join([*self.names, name, self.values]))}. If they are replicates to average, add "
            f"--ignore {quote(','.join(differing))}.",
        )

    def _merge_spellings(self, samples: Ints) -> None:
        """``Zn`` and ``ZN`` are one analyte. ``Co`` and ``CO`` may be two."""
        words = np.array([loose(name).rstrip(".") for name in self.analytes], object)
        levels = pd.factorize(words)[0]
        if count(levels) == len(levels):
            return
        apart = np.where(np.isin(words, _ALSO_COMPOUNDS), count(levels) + np.arange(len(levels)), levels)
        merged = merged_unless_together(self.codes, apart, samples)
        spellings: dict[int, list[int]] = {}
        for code, level in enumerate(levels):
            spellings.setdefault(level, []).append(code)
        for codes in (each for each in spellings.values() if len(each) > 1):
            names = " and ".join(self.analytes[code] for code in codes)
            if merged[codes[0]] == merged[codes[1]]:
                self.table.findings.note("Analytes that differ only by case or spaces, merged", names)
            else:
                self.table.findings.warn(
                    "Kept as distinct analytes (spell them alike if they are one)", names
                )
        self.codes, self.analytes = merged[self.codes], [self.analytes[code] for code in first_rows(merged)]

    def _describes_samples(
        self, origin: Origin, codes: Ints, samples: Ints, is_first: Mask, is_needed: bool, is_optional: bool
    ) -> bool:
        """``is_first`` marks the rows that are no repeats."""
        table, name = self.table, origin.name
        stated = np.full(count(samples), -1)
        stated[origin.rows] = origin.picked
        has_one = stated[samples] >= 0
        differs = (codes >= 0) & (codes != codes[stated[samples]])
        varying = len(np.unique(samples[differs & is_first]))
        is_slip = 0 < varying <= SLIPS * np.count_nonzero(np.bincount(samples[is_first]) > 1)
        if differs.any() and (is_needed or (is_optional and is_slip)):
            row = int(np.argmax(differs))
            first, text = stated[samples[row]], table.text(name)
            raise table.fault(
                name,
                row,
                f"the sample has {text[row].as_py()!r} here, but {text[first].as_py()!r} in "
                f"{table.place(first)}. "
                "Correct one, add the column to --key if it tells samples apart, or leave it out with "
                "--ignore.",
            )
        # A sample's value may be written once, on its first row. A flag stands beside a few measurements.
        is_flag = 2 * np.count_nonzero(codes >= 0) <= np.count_nonzero(has_one) and not np.array_equal(
            origin.picked, first_rows(samples)[origin.rows]
        )
        follows_analyte = codes.any() and determines(self.codes, codes)
        if is_needed or not (differs.any() or is_flag or follows_analyte):
            return True
        if is_optional:
            table.findings.note("Left out as describing measurements, not samples", name)
        return False

    def _analyte_origins(
        self, samples: Ints, taken: Collection[str], shares: Floats | None
    ) -> dict[str, Origin]:
        table = self.table
        values = table.cells(self.values)
        cells = [as_text(values) if isinstance(values, pa.DictionaryArray) else values]
        units = [self.unit_column] if self.unit_column else []
        cells += [table.cells(name) for name in units]
        order = np.lexsort((samples, self.codes))
        ends = np.cumsum(np.bincount(self.codes))
        origins = {}
        for analyte, picked in zip(self.analytes, np.split(order, ends[:-1]), strict=False):
            if analyte in taken or analyte in origins or analyte in units:
                raise table.fault(
                    self.names[0], picked[0], f"{analyte!r} is also a column's name. Rename one."
                )
            if analyte:
                own = replace(
                    table,
                    names=[analyte, *units],
                    cells_at=cells.__getitem__,
                    units={analyte: table.units.get(self.values, "")},
                )
                origins[analyte] = Origin(own, analyte, picked, samples[picked], self.unit_column, shares)
            elif len(stray := picked[cell_codes(table.take(picked), self.values) >= 0]):
                raise table.fault(self.names[0], stray[0], "the value has no analyte. Fill it in.")
        table.findings.note(
            "Read as a long table",
            f"{table.source} ({len(table):,} rows, {count(samples):,} samples, {len(origins):,} analytes)",
        )
        return origins


def _is_text(table: Table, name: str) -> bool:
    first = table.take(np.arange(min(len(table), 20))).text(name).drop_null().to_pylist()
    return any(character.isalpha() for text in first for character in text)
