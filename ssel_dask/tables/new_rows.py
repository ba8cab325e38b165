"""Reading the rows that a stored run is to predict."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ssel_dask.arrays import Floats, Mask
from ssel_dask.errors import InputError, nearest, some
from ssel_dask.options import Columns
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.chemistry.notation import warn_of_unparsed
from ssel_dask.tables.chunks import rechunked
from ssel_dask.tables.columns.keys import read_keys
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.columns.roles import set_column_of, training_rows
from ssel_dask.tables.exports.batches import pooled
from ssel_dask.tables.exports.lookups import on_for_each
from ssel_dask.tables.exports.replay import NewExports
from ssel_dask.tables.findings import Findings, sentences
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.parquet import BLOCK_CELLS
from ssel_dask.tables.formats.sources import Tables, read_blocks, read_table
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.given import Given, given_tables, joined_tables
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
    join: Tables = (),
    on: Columns | None = None,
    report: Callable[[Summary], None] = lambda _: None,
) -> Iterator[NewRows]:
    """The rows in their order, ``chunk_rows`` at a time. Responses are read only if ``measured``.

    After the last row, ``report`` is told what was converted, and what a join did not match.
    """
    seconds = joined_tables(join)
    joins = list(zip(seconds, on_for_each(on, len(seconds)), strict=True))
    readers = [
        _Reader(schema, dataset, batches, joins, measured, as_given)
        for dataset, batches in _datasets(given_tables(tables), schema).items()
    ]
    blocks = _streamed(readers[0]) if len(readers) == 1 else iter([_joined(readers)])
    return _reporting(rechunked(blocks, chunk_rows), readers, report)


def _reporting(
    chunks: Iterator[NewRows], readers: list["_Reader"], report: Callable[[Summary], None]
) -> Iterator[NewRows]:
    yield from chunks
    findings = Findings.merged(reader.exports.all_findings() for reader in readers)
    report(Summary(sentences(findings.notes), sentences(findings.warnings)))


def _datasets(given: list[Given], schema: Schema) -> dict[int, list[Given]]:
    """Each dataset's batches."""
    if len(schema.datasets) == 1:
        return {0: given}
    batches: dict[int, list[Given]] = {}
    for each in given:
        found = Names(schema.datasets).find([each.name])
        if not found:
            raise InputError(
                f"The table {each.name!r} is not one of the run's datasets, {some(schema.datasets)}. "
                "Name each file, or each entry of a dict, after its dataset."
            )
        batches.setdefault(schema.datasets.index(found[each.name]), []).append(each)
    return batches


