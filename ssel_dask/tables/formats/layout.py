"""From records to a table: the header names the columns, and rows that are not samples go."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.marks import marks_in
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import limits
from ssel_dask.tables.formats.footer import count_footer
from ssel_dask.tables.formats.header import Wanted, count_subheadings, find_header
from ssel_dask.tables.formats.records import Records
from ssel_dask.tables.formats.spreadsheet import unescaped
from ssel_dask.tables.formats.table import Table, distinct_names


@dataclass
class Layout:
    """What the top of a file says about all of it."""

    source: str
    line_word: str
    names: list[str]
    twins: dict[str, str]
    headings: list[list[str]]
    """The header and the rows under it, which a paged report repeats."""
    first_line: int
    marks: frozenset[str]

    def table(self, records: Records, findings: Findings, is_last: bool) -> Table:
        records = self._without_headings(records[records.lines >= self.first_line], findings)
        if is_last and (footer := count_footer(records, len(self.names))):
            findings.warn("Skipped as totals or footnotes", *self.places(records[-footer:]))
            records = records[:-footer]
        self._check_widths(records, findings)
        return Table(
            self.source,
            self.names,
            records.column,
            records.lines,
            self.line_word,
            self.marks,
            self.twins,
            findings,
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
        for row in np.flatnonzero(records.widths > width):
            if records.filled[records.starts[row] + width : records.starts[row] + records.widths[row]].any():
                raise InputError(
                    f"{self.source}, {self.line_word} {records.lines[row]} has {records.widths[row]} fields, "
                    f"but the header has {width}. Name every column, and quote any value that holds "
                    "the separator."
                )
        named = max(position for position, cell in enumerate(self.headings[0]) if cell) + 1
        findings.warn(
            "Shorter than the header, so the last columns were taken as empty",
            *self.places(records[records.widths < named]),
        )


def find_layout(
    records: Records, source: str, line_word: str, wanted: Wanted, findings: Findings, has_fractions: bool
) -> Layout:
    if not len(records):
        raise InputError(f"{source} is empty. Export it again.")
    limits.check_shape(source, 0, int(records.widths.max()))
    top = find_header(records.head(), wanted).row
    header, *below = records[top:].head()
    under = count_subheadings(below)
    names, twins = distinct_names(_with_wanted_subheadings(header, below[:under], wanted))
    marks = marks_in(pa.array([cell for row in below[under:] for cell in row], pa.large_string()))
    layout = Layout(
        source,
        line_word,
        names,
        twins,
        [header, *below[:under]],
        records.lines[top + under] + 1,
        marks | {"."} if has_fractions else marks,
    )
    findings.note("Skipped above the header", *layout.places(records[:top]))
    findings.note("Skipped as units or limits", *layout.places(records[top + 1 : top + 1 + under]))
    return layout


def _with_wanted_subheadings(header: list[str], subheadings: list[list[str]], wanted: Wanted) -> list[str]:
    """Under a merged heading, "Interval", stand the real names, "From" and "To". Either may be asked for."""
    names = [unescaped(cell) for cell in header]
    for cells in subheadings:
        upper, lower, counts = Names(names), Names(cells), Counter(cells)
        asked = wanted(Names([*names, *cells]))
        taken = {name for each in asked for name in upper.like(each)}
        instead = {name for each in asked if not upper.like(each) for name in lower.like(each)}
        for position, cell in enumerate(cells[: len(names)]):
            if cell in instead and counts[cell] == 1 and names[position] not in taken:
                names[position] = cell
    return names
