"""Limits that are marked in a column of their own."""

from shlex import quote

import numpy as np
import pandas as pd
import pytest

from ssel_dask.errors import InputError
from tests.tables.helpers import features, load, read_as_in_training, refusal, same, same_samples, told, write

IN_CELLS = pd.DataFrame({"Fe": [5.1, 8.6, 2.2, 3.5], "Cu": ["48.3", "<35", ">90", "1.234"]})


def apart(name, marks=(None, "<", ">", "="), values=(48.3, 35, 90, 1.234)):
    return IN_CELLS.assign(Cu=values, **{name: marks})


@pytest.mark.parametrize(
    ("name", "qualifier"),
    [
        *((name, ()) for name in ("Cu_qualifier", "CuFlag", "cu.q", "Relation Cu", "Cu remark code")),
        *(("mark", given) for given in ("Cu=mark", ["mark"], {"Cu": "mark"})),
    ],
)
def test_it_reads_as_limits_in_the_cells(name, qualifier):
    samples = load(apart(name), "Cu", qualifier=qualifier)
    same_samples(samples, load(IN_CELLS, "Cu"))
    assert f"Qualifiers: {name} (of Cu)" in told(samples)
    read_as_in_training(apart(name), samples)
    read_as_in_training(IN_CELLS, samples)


@pytest.mark.parametrize("marks", [("'='", "'<'", "'>='", "'~'"), ("J", "U", "GT", None)])
def test_spellings(marks):
    same_samples(load(apart("Cu_qual", marks), "Cu*"), load(IN_CELLS, "Cu"))


def test_a_limit_may_be_in_both_places_or_have_no_number():
    frame = apart("Cu_qualifier", ["<", "<", "ND", None], ["<5", "5", None, "7"])
    same_samples(load(frame, "Cu"), load(IN_CELLS.assign(Cu=["<5", "<5", "<5", "7"]), "Cu"))


def test_a_feature_has_its_qualifier_too(tmp_path):
    samples = load(write(tmp_path, "Fe_ppm;Fe_flag;y\n1,5;<;1\n2,5;;2\n"))
    assert features(samples).to_dict("list") == {"Fe_ppm": [0.75, 2.5]}


def test_new_rows_may_bring_a_qualifier_that_training_lacked():
    read_as_in_training(apart("Cu_qualifier"), load(IN_CELLS, "Cu"))


def test_a_qualifier_that_training_ignored_stays_ignored():
    samples = load(apart("Cu_qualifier"), "Cu", ignore="*_qualifier")
    assert not samples.labels.censored.any()
    assert list(samples.form.flags()) == ["--ignore", "Cu_qualifier"]
    read_as_in_training(apart("Cu_qualifier"), samples)


def test_a_column_that_does_not_say_whose_it_is():
    assert "Add --qualifier Cu=mark," in refusal(apart("mark"), "Cu")
    assert "--qualifier RESPONSE=mark" in refusal(apart("mark").assign(Zn=1), "Cu,Zn", qualifier="mark")
    assert not load(apart("mark"), "Cu", ignore="mark").labels.censored.any()


def test_other_words_stay_features():
    frame = IN_CELLS.assign(
        Fe_flag=["red", "red", "blue", "blue"], side=["left", "right"] * 2, size=["<2", ">2"] * 2
    )
    assert list(features(load(frame, "Cu"))) == ["Fe", "Fe_flag", "side", "size"]


def test_initials_and_words_beside_text_are_no_qualifiers():
    frame = IN_CELLS.assign(
        Cu_operator=["LT", "AB", "JS", "AB"], hand=list("pqpq"), hand_sign=["left", "right"] * 2
    )
    assert list(features(load(frame, "Cu"))) == ["Fe", "Cu_operator", "hand", "hand_sign"]


def test_a_batch_without_limits_is_pooled_with_the_rest():
    whole = apart("Cu_qualifier")
    same_samples(load([whole[:1].assign(Cu_qualifier=float("nan")), whole[1:]], "Cu"), load(IN_CELLS, "Cu"))


def test_refused():
    rejected = apart("Cu_qualifier", ["R", "<", ">", None])
    assert "row 1, column 'Cu_qualifier': 'R' is no known qualifier" in refusal(rejected, "Cu")
    assert load(rejected, "Cu", missing="R").training.tolist() == [False, True, True, True]
    assert not load(apart("Cu_qualifier", ["J", "<", ">", None]), "Cu", missing="J").training[0]
    assert "contradicts '>90'" in refusal(IN_CELLS.assign(Cu_qualifier="<"), "Cu")
    assert "--qualifier: no column matches 'q'" in refusal(IN_CELLS, "Cu", qualifier="Cu=q")


BELOW = IN_CELLS.assign(Cu=["48.3", "<35", "90", "<1.5"])
BELOW_VALUES = [48.3, 35, 90, 1.5]


