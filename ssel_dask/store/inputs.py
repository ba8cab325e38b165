"""A run's inputs, read piece by piece by whoever needs them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints, Mask, positions
from ssel_dask.features import FeatureMatrix
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.options.settings import Settings
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.stack.precision import can_weigh, misses
from ssel_dask.stack.target import FEWEST_LABELS, Target, constant
from ssel_dask.stages.fill.scales import plausible_range
from ssel_dask.store import legacy
from ssel_dask.store.cache import Cache
from ssel_dask.store.codec import unpack
from ssel_dask.store.formats import FORMAT
from ssel_dask.store.groups import Checksums, Group
from ssel_dask.store.manifest import LABEL_ARRAYS, SPARSE_ARRAYS, Manifest

_VIEWS_KEPT = 4


@dataclass(frozen=True)
class View:
    """The part of the table that one response's fit sees: the probe, and its measured training rows.

    The arrays in that response's stored results line up with it.
    """

    rows: Ints
    target: Target
    inputs: "Inputs"

    @cached_property
    def datasets(self) -> list[TrainingRows]:
        return self.inputs.datasets_on(self.rows)

    @cached_property
    def probed(self) -> Ints:
        """Where the probe's rows stand among its own."""
        return positions(self.inputs.probe, self.rows, ascending=True)


