"""What turns a finished chain's estimates into distributions: calibration, new ground and dependence.

A fit stores all of it as its last stage. Whatever is not stored is worked out when it is needed.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import some
from ssel_dask.learners.models import TreeModel
from ssel_dask.predict.selection import Screens, Selection
from ssel_dask.stack.datasets import DatasetEstimates, first_available
from ssel_dask.stack.distribution import Calibration, Dependence, calibrate, calibrate_by_part, fit_dependence
from ssel_dask.stack.estimates import Estimates
from ssel_dask.stack.ground import Ground, Growth, Location, fit_ground, fit_growths
from ssel_dask.stack.seeds import derive_seed
from ssel_dask.stack.stack import certain
from ssel_dask.stack.target import Target
from ssel_dask.stages.fill.records import FillResult, concatenated
from ssel_dask.stages.fill.scales import Scales, Scores, is_skewed
from ssel_dask.stages.iteration.records import DatasetResult, Result
from ssel_dask.store import Store

GROUNDS, DEPENDENCE = "grounds", "dependence"

_MOST_A_BATCH = 64
_IMPORTANCES_AVERAGED = 64
_MOST_SCORE_CELLS = 20_000_000
# A test that screens samples is among the most measured.
_MOST_SCREENS, _MOST_SCREENED_ROWS = 64, 20_000


class DatasetCalibration(Struct, frozen=True):
    chain: Calibration
    fill: Calibration | None
    growth: Growth
    squared_error: float
    """The chain's mean, out of fold."""
    noise: TreeModel | None = None

    def noise_at(self, features: Floats) -> Floats | None:
        return self.noise.predict(features) if self.noise else None


class ResponseCalibration(Struct, frozen=True):
    datasets: dict[int, DatasetCalibration]
    selection: Selection | None = None


