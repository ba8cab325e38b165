"""Values that state a larger error than the precise ones, for which a run's intervals are made."""

import numpy as np
import scipy

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.store import Store


def added_noise(store: Store, response: int, labels: Labels, expected: Floats) -> Floats:
    """How far each stated variance passes training's precise ones, or else the ``expected`` squared error."""
    if labels.variance is None:
        return np.zeros(len(labels))
    trained = store.inputs.training_records.column(response)[1].variance
    stated = np.empty(0) if trained is None else trained[trained > 0]
    return np.fmax(labels.variance - (scipy.stats.hmean(stated) if len(stated) else expected), 0)
