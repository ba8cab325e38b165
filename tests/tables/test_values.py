"""What single cells and columns are read as."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.tables.cells.column import Column, Missing
from ssel_dask.tables.cells.qualifiers import meaning_of
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.formats.sources import read_table
from tests.tables.helpers import NAN, features, load, matrix, new_rows, one_column, refusal, same, told, write


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["<0.01", "< 4", "≤2", ">500", ">=3", "1e-3"], [0.005, 2, 1, 500, 3, 0.001]),
        (["<0.2", "BDL", "<LOD", "1"], [0.1, 0.1, 0.1, 1]),
        (["1", "NA", "None", "#DIV/0!", "\u2013", "n.a."], [1, NAN, NAN, NAN, NAN, NAN]),
        (["1,234", "12.5", "999.5", "1,234,567"], [1234, 12.5, 999.5, 1234567]),
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1.234", "12,5", "1.234.567"], [1234, 12.5, 1234567]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234", "4,20", "32.2", "30 .80"], [1.234, 4.2, 32.2, 30.8]),
        (["1'234.5", "+2", "\uff13"], [1234.5, 2, 3]),
        (["5 %", "7.5%", "<1"], [5, 7.5, 0.5]),
        (["2 µg/L", "3 μg/l"], [2, 3]),
        *(
            ([f"17.2 {unit}", f"3 {unit}", ""], [17.2, 3, NAN])
            for unit in ("m", "ft", "g", "K", "h", "s", "W/mK")
        ),
        (["24h", "48h", "<2"], [24, 48, 1]),
        (["1,234 m", "12,5 m"], [1.234, 12.5]),
        (["2 uM", "3 µM"], [2, 3]),
        (["85.6 ± 4", "7+/-0.5", "8 +- 1", "1.25(3)", "9 (±2)", "~5", "6"], [85.6, 7, 8, 1.25, 9, 5, 6]),
        (["85,6 ± 0,4 MPa", "7 MPa ± 1"], [85.6, 7]),
        (["1.5", "0.5 U", "0.7J", "ND (0.2)", "ND<4", "<LOQ (6)"], [1.5, 0.25, 0.7, 0.1, 2, 3]),
        (["1.5 J", "2 J"], [1.5, 2]),
        (["1", "NM", "nm"], [1, NAN, NAN]),
        (["31.01.69", "1 Feb 68", "2/3/2024 1:30 PM"], [25234, 61394, 45353.5625]),
        (["TRUE", "false", "", "NA"], [1, 0, NAN, NAN]),
        (["1", "2", "3", "-999", "-99"], [1, 2, 3, NAN, NAN]),
        (["1", "2", "4", "9", "30", "200", "999"], [1, 2, 4, 9, 30, 200, 999]),
        (["10.2x10^5", "2 × 10⁻³", "<4*10^2", "3"], [1.02e6, 0.002, 200, 3]),
        (["1.5x10^6 CFU/mL", "2x10^6 CFU/mL"], [1.5e6, 2e6]),
        (["4.5 x10^9/L", "6.1 x10^9/L"], [4.5, 6.1]),
        (["10", "50000", "-999", "-7777"], [10, 50000, NAN, NAN]),
        (["-300", "280", "-999"], [-300, 280, NAN]),
        (["-2000", "500", "-999"], [-2000, 500, -999]),
        (["200", "950", "999"], [200, 950, 999]),
        (["0", "25", "-9"], [0, 25, -9]),
        (["1", "<0", "<-6"], [1, 0, -6]),
        (["1", "2", ">999"], [1, 2, 999]),
        (["1900-01-01", "2024-01-31T12:00:00", "2024-01-31 14:00+02:00", ""], [2, 45322.5, 45322.5, NAN]),
        (["01.02.2024", "03.02.2024"], [45323, 45325]),
        (["Jan 31, 2024", "1-Feb-24", "2024/02/02"], [45322, 45323, 45324]),
    ],
)
def test_numbers(tmp_path, cells, expected):
    same(features(load(one_column(tmp_path, cells)))["x"], expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "oops"], "line 4, column 'x': 'oops' is not a number"),
        (["0", "1", "1", "0", "1O"], "'1O' is not a number"),
        (["1.5", "2.5", *["pending"] * 8], "'pending' is not a number"),
        (["<10", "10", "20", *["pending"] * 3], "'pending' is not a number"),
        (["<10", "10", "20", *["X"] * 3], "'X' is not a number"),
        (["1", "2", "TRUE"], "'TRUE' is not a number"),
        (["1.5", "2", "12 15"], "'12 15' is not a number"),
        (["1.5", "2", "10³"], "is not a number"),
        (["1.5", "2", "{x}"], "'{x}' is not a number"),
        (["1,234", "567"], "decimal comma or a thousands separator"),
        (["0.512", "1.733", "1,234"], "decimal comma or a thousands separator"),
        (["1", "ND"], "not detected or not determined"),
        (["1", "BDL"], "gives no detection limit"),
        (["<1", "<2", "BDL"], "gives no detection limit"),
        (["1", "-inf"], "is infinite"),
        (["<1", "1e999"], "is infinite"),
        (["5 ppm", "5 ppb"], "'5 ppb' has a unit"),
        ([*(f"{each}.5 m" for each in range(20)), "3 ft"], "'3 ft' has a unit"),
        ([*(f"{each}.5 m" for each in range(20)), "lost"], "'lost' is not a number"),
        (["1.5", "2", "nM"], "'nM' is not a number"),
        (["0.05", "5%"], "'5%' has a unit"),
        (["01/02/2024", "03/04/2024"], "day or the month first"),
        (["13/02/2024", "14/02/2024", "02/13/2024"], "'02/13/2024' is not a date"),
        (["2024-01-02", "2024-02-30", "2024-01-03"], "'2024-02-30' is not a date"),
        (["2024-01-02", "soon", "2024-01-03"], "'soon' is not a date"),
    ],
)
def test_refused(tmp_path, cells, message):
    assert message in refusal(one_column(tmp_path, cells))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["1", "2", "3a", "3b"] * 3, ["1", "2", "3a", "3b"]),
        (["1", "2", "3", "4+"] * 3, ["1", "2", "3", "4+"]),
        (["<18", "18-65", ">65"] * 3, ["<18", "18-65", ">65"]),
        (["sand", "clay", "silt", "0"] * 2, ["sand", "clay", "silt", "0"]),
        (["EU", "NA", "None", "", "n/a"] * 2, ["EU", "NA", "None"]),
        (["12A", "13A"] * 2, ["12A", "13A"]),
        (["1 day", "2 weeks"] * 2, ["1 day", "2 weeks"]),
        (["nM", "NA"] * 2, ["nM", "NA"]),
        (["nm", "NA"] * 2, ["nm", "NA"]),
        (["ND", "SD"] * 2, ["ND", "SD"]),
        (["+", "-"] * 2, ["+", "-"]),
        (["Red shale", "RED  SHALE ", "Grès", "gre\u0300s"], ["Red shale", "Grès"]),
    ],
)
def test_categories(tmp_path, cells, levels):
    assert list(features(load(one_column(tmp_path, cells)))["x"].cat.categories) == levels


def test_other_columns_settle_the_decimal_mark(tmp_path):
    same(matrix(load(write(tmp_path, "a;b;y\n1,234;1.234;0,5\n2,500;17;1\n"))), [[1.234, 1234], [2.5, 17]])
    same(matrix(load(write(tmp_path, "a;y\n1,234;0.5\n567;1\n"))), [[1234], [567]])


def test_own_spellings_of_missing(tmp_path):
    samples = load(one_column(tmp_path, ["1", "nd", "-1.0", "Lost"]), missing=["ND", -1, "lost"])
    same(features(samples)["x"], [1, NAN, NAN, NAN])
    assert samples.missing == ["ND", "-1", "lost"]


def test_a_repeated_near_code_is_kept_and_pointed_out(tmp_path):
    samples = load(one_column(tmp_path, ["1", "700", "999", "999", "999"]))
    assert "may be codes (see --missing): x (999)" in told(samples)


def test_a_response_is_never_a_date():
    assert "is not a number" in refusal(pd.DataFrame({"x": [1, 2], "y": pd.to_datetime(["2024-01-01"] * 2)}))


def test_frame_types():
    frame = pd.DataFrame(
        {
            "id": pd.array([2**60 + 1, 2**60 + 2], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "count": pd.array([None, 3], "Int8"),
            "wait": pd.to_timedelta(["36h", None]),
            "mixed": [1.234, "<4"],
            "y": np.array([0.5, 1], np.float32),
        }
    )
    samples = load(frame)
    assert samples.keys == [str(2**60 + 1), str(2**60 + 2)]
    same(matrix(samples), [[1, NAN, 1.5, 1.234], [NAN, 3, NAN, 2]])
    assert "Complex data" in refusal(frame.assign(z=1j))
    assert "row 2, column 'y': 'inf' is infinite" in refusal(frame.assign(y=[1, np.inf]))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=12), st.sampled_from(".,")
)
def test_floats_read_back_exactly(tmp_path_factory, numbers, mark):
    rows = "".join(f"{number!r};0.5\n".replace(".", mark) for number in numbers)
    samples = load(write(tmp_path_factory.mktemp("floats"), "x;y\n" + rows), as_given=True)
    same(features(samples)["x"], numbers)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.text("0123456789.,<>-+e /:%'infa", max_size=10), min_size=1, max_size=5))
def test_any_cells_are_read_or_refused(cells):
    try:
        samples = load(pd.DataFrame({"x": cells, "z": 0.5, "y": 1.0}))
    except ValueError as error:
        assert "'x'" in str(error)
    else:
        assert not np.isinf(matrix(samples)).any()


def response(folder, cells, **column):
    table = read_table("t", one_column(folder, cells), lambda _: ["x"], as_given=False)
    return read_values(Column(table, "x", Missing([]), is_response=True, **column), None, as_given=False)


def test_a_limit_is_an_interval_on_any_scale(tmp_path):
    labels = load(one_column(tmp_path, ["<5", "<-6", ">-2", "<0", "-4.5", ""]), "x").labels[:, 0]
    same(labels.lower, [-np.inf, -np.inf, -2, -np.inf, -4.5, NAN])
    same(labels.upper, [5, -6, np.inf, 0, -4.5, NAN])


ASSAYS = ["5.2", "6", "7.5", "8.8", "9", "10.2", "17.2", "140"]


@pytest.mark.parametrize(
    ("cells", "limits"),
    [
        ([*ASSAYS, "-5", "-5", "-5"], [5, 5, 5]),
        ([*ASSAYS, "-5", "-5", "-5", "-99"], [5, 5, 5]),
        ([*ASSAYS, "0.7", "0.9", *["-0.5", "-5"] * 3], [0.5, 5] * 3),
        ([*ASSAYS, *["-20"] * 8], [20] * 8),
        (["0.0002", "0.0003", "0.0004", "0.0012", "0", *["-0.001", "-0.005"] * 2], [0.001, 0.005] * 2),
        ([*(f"0.000{each}" for each in "2233344556"), *["-0.001"] * 3], [0.001] * 3),
        (["10", "10", "20", "30", "70", *["-10"] * 8], [10] * 8),
    ],
)
def test_negative_numbers_that_may_be_limits_stop_until_told(tmp_path, cells, limits):
    path = one_column(tmp_path, cells)
    for responses in ("x", "y"):
        assert "Add --negative-limits if such numbers are limits, or --no-" in refusal(path, responses)
    labels = load(path, "x", negative_limits=True).labels
    same(labels.upper[labels.censored], limits)
    assert np.nanmin(load(path, "x", negative_limits=False, missing=-99).labels.lower) == -max(limits)


@pytest.mark.parametrize(
    "cells",
    [
        ["-20", "20", "40", "60", "80"] * 9,
        [*ASSAYS, *["-100"] * 8],
        ["-1", "0", "1"] * 9,
        ["-1", "1"] * 9,
        ["-80", "-20", "4", "25", "37"] * 9,
        ["-5", "-5", "-5", "-4.08", "-1.76", "-2.8", "0.3"],
        [str(each) for each in range(-3, 30)] * 9,
        [*ASSAYS, "0.1", "0.3", "-0.1", "-0.1", "-0.1", "-0.2"],
    ],
)
def test_other_negative_numbers_are_values(tmp_path, cells):
    path, numbers = one_column(tmp_path, cells), list(map(float, cells))
    same(load(path, "x").labels.lower[:, 0], numbers)
    same(features(load(path))["x"], numbers)


def test_the_option_for_assays_leaves_settings_alone():
    table = pd.DataFrame({"T": [-20, 20, 40, 60] * 3, "y": [*map(float, ASSAYS), -5, -5, -5, -5]})
    samples = load(table, negative_limits=True)
    same(features(samples)["T"], table["T"])
    assert samples.labels.censored.sum() == 4


@pytest.mark.parametrize(
    "code", [-3.4028235e38, -3.4e38, 3.40282e38, -1.7976931348623157e308, 9.96921e36, 1e20, -(2**31), 65535]
)
def test_a_rasters_no_data_is_not_measured(code):
    table = pd.DataFrame({"x": [0.5, 2, 7, 3], "y": [1.0, 5, 2, 3]})
    holed = table.assign(x=[0.5, code, 7, 3])
    for each in (holed, holed.astype(np.float32)) if abs(code) < 1e39 else (holed,):
        same(features(load(each))["x"], [0.5, NAN, 7, 3])
        same(new_rows(each, load(table)).features[0][1][:][:, 0], [0.5, NAN, 7, 3])


@pytest.mark.parametrize(
    "word", ["fail", "< LOD", "BDL", "trace", "TNTC", ">ULOQ", "inactive", "5-10", "inf"]
)
def test_a_result_is_never_offered_as_missing(tmp_path, word):
    for responses in ("x", "y"):
        assert "--missing" not in refusal(one_column(tmp_path, ["1.5", "2.5", word]), responses)
    assert "--missing 'lost'" in refusal(one_column(tmp_path, ["1.5", "2.5", "lost"]))


def test_negative_limits_can_be_told(tmp_path):
    same(response(tmp_path, ["-1", "0", "1"], negative_limits=True).labels.upper, [1, 0, 1])
    assert response(tmp_path, ["1", "2"], negative_limits=True).reading.negative_limits
    assert not response(tmp_path, [*ASSAYS, *["-5"] * 4], negative_limits=False).labels.censored.any()


def test_told_negative_limits_are_never_overruled(tmp_path):
    same(
        response(tmp_path, ["40", "400", "-100"], negative_limits=True).labels.censored, [False, False, True]
    )


def test_longitudes_are_no_limits_even_when_told(tmp_path):
    table = read_table("t", one_column(tmp_path, ["-0.127", "2.35"]), lambda _: ["x"], as_given=False)
    column = Column(table, "x", Missing([]), negative_limits=True)
    same(read_values(column, None, as_given=False).values, [-0.127, 2.35])


@pytest.mark.parametrize(
    ("side", "spellings"),
    [
        ("below", ["<", "<=", "'<'", "LT", "U", "UJ", "ND", "< LOD", "Not Detected", "H;U", "*Present <QL"]),
        ("below", ["Not Detected at Reporting Limit", "Detected Not Quantified", "Below Reporting Limit"]),
        ("above", [">", "'>='", "GT", "≥", "Present Above Quantification Limit"]),
        ("value", ["", "=", "'='", "~", "J", "NA", "H;J"]),
        (None, ["R", "K", "J;K", "granite", "Above Detection Limit"]),
    ],
)
def test_qualifiers(side, spellings):
    assert {meaning_of(each) for each in spellings} == {side}


@pytest.mark.parametrize("cells", [["1", "1e200"], ["-1e60", "1"], ["1e-300", "0", "3e-300"]])
def test_labels_of_absurd_size(tmp_path, cells):
    assert "in another unit" in refusal(one_column(tmp_path, cells), "x")


def test_a_unit_is_remembered_as_written(tmp_path):
    assert response(tmp_path, ["5 MPa ± 1", "7 mpa"]).reading.unit == "MPa"


def test_a_tiny_label_among_ordinary_ones_is_kept(tmp_path):
    same(response(tmp_path, ["1e-300", "0.5"]).labels.stated, [1e-300, 0.5])


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        (["c1ccccc1", "C1CCCCC1", "CCO"], 3),
        (["c1ccccc1", "C1CCCCC1", "water", "brine", "none"], 5),
        (["Co", "CO", "Ni"], 3),
        (["mPa", "MPa"], 2),
        (["Clay", "CLAY", "clay", "Sand"], 2),
        (["No", "NO", "Yes"], 2),
        (["B1", "b1", "C1"], 2),
    ],
)
def test_case_counts_where_it_has_meaning(tmp_path, cells, count):
    assert len(features(load(one_column(tmp_path, cells * 2)))["x"].cat.categories) == count


@pytest.mark.parametrize("digits", [2**60, -(2**60), 2**63])
def test_long_integers_beside_a_gap_keep_their_digits(tmp_path, digits):
    groups = [digits, digits + 1, digits + 2, None]
    kind = pa.uint64() if digits > 2**62 else pa.int64()
    table = pa.table({"g": pa.array(groups, kind), "x": [0.5, 2, 1, 4], "y": [1.0, 5, 2, 3]})
    pq.write_table(table, tmp_path / "t.parquet")
    frames = table.to_pandas(integer_object_nulls=True), table.to_pandas(types_mapper=pd.ArrowDtype)
    index = pd.MultiIndex([groups[:3], ["a"]], [[0, 1, 2, -1], [0] * 4], names=["g", "site"])
    levels = frames[0].drop(columns="g").set_axis(index)
    frames[1].set_index("g").to_parquet(tmp_path / "indexed.parquet")
    for source in (tmp_path / "t.parquet", tmp_path / "indexed.parquet", *frames, levels):
        samples = load(source, group="g")
        assert len(set(samples.groups)) == 4
        assert read_table("t", source, lambda _: ["g"], False).text("g").to_pylist()[:3] == list(
            map(str, groups[:3])
        )
