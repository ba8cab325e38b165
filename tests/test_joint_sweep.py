"""Joint members and pilots, end to end."""

import numpy as np
import pandas as pd
import pytest

from ssel_dask import chain_pipeline, open_run
from tests.support import products

NAMES = [f"y{index}" for index in range(14)]


@pytest.fixture(scope="module")
def tables():
    """With gaps, and without."""
    random = np.random.default_rng(0)
    x = random.normal(size=(270, 5))
    y = np.sin(x @ random.normal(0, 0.4, (5, 2))) @ random.normal(size=(2, 14)) + 0.15 * random.normal(
        size=(270, 14)
    )
    whole = pd.DataFrame(np.hstack([x, y]), columns=[*"abcde", *NAMES])
    hidden = (random.random(y.shape) < 0.7) | (np.arange(270) >= 70)[:, None]
    return whole.assign(**whole[NAMES].mask(hidden))[:80], whole


@pytest.fixture(scope="module")
def said():
    return []


@pytest.fixture(scope="module")
def run(tables, said, client, tmp_path_factory):
    return chain_pipeline(
        tables[0], NAMES, tmp_path_factory.mktemp("run"), client=client, listener=said.append
    )


def test_the_sweep_shares_labels_and_iteration_0_does_not(run, tables, threads, tmp_path):
    alone = chain_pipeline(tables[0], NAMES, tmp_path, client=threads, max_iter=0, fill=False)
    new = tables[1][70:]
    shared, independent = (
        np.mean((each.predict(new)[NAMES].to_numpy() - new[NAMES].to_numpy()) ** 2) for each in (run, alone)
    )
    assert shared < 0.85 * independent
    assert run.weights["method"].str.startswith("joint_").any()
    assert not alone.weights["method"].str.startswith("joint_").any()
    np.testing.assert_array_equal(alone.stitch["rmse"], run.stitch["rmse_baseline"])


def test_the_run_says_what_it_left_out(run):
    left_out = run.store.iteration(0).commit.pruning.left_out
    assert left_out and list(left_out) in run.status()["left_out"].values()
    assert run.metrics["method"].str.removesuffix("@0").eq(left_out[0]).sum() <= 4


def test_the_numbers_do_not_depend_on_the_workers(run, tables, threads, tmp_path):
    chain_pipeline(tables[0], NAMES, tmp_path, client=threads)
    assert products(tmp_path) == products(run.location)


def test_joint_models_are_stored_once_and_replayed_after_a_resume(run, tables, client):
    run = open_run(run.location).resume(1, client=client)
    assert [any("joint" in name for name in run.store.iteration(t).commit.checksums) for t in (0, 1, 2)] == [
        False,
        True,
        False,
    ]
    assert 2 in set(run.stitch["iteration"])
    stored = run.predictions.set_index("row")
    replayed = run.predict(tables[0], fill=True).set_index("row").loc[stored.index]
    pd.testing.assert_frame_equal(replayed, stored, rtol=1e-6)
