"""Reading the rows that a stored run is to predict."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from ssel_dask.arrays import Mask
from ssel_dask.errors import InputError, nearest, some
from ssel_dask.options import Columns
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.chemistry.notation import report_entries
from ssel_dask.tables.chunks import ParsedRows, rechunked
from ssel_dask.tables.columns.keys import read_keys
from ssel_dask.tables.columns.names import Names
from ssel_dask.tables.columns.roles import set_column_of, training_rows
from ssel_dask.tables.exports.batches import pooled
from ssel_dask.tables.exports.form import replay_exports
from ssel_dask.tables.exports.lookups import on_for_each
from ssel_dask.tables.exports.result_tables import ResultList, without_advice
from ssel_dask.tables.exports.scope import Flow, Scope
from ssel_dask.tables.findings import Findings, sentences
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.sources import Tables, read_blocks, read_table
from ssel_dask.tables.formats.table import Table
from ssel_dask.tables.given import Given, given_tables, joined_tables
from ssel_dask.tables.join import join as join_parts
from ssel_dask.tables.parts import ColumnReader, Part
from ssel_dask.tables.readings import Reading
from ssel_dask.tables.samples import NewRows, Summary
from ssel_dask.tables.schema import Schema

_TEXT = ("category", "date")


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
    keep: Sequence[str] = (),
    first_number: int = 1,
    encode: bool = True,
) -> Iterator[NewRows]:
    """The rows in their order, ``chunk_rows`` at a time. Responses are read only if ``measured``.

    After the last row, ``report`` is told what was converted, and what a join did not match. ``keep`` names
    input columns to carry along. Without ``encode``, each chunk must still pass through `encoded`.
    """
    seconds = joined_tables(join)
    joins = list(zip(seconds, on_for_each(on, len(seconds)), strict=True))
    readers = [
        _Reader(schema, dataset, batches, joins, measured, as_given, keep)
        for dataset, batches in _datasets(given_tables(tables), schema).items()
    ]
    blocks = _streamed(readers[0], first_number) if len(readers) == 1 else iter([_joined(readers)])

    def chunks() -> Iterator[NewRows]:
        of_encoding = []
        for rows in rechunked(blocks, chunk_rows):
            rows = encoded(rows, schema) if encode else rows
            of_encoding.append(rows.findings)
            yield rows
        findings = Findings.merged([*(reader.scope.findings for reader in readers), *of_encoding])
        report(Summary(sentences(findings.notes), sentences(findings.warnings)))

    return chunks()


def encoded(rows: NewRows, schema: Schema) -> NewRows:
    """The rows with their ``features``. This is the step that describes molecules."""
    features, findings = [], Findings()
    for encoding, (present, frame) in zip(schema.encodings, rows.frames, strict=True):
        matrix = np.empty((0, len(encoding.names)))
        if len(present):
            descriptions = {name: each.describe(frame[name]) for name, each in encoding.notations.items()}
            for name, described in descriptions.items():
                report_entries(name, described, findings)
            matrix = encoding.transform(frame, descriptions)
        features.append((present, matrix))
    return replace(rows, features=features, frames=[], findings=findings)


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
        keep: Sequence[str],
    ):
        self.schema, self.dataset, self.batches, self.joins = schema, dataset, batches, joins
        self.measured, self.as_given, self.keep = measured, as_given, keep
        self.encoding = schema.encodings[dataset]
        self.features = self.encoding.features
        self.keys = [] if schema.numbered else schema.key_names
        number, category = Reading("number"), Reading("category")
        readings = {name: category if name in self.encoding.one_hots else number for name in self.features}
        for each in schema.readings if measured else ():
            readings |= {name: each[name] for name in schema.responses if name in each}
        readings |= schema.readings[dataset]
        self.notations = {name: notation.kind for name, notation in self.encoding.notations.items()}
        missing = Missing(schema.missing, schema.form.side_columns.codes)
        self.columns = ColumnReader(missing, as_given, self.notations, readings=readings)
        self.scope = Scope(
            is_new=True,
            missing=missing,
            key=self.keys,
            responses=schema.responses,
            features=self.features,
            ignored=schema.form.side_columns.ignored,
            notations=list(self.notations),
            reads_responses=measured,
        )

    def tables(self, whole: bool) -> Iterator[Table]:
        """Blocks with a row for each sample, and just one if ``whole``."""
        form = self.schema.form
        blocks: Iterable[Table] = (
            block
            for each in self.batches
            for block in read_blocks(
                each.label, each.source, self.wanted, self.as_given, whole, form.transposed
            )
        )
        if self.as_given:
            return iter(blocks)
        seconds = [(read_table(each.label, each.source, self.wanted, False), on) for each, on in self.joins]
        blocks = self._by_response(iter(blocks)) if self.measured and not self.keep else blocks
        blocks = [pooled(list(blocks), self.keys)] if whole else blocks
        # Of several datasets, a joined table may belong to just one.
        return replay_exports(form, blocks, seconds, replace(self.scope, must_join=not whole))

    def _by_response(self, blocks: Iterator[Table]) -> Iterator[Table]:
        """Lists of results, such as the file that ``suggest`` wrote, with a row for each sample."""
        for block in blocks:
            if not self._result_list(block):
                yield block
                continue
            # A sample's lines may lie in several blocks.
            rest = [(each, self._result_list(each)) for each in chain([block], blocks)]
            listed = self._result_list(pooled([each for each, is_list in rest if is_list], self.keys))
            assert listed
            listed.table.findings.warn("Left out, since the run has no such response", *listed.unknown)
            yield self._with_sides_read(listed).widened(is_new=True)
            yield from (each for each, is_list in rest if not is_list)

    def _with_sides_read(self, listed: ResultList) -> ResultList:
        """Its qualifiers, limits and errors describe lines, so they are read before it is widened."""
        form = self.schema.form
        sides = listed.table.index.find(side.column for side in form.side_columns.sides)
        table = listed.marked(sides.values())
        ((_, table),) = form.side_columns.apply(Flow([("", table)], []), self.scope, form.widening).tables
        others = [name for name in listed.others if name in table.index.known]
        return replace(listed, table=replace(table, listed=[]), others=others)

    def _result_list(self, table: Table) -> ResultList | None:
        schema = self.schema
        if table.index.find(schema.responses) or schema.form.widening.columns_in(table):
            return None
        joined_on = (each.split("=")[0] for on in schema.form.joins for each in on)
        known = Names([*self.features, *joined_on, *filter(None, [schema.group])])
        table = without_advice(table, known, schema.responses)
        listed = ResultList.of(table, schema.key_names, known, schema.responses)
        return listed if listed and listed.candidates else None

    def wanted(self, _: Names) -> list[str]:
        form = self.schema.form
        # A long table's header must outscore its rows, which each hold the name of an analyte.
        exported = [*form.long, *(side for on in form.joins for each in on for side in each.split("="))]
        return [
            *self.keys,
            *self.features,
            *(self.schema.responses if self.measured else ()),
            *exported,
            *self.keep,
        ]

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

    def read(self, table: Table, own: dict[str, str], first_number: int = 1) -> tuple[Part, ParsedRows]:
        responses = self.schema.responses if self.measured else []
        records = self.columns.records(table, responses, own)
        if len(self.schema.datasets) == 1 and not self.as_given:
            absent = [name for name in responses if name not in own]
            table.findings.note("Responses that the table has no column for, taken as not measured", *absent)
        features = self.columns.new_features(table, {name: own[name] for name in self.features})
        frames = [(np.empty(0, int), pd.DataFrame()) for _ in self.schema.datasets]
        frames[self.dataset] = (np.arange(len(table)), features)
        keys = read_keys(table, [own.get(name) for name in self.keys], first_number)
        block = ParsedRows(keys, self.keyed(keys, own), frames, records if self.measured else None)
        if self.keep:
            block.columns["kept"] = _as_written(table, table.index.find(self.keep))
        if self.measured:
            texts = {name: own[name] for name in self.features if self.columns.readings[name].kind in _TEXT}
            block.columns["given"] = features.assign(**_as_written(table, texts))[self.features]
            for name in table.index.like(self.schema.group)[:1] if self.schema.group else ():
                block.columns["groups"] = pd.DataFrame({"group": table.text(name).fill_null("").to_pylist()})
        return Part(table, keys, None, records), block


def _as_written(table: Table, own_names: dict[str, str]) -> pd.DataFrame:
    """Typed cells as they are, and the others as text."""
    columns = {
        name: cells if isinstance(cells, np.ndarray) else pd.array(table.text(own).to_pylist(), "string")
        for name, own in own_names.items()
        for cells in [table.cells(own)]
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))


def _require_kept(keep: Sequence[str], tables: list[Table]) -> None:
    for name in keep:
        if not any(table.index.like(name) for table in tables):
            raise tables[0].index.unknown(name, f"{tables[0].source}, --keep")


def _streamed(reader: _Reader, first_number: int) -> Iterator[ParsedRows]:
    for table in reader.tables(whole=False):
        _require_kept(reader.keep, [table])
        own = reader.own_names(table)
        block = reader.read(reader.without_empty_rows(table, own), own, first_number)[1]
        first_number += len(block.keys)
        yield block


def _joined(readers: list[_Reader]) -> ParsedRows:
    schema, measured = readers[0].schema, readers[0].measured
    parts, blocks, keyless = [], [], []
    for reader in readers:
        (table,) = reader.tables(whole=True)
        own = reader.own_names(table)
        if reader.key_in(own) is None:
            keyless.append(table)
        part, block = reader.read(reader.without_empty_rows(table, own), own)
        parts.append(part)
        blocks.append(block)
    _require_kept(reader.keep, [part.table for part in parts])
    if 0 < len(keyless) < len(readers):
        raise keyless[0].index.unknown(schema.key_name, f"{keyless[0].source}, the key")
    # A training table may hold a key once in each row class.
    if any(len(set(part.keys)) < len(part.keys) for part in parts):
        for part in parts:
            if name := set_column_of(part.table, None):
                part.training = training_rows(part.table, name)
    joined = join_parts(parts, [] if keyless else schema.key_names, schema.responses if measured else [])
    records = joined.records if measured else None
    whole = ParsedRows(joined.keys, reader.keyed(joined.keys, own), list(blocks[0].frames), records)
    for reader, rows, block in zip(readers, joined.positions, blocks, strict=True):
        order = np.argsort(rows)
        whole.frames[reader.dataset] = (rows[order], block.frames[reader.dataset][1].iloc[order])
        for purpose, frame in block.columns.items():
            frame = frame.set_axis(rows).reindex(range(len(joined.keys)))
            whole.columns[purpose] = whole.columns.get(purpose, frame).combine_first(frame)
    return whole
