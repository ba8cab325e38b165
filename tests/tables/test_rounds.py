"""Later tables that add results to known samples and bring new ones."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.helpers import NAN, features, load, refusal, same, same_samples, write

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
