"""Which tables make one dataset, and how later ones add results to the samples of earlier ones."""

from collections.abc import Callable, Sequence
from shlex import quote

import numpy as np

from ssel_dask.arrays import Ints
from ssel_dask.errors import InputError, some
from ssel_dask.options import TableOptions
from ssel_dask.tables.columns.names import Names, loose, spelt_out
from ssel_dask.tables.columns.roles import ROW_NUMBER, SET_COLUMN, all_names, find_key
from ssel_dask.tables.exports.assembled import Assembled
from ssel_dask.tables.exports.batches import codes_across_batches, pooled
from ssel_dask.tables.exports.result_tables import LEFT_OUT, by_response
from ssel_dask.tables.exports.retests import cells_differ, merged, one_column
from ssel_dask.tables.exports.sample_columns import cell_codes, combined, count, holds_results
from ssel_dask.tables.exports.sharing import Round, Rounds, described_by, samples_of, share_out
from ssel_dask.tables.formats.frames import without_empty_rows
from ssel_dask.tables.formats.table import UNNAMED, Table

Named = tuple[str, Table]


def datasets_of(
    given: Sequence[Named],
    options: TableOptions,
    pool: Callable[[list[Table]], Table],
    named: Callable[[Table], list[str]],
    gained: Sequence[str],
) -> list[Named]:
    """The datasets, each under its first table's name.

    ``pool`` puts batches one after another, and ``named`` gives a table's columns that options name.
    ``gained`` are the responses that the first table will get by a join.
    """
    names, tables = [name for name, _ in given], [table for _, table in given]
    key = find_key(tables, options)
    if len(tables) == 1 and isinstance(tables[0], Assembled):
        return list(given)
    if any(len(table.index.find(key)) < len(key) for table in tables) or (len(tables) == 1 and not key):
        return list(given)
    if key:
        tables = [without_empty_rows(table, table.index.like(key[0])[0]) for table in tables]
    for place, table in enumerate(tables[1:], 1):
        asked = [*named(table), *table.index.like(options.set_column or SET_COLUMN), ROW_NUMBER]
        table = _as_results(table, Names([*all_names(tables[:place]).known, *asked, *gained]), key, options)
        tables[place] = _without_notes(table, tables[:place], asked, gained, key, options)
    codes = _key_codes(tables, key) if key else _row_codes(tables, options)
    rounds = [
        Round(name, table, _features(table, key, options), bool(table.index.matching(options.responses)), own)
        for name, table, own in zip(names, tables, codes, strict=True)
    ]
    datasets = []
    for members in _sorted_into_datasets(rounds, bool(key), options):
        tables, samples = [each.table for each in members], samples_of(members)
        is_plain = all(
            each.features == members[0].features and not isinstance(each.table, Assembled) for each in members
        )
        if len(np.unique(samples)) == len(samples) and (is_plain or len(tables) == 1):
            datasets.append((members[0].name, pool(tables)))
        else:
            datasets.append((members[0].name, merged(tables, samples, key, options)))
    return datasets


def _as_results(table: Table, known: Names, key: list[str], options: TableOptions) -> Table:
    if isinstance(table, Assembled):
        return table
    unused = [name for name in table.index.matching(options.ignore) if not known.like(name)]
    return by_response(table.without(unused), key or [ROW_NUMBER], known, options.responses, options.ignore)


def _without_notes(
    table: Table,
    earlier: list[Table],
    asked: list[str],
    gained: Sequence[str],
    key: list[str],
    options: TableOptions,
) -> Table:
    """A later round without the columns that only it has. In a dataset, those are the features."""
    own, described = _features(table, key, options), [_features(each, key, options) for each in earlier]
    new = own.difference(*described)
    extra = [name for name in table.names if loose(name) in new and name not in asked]
    if not extra or not any(described):
        return table
    responses = table.index.matching(options.responses)
    pairs = [_shared_rows(each, table, key) for each in earlier]
    adds_results = bool(responses) and not any(
        _repeats_results(each, table, rows, responses) for each, rows in zip(earlier, pairs, strict=True)
    )
    repeats_features = any(features and features <= own for features in described)
    if not (adds_results or repeats_features):
        return table
    numbers = [name for name in extra if holds_results(table, name) and count(cell_codes(table, name)) > 1]
    if not numbers:
        filled = (name for name in extra if len(table.filled_cells(name)))
        table.findings.warn(LEFT_OUT, *(f"{name} ({table.source})" for name in filled))
        return table.without(extra)
    # A dataset describes the same samples, or else brings responses of its own.
    is_known = ROW_NUMBER in table.names or _are_known(table, earlier, key)
    is_for_all = is_known and any(_are_known(each, [table], key) for each in earlier)
    has_responses = any(names.find(responses) for names in (Names(gained), *(each.index for each in earlier)))
    may_be_round = adds_results and has_responses and not is_for_all if is_known else repeats_features
    pieces = [piece for piece in table.index.split(options.features) if piece.strip("*")]
    if may_be_round and not new.intersection(map(loose, table.index.matching(pieces))):
        raise InputError(
            f"{table.source} has numbers in {some(numbers)}, which the earlier tables lack. If it only adds "
            f"samples or results, add --ignore {spelt_out(numbers)}. If they are features, name one: "
            f"--features {quote(f'*,{numbers[0]}')}."
        )
    return table


