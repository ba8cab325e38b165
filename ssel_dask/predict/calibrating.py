"""Calibrating one response from its out-of-fold estimates. Only its measured rows are read."""

from functools import cached_property
from threading import Lock

import numpy as np
from cachetools import LRUCache
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, evenly_spaced, positions
from ssel_dask.features import take_rows
from ssel_dask.stack.datasets import DatasetEstimates, TrainingRows, first_available
from ssel_dask.stack.domain import (
    Domain,
    Growth,
    Measured,
    Selection,
    Sources,
    find_selection,
    fit_domain,
    fit_growth,
)
from ssel_dask.stack.domain.selection import FEWEST_ROWS, LEAST_COVERAGE
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.family import family_of
from ssel_dask.stack.stack import certain
from ssel_dask.stack.target import Target
from ssel_dask.stack.weights import independent_rows
from ssel_dask.stages.calibration import DatasetCalibration, NormalScores, ResponseCalibration
from ssel_dask.stages.fill.records import FillResult
from ssel_dask.stages.iteration.records import DatasetResult, Result
from ssel_dask.store import Store

_IMPORTANCES_AVERAGED = 64
_MOST_SELECTORS, _MOST_COMPARED_ROWS = 16, 2_000
_MEASURED_ROWS_KEPT = 4
_LEAST_WEIGHT = 0.1
"""Of the mean. A label that counts for less shows its own noise, and not how error grows."""


