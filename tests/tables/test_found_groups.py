"""Replicates and groups that the user did not name."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask.tables import assign_folds
from ssel_dask.tables.folds.found_groups import with_found_groups
from tests.tables.helpers import load, told


@pytest.fixture
def random():
    return np.random.default_rng(0)


def table(x, random, sets=None):
    """The features explain nothing. The rows of one of the ``sets`` share most of their label."""
    y = random.normal(size=len(x))
    return pd.DataFrame(x).add_prefix("x").assign(y=y if sets is None else y[sets] + 0.1 * y[::-1])


def found(frame, **options):
    return with_found_groups(load(frame, **options))


def is_whole(sets, codes):
    return (pd.Series(codes).groupby(np.asarray(sets)).nunique() == 1).all()


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(("count", "columns"), [(12, 5), (100, 4), (40, 60)])
def test_triplicates_share_a_fold(random, count, columns, noise):
    sets = random.permutation(np.arange(3 * count) // 3)
    x = random.lognormal(size=(count, columns))[sets] * random.normal(1, noise, (len(sets), columns))
    frame = table(x, random, sets).assign(n=pd.Series(sets).groupby(sets).cumcount())
    samples = found(frame)
    assert is_whole(sets, samples.groups) and is_whole(samples.groups, sets)
    assert f"Replicates: {3 * count} training rows form {count} sets" in told(samples)
    assert is_whole(sets, assign_folds(5, load(frame), 0))


def test_a_few_duplicates_and_rows_to_predict(random):
    sets = np.append(np.arange(300), np.arange(20))
    frame = table(random.normal(size=(300, 6))[sets] + random.normal(0, 0.01, (320, 6)), random, sets)
    frame.loc[100:119, "y"] = np.nan
    groups = found(frame).groups
    assert is_whole(sets, groups) and is_whole(groups, sets)


def test_equal_rows_of_many_coarse_features_are_replicates(random):
    sets = np.arange(300) // 3
    assert is_whole(sets, found(table(random.integers(4, size=(100, 12))[sets], random)).groups)


@pytest.mark.parametrize(("tight", "loose"), [(6, 1), (12, 2)])
def test_replicates_may_differ_freely_in_a_few_columns(random, tight, loose):
    sets = np.arange(300) // 5
    x = random.uniform(1, 10, (60, tight))[sets] * random.normal(1, 0.01, (300, tight))
    assert is_whole(sets, found(table(np.c_[x, random.normal(20, 1, (300, loose))], random, sets)).groups)


def test_crowded_replicates_do_not_chain(random):
    x = np.repeat(random.normal(size=(400, 2)), 3, axis=0) + random.normal(0, 0.01, (1200, 2))
    sizes = np.bincount(found(table(x, random, np.arange(1200) // 3)).groups)
    assert np.median(sizes) == 3 and sizes.max() <= 30


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random.random((2000, 1)),
        lambda random: random.normal(size=(2000, 2)),
        lambda random: random.normal(size=(2000, 2)).round(1),
        lambda random: random.normal(size=(2000, 5)).cumsum(axis=0),
        lambda random: np.mgrid[:40, :40].reshape(2, -1).T,
        lambda random: random.integers(3, size=(500, 3)),
        lambda random: np.c_[np.repeat(random.random((80, 20)), 4, axis=0), np.tile([1, 2, 4, 8], 80)],
    ],
    ids=["line", "plane", "rounded", "walk", "grid", "few levels", "doses"],
)
def test_dense_or_smooth_tables_have_no_replicates(random, make):
    assert found(table(make(random), random)).groups is None


@pytest.mark.parametrize(
    "levels", [[f"k{code}" for code in range(200)], np.arange(12.0)], ids=["text", "dose"]
)
def test_a_lone_feature_s_levels_are_no_replicates(random, levels):
    assert found(pd.DataFrame({"kind": random.choice(levels, 1000), "y": 1.0})).groups is None


def grouped(random, name, levels, effect=1.0, to_predict=None, spelling="g{}"):
    """Rows in runs of 8. ``to_predict`` is "new" or "known" levels."""
    codes = np.arange(8 * levels) // 8
    frame = table(random.normal(size=(len(codes), 3)), random)
    frame["y"] += 3 * frame.x0 + effect * random.normal(size=levels)[codes]
    frame[name] = codes if spelling is None else [spelling.format(code) for code in codes]
    if to_predict:
        frame.loc[codes < 6 if to_predict == "new" else frame.index % 8 == 0, "y"] = np.nan
    return frame


@pytest.mark.parametrize(
    ("levels", "about"),
    [
        (40, {}),
        (40, {"spelling": "DH{:03}"}),
        (40, {"spelling": None}),
        (15, {"to_predict": "new", "effect": 3}),
    ],
)
def test_a_column_whose_rows_err_together_becomes_the_group(random, levels, about):
    frame = grouped(random, "k", levels, **about)
    samples = found(frame)
    own, groups = frame.k[samples.training], samples.groups[samples.training]
    assert is_whole(own, groups) and is_whole(groups, own)
    assert samples.group_column == "k" and not samples.known_levels
    assert with_found_groups(samples) is samples


@pytest.mark.parametrize(("levels", "about"), [(8, {}), (200, {"to_predict": "known"}), (40, {"effect": 0})])
def test_a_predictor_stays_one(random, levels, about):
    samples = found(grouped(random, "hole", levels, **about))
    assert samples.groups is None and not samples.known_levels


def test_a_few_kinds_in_no_order_are_an_ordinary_feature(random):
    frame = grouped(random, "rock", 6, effect=20).sample(frac=1, random_state=0)
    assert found(frame).summary == load(frame).summary and not found(frame).known_levels


def test_a_dose_with_a_curved_effect_is_no_group(random):
    frame = grouped(random, "dose", 40, effect=0, spelling=None)
    samples = found(frame.assign(y=frame.y + 5 * np.sin(frame.dose / 6)))
    assert samples.groups is None and not samples.known_levels


def test_skill_that_is_only_for_known_levels_is_recorded_for_its_response(random):
    frame = grouped(random, "k", 18)
    samples = found(frame.assign(z=frame.y - 3 * frame.x0), responses="y,z")
    assert samples.groups is None and samples.known_levels == {"z": ["k"]}


@pytest.mark.parametrize("smiles", [None, "m"])
def test_different_molecules_that_share_a_date_are_no_replicates(random, smiles):
    molecules = [f"{'C' * a}N({'C' * b})CCO" for a in range(1, 13) for b in range(1, a + 1)]
    frame = pd.DataFrame({"m": molecules, "day": np.arange(78) // 3 * 7.0, "y": random.normal(size=78)})
    frame["day"] += np.arange(78) % 3 / 100
    assert found(frame, smiles=smiles, features="m,day").groups is None


def test_rows_to_predict_from_the_same_holes_keep_ordinary_folds(random):
    samples = found(grouped(random, "hole", 40, to_predict="known"))
    assert samples.groups is None
    assert "For the error on a new one, add --group hole." in told(samples)


def test_a_few_unassayed_rows_do_not_excuse_a_grouping(random):
    frame = grouped(random, "hole", 200)
    frame.loc[::50, "y"] = np.nan
    assert "hole is taken as the group" in told(found(frame))


def test_an_error_that_features_explain_is_not_shared(random):
    frame = grouped(random, "hole", 40, effect=0)
    frame["east"] = random.normal(size=40)[frame.index // 8]
    assert found(frame.assign(y=frame.y + 2 * frame.east)).groups is None


def test_the_wider_of_nested_columns_wins(random):
    frame = grouped(random, "hole", 40)
    frame["sample"] = [f"s{row // 2}" for row in frame.index]
    frame["y"] += 2 * random.normal(size=160)[frame.index // 2]
    assert is_whole(frame.hole, found(frame).groups)


def test_replicates_across_batches(random):
    frame = grouped(random, "batch", 30)
    sets = random.permutation(np.arange(240) // 3)
    frame[["x0", "x1", "x2"]] = random.normal(size=(80, 3))[sets]
    samples = found(frame.assign(y=random.normal(size=30)[frame.index // 8]), ignore="batch")
    assert is_whole(sets, samples.groups)
    assert "add --group batch" in samples.summary.warnings[-1]


@pytest.mark.parametrize(("common", "group"), [(4, None), (8, "supplier")])
def test_two_rows_of_one_more_level_do_not_make_a_few_levels_the_group(random, common, group):
    sets = np.append(random.integers(common, size=120), [common, common])
    frame = table(random.normal(size=(122, 3)), random, sets).assign(supplier=[f"s{each}" for each in sets])
    suppliers = pd.DataFrame({"supplier": [f"s{each}" for each in range(9)], "purity": random.random(9)})
    samples = found(frame, join=suppliers)
    assert samples.group_column == group and "supplier" in told(samples) and "err together" in told(samples)
