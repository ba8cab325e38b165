"""Cutting blocks of new rows into chunks. Parsing sees only the blocks, so chunk size changes no value."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
import pandas as pd

from ssel_dask.arrays import Ints, Mask
from ssel_dask.labels import LabelRecords, Labels
from ssel_dask.tables.samples import NewRows


@dataclass
class ParsedRows:
    """Parsed rows, however many. Only a chunk of them has dense labels and encoded features."""

    keys: list[str]
    keyed: Mask
    frames: list[tuple[Ints, pd.DataFrame]]
    """For each dataset: which rows it has, and their features."""
    records: LabelRecords | None
    columns: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The ``given``, ``groups`` and ``kept`` of `NewRows`, if there are any."""

    def sliced(self, start: int, stop: int) -> "ParsedRows":
        frames = []
        for rows, frame in self.frames:
            first, last = np.searchsorted(rows, [start, stop])
            frames.append((rows[first:last] - start, frame.iloc[first:last]))
        records = None if self.records is None else self.records.take(np.arange(start, stop))
        columns = {purpose: frame.iloc[start:stop] for purpose, frame in self.columns.items()}
        return ParsedRows(self.keys[start:stop], self.keyed[start:stop], frames, records, columns)

    def new_rows(self) -> NewRows:
        columns = {purpose: frame.reset_index(drop=True) for purpose, frame in self.columns.items()}
        return NewRows(
            self.keys,
            [],
            None if self.records is None else self.records.dense(),
            self.keyed,
            [(rows, _trimmed(frame)) for rows, frame in self.frames],
            given=columns.get("given"),
            groups=columns["groups"]["group"].fillna("").tolist() if "groups" in columns else None,
            kept=columns.get("kept"),
        )


def rechunked(blocks: Iterator[ParsedRows], size: int) -> Iterator[NewRows]:
    """Chunks of ``size`` rows and then the rest. No rows at all make one empty chunk."""
    held: list[ParsedRows] = []
    any_given = False
    for block in blocks:
        held.append(block)
        count = sum(len(each.keys) for each in held)
        if count >= size:
            rows, full = _concatenated(held), count - count % size
            for start in range(0, full, size):
                yield rows.sliced(start, start + size).new_rows()
            held, any_given = [rows.sliced(full, count)], True
    rest = _concatenated(held)
    if rest.keys or not any_given:
        yield rest.new_rows()


def _trimmed(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the categories of the block's other chunks, which would travel with each."""
    text = frame.select_dtypes("category")
    return frame.assign(**{name: values.cat.remove_unused_categories() for name, values in text.items()})


def _concatenated(blocks: list[ParsedRows]) -> ParsedRows:
    blocks = [block for block in blocks if block.keys] or blocks[:1]
    if len(blocks) == 1:
        return blocks[0]
    *offsets, count = accumulate((len(block.keys) for block in blocks), initial=0)

    def shifted(rows: list[Ints]) -> Ints:
        return np.concatenate([each + offset for each, offset in zip(rows, offsets, strict=True)])

    frames = [
        (shifted([rows for rows, _ in pieces]), pd.concat([frame for _, frame in pieces]))
        for pieces in zip(*(block.frames for block in blocks), strict=True)
    ]
    keys, keyed = (
        [key for each in blocks for key in each.keys],
        np.concatenate([each.keyed for each in blocks]),
    )
    whole = ParsedRows(keys, keyed, frames, None)
    if records := [block.records for block in blocks if block.records is not None]:
        whole.records = LabelRecords.of(
            shifted([each.rows for each in records]),
            np.concatenate([each.responses for each in records]),
            Labels.concatenated([each.labels for each in records]),
            (count, records[0].shape[1]),
        )
    for purpose in set(blocks[0].columns).intersection(*(block.columns for block in blocks)):
        whole.columns[purpose] = pd.concat([block.columns[purpose] for block in blocks])
    return whole
