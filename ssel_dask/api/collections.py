"""``predict`` for a Dask dataframe and for an xarray Dataset, which each get their own kind back."""

import logging
import math
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.api.answering import Order, in_form, predicted_frame
from ssel_dask.api.fitted import FittedRun
from ssel_dask.api.predicting import PredictionJob
from ssel_dask.api.tally import RowTally
from ssel_dask.errors import InputError
from ssel_dask.execution import collections
from ssel_dask.execution.session import Job, code_identity, open_session
from ssel_dask.products.destination import Destination, paths_among
from ssel_dask.products.parts import PartsFolder
from ssel_dask.products.wide import REASON
from ssel_dask.store import MemoryFolder
from ssel_dask.store.folders import HEADER
from ssel_dask.tables import read_new_rows
from ssel_dask.tables.chemistry.toolkits import describing_on
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.given import joined_tables
from ssel_dask.urls import holds_secrets


def prediction_of(run: FittedRun, table: Any, **options: Any) -> PredictionJob:
    kind = _OfPartitions if collections.is_dask_frame(table) else PredictionJob
    return (_OfPixels if collections.is_cube(table) else kind)(run, table, **options)


class _OfCollection(PredictionJob):
    def _answers_for(self, columns: Iterable[str], keep: Sequence[str]) -> "_PartitionAnswers":
        run, names = self._run, Names(columns)
        if isinstance(run.store.folder, MemoryFolder):
            raise InputError("An estimator's run has no folder for tasks to read. Use chain_pipeline.")
        if any(map(holds_secrets, paths_among(self._join))):
            raise InputError("A signed URL cannot be sent to workers. Give join as a DataFrame.")
        if self._is_long(names.known):
            raise InputError(
                "A long table's samples may straddle partitions. Give it as a DataFrame or a file."
            )
        order = replace(self._order, keep=tuple(names.select(keep, "--keep")))
        keys = [] if self._schema.numbered else list(names.find(self._schema.key_names))
        result = run.store.header.run_id, run.store.last_iteration
        job = Job(
            uuid.uuid4().hex[:12], run.location, HEADER, code_identity(), trust=run._trust, result=result
        )
        return _PartitionAnswers(job, order, keys, self._join, self._on)


class _OfPartitions(_OfCollection):
    def _whole(self, file: Destination | None) -> Any:
        if file:
            self.write(file)
        ranking = self._order.ranking
        function = self._answers_for(map(str, self._table.columns), self._order.keep)
        return collections.map_partitions(self._table, function, ranking.narrowed if ranking else None)

    def _chunks(self, order: Order) -> Iterator[Any]:
        lazy, client = self._whole(None), self._client
        with ExitStack() as stack:
            if self._needs_cluster(0):
                client = stack.enter_context(
                    self._run._runner(client, self._cluster, self._emit, math.inf)
                ).client
            yield from chain.from_iterable(collections.each_partition(lazy, partial(_finish, order), client))


def _finish(order: Order, predictions: pd.DataFrame, number: int) -> list[Any]:
    """In a file, a partition's index is a column if it has a name of its own."""
    names = predictions.index.names
    predictions = predictions.reset_index(drop=any(name is None or name in predictions for name in names))
    if isinstance(order.form, PartsFolder):
        order.form.write(number, [predictions])
        return []
    return [in_form(predictions, order)]


class _OfPixels(_OfCollection):
    def result(self, file: Destination | PartsFolder | None) -> Any:
        cube, schema, order = self._table, self._schema, self._order
        if file or order.ranking:
            raise InputError(
                "A Dataset's predictions are a Dataset: save it with its own to_zarr or to_netcdf. "
                "For out, top or bottom, give dataset.to_dask_dataframe()."
            )
        names = Names(map(str, cube.variables))
        wanted = [name for encoding in schema.encodings for name in encoding.features]
        wanted += schema.responses if order.question.fill else ()
        wanted += schema.key_names if joined_tables(self._join) else ()
        layers = list(dict.fromkeys(names.find(wanted).values()))
        lazily = self._answers_for(layers, keep=())
        meta = lazily(pd.DataFrame({name: pd.Series(dtype=cube[name].dtype) for name in layers}))
        function = lazily if any(cube[name].chunks for name in layers) else self._at_once
        letters = max((len(level) for levels in schema.levels.values() for level in levels), default=1)
        mapped = collections.map_pixels(
            cube, layers, function, meta.drop(columns=[*lazily.keys, REASON]), letters
        )
        kept = [name for name in names.select(order.keep, "--keep") if name in cube.data_vars]
        return mapped.assign(
            {f"{name}_" if name in mapped else name: cube[name].drop_encoding() for name in kept}
        )

    def _at_once(self, pixels: pd.DataFrame) -> pd.DataFrame:
        """As any table in memory, and so on all cores if it is long."""
        flat = copy(self)
        flat._table, flat._order = _with_every_row(pixels), replace(self._order, keep=())
        predictions = pd.concat(flat.chunks(), ignore_index=True)
        _require_row_for_row(len(predictions), pixels)
        return predictions


@dataclass(frozen=True)
class _PartitionAnswers:
    """A function from a lazy table's partition to its predictions, under the same index.

    It opens the run where it is called, so it holds no models and no credentials.
    """

    job: Job
    order: Order
    keys: list[str]
    """The key's columns, as far as the table has them."""
    join: Any
    on: Any

    @describing_on(map)
    def __call__(self, partition: pd.DataFrame) -> pd.DataFrame:
        session, order = open_session(self.job), self.order
        schema = session.store.inputs.schema
        tally = RowTally.empty(len(schema.responses))
        chunks = read_new_rows(
            _with_every_row(partition),
            schema,
            measured=order.question.fill,
            chunk_rows=order.chunk_rows,
            join=self.join,
            on=self.on,
            report=tally.summaries.append,
        )
        frames = []
        for rows in chunks:
            own = partition.iloc[tally.rows : tally.rows + len(rows.keys)]
            names = schema.key_frame(rows.keys)[self.keys].set_axis(own.index)
            names = names.assign(**{name: own[name].array for name in order.keep})
            frames.append(predicted_frame(session.replay, schema, order, rows, names, tally))
        _require_row_for_row(tally.rows, partition)
        for warning in tally.summary.warnings:
            logging.getLogger("ssel_dask").warning("%s", warning)
        return order.ranking.merged(frames) if order.ranking else pd.concat(frames)


def _with_every_row(table: pd.DataFrame) -> pd.DataFrame:
    """The reader drops a row that is wholly empty."""
    return table.assign(__position__=np.arange(len(table)))


def _require_row_for_row(predicted: int, table: pd.DataFrame) -> None:
    if predicted != len(table):
        raise InputError("A Dask dataframe or a Dataset must have one row for each sample. Give a DataFrame.")
