"""What else these users could use. Each gives a held-out prediction of every scored response."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.multioutput import RegressorChain
from sklearn.preprocessing import StandardScaler

from benchmarks.sets import Set

Predicted = dict[str, np.ndarray]
Peer = Callable[[Set, pd.DataFrame, pd.DataFrame, int], Predicted]

_MOST_IMPUTER_NEIGHBOURS = 50


def _numeric(train: pd.DataFrame, test: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    both = pd.get_dummies(pd.concat([train[columns], test[columns]])).to_numpy(float)
    both = both[:, ~np.isnan(both[: len(train)]).all(axis=0)]
    return both[: len(train)], both[len(train) :]


def _one_by_one(make: Callable[[int, int], Any], with_measured: bool = False) -> Peer:
    def peer(data: Set, train: pd.DataFrame, test: pd.DataFrame, cores: int) -> Predicted:
        predicted = {}
        for name in data.scored:
            others = [other for other in data.responses if other != name and with_measured]
            rows = train[train[name].notna()]
            x, new = _numeric(rows, test, data.features + others)
            predicted[name] = make(len(rows), cores).fit(x, rows[name]).predict(new)
        return predicted

    return peer


def regressor_chain(data: Set, train: pd.DataFrame, test: pd.DataFrame, cores: int) -> Predicted:
    """It takes no gaps, so they are filled with means."""
    x, new = (pd.DataFrame(part) for part in _numeric(train, test, data.features))
    labels = train[data.scored].fillna(train[data.scored].mean())
    chain = RegressorChain(RandomForestRegressor(n_jobs=cores, random_state=0)).fit(
        x.fillna(x.mean()), labels
    )
    return dict(zip(data.scored, chain.predict(new.fillna(x.mean())).T, strict=True))


def autogluon(data: Set, train: pd.DataFrame, test: pd.DataFrame, cores: int) -> Predicted:
    from autogluon.tabular import TabularPredictor

    predicted = {}
    for name in data.scored:
        with tempfile.TemporaryDirectory() as folder:
            predictor = TabularPredictor(
                name, problem_type="regression", path=f"{folder}/models", verbosity=0
            )
            predictor.fit(train[[*data.features, name]].dropna(subset=name), num_cpus=cores)
            predicted[name] = predictor.predict(test[data.features]).to_numpy()
    return predicted


def _imputer(make: Callable[[], Any]) -> Peer:
    def peer(data: Set, train: pd.DataFrame, test: pd.DataFrame, cores: int) -> Predicted:
        others = [name for name in data.responses if name not in data.scored]
        x, new = _numeric(train, test, data.scored + others + data.features)
        scaler = StandardScaler().fit(x)
        imputer, predicted = make().fit(scaler.transform(x)), {}
        for column, name in enumerate(data.scored):
            hidden = scaler.transform(new)
            hidden[:, column] = np.nan
            predicted[name] = scaler.inverse_transform(imputer.transform(hidden))[:, column]
        return predicted

    return peer


def _iterative_imputer() -> IterativeImputer:
    return IterativeImputer(n_nearest_features=_MOST_IMPUTER_NEIGHBOURS, max_iter=5, random_state=0)


PEERS: dict[str, dict[str, Peer]] = {
    "predict": {
        "random-forest": _one_by_one(lambda _, cores: RandomForestRegressor(n_jobs=cores, random_state=0)),
        "hist-boosting": _one_by_one(lambda *_: HistGradientBoostingRegressor(random_state=0)),
        "regressor-chain": regressor_chain,
        "autogluon": autogluon,
    },
    "fill": {
        "hist-boosting": _one_by_one(
            lambda rows, _: HistGradientBoostingRegressor(
                min_samples_leaf=5 if rows <= 200 else 20, random_state=0
            ),
            with_measured=True,
        ),
        "iterative-imputer": _imputer(_iterative_imputer),
        "knn-imputer": _imputer(KNNImputer),
    },
}
