"""The ways in which a set's training labels are spoilt. Held-out rows keep their true values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.sets import Set

Spoil = Callable[[pd.Series, np.random.Generator], pd.Series]


def _limit(side: str, share: float, rows: float = 1.0) -> Spoil:
    def spoil(labels: pd.Series, random: np.random.Generator) -> pd.Series:
        limit = labels.quantile(share)
        beyond = (labels < limit if side == "<" else labels > limit) & (random.random(len(labels)) < rows)
        return labels.astype(object).mask(beyond, f"{side}{limit:.6g}")

    return spoil


CENSORING: dict[str, Spoil] = {
    "old-limit": _limit("<", 0.7, rows=0.5),
    "log-scale": _limit("<", 0.4),
    "over-range": _limit(">", 0.75),
    "low-limit": _limit("<", 0.4),
}
SPOILT = ["sparse", *CENSORING]

_BLANKED = 0.7
_TYPICAL_LOG = 5


def prepared(data: Set, task: str, fold: int) -> tuple[Set, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The set, its training rows as they are and as they are given, and its held-out rows."""
    if task == "log-scale":
        logs = np.log10(data.table[data.responses].where(lambda labels: labels > 0))
        data = replace(data, table=data.table.assign(**(logs - logs.median() + _TYPICAL_LOG)))
    (train, test), random = data.split(fold), np.random.default_rng(fold)
    labels = train[data.responses]
    if task == "sparse":
        train = train.assign(**labels.mask(random.random(labels.shape) < _BLANKED))
    spoilt = {name: CENSORING[task](labels[name], random) for name in labels if task in CENSORING}
    return data, train, train.assign(**spoilt), test