class Calibrator:
    def __init__(self, store: Store, last_iteration: int, domains: list[Domain]) -> None:
        self._store, self._inputs, self._last, self._domains = store, store.inputs, last_iteration, domains
        self._measured: LRUCache[tuple[int, bytes], Measured] = LRUCache(_MEASURED_ROWS_KEPT)
        self._lock = Lock()

    def calibrate(self, response: int) -> tuple[ResponseCalibration, NormalScores]:
        view, trials = self._inputs.view(response), self._fill_trials(response)
        parts, scores = {}, []
        for fit in self._store.stitched(response, self._last).datasets:
            dataset = view.datasets[fit.dataset]
            parts[fit.dataset], own = self._on_dataset(
                response, view.target.on(dataset), dataset, fit, trials.get(fit.dataset)
            )
            scores.append((dataset.rows, own))
        merged = first_available(len(view.rows), scores)
        scored = ~np.isnan(merged)
        return (
            ResponseCalibration(parts, self._selection(response, view.rows, view.target)),
            NormalScores(view.rows[scored].astype(np.int32), merged[scored].astype(np.float32)),
        )

    def _on_dataset(
        self,
        response: int,
        target: Target,
        dataset: TrainingRows,
        fit: DatasetResult,
        trials: DatasetEstimates | None,
    ) -> tuple[DatasetCalibration, Floats]:
        family, bounds = family_of(self._inputs.schema, response), self._inputs.shown_bounds(response)
        labels, rows = target.labels, np.flatnonzero(target.measured)
        estimates = within(fit.estimates[rows], bounds)

        def weights(rows: Ints) -> Floats | None:
            return None if target.weights is None else target.weights[rows]

        groups = None if dataset.groups is None else dataset.groups[rows]
        features = take_rows(dataset.features, rows)
        chain = family.calibrate(estimates, labels[rows], groups, bounds, weights(rows), features)
        distribution = chain.distribution(estimates, bounds, features)
        scores, deviations = np.full((2, len(labels)), np.nan)
        scores[rows], deviations[rows] = distribution.normal_scores(labels[rows]), distribution.deviation()

        fill, left = None, 1.0
        if trials:
            tried, filled = trials.rows, trials.estimates
            once = trials.once_each()
            errors = labels[once.rows].errors(once.estimates.values)
            left = min(
                float(np.average(errors**2, weights=weights(once.rows))) / (fit.score.rmse**2 or 1), 1.0
            )
            if len(tried) == len(rows):
                # With no thinner copies of the rows, the chain shows how it goes when nothing is measured.
                tried = np.append(tried, rows)
                filled = Estimates.concatenated([filled, certain(estimates.values, np.zeros(len(rows)))])
            filled = replace(within(filled, bounds), chain_deviation=deviations[tried])
            groups = tried if dataset.groups is None else dataset.groups[tried]
            fill = family.calibrate(filled, labels[tried], groups, bounds, weights(tried))

        return DatasetCalibration(chain, fill, self._growth(response, target, dataset, fit), left), scores

    def _growth(self, response: int, target: Target, dataset: TrainingRows, fit: DatasetResult) -> Growth:
        rows = np.flatnonzero(target.measured)
        if target.weights is not None:
            precise = rows[target.weights[rows] >= _LEAST_WEIGHT]
            rows = precise if np.ptp(dataset.folds[precise]) else rows
        return fit_growth(
            self._measured_rows(fit.dataset, dataset, rows),
            target.values[rows],
            target.labels[rows].errors(fit.estimates.values[rows]),
            fit.score.rmse**2,
            _importances(self._store, response, fit.dataset),
        )

    def _measured_rows(self, index: int, dataset: TrainingRows, rows: Ints) -> Measured:
        domain = self._domains[index]
        places = positions(dataset.positions[rows], domain.rows, ascending=True)
        with self._lock:
            if (key := (index, places.tobytes())) not in self._measured:
                self._measured[key] = Measured(domain, places, dataset.features[rows])
            return self._measured[key]

    def _fill_trials(self, response: int) -> dict[int, DatasetEstimates]:
        stage = self._store.fill(self._last)
        if not (self._store.settings.fill and stage.committed):
            return {}
        return {trials.dataset: trials for trials in stage.result(response, FillResult).trials}

    @cached_property
    def _selectors(self) -> Ints:
        """The responses that samples may have been selected by. A sparse table has none."""
        counts, fitted = self._inputs.label_counts, np.array(self._store.fitted)
        common = fitted[counts[fitted] >= LEAST_COVERAGE * self._inputs.training.sum()]
        return np.sort(common[np.argsort(-counts[common], kind="stable")[:_MOST_SELECTORS]])

    def _selection(self, response: int, rows: Ints, target: Target) -> Selection | None:
        inputs, others, measured = self._inputs, self._selectors[self._selectors != response], target.measured
        parts = [
            evenly_spaced(rows[kind], _MOST_COMPARED_ROWS)
            for kind in (measured, inputs.training[rows] & ~measured)
        ]
        if not len(others) or min(map(len, parts)) < FEWEST_ROWS:
            return None
        compared = np.union1d(*parts)
        gaps = np.isin(compared, parts[1])
        groups = None if inputs.groups is None else inputs.groups[compared]
        independent = independent_rows(gaps - gaps.mean(), groups) / len(gaps)
        variance = float(target.values[measured].var())
        return find_selection(others, inputs.values(others, compared), gaps, variance, independent)


def domain_of(store: Store, index: int) -> Domain:
    schema, dataset = store.inputs.schema, store.inputs.datasets[index]
    dates = {name for name, reading in schema.readings[index].items() if reading.kind == "date"}
    encoding = schema.encodings[index]
    sources = Sources.of(
        encoding.sources, dates, {name: each.pools for name, each in encoding.one_hots.items()}
    )
    sample = evenly_spaced(np.array(store.fitted), _IMPORTANCES_AVERAGED).tolist()
    known = [each for response in sample if (each := _importances(store, response, index)) is not None]
    return fit_domain(dataset.features, dataset.folds, sources, np.mean(known, axis=0) if known else None)


def _importances(store: Store, response: int, index: int) -> Floats | None:
    fits = store.iteration(0).result(response, Result).datasets
    return next((fit.feature_importances for fit in fits if fit.dataset == index), None)


def within(estimates: Estimates, bounds: tuple[float, float]) -> Estimates:
    return replace(estimates, values=estimates.values.clip(*bounds))
