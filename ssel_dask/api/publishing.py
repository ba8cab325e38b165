"""Writing a finished run's tables and report, as tasks."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints
from ssel_dask.decisions.suspects import block_suspects, most_suspect, suspect_blocks
from ssel_dask.errors import some
from ssel_dask.events import Caution, FitFinished, Listener, Notice
from ssel_dask.execution.runner import Runner
from ssel_dask.execution.session import Job, open_session
from ssel_dask.fit.work import Products
from ssel_dask.products.by_rows import BY_ROWS, block_frames, row_blocks
from ssel_dask.products.catalogue import (
    DEFAULT,
    DENSE_FILES,
    PRODUCT_FILES,
    REPORT,
    TABLES,
    chosen_files,
    own_suspects,
    product_name,
)
from ssel_dask.products.far_gaps import far_gap_warnings
from ssel_dask.products.stitched import LONG_PRODUCTS, long_batches
from ssel_dask.products.table_files import write_frames, writing_table
from ssel_dask.products.verdicts import verdict_table
from ssel_dask.store import Store
from ssel_dask.store.folders import SCRATCH

_PIECES = f"{SCRATCH}/products"
_RESPONSES_PER_PIECE = 250
_SHOW_SUSPECTS = {"suspects.csv", REPORT}
_READ_BY_THE_REPORT = ("verdicts.csv", "suspects.csv", REPORT)


def products(choice: Sequence[str], refresh: bool = False) -> Products:
    """With ``refresh``, also those that are there, which would otherwise be out of date."""
    return Products(PRODUCT_FILES, partial(_end_fit, tuple(choice), refresh))


def _end_fit(choice: Sequence[str], refresh: bool, store: Store, runner: Runner, emit: Listener) -> None:
    if choice := [*choice, *(set(PRODUCT_FILES).intersection(store.folder.names()) if refresh else ())]:
        emit(Notice("Writing the tables and the report."))
    publish(store, runner, emit, choice)


def publish(
    store: Store,
    runner: Runner,
    emit: Listener,
    choice: Sequence[str],
    effects: bool = False,
) -> None:
    """Whatever shares a costly step is written by one task, and long files in pieces that are then joined."""
    files = chosen_files(store.inputs.is_large, choice)
    task, large = runner.task, store.inputs.is_large
    by_row = [file for file in files if large and product_name(file) in BY_ROWS]
    by_response = [file for file in files if product_name(file) in LONG_PRODUCTS and file not in by_row]
    together = [file for file in files if file in _READ_BY_THE_REPORT]

    blocks = suspect_blocks(store) if _SHOW_SUSPECTS.intersection(files) else []
    needed = [task(_screen, (number,), block) for number, block in enumerate(blocks)]
    beside = sorted({*files, *store.folder.names()}.intersection(PRODUCT_FILES))
    wanted = [task(_conclude, (), together, beside, effects, *(each.ref() for each in needed))]
    wanted += [
        task(_write_table, (file,), file) for file in files if file not in {*by_row, *by_response, *together}
    ]

    def in_pieces(write: Callable[..., None], names: list[str], pieces: Sequence[Any]) -> None:
        if len(pieces) == 1:
            wanted.append(task(write, (names[0],), names, pieces[0]))
            return
        parts = [
            task(write, (names[0], number), [_piece(name, number) for name in names], piece)
            for number, piece in enumerate(pieces)
        ]
        needed.extend(parts)
        wanted.extend(task(_join, (name,), name, *(part.ref() for part in parts)) for name in names)

    if by_response:
        fitted, step = store.fitted, _RESPONSES_PER_PIECE
        in_pieces(
            _write_responses, by_response, [fitted[at : at + step] for at in range(0, len(fitted), step)]
        )
    for file in by_row:
        in_pieces(_write_rows, [file], row_blocks(store, product_name(file)))
    (verdicts, cautions), *_ = runner.run(wanted, needed)
    store.folder.remove(_PIECES)

    left_out = [product_name(file) for file in DENSE_FILES if DEFAULT in choice and file not in files]
    for caution in cautions:
        emit(Caution(caution))
    emit(FitFinished(verdicts, files, left_out))


def _piece(file: str, number: int) -> str:
    return f"{_PIECES}/{number}/{file}"


def _finished_store(job: Job) -> Store:
    return open_session(job).finished_store()


def _write_table(job: Job, file: str) -> None:
    store = _finished_store(job)
    write_frames(store.folder, file, TABLES[product_name(file)](store))


def _write_responses(job: Job, keys: list[str], responses: list[int]) -> None:
    """In one pass over the responses' results."""
    store, names = _finished_store(job), [product_name(key) for key in keys]
    with ExitStack() as stack:
        writers = [stack.enter_context(writing_table(store.folder, key)) for key in keys]
        for product, batch in long_batches(store, names, responses):
            for name, writer in zip(names, writers, strict=True):
                if name == product:
                    writer.write(batch)


def _write_rows(job: Job, keys: list[str], rows: Ints) -> None:
    store = _finished_store(job)
    write_frames(store.folder, keys[0], block_frames(store, product_name(keys[0]), rows, job.trust))


def _join(job: Job, file: str, *pieces: None) -> None:
    folder = _finished_store(job).folder
    with writing_table(folder, file) as writer:
        for number in range(len(pieces)):
            with folder.reading(_piece(file, number)) as piece:
                writer.append(piece)


def _screen(job: Job, responses: Ints) -> pd.DataFrame:
    store = _finished_store(job)
    return _most_suspect(store, [block_suspects(store, responses)])


def _most_suspect(store: Store, found: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return most_suspect(found, int(store.inputs.records.counts[store.fitted].sum()))


def _conclude(
    job: Job, files: list[str], beside: list[str], effects: bool, *screened: pd.DataFrame
) -> tuple[list[dict[str, object]], list[str]]:
    """The report and the tables that it shows. Returns the verdicts, and what to warn of."""
    from ssel_dask.report import render_report

    store = _finished_store(job)
    if screened:
        own_suspects(store, partial(_most_suspect, found=screened))
    for file in files:
        if file == REPORT:
            page = render_report(store, files=beside, effects=effects, trust=effects and job.trust)
            store.folder.write(REPORT, page.encode())
        else:
            _write_table(job, file)
    verdicts = verdict_table(store).astype(object).replace({np.nan: None}).to_dict("records")
    return verdicts, [*far_gap_warnings(store), *(_likely_mistakes(store) if screened else ())]


def _likely_mistakes(store: Store) -> list[str]:
    """One wild label can decide a response's scores. These stand out in the report, and have a hint."""
    from ssel_dask.report.suspects import suspects

    found, inputs = suspects(store), store.inputs
    mistakes = [
        f"{inputs.responses[each.response]} is {each.measured:g} for {inputs.keys[each.row]} ({each.hint})"
        for each in found.listed[: found.standing_out]
        if each.hint
    ]
    said = (
        f"These values look like mistakes, which would distort the scores: {some(mistakes, 3)}. "
        "See suspects.csv. If you correct any, fit again with --overwrite."
    )
    return [said] if mistakes else []
