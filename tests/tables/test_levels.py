"""Responses that are yes or no, or graded."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask.errors import InputError
from ssel_dask.tables.cells.column import Column, Missing
from ssel_dask.tables.cells.levels import asked_levels
from ssel_dask.tables.cells.values import read_values
from ssel_dask.tables.formats.sources import read_table
from tests.tables.helpers import NAN, same


def read(cells, levels=None, known=None):
    table = read_table("t", pd.DataFrame({"x": 0.5, "y": cells}), lambda _: ["y"], as_given=False)
    asked = asked_levels(levels, ["y"]).get("y")
    return read_values(Column(table, "y", Missing([]), is_response=True, levels=asked), known, as_given=False)


@pytest.mark.parametrize(
    ("lower", "higher"),
    [
        ("fail", "pass"),
        ("FALSE", "TRUE"),
        (False, True),
        ("Inactive", "Active"),
        ("non-binder", "binder"),
        ("Not Detected", "Detected"),
        ("low", "high"),
        ("-", "+"),
        ("none", "cracked"),
        ("amorphous", "crystal"),
    ],
)
def test_two_words_have_one_order_however_the_rows_come(lower, higher):
    for cells in ([lower, higher, higher], [higher, lower, lower]):
        values = read(cells)
        assert values.reading.levels == (str(lower), str(higher))
        same(values.labels.lower, [cell == higher for cell in cells])


def test_gaps_and_spellings():
    values = read(["Pass", "Pass", "PASS.", "fail", "n.a.", None, "not tested"])
    assert values.reading.levels == ("fail", "Pass")
    same(values.values, [1, 1, 1, 0, NAN, NAN, NAN])
    assert read(["pass", "pass"]).reading.levels == ("fail", "pass")


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([0, 0, 1, NAN], ("0", "1")),
        (["2", "1.0", "1", "2"] * 5, ("1", "2")),
        ([-1, 1, 1, -1] * 5, ("-1", "1")),
        ([4, 5] * 9 + [5, NAN], ()),
        ([5.5, 5.5, 6.1], ()),
        ([11.1, 11.1, 11.108] * 8, ()),
        ([0, 1], ()),
        ([0, 1, 2, 0], ()),
        (["<1", "<1", "2", "2"], ()),
    ],
)
def test_two_numbers(cells, levels):
    assert read(cells).reading.levels == levels


def test_a_slip_among_two_words_is_the_cell_that_is_named():
    with pytest.raises(InputError, match="row 4, column 'y': 'failed'"):
        read(["pass", "fail", "fail", "failed", "pass"])


def test_grades_need_their_order():
    cells = ["mild", "none", "Severe", None]
    with pytest.raises(InputError, match="--levels y=LOWEST") as caught:
        read(cells)
    assert "--missing" not in str(caught.value)
    ordered = pd.Categorical(cells, ["none", "mild", "Severe"], ordered=True)
    for values in (
        read(cells, "y=none,mild,severe"),
        read(cells, {"y": ["none", "mild", "severe"]}),
        read(ordered),
    ):
        same(values.values, [1, 0, 2, NAN])
    same(read(["pass", "fail"], ["y=pass,fail"]).values, [0, 1])
    same(read([10, 999, 30], "y=10,30,999").values, [10, 999, 30])
    same(read(["<1", "2", ">8"], "y=<1,2,>8").values, [0, 1, 2])
    with pytest.raises(InputError, match="pass --missing pending"):
        read(["pass", "fail", "pending"])


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ("y=1,2", "'3' is not one of the levels"),
        ("y=3,2,1", "lowest first"),
        ("y=1", "two or more"),
        ("y", "Write it as in"),
        ("z=1,2,3", "not one of the --responses"),
    ],
)
def test_levels_that_do_not_fit(levels, message):
    with pytest.raises(InputError, match=message):
        read([1, 2, 3], levels)


def test_new_rows_have_the_levels_of_training():
    words, truths, numbers = (read(cells).reading for cells in (["fail", "pass"], [True, False], [0, 1, 1]))
    same(read(["PASS", None], known=words).values, [1, NAN])
    same(read([1.0, 0, NAN], known=truths).values, [1, 0, NAN])
    same(read([True, False], known=numbers).values, [1, 0])
    assert np.isnan(read([NAN], known=words).values).all()
    for cell, known in (("marginal", words), (1, words), (2, numbers), ("<1", numbers)):
        with pytest.raises(InputError, match=r"not one of the run's levels.*--levels"):
            read([cell], known=known)


@pytest.mark.parametrize(
    ("cells", "values", "errors"),
    [
        (["5.1 ± 0.2", "6", "7+/-2", "<3 ± 1", "8 (±1e-1)"], [5.1, 6, 7, 3, 8], [0.2, NAN, 2, NAN, 0.1]),
        (["1,234.5 ± 1,100", "2,000 ± 30"], [1234.5, 2000], [1100, 30]),
        (["45% ± 2%", "40 ± 3 %"], [45, 40], [2, 3]),
        (["5 MPa ± 1", "7 ± 2 MPa"], [5, 7], [1, 2]),
    ],
)
def test_stated_errors(cells, values, errors):
    labels = read(cells).labels
    same(labels.stated, values)
    np.testing.assert_allclose(labels.variance, np.square(errors))


@pytest.mark.parametrize("cells", [["N", "Y", "no", "yes"], ["neg", "pos", "Negative", "Positive"]])
def test_a_level_may_be_cut_short(cells):
    same(read(cells).values, [0, 1, 0, 1])


@pytest.mark.parametrize("training", [[0, 1, 1], ["N", "Y"], [False, True]])
def test_new_rows_may_spell_yes_and_no_in_another_way(training):
    same(read(["False", "no", "Y", "1", None], known=read(training).reading).values, [0, 0, 1, 1, NAN])


def test_a_level_that_is_also_a_word_for_not_measured():
    with pytest.raises(InputError, match="--levels y=NS,S") as caught:
        read(["S", "NS", "S"])
    assert "--missing" not in str(caught.value)
    same(read(["S", "NS", "S"], "y=NS,S").values, [1, 0, 1])


def test_a_count_that_was_only_0_or_1_can_be_fitted_as_a_number():
    with pytest.raises(InputError, match="--levels y=number"):
        read([2], known=read([0, 1, 1]).reading)
    same(read([2], known=read([0, 1, 1], "y=number").reading).values, [2])
