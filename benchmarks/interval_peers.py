"""What else gives an interval. Each gives held-out ``NAME``, ``NAME_lower`` and ``NAME_upper`` at 90%."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupShuffleSplit

from benchmarks.peers import Peer, Predicted, _numeric
from benchmarks.sets import Set

LEVEL = 0.9
_ENDS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
_CHANCE_LEVELS = list((np.arange(200) + 0.5) / 200)
_CONFORMAL_SHARE = 0.25
# MAPIE refuses fewer than 1 / (1 - level), and each tail needs twice that.
_FEWEST_CONFORMAL_ROWS = 21


def quantile_forest(data: Set, train: pd.DataFrame, test: pd.DataFrame, cores: int) -> Predicted:
    """It also gives ``NAME_chance``, of exceeding the upper quartile of the training labels."""
    from quantile_forest import ExtraTreesQuantileRegressor

    predicted = {}
    for name in data.scored:
        rows = train[train[name].notna()]
        x, new = _numeric(rows, test, data.features)
        imputer = SimpleImputer(strategy="median").fit(x)
        x, new = imputer.transform(x), imputer.transform(new)
        forest = ExtraTreesQuantileRegressor(
            100, min_samples_leaf=5, max_samples_leaf=None, n_jobs=cores, random_state=0
        ).fit(x, rows[name])
        quantiles = forest.predict(new, quantiles=_ENDS + _CHANCE_LEVELS)
        predicted[name] = forest.predict(new, quantiles="mean")
        predicted[f"{name}_lower"], predicted[f"{name}_upper"] = quantiles[:, :2].T
        predicted[f"{name}_chance"] = (quantiles[:, 2:] > rows[name].quantile(0.75)).mean(axis=1)
    return predicted


def conformal_boosting(data: Set, train: pd.DataFrame, test: pd.DataFrame, cores: int) -> Predicted:
    """``NAME`` is the median. A response with too few labels to set some aside is NaN."""
    from mapie.regression import ConformalizedQuantileRegressor

    predicted = {}
    for name in data.scored:
        rows = train[train[name].notna()]
        x, new = _numeric(rows, test, data.features)
        y, groups = rows[name].to_numpy(float), rows.get("group", rows.index)
        found = np.full((3, len(test)), np.nan)
        share = max(_CONFORMAL_SHARE, _FEWEST_CONFORMAL_ROWS / len(y))
        if share < 0.8:
            fit, aside = next(GroupShuffleSplit(1, test_size=share, random_state=0).split(x, groups=groups))
            if len(aside) >= _FEWEST_CONFORMAL_ROWS:
                booster = HistGradientBoostingRegressor(
                    loss="quantile", min_samples_leaf=5 if len(fit) <= 200 else 20, random_state=0
                )
                model = ConformalizedQuantileRegressor(booster, confidence_level=LEVEL).fit(x[fit], y[fit])
                found[0], ends = model.conformalize(x[aside], y[aside]).predict_interval(new)
                found[1:] = np.sort(ends[:, :, 0], axis=1).T
        predicted.update(zip([name, f"{name}_lower", f"{name}_upper"], found, strict=True))
    return predicted


INTERVAL_PEERS: dict[str, Peer] = {
    "quantile-forest": quantile_forest,
    "conformal-boosting": conformal_boosting,
}