def _are_known(table: Table, others: list[Table], key: list[str]) -> bool:
    """Whether the others have all of its samples."""
    if not key:
        return any(len(each) == len(table) for each in others)
    own, *theirs = _key_codes([table, *others], key)
    return bool(np.isin(own, np.concatenate(theirs)).all())


def _shared_rows(one: Table, other: Table, key: list[str]) -> Sequence[Ints]:
    """Each table's rows for the samples that both have. Without a key, tables of one length share all."""
    if key:
        these, those = _key_codes([one, other], key)
        return np.intersect1d(these, those, return_indices=True)[1:]
    return [np.arange(len(one) if len(one) == len(other) else 0)] * 2


def _repeats_results(one: Table, other: Table, rows: Sequence[Ints], responses: list[str]) -> bool:
    """Whether the other table has results, and for the samples that they share just those of the first."""
    is_filled = {name: cell_codes(other, name)[rows[1]] >= 0 for name in responses}
    filled = [name for name in responses if is_filled[name].any()]
    return (
        bool(filled)
        and all(
            (own := one.index.like(name)) and (cell_codes(one, own[0])[rows[0]][is_filled[name]] >= 0).all()
            for name in filled
        )
        and not _differing(one, other, rows, filled)
    )


def _key_codes(tables: list[Table], key: list[str]) -> list[Ints]:
    """Rows whose key is empty are each their own sample, to be refused later."""
    columns = [
        codes_across_batches(pooled([one_column(table, name) for table in tables], key), name) for name in key
    ]
    codes, is_empty = combined(columns, len(columns[0])), np.max(columns, axis=0) < 0
    codes[is_empty] = count(codes) + np.arange(is_empty.sum())
    return np.split(codes, np.cumsum([len(table) for table in tables[:-1]]))


def _row_codes(tables: list[Table], options: TableOptions) -> list[Ints]:
    """Each row is a new sample, but results without features may cite an earlier row by its number."""
    found, rows = [], 0
    for position, table in enumerate(tables):
        codes = np.arange(len(table))
        if position and ROW_NUMBER in table.names and not tables[0].index.like(ROW_NUMBER):
            codes = combined([cell_codes(table, ROW_NUMBER)], len(table))
            numbers = table.text(ROW_NUMBER).to_pylist()
            tables[position] = table = table.without([ROW_NUMBER])
            if not _features(table, [], options):
                # A number that is no earlier row's becomes a sample that no table describes.
                found.append(np.array([int(n) - 1 if n and n.isdecimal() else -1 for n in numbers]))
                continue
        found.append(rows + codes)
        rows += count(codes)
    return found


def _features(table: Table, key: list[str], options: TableOptions) -> set[str]:
    """Batches may differ in which responses they measured, and in columns that are not used."""
    names = table.index
    unused = {*names.matching(options.ignore), *names.find(key).values()}
    if options.features is None or any(set(piece) == {"*"} for piece in names.split(options.features)):
        unused.update(names.matching(options.responses))
    used = table.names if options.features is None else names.matching(options.features)
    return {loose(name) for name in used if name not in unused and not name.startswith(UNNAMED)}