class Inputs:
    def __init__(
        self, root: Group, checksums: Checksums, settings: Settings, cache: Cache, format: int
    ) -> None:
        self._root, self._checksums, self._settings, self._cache = root, checksums, settings, cache
        self._format = format
        self._logged, self._floors = frozenset(settings.log), frozenset(settings.floors)
        self._datasets: list[TrainingRows] = []
        self._loading = Lock()
        self.view = lru_cache(_VIEWS_KEPT)(self._view)
        try:
            data = root.read("manifest", checksums).tobytes()
            self.manifest = unpack(data, Manifest)[0] if format == FORMAT else legacy.manifest(format, data)
        except ValueError as error:
            raise root.damage("manifest", "is missing or has changed") from error
        self.schema = self.manifest.schema
        self.responses = self.schema.responses
        self.rows = self.manifest.rows

    def _read(self, name: str) -> Any:
        """None if the run has no such array."""
        return self._root.read(name, self._checksums) if name in self._checksums else None

    # Rows.

    @cached_property
    def keys(self) -> np.ndarray:
        return self._read("key").astype(object)

    @cached_property
    def aliases(self) -> dict[str, np.ndarray]:
        """Each row's text in the columns that name samples, besides the key."""
        return self._texts("alias", self.manifest.aliases)

    @cached_property
    def join_texts(self) -> dict[str, np.ndarray]:
        """Each row's text in the columns that joins matched by, and in those of text that they added."""
        return self._texts("join_text", self.manifest.join_texts)

    def _texts(self, array: str, names: list[str]) -> dict[str, np.ndarray]:
        return dict(zip(names, self._read(array).astype(object), strict=True)) if names else {}

    @cached_property
    def folds(self) -> Ints:
        return self._read("fold")

    @cached_property
    def training(self) -> Mask:
        return self.folds >= 0

    @cached_property
    def groups(self) -> Ints | None:
        return self._read("group")

    @cached_property
    def weights(self) -> Floats | None:
        return self._read("weight")

    @cached_property
    def probe(self) -> Ints:
        """The rows on which the fit predicts every response. All of them, unless the table is large."""
        return np.arange(self.rows) if self.manifest.probe is None else self.manifest.probe

    @property
    def is_large(self) -> bool:
        return self.manifest.probe is not None

    @cached_property
    def companion_rows(self) -> Ints:
        """For each probe row, the one whose companions it takes: itself, or a training row with its key."""
        if (training := self.training[self.probe]).all():
            return np.arange(len(training))
        keys = self.keys[self.probe]
        trained = {key: row for row, key in enumerate(keys) if training[row]}
        return np.array([trained.get(key, row) for row, key in enumerate(keys)])

    # Features.

    @property
    def datasets(self) -> list[TrainingRows]:
        with self._loading:  # Threads that start together would each load a copy of the features.
            self._datasets = self._datasets or [self._dataset(i) for i in range(len(self.manifest.datasets))]
        return self._datasets

    def datasets_on(self, rows: Ints) -> list[TrainingRows]:
        """Each dataset's part of these ascending rows, numbered among them."""
        return self.datasets if len(rows) == self.rows else [dataset.on(rows) for dataset in self.datasets]

    def _dataset(self, index: int) -> TrainingRows:
        rows, is_sparse = self.manifest.datasets[index].rows, self.manifest.datasets[index].is_sparse
        features = self._read(f"datasets/{index}/features")
        if is_sparse is not None:
            parts = tuple(self._read(f"datasets/{index}/{name}") for name in SPARSE_ARRAYS)
            features = FeatureMatrix(features, csr_array(parts, (len(rows), is_sparse.sum())), is_sparse)
        groups = None if self.groups is None else self.groups[rows]
        kinds = np.asarray(self.schema.encodings[index].kinds, int)
        return TrainingRows(
            rows,
            features,
            self.schema.datasets[index],
            self.folds[rows],
            groups,
            kinds if len(kinds) else None,
        )

    @cached_property
    def feature_sources(self) -> list[tuple[np.ndarray, Ints]]:
        """For each dataset: its input columns' names, and which of them each encoded column comes from."""
        sources = (np.array(encoding.sources, dtype=object) for encoding in self.schema.encodings)
        return [np.unique(names, return_inverse=True) for names in sources]

    # Labels.

    @cached_property
    def records(self) -> LabelRecords:
        """With whatever was measured on prediction rows."""
        if self._format < FORMAT:
            return legacy.label_records(self._format, self._read)
        rows, responses, *labels = map(self._read, LABEL_ARRAYS)
        return LabelRecords(rows, responses, Labels(*labels), (self.rows, len(self.responses)))

    @cached_property
    def training_records(self) -> LabelRecords:
        kept = self.training[self.records.rows]
        return self.records if kept.all() else self.records.where(kept)

    @property
    def label_counts(self) -> Ints:
        """On training rows."""
        return self.training_records.counts

    def labels(self, responses: Ints, rows: Ints | None = None) -> Labels:
        """(responses, rows), with whatever was measured on prediction rows."""
        return self.records.dense(rows, responses).T

    def substituted(self, records: LabelRecords) -> Floats:
        """A number for each record: the measured value, or the mean of what lies beyond the limit."""
        values = records.labels.stated
        for response in np.unique(records.responses[records.labels.censored]).tolist():
            values[records.span(response)] = self._substituted(records.column(response)[1], response)
        return values

    def substituted_lines(self, labels: Labels, responses: Ints) -> Floats:
        """`substituted`, for labels that are (responses, rows)."""
        values = labels.stated
        for line in np.flatnonzero(labels.censored.any(axis=1)):
            values[line] = self._substituted(labels[line], int(responses[line]))
        return values

    def values(self, responses: Ints, rows: Ints | None = None) -> Floats:
        return self.substituted_lines(self.labels(responses, rows), responses)

    def _substituted(self, labels: Labels, response: int) -> Floats:
        if not self.manifest.estimates_limits:
            return legacy.format_1.substituted(labels)
        return self.manifest.marginals[response].substituted(labels, self.shown_bounds(response))

    @cached_property
    def plausible(self) -> Floats:
        """(2, responses): each response's `plausible_range`."""
        values = np.split(self.substituted(self.training_records), self.training_records.starts[1:-1])
        return np.transpose(list(map(plausible_range, values)))

    @cached_property
    def largest_variances(self) -> Floats:
        """The largest that each response's training labels state, or 0."""
        records, largest = self.training_records, np.zeros(len(self.responses))
        if records.labels.variance is not None:
            np.fmax.at(largest, records.responses, records.labels.variance)
        return largest

    # Responses.

    def blocks(self) -> list[Ints]:
        """The responses that share each chunk."""
        count, size = len(self.responses), self.manifest.block
        return np.split(np.arange(count), range(size, count, size))

    @cached_property
    def logged(self) -> Mask:
        return np.array([name in self._logged for name in self.responses])

    def bounds(self, response: int) -> tuple[float, float]:
        """What the fits keep to. ssel has no default floor, so its ensembles get theirs only when shown."""
        return self._bounds(response, self._settings.ensemble == "stacked")

    def shown_bounds(self, response: int) -> tuple[float, float]:
        return self._bounds(response, True)

    def _bounds(self, response: int, floored: bool) -> tuple[float, float]:
        if floored and isinstance(family := family_of(self.schema, response), Ordinal):
            return family.bounds
        name = self.responses[response]
        low, high = self._settings.bounds.get(name, (None, None))
        floor = 0.0 if name in self._logged or (floored and name in self._floors) else -np.inf
        return floor if low is None else max(low, floor), np.inf if high is None else high

    def view_rows(self, response: int) -> Ints:
        return (
            np.union1d(self.probe, self.training_records.column(response)[0]) if self.is_large else self.probe
        )

    def target(self, response: int) -> Target:
        """It lines up with the response's `View`."""
        return self.view(response).target

    def _view(self, response: int) -> View:
        rows, (measured, own) = self.view_rows(response), self.training_records.column(response)
        places = positions(measured, rows, ascending=True)

        def laid_out(values: Floats) -> Floats:
            line = np.full(len(rows), np.nan)
            line[places] = values
            return line

        numbers, residuals = own.stated, None
        estimated: dict[tuple[str, int | None], Floats] = {}
        if own.censored.any():
            numbers = self._substituted(own, response)
            size = numbers.nbytes * (int(self.folds.max()) + 2) * len(self.manifest.datasets)
            estimated = self._cache.get(("estimated", response), lambda: ({}, size))
        if can_weigh(own.variance):
            residuals = self._cache.get(
                ("misses", response), lambda: (laid_out(self._misses(measured, numbers, own)), 8 * len(rows))
            )
        target = Target(
            self.responses[response],
            (own if self.manifest.estimates_limits else Labels.exactly(numbers)).map(laid_out),
            laid_out(numbers),
            self.bounds(response),
            bool(self.logged[response]),
            estimated,
            has_levels=isinstance(family_of(self.schema, response), Ordinal),
            row_weights=None if self.weights is None else self.weights[rows],
            misses=residuals,
        )
        return View(rows, target, self)

    def _misses(self, rows: Ints, numbers: Floats, labels: Labels) -> Floats:
        """From the dataset that has most of these rows."""
        assert labels.variance is not None
        places = [positions(rows, dataset.rows, ascending=True) for dataset in self.datasets]
        best = int(np.argmax([(each >= 0).sum() for each in places]))
        dataset, has, found = self.datasets[best], places[best] >= 0, np.full(len(rows), np.nan)
        if can_weigh(labels.variance[has]):
            found[has] = misses(
                dataset.features, places[best][has], numbers[has], labels.variance[has], dataset.kinds
            )
        return found

    def constant(self, response: int) -> float:
        """What stands in for a response with no model: its one value if it is constant, else NaN."""
        target = self.target(response)
        if (
            target.measured.sum() < FEWEST_LABELS
            or constant(labels := target.labels[target.measured]) is None
        ):
            return np.nan
        low, high = self.shown_bounds(response)
        ends = np.clip([labels.lower.max(), labels.upper.min()], low, high)
        return float(ends[np.isfinite(ends)].mean())
