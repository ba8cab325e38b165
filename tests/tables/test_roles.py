"""Keys, row classes, features and the joining of datasets."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask.tables import subset
from tests.tables.helpers import NAN, features, load, matrix, refusal, same, told, write


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(30, 4)), columns=["a", "b", "y", "z"])


def test_defaults(frame):
    frame.loc[3, ["y", "z"]] = NAN
    samples = load(frame, "z,y")
    assert (samples.key_name, samples.keys[:2], samples.responses) == ("row", ["1", "2"], ["z", "y"])
    same(np.flatnonzero(~samples.training), [3])
    assert list(features(samples)) == ["a", "b"]
    assert samples.summary.lines[:3] == [
        "Rows: 29 to train on, 1 to predict.",
        "Key: the row number.",
        "Features (2): a, b.",
    ]
    assert samples.summary.warnings == []


def test_keys_stay_text(tmp_path):
    assert load(write(tmp_path, "id,x,y\n007,1,2\nNA,2,3\n1e3,3,4\n7.0,1,1\n")).keys == [
        "007",
        "NA",
        "1e3",
        "7.0",
    ]
    assert load(pd.DataFrame({"id": [7.0, 8.5], "x": 1, "y": 2})).keys == ["7", "8.5"]


def test_names_follow_the_spelling_asked_for(frame):
    samples = load(frame.rename(columns=str.upper).assign(**{"SAMPLE NO": range(30)}), "y", key="Sample_no")
    assert (samples.key_name, samples.responses) == ("Sample_no", ["y"])


def test_globs_pass_over_other_roles(frame):
    samples = load(frame.assign(id=range(30), fold=1), "*", fold_columns=["fold"], features="a")
    assert samples.responses == ["b", "y", "z"]
    assert list(features(load(frame.assign(id=range(30)), features="*", ignore="z"))) == ["a", "b"]


def test_columns_that_are_not_strings():
    samples = load(pd.DataFrame([[0.5, 2, 3], [1.5, 5, 6]]), [2], features=[1, 0])
    same(matrix(samples), [[2, 0.5], [5, 1.5]])


def test_row_numbers_leave_a_column_named_row_alone(frame):
    assert load(frame.assign(row=[1, 2] * 15)).key_name == "row_"
    assert load(frame.assign(id=1), key="row").keys[-1] == "30"
    assert load(frame.assign(id=[1, 2] * 15), group="id").key_name == "row"


def test_set_column(tmp_path):
    samples = load(write(tmp_path, "id,Set,x,y\na,Train,1,2\nb,train,2,\na, PREDICT,3,4\n"))
    assert samples.keys == ["a", "b", "a"]
    same(samples.training, [True, True, False])
    same(samples.labels.stated[:, 0], [2, NAN, 4])


def test_another_column_named_set(frame):
    samples = load(frame.assign(set=["train", "test"] * 15))
    assert samples.training.all()
    assert "Not the set column" in told(samples)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"copper": 1}, {"responses": "coper"}, "no column matches 'coper'. The nearest is 'copper'"),
        ({}, {"responses": ()}, "No response"),
        ({}, {"key": "aa"}, "--key: no column matches 'aa'"),
        ({}, {"ignore": "q*"}, "--ignore: no column matches"),
        ({}, {"features": "a,y"}, "'y' is a response"),
        ({}, {"ignore": "a,b,z"}, "has no features"),
        ({"Co": 1, "CO": 2}, {"responses": "co"}, "could be any of 'Co', 'CO'"),
        ({"id": [*range(29), 4]}, {}, "row 30, column 'a': the key is repeated from The table, row 5"),
        ({"id": [*range(29), None]}, {}, "row 30, column 'id': the key is empty"),
        ({"y.o": 1.5}, {}, "companion of 'y'"),
        ({"y_lower": 1}, {"responses": "y,y_lower"}, "'y_lower' has the name of a column that predict adds"),
        ({"extrapolating": range(30)}, {"key": "extrapolating"}, "predict adds"),
        ({"y": NAN}, {}, "no training rows"),
        ({"set": "predict"}, {}, "no row is marked 'train'"),
        ({"set": ["train"] * 29 + ["perdict"]}, {}, "row 30, column 'set': 'perdict' is neither"),
        ({"f": [1] * 29 + [None]}, {"fold_columns": ["f"]}, "'30' has no fold"),
    ],
)
def test_refused(frame, columns, options, message):
    assert message in refusal(frame.assign(**columns), **options)


def test_constant_and_unmeasured_responses_load(frame):
    assert load(frame.assign(y=1, z=NAN), "y,z").training.all()


def test_identifiers_are_no_features(frame):
    frame = frame.assign(
        label=[f"core {row}" for row in range(30)],
        counter=range(1, 31),
        LabID=np.arange(30) * 7 + 1000,
        **{"Lab no": [*map(str, range(29)), "28D"]},
        remark="checked",
        depth=range(1, 31),
        NO=np.arange(30) * 3,
    )
    samples = load(frame)
    assert list(features(samples)) == ["a", "b", "z", "NO"]
    assert "label, counter, LabID, Lab no" in told(samples)
    assert list(features(load(frame, features="counter,label"))) == ["counter", "label"]


@pytest.mark.parametrize("count", [1, 9])
def test_a_few_prediction_rows_do_not_decide_what_is_learnt(frame, count):
    frame.loc[30 - count :, ["y", "z"]] = NAN
    samples = load(frame.assign(nothing=NAN))
    assert list(features(samples)) == ["a", "b", "z"]
    assert "(--ignore one if new samples will lack it): z." in told(samples)


def test_lost_samples_of_a_large_table_are_few(frame):
    frame = pd.concat([frame] * 20, ignore_index=True)
    frame.loc[570:, ["y", "z"]] = NAN
    assert list(features(load(frame))) == ["a", "b", "z"]


def test_feature_that_many_prediction_rows_lack(frame):
    frame.loc[20:, ["y", "z"]] = NAN
    frame.loc[2:, "b"] = NAN
    samples = load(frame)
    assert list(features(samples)) == ["a", "b"]
    assert (
        "Left out as empty on all 10 prediction rows (--features keeps one): z." in samples.summary.warnings
    )
    for chosen in ("a,b,z", "*"):
        assert list(features(load(frame, features=chosen))) == ["a", "b", "z"]


def test_copies_and_folds_are_pointed_out(frame):
    samples = load(frame.assign(y_ppb=frame.y.where(frame.a > -1) * 1000, near=frame.y + frame.a / 5, fold=1))
    assert len(samples.summary.warnings) == 2
    assert samples.summary.warnings[0].endswith(": y_ppb (y).")
    assert samples.summary.warnings[1].endswith(": fold.")


def test_as_given_guesses_nothing():
    frame = pd.DataFrame(
        {"id": [1, 1, NAN], "set": ["train", "predict", None], "x": [1, -999, NAN], "e": NAN}
    )
    samples = load(frame.assign(y=[1, NAN, NAN]), features=list(frame), as_given=True)
    assert samples.training.all()
    assert (samples.keys, list(features(samples))) == (["1", "2", "3"], list(frame))
    same(features(samples)["x"], [1, -999, NAN])


@pytest.mark.parametrize(
    ("groups", "codes"),
    [(["BH1", "bh 1", None, None, "BH2"], [0, 0, 1, 2, 3]), (["Cc1cN", "CC1cN", "Cc1cN"], [0, 1, 0])],
)
def test_groups(groups, codes):
    same(load(pd.DataFrame({"hole": groups, "x": 0.5, "y": 1}), group="hole").groups, codes)


def test_fold_columns():
    frame = pd.DataFrame({"Fold": [10, 9, 10, None], "x": 0.5, "y": [1, 2, 3, None]})
    samples = load(frame, fold_columns=["fold"])
    same(samples.fold_columns["fold"], [1, 0, 1, -1])
    assert list(features(samples)) == ["x"]


def test_summary_stays_short():
    values = np.random.default_rng(0).normal(size=(12, 600))
    frame = pd.DataFrame(np.where(values > 1, NAN, values)).add_prefix("c")
    assert len(told(load(frame, "c[1-3]??"))) < 1000


@pytest.fixture
def two(tmp_path):
    return [
        write(tmp_path, "id,hole,a,y,z\np,1,1,10,\nq,1,2,20,<2\nr,2,3,,\n", "field.csv"),
        write(tmp_path, "ID,b,Z\ns,4,7\nr,5,\np,6,8\n", "scan.csv"),
    ]


def test_datasets_join_by_key(two):
    samples = load(two, "y,z", group="hole")
    assert samples.keys == ["p", "q", "r", "s"]
    same(samples.training, [True, True, False, True])
    same(samples.labels.stated, [[10, 8], [20, 2], [NAN, NAN], [NAN, 7]])
    same(samples.labels.censored[:, 1], [0, 1, 0, 0])
    scan = samples.datasets[1]
    assert (scan.name, scan.rows.tolist(), scan.features["b"].tolist()) == ("scan", [0, 2, 3], [6, 5, 4])


def test_subset(two):
    part = subset(load(two, "y,z", group="hole"), np.array([3, 1, 0]), np.array([True, False, True]))
    assert part.keys == ["s", "q", "p"]
    same(part.training, [True, False, True])
    same(part.labels.stated[:, 1], [7, 2, 8])
    assert (part.datasets[1].rows.tolist(), part.datasets[1].features["b"].tolist()) == ([0, 2], [4, 6])


def test_a_table_without_the_set_column_follows_the_other():
    first = pd.DataFrame({"id": ["p", "q"], "set": ["train", "predict"], "a": 1, "y": 2})
    second = pd.DataFrame({"id": ["q", "p"], "b": 1})
    same(load({"first": first, "second": second}).training, [True, False])
    assert "Add the set column" in refusal({"first": first.assign(id="p"), "second": second})


def test_datasets_that_do_not_fit_together(two, tmp_path):
    def beside(text, **options):
        return refusal([two[0], write(tmp_path, text, "other.csv")], **options)

    assert "line 2, column 'y': the datasets disagree on 'q': 21.0 here, but 20.0" in beside(
        "id,b,y\nq,1,21\n", features="*,b"
    )
    assert "column 'hole': the datasets disagree" in beside("id,b,hole\nq,1,3\n", group="hole")
    assert "other.csv has no training rows" in beside("id,b\nnew,1\n")
    assert "other.csv, the key" in beside("name,b\nq,1\n")
    assert "both be the dataset 'field'" in refusal([two[0], write(tmp_path, "id,b\nq,1\n", "field.txt")])
    assert "no key to join" in refusal(
        {"a": pd.DataFrame({"a": [1], "y": 1}), "b": pd.DataFrame({"b": [1, 2]})}
    )


@pytest.mark.parametrize(
    ("options", "causes"),
    [
        ({"responses": "*"}, "Responses (--responses): a, b, y."),
        ({"ignore": "a,b"}, "Responses (--responses): y. Left out by --ignore: a, b."),
        ({"group": "a", "weight": "b"}, "The group (--group): a. Weights (--weight): b."),
        ({"features": "a", "ignore": "a"}, "Left out by --ignore: a. Not in --features: b."),
    ],
)
def test_without_features_each_column_s_use_is_named(options, causes):
    table = pd.DataFrame({"id": list("pqr"), "a": [1, 1, 2], "b": [2.5, 1, 4], "y": [3, 1.5, 7]})
    message = refusal(table, **options)
    assert "has no features. The key (--key): id. " in message and causes in message


def test_the_summary_counts_gaps_and_leaves_their_prediction_to_the_fit():
    table = pd.DataFrame({"a": [1.5, 1, 2], "y": [3, 1.5, 7], "z": [2.5, NAN, 4]})
    assert load(table, "y,z").summary.lines[0].endswith("1 of the training rows have gaps.")
