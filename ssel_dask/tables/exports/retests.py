"""Rows of one sample, in one table or several, as one row. Its results are then replicates."""

from dataclasses import replace
from functools import cache
from shlex import quote

import numpy as np
import pandas as pd
import pyarrow as pa

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.errors import some
from ssel_dask.options import TableOptions
from ssel_dask.options.table import assignments
from ssel_dask.tables.cells.categories import level_of
from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.cells.tokens import token
from ssel_dask.tables.cells.units import without_unit
from ssel_dask.tables.cells.vocabulary import NOT_MEASURED
from ssel_dask.tables.cells.weights import read_weights
from ssel_dask.tables.columns.names import Names, entries
from ssel_dask.tables.columns.roles import all_names, set_column_of, training_rows
from ssel_dask.tables.exports.assembled import Assembled, Origin, assembled, origin_of
from ssel_dask.tables.exports.batches import pooled
from ssel_dask.tables.exports.hints import key_hint
from ssel_dask.tables.exports.repeats import weight_shares
from ssel_dask.tables.exports.sample_columns import combined, count, first_in_each, first_rows
from ssel_dask.tables.exports.units import one_unit
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import UNNAMED, Table, distinct_texts

AGREEMENT = 1e-9
"""Numbers this close, relatively, are one number written twice: spreadsheets keep 15 digits."""


def merged(tables: list[Table], keys: Ints, key: list[str], options: TableOptions) -> Table:
    """``keys`` has a code for each row of the tables, one after another."""
    names = all_names(tables)
    starts = np.cumsum([0, *map(len, tables)])
    set_column = next(filter(None, (set_column_of(table, options.set_column) for table in tables)), None)
    training = _row_classes(tables, keys, set_column) if set_column else np.ones(len(keys), bool)
    samples = combined([keys, training.astype(int)], len(keys))
    if len(tables) == 1 and count(samples) == len(samples):
        return tables[0]
    responses = set(names.matching(options.responses)).difference(key)
    like = replace(tables[0], source=some(dict.fromkeys(table.source for table in tables), 3))
    lines = np.concatenate([table.lines for table in tables])[first_rows(samples)]
    own_names = [table.index.find(names.known) for table in tables]
    weight = names.matching(entries(options.weight))
    compared = _compared(list(names.known), options).difference(key, responses, weight)
    graded = names.matching([name for name, _ in assignments(options.levels, "--levels", "")])
    weights = np.concatenate([_weights(table, weight, options) for table in tables])
    shares = weight_shares(weights, samples)
    of_table = np.repeat(np.arange(len(tables)), np.diff(starts))
    has_features = np.array([not compared.isdisjoint(own) for own in own_names])

    @cache
    def origin(name: str) -> Origin:
        if name == set_column:
            words = pa.array(np.where(training[first_rows(samples)], "train", "predict"), pa.large_string())
            every = np.arange(len(words))
            return Origin(
                Table(like.source, [name], lambda _: words, lines, like.line_word, like.marks),
                name,
                every,
                every,
            )
        pieces = [
            (start + rows, cells, own_shares)
            for table, own, start in zip(tables, own_names, starts, strict=False)
            if name in own
            for rows, cells, own_shares in [_filled(table, own[name], name)]
        ]
        places, cells, own_shares = zip(*pieces, strict=True)
        column, sources = pooled(cells, key), np.concatenate(places)
        rows = samples[sources]
        if name in responses:
            picked = _new_results(column, rows, of_table[sources], has_features, name in graded)
        elif name in weight:
            picked = first_in_each(rows, -weights[sources])
        else:
            texts, codes = distinct_texts(column.text(name))
            picked = first_in_each(rows, _are_gaps(texts)[codes])
        if name in compared:
            first = picked[np.searchsorted(rows[picked], rows)]
            again = np.flatnonzero(first != np.arange(len(rows)))
            for row in again[cells_differ(column, name, first[again], again)][:1]:
                hint = key_hint(tables[0], [own_names[0].get(each, each) for each in key], responses)
                raise column.fault(
                    name, row, _conflict(column, row, first[row], hint if len(tables) == 1 else "")
                )
        return Origin(column, name, picked, rows[picked], shares=shares[sources] * np.concatenate(own_shares))

    for name in filter(compared.__contains__, names.known):
        origin(name)
    if len(tables) > 1:
        like.findings.note("Pooled as batches", *(f"{each.source} ({len(each):,} rows)" for each in tables))
    repeated = np.count_nonzero(np.bincount(samples) > 1)
    like.findings.note("Samples whose rows were merged, by their key", *[f"{repeated:,}"] * bool(repeated))
    return assembled(like, list(names.known), lines, origin)


def set_aside(table: Table, responses: list[str]) -> tuple[Table, Table]:
    """The table without these responses, and just those. `with_results` puts them back."""
    own = set(table.index.find(responses).values())
    return table.without(own) if own else table, table.without(set(table.names) - own)


