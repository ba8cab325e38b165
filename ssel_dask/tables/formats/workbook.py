"""Excel and OpenDocument workbooks: the sheet that holds the table, as records."""

from dataclasses import dataclass
from typing import IO

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ssel_dask.errors import InputError, nearest, some
from ssel_dask.tables.formats.header import Wanted, find_header
from ssel_dask.tables.formats.records import Records
from ssel_dask.tables.formats.sheet_scan import uncalculated_cells
from ssel_dask.tables.formats.table import cell_text


@dataclass
class Sheet:
    name: str
    records: Records
    has_fractions: bool
    """Whether any cell is a true number with decimals. Its text has a point, whatever the locale."""


def read_sheet(stream: IO[bytes], source: str, asked: str | None, wanted: Wanted, transposed: bool) -> Sheet:
    uncalculated = uncalculated_cells(stream, source)
    stream.seek(0)
    sheet = _find_sheet(stream, source, asked, wanted, transposed)
    if cell := uncalculated.get(sheet.name):
        raise InputError(
            f"{source}#{sheet.name}: formulas, such as that in {cell}, have no stored result, since a "
            "program wrote them. Open the file in a spreadsheet, recalculate it, and save it."
        )
    return sheet


def _find_sheet(stream: IO[bytes], source: str, asked: str | None, wanted: Wanted, transposed: bool) -> Sheet:
    book = CalamineWorkbook.from_filelike(stream)
    if asked is not None:
        if asked not in book.sheet_names:
            raise InputError(f"{source} has no sheet {asked!r}.{nearest(asked, book.sheet_names)}")
        return _sheet(book, source, asked)
    sheets = [
        _sheet(book, source, about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    return _choose([sheet for sheet in sheets if len(sheet.records)], source, wanted, transposed)


def _sheet(book: CalamineWorkbook, source: str, name: str) -> Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    try:
        values = sheet.to_python()
    except BaseException as error:
        # A panic in the reader's Rust is no Exception, and its class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{source}#{name} cannot be read, most likely since a number far outside the calendar is "
            "formatted as a date or time. Format such cells as numbers, or save the table as CSV."
        ) from None
    first_row = sheet.start[0] + 1 if sheet.start else 1
    rows = [[cell_text(value) for value in row] for row in values]
    has_fractions = any(isinstance(value, float) and value % 1 for row in values for value in row)
    return Sheet(name, Records.from_rows(rows, range(first_row, first_row + len(rows))), has_fractions)


def _choose(sheets: list[Sheet], source: str, wanted: Wanted, transposed: bool) -> Sheet:
    if not sheets:
        raise InputError(f"{source} is empty. Export it again.")
    heads = (sheet.records.transposed().head() if transposed else sheet.records.head() for sheet in sheets)
    headers = [find_header(head, wanted) for head in heads]
    matches, width = max((header.matches, header.width) for header in headers)
    # A narrow sheet that mentions a column is a legend, not a rival.
    rivals = [
        sheet
        for sheet, header in zip(sheets, headers, strict=True)
        if header.matches == matches and 2 * header.width > width
    ]
    if len(rivals) > 1 and matches:
        raise InputError(
            f"{source}: the sheets {some(repr(sheet.name) for sheet in rivals)} all have the columns "
            f"asked for. Choose one, as in '{source}#{rivals[0].name}'."
        )
    return rivals[0]
