"""Reading the rows that a stored run is to predict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, nearest, some
from ssel_dask.options import Columns
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.chunks import rechunked
from ssel_dask.tables.columns.keys import read_keys
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.columns.roles import SET_COLUMN, states_row_classes, training_rows
from ssel_dask.tables.findings import Findings, sentences
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.parquet import BLOCK_CELLS
from ssel_dask.tables.formats.sources import Source, Tables, named_sources, read_blocks, read_table
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.join import join as join_parts
from ssel_dask.tables.parts import ColumnReader, Part
from ssel_dask.tables.readings import Reading
from ssel_dask.tables.samples import NewRows, Summary
from ssel_dask.tables.schema import Schema


def read_new_rows(
    tables: Tables,
    schema: Schema,
    *,
    measured: bool,
    chunk_rows: int,
    as_given: bool = False,
    join: Source | Sequence[Source] = (),
    on: Columns | None = None,
    report: Callable[[Summary], None] = lambda _: None,
) -> Iterator[NewRows]:
    """The rows in their order, ``chunk_rows`` at a time. Responses are read only if ``measured``.

    After the last row, ``report`` is told what was converted, and what a join did not match.
    """
    findings = Findings()
    sources = named_sources(tables)
    readers = [
        _Reader(schema, dataset, name, sources[name], measured, as_given, findings)
        for name, dataset in _datasets(list(sources), schema).items()
    ]
    blocks = _streamed(readers[0]) if len(readers) == 1 else iter([_joined(readers)])
    return _reporting(rechunked(blocks, chunk_rows), findings, report)


def _reporting(
    chunks: Iterator[NewRows], findings: Findings, report: Callable[[Summary], None]
) -> Iterator[NewRows]:
    yield from chunks
    report(Summary(sentences(findings.notes), sentences(findings.warnings)))


def _datasets(given: list[str], schema: Schema) -> dict[str, int]:
    """Which of the run's datasets each table is."""
    if len(schema.datasets) == 1:
        if len(given) > 1:
            raise InputError(
                f"The run has one dataset, but {len(given)} tables were given. Predict one at a time."
            )
        return {given[0]: 0}
    found = Names(schema.datasets).find(given)
    for name in given:
        if name not in found or list(found.values()).count(found[name]) > 1:
            raise InputError(
                f"The table {name!r} is not one of the run's datasets, {some(schema.datasets)}. "
                "Name each file, or each entry of a dict, after its dataset."
            )
    return {name: schema.datasets.index(found[name]) for name in given}


class _Reader:
    """Reads one dataset's new rows as its training rows were read."""

    def __init__(
        self,
        schema: Schema,
        dataset: int,
        name: str,
        source: Source,
        measured: bool,
        as_given: bool,
        findings: Findings,
    ):
        self.findings = findings
        self.schema, self.dataset, self.name, self.source = schema, dataset, name, source
        self.measured, self.as_given = measured, as_given
        self.encoding = schema.encodings[dataset]
        self.features = self.encoding.features
        self.keys = [] if schema.numbered else schema.key_names
        self.readings = {
            name: Reading("category" if name in self.encoding.one_hots else "number")
            for name in self.features
        }
        for readings in schema.readings if measured else ():
            self.readings |= {name: readings[name] for name in schema.responses if name in readings}
        self.readings |= schema.readings[dataset]
        self.columns = ColumnReader(
            Missing(schema.missing), as_given, schema.notations, readings=self.readings
        )

    def wanted(self, _: Names) -> list[str]:
        return [*self.keys, *self.features, *(self.schema.responses if self.measured else ())]

    def own_names(self, table: Table) -> dict[str, str]:
        # Even unread, a response keeps its column, so that Co is never taken for the feature CO.
        present = [name for name in self.schema.responses if self.measured or name in table.index.known]
        own = table.index.find([*self.keys, *self.features, *present])
        if absent := [name for name in self.features if name not in own]:
            spare = table.index.known.keys() - own.values()
            raise InputError(
                f"{table.source} lacks the feature column{'s' * (len(absent) > 1)} "
                f"{some(map(repr, absent))}, which the run needs.{nearest(absent[0], sorted(spare))}"
            )
        table.refuse_twins({own[name] for name in self.wanted(table.index) if name in own})
        return own

    def key_in(self, own: dict[str, str]) -> str | None:
        return next((own[name] for name in self.keys if name in own), None)

    def without_empty_rows(self, table: Table, own: dict[str, str]) -> Table:
        key = self.key_in(own)
        return table if key is None or self.as_given else without_empty_rows(table, key)

    def read(self, table: Table, own: dict[str, str], first_number: int = 1) -> tuple[Part, Floats]:
        responses = self.schema.responses if self.measured else []
        table = replace(table, findings=self.findings)
        labels = self.columns.labels(table, responses, own)
        names = {name: own[name] for name in self.features}
        features = self.columns.features(table, names)
        keys = read_keys(table, [own.get(name) for name in self.keys], first_number)
        return Part(table, keys, None, labels), self.encoding.transform(pd.DataFrame(features))


def _no_features(schema: Schema) -> list[tuple[np.ndarray, Floats]]:
    return [(np.empty(0, int), np.empty((0, len(encoding.names)))) for encoding in schema.encodings]


def _streamed(reader: _Reader) -> Iterator[NewRows]:
    done = 0
    for block in read_blocks(reader.name, reader.source, reader.wanted, reader.as_given, whole=False):
        own = reader.own_names(block)
        block = reader.without_empty_rows(block, own)
        # A narrow table still makes wide arrays when the run has many responses.
        width = len(reader.encoding.names) + len(reader.schema.responses) * reader.measured
        step = max(1000, 4 * BLOCK_CELLS // width)
        for start in range(0, max(1, len(block)), step):
            table = (
                block if len(block) <= step else block.take(np.arange(start, min(start + step, len(block))))
            )
            part, matrix = reader.read(table, own, done + 1)
            features = _no_features(reader.schema)
            features[reader.dataset] = (np.arange(len(table)), matrix)
            done += len(table)
            yield NewRows(part.keys, features, part.labels if reader.measured else None)


def _joined(readers: list[_Reader]) -> NewRows:
    schema, measured = readers[0].schema, readers[0].measured
    parts, matrices, keyless = [], [], []
    for reader in readers:
        table = read_table(reader.name, reader.source, reader.wanted, reader.as_given)
        own = reader.own_names(table)
        if reader.key_in(own) is None:
            keyless.append(table)
        part, matrix = reader.read(reader.without_empty_rows(table, own), own)
        parts.append(part)
        matrices.append(matrix)
    if 0 < len(keyless) < len(readers):
        raise keyless[0].index.unknown(schema.key_name, f"{keyless[0].source}, the key")
    # A training table may hold a key once in each row class.
    if any(len(set(part.keys)) < len(part.keys) for part in parts):
        for part in parts:
            for name in part.table.index.like(SET_COLUMN)[:1]:
                part.training = (
                    training_rows(part.table, name) if states_row_classes(part.table, name) else None
                )
    joined = join_parts(parts, [] if keyless else schema.key_names, schema.responses if measured else [])
    features = _no_features(schema)
    for reader, rows, matrix in zip(readers, joined.positions, matrices, strict=True):
        order = np.argsort(rows)
        features[reader.dataset] = (rows[order], matrix[order])
    return NewRows(joined.keys, features, joined.labels if measured else None)