class Calibrations:
    def __init__(self, store: Store, last_iteration: int) -> None:
        self._store, self._last = store, last_iteration
        self._stage = store.calibration(last_iteration)
        self._worked_out: dict[int, tuple[ResponseCalibration, Floats]] = {}

    @cached_property
    def batches(self) -> list[list[int]]:
        """The responses that are calibrated together. They depend on the run alone, and so do its numbers."""
        fitted = self._store.fitted
        size = min(-(-len(fitted) // 2), _MOST_A_BATCH)
        return [fitted[start : start + size] for start in range(0, len(fitted), size)]

    def of(self, response: int) -> ResponseCalibration:
        if self._stored:
            return self._stage.model(response, ResponseCalibration)
        return self._work_out(response)[0]

    @cached_property
    def grounds(self) -> list[Ground]:
        count = len(self._store.inputs.manifest.datasets)
        return self._stage.shared(GROUNDS, list[Ground]) or [
            self._fit_ground(index) for index in range(count)
        ]

    @cached_property
    def locations(self) -> list[Location]:
        """Of the table's own rows."""
        pairs = zip(self.grounds, self._store.inputs.datasets, strict=True)
        return [ground.locate(dataset.features, dataset.folds) for ground, dataset in pairs]

    @cached_property
    def dependence(self) -> Dependence:
        stored = self._stage.shared(DEPENDENCE, Dependence)
        return stored or self.fit_dependence(lambda response: self._work_out(response)[1])

    def fit_dependence(self, scores_of: Callable[[int], Floats]) -> Dependence:
        inputs = self._store.inputs
        rows = np.flatnonzero(inputs.training)
        rows = rows[:: -(-len(inputs.responses) * len(rows) // _MOST_SCORE_CELLS)]
        scores = np.full((len(inputs.responses), len(rows)), np.nan)
        for response in self._store.fitted:
            scores[response] = scores_of(response)[rows]
        return fit_dependence(scores)

    def fit_batch(self, responses: Sequence[int]) -> dict[int, tuple[ResponseCalibration, Floats]]:
        """Each response's calibration, and the normal scores of its labels out of fold."""
        return {
            response: (replace(calibration, selection=self._fit_selection(response)), scores)
            for response, (calibration, scores) in self._calibrate_batch(responses).items()
        }

    def selection(self, response: int) -> Selection | None:
        """It moves the fills, so a run that was stored without one keeps its values."""
        return self.of(response).selection if self._stored else None

    def warnings(self) -> list[str]:
        """About the responses that were measured only on chosen samples."""
        names = self._store.inputs.responses
        found = [each for response in self._store.fitted if (each := self.selection(response))]
        if not found:
            return []
        differing = (
            f"{names[own]} ({'lower' if each.by_value.sign > 0 else 'higher'} where it is missing, "
            f"judging by {names[others[0]] if others else 'the features'})"
            for each in found
            for own, *others in [each.responses.tolist()]
        )
        return [
            f"Measured only on selected samples, it seems: {some(differing)}. Such fills are shifted and "
            "their intervals widened, within the bounds. The verdicts, and predictions from features alone, "
            "hold only for samples like the measured ones. Measure a few of the others at random."
        ]

    def _calibrate_batch(self, responses: Sequence[int]) -> dict[int, tuple[ResponseCalibration, Floats]]:
        store, inputs = self._store, self._store.inputs
        results = {response: store.stitched(response, self._last) for response in responses}
        targets = {response: inputs.target(response) for response in responses}
        growths = [self._fit_growths(index, results, targets) for index in range(len(inputs.datasets))]
        found = {}
        for response, result in results.items():
            fills = self._fill_trials(response)
            parts = {
                fit.dataset: self._calibrate(
                    response, targets[response], fit, fills, growths[fit.dataset][response]
                )
                for fit in result.datasets
            }
            scores = first_available(
                inputs.rows, ((inputs.datasets[index].rows, part[1]) for index, part in parts.items())
            )
            found[response] = ResponseCalibration({index: part[0] for index, part in parts.items()}), scores
        return found

    @cached_property
    def _stored(self) -> bool:
        return self._stage.committed

    def _work_out(self, response: int) -> tuple[ResponseCalibration, Floats]:
        if response not in self._worked_out:
            self._worked_out |= self._calibrate_batch(
                next(batch for batch in self.batches if response in batch)
            )
        return self._worked_out[response]

    @cached_property
    def _screened_rows(self) -> Ints:
        rows = np.flatnonzero(self._store.inputs.training)
        return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_SCREENED_ROWS])

    @cached_property
    def _screens(self) -> Screens:
        inputs, fitted, rows = self._store.inputs, np.array(self._store.fitted), self._screened_rows
        responses = np.sort(fitted[np.argsort(-inputs.label_counts[fitted], kind="stable")[:_MOST_SCREENS]])
        values = inputs.values(responses).T[rows]
        predicted = self._store.stitched_predictions(responses, self._last).T[rows]
        scores = Scores.of(Scales.of(values, is_skewed(values) | inputs.logged[responses]), values, predicted)
        return Screens(responses, scores, None if inputs.groups is None else inputs.groups[rows])

    def _fit_selection(self, response: int) -> Selection | None:
        store, rows = self._store, self._screened_rows
        if not store.settings.fill or store.inputs.label_counts[response] == store.inputs.training.sum():
            return None
        target, bounds = store.inputs.target(response), store.inputs.shown_bounds(response)
        screened = Target(target.name, target.labels[rows], target.values[rows], bounds, target.log)
        predicted = store.stitched_predictions(np.array([response]), self._last)[0, rows]
        return self._screens.selection(response, screened, predicted)

    def _importances(self, response: int, index: int) -> Floats | None:
        fits = self._store.iteration(0).result(response, Result).datasets
        return next((fit.feature_importances for fit in fits if fit.dataset == index), None)

    def _fit_ground(self, index: int) -> Ground:
        store, schema = self._store, self._store.inputs.schema
        dataset, encoding = store.inputs.datasets[index], schema.encodings[index]
        sample = store.fitted[:: -(-len(store.fitted) // _IMPORTANCES_AVERAGED)]
        known = [each for response in sample if (each := self._importances(response, index)) is not None]
        return fit_ground(
            dataset.features,
            dataset.folds,
            dataset.groups,
            encoding.sources,
            {name for name, reading in schema.readings[index].items() if reading.kind == "date"},
            np.mean(known, axis=0) if known else None,
            derive_seed(store.settings.seed, "ground"),
            pooled={name for name, one_hot in encoding.one_hots.items() if one_hot.pools},
        )

    def _fit_growths(
        self, index: int, results: dict[int, Result], targets: dict[int, Target]
    ) -> dict[int, Growth]:
        dataset = self._store.inputs.datasets[index]
        fits = {r: fit for r, result in results.items() for fit in result.datasets if fit.dataset == index}
        if not fits:
            return {}
        growths = fit_growths(
            self.grounds[index],
            dataset.features,
            dataset.folds,
            dataset.groups,
            np.array([targets[response].values[dataset.rows] for response in fits]),
            np.array([fit.estimates.values for fit in fits.values()]),
            [self._importances(response, index) for response in fits],
            derive_seed(self._store.settings.seed, "growth"),
        )
        return dict(zip(fits, growths, strict=True))

    def _fill_trials(self, response: int) -> dict[int, DatasetEstimates]:
        stage = self._store.fill(self._last)
        if not (self._store.settings.fill and stage.committed):
            return {}
        return {trials.dataset: trials for trials in stage.result(response, FillResult).trials}

    def _calibrate(
        self,
        response: int,
        target: Target,
        fit: DatasetResult,
        fills: dict[int, DatasetEstimates],
        growth: Growth,
    ) -> tuple[DatasetCalibration, Floats]:
        inputs = self._store.inputs
        dataset, bounds = inputs.datasets[fit.dataset], inputs.shown_bounds(response)
        labels = target.labels[dataset.rows]
        rows = np.flatnonzero(labels.measured)
        estimates = within(fit.estimates[rows], bounds)
        groups = None if dataset.groups is None else dataset.groups[rows]
        chain, noise, distribution = calibrate_by_part(
            estimates, labels[rows], groups, bounds, dataset.features[rows]
        )
        scores, deviations = np.full((2, len(labels)), np.nan)
        scores[rows], deviations[rows] = distribution.normal_scores(labels[rows]), distribution.deviation()
        fill = None
        if trials := fills.get(fit.dataset):
            tried, filled = trials.rows, trials.estimates
            if len(tried) == len(
                rows
            ):  # With no thinner copies, the chain shows how it goes with no knowledge.
                tried = np.append(tried, rows)
                filled = concatenated([filled, certain(estimates.values, np.zeros(len(rows)))])
            filled = replace(within(filled, bounds), chain_deviation=deviations[tried])
            fill = calibrate(
                filled, labels[tried], tried if dataset.groups is None else dataset.groups[tried], bounds
            )
        return DatasetCalibration(chain, fill, growth, fit.score.rmse**2, noise), scores


def within(estimates: Estimates, bounds: tuple[float, float]) -> Estimates:
    return replace(estimates, values=estimates.values.clip(*bounds))
