"""Whether each response still holds, beyond what chance would do.

The tests read each label's normal score in its own predictive distribution, which allows for skew, heavy
tails and new ground.
"""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtr
from scipy.stats import false_discovery_control

from ssel_dask.arrays import Floats
from ssel_dask.decisions.check.tally import LARGEST_SCORE, Tally
from ssel_dask.errors import some
from ssel_dask.stack.distribution.samples import independent_rows
from ssel_dask.store import Store

COLUMNS = (
    *("response", "n", "rmse", "rmse_expected", "bias", "coverage", "verdict"),
    *("reason", "rmse_fill", "coverage_fill"),
)
HOLDS, FAILS, UNCLEAR = "holds", "does not hold", "unclear"
TOO_FEW, NOT_MEASURED, NOT_FITTED = "too few rows", "not measured", "not fitted"

# In deviations. With many rows any difference is certain, so only a larger one than these counts.
_TOLERATED_SHIFT, _TOLERATED_SPREAD = 0.25, 1.2
_PLAIN_SHIFT, _PLAIN_SPREAD = 1.0, 1.5
_FALSE_ALARMS = 0.05
_FEWEST_TO_FAIL, _FEWEST_TO_HOLD = 3, 8
_NOTABLE_ERROR = 1.5
_WILD = "a few large errors: see the suspects"


def check_table(tally: Tally) -> pd.DataFrame:
    store, sums = tally.store, tally.sums
    count = sums["n"]
    means = {name: total / np.where(count > 0, count, np.nan) for name, total in sums.items()}
    tested = np.flatnonzero(count >= _FEWEST_TO_FAIL)
    chances = np.ones((2, len(count)))
    chances[:, tested] = _chances(
        store, tested, count[tested], means["score"][tested], means["score_square"][tested]
    )
    # Markov's inequality holds however the rows err together.
    far = 2 * ndtr(-LARGEST_SCORE / _TOLERATED_SPREAD) / np.fmax(means["far"], 1e-9)
    chances[1] = np.where(count >= _FEWEST_TO_HOLD, np.minimum(chances[1], far), chances[1])
    alone = np.minimum(2 * chances.min(axis=0), 1)
    # With few groups the tests have little power, and their silence is no proof.
    off = np.abs(means["score"]) > _PLAIN_SHIFT
    wide = np.fmax(means["score_square"], means["capped"]) > _PLAIN_SPREAD**2
    among_all = np.ones(len(count))
    among_all[tested] = false_discovery_control(alone[tested])
    unfitted = ~np.isin(np.arange(len(count)), store.fitted)
    verdicts = np.select(
        [
            unfitted,
            count == 0,
            among_all < _FALSE_ALARMS,
            count < _FEWEST_TO_HOLD,
            (alone < _FALSE_ALARMS) | off | wide,
        ],
        [NOT_FITTED, NOT_MEASURED, FAILS, TOO_FEW, UNCLEAR],
        HOLDS,
    )
    rmse, expected = np.sqrt(means["square"]), np.sqrt(means["expected"])
    doubted, shifted = np.isin(verdicts, [FAILS, UNCLEAR]), (chances[0] < _FALSE_ALARMS) | off
    reasons = np.select(
        [
            doubted & shifted & (means["score"] > 0),
            doubted & shifted,
            doubted,
            (verdicts == HOLDS) & (rmse > _NOTABLE_ERROR * expected),
        ],
        [
            "values run higher than predicted",
            "values run lower than predicted",
            "errors are larger than expected",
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


def _chances(store: Store, responses: np.ndarray, count: Floats, mean: Floats, square: Floats) -> Floats:
    """(2, responses): of so large a shift, and of so large a spread, if the run is within the tolerances.

    The run's own calibration rests on a sample too. New rows are taken to come in groups as its rows did.
    """
    trained = store.inputs.label_counts[responses]
    worth = np.array([_worth(store, int(response)) for response in responses])
    new, old = np.maximum(count * worth, 1), trained * worth
    error = np.sqrt(np.maximum(square - mean**2, 1) * (1 / new + 1 / old))
    return np.array(
        [2 * ndtr((_TOLERATED_SHIFT - np.abs(mean)) / error), fdtrc(new, old, square / _TOLERATED_SPREAD**2)]
    )


def _worth(store: Store, response: int) -> float:
    """Of one row, in independent rows."""
    if (groups := store.inputs.groups) is None:
        return 1.0
    errors = store.inputs.target(response).labels.errors(store.stitched_predictions(np.array([response]))[0])
    scored = ~np.isnan(errors)
    return independent_rows(errors[scored], groups[scored]) / scored.sum()