def long(wide):
    return wide.rename(columns={"Cu": "value"}).assign(id=list("abcd"), analyte="Cu")


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("detect_flag", list("YNYN")),
        ("detected", [True, False, True, False]),
        ("censored", ["FALSE", "TRUE", None, "TRUE"]),
        ("is_nondetect", [0, 1, 0, 1]),
        ("Cen", ["0.0", "1.0", None, "1.0"]),
        ("no_detect", [0, 1, 0, 1]),
        ("ND_flag", list("NYNY")),
        ("DetectionConditionText", [None, "Not Detected", None, "Present Below Quantification Limit"]),
        ("qualifier", ["B", "U", "J+", "UJ"]),
    ],
)
def test_yes_or_no_and_words(name, marks):
    wide = apart(f"Cu_{name}", marks, BELOW_VALUES)
    same_samples(load(wide, "Cu"), load(BELOW, "Cu"))
    read_as_in_training(wide, load(wide, "Cu"))
    table = long(apart(name, marks, BELOW_VALUES))
    same_samples(load(table, "Cu", long="analyte,value"), load(BELOW.assign(id=list("abcd")), "Cu"))


def test_yes_or_no_is_not_guessed():
    assert "name the column after what yes means" in refusal(apart("m", list("YNYN")), "Cu", qualifier="m")
    assert "on which side" in refusal(apart("Cu_censored", [0, 0, 1, 0]), "Cu")
    assert "on which side" in refusal(long(apart("censored", [0, 0, 1, 0])), "Cu", long="analyte,value")
    survival = pd.DataFrame(
        {"x": np.arange(60) % 7, "y": np.arange(60) * 1.1, "y_censored": np.arange(60) % 2}
    )
    assert "on which side" in refusal(survival)
    assert load(apart("Cu_right_censored", [0, 0, 1, 0]), "Cu").labels.upper[2, 0] == np.inf
    assert "--qualifier Cu=censored" in refusal(apart("censored", [0, 1, 0, 0]), "Cu")
    cracks = IN_CELLS.assign(crack_length=[1, None, 2, 0], crack_detected=list("YNYN"))
    assert "crack_detected" in features(load(cracks, "Cu"))
    odour = load(long(apart("odour_detected", list("YNYN"))), "Cu", long="analyte,value")
    assert "odour_detected" in features(odour) and not odour.labels.censored.any()
    assert load(apart("Cu_detected", [1, 0, 1, 0]), "Cu,Cu_detected").responses == ["Cu", "Cu_detected"]


@pytest.mark.parametrize(("name", "flag"), [("Cu_qualifier", "X"), ("Cu_flag", "R")])
def test_a_rejected_result_is_never_learnt_even_where_no_limit_is_marked(name, flag):
    table = apart(name, [flag, None, None, None])
    assert ("--missing R" if flag == "R" else "--code X=") in refusal(table, "Cu")
    assert load(table, "Cu", missing=flag).training.tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    "columns",
    [
        {"Cu": ["48.3", "BDL", "90", "ND"], "LOD": [1, 35, 1, 1.5]},
        {"Cu": [48.3, None, 90, None], "flag": [None, "U", None, "U"], "Detection limit": [1, 35, 1, 1.5]},
        {"Cu": ["48.3", "<RL", "90", "<LOD"], "RL": [3, 35, 3, 3], "MDL": [1, 9, 1, 1.5]},
    ],
)
def test_a_limit_may_stand_in_a_column_of_its_own(columns):
    wide = IN_CELLS.assign(**{name if name == "Cu" else f"Cu {name}": each for name, each in columns.items()})
    for table, options in ((wide, {}), (long(IN_CELLS.assign(**columns)), {"long": "analyte,value"})):
        samples = load(table, "Cu", **options)
        assert list(features(samples)) == ["Fe"]
        same(samples.labels.upper[:, 0], BELOW_VALUES)
        same(samples.labels.censored[:, 0], [False, True, False, True])
        read_as_in_training(table, samples)


@pytest.mark.parametrize("name", ["RL", "mRL", "RL (m)", "collar_RL", "glucose mg/dl"])
def test_a_height_is_no_limit(name):
    table = long(IN_CELLS.assign(Cu=["48.3", "BDL", "90", "7"], **{name: [1311, 1290, 1305, 1280]}))
    assert "gives no detection limit" in refusal(table, "Cu", long="analyte,value")


