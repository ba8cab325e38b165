"""A run's inputs: written once, then read piece by piece by whoever needs them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.learners.foreign import Pickled
from ssel_dask.options.settings import Settings
from ssel_dask.stack.censoring import Marginal
from ssel_dask.stack.datasets import TrainingRows
from ssel_dask.stack.target import FEWEST_LABELS, Target, constant
from ssel_dask.stages.fill.scales import plausible_range
from ssel_dask.store import legacy
from ssel_dask.store.cache import Cache
from ssel_dask.store.codec import pack, unpack
from ssel_dask.store.formats import FORMAT
from ssel_dask.store.groups import Checksums, Group, Layout
from ssel_dask.tables import Samples, Schema, Summary

_CELLS_PER_BLOCK = 2**17
_MOST_RESPONSES_PER_BLOCK = 256
_FEATURE_CELLS_PER_CHUNK = 2**22

_LABELS_PER_CHUNK = 2**20
_LABEL_ARRAYS = tuple(f"label_{field}" for field in ("row", "response", "lower", "upper", "variance"))

NAMES = ("manifest", "response", "key", "fold", "group", "weight", "datasets", *_LABEL_ARRAYS, *legacy.NAMES)


class DatasetManifest(Struct, frozen=True):
    rows: Ints


class Manifest(Struct, frozen=True):
    schema: Schema
    summary: Summary
    rows: int
    block: int
    """How many responses share a chunk."""
    datasets: list[DatasetManifest]
    estimators: Pickled | None
    """The learners option, when it holds the user's own estimators."""
    row_options: dict[str, str]
    """``group``, ``set_column`` and ``folds`` as they were given, where that was a name or a count."""
    marginals: list[Marginal] = []
    lines: Ints | None = None
    """Each row's line in its file."""


