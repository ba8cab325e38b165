"""Fill on responses that share a part which the features do not show, after a chain that knows the rest."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssel_dask.learners.ridge import Ridge
from ssel_dask.stack.cross_fit import cross_fit
from ssel_dask.stack.pruning import Pruning
from ssel_dask.stack.scores import rmse
from ssel_dask.stages.fill.design import FillDesign
from ssel_dask.stages.fill.records import FillModel, Known
from ssel_dask.stages.fill.response import fit_fill
from ssel_dask.stages.fill.scales import Scales, Scores, is_skewed
from ssel_dask.stages.members import fill_members
from ssel_dask.store.codec import pack, unpack
from tests.stack.support import OPEN, dataset, target


@dataclass(frozen=True)
class Table:
    known: Known
    truth: np.ndarray
    rows: int

    @property
    def new(self):
        return self.known[self.rows :]

    @property
    def dataset(self):
        return dataset(self.known.features, self.rows, folds=3)

    def scores(self, unskewed, log=False):
        training = self.known.measured[: self.rows]
        scales = Scales.of(training, log | (unskewed & is_skewed(training)))
        return Scores.of(scales, self.known.measured, self.known.predicted)

    def fit(self, bounds=OPEN, log=False):
        labels = target(self.truth, self.rows, bounds=bounds, log=log)
        model, trials, _, problems = fit_fill(
            0, self.dataset, labels, self.known.own, lambda unskewed: self.scores(unskewed, log), Pruning(), 0
        )
        return model, trials.once_each().estimates.values, problems

    def error_against_chain(self, model, known=None):
        truth, known = self.truth[self.rows :], known or self.new
        return rmse(truth, model.estimate(known, OPEN).values) / rmse(truth, known.own)


def table(rows=150, new=600, others=8, shared=1.0, noise=0.3, gaps=0.0, seed=0, exponential=False):
    random = np.random.default_rng(seed)
    features = random.standard_normal((rows + new, 2))
    predicted = features @ random.standard_normal((2, others + 1)) / 2
    hidden = shared * random.standard_normal((rows + new, 1)) * random.choice([-1, 1], others + 1)
    values = predicted + hidden + noise * random.standard_normal(predicted.shape)
    if exponential:
        values, predicted = np.exp(values), np.exp(predicted + (shared**2 + noise**2) / 2)
    measured = np.where(random.random((rows + new, others)) < gaps, np.nan, values[:, 1:])
    return Table(Known(features, predicted[:, 0], predicted[:, 1:], measured), values[:, 0], rows)


def keeping(known, count):
    """With only ``count`` responses left on each row."""
    places = np.random.default_rng(0).random(known.measured.shape).argsort(axis=1)
    return replace(known, measured=np.where(places < count, known.measured, np.nan))


@pytest.fixture(scope="module")
def full():
    """Trained with nothing missing, so every gap at predict time is a pattern that it never saw."""
    data = table(rows=400, new=1_500)
    return data, data.fit()[0]


@pytest.mark.parametrize(("kept", "most"), [(1, 0.5), (3, 0.4), (8, 0.35)])
def test_unseen_patterns_are_filled_well(full, kept, most):
    data, model = full
    assert data.error_against_chain(model, keeping(data.new, kept)) < most


def test_a_row_with_nothing_measured_gets_the_chains_answer(full):
    data, model = full
    np.testing.assert_array_equal(model.estimate(keeping(data.new, 0), OPEN).values, data.new.own)


def test_a_row_does_not_depend_on_its_batch():
    data = table(others=90, gaps=0.4, new=30)
    model = data.fit()[0]
    together = model.estimate(data.new, OPEN)
    for row in range(0, 30, 3):
        alone = model.estimate(data.new[row : row + 1], OPEN)
        np.testing.assert_allclose(alone.values, together.values[row], rtol=0, atol=1e-9)
    assert model.estimate(data.new[:0], OPEN).values.shape == (0,)


def test_fits_repeat_and_survive_storage():
    data = table(gaps=0.3, exponential=True)
    model = data.fit((0, np.inf))[0]
    assert pack(model) == pack(data.fit((0, np.inf))[0])
    stored = unpack(pack(model), FillModel)[0]
    np.testing.assert_array_equal(
        stored.estimate(data.new, OPEN).values, model.estimate(data.new, OPEN).values
    )


def test_held_out_labels_cannot_reach_their_own_members():
    data = table(new=0, others=250, gaps=0.3)
    rows, said = data.dataset, []
    for y in (data.truth, np.where(rows.folds == 0, -7 * data.truth[::-1], data.truth)):
        design = FillDesign(target(y), rows, data.known.own, {False: data.scores(False)}, True, 0)
        fits = cross_fit(fill_members(target(y)), design, target(y), rows, lambda _: 0)
        said.append([fit.values[rows.folds[design.trials] == 0] for fit in fits])
    np.testing.assert_equal(*said)


def test_out_of_fold_fills_of_noise_do_not_flatter():
    """Among 500 responses on 45 rows, some fit any target by chance."""
    tables = [table(rows=45, new=0, others=500, shared=0, seed=seed) for seed in range(6)]
    assert (
        np.mean([rmse(data.truth, data.fit()[1]) / rmse(data.truth, data.known.own) for data in tables])
        > 0.99
    )


def test_useless_responses_cost_little():
    data = table(shared=0, gaps=0.3)
    assert data.error_against_chain(data.fit()[0]) < 1.03


@pytest.mark.parametrize("log", [False, True])
def test_skewed_responses_are_filled_without_bias(log):
    data = table(rows=300, new=2_000, exponential=True)
    model = data.fit((0, np.inf), log)[0]
    assert data.error_against_chain(model) < 0.55
    assert model.estimate(data.new, OPEN).values.mean() == pytest.approx(data.truth[300:].mean(), rel=0.1)


def raising(error):
    def solve(*_):
        raise error

    return solve


def test_a_failing_member_is_reported_and_the_rest_go_on(monkeypatch):
    monkeypatch.setattr(Ridge, "solve", raising(ValueError("singular")))
    data = table()
    model, _, (problem,) = data.fit()
    assert (problem.cause, problem.dataset, problem.learner) == ("ValueError: singular", "main", "fill_ridge")
    assert data.error_against_chain(model) < 0.4


def test_running_out_of_memory_is_not_a_members_fault(monkeypatch):
    monkeypatch.setattr(Ridge, "solve", raising(MemoryError()))
    with pytest.raises(MemoryError):
        table().fit()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=25)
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
    known, truth, bounds = data.known, data.truth * unit, (0.0, data.truth.max() * unit)
    if oddity == "constant":
        known.measured[:, :1] = 3.0
    elif oddity == "unpredicted":
        known.predicted[:, :1] = np.nan
    elif oddity == "zeros":
        truth[1:], known.measured[::2] = 0.0, 0.0
    own = truth if oddity == "exact" else (known.own * unit).clip(*bounds)
    data = replace(data, truth=truth, known=replace(known, own=own))

    model, oof, problems = data.fit(bounds, log)
    filled = model.estimate(replace(data.new, measured=np.full((10, others), -1e200)), bounds)
    assert not problems
    for values in (oof, filled.values):
        assert np.all((bounds[0] <= values) & (values <= bounds[1]))
