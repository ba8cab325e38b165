"""Excel and OpenDocument workbooks: the sheet that holds the table, as records."""

import zipfile
from dataclasses import dataclass
from typing import IO
from xml.parsers import expat

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ssel_dask.errors import InputError, nearest, some
from ssel_dask.tables.formats import limits
from ssel_dask.tables.formats.header import Wanted, find_header
from ssel_dask.tables.formats.records import Records
from ssel_dask.tables.formats.table import cell_text


@dataclass
class Sheet:
    name: str
    records: Records
    has_fractions: bool
    """Whether any cell is a true number with decimals. Its text has a point, whatever the locale."""


def read_sheet(stream: IO[bytes], source: str, asked: str | None, wanted: Wanted) -> Sheet:
    _check_size(stream, source)
    stream.seek(0)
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
    return _choose([sheet for sheet in sheets if len(sheet.records)], source, wanted)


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


def _choose(sheets: list[Sheet], source: str, wanted: Wanted) -> Sheet:
    if not sheets:
        raise InputError(f"{source} is empty. Export it again.")
    headers = [find_header(sheet.records.head(), wanted) for sheet in sheets]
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


def _check_size(stream: IO[bytes], source: str) -> None:
    """The reader holds a sheet as a full rectangle, and one cell in a far corner aborts the process."""
    if not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
        size, packed_size = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
        limits.check_bytes(source, size, packed_size, limits.MAX_WORKBOOK_BYTES)
        for part in (part for part in parts if "sheet" in part.filename and part.filename.endswith(".xml")):
            with archive.open(part) as xml:
                letters, row = _far_corner(xml)
            columns = sum(
                (ord(letter) - ord("@")) * 26**place for place, letter in enumerate(reversed(letters))
            )
            if row * columns > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"{source} has a sheet that reaches cell {letters}{row}, past the limit of "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )


def _far_corner(xml: IO[bytes]) -> tuple[str, int]:
    columns, last_row, cell = {""}, 0, ""

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal last_row, cell
        tag = tag.rpartition(":")[2]
        if tag == "c":
            cell = attributes.get("r", "")
        elif tag in ("v", "is") and cell:
            letters = cell.rstrip("0123456789")
            columns.add(letters)
            last_row = max(last_row, int(cell[len(letters) :]))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(xml)
    return max(columns, key=lambda letters: (len(letters), letters)), last_row
