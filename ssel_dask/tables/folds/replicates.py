"""Training rows that repeat one sample."""

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.tables.samples import Samples

_FEWEST_DISTINCT = 10
_COLUMNS_INSPECTED = 200


def replicate_sets(samples: Samples) -> Ints:
    """A code for each training row, shared by rows that are equal in every feature.

    That takes a feature with many values. On a few categories or levels, rows are equal by chance.
    """
    marks = np.zeros(len(samples.keys), np.uint64)
    for dataset in samples.datasets:
        marks[dataset.rows] = (
            marks[dataset.rows] * np.uint64(31)
            + pd.util.hash_pandas_object(dataset.features, index=False).to_numpy()
        )
    codes, distinct = pd.factorize(marks[samples.training])
    if _FEWEST_DISTINCT <= len(distinct) < len(codes):
        for dataset in samples.datasets:
            values = dataset.features.iloc[samples.training[dataset.rows], :_COLUMNS_INSPECTED].nunique()
            if (2 * values >= len(distinct)).any():
                return codes
    return np.arange(len(codes))
