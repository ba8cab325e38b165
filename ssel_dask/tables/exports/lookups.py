"""A second table's columns, added to each row that matches one of its rows."""

from collections.abc import Collection, Sequence
from functools import cached_property
from shlex import quote
from typing import Any, NamedTuple

import numpy as np

from ssel_dask.arrays import Ints, Mask
from ssel_dask.errors import InputError, some
from ssel_dask.tables.cells.categories import case_has_meaning
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED, folded
from ssel_dask.tables.columns.keys import key_level
from ssel_dask.tables.columns.names import entries
from ssel_dask.tables.exports.assembled import Origin, assembled, origin_of
from ssel_dask.tables.exports.sample_columns import cell_codes, combined, count, first_rows
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import UNNAMED, Table, distinct_names, distinct_texts

Key = tuple[str, ...]


class On(NamedTuple):
    """A column to match by, as the rows name it and as the second table does."""

    own: str
    other: str

    def __str__(self) -> str:
        return self.own if self.own == self.other else f"{self.own}={self.other}"


def on_for_each(on: Any, joins: int) -> list[list[str]]:
    """One ``--on`` serves every ``--join``. As many as there are joins serve one each."""
    given = entries(on)
    if given and not joins:
        raise InputError("--on names the columns that --join matches by. Add --join FILE.")
    if joins > 1 and len(given) > 1:
        if len(given) != joins:
            raise InputError(
                f"--on is given {len(given)} times for {joins} joins. Give it once, or once for each."
            )
        return [[entry] for entry in given]
    return [given] * joins


def join_columns(table: Table, second: Table, given: Sequence[str]) -> list[On]:
    """The columns given, or else those that both have. Empty if the table lacks any."""
    if not given:
        shared = second.index.find(name for name in table.names if not name.startswith(UNNAMED))
        return [On(*pair) for pair in shared.items()]
    found = []
    for piece in second.index.split(given):
        own, other = (piece, piece) if second.index.like(piece) or "=" not in piece else piece.split("=", 1)
        if not second.index.like(other.strip()):
            raise second.index.unknown(other, f"{second.source}, --on")
        if not table.index.like(own.strip()):
            return []
        found.append(On(table.index.like(own.strip())[0], second.index.like(other.strip())[0]))
    return found


def nothing_to_join_on(table: Table, second: Table, given: Sequence[str]) -> InputError:
    cause = f"lacks {some(given)}" if given else f"shares no column with {second.source}"
    return InputError(
        f"{table.source} {cause}. Name the columns to match with --on NAME, or with --on NAME=OTHER if "
        f"{second.source} calls one differently."
    )


