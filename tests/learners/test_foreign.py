"""What a user's estimator is given."""

import numpy as np
import pytest
from sklearn.base import RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from ssel_dask.learners.foreign import EstimatorLearner
from ssel_dask.learners.naming import describe
from tests.learners.support import relative_error, sample_of

FLAGGING = make_pipeline(SimpleImputer(add_indicator=True), Ridge())
FIRST_COLUMN = make_column_transformer((SimpleImputer(add_indicator=True), [0]), remainder="passthrough")


class Bare(RegressorMixin):
    """Gives NaN for gaps, and raises nothing."""

    random_state = None

    def fit(self, X, y):
        self.slopes = X.T @ y / np.square(X).sum(axis=0)

    def predict(self, X):
        return X @ self.slopes


class OnlyGetting(Bare):
    def get_params(self):
        return {"random_state": self.random_state}


@pytest.fixture
def table():
    """The label says whether column 0 is missing. Column 1 has a gap only in the last row."""
    x = np.random.default_rng(0).normal(size=(200, 2))
    x[::3, 0] = x[-1, 1] = np.nan
    return x, np.isnan(x[:, 0]) * 1.0


@pytest.mark.parametrize(
    "estimator",
    [
        FLAGGING,
        GridSearchCV(FLAGGING, {"ridge__alpha": [0.1, 1]}, cv=2),
        TransformedTargetRegressor(FLAGGING),
        VotingRegressor([("a", FLAGGING)]),
        make_pipeline(FIRST_COLUMN, Ridge()),
    ],
)
def test_it_sees_the_gaps_that_it_can_take(table, estimator):
    x, y = table
    fitted = EstimatorLearner(estimator).fit(sample_of(x[:100], y[:100]))
    assert relative_error(fitted.predict(x[100:]), y[100:]) < 0.1


@pytest.mark.parametrize(
    "estimator",
    [Ridge(), Bare(), make_pipeline(PolynomialFeatures(), HistGradientBoostingRegressor(max_iter=3))],
)
@pytest.mark.parametrize("rows", [slice(100), slice(1, 100, 3)], ids=["with gaps", "without"])
def test_it_gets_medians_for_those_that_it_cannot(table, estimator, rows):
    x, y = table[0], table[0][:, 1]
    fitted = EstimatorLearner(estimator).fit(sample_of(x[rows], y[rows]))
    completed = np.where(np.isnan(x), np.nanmedian(x[rows], axis=0), x)
    np.testing.assert_array_equal(fitted.predict(x), fitted.estimator.predict(completed))


@pytest.mark.parametrize("kind", [Bare, OnlyGetting])
def test_fit_and_predict_are_all_that_it_needs(kind):
    x = np.arange(9.0)[:, None]
    fitted = EstimatorLearner(kind()).fit(sample_of(x, 2 * x[:, 0], seed=7))
    assert fitted.predict(x) == pytest.approx(2 * x[:, 0])
    assert fitted.estimator.random_state == 7
    assert kind.__name__ in describe(kind())


def test_a_gap_that_only_new_rows_have_reaches_one_that_takes_it(table):
    x, estimator = table[0][1::3], make_pipeline(SimpleImputer(strategy="constant", fill_value=9), Ridge())
    fitted = EstimatorLearner(estimator).fit(sample_of(x[:-1], x[:-1, 1]))
    assert fitted.predict(x)[-1] == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize("estimator", [Ridge(), FLAGGING])
def test_it_gets_the_weights_if_it_takes_them(estimator):
    x = np.arange(40.0)[:, None]
    sample = sample_of(x, x[:, 0] + 100 * (x[:, 0] % 2), weights=np.where(x[:, 0] % 2, 1e-6, 1))
    assert EstimatorLearner(estimator).fit(sample).predict(x) == pytest.approx(x[:, 0], abs=0.1)
    assert np.isfinite(EstimatorLearner(Bare()).fit(sample).predict(x)).all()
