"""Gaps that lie far from where their response was measured. A verdict does not speak for them."""

import numpy as np

from ssel_dask.errors import some
from ssel_dask.predict.model_prediction import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.store import Store
from ssel_dask.threads import one_blas_thread

_NOTABLE = 2.0
"""Times the out-of-fold error."""
_FEWEST_GAPS = 5


def far_gap_warnings(store: Store) -> list[str]:
    return store.cache.get(("far gaps", store.last_iteration), lambda: (_warnings(store), 1_000))


@one_blas_thread()
def _warnings(store: Store) -> list[str]:
    inputs, growths = store.inputs, {}
    for response, iteration in store.stitch().items():
        if inputs.training.sum() - inputs.label_counts[response] >= _FEWEST_GAPS:
            gaps = inputs.training & ~inputs.labels(np.array([response])).measured[0]
            errors = ModelPrediction(store.derived(OwnRows), response, Question()).squared_errors[gaps]
            rmse = store.iteration(iteration).outcomes[response].rmse
            if rmse and (growth := np.sqrt(np.nan_to_num(errors).mean()) / rmse) > _NOTABLE:
                growths[inputs.responses[response]] = growth
    worst = (
        f"{name} ({growths[name]:.1f} times)" for name in sorted(growths, key=lambda name: -growths[name])
    )
    said = (
        "The gaps lie far from the measured rows, so from features alone expect more error there than the "
        f"verdict says: {some(worst)}. Go by their intervals."
    )
    return [said] if growths else []
