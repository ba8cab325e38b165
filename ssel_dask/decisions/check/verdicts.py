"""Whether each response still holds, beyond what chance would do.

The tests read each label's normal score in its own predictive distribution, which allows for skew, heavy
tails and extrapolation. A response with levels has tests of its own, in `levels`.
"""

import numpy as np
import pandas as pd
import scipy
from scipy.special import fdtrc, ndtr, ndtri

from ssel_dask.arrays import Floats, Ints
from ssel_dask.decisions.check.levels import chance_of_excess
from ssel_dask.decisions.check.scores import LARGEST_SCORE, TOLERATED_SHIFT, TOLERATED_SPREAD, NewScores
from ssel_dask.errors import some
from ssel_dask.stack.weights import independent_rows

COLUMNS = (
    *("response", "n", "rmse", "rmse_expected", "bias", "coverage", "verdict"),
    *("reason", "rmse_fill", "coverage_fill"),
)
HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "unclear"
TOO_FEW, NOT_MEASURED, NOT_FITTED = "too few rows", "not measured", "not fitted"

_PLAIN_SHIFT, _PLAIN_SPREAD = 1.0, 1.5
_FALSE_ALARMS = 0.05
_FEWEST_TO_FAIL, _FEWEST_TO_HOLD = 3, 8
_NOTABLE_ERROR = 1.5
_WILD = "a few large errors: see the suspects"


def check_table(scores: NewScores) -> pd.DataFrame:
    store, sums = scores.store, scores.sums
    count = sums["n"]
    means = {name: total / np.where(count > 0, count, np.nan) for name, total in sums.items()}
    tested = np.flatnonzero(count >= _FEWEST_TO_FAIL)
    new, old = np.ones((2, len(count)))
    for response in tested.tolist():
        new[response], old[response] = _independent_rows(scores, response)
    stages = ["", "fill_"] if "fill_score" in means else [""]
    chances = np.concatenate([_chances(means, stage, count, new, old) for stage in stages])
    # Bonferroni's bound. Fill's tests mostly repeat the chain's, so only its spread is added.
    chances = chances[[0, 1, 3][: len(stages) + 1]]
    alone = np.minimum(len(chances) * chances.min(axis=0), 1)
    # With few groups the tests have little power, and their silence is no proof.
    off = np.abs(means["score"]) > _PLAIN_SHIFT
    wide = np.fmax(means["score_square"], means["capped"]) > _PLAIN_SPREAD**2
    if "brier" in means:
        # Spiegelhalter's z, which takes the run's own rates as known.
        wide |= means["brier"] > -ndtri(_FALSE_ALARMS) * np.sqrt(means["brier_variance"] / new)
    fill_wide = means.get("fill_score_square", np.zeros(len(count))) > _PLAIN_SPREAD**2
    among_all = np.ones(len(count))
    among_all[tested] = scipy.stats.false_discovery_control(alone[tested])
    unfitted = ~np.isin(np.arange(len(count)), store.fitted)
    verdicts = np.select(
        [
            unfitted,
            count == 0,
            among_all < _FALSE_ALARMS,
            count < _FEWEST_TO_HOLD,
            (alone < _FALSE_ALARMS) | off | wide | fill_wide,
        ],
        [NOT_FITTED, NOT_MEASURED, FAILS, TOO_FEW, UNCLEAR],
        HOLDS,
    )
    rmse, expected = np.sqrt(means["square"]), np.sqrt(means["expected"])
    doubted, shifted = np.isin(verdicts, [FAILS, UNCLEAR]), (chances[0] < _FALSE_ALARMS) | off
    # The counts' excesses are 0 for a response without levels.
    direction = np.zeros(len(count)) + means.get("higher", 0) - means.get("lower", 0)
    reasons = np.select(
        [
            doubted & shifted & (np.where(direction != 0, direction, means["score"]) > 0),
            doubted & shifted,
            doubted & (wide | (chances[1] < _FALSE_ALARMS)),
            doubted,
            (verdicts == HOLDS) & (rmse > _NOTABLE_ERROR * expected),
        ],
        [
            "values run higher than predicted",
            "values run lower than predicted",
            "errors are larger than expected",
            "fills are off: it goes with the other responses less than it did",
            _WILD,
        ],
        "",
    )
    filled = np.sqrt(means.get("fill_square", np.nan)), means.get("fill_covered", np.nan)
    columns = (
        store.inputs.responses,
        count,
        rmse,
        expected,
        means["error"],
        means["covered"],
        verdicts,
        reasons,
    )
    table = pd.DataFrame(dict(zip(COLUMNS, (*columns, *filled), strict=True)))
    return table.astype({"n": int, "response": "string", "verdict": "string", "reason": "string"})


