"""The Gaussian processes: their gradients, their two solvers, and what each variant is for."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from ssel_dask.learners import BUILT_IN
from ssel_dask.learners.gaussian.covariance import Covariance, TrainingPoints
from ssel_dask.learners.gaussian.solving import invert, solve_exactly, solve_through
from ssel_dask.learners.gaussian.tuning import leave_one_out, marginal_likelihood
from ssel_dask.learners.models.kernels import Constant, Radial, Tanimoto
from ssel_dask.learners.models.points import Pairs, Points
from tests.learners.support import curved, relative_error, sample_of


def likelihood_loss(matrix, y):
    return (len(y) * np.log(y @ np.linalg.solve(matrix, y)) + np.linalg.slogdet(matrix)[1]) / 2


def left_out_loss(matrix, y):
    """By really leaving out each row."""
    misses, variances = np.empty((2, len(y)))
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        shares = np.linalg.solve(matrix[np.ix_(rest, rest)], matrix[row, rest])
        misses[row], variances[row] = y[row] - shares @ y[rest], matrix[row, row] - shares @ matrix[row, rest]
    return (len(y) * np.log(np.sum(misses**2 / variances)) + np.log(variances).sum()) / 2


def radial(shape, deviation=0.0):
    return Radial(shape=shape, scale=0.5, deviation=deviation)


def rows_of(count, width, grouped=False):
    (x, y), random = curved(count, width), np.random.default_rng(1)
    points = Points(x, csr_array(random.poisson(0.5, (count, 9)).astype(np.uint8)))
    return TrainingPoints(
        Pairs(points), y, np.arange(count) // 2 if grouped else None, random.uniform(0.5, 1.5, count)
    )


@pytest.mark.parametrize(
    "kernel",
    [
        radial("matern", 1) + radial("laplace"),
        radial("gaussian", 1) + radial("laplace", 1),
        Tanimoto() + radial("matern") * (Constant() + Tanimoto()) * radial("gaussian"),
    ],
)
@pytest.mark.parametrize(
    ("slope", "loss"), [(marginal_likelihood, likelihood_loss), (leave_one_out, left_out_loss)]
)
def test_gradients_match_finite_differences(kernel, slope, loss):
    rows = rows_of(14, 3, grouped=True)
    covariance = Covariance.expected(kernel, 3)
    matrix, pull_back = covariance.matrix(rows)

    def loss_at(step):
        return loss(covariance.at(covariance.logs + step).matrix(rows)[0], rows.y)

    numeric = [(loss_at(step) - loss_at(-step)) / 2e-4 for step in 1e-4 * np.eye(len(covariance.logs))]
    np.testing.assert_allclose(pull_back(slope(invert(matrix), rows.y)), numeric, atol=5e-4)


@pytest.mark.parametrize("width", [5, 50])
def test_with_every_row_a_centre_the_two_solvers_agree(width):
    rows, covariance = rows_of(40, width), Covariance.expected(radial("laplace") + Tanimoto(), width)
    exact, through = solve_exactly(covariance, rows, False), solve_through(rows.points, covariance, rows)
    np.testing.assert_allclose(through.weights, exact.weights, atol=1e-4)
    np.testing.assert_allclose(through.slopes, exact.slopes, atol=1e-4)


def test_without_noise_a_process_is_nearly_exact():
    x, y = curved(400, 2, noise=0)
    model = BUILT_IN["gp_log"].fit(sample_of(x[:200], y[:200])).stored()
    assert relative_error(model.predict(x[200:]), y[200:]) < 0.005


def test_many_repeated_rows_give_a_bounded_accurate_model():
    x, y = curved(700, columns=3)
    model = BUILT_IN["kernel_ridge"].fit(sample_of(np.tile(x[:400], (15, 1)), np.tile(y[:400], 15))).stored()
    assert len(model.weights) <= 1_500
    assert relative_error(model.predict(x[400:]), y[400:]) < 0.2


def held_out_error(name, x, y, rows):
    return relative_error(BUILT_IN[name].fit(sample_of(x[:rows], y[:rows])).predict(x[rows:]), y[rows:])


def test_learned_scales_see_past_irrelevant_columns():
    x, y = curved(500, columns=25)
    assert held_out_error("gp_smooth", x, y, 120) < 0.5 * held_out_error("kernel_ridge", x, y, 120)


def test_components_find_a_faint_band_under_a_drifting_baseline():
    random, wavelengths = np.random.default_rng(0), np.linspace(0, 1, 80)
    amount = random.uniform(-1, 1, (400, 1))
    x = random.normal(size=(400, 1)) + 0.05 * amount * np.exp(-(((wavelengths - 0.5) / 0.1) ** 2))
    y = np.tanh(3 * amount.ravel())
    assert held_out_error("gp_components", x, y, 100) < 0.2 * held_out_error("ridge", x, y, 100)


def test_the_log_scale_still_predicts_the_mean():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (500, 2))
    y = np.exp(x[:, 0] + random.normal(0, 0.8, 500))
    model = BUILT_IN["gp_log"].fit(sample_of(x, y)).stored()
    assert model.link is not None
    # The median would be 27% lower.
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.05)


def test_knowing_the_groups_keeps_replicates_from_passing_for_signal():
    random, groups = np.random.default_rng(0), np.arange(160) // 4
    x = random.normal(size=(40, 3))[groups] + random.normal(0, 0.01, (160, 3))
    y = random.normal(size=40)[groups] + random.normal(0, 0.1, 160)
    new = random.normal(size=(300, 3))
    aware, blind = (BUILT_IN["gp_log"].fit(sample_of(x, y, given)).predict(new) for given in (groups, None))
    assert aware.std() < 0.7 * blind.std()


def test_copies_of_a_far_point_leave_the_laplace_gradient_finite():
    pairs = Pairs(Points(np.array([[1e7, 0.0], [1e7, 0.0], [0.0, 1.0]])))
    pull_back = Radial(shape="laplace", scale=1.0).evaluate(pairs, np.float64)[1]
    assert np.isfinite(pull_back(np.ones((3, 3)))).all()
