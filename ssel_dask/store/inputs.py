"""A run's inputs: written once, then read piece by piece by whoever needs them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.foreign import Pickled
from ssel_dask.options.settings import Settings
from ssel_dask.stack.inputs import Target, TrainingView
from ssel_dask.stack.novelty import Novelty, fit_novelty
from ssel_dask.stack.response import FEWEST_LABELS
from ssel_dask.stages.fill.response import plausible_range
from ssel_dask.store.cache import Cache
from ssel_dask.store.codec import pack, unpack
from ssel_dask.store.groups import Checksums, Group, Layout
from ssel_dask.tables import Samples, Schema, Summary

_CELLS_PER_BLOCK = 2**17
_MOST_RESPONSES_PER_BLOCK = 256
_FEATURE_CELLS_PER_CHUNK = 2**22

NAMES = ("manifest", "response", "key", "fold", "group", "label", "censored", "datasets")


class DatasetManifest(Struct, frozen=True):
    rows: Ints
    novelty: Novelty
    row_novelty: Floats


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

    @cached_property
    def digest(self) -> str:
        samples = self.samples
        names = [encoding.names for encoding in self.schema.encodings]
        digest = hashlib.sha256(
            repr((samples.key_name, samples.keys, samples.responses, self.schema.datasets, names)).encode()
        )
        groups = [] if samples.groups is None else [samples.groups]
        rows = [dataset.rows for dataset in samples.datasets]
        for array in (samples.labels.lower, samples.labels.upper, self.folds, *groups, *rows, *self.features):
            # NaN has many bit patterns.
            digest.update(np.ascontiguousarray(np.where(np.isnan(array), np.inf, array)).data)
        return digest.hexdigest()

    def write(self, root: Group, seed: int) -> Checksums:
        root.child("datasets").commit()
        for index, name in enumerate(self.schema.datasets):
            root.child(f"datasets/{index}").commit(name=name)
        return {
            name: root.write(name, Layout(dimensions, values.shape, dtype, (size, *values.shape[1:])), values)
            for name, dimensions, values, size in self._arrays(seed)
            for dtype in [str if values.dtype == object else values.dtype]
        }

    def _arrays(self, seed: int) -> Iterator[tuple[str, tuple[str, ...], np.ndarray, int]]:
        """Each array's name, dimensions, values and chunk length."""
        samples, count = self.samples, len(self.folds)
        block = min(max(_CELLS_PER_BLOCK // count, 1), _MOST_RESPONSES_PER_BLOCK, len(samples.responses))
        datasets = []
        for index, (dataset, features) in enumerate(zip(samples.datasets, self.features, strict=True)):
            datasets.append(
                DatasetManifest(dataset.rows, *fit_novelty(features, self.folds[dataset.rows], seed))
            )
            size = min(_FEATURE_CELLS_PER_CHUNK // max(features.shape[1], 1), len(features))
            yield f"datasets/{index}/features", ("dataset_row", "feature"), features, size
        manifest = pack(
            Manifest(self.schema, samples.summary, count, block, datasets, self.estimators, self.row_options)
        )
        yield "manifest", ("manifest_byte",), np.frombuffer(manifest, np.uint8), len(manifest)
        yield "response", ("response",), np.array(samples.responses, object), len(samples.responses)
        yield "key", ("row",), np.array(samples.keys, object), count
        yield "fold", ("row",), self.folds, count
        if samples.groups is not None:
            yield "group", ("row",), samples.groups, count
        yield (
            "label",
            ("response", "row"),
            np.where(np.isinf(samples.labels.lower), samples.labels.upper / 2, samples.labels.stated).T,
            block,
        )
        yield (
            "censored",
            ("response", "row"),
            (np.isinf(samples.labels.upper).astype(np.int8) - np.isinf(samples.labels.lower)).T,
            block,
        )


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
    def __init__(self, root: Group, checksums: Checksums, settings: Settings, cache: Cache) -> None:
        self._root, self._checksums, self._settings, self._cache = root, checksums, settings, cache
        self._logged = frozenset(settings.log)
        self._views: list[TrainingView] = []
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
    def views(self) -> list[TrainingView]:
        with self._loading:  # Threads that start together would each load a copy of the features.
            self._views = self._views or [self._view(index) for index in range(len(self.manifest.datasets))]
        return self._views

    def _view(self, index: int) -> TrainingView:
        dataset = self.manifest.datasets[index]
        return TrainingView(
            rows=dataset.rows,
            features=self._root.read(f"datasets/{index}/features", self._checksums),
            novelty=dataset.row_novelty,
            name=self.schema.datasets[index],
            folds=self.folds[dataset.rows],
            groups=None if self.groups is None else self.groups[dataset.rows],
        )

    def labels(self, responses: Ints) -> Floats:
        """(responses, rows), with whatever was measured on prediction rows."""
        return read_responses(
            self._root, "label", self._checksums, self._cache, self.manifest.block, responses
        )

    def censored(self, responses: Ints) -> Ints:
        block = self.manifest.block
        return read_responses(self._root, "censored", self._checksums, self._cache, block, responses)

    @cached_property
    def feature_sources(self) -> list[tuple[np.ndarray, Ints]]:
        """For each dataset: its input columns' names, and which of them each encoded column comes from."""
        sources = (np.array(encoding.sources, dtype=object) for encoding in self.schema.encodings)
        return [np.unique(names, return_inverse=True) for names in sources]

    @cached_property
    def plausible(self) -> Floats:
        """Each response's `plausible_range`."""
        ranges = [plausible_range(self.labels(block)[:, self.training]) for block in self.blocks()]
        return np.concatenate(ranges, axis=1)

    def blocks(self) -> list[Ints]:
        """The responses that share each chunk."""
        count, size = len(self.responses), self.manifest.block
        return np.split(np.arange(count), range(size, count, size))

    @cached_property
    def logged(self) -> Mask:
        return np.array([name in self._logged for name in self.responses])

    def bounds(self, response: int) -> tuple[float, float]:
        low, high = self._settings.bounds.get(self.responses[response], (None, None))
        floor = 0.0 if self.logged[response] else -np.inf
        return floor if low is None else max(low, floor), np.inf if high is None else high

    def target(self, response: int) -> Target:
        labels = np.where(self.training, self.labels(np.array([response]))[0], np.nan)
        return Target(self.responses[response], labels, self.bounds(response), bool(self.logged[response]))

    def constant(self, response: int) -> float:
        """What stands in for a response with no model: its one value if it is constant, else NaN."""
        labels = self.target(response).labels
        labels = labels[~np.isnan(labels)]
        constant = len(labels) >= FEWEST_LABELS and np.ptp(labels) == 0
        return float(np.clip(labels[0], *self.bounds(response))) if constant else np.nan
