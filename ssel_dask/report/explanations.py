"""The effect curves that a fit can afford, and what a sample's page needs to give its reasons."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.explain import EffectCurve, Explainer
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.predict.replay import Replay
from ssel_dask.report.embedding import MEASURED_DIGITS, rounded
from ssel_dask.report.limits import limits
from ssel_dask.store import Store

_CURVES, _CANDIDATES = 8, 10
_STEPS, _FEWEST_ROWS_PER_STEP, _MOST_ROWS_PER_STEP = 10, 2, 16
# A fit's budget. Predicting a few rows for each one trained on takes a small share of the training's time.
_PREDICTED_PER_TRAINED, _FEWEST_PREDICTED, _MOST_PREDICTED = 4, 960, 2_400
_MOST_RESPONSES = 24
_ALL_SHOWN_UP_TO, _FEATURE_CELLS = 60, 200_000
_NEIGHBOURS = 5


class Effect(Struct):
    feature: int
    """Its place in `Described.features`."""
    values: Floats
    effects: Floats


class Feature(Struct):
    name: str
    kind: str
    levels: tuple[str, ...]
    values: Floats
    """On `Described.rows`."""


class Described(Struct):
    rows: Ints
    features: list[Feature]
    left_out: int
    """The number of other features."""
    neighbours: list[list[int]]
    """For each row, the nearest rows with a measured value."""


class Explanations:
    def __init__(self, store: Store, responses: Sequence[int], on_request: bool, trust: bool) -> None:
        """``responses`` have skill, and come in the order in which they get curves."""
        self._store, self.explainer = store, Explainer(store, Replay(store, trust))
        curves = self._curves(responses, on_request) if trust or not store.inputs.manifest.estimators else {}
        drawn = {curve.variable.name for own in curves.values() for curve in own}
        self._shown = [
            variable
            for place, variable in enumerate(self.explainer.variables)
            if variable.name in drawn
            or (place < _ALL_SHOWN_UP_TO and variable.kind not in ("chemical", "rest"))
        ]
        places = {variable.name: place for place, variable in enumerate(self._shown)}
        self.effects = {
            response: [
                Effect(places[c.variable.name], rounded(c.values, MEASURED_DIGITS), rounded(c.effects, 4))
                for c in own
            ]
            for response, own in curves.items()
        }

    def _curves(self, responses: Sequence[int], on_request: bool) -> dict[int, list[EffectCurve]]:
        """Unless they are asked for, within a budget of rows to predict that only the table's size sets."""
        trained = int(self._store.inputs.training.sum())
        budget = int(np.clip(_PREDICTED_PER_TRAINED * trained, _FEWEST_PREDICTED, _MOST_PREDICTED))
        wanted: dict[int, list[int]] = {}
        variables: set[int] = set()
        for response in responses if on_request else responses[:_MOST_RESPONSES]:
            leading = self.explainer.leading(response, _CANDIDATES)
            if on_request or 2 * _STEPS * _FEWEST_ROWS_PER_STEP * len(variables | {*leading}) <= budget:
                wanted[response] = leading
                variables.update(leading)
        rows = budget // (2 * _STEPS * max(len(variables), 1))
        rows = (
            _MOST_ROWS_PER_STEP
            if on_request
            else int(np.clip(rows, _FEWEST_ROWS_PER_STEP, _MOST_ROWS_PER_STEP))
        )
        return {r: curves[:_CURVES] for r, curves in self.explainer.curves(wanted, _STEPS, rows).items()}

    def described(self, ranked: Ints) -> Described:
        """The first of these rows."""
        room = min(limits(self._store.inputs).described, _FEATURE_CELLS // max(len(self._shown), 1))
        rows = np.sort(ranked[:room])
        own = self.explainer.own_rows(rows)
        x = self.explainer.side_by_side(own)[0]
        features = [
            Feature(each.name, each.kind, each.levels, rounded(each.values(x), MEASURED_DIGITS))
            for each in self._shown
        ]
        neighbours: list[list[int]] = [[] for _ in rows]
        calibrations, measured = self._store.derived(Calibrations), self._store.inputs.records.row_counts
        for dataset, (places, matrix) in enumerate(own.features):
            found = calibrations.neighbours(dataset, matrix, _NEIGHBOURS + 1) if len(places) else ()
            for place, near in zip(places.tolist(), found, strict=True):
                others = near[(near != rows[place]) & (measured[near] > 0)]
                neighbours[place] = neighbours[place] or others[:_NEIGHBOURS].tolist()
        return Described(rows, features, len(self.explainer.variables) - len(features), neighbours)
