"""Limits, codes, errors and units that stand beside a column, and the advice that leads to them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ssel_dask.errors import InputError
from tests.tables.helpers import NAN, features, load, new_rows, read_as_in_training, refusal, same, told

FILES = Path(__file__).parent / "files"
PORTAL = {"long": "CharacteristicName,ResultMeasureValue"}
LONG = {"long": "analyte,value"}
INF = np.inf


def intervals(samples, response=0):
    labels = samples.labels[:, response]
    return list(zip(labels.lower.tolist(), labels.upper.tolist(), strict=True))


def melted(wide):
    return wide.rename(columns={"y": "value"}).assign(id=[f"s{row}" for row in wide.index], analyte="y")


def both_forms(columns, **options):
    """The same results as a wide table and as a long one, read in the fit and again as new rows."""
    wide = pd.DataFrame(columns).assign(x=lambda table: np.sin(table.index))
    for table, more in ((wide, {}), (melted(wide), LONG)):
        samples = load(table, **options, **more)
        assert list(features(samples)) == ["x"]
        read_as_in_training(table, samples)
        yield samples


def test_the_portals_conditions():
    table = pd.read_csv(FILES / "water-portal.csv", dtype=str)
    condition, value, code, kind, limit, unit = table.columns[[3, 4, 6, 7, 8, 9]]
    table.loc[4, [condition, value, limit, unit]] = "Present Above Quantification Limit", None, "500", "ug/L"
    table.loc[6, [code, value, limit, unit]] = "U", "0", "2", "ug/L"
    table.loc[8, [code, value]] = "H;J", "3"
    table.loc[table[limit].notna(), kind] = "Reporting Level"
    samples = load(table, "Copper", **PORTAL)
    assert intervals(samples)[:5] == [(-INF, 1), (-INF, 1), (500, INF), (-INF, 2), (3, 3)]
    assert list(features(samples)) == ["depth", "Zinc"]
    read_as_in_training(table, samples)

    table.loc[8, code] = "H;K"
    message = refusal(table, "Copper", **PORTAL)
    assert "--code" in message and "--missing" not in message
    for meaning, expected in (("below", (-INF, 3)), ("above", (3, INF)), ("value", (3, 3))):
        samples = load(table, "Copper", code=f"K={meaning}", **PORTAL)
        assert intervals(samples)[4] == expected
        read_as_in_training(table, samples)
    assert not load(table, "Copper", code={"K": "missing"}, **PORTAL).training[4]
    table.loc[8, [code, condition]] = None, "High Moisture"
    assert "--code 'High Moisture=below'" in refusal(table, "Copper", **PORTAL)


def test_a_zero_beside_a_flag_is_no_limit():
    table = pd.DataFrame({"x": [1, 3, 2], "y": [0, 4.5, 6], "y_flag": ["U", None, None]})
    for each in (table, table[["x"]].assign(y=["0 U", "4.5", "6"])):
        assert "--limit y=NUMBER" in refusal(each)
        assert intervals(load(each, limit="y=0.5"))[0] == (-INF, 0.5)
    assert intervals(load(table.assign(y_flag=["<", None, None])))[0] == (-INF, 0)


def test_a_flag_keeps_the_limit_in_its_cell():
    table = pd.DataFrame({"x": [1, 3, 2], "y": ["ND", "4.5", "ND (2)"], "y_flag": ["U", "OK", "U"]})
    assert intervals(load(table, limit="y=1")) == [(-INF, 1), (4.5, 4.5), (-INF, 2)]


def test_a_censoring_flag():
    for options in ({}, {"qualifier": "ammonia_cens"}):
        samples = load(FILES / "cens-flag.csv", "ammonia", **options)
        assert intervals(samples).count((-INF, 0.12)) == 9
        assert list(features(samples)) == ["depth", "salinity"]
    columns = {"y": [1.5, 9, 2.5, 9], "stopped": [False, True, False, True]}
    assert "yes=above" in refusal(pd.DataFrame(columns).assign(x=1.5), qualifier="stopped")
    for samples in both_forms(columns, qualifier="stopped", code="true=above"):
        assert intervals(samples) == [(1.5, 1.5), (9, INF), (2.5, 2.5), (9, INF)]


def test_limits_by_option():
    message = refusal(FILES / "xrf-lod.csv", "Cu")
    assert "--limit Cu=COL" in message and "--missing" not in message
    for limit in ("Cu=Cu Error", {"*": "* Error"}):
        samples = load(FILES / "xrf-lod.csv", "Cu", limit=limit)
        assert intervals(samples)[:3] == [(-INF, 23.3), (47.9, 47.9), (-INF, 24.8)]
        assert "Cu Error" not in features(samples)
        read_as_in_training(FILES / "xrf-lod.csv", samples)
    for samples in both_forms({"y": ["ND", "4", "<LOD", "TNTC", "<1"]}, limit=["y=0.5", "y=>300"]):
        assert intervals(samples) == [(-INF, 0.5), (4, 4), (-INF, 0.5), (300, INF), (-INF, 1)]
        assert "--limit y=0.5" in " ".join(samples.form.flags())
    assert "--limit: no column matches 'LOQ'" in refusal(FILES / "xrf-lod.csv", "Cu", limit="Cu=LOQ")


def test_each_analyte_has_its_own_limit():
    table = pd.DataFrame({"id": list("aabb"), "x": [1, 1, 5, 5], "analyte": ["Cu", "Zn"] * 2})
    samples = load(table.assign(value=["ND", "ND", "3", "4"]), "Cu,Zn", limit={"Cu": 1, "Zn": 2}, **LONG)
    same(samples.labels.upper, [[1, 2], [3, 4]])
    same(
        new_rows(pd.DataFrame({"x": [1], "Cu": "ND", "Zn": "BDL"}), samples, measured=True).labels.upper,
        [[1, 2]],
    )


def test_codes_in_the_cells():
    columns = {"y": ["trace", "4", "0.7 K", "lost", "5"]}
    options = {"code": ["trace=below", "K=below", "lost=missing"], "limit": "y=0.1"}
    for samples in both_forms(columns, **options):
        same(intervals(samples), [(-INF, 0.1), (4, 4), (-INF, 0.7), (NAN, NAN), (5, 5)])
    assert "choose one of below" in refusal(pd.DataFrame(columns), code="K=less")


@pytest.mark.parametrize("ignore", [None, "Standard Value"])
def test_a_negative_log_reverses_a_relation(ignore):
    path = FILES / "relation-of-another-column.csv"
    table = pd.read_csv(path)
    inactive = (table["Standard Relation"] == "'>'").to_numpy()
    for source in (table, table.drop(columns="Standard Value")) if ignore is None else (table,):
        message = refusal(source, "pIC50", ignore=ignore)
        assert "-log reverses" in message
        (advice,) = shlex.split(re.search(r"--qualifier ('.*?')", message)[1])
        samples = load(source, "pIC50", qualifier=advice, features="x")
        same(np.isinf(samples.labels.lower[:, 0]), inactive)
        assert set(samples.labels.upper[inactive, 0]) == {5}
        read_as_in_training(source, samples)
    assert "reverses" in refusal(path, "pIC50", qualifier="pIC50=Standard Relation")
    renamed = table.rename(columns={"pIC50": "y"})
    assert "'y=-Standard Relation'" in refusal(renamed)
    assert "'y=Standard Relation'" in refusal(renamed.assign(y=-renamed["y"]))


@pytest.mark.parametrize("name", ["Cu Error", "Cu_sd", "CuErr", "SE_Cu", "Cu 2SE", "Cu +/-", "Uncertainty"])
def test_a_responses_error_is_no_feature(name):
    table = pd.read_csv(FILES / "xrf-error-feature.csv").rename(columns={"Cu Error": name})
    samples = load(table, "Cu")
    assert list(features(samples)) == ["Fe", "Rb"]
    assert "--sd" in told(samples)
    assert name in features(load(table, "Cu", features=["Fe", name]))


@pytest.mark.parametrize("name", ["Se", "Cu_Se", "Fe Error", "terrain", "density"])
def test_other_columns_are_no_errors(name):
    assert name in features(
        load(pd.read_csv(FILES / "xrf-error-feature.csv").rename(columns={"Cu Error": name}), "Cu")
    )


def test_standard_errors_in_a_column():
    columns = {"y": [5.1, 6, NAN, 7.25], "spread": [0.2, NAN, 1, 1e-5]}
    for samples in both_forms(columns, sd="y=spread"):
        np.testing.assert_allclose(samples.labels.variance[:, 0], [0.04, NAN, NAN, 1e-10])
    assert "'-1' is no standard error" in refusal(
        pd.DataFrame(columns).assign(x=1, spread=-1), sd={"y": "spread"}
    )


@pytest.mark.parametrize("name", ["Fe_unit", "Unit"])
def test_a_feature_keeps_its_unit(name):
    table = pd.DataFrame({"y": [1.0, 5, 2], "Fe": [1.5, 8, 3], name: "%"})
    samples = load(table)
    read_as_in_training(table, samples)
    read_as_in_training(table.drop(columns=name), samples)
    with pytest.raises(InputError, match="'Fe' is said to be in g/kg, but training had it in %"):
        new_rows(table.assign(**{name: "g/kg"}), samples)
    with pytest.raises(InputError, match="more than one unit"):
        new_rows(table.assign(**{name: ["%", "%", "g/kg"]}), samples)


def test_rows_under_the_header_are_skipped_and_give_the_limits():
    samples = load(FILES / "rows-under-header.csv", "Ala,Gly,Val")
    assert len(samples.keys) == 25
    same(samples.labels.upper[0], [11.93, 28.9, 3])
    assert samples.labels.censored[0].tolist() == [False, False, True]


def test_a_column_for_each_sample_is_told_its_option():
    path = FILES / "samples-as-columns.csv"
    assert "add --transpose" in refusal(path, "g1,g2")
    samples = load(path, "g1,g2", transpose=True)
    assert samples.keys == [f"P{number}" for number in range(1, 21)]
    same(samples.labels.stated, pd.read_csv(path, index_col=0)[:2].T)
    read_as_in_training(path, samples)


def test_an_sd_files_structures_are_the_features():
    pytest.importorskip("rdkit")
    samples = load(FILES / "three.sdf")
    assert (samples.keys, samples.datasets[0].notations) == (["x0", "x1", "x2"], {"SMILES": "smiles"})


@pytest.mark.parametrize("options", [{}, LONG, {"key": "absent"}])
def test_a_header_alone(options):
    assert "no rows" in refusal(pd.DataFrame(columns=["id", "analyte", "value"]), **options)


def test_a_no_break_space_is_a_space():
    table = pd.DataFrame(
        {"site": ["North A", "North\u00a0A", "B", "B"], "x": [1, 1, 5, 5], "analyte": ["y", "z"] * 2}
    )
    assert load(table.assign(value=[1.5, 2, 3, 4]), "y,z", key="site", **LONG).keys == ["North A", "B"]


@pytest.mark.parametrize(
    ("response", "error"),
    [
        ("IC50_mean", "IC50_sd"),
        ("meanIC50", "sd_IC50"),
        ("Cu Concentration", "Cu Error1s"),
        ("Cu avg", "Cu Std Dev"),
    ],
)
def test_a_responses_name_may_have_more_words_than_its_error_s(response, error):
    table = pd.read_csv(FILES / "xrf-error-feature.csv").rename(columns={"Cu": response, "Cu Error": error})
    assert list(features(load(table, response))) == ["Fe", "Rb"]
    assert error in features(load(table, "Fe"))


def test_one_unit_has_several_spellings():
    samples = load(pd.DataFrame({"Fe": ["5 ppm", "7 ppm"], "y": [1.5, 2]}))
    same(new_rows(pd.DataFrame({"Fe": ["3 mg/kg"]}), samples).features[0][1], [[3]])