def with_results(table: Table, results: Table, options: TableOptions) -> Table:
    """Both have the same rows. Where both have a result, it was tested again."""
    if not results.names:
        return table
    earlier = set_aside(table, results.names)[1]
    # The rows were counted when their tables were merged.
    quiet = replace(earlier, findings=Findings())
    both = merged([quiet, results], np.tile(np.arange(len(table)), 2), [], options)
    names = list(all_names([table, both]).known)
    return assembled(
        table, names, table.lines, lambda name: origin_of(both if name in both.index.known else table, name)
    )


def _compared(names: list[str], options: TableOptions) -> set[str]:
    """The columns in which the rows of a sample must agree. An exported index is none."""
    index = Names(names)
    roles = [each for option in (options.group, options.smiles, options.formula) for each in entries(option)]
    used = names if options.features is None else [*index.matching(options.features), *index.matching(roles)]
    return {name for name in used if not name.startswith(UNNAMED)}.difference(index.matching(options.ignore))


def _weights(table: Table, column: list[str], options: TableOptions) -> Floats:
    for name in table.index.find(column).values():
        return read_weights(table, name, Missing(entries(options.missing)))
    return np.full(len(table), np.nan)


def _conflict(column: Table, row: int, first: int, hint: str) -> str:
    here, there = column.take(np.array([row, first])).text(name := column.names[0]).to_pylist()
    return (
        f"the key is repeated from {column.place(first)}, which has {there!r} where this has {here!r}. "
        f"If they are one sample, correct one, or add --ignore {quote(name)}. If they are two, give them "
        f"different keys, or add --key row to number the rows.{hint}"
    )


def _row_classes(tables: list[Table], keys: Ints, set_column: str) -> Mask:
    """Whether each row trains. Results in a table without the column make their sample a training one."""
    stated = np.concatenate(
        [
            training_rows(table, own[0]) if (own := table.index.like(set_column)) else np.full(len(table), -1)
            for table in tables
        ]
    )
    is_promoted = np.isin(keys, keys[stated < 0]) & ~np.isin(keys, keys[stated > 0])
    return (stated != 0) | is_promoted


def one_column(table: Table, name: str) -> Table:
    """Just that column, under this spelling."""
    own = table.index.like(name)[0]
    return Table(table.source, [name], lambda _: table.cells(own), table.lines, table.line_word, table.marks)


def _filled(table: Table, own: str, name: str) -> tuple[Ints, Table, Floats]:
    """The rows that a column fills, its cells where they were written, and their shares of weight."""
    unit_column = None
    if isinstance(table, Assembled):
        origin = table.origin(own)
        places, cells = origin.table.take(origin.picked).filled(origin.name)
        rows, own, unit_column = origin.rows[places], origin.name, origin.unit_column
        shares = origin.picked_shares[places]
    else:
        rows, cells = table.filled(own)
        shares = np.ones(len(rows))
    unit = cells.units.get(own, "")
    if unit_column:
        unit = one_unit(cells, unit_column, name, np.ones(len(cells), bool), "leave some out")
    return rows, replace(cells, names=[name], cells_at=lambda _: cells.cells(own), units={name: unit}), shares


def _new_results(column: Table, rows: Ints, tables: Ints, has_features: Mask, is_graded: bool) -> Ints:
    """In the order of their rows. A result that a later table lists again is not a replicate.

    A retest often gives the same level, so a level is listed again only in a row that repeats the features.
    """
    texts, codes = distinct_texts(column.text(column.names[0]))
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce")
    results = combined(
        [rows, pd.factorize(numbers.astype(object).where(numbers.notna(), texts))[0][codes]], len(rows)
    )
    is_new = tables == tables[first_rows(results)][results]
    if is_graded or (
        numbers.nunique() <= 2 and len({each.value for each in map(token, texts) if each.digits}) <= 2
    ):
        is_new |= ~has_features[tables]
    picked = np.flatnonzero(is_new)
    return picked[np.argsort(rows[picked], kind="stable")]


def cells_differ(table: Table, name: str, these: Ints, those: Ints) -> Mask:
    """For pairs of rows. Spelling, the last digits, gaps and a unit that one omits are no difference."""
    texts, codes = distinct_texts(table.take(np.concatenate([these, those])).text(name))
    levels = np.array([level_of(text) for text in texts], object)
    spelt = pd.Series(map(without_unit, texts), dtype=object)
    has_unit = spelt.to_numpy() != np.array(texts, object)
    numbers = pd.to_numeric(spelt.str.replace(",", ".") if table.marks == {","} else spelt, errors="coerce")
    one, other = codes.reshape(2, -1)
    values, is_gap = numbers.to_numpy(float), _are_gaps(texts)
    is_close = np.isclose(values[one], values[other], AGREEMENT, 0) & ~(has_unit[one] & has_unit[other])
    is_same = (levels[one] == levels[other]) | is_close
    return ~(is_same | is_gap[one] | is_gap[other])


def _are_gaps(texts: list[str]) -> Mask:
    return np.array([not text or level_of(text) in NOT_MEASURED for text in texts], bool)
