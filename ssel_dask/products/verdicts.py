"""Which responses can be trusted, judged out of fold and on the rows that are to be predicted."""

import numpy as np
import pandas as pd
from scipy.special import fdtri
from scipy.stats import rankdata

from ssel_dask.arrays import Floats, Ints
from ssel_dask.frames import Part, frame
from ssel_dask.predict.model_prediction import ModelPrediction
from ssel_dask.predict.question import Question
from ssel_dask.predict.rows import OwnRows
from ssel_dask.stack.comparison import compare
from ssel_dask.stack.scores import correlation, out_of_fold_mean
from ssel_dask.stack.weights import independent_rows
from ssel_dask.store import Store

GOOD, ROUGH, WEAK, NO_BETTER, NOT_FITTED = "good", "rough", "weak", "no better than the mean", "not fitted"
RANKS = "ranking only"
MEANINGS = {
    GOOD: "The error is at most half that of guessing the mean.",
    ROUGH: "The error is at most 80% of that of guessing the mean. Use the intervals.",
    WEAK: "Better than guessing the mean, but not surely by 20%. Good for ranking at best.",
    RANKS: "It puts samples in order, or finds the highest, but misjudges their size. Use ranks and chances.",
    NO_BETTER: "From features alone, any gain could be chance or is lost on new ground. Use only fills.",
    NOT_FITTED: "There is no model. problems.csv gives the cause.",
}

_USUAL_MARGIN = 0.1
"""An error less certain than this, as when a few rows decide it, is graded as worse by the excess."""
_TUNED = 2
"""About how many numbers the stitch and the choice of members fit to the rows that they are scored on."""
_LUCK, _USUAL_LUCK = 0.995, 1.3
"""Few labels are graded by this quantile of what their error could be, less what a hundred labels allow."""
_SURE_RANKING = 3.3
"""In standard errors: about one response in a thousand passes either test by chance."""
_USEFUL_RANKING = 0.3
_TOP_SHARE = 0.05
NEW_GROUND = 1.05
"""Below this ratio of errors, the rows to be predicted are like the training rows."""

_FEWEST_NEW_ROWS = 5
"""Fewer are strays, such as a lost sample. They have their own intervals, and decide no verdict."""
_RANKING_LOST = 1.5
"""Where errors grow by this much, a ranking seen out of fold is not to be counted on."""

_COLUMNS = (
    ("response", str),
    ("verdict", str),
    ("n", int),
    *(
        (name, float)
        for name in ("rmse", "rrmse", "margin", "rrmse_fill", "rmse_new", "spearman", "rrmse_new")
    ),
)


def verdict_table(store: Store) -> pd.DataFrame:
    """``rrmse`` is the error over the mean's, and ``margin`` is how far from 1 chance alone could put it."""
    responses = range(len(store.inputs.responses))
    rows = store.cache.get(
        ("verdicts", store.last_iteration),
        lambda: ([_judge(store, r) for r in responses], 500 * len(responses)),
    )
    return frame(_COLUMNS, rows)


def goes_by_new_rows(store: Store) -> bool:
    return bool(np.count_nonzero(~store.inputs.training) >= _FEWEST_NEW_ROWS)


def _judge(store: Store, response: int) -> Part:
    inputs, target = store.inputs, store.inputs.target(response)
    if response not in store.stitch():
        return target.name, NOT_FITTED, target.measured.sum(), *[np.nan] * 7
    oof = store.stitched_predictions(np.array([response]))[0]
    scored = target.measured & ~np.isnan(oof)
    labels, groups = target.labels[scored], None if inputs.groups is None else inputs.groups[scored]
    errors, guessed = (
        labels.errors(each[scored]) for each in (oof, out_of_fold_mean(target.values, inputs.folds))
    )
    rmse, mean_rmse = (float(np.sqrt(np.mean(each**2))) for each in (errors, guessed))
    found = compare(errors, guessed, groups, tuned=_TUNED)
    # ssel's ensembles read uncentred companions, which can betray a small fold's labels.
    safe = (
        oof if store.settings.ensemble == "stacked" else store.iteration(0).lines("prediction", [response])[0]
    )
    proven = (
        found.verdict == compare(labels.errors(safe[scored]), guessed, groups, _TUNED).verdict == "better"
    )

    rmse_new, lead = _on_prediction_rows(store, response, float(target.values[scored].mean()))
    growth = rmse_new / rmse if goes_by_new_rows(store) and rmse_new > NEW_GROUND * rmse > 0 else 1.0
    # A trend takes new rows at least this far from the mean. It may not go on, so it cannot earn "good".
    spared = max((lead - rmse_new) / mean_rmse, 1) if proven and lead else 1.0
    freedom = max(independent_rows(errors, groups) - _TUNED, 1)
    lucky = found.ratio * np.sqrt(fdtri(freedom, freedom, _LUCK)) / _USUAL_LUCK
    cautious = growth * max(found.ratio + max(found.margin - _USUAL_MARGIN, 0), lucky)
    if proven and growth * found.ratio < spared:
        verdict = GOOD if cautious <= 0.5 else ROUGH if cautious <= 0.8 * min(spared, growth) else WEAK
    else:
        verdict = (
            RANKS
            if growth < _RANKING_LOST and _ranks_well(target.values[scored], safe[scored], groups)
            else NO_BETTER
        )
    filled = store.fill(store.last_iteration).outcomes[response].rmse if store.settings.fill else None
    return (
        *(target.name, verdict, scored.sum(), rmse, found.ratio, found.margin),
        np.nan if filled is None or not mean_rmse else filled / mean_rmse,
        rmse_new,
        correlation(rankdata(target.values[scored]), rankdata(oof[scored])),
        found.ratio * np.maximum(rmse_new / (rmse or np.nan) / spared, 1),
    )


def _on_prediction_rows(store: Store, response: int, mean: float) -> tuple[float, float]:
    """The error to expect there, and how far their predictions lie from the mean."""
    new = ~store.inputs.training
    if not new.any():
        return np.nan, 0.0
    model = ModelPrediction(store.derived(OwnRows), response, Question())
    errors = model.squared_errors
    if not (new := new & ~np.isnan(errors)).any():
        return np.nan, 0.0
    return float(np.sqrt(errors[new].mean())), float(np.sqrt(np.mean((model.values[new] - mean) ** 2)))


def _ranks_well(values: Floats, predicted: Floats, groups: Ints | None) -> bool:
    """Whether it orders all the samples, or puts the highest few near the top, well beyond chance."""
    places = rankdata(predicted) / (len(predicted) + 1) - 0.5
    top = values > np.quantile(values, 1 - _TOP_SHARE)
    for wanted in (rankdata(values), top.astype(float)):
        wanted = wanted - wanted.mean()
        if not wanted.any() or not places.any():
            continue
        products = wanted * places
        chance = np.sqrt(np.mean(wanted**2) * np.sum(places**2))
        if groups is not None:
            chance = max(chance, np.linalg.norm(np.bincount(groups, products)))
        best = np.sort(wanted) @ np.sort(places)
        if products.sum() > max(_SURE_RANKING * chance, _USEFUL_RANKING * best):
            return True
    return False
