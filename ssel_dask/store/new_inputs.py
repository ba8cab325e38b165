"""A run's inputs, checked and encoded, on their way into the store."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.features import FeatureMatrix
from ssel_dask.learners.foreign import Pickled
from ssel_dask.stack.censoring import Marginal
from ssel_dask.store import legacy
from ssel_dask.store.codec import pack
from ssel_dask.store.groups import Checksums, Group, Layout
from ssel_dask.store.manifest import (
    LABEL_ARRAYS,
    SPARSE_ARRAYS,
    DatasetManifest,
    Manifest,
    is_large,
    probe_rows,
)
from ssel_dask.tables import Samples, Schema

NAMES = (
    "manifest",
    "response",
    "key",
    "alias",
    "fold",
    "group",
    "weight",
    "datasets",
    *LABEL_ARRAYS,
    *legacy.NAMES,
)

_CELLS_PER_BLOCK = 2**17
_MOST_RESPONSES_PER_BLOCK = 256
_CELLS_PER_CHUNK = 2**22


@dataclass(frozen=True)
class NewInputs:
    samples: Samples
    schema: Schema
    features: list[FeatureMatrix]
    folds: Ints
    """-1 on prediction rows."""
    estimators: Pickled | None
    row_options: dict[str, str]
    marginals: list[Marginal]

    @property
    def is_large(self) -> bool:
        return is_large(*self.samples.records.shape, len(self.samples.records))

    @cached_property
    def digest(self) -> str:
        """A lone table's file name is not in it. Several tables' names are in the products."""
        samples, schema = self.samples, self.schema
        names = (
            [encoding.names for encoding in schema.encodings],
            schema.datasets * (len(schema.datasets) > 1),
        )
        digest = hashlib.sha256(
            repr((samples.key_name, samples.keys, samples.responses, names)).encode()
            + msgspec.json.encode([schema.form, schema.key_columns, schema.levels])
        )
        for array in (
            *(values for _, _, values in self._numbers()),
            *(each.rows for each in samples.datasets),
        ):
            for start in range(0, len(array), step := _chunk_length(array)):
                part = array[start : start + step]
                # NaN has many bit patterns.
                digest.update(np.ascontiguousarray(np.where(np.isnan(part), np.inf, part)).data)
        return digest.hexdigest()

    def write(self, root: Group) -> Checksums:
        root.child("datasets").commit()
        for index, name in enumerate(self.schema.datasets):
            root.child(f"datasets/{index}").commit(name=name)
        return {
            name: root.write(
                name,
                Layout(dimensions, values.shape, dtype, (_chunk_length(values), *values.shape[1:])),
                values,
            )
            for name, dimensions, values in (*self._numbers(), *self._texts())
            for dtype in [str if values.dtype == object else values.dtype]
        }

    def _numbers(self) -> Iterator[tuple[str, tuple[str, ...], np.ndarray]]:
        """Each array's name, dimensions and values."""
        samples, records, labels = self.samples, self.samples.records, self.samples.records.labels
        for index, features in enumerate(self.features):
            yield f"datasets/{index}/features", ("dataset_row", "feature"), features.dense
            if features.is_sparse.any():
                parts = features.sparse.data, features.sparse.indices, features.sparse.indptr
                for name, dimension, values in zip(
                    SPARSE_ARRAYS, ("entry", "entry", "boundary"), parts, strict=True
                ):
                    yield f"datasets/{index}/{name}", (dimension,), values
        by_row = {"fold": self.folds, "group": samples.groups, "weight": samples.weights}
        fields = records.rows, records.responses, labels.lower, labels.upper, labels.variance
        for dimension, arrays in (("row", by_row), ("record", dict(zip(LABEL_ARRAYS, fields, strict=True)))):
            yield from ((name, (dimension,), values) for name, values in arrays.items() if values is not None)

    def _texts(self) -> Iterator[tuple[str, tuple[str, ...], np.ndarray]]:
        samples = self.samples
        yield "manifest", ("manifest_byte",), np.frombuffer(pack(self._manifest()), np.uint8)
        yield "response", ("response",), np.array(samples.responses, object)
        yield "key", ("row",), np.array(samples.keys, object)
        for name, texts in (("alias", samples.aliases), ("join_text", samples.join_texts)):
            if texts:
                yield name, (f"{name}_column", "row"), np.array(list(texts.values()), object)

    def _manifest(self) -> Manifest:
        samples = self.samples
        probe = probe_rows(samples.training) if self.is_large else None
        probed = len(self.folds if probe is None else probe)
        block = min(max(_CELLS_PER_BLOCK // probed, 1), _MOST_RESPONSES_PER_BLOCK, len(samples.responses))
        datasets = [
            DatasetManifest(dataset.rows, features.is_sparse if features.is_sparse.any() else None)
            for dataset, features in zip(samples.datasets, self.features, strict=True)
        ]
        return Manifest(
            *(
                self.schema,
                samples.summary,
                len(self.folds),
                block,
                datasets,
                self.estimators,
                self.row_options,
            ),
            marginals=self.marginals,
            lines=samples.lines,
            probe=probe,
            aliases=list(samples.aliases),
            join_texts=list(samples.join_texts),
        )


def _chunk_length(array: np.ndarray) -> int:
    return max(min(_CELLS_PER_CHUNK // max(array[:1].size, 1), len(array)), 1)