@dataclass(frozen=True)
class NewInputs:
    """Checked and encoded, and not yet written."""

    samples: Samples
    schema: Schema
    features: list[Floats]
    folds: Ints
    """-1 on prediction rows."""
    estimators: Pickled | None
    row_options: dict[str, str]
    marginals: list[Marginal]

    @cached_property
    def digest(self) -> str:
        """A lone table's file name is not in it. Several tables' names are in the products."""
        samples = self.samples
        names = [encoding.names for encoding in self.schema.encodings]
        digest = hashlib.sha256(
            repr(
                (
                    samples.key_name,
                    samples.keys,
                    samples.responses,
                    len(self.schema.datasets) > 1 and self.schema.datasets,
                    names,
                )
            ).encode()
            + msgspec.json.encode([self.schema.form, self.schema.key_columns])
        )
        groups = [] if samples.groups is None else [samples.groups]
        rows = [dataset.rows for dataset in samples.datasets]
        for array in (samples.labels.lower, samples.labels.upper, self.folds, *groups, *rows, *self.features):
            # NaN has many bit patterns.
            digest.update(np.ascontiguousarray(np.where(np.isnan(array), np.inf, array)).data)
        return digest.hexdigest()

    def write(self, root: Group) -> Checksums:
        root.child("datasets").commit()
        for index, name in enumerate(self.schema.datasets):
            root.child(f"datasets/{index}").commit(name=name)
        return {
            name: root.write(name, Layout(dimensions, values.shape, dtype, (size, *values.shape[1:])), values)
            for name, dimensions, values, size in self._arrays()
            for dtype in [str if values.dtype == object else values.dtype]
        }

    def _arrays(self) -> Iterator[tuple[str, tuple[str, ...], np.ndarray, int]]:
        """Each array's name, dimensions, values and chunk length."""
        samples, count = self.samples, len(self.folds)
        block = min(max(_CELLS_PER_BLOCK // count, 1), _MOST_RESPONSES_PER_BLOCK, len(samples.responses))
        for index, features in enumerate(self.features):
            size = min(_FEATURE_CELLS_PER_CHUNK // max(features.shape[1], 1), len(features))
            yield f"datasets/{index}/features", ("dataset_row", "feature"), features, size
        datasets = [DatasetManifest(dataset.rows) for dataset in samples.datasets]
        manifest = pack(
            Manifest(
                *(self.schema, samples.summary, count, block, datasets, self.estimators, self.row_options),
                marginals=self.marginals,
                lines=samples.lines,
            )
        )
        yield "manifest", ("manifest_byte",), np.frombuffer(manifest, np.uint8), len(manifest)
        yield "response", ("response",), np.array(samples.responses, object), len(samples.responses)
        yield "key", ("row",), np.array(samples.keys, object), count
        yield "fold", ("row",), self.folds, count
        if samples.groups is not None:
            yield "group", ("row",), samples.groups, count
        records = LabelRecords.from_dense(samples.labels)
        fields = (
            records.rows,
            records.responses,
            records.labels.lower,
            records.labels.upper,
            records.labels.variance,
        )
        for name, values in zip(_LABEL_ARRAYS, fields, strict=True):
            if values is not None:
                yield name, ("label",), values, min(len(values), _LABELS_PER_CHUNK)


def read_responses(
    group: Group, name: str, checksums: Checksums, cache: Cache, block: int, responses: Ints
) -> np.ndarray:
    """Some responses' lines of a (response, row) array. Only their chunks are read."""

    def chunk(index: int) -> np.ndarray:
        def load() -> tuple[np.ndarray, int]:
            values = group.read_chunk(name, checksums, index, 0)
            return values, values.nbytes

        return cache.get((group.path, name, index), load)

    blocks, lines = np.divmod(responses, block)
    parts = [chunk(index)[lines[blocks == index]] for index in np.unique(blocks).tolist()]
    return np.concatenate(parts)[np.argsort(np.argsort(blocks, kind="stable"))]


class Inputs:
    def __init__(
        self, root: Group, checksums: Checksums, settings: Settings, cache: Cache, format: int
    ) -> None:
        self._root, self._checksums, self._settings, self._cache = root, checksums, settings, cache
        self._format = format
        self.estimates_limits = format > 1
        """Whether a censored value is learnt and predicted as an interval, not as a fixed number."""
        self.reader = self
        self._logged, self._floors = frozenset(settings.log), frozenset(settings.floors)
        self._datasets: list[TrainingRows] = []
        self._loading = Lock()
        try:
            self.manifest = unpack(root.read("manifest", checksums).tobytes(), Manifest)[0]
        except ValueError as error:
            raise root.damage("manifest", "is missing or has changed") from error
        self.schema = self.manifest.schema
        self.responses = self.schema.responses
        self.rows = self.manifest.rows

    @cached_property
    def keys(self) -> np.ndarray:
        return self._root.read("key", self._checksums).astype(object)

    @cached_property
    def folds(self) -> Ints:
        return self._root.read("fold", self._checksums)

    @cached_property
    def training(self) -> Mask:
        return self.folds >= 0

    @cached_property
    def groups(self) -> Ints | None:
        return self._root.read("group", self._checksums) if "group" in self._checksums else None

    @cached_property
    def companion_rows(self) -> Ints:
        """The row whose companions each row takes: its own, or the training row with the same key."""
        trained = {key: row for row, key in enumerate(self.keys) if self.training[row]}
        return np.array([trained.get(key, row) for row, key in enumerate(self.keys)])

    @property
    def datasets(self) -> list[TrainingRows]:
        with self._loading:  # Threads that start together would each load a copy of the features.
            self._datasets = self._datasets or [self._dataset(i) for i in range(len(self.manifest.datasets))]
        return self._datasets

    def _dataset(self, index: int) -> TrainingRows:
        rows = self.manifest.datasets[index].rows
        return TrainingRows(
            rows=rows,
            features=self._root.read(f"datasets/{index}/features", self._checksums),
            name=self.schema.datasets[index],
            folds=self.folds[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    @cached_property
    def records(self) -> LabelRecords:
        """With whatever was measured on prediction rows."""

        def read(name: str) -> Any:
            return self._root.read(name, self._checksums) if name in self._checksums else None

        if self._format < FORMAT:
            return legacy.label_records(self._format, read)
        rows, responses, *labels = map(read, _LABEL_ARRAYS)
        return LabelRecords(rows, responses, Labels(*labels), (self.rows, len(self.responses)))

    @cached_property
    def training_records(self) -> LabelRecords:
        kept = self.training[self.records.rows]
        return self.records if kept.all() else self.records.where(kept)

    @cached_property
    def probe(self) -> Ints:
        """The rows on which the fit predicts every response. All of them, unless the table is large."""
        return np.arange(self.rows)

    @property
    def is_large(self) -> bool:
        return len(self.probe) < self.rows

    def labels(self, responses: Ints, rows: Ints | None = None) -> Labels:
        """(responses, rows), with whatever was measured on prediction rows."""
        return self.records.dense(rows, responses).T

    def stand_ins(self, labels: Labels, responses: Ints) -> Floats:
        """A number for each of these responses' labels, which are (responses, rows) of any rows."""
        values = labels.stated
        for line in np.flatnonzero(labels.censored.any(axis=1)):
            response = int(responses[line])
            values[line] = (
                self.manifest.marginals[response].stand_ins(labels[line], self.shown_bounds(response))
                if self.estimates_limits
                else legacy.format_1.substituted(labels[line])
            )
        return values

    def values(self, responses: Ints) -> Floats:
        return (
            self.stand_ins(self.labels(responses), responses) if len(responses) else np.empty((0, self.rows))
        )

    @cached_property
    def feature_sources(self) -> list[tuple[np.ndarray, Ints]]:
        """For each dataset: its input columns' names, and which of them each encoded column comes from."""
        sources = (np.array(encoding.sources, dtype=object) for encoding in self.schema.encodings)
        return [np.unique(names, return_inverse=True) for names in sources]

    @cached_property
    def plausible(self) -> Floats:
        """(2, responses, 1): each response's `plausible_range`."""
        ranges = [plausible_range(self.values(block)[:, self.training].T) for block in self.blocks()]
        return np.concatenate(ranges, axis=1)[:, :, None]

    @cached_property
    def label_counts(self) -> Ints:
        """On training rows."""
        return self.training_records.counts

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
        name = self.responses[response]
        low, high = self._settings.bounds.get(name, (None, None))
        floor = 0.0 if name in self._logged or (floored and name in self._floors) else -np.inf
        return floor if low is None else max(low, floor), np.inf if high is None else high

    def target(self, response: int) -> Target:
        only = np.array([response])
        labels = self.labels(only).only(self.training)
        values = self.stand_ins(labels, only)[0]
        learnt = labels[0] if self.estimates_limits else Labels.exactly(values)
        estimated: dict[tuple[str, int | None], Floats] = {}
        if learnt.censored.any():
            size = values.nbytes * (int(self.folds.max()) + 2) * len(self.manifest.datasets)
            estimated = self._cache.get(("estimated", response), lambda: ({}, size))
        name, logged = self.responses[response], bool(self.logged[response])
        return Target(name, learnt, values, self.bounds(response), logged, estimated)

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