class Lookup:
    """Counts what it matches over all the blocks of rows that it is given."""

    def __init__(self, second: Table, on: list[On], exact: Collection[str] = ()) -> None:
        """In the ``exact`` columns, case always has meaning."""
        self.second, self.on = second, on
        self.keeps_case = [
            own in exact or case_has_meaning(distinct_texts(second.text(other))[0]) for own, other in on
        ]
        self.rows_of: dict[Key, list[int]] = {}
        self.rows_like: dict[Key, list[int]] = {}
        for row, key in enumerate(_keys(second, [other for _, other in on])):
            if any(key):
                self.rows_of.setdefault(key, []).append(row)
                self.rows_like.setdefault(self._level(key), []).append(row)
        self.used: set[int] = set()
        self.unmatched: dict[str, None] = {}
        self.respelt: dict[str, None] = {}
        self.rows = self.unmatched_rows = 0

    def _level(self, key: Key) -> Key:
        return tuple(map(key_level, key, [own for own, _ in self.on], self.keeps_case))

    @cached_property
    def _added(self) -> list[str]:
        return [name for name in self.second.names if name not in {other for _, other in self.on}]

    @cached_property
    def _contents(self) -> Ints:
        return combined((cell_codes(self.second, name) for name in self._added), len(self.second))

    def matches(self, table: Table) -> Ints:
        """Each row's row in the second table, or -1."""
        columns = [own for own, _ in self.on]
        codes = combined((cell_codes(table, name) for name in columns), len(table))
        found = np.array([self._row(key) for key in _keys(table.take(first_rows(codes)), columns)], int)[
            codes
        ]
        self.rows += len(table)
        self.unmatched_rows += int(np.count_nonzero(found < 0))
        return found

    def _row(self, key: Key) -> int:
        rows = self.rows_of.get(key) or self.rows_like.get(self._level(key))
        shown = " ".join(key).strip() or "(empty)"
        if not rows:
            self.unmatched[shown] = None
            return -1
        if key not in self.rows_of:
            self.respelt[shown] = None
        for row in rows[1:]:
            if self._contents[row] != self._contents[rows[0]]:
                raise self.second.fault(
                    self.on[0].other,
                    row,
                    f"{shown!r} is repeated from {self.second.line_word} {self.second.lines[rows[0]]}, "
                    "with other "
                    "values. A joined table has one row for each match: remove one, add columns to --on, or "
                    "swap the two tables.",
                )
        self.used.update(rows)
        return rows[0]

    def added_to(self, table: Table, responses: Collection[str] = ()) -> Table:
        """A second copy of one of the table's ``responses`` is not added, since it would be a feature."""
        found = self.matches(table)
        copies = self.second.index.find(name for name in table.names if name in responses)
        for own, other in copies.items():
            for row in np.flatnonzero(
                (found >= 0) & ~_has_text(table, own) & _has_text(self.second, other)[found]
            )[:1]:
                raise self.second.fault(
                    other,
                    found[row],
                    f"{table.source} has {own!r} too, but not this value, which would be lost. "
                    "Put each response's values in one table, or give them as long tables.",
                )
        added = [name for name in self._added if name not in copies.values()]
        names = distinct_names([*table.names, *added])[0]
        others = dict(zip(names[len(table.names) :], added, strict=True))
        table.findings.warn(
            "Joined columns that were numbered, since the table has their names",
            *(name for name, other in others.items() if name != other),
        )

        def origin(name: str) -> Origin:
            return (
                origin_of(self.second, others[name]).take(found) if name in others else origin_of(table, name)
            )

        return assembled(table, names, table.lines, origin)

    def report(self, findings: Findings) -> None:
        source, columns = self.second.source, ", ".join(map(str, self.on))
        matched = f"{self.rows - self.unmatched_rows:,} of {self.rows:,} rows matched"
        findings.note("Joined", f"{source} on {columns} ({matched})")
        findings.note(f"Matched in {source} regardless of case, spaces and trailing zeros", *self.respelt)
        findings.warn(
            f"Rows with no match in {source} ({self.unmatched_rows:,}), so that its columns are empty for",
            *self.unmatched,
        )
        unused = [" ".join(key) for key, rows in self.rows_of.items() if rows[0] not in self.used]
        findings.note(f"Keys of {source} that no row has ({len(unused):,})", *unused)

    def refuse_doubt(self, table: Table, is_default: bool) -> None:
        """Refuse a join that matched nothing, or default columns of which one alone would match more rows."""
        second, flag = self.second, f"--on {quote(','.join(map(str, self.on)))}"
        if is_default and self.unmatched_rows and len(self.on) > 1:
            missed = {
                on: np.count_nonzero(Lookup(second, [on]).matches(table) < 0)
                for on in self.on
                if count(cell_codes(second, on.other)) == len(second)
            }
            for on in sorted(missed, key=missed.__getitem__)[:1]:
                if missed[on] < self.unmatched_rows:
                    raise InputError(
                        f"{table.source}: {self.unmatched_rows:,} rows have no match in "
                        f"{second.source} on all "
                        f"the columns that both have, and {missed[on]:,} on {on.own!r} alone. "
                        f"Add --on {quote(str(on))}, or {flag}."
                    )
        if self.rows and self.unmatched_rows == self.rows:
            raise InputError(
                f"No row of {table.source} has a match in {second.source}. The one has "
                f"{some(self.unmatched, 3)}, "
                f"and the other {some(map(' '.join, self.rows_of), 3)}. Correct them, or change {flag}."
            )


def _has_text(table: Table, name: str) -> Mask:
    cells = table.text(name).fill_null("").to_pylist()
    return np.array([folded(cell) not in NOT_MEASURED and bool(cell) for cell in cells], bool)


def _keys(table: Table, names: Sequence[str]) -> list[Key]:
    return list(zip(*(table.text(name).fill_null("").to_pylist() for name in names), strict=True))
