from fractions import Fraction
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssel_dask import active_by_importance, active_by_shadow, compute_active_by_importance
from ssel_dask.chain.gates import normalise_importances

SCORES = st.none() | st.sampled_from([0, 0.1, 0.2, 0.3, 0.0001, 2, 33.3333, 100])
ROWS = st.lists(
    st.tuples(st.sampled_from(["b.o", "a.o", "a.x", "NA.o", "é.o.o", "o"]), SCORES, SCORES), max_size=14
)
CUTS = st.lists(st.integers(0, 14), max_size=4)
DTYPES = st.sampled_from(["float64", "Float64"])


def table(rows, dtype="float64"):
    frame = pd.DataFrame(rows, columns=["feature", "normImportance", "shadowImportance"])
    return frame.astype({"feature": "string", "normImportance": dtype, "shadowImportance": dtype})


def partitioned(frame, cuts):
    parts = [frame.iloc[a:b].reset_index(drop=True) for a, b in pairwise([0, *sorted(cuts), 14])]
    return dd.from_map(
        lambda index: parts[index], range(len(parts)), meta=frame.iloc[:0], label=str(id(parts))
    )


def by_name(rows):
    groups = {}
    for feature, score, shadow in rows:
        groups.setdefault(feature[:-2], []).append((score, shadow))
    return groups.items()


@given(ROWS, CUTS, DTYPES, st.sampled_from([0, 0.1, 0.15, 0.2, 1.1, 50]))
def test_fixed_gate_agrees_with_exact_arithmetic(rows, cuts, dtype, threshold):
    expected = []
    for name, pairs in by_name(rows):
        scores = [Fraction(str(score)) for score, _ in pairs if score is not None]
        if scores and sum(scores) / len(scores) >= Fraction(str(threshold)):
            expected.append(name)
    frame = table(rows, dtype)
    assert active_by_importance(frame, thresh=threshold) == expected
    assert active_by_importance(partitioned(frame, cuts), thresh=threshold, scheduler="sync") == expected


@given(ROWS, CUTS, DTYPES)
def test_shadow_gate_agrees_with_a_plain_count(rows, cuts, dtype):
    expected = []
    for name, pairs in by_name(rows):
        judged = [(score, shadow) for score, shadow in pairs if shadow is not None]
        if all(score is not None for score, _ in judged) and sum(a > b for a, b in judged) > len(pairs) / 2:
            expected.append(name)
    frame = table(rows, dtype)
    assert active_by_shadow(frame) == expected
    assert active_by_shadow(partitioned(frame, cuts), scheduler="sync") == expected


def test_a_mean_at_the_threshold_passes_on_workers(client):
    frame = table([("b.o", 0.1, 0), ("a.o", 0.1, 0), ("b.o", 0.7, 0), ("a.o", 0.6999, 0), ("c.o", None, 0)])
    assert active_by_importance(dd.from_pandas(frame, npartitions=3), thresh=0.4, scheduler=client) == ["b"]


def test_scores_with_more_decimals_are_not_rounded():
    frame = table([("a.o", 0.99999, 0), ("b.o", 1.00001, 0), ("c.o", 1 / 3, 0), ("d.o", np.inf, 0)])
    assert active_by_importance(frame, thresh=1) == ["b", "d"]
    assert active_by_importance(frame, thresh=1 / 3) == ["a", "b", "c", "d"]


def test_tables_with_nothing_to_judge():
    assert active_by_shadow(None) == active_by_importance(None) == active_by_importance(pd.DataFrame()) == []
    assert active_by_shadow(table([("a.o", 1, 0)]).drop(columns="shadowImportance")) == []
    with pytest.raises(ValueError, match="normImportance"):
        active_by_importance(pd.DataFrame({"feature": ["a.o"]}))


@pytest.mark.parametrize(
    ("stable", "history", "expected"),
    [
        (1, [["a"]], ["b", "a"]),
        (2, [["b"], ["a"]], ["a"]),
        (3, [["a"]], ["b", "a"]),
        (3, [["b"], ["a"]], []),
    ],
)
def test_history_is_intersected_once_it_is_long_enough(stable, history, expected):
    frame = table([("b.o", 5, 0), ("a.o", 5, 0), ("c.o", 0, 0)])
    assert compute_active_by_importance(frame, thresh=1, stable=stable, history=history) == expected


def test_importances_are_percentages_to_four_decimals():
    np.testing.assert_array_equal(normalise_importances(np.array([1, 2, np.nan])), [33.3333, 66.6667, np.nan])
    np.testing.assert_array_equal(normalise_importances(np.zeros(2)), [0, 0])
