"""Features that repeat a response, perhaps in another unit."""

import re

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats

CORRELATION = 0.9995
FEWEST_PAIRS = 8
BUDGET = 3e8
"""Rows × features × responses in the search. What it finds is then checked on every row."""
MOST_CHECKED = 200
SECOND_OF_A_NAME = re.compile(r"(.+)\.\d")


def copies(features: pd.DataFrame, labels: Floats, responses: list[str]) -> list[str]:
    """Each copy, as "feature (response)". ``labels`` has a line for each line of ``features``."""
    numeric = features.select_dtypes(float)
    known = set(responses)
    found = [
        f"{name} ({match[1]})"
        for name in numeric
        if (match := SECOND_OF_A_NAME.fullmatch(name)) and match[1] in known
    ]
    rows = np.flatnonzero(~np.isnan(labels).all(axis=1))
    if numeric.empty or len(rows) < FEWEST_PAIRS:
        return found
    values = numeric.to_numpy()
    most = int(np.clip(BUDGET / (values.shape[1] * labels.shape[1]), 30, 2000))
    sample = rows[:: -(-len(rows) // most)]
    sampled, step = values[sample], max(1, 2**19 // values.shape[1])
    suspects = [
        (feature, start + response)
        for start in range(0, len(responses), step)
        for feature, response in np.argwhere(_in_line(sampled, labels[sample, start : start + step]))[
            :MOST_CHECKED
        ]
    ]
    for feature, response in suspects[:MOST_CHECKED]:
        x, y = values[:, [feature]], labels[:, [response]]
        # One huge value shared by two skewed columns correlates them, but does not order their other rows.
        ranks = pd.DataFrame(np.hstack([x, y])).dropna().rank().to_numpy()
        if _in_line(x, y).all() and np.corrcoef(ranks.T)[0, 1] ** 2 > 0.98:
            found.append(f"{numeric.columns[feature]} ({responses[response]})")
    return found


def _in_line(x: Floats, y: Floats) -> np.ndarray:
    """For each pair of columns, whether they lie on a line over the rows where both are measured."""
    (x, has_x), (y, has_y) = _standardised(x), _standardised(y)
    pairs, sum_x, sum_y = has_x.T @ has_y, x.T @ has_y, has_x.T @ y
    covariance = pairs * (x.T @ y) - sum_x * sum_y
    spread_x, spread_y = pairs * ((x**2).T @ has_y) - sum_x**2, pairs * (has_x.T @ y**2) - sum_y**2
    varies = (pairs >= FEWEST_PAIRS) & (spread_x > 1e-9) & (spread_y > 1e-9)
    return varies & (covariance**2 > CORRELATION**2 * spread_x * spread_y)


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    """The values between 0 and 1 with gaps as 0, and 1 where there is a value."""
    shifted = np.nan_to_num(values / 2 - np.fmin.reduce(values) / 2)
    top = shifted.max(axis=0)
    return shifted / np.where(top > 0, top, 1), (~np.isnan(values)).astype(float)
