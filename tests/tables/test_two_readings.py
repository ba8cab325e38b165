"""Cells and columns that could be taken for something else."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.helpers import NAN, features, load, new_rows, refusal, same

TABLE = pd.DataFrame({"x": [0.5, 1.5, 2.25, 4.0]})


@pytest.mark.parametrize(
    ("cells", "errors"),
    [
        (["1000 ± 20%", "50 ± 2 %", "200 (± 5%)", "10 ± 3"], [200, 1, 10, 3]),
        (["40 mg/L ± 5%"] * 3 + ["10 mg/L ± 10%"], [2, 2, 2, 1]),
        (["40 ± 5%", "50 ± 2%", "20% ± 1%", "10 ± 3 %"], [5, 2, 1, 3]),
    ],
)
def test_an_error_in_percent_is_relative_unless_the_values_may_be_percentages(cells, errors):
    table = TABLE.assign(y=cells)
    samples = load(table)
    for labels in (samples.labels, new_rows(table, samples, measured=True).labels):
        assert np.sqrt(labels.variance[:, 0]) == pytest.approx(errors)


def test_minus_nine_is_what_the_option_says():
    table = TABLE.assign(store=[4, -9, 5, 6], y=[10.5, -9, 11.2, 12.1])
    assert "--negative-limits if it means <9" in refusal(table)
    same(features(load(table, negative_limits=False))["store"], [4, -9, 5, 6])
    samples = load(table.drop(columns="store"), negative_limits=True)
    for labels in (samples.labels, new_rows(table, samples, measured=True).labels):
        same([labels.lower[1, 0], labels.upper[1, 0]], [-np.inf, 9])


@pytest.mark.parametrize(
    ("name", "ends"), [("y <LOD", [-np.inf, 9]), ("y<LOQ", [-np.inf, 9]), ("y >ULOQ", [9, np.inf])]
)
def test_a_sign_in_the_name_of_a_yes_or_no_column(name, ends):
    samples = load(TABLE.assign(y=[9.4, 9, 12.5, 10.1], **{name: ["no", "yes", "no", "no"]}))
    same([samples.labels.lower[1, 0], samples.labels.upper[1, 0]], ends)
    assert list(features(samples)) == ["x"]


@pytest.mark.parametrize(
    ("others", "code"),
    [([18, 20, 23], -9), ([0, 160, 300], 999), ([-60, -30, -10], -99), ([1, 5, 200, 999], 999)],
)
def test_a_code_that_could_be_a_value_stops_until_told(others, code):
    table = pd.DataFrame({"x": [*others, code], "y": np.sin(range(len(others) + 1))})
    assert f"--missing={code} if it means not measured, or --code={code}=value" in refusal(table)
    for options, expected in (({"missing": code}, NAN), ({"code": f"{code}=value"}, code)):
        samples = load(table, **options)
        same(
            [features(samples)["x"].iloc[-1], new_rows(table, samples).features[0][1][-1, 0]], [expected] * 2
        )


def test_even_a_sure_code_can_be_said_to_be_a_value():
    table = TABLE.assign(y=[5, 20, 70, -99])
    samples = load(table, code="-99=value")
    assert samples.labels.stated[3, 0] == new_rows(table, samples, measured=True).labels.stated[3, 0] == -99


def test_numbered_grades_that_repeat_are_categories():
    rows = np.arange(100)
    assert "alloy" in features(
        load(pd.DataFrame({"alloy": [f"AA{6000 + row % 25}" for row in rows], "y": rows}))
    )


def retested(first, again):
    """The first samples are measured again."""
    table = pd.DataFrame({"id": list("abcdef"), "x": np.sin(range(6)), "y": first})
    return [table, pd.DataFrame({"id": table["id"][: len(again)], "y": again})]


@pytest.mark.parametrize("lowest", [0.3, 0, -0.02])
def test_replicates_in_two_units_are_seen_whatever_another_sample_has(lowest):
    first = [1.2, 2.5, 3.1, 4.7, 5.3, lowest]
    assert "in two units" in refusal(retested(first, [1250, 2450, 3150]))
    same(load(retested(first, [1250, 2.5, 3.3, 4.9])).training, [False, *[True] * 5])


@pytest.mark.parametrize(("small", "lowest"), [(0.001, -0.8), (0, 0.3)])
def test_a_replicate_near_zero_is_in_no_other_unit(small, lowest):
    samples = load(retested([small, 2.5, 3.1, 4.7, 5.3, lowest], [1.2]))
    assert samples.labels.stated[0, 0] == pytest.approx((small + 1.2) / 2)
