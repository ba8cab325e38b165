"""Later tables that add results to known samples and bring new ones."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import InputError
from tests.tables.helpers import (
    NAN,
    features,
    load,
    new_rows,
    refusal,
    same,
    same_samples,
    told,
    told_of_new_rows,
    write,
)

FIRST = pd.DataFrame(
    {
        "id": list("abcdef"),
        "x": [1, 2, 3, 1.25, 5.5, 6],
        "rock": list("pqpqpq"),
        "y": [1.5, 2, 3, 4, 5, 6],
        "z": [7, 8, 9.5, NAN, NAN, NAN],
    }
)
FILLED = FIRST.assign(z=[7, 8, 9.5, 1, 2, NAN])
NEW = pd.DataFrame({"id": ["g"], "x": 9.5, "rock": "p", "y": 7.0, "z": 3.0})
LONG = pd.DataFrame({"id": list("de"), "response": "z", "value": [1, 2]})


def both(tables, **options):
    return load(tables, "y,z", **options)


def suggested(lines, **more):
    advice = {"cost": 1, "gain": 0.5, "chance": 0.9, "prediction": 40, "lower": 30, "upper": 50}
    return lines.iloc[:, :2].assign(**advice, **more, outcome=lines["value"])


@pytest.mark.parametrize(
    ("later", "options"),
    [
        (FILLED.loc[3:4, ["id", "z"]], {}),
        (FILLED[3:5].assign(y=NAN), {}),
        (FILLED.loc[3:4, ["id", "x", "z"]].assign(id=list("DE")), {}),
        (FILLED, {}),
        (LONG, {}),
        (LONG, {"long": "response,value"}),
        (LONG.assign(by=["Ann", "Bo"]), {"ignore": "by"}),
        (suggested(LONG), {}),
        (suggested(LONG), {"long": "response,outcome"}),
        (suggested(LONG).rename(columns={"outcome": "z"}), {}),
        (FILLED.loc[3:4, ["id", "z"]].assign(who=["Ann", "Bo"], notes=None, batch=7, when="2024-01-31"), {}),
        (FILLED[3:5].assign(notes=["cracked", None]), {}),
        (LONG.assign(who=["Ann", "Bo"], tray=[8, 9]), {}),
        (suggested(LONG).drop(columns=["cost", "gain", "chance"]), {}),
        (suggested(LONG).rename(columns={"outcome": "found"}).assign(who=["Ann", "Bo"], notes=None), {}),
        (suggested(LONG).drop(columns="gain").assign(run_order=[5, 6]), {}),
        (suggested(LONG, date="2024-01-31", operator="Ann"), {"long": "response,outcome"}),
        (pd.concat([LONG, LONG.assign(response="pH")]), {"ignore": "pH"}),
        (pd.concat([LONG, LONG.assign(response="pH")]), {"ignore": "pH", "long": "response,value"}),
    ],
)
def test_results_reach_their_samples(later, options):
    samples = both([FIRST, later], **options)
    same_samples(samples, both(FILLED))
    assert len(samples.datasets) == 1 and samples.labels.variance is None


def test_files_of_either_decimal_mark_bring_new_samples_too(tmp_path):
    later = pd.concat([FILLED[3:5].assign(y=NAN), NEW]).to_csv(index=False, sep=";", decimal=",")
    paths = [write(tmp_path, FIRST.to_csv(index=False)), write(tmp_path, later, "later.csv")]
    same_samples(both(paths), both(pd.concat([FILLED, NEW])))


def test_a_file_that_lists_results_keeps_its_header(tmp_path):
    same_samples(both([FIRST, write(tmp_path, LONG.to_csv(index=False))]), both(FILLED))


def test_a_long_first_table_takes_wide_results():
    first = FIRST.melt(["id", "x", "rock"]).dropna()
    same_samples(both([first, FILLED.loc[3:4, ["id", "z"]]], long="variable,value"), both(FILLED))


@pytest.mark.parametrize("key", ["id", "row"])
def test_suggested_recipes_become_samples(key):
    lines = pd.DataFrame({key: ["g" if key == "id" else "2"] * 2, "response": ["y", "z"], "value": [7, 3]})
    unused = ["id"] * (key == "row")
    samples = both([FIRST.drop(columns=unused), suggested(lines, x=9.5, rock="p")])
    same_samples(samples, both(pd.concat([FIRST, NEW]).drop(columns=unused)))


def test_without_a_key_results_cite_row_numbers():
    lines = suggested(LONG.assign(id=[4, 5]).rename(columns={"id": "row"}))
    same_samples(both([FIRST.drop(columns="id"), lines]), both(FILLED.drop(columns="id")))


@pytest.mark.parametrize("together", [False, True])
def test_a_retest_is_a_replicate(together):
    tables = [FIRST, FIRST[:2].assign(y=[2.5, 5], z=NAN)]
    labels = both(pd.concat(tables) if together else tables).labels
    same(labels.stated[:, 0], [2, 3.5, 3, 4, 5, 6])
    # The pairs' variances are 0.5 and 4.5, and each is drawn towards their mean.
    assert labels.variance[:3, 0] == pytest.approx([(4 * 2.5 + 0.5) / 5 / 2, (4 * 2.5 + 4.5) / 5 / 2, 2.5])
    assert np.isnan(labels.variance[:, 1]).all()


def test_replicates_with_stated_errors_are_weighted_by_them():
    table = pd.concat([FIRST.assign(y="10 ± 1"), FIRST[:1].assign(y="11 ± 2")])
    labels = both(table).labels
    assert (labels.stated[0, 0], labels.variance[0, 0]) == pytest.approx((10.2, 0.8))


def test_repeated_grades_are_not_averaged():
    table = pd.concat(
        [FIRST.assign(y=["fail", "pass"] * 3), FIRST.iloc[[0, 0, 1]].assign(y=["pass", "pass", "fail"])]
    )
    same(both(table).labels.stated[:3, 0], [1, NAN, 0])


def test_features_that_disagree_name_both_lines():
    message = refusal({"first": FIRST, "later": FILLED[3:4].assign(x=1.5)}, "y,z")
    assert "Table 'later', row 1, column 'x'" in message and "Table 'first', row 4" in message
    assert list(features(both([FIRST, FILLED[3:4].assign(x=1.5)], ignore="x"))) == ["rock"]


def test_a_result_for_an_unknown_sample_is_refused():
    assert "row 2, column 'id': no other table has this sample" in refusal(
        [FIRST, LONG.assign(id=["d", "ee"])], "y,z"
    )


def test_results_make_a_row_to_predict_a_training_row():
    samples = both([FIRST.assign(set=["train"] * 3 + ["predict"] * 3), LONG])
    same(samples.training, [True] * 5 + [False])


def test_without_a_key_cited_results_may_have_notes():
    later = pd.DataFrame({"row": [4, 5], "z": [1, 2], "who": ["Ann", "Bo"]})
    same_samples(both([FIRST.drop(columns="id"), later]), both(FILLED.drop(columns="id")))


def test_one_line_of_a_long_table_has_the_first_table_s_key():
    same(both([FIRST, LONG[:1]], long="response,value").labels.stated[3], [4, 1])


def test_results_that_are_not_in_yet_come_from_no_other_column():
    samples = both([FIRST, suggested(LONG.assign(value=NAN), tray=[1, 2])])
    same_samples(samples, both(FIRST))
    assert "No results yet in the column: outcome" in told(samples)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (suggested(LONG).drop(columns=["cost", "outcome"]), "Add a column 'result'"),
        (suggested(LONG, a=1, b=2).drop(columns=["cost", "outcome"]), "could be in a, b. Give the name"),
        (LONG.assign(response=["z", "zz"]), "row 2, column 'response': 'zz' is not one of the responses"),
        (LONG.assign(response="pH"), "leave it out with --ignore pH"),
        (FIRST[["id", "y"]].assign(y_lower=0, y_upper=9, extrapolating=False), "holds predictions of y"),
        (FIRST[["id", "y"]].assign(y=9, pH=FIRST["x"] + 4), "If it is a retest, add --ignore pH."),
    ],
)
def test_what_cannot_be_read_as_results_is_refused(later, message):
    found = refusal({"first": FIRST, "later": later}, "y,z")
    assert message in found and "--join" not in found and "--long" not in found


@pytest.mark.parametrize("layout", ["list", "suggested", "unnamed", "long"])
@pytest.mark.parametrize(
    ("cells", "sides", "options", "written"),
    [
        ([1, 2], {"qualifier": ["<", ""]}, {}, ["<1", "2"]),
        ([1, 2], {"z_flag": ["U", ""]}, {}, ["<1", "2"]),
        ([1, 2], {"mark": ["K", ""]}, {"qualifier": "z=mark", "code": "K=above"}, [">1", "2"]),
        ([1, 2], {"mark": ["<", ""]}, {"qualifier": "mark"}, ["<1", "2"]),
        (["ND", "2"], {}, {"limit": "z=0.5"}, ["<0.5", "2"]),
        (["tr", "2"], {}, {"limit": "z=0.5", "code": "tr=below"}, ["<0.5", "2"]),
        (["ND", "2"], {"floor": [0.5, 0.1]}, {"limit": {"z": "floor"}}, ["<0.5", "2"]),
        (["ND", "2"], {"LOD": [0.5, 0.1]}, {}, ["<0.5", "2"]),
        ([1, 2], {"spread": [0.5, 0.1]}, {"sd": "z=spread"}, ["1 ± 0.5", "2 ± 0.1"]),
        ([1, 2], {"z_se": [0.5, 0.1]}, {"sd": "*=*_se"}, ["1 ± 0.5", "2 ± 0.1"]),
    ],
)
def test_side_columns_reach_a_list_of_results(layout, cells, sides, options, written):
    later = LONG.assign(value=cells)
    if layout in ("suggested", "unnamed"):
        later = suggested(later).rename(columns={"outcome": "found"} if layout == "unnamed" else {})
    options = options | ({"long": "response,value"} if layout == "long" else {})
    samples = both([FIRST, later.assign(**sides)], **options)
    expected = both(FIRST.assign(z=["7", "8", "9.5", *written, None]))
    same_samples(samples, expected)
    same(samples.labels.variance, expected.labels.variance)


@pytest.mark.parametrize(
    ("first", "sides", "options", "upper", "variance"),
    [
        ({"z_sd": 2}, {"z_sd": [3, 4]}, {"sd": "z=z_sd"}, [1, 2], [9, 16]),
        ({}, {"qualifier": ["<", None]}, {}, [1, 2], None),
        ({"z_qualifier": [*"<====="]}, {"z_qualifier": ["<", None]}, {}, [1, 2], None),
    ],
)
def test_side_columns_reach_a_list_of_new_rows(first, sides, options, upper, variance):
    later = suggested(LONG.assign(id=list("gh")), x=[9.5, 8.5], rock="p").assign(**sides)
    labels = new_rows(later, both(FIRST.assign(**first), **options), measured=True).labels[:, 1]
    same(labels.upper, upper)
    same(labels.censored, [variance is None, False])
    same(labels.variance, variance)


def test_errors_that_the_fit_never_had_are_named_in_a_list_of_new_rows():
    later = suggested(LONG.assign(id=list("gh")), x=[9.5, 8.5], rock="p").assign(z_stdev=[3, 4])
    assert "z_stdev" in told_of_new_rows(later, both(FIRST), measured=True)


@pytest.mark.parametrize("earlier", ["J", "="])
def test_a_qualifier_column_in_the_first_table_hides_no_limit_in_a_list(earlier):
    first = FIRST.assign(qualifier=[earlier, *[None] * 5])[["id", "qualifier", "x", "y", "z"]]
    labels = both([first, LONG.assign(qualifier=["<", None])]).labels
    same(labels.censored[:, 1], [False, False, False, True, False, False])


@pytest.mark.parametrize("layout", ["long", "results", "samples", "new rows"])
def test_a_stated_unit_must_agree_with_the_name_that_other_values_rely_on(layout):
    def read(unit):
        first = FIRST.rename(columns={"z": "z_ppm"})
        new = NEW.rename(columns={"z": "z_ppm"}).assign(z_ppm_unit=unit)
        if layout == "new rows":
            return new_rows(new, load(first, "y,z_ppm"), measured=True)
        if layout == "long":
            return load([first, LONG.assign(response="z_ppm", unit=unit)], "y,z_ppm", long="response,value")
        results = new[["id", "z_ppm", "z_ppm_unit"]].assign(id="d")
        return load([first, results if layout == "results" else new], "y,z_ppm")

    assert (1 if layout == "long" else 3) in read("mg/kg").labels.stated[:, 1]
    with pytest.raises(InputError, match="'z_ppm' in ppb"):
        read("ppb")


def test_one_option_serves_the_first_table_and_a_list_of_results():
    labels = both([FIRST.assign(se=2), LONG.assign(se=3)], sd="z=se").labels
    same(labels.variance[:, 1], [4, 4, 4, 9, 9, NAN])


def test_units_in_a_list_of_results_are_never_passed_over():
    tables = [FIRST, LONG.assign(unit=["ppm", "ppb"])]
    assert "Add --long response,value." in refusal(tables, "y,z")
    assert "more than one unit" in refusal(tables, "y,z", long="response,value")


@pytest.mark.parametrize("names", [["pH"], ["batch"], list("ABCDEFG")])
def test_new_numbers_beside_some_results_stop_until_told(names):
    for later, datasets in ((FILLED.loc[3:4, ["id", "z"]], 2), (pd.concat([NEW, NEW.assign(id="h")]), 1)):
        tables = {"first": FIRST, "later": later.assign(**dict.fromkeys(names, (6.5, 7.2)))}
        assert f"--ignore {','.join(names)}. If they are features, name one" in refusal(tables, "y,z")
        same_samples(both(tables, ignore=names), both([FIRST, later]))
        kept = both(tables, features=f"*,{names[0]}").datasets
        assert len(kept) == datasets and set(names) <= set(kept[-1].features)


@pytest.mark.parametrize("name", ["bond_k", "bond_order", "batch"])
@pytest.mark.parametrize("later", [FIRST[["id"]][:4], FIRST[["id", "y"]][:4], FILLED[["id", "z"]], FIRST])
def test_other_features_of_the_same_samples_are_a_dataset(name, later):
    assert name in both({"a": FIRST, "b": later.assign(**{name: FIRST["x"] / 3})}).datasets[1].features


@pytest.mark.parametrize("on", ["hole", "id"])
def test_recipes_come_back_with_the_joined_features(on):
    first = FIRST.assign(hole=list("uuvvww"))
    collars = pd.DataFrame({on: first[on].unique()}).assign(east=lambda table: 1.5 + table.index)
    lines = pd.DataFrame({"id": "g", "response": ["y", "z"], "value": [7, 3]})
    recipes = suggested(lines, x=9.5, rock="p", hole="u", east=2.25, notes="cracked")
    samples = both([first, recipes, LONG.assign(id=list("dg"), value=[1, 5])], join=collars)
    same(features(samples)["east"], [*first.merge(collars)["east"], 2.25])
    same(samples.labels.stated[[3, 6]], [[4, 1], [7, 4]])


def test_categories_beside_the_same_results_stay_a_dataset():
    assert len(both({"a": FIRST, "b": FIRST[["id", "y"]].assign(dopant=list("yuvyuv"))}).datasets) == 2


def test_new_rows_may_be_what_suggest_wrote(tmp_path):
    lines = pd.DataFrame({"id": list("gghh"), "response": list("yzzy"), "value": [7, 3, NAN, 8]})
    path = write(tmp_path, suggested(lines, x=9.5, rock="p", operator="Ann").to_csv(index=False))
    rows = new_rows(path, both(FIRST), measured=True)
    assert rows.keys == ["g", "h"]
    same(rows.labels.stated, [[7, 3], [8, NAN]])


def replicated(results, **columns):
    """As a wide table and as a long one. The first sample has these results, and two others have a pair."""
    wide = pd.DataFrame(
        {"id": [*"a" * len(results), *"bbcc"], "x": 0.5, "y": [*results, 4, 5, 6, 8], **columns}
    )
    return [(wide, {}), (wide.rename(columns={"y": "value"}).assign(name="y"), {"long": "name,value"})]


@pytest.mark.parametrize(
    ("results", "ends"),
    [
        (["13", "<10", "<10"], [-np.inf, 10]),
        (["16", "<10", "12"], [12, 12]),
        (["<5", "<1", "<1", "<1", "42"], [-np.inf, 1]),
        (["70", ">80"], [70, 70]),
        ([">80", "70"], [80, np.inf]),
        ([">80", "95"], [95, 95]),
        (["<10", "3", "4"], [3.5, 3.5]),
        (["<0.1", "<5", "<0.1", "<0.1"], [-np.inf, 0.1]),
        (["<1", "5", ">9"], [5, 5]),
        (["<1", ">9"], [NAN, NAN]),
        (["5", "5100"], [NAN, NAN]),
    ],
)
def test_replicates_with_limits_give_their_median(results, ends):
    for table, options in replicated(results):
        labels = load(table, **options).labels
        same([labels.lower[0, 0], labels.upper[0, 0]], ends)
        assert labels.variance[2, 0] > 0


@pytest.mark.parametrize("replicates", [2, 3, 4])
def test_merged_replicates_are_below_a_limit_as_often_as_their_mean(replicates):
    random = np.random.default_rng(0)
    values = 10 + random.normal(size=(1500, 1)) + 2 * random.normal(size=(1500, replicates))
    cells = np.where(values < 10, "<10", values.round(3).astype(str)).ravel()
    labels = load(pd.DataFrame({"id": np.arange(1500).repeat(replicates), "x": 0.5, "y": cells})).labels
    assert labels.censored.mean() == pytest.approx((values.mean(axis=1) < 10).mean(), abs=0.03)


def test_replicates_in_two_units_stop():
    assert "'1500' is 1,000 times" in refusal(pd.concat([FIRST, FIRST.assign(y=FIRST["y"] * 1000)]), "y,z")


@pytest.mark.parametrize(("weights", "mean"), [([1, 3], 17.5), ([3, 0], 10)])
def test_replicates_count_by_their_weights(weights, mean):
    for table, options in replicated([10, 20], w=[*weights, 1, 1, 2, 2]):
        samples = load(table, weight="w", **options)
        assert samples.labels.stated[:, 0] == pytest.approx([mean, 4.5, 7])
        same(samples.weights, [3, 1, 2])


def test_a_sample_s_responses_have_one_weight():
    table = pd.concat([FIRST.assign(w=1), FILLED[3:4].assign(y=NAN, w=0.1)])
    assert "row 7, column 'z': '1' has a lower --weight" in refusal(table, "y,z", weight="w")


@pytest.mark.parametrize("levels", [("fail", "pass"), (0, 1)])
def test_a_retest_that_gives_the_same_level_counts(levels):
    first = FIRST.assign(y=levels[::-1] * 3)
    retests = [pd.DataFrame({"id": ["a"], "y": level}) for level in levels[::-1]]
    assert both([first, *retests]).labels.stated[0, 0] == 1
    assert np.isnan(both([first, first, retests[1]]).labels.stated[0, 0])


def test_datasets_must_agree_on_a_limit_s_side_and_on_weights():
    first, other = FIRST.assign(y=["<5", *"23456"], w=1), FIRST[["id"]].assign(pH=FIRST["x"] + 4)
    assert ">5.0 here, but <5.0 in" in refusal({"a": first, "b": other.assign(y=[">5", *"23456"])}, "y,z")
    assert "the weight 1" in refusal({"a": first, "b": other.assign(w=9)}, "y,z", weight="w")


def with_times(first, later):
    new = pd.concat([NEW] * 6).assign(id=list("ghijkl"), time=later * 3)
    return {"first": FIRST.assign(time=first * 3), "later": new}


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([24, 48], ["24h", "48h"]),
        ([24, 48], ["24 h", "2 d"]),
        (["24h", "48h"], [24, 48]),
        (["6h", "8h"], ["1d", "2d"]),
    ],
)
def test_numbers_that_a_later_table_spells_otherwise_do_not_become_categories(first, later):
    message = refusal(with_times(first, later), "y,z")
    assert f"Table 'later', row 1, column 'time': '{later[0]}' is not written as" in message
    assert "are in Table 'first'" in message
    lettered = with_times(*([f"t{each}" for each in cells] for cells in (first, later)))
    assert features(both(lettered))["time"].dtype == "category"


def test_a_later_table_may_bring_classes_with_letters():
    assert list(features(both(with_times([1, 2], ["3a", "3b"])))["time"].unique()) == ["1", "2", "3a", "3b"]


def test_known_samples_may_be_listed_again_with_a_unit():
    times = [24, 48] * 3
    samples = both([FIRST.assign(time=times), FILLED.assign(time=[f"{each}h" for each in times])])
    same_samples(samples, both(FILLED.assign(time=times)))
    assert len(samples.datasets) == 1


RECIPE = pd.DataFrame({"id": "g", "response": ["y", "z"], "value": [7, 3]})
RETEST = pd.DataFrame({"id": ["a"], "response": "y", "value": 2.5})


@pytest.mark.parametrize("joined", [["y", "z"], ["z"], ["x", "y", "z"]])
@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    "later",
    [
        [suggested(LONG)],
        [suggested(RECIPE, x=9.5, rock="p"), suggested(RETEST)],
        [NEW, FILLED.loc[3:4, ["id", "z"]]],
        [FILLED],
    ],
)
def test_rounds_add_to_results_that_came_by_a_join(joined, is_long, later):
    results = FIRST[["id", *joined]]
    options = (
        {"join": results.melt("id").dropna(), "long": "variable,value"} if is_long else {"join": results}
    )
    samples, expected = (
        both([table, *later], features="x,rock", **more)
        for table, more in ((FIRST.drop(columns=joined), options), (FIRST, {}))
    )
    same_samples(samples, expected)
    same(samples.labels.variance, expected.labels.variance)


def test_a_later_table_s_faults_are_named_when_results_came_by_a_join():
    first, join = FIRST[["id", "x", "rock"]], FIRST[["id", "y", "z"]]
    assert "Add a column 'result'" in refusal(
        [first, suggested(LONG).drop(columns="outcome")], "y,z", join=join
    )
    assert "--ignore tray" in refusal(
        [first, FILLED.loc[3:4, ["id", "z"]].assign(tray=[1, 2])], "y,z", join=join
    )


SCANS = FIRST[["id"]].assign(peak=[4.5, 1, 7, 2, 9, 3])
WHOLE = FILLED.assign(peak=SCANS["peak"])


def same_datasets(actual, expected):
    same_samples(actual, expected)
    for one, other in zip(actual.datasets, expected.datasets, strict=True):
        same(one.rows, other.rows)
        pd.testing.assert_frame_equal(one.features, other.features)


@pytest.mark.parametrize("held", [[], ["y"], ["y", "z"]])
@pytest.mark.parametrize(
    "later",
    [
        [pd.concat([WHOLE[3:5].assign(y=NAN), NEW.assign(peak=8.5)])],
        [pd.concat([WHOLE, NEW.assign(peak=8.5)])],
        [WHOLE, NEW.assign(peak=8.5)],
        [suggested(RECIPE, x=9.5, rock="p", peak=8.5, notes="cracked"), suggested(LONG)],
        [NEW, NEW[["id"]].assign(peak=8.5), LONG],
    ],
)
def test_a_round_gives_each_dataset_its_own_features(held, later):
    tables = {"a": FIRST, "b": SCANS.join(FIRST[held])} | {f"week{at}": each for at, each in enumerate(later)}
    whole = pd.concat([WHOLE, NEW.assign(peak=8.5)])
    same_datasets(both(tables), both({"a": whole.drop(columns="peak"), "b": whole[["id", "peak"]]}))


def test_a_new_sample_is_only_in_the_datasets_that_describe_it():
    later = pd.concat([NEW, NEW.assign(id="h", x=NAN, rock=None, peak=8.5)])
    samples = both({"a": FIRST, "b": SCANS, "week": later})
    assert [each.rows[6:].tolist() for each in samples.datasets] == [[6], [7]]
    same(samples.labels.stated[6:], [[7, 3], [7, 3]])


@pytest.mark.parametrize("later", [RETEST, WHOLE[:1].assign(y=2.5), FIRST[:1].assign(y=2.5)])
@pytest.mark.parametrize("holders", ["a", "b", "ab"])
def test_a_retest_reaches_the_datasets_that_hold_the_result(holders, later):
    tables = {"a": FIRST.drop(columns="y"), "b": SCANS}
    tables |= {name: tables[name].assign(y=FIRST["y"]) for name in holders}
    samples = both(tables | {"week": later})
    same(samples.labels.stated[:, 0], [2, 2, 3, 4, 5, 6])
    assert len(samples.datasets) == 2


def test_without_a_key_the_datasets_keep_their_row_numbers():
    tables = {
        "a": FIRST.drop(columns="id"),
        "b": SCANS.drop(columns="id"),
        "week1": suggested(RECIPE[:1].rename(columns={"id": "row"}), x=9.5, rock="p", peak=8.5),
        "week2": pd.DataFrame({"row": [4, 5, 7], "z": [1, 2, 3]}),
    }
    whole = pd.concat([WHOLE, NEW.assign(peak=8.5)]).drop(columns="id")
    same_datasets(both(tables), both({"a": whole.drop(columns="peak"), "b": whole[["peak"]]}))


def test_all_the_features_of_the_same_samples_are_a_third_dataset():
    assert len(both({"a": FIRST, "b": SCANS, "c": FIRST.assign(peak=SCANS["peak"])}).datasets) == 3


def test_datasets_and_joined_results_take_a_round_together():
    later = suggested(RECIPE, x=9.5, rock="p", peak=8.5)
    tables = {"a": FIRST.drop(columns="z"), "b": SCANS, "week1": later, "week2": LONG}
    same_datasets(both(tables, join=FIRST[["id", "z"]]), both(tables | {"a": FIRST}))


def test_a_batch_after_the_recipes_is_joined_too():
    collars = pd.DataFrame({"hole": list("uvw"), "east": [1.5, 2.5, 3.5]})
    recipes = suggested(RECIPE, x=9.5, rock="p", hole="u", east=1.25)
    samples = both([FIRST.assign(hole=list("uuvvww")), recipes, NEW.assign(id="h", hole="v")], join=collars)
    east = dict(zip(samples.keys, features(samples)["east"], strict=True))
    assert (east["g"], east["h"]) == (1.25, 2.5)


def test_without_a_key_a_batch_after_the_recipes_must_bring_the_joined_columns():
    collars = pd.DataFrame({"hole": list("uvw"), "east": [1.5, 2.5, 3.5]})
    recipes = suggested(RECIPE.rename(columns={"id": "row"}), x=9.5, rock="p", hole="u", east=1.5)
    tables = [FIRST.assign(hole=list("uuvvww")).drop(columns="id"), recipes]
    batch = NEW.assign(hole="v").drop(columns="id")
    assert "Add those columns" in refusal([*tables, batch], "y,z", join=collars, on="hole")
    samples = both([*tables, batch.assign(east=2.5)], join=collars, on="hole")
    assert features(samples)["east"].tolist()[6:] == [1.5, 2.5]