def test_a_response_has_one_unit():
    mixed = IN_CELLS.assign(Cu_unit=["ppm", "mg/kg", "ppb", "ppm"])
    assert "'Cu' has more than one unit: ppm" in refusal(mixed, "Cu")
    assert "more than one unit" in refusal(IN_CELLS.assign(Units=["hr", "min"] * 2), "Cu")
    for other in (
        {"Unit": ["Km", "Jm"] * 2},
        {"unit_of_depth": ["m", "ft"] * 2},
        {"dose": [1, 2, 3, 5], "unit": ["mg", "g"] * 2},
    ):
        assert set(other) < set(features(load(IN_CELLS.assign(**other), "Cu")))
    samples = load(IN_CELLS.assign(Cu_unit=["ppm", "mg/kg", None, "mg kg-1"]), "Cu")
    same_samples(samples, load(IN_CELLS, "Cu"))
    with pytest.raises(InputError, match="said to be in ppb, but training had it in ppm"):
        read_as_in_training(IN_CELLS.assign(Cu_unit="ppb"), samples)


@pytest.mark.parametrize(("name", "limit"), [("Cu LOD (ug/kg)", 5), ("Cu LOD", -999)])
def test_a_limit_in_another_unit_or_a_code_is_not_taken(name, limit):
    table = pd.DataFrame({"Fe": [1, 3, 2], "Cu (mg/kg)": ["4", "BDL", "7"], name: limit})
    assert "gives no detection limit" in refusal(table, "Cu (mg/kg)")


@pytest.mark.parametrize(
    "cells", [list("BEHB"), list("ABCR"), ["ND", "AK", "JS", "AK"], ["Nd", "Ge", "GaAs", None]]
)
@pytest.mark.parametrize("name", ["horizon_symbol", "operator", "dopant"])
def test_classes_and_initials_in_a_long_table_stay_features(name, cells):
    assert name in features(load(long(IN_CELLS.assign(**{name: cells})), "Cu", long="analyte,value"))


def test_an_unknown_flag_in_new_rows_does_not_switch_off_its_neighbours():
    new = IN_CELLS.assign(Fe_detected=["no", "trace", "yes", "yes"])
    with pytest.raises(InputError, match="'trace' is no known qualifier"):
        read_as_in_training(new, load(IN_CELLS, "Cu"))
    read_as_in_training(new, load(IN_CELLS.assign(Fe_detected="some"), "Cu", ignore="Fe_detected"))


@pytest.mark.parametrize(
    ("value", "limit"),
    [("OK", "ND"), ("Detect", "Non-detect"), ("Valid", "<LOD"), (None, "Below detection limit")],
)
def test_cells_that_mark_limits_under_an_unknown_name_may_be_a_feature(value, limit):
    marks, expected = [value, limit] * 2, load(BELOW.assign(id=list("abcd")), "Cu")
    for name in ("Cu_blank", "blank Cu", "Fe status", "mould"):
        wide = apart(name, marks, BELOW_VALUES).assign(id=list("abcd"))
        for table, of, options in ((wide, "Cu", {}), (long(wide), "value", {"long": "analyte,value"})):
            assert f"--qualifier {quote(f'{of}={name}')}" in refusal(table, "Cu", **options)
            samples = load(table, "Cu", qualifier=f"{of}={name}", **options)
            same_samples(samples, expected)
            read_as_in_training(table, samples)
            kept = load(
                table, "Cu", features=f"*,{name}", limit={name: 1} if value is None else (), **options
            )
            assert name in features(kept) and not kept.labels.censored.any()


@pytest.mark.parametrize(
    ("name", "marks", "code"),
    [
        ("Status", ["OK", "ND"] * 2, ()),
        ("Note", [None, "<LOD"] * 2, ()),
        ("Detected", ["Yes", "No"] * 2, ()),
        ("detect_flag", list("YNYN"), ()),
        ("Cu_status", ["2nd run", "Not detected"] * 2, "2nd run=value"),
    ],
)
def test_cells_that_may_mark_limits_stop_until_told(name, marks, code):
    table = apart(name, marks, BELOW_VALUES)
    for options in ({}, {"features": "Fe"}):
        assert f"--qualifier Cu={name}" in refusal(table, "Cu", **options)
    same_samples(load(table, "Cu", qualifier=f"Cu={name}", code=code), load(BELOW, "Cu"))
    assert not load(table, "Cu", ignore=name).labels.censored.any()
    assert name in features(load(table, "Cu", features=f"*,{name}", limit="Note=1" if name == "Note" else ()))


def test_one_limit_among_many_remarks_is_seen():
    remarks = [*(f"tray {each}" for each in range(40)), "below detection limit"]
    table = pd.DataFrame(
        {"id": range(41), "x": 0.5, "name": "y", "value": 9 / np.arange(1, 42), "said": remarks}
    )
    assert "--qualifier value=said" in refusal(table, long="name,value")


def test_results_that_are_only_words_are_no_qualifiers():
    table = IN_CELLS.assign(Cd="BDL", Hg=["ND", None] * 2, Hg_LOD=4, Cu_seen=["Detected", "Not detected"] * 2)
    samples = load(table, "Cu*", features="Fe,H?")
    assert samples.responses == ["Cu", "Cu_seen"] and samples.labels.censored.sum() == 2
