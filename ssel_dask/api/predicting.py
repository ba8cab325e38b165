"""``predict``: cutting a table into pieces, sharing them out, and putting the answers together."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssel_dask.api.answering import (
    Answered,
    Order,
    Piece,
    answer,
    answer_task,
)
from ssel_dask.api.fitted import FittedRun
from ssel_dask.api.remarks import Remarks
from ssel_dask.api.tally import RowTally
from ssel_dask.errors import SselError
from ssel_dask.events import Listener, log_event
from ssel_dask.execution import collections
from ssel_dask.execution.session import Job
from ssel_dask.options import Columns
from ssel_dask.options.checks import cluster_options
from ssel_dask.predict.question import DEFAULT_LEVEL, Question, conditions, quantile_levels
from ssel_dask.products.destination import Destination, paths_among
from ssel_dask.products.kept import with_kept_numbers
from ssel_dask.products.parts import PartsFolder
from ssel_dask.products.ranking import Ranking
from ssel_dask.products.table_files import is_parquet
from ssel_dask.store import MemoryFolder
from ssel_dask.tables import NewRows, read_new_rows
from ssel_dask.tables.columns.names import Names, match_responses
from ssel_dask.tables.formats.parquet import ParquetPart, parquet_parts, read_part
from ssel_dask.tables.given import joined_tables
from ssel_dask.urls import holds_secrets

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_A_PREDICTION, _SECONDS_A_MOLECULE = 2e-5, 4e-3
_SECONDS_THAT_REPAY_A_CLUSTER = 5
_MOLECULES_A_CHUNK = 2_000
_MOST_CHUNKS_A_PART = 4
"""A task decodes its part's whole row group, so a long table's parts are longer than a chunk."""


class PredictionJob:
    """A table and what is asked about it. Nothing is read until a result is asked for."""

    def __init__(
        self,
        run: FittedRun,
        table: Any,
        *,
        responses: Columns | None = None,
        keep: Columns | None = None,
        top: int | None = None,
        bottom: int | None = None,
        fill: bool = False,
        level: float = DEFAULT_LEVEL,
        quantiles: Sequence[float] | str = (),
        chance: Sequence[str] | str = (),
        delivery: float | None = None,
        join: Any = (),
        on: Columns | None = None,
        listener: Listener = log_event,
        client: "Client | None" = None,
        **cluster: Any,
    ) -> None:
        self._run, self._table, self._join, self._on, self._emit = run, table, join, on, listener
        self._client, self._cluster = client or run._open_client(), cluster_options(cluster)
        self._schema = schema = run.store.inputs.schema
        asked = match_responses(responses, schema.responses, "--responses")
        question = Question(
            level,
            delivery,
            fill,
            quantiles=tuple(dict.fromkeys(quantile_levels(quantiles))),
            chances=conditions(chance, schema.responses, schema.levels),
            responses=tuple(map(schema.responses.index, asked)) or None,
        )
        self._replay = run.replay(question)
        self._molecules = sum(len(encoding.notations) for encoding in schema.encodings)
        rows = self._replay.chunk_rows
        features = Names(name for encoding in schema.encodings for name in encoding.features)
        kept = [name for name in dict.fromkeys(features.split(keep)) if name not in schema.key_names]
        ranking = None if top is None and bottom is None else Ranking(top, bottom)
        self._order = Order(
            question, min(rows, _MOLECULES_A_CHUNK) if self._molecules else rows, tuple(kept), ranking
        )
        self.tally = RowTally.empty(len(schema.responses))

    def result(self, file: Destination | PartsFolder | None) -> Any:
        """Of the same kind as the table. A folder of parts is given back as a Dask dataframe."""
        if isinstance(file, PartsFolder):
            self.write(file)
            return collections.read_parts(file.folder.location)
        return self._whole(file)

    def _whole(self, file: Destination | None) -> Any:
        predictions = pd.concat(self.chunks(), ignore_index=True)
        if file:
            file.write([predictions])
        return predictions

    def chunks(self) -> Iterator[pd.DataFrame]:
        return self._chunks(self._order)

    def write(self, file: Destination | PartsFolder) -> None:
        """In memory that does not grow with the rows."""
        if isinstance(file, Destination):
            file.write(self._chunks(replace(self._order, form="parquet" if is_parquet(file.out) else "csv")))
            return
        with file.replacing():
            if ranked := list(self._chunks(replace(self._order, form=file))):
                file.write(0, ranked)

    def _chunks(self, order: Order) -> Iterator[Any]:
        chunks = (chunk for answered in self._answers(order) for chunk in self._counted(answered))
        if order.ranking:
            yield order.ranking.merged(chunks).reset_index(drop=True)
        else:
            yield from chunks
        remarks = Remarks(self._schema.responses, order.question.fill, self._emit)
        remarks.read(self.tally.summary)
        remarks.conclude(self.tally)

    def _counted(self, answered: Answered) -> list[Any]:
        self.tally.add(answered.tally)
        return answered.chunks

    def _answers(self, order: Order) -> Iterator[Answered]:
        """At home, unless the table turns out to be long enough for a cluster."""
        parts = self._parts()
        pieces: Iterator[Piece] = iter(parts or self._read(order))
        ahead: deque[Piece] = deque()
        for piece in pieces:
            ahead.append(piece)
            if len(ahead) > 1 and self._seconds(ahead) > _SECONDS_THAT_REPAY_A_CLUSTER:
                break
        is_shared = len(ahead) > 1 and self._needs_cluster(self._seconds(ahead))
        pieces = chain((ahead.popleft() for _ in range(len(ahead))), pieces)
        if not is_shared:
            yield from (answer(self._replay, self._schema, order, *each) for each in enumerate(pieces))
            return
        with self._run._runner(self._client, self._cluster, self._emit, math.inf) as runner:
            if parts and not runner.cluster.embedded and not all(list(runner.stream(_can_read, parts[:1]))):
                pieces = self._read(order)
            yield from runner.stream(answer_task, enumerate(pieces), order)

    def _needs_cluster(self, seconds: float) -> bool:
        from ssel_dask.execution.cluster import embedded_size, users_cluster_exists

        if isinstance(self._run.store.folder, MemoryFolder):
            return False
        if users_cluster_exists(self._client, self._cluster):
            return True
        workers, _ = embedded_size(self._cluster.workers, math.inf)
        return workers > 1 and (bool(self._cluster.workers) or seconds > _SECONDS_THAT_REPAY_A_CLUSTER)

    def _seconds(self, pieces: Iterable[Piece]) -> float:
        rows = sum(len(piece.keys) if isinstance(piece, NewRows) else piece.rows for piece in pieces)
        responses = len(self._order.question.asked(self._schema))
        return rows * (responses * _SECONDS_A_PREDICTION + self._molecules * _SECONDS_A_MOLECULE)

    def _read(self, order: Order) -> Iterator[NewRows]:
        chunks = read_new_rows(
            self._table,
            self._schema,
            measured=order.question.fill,
            chunk_rows=order.chunk_rows,
            keep=order.keep,
            encode=False,
            join=self._join,
            on=self._on,
            report=self.tally.summaries.append,
        )
        if (
            order.keep
            and order.form != "csv"
            and any(parquet_parts(path) is None for path in paths_among(self._table))
        ):
            return with_kept_numbers(chunks, strict=order.form != "frames")
        return chunks

    def _parts(self) -> list[ParquetPart] | None:
        """Of one Parquet table whose rows can be read apart from each other, and without a secret."""
        table = (
            self._table[0] if isinstance(self._table, list | tuple) and len(self._table) == 1 else self._table
        )
        if not isinstance(table, str | os.PathLike) or holds_secrets(os.fspath(table)):
            return None
        if len(self._schema.datasets) > 1 or joined_tables(self._join):
            return None
        parts = parquet_parts(table)
        if not parts or self._is_long(parts[0].columns):
            return None
        chunks = sum(part.rows for part in parts) // self._order.chunk_rows
        rows = self._order.chunk_rows * min(1 + chunks // 32, _MOST_CHUNKS_A_PART)
        return [piece for part in parts if part.rows for piece in part.pieces(rows)]

    def _is_long(self, columns: Iterable[str]) -> bool:
        long = self._schema.form.long
        return bool(long) and len(Names(columns).find(long)) == len(long)


def _can_read(job: Job, part: ParquetPart) -> bool:
    """Whether the workers see the table, which may be on the client's own disk."""
    with suppress(OSError, SselError):
        read_part(part.pieces(1)[0])
        return True
    return False
