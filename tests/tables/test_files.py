"""However a table is saved, it gives the clean file's result."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date

import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pytest

from ssel_dask.tables.formats import delimited, sizes
from ssel_dask.tables.formats.sources import read_table
from tests.tables.helpers import NAN, features, load, matrix, new_rows, refusal, same, told, write

HEADER = "SampleID,set,day,rock,T °C,Fe,Cd,Cu\n"
BODY = """\
007,train,2024-01-31,granite,-1.5,1200.5,0.25,10
008,train,2024-02-01,red shale,2.25,980,<0.01,20
009,train,2024-02-13,granite,3,15000.25,1.125,
010,train,2024-03-04,red shale,,450,0.5,>500
011,predict,2024-03-05,granite,0.5,700,,
"""
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def check_clean(table):
    samples = load(table, "Cd,Cu")
    assert samples.keys == ["007", "008", "009", "010", "011"]
    same(samples.training, [True, True, True, True, False])
    same(samples.labels.lower, [[0.25, 10], [-np.inf, 20], [1.125, NAN], [0.5, 500], [NAN, NAN]])
    same(samples.labels.upper, [[0.25, 10], [0.01, 20], [1.125, NAN], [0.5, np.inf], [NAN, NAN]])
    expected = [
        [45322, 1, 0, -1.5, 1200.5],
        [45323, 0, 1, 2.25, 980],
        [45335, 1, 0, 3, 15000.25],
        [45355, 0, 1, NAN, 450],
        [45356, 1, 0, 0.5, 700],
    ]
    same(matrix(samples), expected)
    again = new_rows(table, samples, measured=True)
    assert again.keys == samples.keys
    same(again.features[0][1], expected)
    same(again.labels.lower, samples.labels.lower)
    same(again.labels.upper, samples.labels.upper)
    return samples


def replaced(text, *pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


UNITS = ",,,,°C,ppm,mg/kg,-\n"
FORMS = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "points between thousands": replaced(EUROPEAN, ("1200,5", "1.200,5"), ("15000", "15.000")),
    "spaces between thousands": replaced(EUROPEAN, ("1200,5", "1\u00a0200,5"), ("15000", "15 000")),
    "commas between thousands": replaced(CLEAN, ("1200.5", '"1,200.5"'), ("15000.25", '"15,000.25"')),
    "mixed notations": replaced(CLEAN, ("2.25", '"2,25"'), ("-1.5", "\u22121 .50")),
    "separator line": "sep=;\n" + EUROPEAN,
    "separator line with spaces and quotes": '\ufeffsep = ","\n' + CLEAN,
    "no-break spaces": CLEAN.replace("red shale,,", "red\u00a0shale,,"),
    "indented rows under the header": HEADER
    + ",,Family,,field,major,trace,trace\n,,LOD plate A [uM],,,5,0.01,1\n,,Protocol,,P-1,P-7,P-7,P-7\n"
    + BODY,
    "title": 'Report on "Cd", and more\nClient:,Acme\n\n' + CLEAN,
    "title that names a response": "Cd\nElement,Cu\n" + CLEAN,
    "group headings": "Sample,,,,Field,,Assays,\n" + CLEAN,
    "units": HEADER + UNITS + BODY,
    "dashes for units": HEADER + ",,,,-,-,-,-\n" + BODY,
    "units and limits": HEADER + "Units" + UNITS + "LOD,,,,,5,0.01,1\n" + BODY,
    "repeated header": HEADER + UNITS + BODY.replace("009,", HEADER + UNITS + "009,"),
    "empty rows": CLEAN.replace("009,", "\n,,,,,,,\n  \n009,") + ",,,,,,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "upper case": CLEAN.upper(),
    "spellings of a category": CLEAN.replace("red shale,,", "Red  Shale,,"),
    "spellings of a gap": replaced(
        CLEAN, ("shale,,", "shale,n/a,"), ("1.125,", "1.125,N/I"), ("700,,", "700,?,-")
    ),
    "codes": replaced(CLEAN, ("shale,,", "shale,-999,"), ("700,,", "700,-9999,-999.0")),
    "total and footnotes": CLEAN
    + "Total,,,,4.25,18330.75,1.88,530\nMax,,,,3,1,1,1\n\n* estimated\nNote:,dry\n",
    "day first": replaced(
        CLEAN, ("2024-01-31", "31/01/2024"), ("2024-02-01", "1/2/24"), ("2024-03-04", "4 March 2024")
    ),
    "month first": replaced(CLEAN, ("2024-01-31", "1/31/2024"), ("2024-02-01", "2/1/2024")),
    "date serials": replaced(CLEAN, ("2024-01-31", "45322")),
    "row index": "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(tmp_path, form):
    check_clean(write(tmp_path, FORMS[form]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert "T °C" in features(check_clean(write(tmp_path, CLEAN, encoding=encoding)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_that_shows_late(tmp_path, encoding):
    text = "id,x,y\n" + "".join(f"s{row},0.5,1\n" for row in range(1000)) + "Müller,1,2\nb,1,2\n"
    assert load(write(tmp_path, text, encoding=encoding)).keys[-2] == "Müller"


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress)]
)
def test_compressed(tmp_path, suffix, pack):
    path = tmp_path / f"soil.v2.csv.{suffix}"
    path.write_bytes(pack(CLEAN.encode()))
    assert check_clean(path).datasets[0].name == "soil.v2"


def test_zip_and_url():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("soil.csv", CLEAN)
    fsspec.filesystem("memory").pipe("/tables/soil.zip", packed.getvalue())
    assert check_clean("memory://tables/soil.zip").datasets[0].name == "soil"
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("rock.csv", CLEAN)
    fsspec.filesystem("memory").pipe("/tables/soil.zip", packed.getvalue())
    assert "holds 2 files" in refusal("memory://tables/soil.zip")


def test_path_with_brackets_and_misleading_extension(tmp_path):
    check_clean(write(tmp_path, CLEAN, "soil [1].xls"))


def test_parquet_and_frames(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"SampleID": str, "rock": "category"}, parse_dates=["day"])
    before = frame.copy(deep=True)
    assert check_clean(frame).datasets[0].name == "main"
    check_clean(frame.set_index("SampleID"))
    check_clean(frame.convert_dtypes(dtype_backend="pyarrow"))
    check_clean(frame.astype(object))
    check_clean(frame.reindex([0, 1, 9, 2, 3, 4]))
    frame.set_index("SampleID").to_parquet(tmp_path / "t.parquet")
    check_clean(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("top", [HEADER + UNITS, "Report,,,,,,,\n" + HEADER])
def test_frame_that_pandas_read_naively(top):
    check_clean(pd.read_csv(io.StringIO(top + BODY), dtype=str))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SHEET = [
    ["Soil survey"],
    [],
    HEADER.strip().split(","),
    ["007", "train", date(2024, 1, 31), "granite", -1.5, 1200.5, 0.25, 10],
    ["008", "train", date(2024, 2, 1), "red shale", "2,25", 980, "<0.01", 20],
    ["009", "train", "2024-02-13", "granite", 3, 15000.25, 1.125, None],
    ["010", "train", date(2024, 3, 4), "red shale", "#N/A", 450, 0.5, ">500"],
    ["011", "predict", date(2024, 3, 5), "granite", 0.5, 700],
]


def test_workbook_finds_its_sheet(tmp_path):
    check_clean(workbook(tmp_path / "t.xlsx", legend=[["Cd", "cadmium"], ["Cu", "copper"]], data=SHEET))


def test_rival_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "t.xlsx", north=SHEET[:5], south=SHEET)
    assert "t.xlsx#north" in refusal(path, "Cd")
    assert check_clean(f"{path}#south").datasets[0].name == "south"
    assert "nearest is 'south'" in refusal(f"{path}#soth", "Cd")


def test_workbook_keys_and_row_numbers(tmp_path):
    rows = [[], ["id", "x", "y"], [7.0, 1.234, 1], [8.5, 2.345, 2]]
    samples = load(workbook(tmp_path / "t.xlsx", data=rows))
    assert samples.keys == ["7", "8.5"]
    same(matrix(samples), [[1.234], [2.345]])
    assert "t.xlsx#data, row 5, column 'y'" in refusal(
        workbook(tmp_path / "t.xlsx", data=[*rows, [9, 1, "lost"]])
    )


def test_records_run_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 30)
    text = "id,x,y\n" + "".join(f'"a\n{row}",{row}.5,{row}\n' for row in range(120))
    assert load(write(tmp_path, text)).keys == [f"a\n{row}" for row in range(120)]
    assert "line 242, column 'y'" in refusal(write(tmp_path, text + "b,1,lost\n"))


def test_second_header_row_gives_names(tmp_path):
    path = write(tmp_path, "Sample,Interval,,Au\nLab ID,From,To,ppm\nA,1,2,0.5\nB,2,4,0.7\n")
    samples = load(path, "Au", key="Lab ID", features="From,To")
    assert (samples.key_name, samples.keys) == ("Lab ID", ["A", "B"])
    same(new_rows(path, samples).features[0][1], [[1, 2], [2, 4]])


def test_numbers_as_column_names(tmp_path):
    waves = range(400, 420)
    text = f"Scan 3\n{','.join(map(str, waves))},y\n" + f"{','.join(['0.5'] * 20)},400\n" * 3
    assert list(features(load(write(tmp_path, text)))) == list(map(str, waves))


@pytest.mark.parametrize("first", ["a,<0.01,<0.5", "a,NA,n/a", "a,BDL,bdl", "a,nm,nm"])
def test_first_sample_is_no_units_row(tmp_path, first):
    assert load(write(tmp_path, f"id,x,y\n{first}\nb,<0.01,<0.5\nc,2,3\n")).keys == ["a", "b", "c"]


@pytest.mark.parametrize("first", ["a,n.d.,n.d.", "a,lost,lost", ",nd,nd"])
def test_first_sample_of_words_is_an_error(tmp_path, first):
    assert "line 2" in refusal(write(tmp_path, f"id,x,y\n{first}\nb,1,2\nc,2,3\n"))


@pytest.mark.parametrize("last", ["Max,3,4", "SD,3,4", "s9,,", "Total 9,3,4"])
def test_last_sample_is_no_footer(tmp_path, last):
    assert len(load(write(tmp_path, f"id,x,y\na,1,2\nb,2,3\nc,5,1\n{last}\n")).keys) == 4


@pytest.mark.parametrize("names", [["LDL", "LDL", "HDL"], ["MDL 1", "MDL 2", "MDL 3"], ["LOR_1", "b", "c"]])
def test_first_samples_are_no_rows_of_limits(tmp_path, names):
    assert len(load(write(tmp_path, "kind,x,y\n" + "".join(f"{name},1.5,2\n" for name in names))).keys) == 3


def test_total_as_a_category_is_no_footer(tmp_path):
    assert len(load(write(tmp_path, "part,x,y\n" + "Dissolved,1,2\nTotal,2,3\n" * 3)).keys) == 6


def test_short_rows_are_pointed_out(tmp_path):
    samples = load(write(tmp_path, "id,x,y\na,1,2\nb,2\nc,3,4\n"))
    assert "Shorter than the header" in told(samples)
    same(samples.labels.stated[:, 0], [2, NAN, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,x,y\n", "no rows"),
        ("id,x,y\na,1,2\nb,1,5,3\n", "line 3 has 4 fields"),
        ('id,x,y\na,1,2\n"b,1,5\nc,1,2\n', "line 3: a quotation mark"),
        ("id,y,x,y\na,1,2,3\n", "columns 2 and 4 are both named 'y'"),
        ("PAR1 and no more", "cannot be read"),
        ("PK\x03\x04 and no more", "cannot be read"),
    ],
)
def test_broken_files(tmp_path, text, message):
    assert message in refusal(write(tmp_path, text))


def test_bad_paths(tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent.csv")
    assert "is a folder" in refusal(tmp_path)
    assert "cannot be read" in refusal(write(tmp_path, CLEAN, "t.csv.gz"))
    assert "secret" not in refusal("memory://user:secret@bucket/t.csv?signature=secret")
    assert "a path or a URL" in refusal(3)


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(b"1,2\n" * 2**19))
    monkeypatch.setattr(sizes, "SMALL_BYTES", 2**20)
    assert "500 times its size" in refusal(path)
    monkeypatch.setattr(sizes, "MAX_LINE_BYTES", 1000)
    assert "line longer" in refusal(write(tmp_path, "x" * 2000))
    assert "limit of 200,000 columns" in refusal(pd.DataFrame(np.empty((0, 200_001))))
    monkeypatch.setattr(sizes, "MAX_CELLS", 5)
    assert "limit of 5 cells" in refusal(write(tmp_path, CLEAN), "Cd")


def test_sheet_with_a_far_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in SHEET:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "formatted.xlsx")
    check_clean(tmp_path / "formatted.xlsx")
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "stray.xlsx")
    assert "reaches cell XFD1048576" in refusal(tmp_path / "stray.xlsx", "Cd")


def test_a_number_far_outside_the_calendar(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [-1e15, 1], [2, 2]):
        book.active.append(row)
    book.active["A2"].number_format = "yyyy-mm-dd"
    book.save(tmp_path / "t.xlsx")
    assert "formatted as a date" in refusal(tmp_path / "t.xlsx")


def test_a_long_field(tmp_path):
    key = "a," * 100_000
    assert load(write(tmp_path, f'id,x,y\n"{key}",1,2\nb,2,3\n')).keys == [key, "b"]


@pytest.mark.parametrize(
    "text",
    [
        '"depth" "rock" "y"\n"1" 17.2 "red shale" 4\n"7" NA "5\\" core, cut" 3\n',
        '"depth" "rock" "y"\n"1" 17,2 "red shale" 4\n"7" NA "granite" 3\n',
        '"depth" "rock" "y"\n17.2 "red shale" 4\nNA "granite" 3\n',
        '"depth"\t"rock"\t"y"\n"1"\t17.2\t"red shale"\t4\n"2"\tNA\t"granite"\t3\n',
        '"depth","rock","y"\n"1",17.2,"red shale",4\n"2",NA,"granite",3\n',
        "depth\ty\nA\t17.2\t4\nB\tNA\t3\n",
        "depth y\n1 17.2 4\n2 NA 3\n",
        "  depth    y\n   17.2    4\n     NA    3\n",
    ],
)
def test_tables_that_r_writes(tmp_path, text):
    samples = load(write(tmp_path, text), features="depth")
    same(matrix(samples), [[17.2], [NAN]])
    same(samples.labels.stated, [[4], [3]])
    same(new_rows(write(tmp_path, "\n".join(text.split("\n")[:2])), samples).features[0][1], [[17.2]])


def test_decimal_commas_in_every_row_are_no_row_names(tmp_path):
    assert "line 2 has 4 fields" in refusal(write(tmp_path, "id,x,y\na,1,5,3\nb,2,5,4\n"))


def test_spaces_do_not_split_a_lone_column(tmp_path):
    samples = load(write(tmp_path, "core depth,y\n1.5 m,1\n7 m,2\n"))
    same(new_rows(write(tmp_path, "core depth\n2.5 m\n3 m\n"), samples).features[0][1], [[2.5], [3]])
    samples = load(write(tmp_path, "x,y\n1.5,1\n7,2\n"))
    same(new_rows(write(tmp_path, "x\n1 200\n3 400\n"), samples).features[0][1], [[1200], [3400]])


SPLIT = """\
Lab ID,Field ID,Coordinates,,ICP,ICP,ICP
,,,,Fe,Cu,Zn
,,x,y,%,ppm,ppm
501,F00,1017.2,2017.2,5.1,48.3,45.0
502,F01,1039.6,2049.1,8.6,84.1,61.4
503,F02,1015.9,2024.8,2.2,21.8,31.2
"""


@pytest.mark.parametrize("responses", [["Zn"], ["Cu", "Zn"]])
@pytest.mark.parametrize("title", ["", "Client:,Acme\n"])
def test_names_from_all_header_rows(tmp_path, responses, title):
    path = write(tmp_path, title + SPLIT)
    samples = load(path, responses, key="Field ID", ignore="Lab ID")
    assert samples.keys == ["F00", "F01", "F02"]
    assert [*features(samples), *responses] == ["x", "y", "Fe", "Cu", "Zn"]
    same(new_rows(path, samples).features[0][1], matrix(samples))


def test_header_rows_that_pandas_has_read():
    table = read_table(
        "t", pd.read_csv(io.StringIO(SPLIT), dtype=str), lambda _: ["Field ID", "Fe", "Cu", "Zn"], False
    )
    assert table.names == ["Lab ID", "Field ID", "x", "y", "Fe", "Cu", "Zn"]
    assert table.units == {"Fe": "%", "Cu": "ppm", "Zn": "ppm"}


def test_names_that_earlier_runs_stored_are_still_found(tmp_path):
    samples = load(write(tmp_path, SPLIT), "Zn", features=["Unnamed: 2", "Unnamed: 3", "Fe", "Cu"])
    same(matrix(samples)[0], [1017.2, 2017.2, 5.1, 48.3])


def test_a_merged_heading_tells_twins_apart(tmp_path):
    path = write(tmp_path, ",,Total,,Dissolved,\nid,x,Cu,Zn,Cu,Zn\na,1,2,3,4,5\nb,3,4,5,6,7\n")
    same(load(path, "Dissolved Zn,Total Cu", features="x").labels.stated, [[5, 2], [7, 4]])
    assert "both named 'Cu'" in refusal(path, "Cu")


def test_a_units_row_of_nanomolar(tmp_path):
    assert load(write(tmp_path, "id,x,y\n,,nM\na,1,2\nb,3,5\n")).keys == ["a", "b"]


def test_bytes_that_are_no_text(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"x,y\n\x81\x8d,1\n")
    assert "save it as UTF-8" in refusal(tmp_path / "t.csv")