def conclusion(table: pd.DataFrame) -> str:
    def having(verdict: str) -> list[str]:
        return table["response"][table["verdict"] == verdict].tolist()

    checked, failing, holding = int((table["n"] > 0).sum()), having(FAILS), having(HOLDS)
    if failing:
        return (
            f"The run does not hold for {len(failing):,} of {checked:,}: {some(failing)}. "
            "Look at the suspects and the units. If the values are right, fit again with these rows added."
        )
    open_ = having(UNCLEAR) + having(TOO_FEW)
    but = ""
    if wild := table["response"][table["reason"] == _WILD].tolist():
        but = f" But a few values of {some(wild)} lie far beyond their predictions: see the suspects."
    if not holding:
        return f"These rows cannot tell whether the run holds. Measure more samples of {some(open_)}."
    if open_:
        return (
            f"The run holds for {len(holding):,} of {checked:,}. More rows would settle {some(open_)}.{but}"
        )
    return f"The run still holds for every response that was checked.{but}"


def _chances(means: dict[str, Floats], stage: str, count: Floats, new: Floats, old: Floats) -> Floats:
    """(2, responses): of so large a shift, and of so large a spread, if the run is within the tolerances.

    They are a z test and an F test, since the run's own calibration rests on a sample too.
    """
    mean, square = means[f"{stage}score"], means[f"{stage}score_square"]
    error = np.sqrt(np.maximum(square - mean**2, 1) * (1 / new + 1 / old))
    shift, spread = (
        2 * ndtr((TOLERATED_SHIFT - np.abs(mean)) / error),
        fdtrc(new, old, square / TOLERATED_SPREAD**2),
    )
    # Markov's inequality holds however the rows err together.
    far = 2 * ndtr(-LARGEST_SCORE / TOLERATED_SPREAD) / np.fmax(means[f"{stage}far"], 1e-9)
    spread = np.where(count >= _FEWEST_TO_HOLD, np.minimum(spread, far), spread)
    if f"{stage}brier" in means:
        higher, lower, brier = (
            chance_of_excess(means, stage + test, new, old) for test in ("higher", "lower", "brier")
        )
        has_levels = means[f"{stage}higher_variance"] > 0
        shift, spread = np.where(has_levels, [2 * np.minimum(higher, lower), brier], [shift, spread])
    return np.where(count >= _FEWEST_TO_FAIL, [shift, spread], 1)


def _independent_rows(scores: NewScores, response: int) -> tuple[float, float]:
    """What the new values are worth, and the training values, by Kish's design effect.

    Rows of a new group are taken to err together as those of a training group did. New rows that name no
    groups are taken to come in groups of the same size, too.
    """
    inputs, count = scores.store.inputs, scores.sums["n"][response]
    rows, labels = inputs.training_records.column(response)
    if inputs.groups is None:
        return count, len(rows)
    errors = labels.errors(scores.store.out_of_fold(response)[1])
    old = independent_rows(
        scipy.stats.rankdata(np.nan_to_num(errors)) / (len(rows) + 1) - 0.5, inputs.groups[rows]
    )
    effect = len(rows) / old
    if sizes := scores.group_sizes.get(response):
        correlation = (effect - 1) / max(_usual_size(np.bincount(inputs.groups[rows])) - 1, 1)
        effect = 1 + min(correlation, 1) * (_usual_size(np.array(list(sizes.values()))) - 1)
    return max(count / effect, 1), old


def _usual_size(sizes: Ints) -> float:
    """Of the group that a row is in."""
    return float(sizes @ sizes / sizes.sum())
