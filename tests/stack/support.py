"""A response and a dataset, as the stack takes them."""

import numpy as np

from ssel_dask.labels import Labels
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.target import Target

OPEN = (-np.inf, np.inf)


def dataset(features, training=None, folds=5, groups=None):
    """The rows after the first ``training`` are to be predicted."""
    rows = np.arange(len(features))
    return TrainingRows(
        rows, features, "main", np.where(rows < (training or len(rows)), rows % folds, -1), groups
    )


def target(y, training=None, **more):
    y = np.where(np.arange(len(y)) < (training or len(y)), y, np.nan)
    return Target("y", Labels.exactly(y), y, **more)
