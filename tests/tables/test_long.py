"""Tables with a row for each sample and analyte."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.errors import InputError
from ssel_dask.tables import assign_folds, make_schema
from ssel_dask.tables.formats import delimited
from tests.tables.helpers import (
    NAN,
    features,
    load,
    new_rows,
    read_as_in_training,
    refusal,
    same,
    same_samples,
    told,
    told_of_new_rows,
    write,
)

WIDE = """\
sample,depth,rock,Cu,Zn,Fe
s0,17.2,shale,48.3,45,5.5
s1,39.6,chalk,<30,61.4,
s2,15.9,shale,,>90,<0.2
s3,11.5,chalk,,,2.5
"""
LONG = """\
sample,depth,rock,analyte,qualifier,value,unit,method
s0,17.2,shale,Cu,,48.3,ppm,ICP
s0,17.2,shale,Zn,=,45,mg/kg,AAS
s1,39.6,chalk,Cu,<,30,ppm,ICP
s2,15.9,shale,Zn,>,90,mg/kg,AAS
s1,39.6,chalk,Zn,,61.4,PPM,AAS
s0,17.2,shale,Fe,,5.5,%,XRF
s2,15.9,shale,Fe,U,0.2,%,XRF
s3,11.5,chalk,Fe,,2.5,,XRF
"""
FLAGS = {"long": "analyte,value", "key": "sample", "qualifier": "qualifier", "unit_column": "unit"}


@pytest.fixture
def wide(tmp_path):
    return load(write(tmp_path, WIDE, "wide.csv"), "Cu,Zn", key="sample")


def cells(rows, response="y", **options):
    frame = pd.DataFrame(rows, columns=["id", "analyte", "value"]).assign(x=0.5)
    return load(frame, response, long="analyte,value", key="id", **options)


@pytest.mark.parametrize(
    "options", [FLAGS, {"long": "analyte,value"}, FLAGS | {"ignore": "method,qualifier"}]
)
@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_it_reads_as_the_wide_table(tmp_path, wide, options, read):
    table = read(write(tmp_path, LONG))
    samples = load(table, "Cu,Zn", **options)
    same_samples(samples, wide)
    assert make_schema(samples).units == {"Cu": "ppm", "Zn": "mg/kg"}
    read_as_in_training(table, samples)
    read_as_in_training(tmp_path / "wide.csv", samples)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations(range(24)), st.integers(0, 9))
def test_any_order_and_any_gaps(order, seed):
    values = np.random.default_rng(seed).uniform(1, 2, size=(6, 4))
    wide = pd.DataFrame(values, columns=list("abyz")).assign(hole=list("ppqqrr"), layer=[1, 2] * 3)
    long = wide.melt(["hole", "layer"]).iloc[order[:20]]
    wide = long.pivot_table("value", ["hole", "layer"], "variable", sort=False).reset_index()
    wide = long[["hole", "layer"]].drop_duplicates().merge(wide).reindex(columns=["hole", "layer", *"abyz"])
    roles = {"key": "hole,layer", "group": "hole", "features": "a,b"}
    same_samples(load(long, "y,z", long="variable,value", **roles), load(wide, "y,z", **roles))


@pytest.mark.parametrize("responses", ["Cu,Zn", "Cu", "Z*"])
def test_the_options_are_named(tmp_path, responses):
    assert refusal(write(tmp_path, LONG), responses).endswith(
        "add --long analyte,value --qualifier qualifier --unit-column unit --key sample."
    )


def test_samples_without_a_name_are_numbered():
    wide = pd.DataFrame({"a": [1.5, 1.5, 2.5], "b": [1, 2, 1], "y": [1, 2, 3], "z": [4, 5, 6]})
    samples = load(wide.melt(["a", "b"]), "y,z", long="variable,value")
    same_samples(samples, load(wide, "y,z"))
    read_as_in_training(wide.melt(["a", "b"]), samples)
    assert refusal(wide.melt(["a", "b"]), "y,z").endswith("add --long variable,value.")


def test_samples_with_one_result_each_keep_their_key():
    long = pd.DataFrame(
        {"id": range(8), "a": [0.5, 0.5, 1.5, 1.5] * 2, "b": np.arange(8) // 3 / 7, "c": np.arange(8) / 3}
    )
    assert load(long.assign(name=list("yz") * 4, value=1.5), "y,z", long="name,value").key_columns == ["id"]


def test_a_column_that_numbers_the_results_is_no_key():
    wide = pd.DataFrame({"hole": list("ppqq"), "top": [0, 1, 0, 1], "y": 1.5, "z": 2.5})
    long = wide.melt(["hole", "top"]).assign(id=range(8), x=0.5)
    assert "--key hole,top" in refusal(long, "y,z", long="variable,value")
    assert list(features(load(long, "y,z", long="variable,value", key="hole,top"))) == ["x"]


@pytest.mark.parametrize(
    ("repeats", "ends"),
    [
        (["1", "2", "6", "NA"], [3, 3]),
        ([">100", "153"], [153, 153]),
        (["<5", "<1"], [-np.inf, 1]),
        ([">5", ">10"], [10, np.inf]),
        (["<5", ">10"], [NAN, NAN]),
    ],
)
def test_repeats_are_combined(repeats, ends):
    samples = cells([("a", "y", "2"), *(("b", "y", each) for each in repeats)])
    same([samples.labels.lower[1, 0], samples.labels.upper[1, 0]], ends)
    assert "combined as their mean: y (1 of 2 samples)" in told(samples)


def test_the_default_key_gathers_replicates():
    long = pd.DataFrame(
        {"SampleID": "a", "x": 0.5, "run": [1, 1, 2, 2], "name": list("yzyz"), "value": range(4)}
    )
    long = pd.concat([long, long.assign(SampleID="b", x=1.5)])
    same(load(long, "y,z", long="name,value", ignore="run").labels.stated, [[1, 2], [1, 2]])


def test_a_code_is_not_averaged_in():
    same(cells([("a", "y", 2), ("b", "y", 3), ("b", "y", -999)]).labels.stated, [[2], [3]])


def test_an_analyte_may_be_text():
    rows = [("a", "y", 2), ("b", "y", 3), ("c", "y", 4), ("c", "hue", "red"), ("a", "hue", "blue")]
    assert features(cells(rows))["hue"].cat.add_categories("").fillna("").tolist() == ["blue", "", "red"]


def test_a_row_without_an_analyte_is_a_sample_to_predict():
    same(cells([("a", "y", 2), ("b", None, None)]).training, [True, False])


def test_a_key_may_be_in_both_row_classes():
    frame = pd.DataFrame({"id": "a", "set": ["train", "predict"], "x": 0.5, "name": "y", "value": [1, 3]})
    samples = load(frame, long="name,value", key="id")
    same(samples.labels.stated, [[1], [3]])


def test_mixed_units_are_refused_with_their_lines(tmp_path):
    path = write(tmp_path, LONG.replace("61.4,PPM", "61400,ppb"))
    message = refusal(path, "Cu,Zn", long="analyte,value")
    assert f"mg/kg ({path}, line 3; {path}, line 5), ppb ({path}, line 6)" in message
    assert load(path, "Cu", long="analyte,value", ignore="Zn").responses == ["Cu"]
    assert load(path, "Zn*", long="analyte,unit,value").responses == ["Zn mg/kg", "Zn ppb"]


def test_new_rows_must_keep_the_unit(tmp_path):
    samples = load(write(tmp_path, LONG), "Cu,Zn", **FLAGS)
    with pytest.raises(InputError, match="'Fe' is said to be in ppm, but training had it in %"):
        new_rows(write(tmp_path, LONG.replace("%", "ppm")), samples)


def test_another_columns_qualifier_and_unit_are_not_taken():
    long = pd.DataFrame({"id": list("ab"), "x": 0.5, "target": "y", "pIC50": [7.0, 5.0]})
    long = long.assign(**{"IC50 value": [100, 10], "IC50 relation": ["=", "="], "IC50 units": ["nM", "nM"]})
    samples = load(long, long="target,pIC50", key="id", features="x")
    assert not samples.labels.censored.any()
    assert make_schema(samples).units == {}


def test_a_sparse_table_is_keyed_by_its_identifier():
    rows = np.arange(40)
    long = pd.DataFrame(
        {"depth": rows // 10, "sample": rows // 5, "name": [f"a{row % 20}" for row in rows], "value": 1}
    )
    assert load(long, "a1", long="name,value").key_columns == ["sample"]


def test_a_geological_unit_is_a_feature(tmp_path):
    frame = pd.read_csv(write(tmp_path, LONG)).drop(columns="unit").rename(columns={"rock": "unit"})
    assert "unit" in features(load(frame, "Cu,Zn", long="analyte,value"))


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("61.4", "lots", {}, "line 6, column 'Zn': 'lots' is not a number"),
        (
            "s1,39.6,chalk,Zn",
            "s1,39.7,chalk,Zn",
            {"features": "depth"},
            "line 6, column 'depth': the sample has",
        ),
        ("s3,11.5,chalk,Fe", "s3,11.5,chalk,", {}, "line 9, column 'analyte': the value has no analyte"),
        ("s3,", ",", {}, "line 9, column 'sample': the key is empty"),
        (",Fe,", ",depth,", {}, "'depth' is also a column's name"),
        ("", "", {"long": "analyt,value"}, "--long: no column matches 'analyt'"),
        ("", "", {"long": "analyte"}, "--long takes two columns"),
        ("", "", {"unit_column": "units"}, "--unit-column: no column matches"),
    ],
)
def test_refused(tmp_path, old, new, options, message):
    assert message in refusal(write(tmp_path, LONG.replace(old, new)), "Cu,Zn", **FLAGS | options)


def test_a_slip_in_a_feature_does_not_lose_it():
    long = pd.DataFrame({"id": range(20), "x": np.arange(20) / 2, "y": 1, "z": 2}).melt(["id", "x"])
    long.loc[25, "x"] = 7
    assert "row 26, column 'x': the sample has '7' here" in refusal(long, long="variable,value", key="id")


def test_what_a_sample_states_once_is_kept_and_a_flag_is_not():
    long = pd.DataFrame({"id": list("aaabbb"), "name": list("yzw") * 2, "value": 1.5})
    long = long.assign(x=[1, None, None, 2, None, None], limit=[None, 5, None, None, None, 6])
    samples = load(long, "y,z,w", long="name,value", key="id")
    assert features(samples).to_dict("list") == {"x": [1, 2]}


@pytest.mark.parametrize("key", [None, "id"])
@pytest.mark.parametrize("levels", [(10, 30), ("2024-01-05", "2024-06-01"), ("total", "dissolved")])
def test_results_that_differ_in_another_column_are_not_averaged(key, levels):
    rows = [
        (well, at, well / 2, "y", well + 0.5 + 50 * i) for well in range(4) for i, at in enumerate(levels)
    ]
    long = pd.DataFrame(rows, columns=["id", "at", "x", "name", "value"])
    long = pd.concat([long, long.assign(name="z")])
    message = refusal(long, "y,z", long="name,value", key=key)
    assert all(
        advice in message for advice in ("--key id,at --features '*,at'", "name,at,value", "--ignore at")
    )
    apart = load(long, "y,z", long="name,value", key="id,at", features="*,at")
    assert apart.labels.stated[:2, 0].tolist() == [0.5, 50.5] and set(features(apart)) == {"x", "at"}
    assert load(long, "y*", long="name,at,value", key=key).labels.stated[0].tolist() == [0.5, 50.5]
    assert load(long, "y,z", long="name,value", key=key, ignore="at").labels.stated[0, 0] == 25.5


def test_files_and_blocks_are_put_together(tmp_path, wide, monkeypatch):
    header, *lines = LONG.splitlines(keepends=True)
    paths = [write(tmp_path, "".join([header, *part]), f"{len(part)}.csv") for part in (lines[:5], lines[5:])]
    samples = load(paths, "Cu,Zn", **FLAGS)
    same_samples(samples, wide)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    read_as_in_training(paths, samples)


def test_new_rows_need_not_have_every_analyte(tmp_path):
    samples = load(write(tmp_path, LONG), "Cu,Zn", **FLAGS)
    path = write(tmp_path, "sample,depth,rock,analyte,value\nn,1.5,shale,Cu,7\n")
    rows = new_rows(path, samples, measured=True)
    same(rows.features[0][1], [[1.5, 1, 0, NAN]])
    same(rows.labels.stated, [[7, NAN]])
    assert "no row for, taken as empty: Fe" in told_of_new_rows(path, samples)


def test_long_results_can_be_joined_to_their_samples(tmp_path, wide):
    long = pd.read_csv(write(tmp_path, LONG))
    sites, results = long[["sample", "depth", "rock"]].drop_duplicates(), long.drop(columns=["depth", "rock"])
    for table, second in ((sites, results), (results, sites)):
        samples = load(table, "Cu,Zn", join=second, features="depth,rock,Fe", **FLAGS)
        same_samples(samples, wide)
        read_as_in_training(table, samples, join=second)
    same_samples(load([sites, results], "Cu,Zn,Fe", **FLAGS), load(long, "Cu,Zn,Fe", **FLAGS))


def test_gaps_take_no_memory():
    rows = np.arange(4000)
    long = pd.DataFrame({"id": rows, "x": 0.5, "name": [f"a{row % 2000}" for row in rows], "value": 1.5})
    tracemalloc.start()
    samples = load(long, "a*", long="name,value", key="id", features="x")
    assign_folds(5, samples, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 2000 and len(samples.records) == 4000


def batch(keys, analytes=("y", "Zn"), **columns):
    rows = [(key, analyte, 1.0 + at) for at, key in enumerate(keys) for analyte in analytes]
    return pd.DataFrame(rows, columns=["id", "analyte", "value"]).assign(x=1, **columns)


def test_each_batch_and_each_limit_may_have_its_own_unit_column():
    ppm = batch("ab", unit="ppm")
    assert "more than one unit" in refusal([ppm, batch("cd", Units="ppb")], long="analyte,value")
    assert list(features(load([ppm, batch("cd", Units="mg/kg")], long="analyte,value"))) == ["x", "Zn"]
    undetected = batch("cd", value="BDL", unit="ppm", LOD=5, LOD_unit="ppb")
    assert "more than one unit" in refusal(pd.concat([ppm, undetected]), long="analyte,value")


def test_batches_may_spell_a_sample_differently():
    first, second = batch(["3.0", "h1", "1.1"], ["y"]), batch(["3", "H1", "1.10"], ["Zn"])
    samples = load([first, second], "y,Zn", long="analyte,value")
    assert samples.keys == ["3.0", "h1", "1.1", "1.10"]
    assert samples.labels.measured.sum(axis=1).tolist() == [2, 2, 1, 1]


def test_batches_may_spell_an_analyte_differently():
    samples = load([batch("ab", ["Zn", "Cu"]), batch("cd", ["ZN", "CU"])], "Zn,Cu", long="analyte,value")
    assert samples.labels.measured.all() and len(samples.keys) == 4
    for tables in (
        [batch("ab", ["Co", "CO", "Zn"]), batch("cd", ["ZN"])],
        [batch("a", ["Co"]), batch("b", ["CO"])],
        [batch("a", ["Co", "Zn"]), batch("b", ["CO", "ZN"])],
    ):
        assert "Kept as distinct analytes (spell them alike if they are one): Co and CO" in told(
            load(tables, "Co,CO", long="analyte,value")
        )


def test_a_unit_may_be_named_after_the_analyte():
    table = batch("ab", **{"analyte.code": [7, 8] * 2, "analyte.unit": ["ppm", "ppm", "ppb", "ppm"]})
    assert "more than one unit" in refusal(table, long="analyte,value")


def test_a_word_for_not_measured_does_not_contradict_a_sample():
    table = batch("abc").assign(x=["1.5", "NA", "n/a", "2.5", "4", "4"])
    assert features(load(table, "y,Zn", long="analyte,value"))["x"].tolist() == [1.5, 2.5, 4]


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("unit", ("ug/L as N", "mg/L as N")),
        ("unit", ("counts/s", "counts/min")),
        ("Einheit", ("mg/L", "ug/L")),
        ("Einheit", ("nM", "µM")),
        ("Dimension", ("mg N/L", "ug N/L")),
        ("Basis", ("mg/kg dry", "mg/kg (wet)")),
    ],
)
def test_two_units_stop_under_any_name(name, units):
    table = batch("ab", ["y"], **{name: units})
    assert "more than one unit" in refusal(table, long="analyte,value")
    assert "more than one unit" in refusal(table.drop(columns="analyte")[["x", "value", name]], "value")
    assert name in features(load(table, long="analyte,value", features=f"*,{name}"))
    assert make_schema(load(table.assign(**{name: units[0]}), long="analyte,value")).units == {"y": units[0]}


def test_a_unit_that_differs_within_a_sample_is_the_analyte_s():
    table = batch("ab", unit=["Bq", "FTU", "kBq", "FTU"])
    assert "more than one unit" in refusal(table, long="analyte,value")
    assert "by" in features(load(batch("ab", by=["ML", "ML", "KM", "KM"]), "y,Zn", long="analyte,value"))
