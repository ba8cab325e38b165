"""Tables that come in parts, from Arrow or Dask, transposed, or as molecules."""

import csv
import io
import pickle
import struct
import zipfile
from pathlib import Path

import dask
import dask.dataframe as dd
import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats import parquet
from ssel_dask.tables.formats.delimited import read_delimited
from ssel_dask.tables.formats.sources import read_table
from tests.tables.helpers import load, read_as_in_training, refusal, same, same_samples, write

FILES = Path(__file__).parent / "files"
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "id": [f"s{row}" for row in range(24)],
        "x": RANDOM.normal(size=24),
        "count": pd.array([None, *RANDOM.integers(9, size=23)], "Int64"),
        "rock": ["granite"] * 12 + ["red shale"] * 12,
        "y": np.where(np.arange(24) % 3, RANDOM.normal(size=24), np.nan),
        "z": [None] * 20 + ["<1", "2.5", "3", "4"],
    }
)


def check(source):
    samples = load(source, "y,z")
    same_samples(samples, load(TABLE, "y,z"))
    read_as_in_training(source, samples)
    return samples


def write_parts(folder):
    """Twelve of them, so that part 10 must come after part 9. Most have no type for z."""
    for part in range(12):
        with fsspec.open(f"{folder}/part.{part}.parquet", "wb") as file:
            TABLE[2 * part : 2 * part + 2].astype({"z": object}).to_parquet(file)
    with fsspec.open(f"{folder}/_SUCCESS", "wb"):
        return folder


@pytest.mark.parametrize("ending", ["", "/", "/*.parquet"])
def test_a_folder_or_glob_of_parts(tmp_path, ending):
    for root in (tmp_path, "memory://bucket"):
        assert check(write_parts(f"{root}/soil.parquet") + ending).datasets[0].name == "soil"


def test_folders_that_name_a_column(tmp_path):
    for rock, rows in TABLE.groupby("rock"):
        (folder := tmp_path / f"rock={rock.replace(' ', '%20')}").mkdir()
        rows.drop(columns="rock").to_parquet(folder / "0.parquet")
    check(tmp_path)


def test_a_glob_of_text_files_gives_batches(tmp_path):
    TABLE[:22].to_csv(tmp_path / "week1.csv", index=False)
    TABLE[22:].to_csv(tmp_path / "week2.csv", index=False)
    check(tmp_path / "week*.csv")
    assert "does not exist" in refusal(tmp_path / "month*.csv")


def test_arrow_and_dask():
    check(pa.Table.from_pandas(TABLE))
    check(pa.Table.from_pandas(TABLE.set_index("id")))
    with dask.config.set(scheduler="synchronous"):
        check(dd.from_pandas(TABLE, npartitions=5))
        check(dd.from_pandas(TABLE.set_index("id"), npartitions=3, sort=False))


def test_parts_can_be_read_elsewhere_and_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "CELLS_AT_ONCE", 20)
    pq.write_table(pa.Table.from_pandas(TABLE), path := tmp_path / "t.parquet", row_group_size=10)

    def elsewhere(read, parts):
        return [pickle.loads(pickle.dumps(read(pickle.loads(pickle.dumps(part))))) for part in parts]

    check(parquet.Parts(str(path), elsewhere))
    pieces = [piece for part in parquet.parquet_parts(path) for piece in part.pieces(7)]
    assert [(piece.first_row, piece.rows) for piece in pieces] == [(1, 7), (8, 3), (11, 7), (18, 3), (21, 4)]
    same(
        np.concatenate([read_table("t", each, lambda _: [], False).cells("x") for each in pieces]), TABLE["x"]
    )
    assert "row 21, column 'rock'" in refusal(pieces[-1], "rock")


def test_only_filled_cells_are_held(tmp_path):
    TABLE.to_parquet(tmp_path / "t.parquet")
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    for name in ("t.parquet", "t.csv"):
        table = read_table("t", tmp_path / name, lambda _: ["z"], False)
        rows, filled = table.filled("z")
        same(rows, [20, 21, 22, 23])
        assert filled.text("z").to_pylist() == ["<1", "2.5", "3", "4"]
        assert filled.text("id").to_pylist() == ["s20", "s21", "s22", "s23"]
        assert len(table.cells_at.columns[-1][1]) == 4


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.lists(st.text('aé ,"\n', max_size=3), min_size=1, max_size=4), max_size=4), st.booleans())
def test_text_is_split_as_the_csv_module_splits_it(rows, quotes_all):
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL)
    writer.writerows(rows := [list("abcd"), *rows])
    stream = io.BytesIO(f"sep=,\n{text.getvalue()}".encode())
    (records,) = read_delimited(stream, "t", Findings())
    expected = [[cell.strip() for cell in row] for row in rows]
    assert [records.row(row) for row in range(len(records))] == [row for row in expected if any(row)]


def test_a_column_for_each_sample(tmp_path):
    turned = TABLE.set_index("id").T.rename_axis("gene")
    path = write(tmp_path, "Expression\n" + turned.to_csv())
    expected = read_table("t", write(tmp_path, TABLE.to_csv(index=False), "u.csv"), lambda _: [], False)
    for source in (path, turned, turned.reset_index(), turned.rename_axis(None), tmp_path / "u.csv"):
        table = read_table("t", source, lambda _: ["y", "z"], False, transposed=True)
        assert table.names[1:] == expected.names[1:]
        assert list(map(table.text, table.names)) == list(map(expected.text, expected.names))


def test_an_sd_file(tmp_path):
    pytest.importorskip("rdkit")
    table = read_table("t", FILES / "three.sdf", lambda _: ["y"], False)
    assert {name: table.text(name).to_pylist() for name in table.names} == {
        "id": ["x0", "x1", "x2"],
        "y": ["0.0", "1.5", "3.0"],
        "SMILES": ["CCO", "CCCN", "CCCCCl"],
    }
    broken = (FILES / "three.sdf").read_text().replace(" N  ", " Zz ").replace("\n", "\r\n")
    table = read_table("t", write(tmp_path, broken, "t.txt"), lambda _: ["y"], False)
    assert table.text("SMILES").to_pylist() == ["CCO", None, "CCCCCl"]


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(copy := path.with_stem("copy"), "w") as archive:
        for name, data in parts.items():
            archive.writestr(
                name, data.replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>").replace(old, new)
            )
    return copy


def test_formulas_that_were_never_calculated(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [1.5, 2], [3, "=A3*2"], [4, 5]):
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert "in B3, have no stored result" in refusal(path)
    assert "in B3, have no stored result" in refusal(rewritten(path, b"<v></v>", b"<v>0</v>"))
    same(load(rewritten(path, b"<v></v>", b"<v>6</v>")).labels.stated[:, 0], [2, 6, 5])
    book.active["B3"] = 6
    book.create_sheet("notes")["A1"] = "=1+1"
    book.save(path)
    same(load(path).labels.stated[:, 0], [2, 6, 5])


def test_a_far_cell_in_any_workbook(tmp_path):
    assert "Delete the stray cells" in refusal(FILES / "stray-cell.ods")
    row, cell = b"\x00\x04" + struct.pack("<I", 2**20 - 1), b"\x05\x10" + struct.pack("<IId", 2**14 - 1, 0, 1)
    with zipfile.ZipFile(path := tmp_path / "t.xlsb", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.bin", b"\x91\x01\x00" + row + cell)
    assert "reaches cell XFD1048576" in refusal(path)
