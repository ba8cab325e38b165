"""Fold assignment."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from ssel_dask.errors import InputError
from ssel_dask.tables import assign_folds
from ssel_dask.tables.folds.random_folds import random_folds
from tests.tables.helpers import load, same

pytestmark = pytest.mark.filterwarnings("ignore:The groups parameter is ignored")


@pytest.fixture
def frame():
    return pd.DataFrame(
        {"x": 0.5, "hole": list("aabbccd"), "f": [3, 3, 1, 1, 3, 3, None], "y": [*range(6), None]}
    )


def test_column_splitter_and_pairs(frame):
    samples = load(frame, fold_columns=["f"], group="hole")
    same(assign_folds("f", samples, 0), [1, 1, 0, 0, 1, 1])
    same(assign_folds(KFold(3), samples, 0), [0, 0, 1, 1, 2, 2])
    same(assign_folds(KFold(3).split(range(6)), samples, 0), [0, 0, 1, 1, 2, 2])
    same(np.bincount(assign_folds(GroupKFold(3), samples, 0)), [2, 2, 2])
    same(np.bincount(assign_folds(5, samples, 0)), [2, 2, 2])


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "At least 2"),
        ("g", "no fold column 'g'"),
        (2.5, "a count, a column"),
        (KFold(2), "splits a group: rows '3' and '4'"),
        (KFold(7), "cannot split"),
        (ShuffleSplit(9, random_state=0), "must partition"),
        (TimeSeriesSplit(2), "must partition"),
        ([([0, 1], [2, 3, 4, 5])], "row '1' in no fold"),
        ([([], range(6))], "only one fold"),
        ([([0], [99])], "not a .train, test. pair"),
    ],
)
def test_refused(frame, folds, message):
    with pytest.raises(InputError, match=message):
        assign_folds(folds, load(frame, fold_columns=["f"], group="hole"), 0)


def test_one_group_is_refused(frame):
    with pytest.raises(InputError, match="one group"):
        assign_folds(5, load(frame.assign(hole="a"), group="hole"), 0)


def test_only_the_seed_and_the_gaps_matter():
    samples = load(pd.DataFrame({"x": 0.5, "y": np.arange(50.0)}))
    folds = assign_folds(5, samples, 1)
    same(assign_folds(5, load(pd.DataFrame({"x": 0.5, "y": -np.arange(50.0)})), 1), folds)
    assert (assign_folds(5, samples, 2) != folds).any()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("group_size", [1, 3])
def test_thin_responses_reach_every_fold(seed, group_size):
    rng = np.random.default_rng(seed)
    measured = np.repeat(rng.random((100, 30)).argsort(axis=0) < 6, group_size, axis=0)
    folds = random_folds(np.arange(len(measured)) // group_size, measured, 5, rng)
    assert all(measured[folds == fold].any(axis=0).all() for fold in range(5))
    same(np.bincount(folds), [20 * group_size] * 5)


@pytest.mark.parametrize("seed", range(5))
def test_rare_levels_are_spread_over_the_folds(seed):
    hit, grade = np.arange(300) % 60 == 0, np.where(np.arange(300) % 30 == 1, "fine", ["poor", "fair"] * 150)
    table = pd.DataFrame({"x": np.arange(300) / 7, "hit": hit.astype(int), "grade": grade})
    folds = assign_folds(5, load(table, "hit,grade", levels="grade=poor,fair,fine"), seed)
    same(np.bincount(folds[hit]), [1] * 5)
    same(np.bincount(folds[grade == "fine"]), [2] * 5)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.lists(st.integers(1, 9), min_size=2, max_size=40), st.integers(2, 7), st.booleans(), st.integers(0, 99)
)
def test_folds_are_whole_and_even(sizes, count, grouped, seed):
    rng = np.random.default_rng(seed)
    sizes = sizes if grouped else [1] * len(sizes)
    count = min(count, len(sizes))
    groups = rng.permutation(np.repeat(range(len(sizes)), sizes))
    folds = random_folds(groups, rng.random((len(groups), 4)) < 0.2, count, rng)
    assert set(folds) == set(range(count))
    assert len(set(zip(groups, folds, strict=True))) == len(sizes)
    assert np.ptp(np.bincount(folds)) <= (max(sizes) + len(groups) / count / 5 if grouped else 1)
