"""Joining tables by key within a row class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints, Mask
from ssel_dask.errors import InputError
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.tables.columns.names import spelt_out
from ssel_dask.tables.exports.hints import key_hint
from ssel_dask.tables.exports.retests import AGREEMENT
from ssel_dask.tables.exports.sample_columns import first_rows
from ssel_dask.tables.parts import Part


@dataclass
class Joined:
    keys: list[str]
    positions: list[Ints]
    """For each part, where each of its rows lies among the keys."""
    records: LabelRecords
    training: Mask


def join(parts: list[Part], key: list[str], responses: list[str]) -> Joined:
    if not key and len({len(part.table) for part in parts}) > 1:
        raise InputError(
            "The tables differ in their number of rows and have no key to join them by. Name one with --key."
        )
    places: dict[tuple[str, bool | None], int] = {}
    positions = []
    for part, classes in zip(parts, _row_classes(parts), strict=True):
        rows = np.array(
            [places.setdefault(each, len(places)) for each in zip(part.keys, classes, strict=True)], int
        )
        if key:
            _check_keys(part, rows, list(part.table.index.find(key).values()), responses)
        positions.append(rows)
    records = _merged_records(parts, positions, len(places), responses)
    measured = (records.row_counts > 0).tolist()
    training = [
        any_label if stated is None else stated
        for (_, stated), any_label in zip(places, measured, strict=True)
    ]
    keys = [each for each, _ in places]
    for part, rows in zip(parts, positions, strict=True):
        if len(rows) < len(keys):
            lacking = np.delete(np.array(keys, object), rows)
            part.table.findings.warn(f"Keys that {part.table.source} lacks ({len(lacking):,})", *lacking)
    return Joined(keys, positions, records, np.array(training, bool))


def _row_classes(parts: list[Part]) -> list[list[bool | None]]:
    """Each row's stated class. A table without a set column takes it from the others."""
    if all(part.training is not None for part in parts):
        return [np.asarray(part.training).tolist() for part in parts]
    stated: dict[str, bool] = {}
    in_both = set()
    for part in parts:
        if part.training is not None:
            for key, training in zip(part.keys, part.training.tolist(), strict=True):
                if stated.setdefault(key, training) != training:
                    in_both.add(key)
    for part in parts:
        if part.training is None and (unclear := in_both.intersection(part.keys)):
            raise InputError(
                f"{part.table.source}: the key {min(unclear)!r} is both a training and a prediction "
                "row in another table. Add the set column to this one."
            )
    return [
        [stated.get(key) for key in part.keys] if part.training is None else part.training.tolist()
        for part in parts
    ]


def _check_keys(part: Part, rows: Ints, key: list[str], responses: list[str]) -> None:
    if "" in part.keys:
        raise part.table.fault(
            key[0], part.keys.index(""), "the key is empty. Fill it in, or choose another --key."
        )
    _, firsts, codes = np.unique(rows, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(firsts[codes] != np.arange(len(rows)))
    if len(repeats):
        row, table = repeats[0], part.table
        first = table.place(firsts[codes[row]]).removeprefix(f"{table.source}, ")
        raise table.fault(
            key[0],
            row,
            f"the key {part.keys[row]!r} is repeated from {first}. Make the keys unique, or choose another "
            f"--key ('--key row' numbers the rows).{key_hint(table, key, responses)}",
        )


def _merged_records(
    parts: list[Part], positions: list[Ints], count: int, responses: list[str]
) -> LabelRecords:
    """A label that several datasets hold is one measurement, so they must agree on it."""
    if len(parts) == 1:
        return parts[0].records
    each = [part.records for part in parts]
    sources = np.repeat(np.arange(len(parts)), list(map(len, each)))
    own_rows = np.concatenate([records.rows for records in each])
    rows = np.concatenate([places[records.rows] for records, places in zip(each, positions, strict=True)])
    columns = np.concatenate([records.responses for records in each])
    labels = Labels.concatenated([records.labels for records in each])
    cells = pd.factorize(rows * len(responses) + columns)[0]
    firsts = first_rows(cells)
    earlier = labels[firsts[cells]]
    agree = np.isclose([labels.lower, labels.upper], [earlier.lower, earlier.upper], AGREEMENT, 0).all(axis=0)
    for record in np.flatnonzero(~agree)[:1]:
        part, other, row = parts[sources[record]], parts[sources[firsts[cells[record]]]], own_rows[record]
        own = [
            name for name in part.table.names if not other.table.index.like(name) and name not in responses
        ]
        retests = f" If it is a retest, add --ignore {spelt_out(own)}." if own else ""
        raise part.table.fault(
            responses[columns[record]],
            row,
            f"the datasets disagree on {part.keys[row]!r}: {_written(labels[record])} here, but "
            f"{_written(earlier[record])} in {other.table.source}. Correct one of them.{retests}"
            + (" If they are batches that each number their samples afresh, add --key row." * (not own)),
        )
    return LabelRecords.of(rows[firsts], columns[firsts], labels[firsts], (count, len(responses)))


def _written(label: Labels) -> str:
    return f"{'<' if np.isinf(label.lower) else '>' if np.isinf(label.upper) else ''}{label.stated}"
