"""From records to a table: the header names the columns, and rows that are not samples go."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.marks import marks_in
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import sizes
from ssel_dask.tables.formats.footer import count_footer
from ssel_dask.tables.formats.header import Wanted, count_subheadings, find_header, is_unit, limit_rows
from ssel_dask.tables.formats.header_names import column_names, count_upper_rows
from ssel_dask.tables.formats.records import Records
from ssel_dask.tables.formats.spreadsheet import unescaped
from ssel_dask.tables.formats.table import Table, distinct_names


@dataclass
class TopOfFile:
    """What the top of a file says about all of it."""

    source: str
    line_word: str
    names: list[str]
    twins: dict[str, str]
    headings: list[list[str]]
    """The header, then the rows under and over it, which a paged report repeats."""
    first_line: int
    marks: frozenset[str]
    units: dict[str, str]
    limits: dict[str, dict[str, str]]

    def table(self, records: Records, findings: Findings, is_last: bool) -> Table:
        records = self._without_headings(records[records.lines >= self.first_line], findings)
        if is_last and (footer := count_footer(records, len(self.names))):
            findings.warn("Skipped as totals or footnotes", *self.places(records[-footer:]))
            records = records[:-footer]
        self._check_widths(records, findings)
        return Table(
            self.source,
            self.names,
            records.columns(len(self.names)),
            records.lines,
            self.line_word,
            self.marks,
            self.twins,
            findings,
            self.units,
            limit_rows=self.limits,
        )

    def places(self, records: Records) -> list[str]:
        return [f"{self.source} {self.line_word} {line}" for line in records.lines]

    def _without_headings(self, records: Records, findings: Findings) -> Records:
        repeats = np.zeros(len(records), bool)
        for heading in self.headings:
            position = max(range(len(heading)), key=lambda each: len(heading[each]))
            alike = pc.equal(records.column(position), heading[position]).fill_null(False)
            for row in np.flatnonzero(alike).tolist():
                repeats[row] |= records.row(row) == heading
        findings.note("Skipped as a repeated header", *self.places(records[repeats]))
        return records[~repeats]

    def _check_widths(self, records: Records, findings: Findings) -> None:
        width = len(self.names)
        for row in np.flatnonzero(records.last_positions.astype(int) >= width)[:1]:
            raise InputError(
                f"{self.source}, {self.line_word} {records.lines[row]} has {records.widths[row]} fields, "
                f"but the header has {width}. Name every column, and quote values that hold the separator."
            )
        named = max(position for position, cell in enumerate(self.headings[0]) if cell) + 1
        findings.warn(
            "Shorter than the header, so the last columns were taken as empty",
            *self.places(records[records.widths < named]),
        )


def read_top(
    records: Records, source: str, line_word: str, wanted: Wanted, findings: Findings, has_fractions: bool
) -> TopOfFile:
    if not len(records):
        raise InputError(f"{source} is empty. Export it again.")
    sizes.check_shape(source, 0, int(records.widths.max()))
    head = records.head()
    row = find_header(head, wanted).row
    header, *below = records[row:].head()
    first = row - count_upper_rows(head[: row + 1], records.lines)
    under = count_subheadings(header, below, wanted)
    names, twins = distinct_names(column_names(head[first:row], header, below[:under], wanted))
    marks = marks_in(pa.array([cell for cells in below[under:] for cell in cells], pa.large_string()))
    top = TopOfFile(
        source,
        line_word,
        names,
        twins,
        [header, *below[:under], *head[first:row]],
        records.lines[row + under] + 1,
        marks | {"."} if has_fractions else marks,
        {
            name: cell
            for cells in below[:under]
            for name, cell in zip(names, cells, strict=False)
            if is_unit(cell)
        },
        limit_rows(names, below[:under]),
    )
    findings.note("Skipped above the header", *top.places(records[:row]))
    findings.note("Skipped as units or limits", *top.places(records[row + 1 : row + 1 + under]))
    findings.note(
        "Named from another row of the header",
        *(
            name
            for name, cell in zip(names, distinct_names(list(map(unescaped, header)))[0], strict=False)
            if name != cell
        ),
    )
    return top