class _Reader:
    """Reads one dataset's new rows as its training rows were read."""

    def __init__(
        self,
        schema: Schema,
        dataset: int,
        batches: list[Given],
        joins: list[tuple[Given, list[str]]],
        measured: bool,
        as_given: bool,
    ):
        self.schema, self.dataset, self.batches, self.joins = schema, dataset, batches, joins
        self.measured, self.as_given = measured, as_given
        self.encoding = schema.encodings[dataset]
        self.features = self.encoding.features
        self.keys = [] if schema.numbered else schema.key_names
        number, category = Reading("number"), Reading("category")
        readings = {name: category if name in self.encoding.one_hots else number for name in self.features}
        for each in schema.readings if measured else ():
            readings |= {name: each[name] for name in schema.responses if name in each}
        readings |= schema.readings[dataset]
        self.notations = {name: notation.kind for name, notation in self.encoding.notations.items()}
        missing = Missing(schema.missing)
        self.columns = ColumnReader(missing, as_given, self.notations, readings=readings)
        self.exports = NewExports(
            schema.form, self.keys, self.features, schema.responses, self.notations, missing, measured
        )

    def tables(self, whole: bool) -> Iterator[Table]:
        """Blocks with a row for each sample, and just one if ``whole``."""
        for second, on in self.joins:
            self.exports.join(read_table(second.label, second.source, self.wanted, as_given=False), on)
        blocks: Iterable[Table] = (
            block
            for each in self.batches
            for block in read_blocks(each.label, each.source, self.wanted, self.as_given, whole)
        )
        if self.as_given:
            return iter(blocks)
        # Of several datasets, a joined table may belong to just one.
        return self.exports.tables(
            [pooled(list(blocks), self.keys)] if whole else blocks, must_join=not whole
        )

    def wanted(self, _: Names) -> list[str]:
        form = self.schema.form
        # A long table's header must outscore its rows, which each hold the name of an analyte.
        exported = [*form.long, *(side for on in form.joins for each in on for side in each.split("="))]
        return [*self.keys, *self.features, *(self.schema.responses if self.measured else ()), *exported]

    def own_names(self, table: Table) -> dict[str, str]:
        # Even unread, a response keeps its column, so that Co is never taken for the feature CO.
        present = [name for name in self.schema.responses if self.measured or name in table.index.known]
        own = table.index.find([*self.keys, *self.features, *present])
        if absent := [name for name in self.features if name not in own]:
            spare = table.index.known.keys() - own.values()
            remedy = nearest(absent[0], sorted(spare))
            if len(self.joins) < len(self.schema.form.joins):
                remedy = (
                    " The run was fitted with --join. Give these rows' second table with --join FILE too."
                )
            raise InputError(
                f"{table.source} lacks the feature column{'s' * (len(absent) > 1)} "
                f"{some(map(repr, absent))}, which the run needs.{remedy}"
            )
        table.refuse_twins({own[name] for name in self.wanted(table.index) if name in own})
        return own

    def key_in(self, own: dict[str, str]) -> str | None:
        return next((own[name] for name in self.keys if name in own), None)

    def keyed(self, keys: list[str], own: dict[str, str]) -> Mask:
        is_whole = bool(self.keys) and all(name in own for name in self.keys)
        return np.array([is_whole and bool(key) for key in keys], bool)

    def without_empty_rows(self, table: Table, own: dict[str, str]) -> Table:
        key = self.key_in(own)
        return table if key is None or self.as_given else without_empty_rows(table, key)

    def read(self, table: Table, own: dict[str, str], first_number: int = 1) -> tuple[Part, Floats]:
        responses = self.schema.responses if self.measured else []
        labels = self.columns.labels(table, responses, own)
        if len(self.schema.datasets) == 1 and not self.as_given:
            absent = [name for name in responses if name not in own]
            table.findings.note("Responses that the table has no column for, taken as not measured", *absent)
        names = {name: own[name] for name in self.features}
        features = self.columns.new_features(table, names)
        warn_of_unparsed(features, self.notations, table.findings)
        keys = read_keys(table, [own.get(name) for name in self.keys], first_number)
        return Part(table, keys, None, labels), self.encoding.transform(features)


def _no_features(schema: Schema) -> list[tuple[np.ndarray, Floats]]:
    return [(np.empty(0, int), np.empty((0, len(encoding.names)))) for encoding in schema.encodings]


def _streamed(reader: _Reader) -> Iterator[NewRows]:
    done = 0
    for block in reader.tables(whole=False):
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
            labels = part.labels if reader.measured else None
            yield NewRows(part.keys, features, labels, reader.keyed(part.keys, own))


def _joined(readers: list[_Reader]) -> NewRows:
    schema, measured = readers[0].schema, readers[0].measured
    parts, matrices, keyless = [], [], []
    for reader in readers:
        (table,) = reader.tables(whole=True)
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
            if name := set_column_of(part.table, None):
                part.training = training_rows(part.table, name)
    joined = join_parts(parts, [] if keyless else schema.key_names, schema.responses if measured else [])
    features = _no_features(schema)
    for reader, rows, matrix in zip(readers, joined.positions, matrices, strict=True):
        order = np.argsort(rows)
        features[reader.dataset] = (rows[order], matrix[order])
    return NewRows(joined.keys, features, joined.labels if measured else None, reader.keyed(joined.keys, own))