def _sorted_into_datasets(rounds: list[Round], has_key: bool, options: TableOptions) -> list[Rounds]:
    described = [each for each in rounds if each.features] or rounds
    datasets: list[Rounds] = []
    for each in described:
        is_shared = _continues_several(each, datasets, has_key, options)
        fitting = (members for members in datasets if _continues(members[0], each, has_key, options))
        members = described_by(each, datasets)[0] if is_shared else next(fitting, [])
        if each.features and not has_key:
            # Each dataset numbers its own rows, and results cite those numbers.
            each.samples = each.samples - each.samples.min() + (count(samples_of(members)) if members else 0)
        if is_shared or (has_key and _retests_others(each, members, datasets)):
            share_out(each, datasets, options.responses, has_key)
        elif members:
            members.append(each)
        else:
            datasets.append([each])
    known = list(map(samples_of, datasets))
    for each in (each for each in rounds if not each.features and len(described) < len(rounds)):
        is_known = np.array([np.isin(each.samples, samples) for samples in known])
        if not each.has_results or (not has_key and not is_known.any()):
            datasets.append([each])
            continue
        for row in np.flatnonzero(~is_known.any(axis=0))[:1]:
            raise each.table.fault(
                each.table.names[0],
                row,
                "no other table has this sample, so its features are not known. Correct its key, or add it "
                f"to {described[0].table.source}.",
            )
        if len(known) > 1:
            share_out(each, datasets[: len(known)], options.responses, has_key)
        else:
            datasets[0].append(each)
    return datasets


def _continues_several(later: Round, datasets: list[Rounds], has_key: bool, options: TableOptions) -> bool:
    """Whether it adds samples or results with the features of several datasets, as ``suggest``'s file does.

    If it only describes their samples once more, it is a dataset too.
    """
    described = described_by(later, datasets)
    firsts = [members[0] for members in described]
    if len({frozenset(first.features) for first in firsts}) < 2:
        return False
    if not has_key:
        return all(
            len(first.table) != len(later.table) and first.features != later.features for first in firsts
        )
    if not any(_are_mostly_the_same(first, later) for first in firsts):
        return True
    if later.features.difference(*(first.features for first in firsts)):
        return False
    if not np.isin(later.samples, np.concatenate(list(map(samples_of, described)))).all():
        return True
    responses = later.table.index.matching(options.responses)
    repeats = [
        _repeats_results(first.table, later.table, _shared(first, later), responses)
        for first in firsts
        if first.has_results
    ]
    return later.has_results and bool(repeats) and not any(repeats)


def _retests_others(later: Round, members: Rounds, datasets: list[Rounds]) -> bool:
    """Whether it continues one dataset, with results for known samples that another has results for too."""
    described = described_by(later, datasets)
    if not later.has_results or len(described) != 1 or described[0] is not members:
        return False
    known = np.intersect1d(later.samples, samples_of(members))
    others = (each for dataset in datasets if dataset is not members for each in dataset)
    return any(each.has_results and np.isin(known, each.samples).any() for each in others)


def _shared(one: Round, other: Round) -> Sequence[Ints]:
    return np.intersect1d(one.samples, other.samples, return_indices=True)[1:]


def _are_mostly_the_same(one: Round, other: Round) -> bool:
    return 2 * len(_shared(one, other)[0]) >= max(len(one.samples), len(other.samples))


def _continues(first: Round, later: Round, has_key: bool, options: TableOptions) -> bool:
    """Whether the later table adds samples or results to the first.

    If not, it is a dataset: it has other features, or other values of the same ones for the same samples.
    """
    is_same = later.features == first.features
    if has_key and later.features > first.features:
        return not np.isin(later.samples, first.samples).any()
    if not (is_same or (later.features < first.features and later.has_results)):
        return False
    if has_key:
        if not _are_mostly_the_same(first, later):
            return True
        rows = _shared(first, later)
        names = [name for name in later.table.names if loose(name) in later.features]
        is_view = not is_same or 2 * _differing(first.table, later.table, rows, names) > len(rows[0])
    else:
        rows, is_view = [np.arange(len(first.table))] * 2, len(first.table) == len(later.table)
    # Datasets agree on their samples' results.
    responses = later.table.index.matching(options.responses)
    return not is_view or bool(_differing(first.table, later.table, rows, responses))


def _differing(one: Table, other: Table, rows: Sequence[Ints], names: list[str]) -> int:
    """How many of these pairs of rows differ in any of the columns."""
    differs, pairs = np.zeros(len(rows[0]), bool), np.arange(len(rows[0]))
    for name in filter(one.index.like, names):
        both = pooled([one_column(one, name).take(rows[0]), one_column(other, name).take(rows[1])], ())
        differs |= cells_differ(both, name, pairs, pairs + len(pairs))
    return int(differs.sum())
