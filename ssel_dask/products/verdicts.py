"""Which responses can be trusted, judged on the run's own out-of-fold predictions."""

import numpy as np
import pandas as pd

from ssel_dask.frames import Part, frame
from ssel_dask.stack.scores import out_of_fold_mean, rmse
from ssel_dask.stack.verdict import compare
from ssel_dask.store import Store

GOOD, ROUGH, WEAK, NO_BETTER, NOT_FITTED = "good", "rough", "weak", "no better than the mean", "not fitted"
MEANINGS = {
    GOOD: "The error is at most half that of guessing the mean.",
    ROUGH: "The error is at most 80% of that of guessing the mean. Use the intervals.",
    WEAK: "Better than guessing the mean, but not surely by 20%. Good for ranking at best.",
    NO_BETTER: "From features alone, any gain could be chance. Use only values that fill improves.",
    NOT_FITTED: "There is no model. problems.csv gives the cause.",
}

_USUAL_MARGIN = 0.1
"""An error less certain than this, as when a few rows decide it, is graded as worse by the excess."""

_TUNED = 2
"""About how many numbers the weights and the stitch fit to the rows that they are scored on."""

_COLUMNS = (
    ("response", str),
    ("verdict", str),
    ("n", int),
    *((name, float) for name in ("rmse", "rrmse", "margin", "rrmse_fill")),
)


def verdict_table(store: Store) -> pd.DataFrame:
    """``rrmse`` is the error over the mean's, and ``margin`` is how far from 1 chance alone could put it."""
    responses = range(len(store.inputs.responses))
    rows = store.cache.get(
        ("verdicts", store.last_iteration),
        lambda: ([_judge(store, r) for r in responses], 500 * len(responses)),
    )
    return frame(_COLUMNS, rows)


def _judge(store: Store, response: int) -> Part:
    inputs = store.inputs
    name, labels = inputs.responses[response], inputs.target(response).labels
    if response not in store.stitch():
        return name, NOT_FITTED, np.count_nonzero(~np.isnan(labels)), np.nan, np.nan, np.nan, np.nan
    oof = store.stitched_predictions(np.array([response]))[0]
    scored = ~np.isnan(labels + oof)
    mean = out_of_fold_mean(labels, inputs.folds)
    found = compare(labels, oof, mean, inputs.groups, tuned=_TUNED)
    proofs = [found]
    if store.settings.ensemble != "stacked":
        # ssel's ensembles read uncentred companions, which can betray a small fold's labels.
        baseline = store.iteration(0).lines("prediction", [response])[0]
        proofs.append(compare(labels, baseline, mean, inputs.groups, tuned=_TUNED))
    cautious = found.ratio + max(found.margin - _USUAL_MARGIN, 0)
    verdict = GOOD if cautious <= 0.5 else ROUGH if cautious <= 0.8 else WEAK
    filled = store.fill(store.last_iteration).outcomes[response].rmse if store.settings.fill else None
    return (
        name,
        verdict if all(proof.verdict == "better" for proof in proofs) else NO_BETTER,
        scored.sum(),
        rmse(labels[scored], oof[scored]),
        found.ratio,
        found.margin,
        np.nan if filled is None else filled / rmse(labels[scored], mean[scored]),
    )
