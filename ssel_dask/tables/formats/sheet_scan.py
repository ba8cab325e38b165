"""A look through a workbook's sheets, for what their reader would die of or pass over in silence.

The reader holds a sheet as a full rectangle, so one cell in a far corner aborts the process. And it gives a
formula that was never calculated as an empty cell.
"""

import re
import struct
import zipfile
from dataclasses import dataclass
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

from ssel_dask.errors import InputError
from ssel_dask.tables.formats import sizes

XLSB_ROW, XLSB_CELLS = 0, frozenset([*range(2, 12), 62])
"""The types of record that start a row, and that hold a cell with a value."""


@dataclass
class Scan:
    rows: int = 0
    columns: int = 0
    uncalculated: str = ""
    """The first formula that has no result."""


def uncalculated_cells(stream: IO[bytes], source: str) -> dict[str, str]:
    """By the name of the sheet. A workbook that is too large is refused."""
    if not zipfile.is_zipfile(stream):
        return {}  # A sheet of the old .xls format is small.
    with zipfile.ZipFile(stream) as archive:
        parts = archive.infolist()
        size, packed_size = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
        sizes.check_bytes(source, size, packed_size, sizes.MAX_WORKBOOK_BYTES)
        scans = _ods(archive) if "content.xml" in archive.namelist() else _excel(archive)
    for scan in scans.values():
        if scan.rows * scan.columns > sizes.MAX_SHEET_CELLS:
            raise InputError(
                f"{source} has a sheet that reaches cell {_cell_name(scan.rows, scan.columns)}, past the "
                f"limit of {sizes.MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save it as CSV."
            )
    return {name: scan.uncalculated for name, scan in scans.items() if scan.uncalculated}


def _cell_name(row: int, column: int) -> str:
    letters = ""
    while column:
        column, rest = divmod(column - 1, 26)
        letters = chr(ord("A") + rest) + letters
    return f"{letters}{row}"


def _excel(archive: zipfile.ZipFile) -> dict[str, Scan]:
    names, recalculates = {}, False
    if {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        files = {link.get("Id"): link.get("Target", "").rpartition("/")[2] for link in links}
        for sheet in book.iterfind(".//{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            names[files.get(link)] = sheet.get("name", "")
        recalculates = book.find(".//{*}calcPr[@fullCalcOnLoad='1']") is not None
    scans = {}
    for path in archive.namelist():
        if re.search(r"sheet.*\.(xml|bin)$", path) and "binaryIndex" not in path:
            with archive.open(path) as part:
                scan = _xlsb(part.read()) if path.endswith(".bin") else _xlsx(part, recalculates)
            scans[names.get(path.rpartition("/")[2], path)] = scan
    return scans


def _xlsx(xml: IO[bytes], recalculates: bool) -> Scan:
    """If the workbook asks to be recalculated, a 0 for every formula is its writer's placeholder."""
    scan, columns, parser = Scan(), {""}, expat.ParserCreate()
    cell, kind = "", ""
    results: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cell, kind
        tag = tag.rpartition(":")[2]
        if tag == "c":
            cell, kind = attributes.get("r", ""), attributes.get("t", "")
            parser.CharacterDataHandler = None
        elif tag == "f" and cell:
            results[cell] = ""
        elif tag in ("v", "is") and cell:
            letters = cell.rstrip("0123456789")
            columns.add(letters)
            scan.rows = max(scan.rows, int(cell[len(letters) :]))
            if cell in results:
                results[cell] = "text" if kind in ("str", "inlineStr") else ""
                parser.CharacterDataHandler = add_to_result

    def add_to_result(text: str) -> None:
        results[cell] += text.strip()

    parser.StartElementHandler = start
    parser.ParseFile(xml)
    letters = max(columns, key=lambda letters: (len(letters), letters))
    scan.columns = sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
    absent = "0" if recalculates and set(results.values()) == {"0"} else ""
    scan.uncalculated = next((cell for cell, result in results.items() if result == absent), "")
    return scan


def _xlsb(data: bytes) -> Scan:
    """Each record is its type and its size, in groups of seven bits, and then its content."""
    scan, at, row = Scan(), 0, 0

    def number() -> int:
        nonlocal at
        value = 0
        for shift in range(0, 28, 7):
            value, at = value | (data[at] & 0x7F) << shift, at + 1
            if data[at - 1] < 0x80:
                break
        return value

    while at < len(data):
        kind, size = number(), number()
        if kind == XLSB_ROW:
            row = struct.unpack_from("<I", data, at)[0] + 1
        elif kind in XLSB_CELLS:
            scan.rows = max(scan.rows, row)
            scan.columns = max(scan.columns, struct.unpack_from("<I", data, at)[0] + 1)
        at += size
    return scan


def _ods(archive: zipfile.ZipFile) -> dict[str, Scan]:
    scans: dict[str, Scan] = {}
    scan, row, column = Scan(), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal scan, row, column
        if tag == "table:table":
            scan, row = scans.setdefault(attributes.get("table:name", ""), Scan()), 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(name.startswith("office:") and "value" in name for name in attributes):
                scan.rows, scan.columns = row, max(scan.columns, column)
            elif "table:formula" in attributes and not is_from_office:
                scan.uncalculated = scan.uncalculated or _cell_name(row, column)

    # An office suite gives no value for a formula whose result is empty text.
    is_from_office = "meta.xml" in archive.namelist() and b"Office/" in archive.read("meta.xml")
    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with archive.open("content.xml") as xml:
        parser.ParseFile(xml)
    return scans
