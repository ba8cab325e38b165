"""One piece of a table, predicted: read, encoded, answered and formatted. It runs in a task or at home."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ssel_dask.api.tally import RowTally
from ssel_dask.execution.session import Job, open_session
from ssel_dask.predict.question import Answer, Question, column_names
from ssel_dask.predict.replay import Replay
from ssel_dask.products.keyed import beside
from ssel_dask.products.parts import PartsFolder
from ssel_dask.products.ranking import Ranking
from ssel_dask.products.table_files import Serialised, serialised
from ssel_dask.products.wide import answer_columns
from ssel_dask.tables import NewRows, Schema, Summary, read_new_rows
from ssel_dask.tables.chemistry.toolkits import describing_on
from ssel_dask.tables.findings import sentences
from ssel_dask.tables.formats.parquet import ParquetPart
from ssel_dask.tables.new_rows import encoded

Piece = NewRows | ParquetPart
"""Rows whose features are not yet encoded, or rows that are not yet read."""


@dataclass(frozen=True)
class Order:
    """What is wanted of every piece."""

    question: Question
    chunk_rows: int
    keep: tuple[str, ...] = ()
    ranking: Ranking | None = None
    form: Literal["frames", "csv", "parquet"] | PartsFolder = "frames"


class Answered(NamedTuple):
    chunks: list[Any]
    """In the order's form. There are none if they were written as a part."""
    tally: RowTally


def answer_task(job: Job, numbered: tuple[int, Piece], order: Order) -> Answered:
    session = open_session(job)
    return answer(session.replay, session.store.inputs.schema, order, *numbered)


@describing_on(map)  # The cores are already shared out by pieces.
def answer(replay: Replay, schema: Schema, order: Order, number: int, piece: Piece) -> Answered:
    tally = RowTally.empty(len(schema.responses))
    if isinstance(piece, NewRows):
        piece = encoded(piece, schema)
        tally.summaries.append(Summary(sentences(piece.findings.notes), sentences(piece.findings.warnings)))
        chunks: Iterator[NewRows] = iter([piece])
    else:
        chunks = read_new_rows(
            piece,
            schema,
            measured=order.question.fill,
            chunk_rows=order.chunk_rows,
            keep=order.keep,
            first_number=piece.first_row,
            report=tally.summaries.append,
        )
    frames = []
    for rows in chunks:
        names = schema.key_frame(rows.keys)
        if rows.kept is not None:
            names = pd.concat([names, rows.kept.reset_index(drop=True)], axis=1)
        frames.append(predicted_frame(replay, schema, order, rows, names, tally))
    if order.ranking:
        return Answered([order.ranking.merged(frames)], tally)
    if isinstance(order.form, PartsFolder):
        order.form.write(number, frames)
        return Answered([], tally)
    return Answered([in_form(frame, order) for frame in frames], tally)


def in_form(frame: pd.DataFrame, order: Order) -> pd.DataFrame | Serialised:
    return frame if order.form == "frames" else serialised(frame, order.form == "parquet")


def predicted_frame(
    replay: Replay, schema: Schema, order: Order, rows: NewRows, names: pd.DataFrame, tally: RowTally
) -> pd.DataFrame:
    if rows.keys:
        found = replay.predict(rows, order.question)
        tally.count(rows, found)
    else:  # So a lazy result's columns are known without loading a model.
        found = Answer(
            np.empty((len(column_names(schema, order.question)), 0)), np.empty(0, object), np.empty(0)
        )
    if order.ranking:
        return order.ranking.of(schema, order.question, names, found)
    return beside(names, answer_columns(schema, order.question, found.columns.T, found.reasons))
