"""A large table's fit predicts only the cells that it needs. Small ones are made to count as large here."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ssel_dask import chain_pipeline, open_run
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.learners.foreign import Pickled
from ssel_dask.predict.rows import OwnRows
from ssel_dask.stack.cross_fit import MemberFit
from ssel_dask.store.manifest import is_large
from tests.support import survey

NAMES = ["Zn", "cd", "Cu", "As"]
SSEL = {"learners": ["ridge"], "ensemble": "rmse", "patience": 9, "fill": False, "log": ["As"]}


@pytest.fixture
def fit(threads, tmp_path, monkeypatch):
    def fit(table, responses=NAMES, *, large, **options):
        monkeypatch.setattr("ssel_dask.store.new_inputs.is_large", lambda *_: large)
        monkeypatch.setattr("ssel_dask.store.manifest._PROBED_ROWS", 12)
        return chain_pipeline(
            table, responses, tmp_path / str(large), client=threads, products="none", **options
        )

    return fit


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_records_hold_what_the_dense_table_does(seed, gaps):
    random = np.random.default_rng(seed)
    values = np.where(random.random((9, 5)) < gaps, np.nan, random.normal(size=(9, 5)))
    records = LabelRecords.from_dense(Labels.exactly(values))
    rows, responses = (random.permutation(size)[: random.integers(size + 1)] for size in values.shape)
    np.testing.assert_array_equal(records.dense(rows, responses).lower, values[np.ix_(rows, responses)])
    np.testing.assert_array_equal(records.take(rows).dense().upper, values[rows])


def test_only_a_table_with_many_empty_cells_is_large():
    assert is_large(24_000, 600, 90_000) and is_large(500_000, 5_000, 2_000_000)
    assert not any(is_large(*size) for size in [(2_000, 200, 500), (10**6, 6, 900), (10**5, 100, 5 * 10**6)])


@pytest.mark.parametrize("sweep", ["jacobi", "gauss-seidel"])
def test_the_recurrences_give_the_numbers_of_a_fit_that_predicts_every_cell(fit, threads, sweep):
    table = survey(90, 20, NAMES, gaps=0.6)
    whole, sparse = (fit(table, large=large, sweep=sweep, max_iter=2, **SSEL) for large in (False, True))
    assert len(sparse.store.inputs.probe) <= 24
    for run in (whole, sparse):
        run.resume(1, client=threads)
    for name in ("stitch", "residuals", "importance"):
        pd.testing.assert_frame_equal(getattr(sparse, name), getattr(whole, name), rtol=1e-7)
    pd.testing.assert_frame_equal(
        sparse.convergence.drop(columns="delta"), whole.convergence.drop(columns="delta")
    )
    assert (sparse.convergence["delta"] <= whole.convergence["delta"] + 1e-7).all()
    pd.testing.assert_frame_equal(sparse.predictions[NAMES], whole.predictions[NAMES], rtol=1e-7)
    pd.testing.assert_frame_equal(sparse.predict(table)[NAMES], whole.predict(table)[NAMES], rtol=1e-7)


def test_a_gap_is_predicted_when_asked_for_and_as_well(fit):
    truth, table = survey(150, 20, NAMES), survey(150, 20, NAMES, gaps=0.6)
    gaps = table[NAMES][:150].isna()
    errors = {}
    for large in (False, True):
        predicted = fit(table, large=large).predictions.set_index("id").reindex(table["id"]).reset_index()
        errors[large] = np.sqrt(np.nanmean(np.square(predicted[NAMES] - truth[NAMES])[:150][gaps]))
        assert predicted[[f"{name}_lower" for name in NAMES]][150:].notna().all().all()
    assert errors[True] < 1.1 * errors[False]


def test_a_row_is_predicted_alike_whichever_others_are_asked_for(fit):
    store = fit(survey(60, 30, NAMES, gaps=0.5), large=True, learners=["ridge"], fill=False).store
    some, responses = np.arange(1, 90, 7), np.arange(4)
    every = OwnRows(store, store.last_iteration).predictions(responses)
    np.testing.assert_allclose(
        OwnRows(store, store.last_iteration, some).predictions(responses), every[:, some]
    )
    rows, estimates = store.out_of_fold(2)
    np.testing.assert_array_equal(every[2, rows], estimates)


def test_noise_shows_no_skill(fit):
    random, table = np.random.default_rng(0), survey(120, 0, NAMES)
    table[NAMES] = np.where(random.random((120, 4)) < 0.5, np.nan, random.normal(size=(120, 4)))
    verdicts = fit(table.dropna(subset=NAMES, how="all"), large=True).verdicts
    assert not verdicts["verdict"].isin(["good", "rough"]).any()
    assert min(verdicts["rrmse"].mean(), verdicts["rrmse_fill"].mean()) > 0.95


class Marker:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_a_fold_model_is_never_unpickled_in_a_run_that_declares_no_estimators(
    fit, threads, tmp_path, monkeypatch
):
    def planted(fit, fold=None):
        own = honest(fit, fold)
        return own if fold is None else replace(own, model=Pickled.of(Marker(tmp_path / "ran")))

    honest = MemberFit.predictor
    monkeypatch.setattr(MemberFit, "predictor", planted)
    run = fit(survey(60, 0, NAMES, gaps=0.5), large=True, learners=["ridge"], max_iter=0, fill=False)
    with pytest.raises(ValueError, match="trust"):
        open_run(run.location).resume(1, client=threads)
    assert not (tmp_path / "ran").exists()


def test_a_training_row_is_known_again_whichever_responses_it_has(fit):
    table = survey(60, 0, NAMES, gaps=0.5)
    run = fit(table, large=True, learners=["ridge"], max_iter=0)
    own = run.predictions.set_index("id")[NAMES]
    pd.testing.assert_frame_equal(run.predict(table, fill=True).set_index("id").loc[own.index, NAMES], own)
