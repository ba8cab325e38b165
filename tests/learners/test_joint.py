"""What every joint learner promises."""

import numpy as np
import pytest

from ssel_dask.learners.joint import JOINT, JointModel, JointSample
from ssel_dask.store.codec import pack, unpack

every_learner = pytest.mark.parametrize("learner", JOINT.values(), ids=JOINT)


def related(rows, responses, gaps=0.0, columns=6, seed=0):
    """Responses that mix two curves of the first two columns: features, labels and the truth."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, columns))
    angles = random.uniform(0, 2 * np.pi, responses)
    truth = np.outer(2 * x[:, 0], np.cos(angles)) + np.outer(np.sin(3 * x[:, 1]), np.sin(angles))
    y = truth + random.normal(0, 0.1, truth.shape)
    y[random.random(y.shape) < gaps] = np.nan
    return x, y, truth


def fit(learner, x, y, groups=None):
    labelled = np.isfinite(y).any(axis=1)
    return learner.fit(JointSample(x[labelled], y[labelled], None if groups is None else groups[labelled], 0))


def relative_error(predicted, truth):
    return np.mean(np.sqrt(np.mean((predicted - truth) ** 2, axis=0)) / truth.std(axis=0))


@every_learner
def test_a_stored_model_predicts_the_same_whatever_a_rows_neighbours(learner):
    x, y, truth = related(1_200, 7, gaps=0.4)
    model = fit(learner, x[:150], y[:150])
    predicted = model.predict(x)
    assert relative_error(predicted, truth) < 0.5
    stored = unpack(pack(model), JointModel)[0]
    np.testing.assert_array_equal(stored.predict(x[::-1])[::-1], predicted)
    np.testing.assert_array_equal(stored.predict(x[1_001:1_002]), predicted[1_001:1_002])
    assert stored.predict(x[:0]).shape == (0, 7)
