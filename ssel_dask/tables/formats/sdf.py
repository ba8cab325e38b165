"""SD files: a row for each molecule, with its structure as SMILES and a column for each property."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.marks import marks_in
from ssel_dask.tables.chemistry.toolkits import toolkit
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.charset import decoded
from ssel_dask.tables.formats.columns import FilledColumns, trimmed
from ssel_dask.tables.formats.delimited import bounded_lines
from ssel_dask.tables.formats.header import DEFAULT_KEYS
from ssel_dask.tables.formats.records import HEAD_ROWS
from ssel_dask.tables.formats.table import Table

STRUCTURE, TITLE = "SMILES", "Name"
COUNTS_LINE = re.compile(rb"(?:[^\n]*\n){3}[ \d]{6,}[^\n]*V[23]000\s")
PROPERTY = re.compile(r"^>[^\n<]*<(.+)>[^\n>]*\n((?:.+\n)*)", re.MULTILINE)


def is_sdf(start: bytes, source: str) -> bool:
    return bool(COUNTS_LINE.match(start) or re.search(r"\.sdf?(\.\w+)?$", source, re.IGNORECASE))


def read_sdf(stream: IO[bytes], source: str) -> Table:
    toolkit("smiles")  # Says how to install RDKit.
    findings = Findings()
    columns: dict[str, dict[int, str]] = {}
    titles, structures, lines = [], [], []
    for row, (line, text) in enumerate(_molecules(stream, source)):
        structure, end, properties = text.partition("\nM  END")
        if not end:
            raise InputError(f"{source}, line {line}: the molecule has no line 'M  END'. Export it again.")
        for name, value in PROPERTY.findall(properties + "\n"):
            if value.strip():
                columns.setdefault(name.strip(), {})[row] = value.strip()
            columns.setdefault(name.strip(), {})
        titles.append(structure.partition("\n")[0].strip())
        structures.append(_smiles(structure + end))
        lines.append(line)

    names = Names(columns)
    name = next(iter(names.like(STRUCTURE)), STRUCTURE)
    drawn = {row: smiles for row, smiles in enumerate(structures) if smiles}
    columns[name] = dict(sorted((drawn | columns.get(name, {})).items()))
    findings.warn(
        "Structures that are empty or cannot be read",
        *(f"{source} line {line}" for row, line in enumerate(lines) if row not in columns[name]),
    )
    # Titles are the usual place for a compound's identifier.
    are_keys = all(titles) and len(set(titles)) == len(titles) and not names.matching(DEFAULT_KEYS)
    if any(titles) and (are_keys or not names.like(TITLE)):
        title = DEFAULT_KEYS[-1] if are_keys else TITLE
        columns = {title: {row: each for row, each in enumerate(titles) if each}} | columns
    filled = [
        (np.array(list(each), int), trimmed(pa.array(each.values(), pa.string())))
        for each in columns.values()
    ]
    marks = marks_in(pa.concat_arrays([cells[:HEAD_ROWS] for _, cells in filled]))
    cells_at = FilledColumns(len(lines), filled)
    return Table(
        source, list(columns), cells_at, np.array(lines, int), "line", marks, findings=findings, smiles=name
    )


def _molecules(stream: IO[bytes], source: str) -> Iterator[tuple[int, str]]:
    """Each one's first line and its text."""
    held: list[str] = []
    first = 1
    for number, line in enumerate(bounded_lines(decoded(stream), source), 1):
        if line.startswith("$$$$"):
            yield first, "".join(held)
            held, first = [], number + 1
        else:
            held.append(line)
    if (rest := "".join(held)).strip():
        yield first, rest


def _smiles(structure: str) -> str:
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        molecule = Chem.MolFromMolBlock(structure)
    return "" if molecule is None else Chem.MolToSmiles(molecule)
