"""What every built-in learner promises."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ssel_dask.learners import BUILT_IN, Model, default_learners
from ssel_dask.store.codec import pack, unpack
from tests.learners.support import cross_fit, curved, relative_error, sample_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=[name for name in BUILT_IN if name != "gp_tanimoto"])
def learner(request):
    return BUILT_IN[request.param]


def test_it_learns_through_gaps_and_useless_columns(learner):
    x, y = curved(400)
    x[::15, 1], x[:, 2], x[:, 3] = np.nan, np.nan, 7.0
    oof, model = cross_fit(learner, x[:150], y[:150])
    assert relative_error(oof, y[:150]) < 0.45
    assert relative_error(model.predict(x[150:]), y[150:]) < 0.45


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_units_do_not_matter(learner, unit):
    x, y = curved(60)
    plain = learner.fit(sample_of(x, np.exp(y))).predict(x)
    scaled = learner.fit(sample_of(x * unit, np.exp(y) / unit)).predict(x * unit)
    np.testing.assert_allclose(scaled * unit, plain, rtol=1e-9)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([[1.0, 2.0]], [3.0]),
        ([[1.0], [2.0]], [3.0, 3.0]),
        (np.empty((2, 0)), [2.0, 4.0]),
        ([[1], [1]], [2, 4]),
    ],
    ids=["one row", "constant labels", "no columns", "constant column"],
)
def test_with_nothing_to_learn_it_predicts_the_mean(learner, x, y):
    sample = sample_of(x, y)
    model = learner.refit(sample, [learner.fit(sample)])
    assert model.predict(np.full((2, sample.x.shape[1]), 9.0)) == pytest.approx([3.0, 3.0])


@pytest.mark.parametrize("name", BUILT_IN)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(data=st.data(), rows=st.integers(2, 12), columns=st.integers(1, 4), grouped=st.booleans())
def test_any_table_gives_finite_predictions(name, data, rows, columns, grouped):
    numbers = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(-1e30, 1e30)
    cells = numbers | st.sampled_from([np.nan, np.inf])
    x, new = data.draw(arrays(float, (2, rows, columns), elements=cells))
    y = data.draw(arrays(float, rows, elements=numbers))
    sample = sample_of(x, y, np.arange(rows) // 2 if grouped else None)
    fold_model = BUILT_IN[name].fit(sample_of(x[1:], y[1:]))
    assert np.isfinite(BUILT_IN[name].refit(sample, [fold_model]).predict(new)).all()


def test_a_stored_model_predicts_the_same_in_any_batch(learner):
    x, y = curved(300, noise=0.0)
    x[::9, 3] = np.nan
    fitted = learner.fit(sample_of(x[:100], np.exp(y[:100])))
    model = unpack(pack(fitted.stored()), Model)[0]
    whole = model.predict(x)
    np.testing.assert_array_equal(whole, fitted.predict(x))
    pieces = np.concatenate([model.predict(piece) for piece in np.split(x, [0, 1, 8, 131])])
    np.testing.assert_allclose(pieces, whole, rtol=0, atol=1e-12)


def test_threads_give_identical_models_and_leave_the_sample_alone(learner):
    x, y = curved(80)
    x.flags.writeable = y.flags.writeable = False
    with ThreadPoolExecutor(3) as pool:
        stored = set(pool.map(lambda _: pack(learner.fit(sample_of(x, y)).stored()), range(3)))
    assert len(stored) == 1


def test_noisy_labels_that_say_so_do_little_harm(learner):
    x, y = curved(500)
    is_bad = np.arange(200) % 2 == 1
    noisy = y[:200] + is_bad * np.random.default_rng(1).normal(0, 4, 200)
    good = relative_error(cross_fit(learner, x[:200:2], y[:200:2])[1].predict(x[200:]), y[200:])
    sample = sample_of(x[:200], noisy, weights=np.where(is_bad, 1, 1_600.0))
    weighted = learner.refit(sample, [learner.fit(sample)])
    assert relative_error(weighted.predict(x[200:]), y[200:]) < 1.2 * good


def test_equal_weights_change_nothing_and_a_row_of_weight_0_has_no_say(learner):
    x, y = curved(60)
    assert pack(learner.fit(sample_of(x, y, weights=np.full(60, 3.0))).stored()) == pack(
        learner.fit(sample_of(x, y)).stored()
    )
    spoilt = sample_of(x, y + 50 * (np.arange(60) == 0), weights=1.0 * (np.arange(60) > 0))
    assert learner.fit(spoilt).predict(x[:1]) == pytest.approx(y[:1], abs=1.5)


def test_a_wild_input_gives_a_tame_prediction(learner):
    x, y = curved(80)
    assert np.abs(learner.fit(sample_of(x, y)).predict(np.full((1, 5), 1e300))).max() < 10 * np.ptp(y)


@pytest.mark.parametrize("name", ["ridge", "extra_trees", "lightgbm", "gp_smooth", "gp_rough", "gp_log"])
def test_it_names_the_columns_that_matter(name):
    x, y = curved(150)
    model = BUILT_IN[name].fit(sample_of(np.column_stack([np.ones(150), x]), y))
    shares = model.relevances() if name.startswith("gp") else model.importances()
    assert shares[0] == 0
    assert set(np.argsort(shares)[-2:]) == {1, 2}


@pytest.mark.parametrize("rows", [1, 300, 5_000, 100_000])
@pytest.mark.parametrize("columns", [0, 10, 2_000])
def test_the_default_mix_is_made_of_built_ins(rows, columns):
    mix = default_learners(rows, columns)
    assert "ridge" in mix
    assert all(BUILT_IN[name] is learner for name, learner in mix.items())


def test_importing_the_learners_loads_no_training_library():
    code = "import sys, ssel_dask.learners; print({'sklearn', 'lightgbm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
