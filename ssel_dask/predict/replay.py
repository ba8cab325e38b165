"""New rows, walked through exactly the models that the stitch depends on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.stack.inputs import View, first_available
from ssel_dask.stack.intervals import DEFAULT_LEVEL
from ssel_dask.stack.records import Prediction, ResponseModel, Result
from ssel_dask.stages.fill.response import Known, ResponseFill, implausible
from ssel_dask.store import Store
from ssel_dask.tables import NewRows

_CELLS_PER_CHUNK = 40_000_000
_CELLS_PER_RESPONSE = 12
_MOST_ROWS_PER_CHUNK = 10_000


@dataclass(frozen=True)
class Question:
    level: float = DEFAULT_LEVEL
    delivery: float | None = None
    fill: bool = False
    hide_each: bool = False
    """With ``fill``: predict measured cells too, each from the row's other values."""


@dataclass(frozen=True)
class Answer:
    """Arrays are (responses, rows)."""

    values: Floats
    lower: Floats
    upper: Floats
    extrapolating: Mask


def with_interval(store: Store, values: Floats, half_widths: Floats, responses: Sequence[int]) -> Floats:
    """(3, responses, rows): the values and their interval, within the bounds."""
    low, high = np.array([store.inputs.bounds(response) for response in responses]).T[:, :, None]
    return np.stack([values, values - half_widths, values + half_widths]).clip(low, high)


def farthest(views: Sequence[View], count: int) -> Floats:
    novelty = np.zeros(count)
    for view in views:
        novelty[view.rows] = np.maximum(novelty[view.rows], view.novelty)
    return novelty


