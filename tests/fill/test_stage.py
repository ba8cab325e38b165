from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ssel_dask.stages.fill.committee import Training, trainers

from ssel_dask.stack.scores import rmse
from ssel_dask.stages.fill import FillModel, members
from ssel_dask.store.codec import pack, unpack
from tests.fill.tables import OPEN, keeping, table


@pytest.fixture(scope="module")
def full():
    """Trained with nothing missing, so every gap at predict time is a pattern that it never saw."""
    data = table(rows=400, new=1_500)
    return data, data.fit()[0]


def error_against_chain(data, model, evidence):
    return rmse(data.new_truth, model.predict(evidence, OPEN).values) / rmse(data.new_truth, evidence.own)


@pytest.mark.parametrize(("kept", "most"), [(1, 0.5), (3, 0.4), (8, 0.35)])
def test_unseen_patterns_are_filled_well_and_covered(full, kept, most):
    data, model = full
    evidence = keeping(data.new, kept)
    filled = model.predict(evidence, OPEN)
    assert error_against_chain(data, model, evidence) < most
    assert 0.86 < np.mean(np.abs(data.new_truth - filled.values) <= filled.half_widths(0.9)) < 0.94


def test_intervals_narrow_with_knowledge_and_widen_with_level(full):
    data, model = full
    fills = [model.predict(keeping(data.new, kept), OPEN) for kept in (0, 1, 8)]
    assert np.all(np.diff([filled.half_widths(0.9).mean() for filled in fills]) < 0)
    assert all(np.all(filled.half_widths(0.5) < filled.half_widths(0.99)) for filled in fills)


def test_a_row_with_nothing_measured_gets_the_chains_answer(full):
    data, model = full
    filled = model.predict(keeping(data.new, 0), OPEN)
    np.testing.assert_array_equal(filled.values, data.new.own)
    np.testing.assert_allclose(filled.half_widths(0.9), data.new.own_half_width, rtol=1e-6)


def test_a_row_does_not_depend_on_its_batch():
    data = table(others=50, gaps=0.4, new=30)
    model = data.fit()[0]
    together = model.predict(data.new, OPEN)
    for row in range(0, 30, 3):
        alone = model.predict(data.new.take(np.array([row])), OPEN)
        np.testing.assert_allclose(alone.values, together.values[row], rtol=0, atol=1e-10)
        np.testing.assert_allclose(alone.half_widths(0.9), together.half_widths(0.9)[row], rtol=0, atol=1e-10)
    assert model.predict(data.new.take(slice(0)), OPEN).values.shape == (0,)


def test_fits_repeat_and_survive_storage():
    data = table(gaps=0.3, exponential=True)
    model = data.fit()[0]
    assert pack(model) == pack(data.fit()[0])
    stored = unpack(pack(model), FillModel)[0]
    np.testing.assert_array_equal(stored.predict(data.new, OPEN).values, model.predict(data.new, OPEN).values)


def test_held_out_labels_cannot_reach_their_own_fill():
    data = table(new=0, others=250, gaps=0.3)
    held = data.view.folds == 0
    said = []
    for labels in (data.truth, np.where(held, -7 * data.truth[::-1], data.truth)):
        (trainer,) = trainers(Training(data.evidence, labels, data.view.folds, None), log=False)
        said.append(trainer.fit(held_out=0, seed=0).say(data.evidence.take(np.flatnonzero(held))))
    np.testing.assert_equal(*said)


def test_out_of_fold_fills_of_noise_do_not_flatter():
    """Among 500 responses on 45 rows, some fit any target by chance."""
    ratios = []
    for seed in range(6):
        data = table(rows=45, new=0, others=500, shared=0, seed=seed)
        ratios.append(rmse(data.truth, data.fit()[1]) / rmse(data.truth, data.evidence.own))
    assert np.mean(ratios) > 0.97


def test_useless_responses_cost_little():
    data = table(shared=0, gaps=0.3)
    assert error_against_chain(data, data.fit()[0], data.new) < 1.03


def test_out_of_fold_values_are_where_the_labels_are():
    data = table()
    labels = np.where(np.arange(len(data.truth)) % 4 == 0, np.nan, data.target.labels)
    _, oof, problems = data.fit(labels=labels)
    np.testing.assert_array_equal(np.isnan(oof), np.isnan(labels))
    assert not problems


@pytest.mark.parametrize("log", [False, True])
def test_skewed_responses_are_filled_without_bias(log):
    data = table(rows=300, new=2_000, exponential=True)
    model = data.fit(log=log)[0]
    assert all(name.startswith("fill_log_") for name in model.members) == log
    assert error_against_chain(data, model, data.new) < 0.55
    assert model.predict(data.new, OPEN).values.mean() == pytest.approx(data.new_truth.mean(), rel=0.1)


def test_a_failing_member_is_reported_and_the_rest_go_on(monkeypatch):
    calls = []

    def fails_late(panel):
        calls.append(panel)
        if len(calls) > 1:
            raise ValueError("singular")
        return ridge.learner(panel)

    ridge = members.MEMBERS["ridge"]
    monkeypatch.setitem(members.MEMBERS, "ridge", replace(ridge, learner=fails_late))
    data = table()
    model, _, (problem,) = data.fit()
    assert (problem.cause, problem.dataset, problem.learner) == ("ValueError: singular", "main", "fill_ridge")
    assert error_against_chain(data, model, data.new) < 0.4


def test_running_out_of_memory_is_not_a_members_fault(monkeypatch):
    def exhausts(panel):
        raise MemoryError

    monkeypatch.setitem(members.MEMBERS, "ridge", replace(members.MEMBERS["ridge"], learner=exhausts))
    with pytest.raises(MemoryError):
        table().fit()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    rows=st.integers(5, 25),
    others=st.integers(0, 4),
    gaps=st.sampled_from([0, 0.5, 0.9, 1]),
    unit=st.sampled_from([1e-9, 1, 1e12]),
    log=st.booleans(),
    oddity=st.sampled_from(["none", "constant", "unpredicted", "zeros", "exact"]),
    seed=st.integers(0, 1_000),
)
def test_odd_tables_give_finite_fills_within_bounds(rows, others, gaps, unit, log, oddity, seed):
    data = table(rows, 10, others, gaps=gaps, seed=seed, exponential=True)
    evidence, truth, bounds = data.evidence, data.truth * unit, (0.0, data.truth.max() * unit)
    if oddity == "constant":
        evidence.measured[:, :1] = 3.0
    elif oddity == "unpredicted":
        evidence.predicted[:, :1] = np.nan
    elif oddity == "zeros":
        truth[1:], evidence.measured[::2] = 0.0, 0.0
    own = truth if oddity == "exact" else (evidence.own * unit).clip(*bounds)
    evidence = replace(evidence, own=own, logged=np.full(others, log))
    data = replace(data, truth=truth, evidence=evidence)

    model, oof, problems = data.fit(bounds=bounds, log=log)
    filled = model.predict(replace(data.new, measured=np.full((10, others), -1e200)), bounds)
    assert not problems
    for values in (oof[:rows], filled.values):
        assert np.all((bounds[0] <= values) & (values <= bounds[1]))
    assert np.all(np.isfinite(filled.half_widths(0.9)) & (filled.half_widths(0.9) >= 0))
