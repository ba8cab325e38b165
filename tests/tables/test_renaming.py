"""What a feature or a grouping column is called decides nothing."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline
from ssel_dask.tables import assign_folds, with_found_groups
from tests.tables.helpers import load, matrix, same

NAMES = ["patient", "hole", "batch", "site", "Replicate", "depth", "day", "dose", "subj", "school", "a", "Z"]


def study(random, levels):
    """A grouping, a trait of each group, a repeat's number, a counter, a category and a measurement."""
    groups = np.arange(6 * levels) // 6
    groups = groups if random.random() < 0.5 else random.permutation(groups)
    columns = [
        groups if random.random() < 0.5 else [f"G{group}" for group in groups],
        random.normal(size=levels)[groups],
        np.arange(len(groups)) % 3,
        np.arange(len(groups)),
        random.choice(list("pqr"), len(groups)),
        random.normal(size=len(groups)),
    ]
    y = random.normal(size=levels)[groups] + 0.2 * random.normal(size=len(groups))
    return pd.DataFrame(dict(enumerate(columns))).assign(y=y, z=y + 3 * columns[-1])


def renamed(table, random):
    return table.set_axis([*random.choice(NAMES, 6, replace=False).tolist(), "y", "z"], axis=1)


@pytest.mark.parametrize("seed", range(12))
def test_names_change_neither_features_nor_folds(seed):
    random = np.random.default_rng(seed)
    table = study(random, random.choice([8, 18, 30]))
    one, other = (with_found_groups(load(renamed(table, random), "y,z")) for _ in range(2))
    same(matrix(one), matrix(other))
    same(assign_folds(5, one, 0), assign_folds(5, other, 0))
    assert one.known_levels.keys() == other.known_levels.keys()


@pytest.mark.parametrize(("seed", "levels"), [(0, 18), (1, 24)])
def test_names_change_no_number_and_no_verdict(threads, tmp_path, seed, levels):
    random = np.random.default_rng(seed)
    table, found = study(random, levels), []
    for folder in "ab":
        named = renamed(table, random)
        options = {"learners": ["ridge", "extra_trees"], "max_iter": 1, "fill": False, "products": "none"}
        run = chain_pipeline(named, "y,z", tmp_path / folder, client=threads, **options)
        found.append((run.verdicts.drop(columns="caveat"), run.predict(named[:20]).select_dtypes(float)))
    for one, other in zip(*found, strict=True):
        pd.testing.assert_frame_equal(one, other)
    # Only the group explains y.
    assert run.verdicts.verdict[0] != "good"