class Replay:
    def __init__(self, store: Store, trust: bool, last_iteration: int | None = None) -> None:
        """``last_iteration`` replays the run as if it had stopped there."""
        self._store, self._trust = store, trust
        self._last = store.last_iteration if last_iteration is None else last_iteration
        self._stitch = store.stitch(self._last)

    @property
    def chunk_rows(self) -> int:
        schema = self._store.inputs.schema
        cells = _CELLS_PER_RESPONSE * len(schema.responses) + sum(4 * len(e.names) for e in schema.encodings)
        return min(max(_CELLS_PER_CHUNK // cells, 100), _MOST_ROWS_PER_CHUNK)

    def predict(self, rows: NewRows, question: Question) -> Answer:
        store, inputs, count = self._store, self._store.inputs, len(rows.keys)
        views = [
            View(positions, features, dataset.novelty.of(features))
            for (positions, features), dataset in zip(rows.features, inputs.manifest.datasets, strict=True)
        ]
        values, half_widths, usual_widths, delivered = self._chain(views, count, question)
        extrapolating = farthest(views, count) > 1
        if question.fill:
            assert rows.labels is not None
            measured = np.where(np.isinf(rows.labels.lower), rows.labels.upper / 2, rows.labels.stated)
            self._fill(views, measured.T, values, half_widths, usual_widths, question)
            extrapolating |= implausible(measured.T[store.fitted], inputs.plausible[:, store.fitted])
        values, lower, upper = with_interval(self._store, values, half_widths, range(len(values)))
        values = values if question.delivery is None else delivered
        return Answer(values, lower, upper, extrapolating)

    def _model(self, iteration: int, response: int) -> ResponseModel:
        return self._store.iteration(iteration).model(response, ResponseModel)

    @cached_property
    def _needed(self) -> list[list[int]]:
        """For each iteration, the responses that the stitch or a later model reads."""
        needed: list[set[int]] = [set() for _ in range(self._last + 1)]
        for response, iteration in self._stitch.items():
            needed[iteration].add(response)
        for iteration in range(self._last, 0, -1):
            for response in needed[iteration]:
                model = self._model(iteration, response)
                # Both sweeps give prediction rows the companions of the iteration before.
                needed[iteration - 1].update(model.companions)
                if model.carries:
                    needed[0].add(response)
        return [sorted(responses) for responses in needed]

    def _chain(self, views: Sequence[View], count: int, question: Question) -> Floats:
        """(4, responses, rows): values, half widths as asked and at the default level, and deliveries."""
        inputs = self._store.inputs
        stitched = np.full((4, len(inputs.responses), count), np.nan)
        for response in set(range(len(inputs.responses))) - set(self._stitch):
            stitched[::3, response] = inputs.constant(response)
        baseline: dict[tuple[int, int], dict[str, Floats]] = {}
        previous: dict[int, Floats] = {}
        for iteration, responses in enumerate(self._needed):
            current = {}
            for response in responses:
                model, bounds = self._model(iteration, response), inputs.bounds(response)
                companions = np.array([previous[other] for other in model.companions])
                companions = companions.reshape(len(model.companions), count).T
                ranked = []
                for fit in model.datasets:
                    if len((view := views[fit.dataset]).rows):
                        carried = baseline.get((response, fit.dataset), {})
                        ranked.append(fit.predict(view, companions[view.rows], carried, bounds, self._trust))
                        if iteration == 0:
                            baseline[response, fit.dataset] = ranked[-1].members
                current[response] = _delivered(ranked, count, 0.5, bounds)
                if self._stitch[response] == iteration:
                    stitched[:, response] = (
                        first_available(count, ((p.view.rows, p.values) for p in ranked)),
                        first_available(
                            count, ((p.view.rows, p.half_widths(question.level)) for p in ranked)
                        ),
                        first_available(count, ((p.view.rows, p.half_widths(DEFAULT_LEVEL)) for p in ranked)),
                        _delivered(ranked, count, question.delivery or 0.5, bounds),
                    )
            previous = current
        return stitched

    def _fill(
        self,
        views: Sequence[View],
        measured: Floats,
        values: Floats,
        half_widths: Floats,
        usual_widths: Floats,
        question: Question,
    ) -> None:
        """Improve ``values`` and ``half_widths`` in place, wherever the row has measured values."""
        store, chain = self._store, values.copy()
        if not question.hide_each:
            self._recall_training_rows(views, measured, chain, usual_widths)
        for response in self._stitch:
            wanted = np.isnan(measured[response]) | question.hide_each
            if not wanted.any():
                continue
            model = store.fill(self._last).model(response, ResponseFill)
            others = model.others
            known = Known(
                chain[response],
                usual_widths[response],
                chain[others],
                measured[others],
                store.inputs.logged[others],
                store.inputs.plausible[:, others],
            )
            filled, widths = model.predict(
                views, known, wanted, store.inputs.bounds(response), question.level
            )
            improved = ~np.isnan(filled)
            values[response, improved], half_widths[response, improved] = filled[improved], widths[improved]

    def _recall_training_rows(
        self, views: Sequence[View], measured: Floats, chain: Floats, half_widths: Floats
    ) -> None:
        """Give rows that were trained on their out-of-fold predictions.

        The final models reproduce such a row's labels, which would hide the residuals that fill reads.
        """
        store = self._store
        known = store.cache.get("training rows", self._training_rows)
        matches = np.array([known.get(mark, -1) for mark in _marks(views, measured)], dtype=int)
        if not (recalled := matches >= 0).any():
            return
        for response, iteration in self._stitch.items():
            result = store.iteration(iteration).result(response, Result)
            chain[response, recalled] = result.values(store.inputs.views, store.inputs.rows)[
                matches[recalled]
            ]
            widths = result.half_widths(store.inputs.views, store.inputs.rows)
            half_widths[response, recalled] = widths[matches[recalled]]

    def _training_rows(self) -> tuple[dict[bytes, int], int]:
        inputs = self._store.inputs
        marks = _marks(inputs.views, inputs.labels(np.arange(len(inputs.responses))))
        return {marks[row]: row for row in np.flatnonzero(inputs.training)[::-1].tolist()}, 120 * inputs.rows


def _delivered(ranked: Sequence[Prediction], count: int, level: float, bounds: tuple[float, float]) -> Floats:
    shifted = (
        (prediction.view.rows, prediction.values + prediction.blend.offset(level)) for prediction in ranked
    )
    return first_available(count, shifted).clip(*bounds)


def _marks(views: Sequence[View], measured: Floats) -> list[bytes]:
    """A fingerprint of each row's features and measured values."""
    digests = [hashlib.blake2b(digest_size=16) for _ in range(measured.shape[1])]
    everyone: Ints = np.arange(len(digests))
    for rows, values in [(everyone, measured.T), *((view.rows, view.features) for view in views)]:
        for row, line in zip(rows.tolist(), np.where(np.isnan(values), np.inf, values + 0.0), strict=True):
            digests[row].update(line.tobytes())
    return [digest.digest() for digest in digests]
