"""One iteration's snapshot, the fill stage or the calibration. It exists whole or not at all.

Each finished fit is first saved as an object of its own, which recovery keeps. When all are there they are
packed into a few arrays, and the commit record is written last.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats, Ints
from ssel_dask.chain.stopping import Progress
from ssel_dask.errors import StoreError
from ssel_dask.stack.pruning import Pruning
from ssel_dask.stack.target import Problem
from ssel_dask.store import legacy
from ssel_dask.store.cache import Cache
from ssel_dask.store.codec import pack, unpack
from ssel_dask.store.formats import FORMAT
from ssel_dask.store.groups import METADATA, Checksums, Group, Layout
from ssel_dask.store.inputs import Inputs

_RECORD_BYTES_PER_CHUNK = 2**20
_SHARED_BYTES_PER_CHUNK = 2**24

T = TypeVar("T")


class Outcome(Struct, frozen=True, omit_defaults=True):
    """The small token that stands for a fit. It has no scores if the response could not be fitted."""

    r2: float | None = None
    rmse: float | None = None
    dataset: int | None = None
    delta: float = 0.0
    problems: tuple[Problem, ...] = ()


class Receipt(Struct, frozen=True):
    outcome: Outcome
    sizes: dict[str, int]
    """Bytes of each record."""


class SavedFit(Struct, frozen=True):
    receipt: Receipt
    lines: dict[str, Floats]
    """This response's line of each array of (response, probe row)."""
    records: dict[str, bytes]


class Commit(Struct, frozen=True, rename={"pruning": "effort"}):
    run_id: str
    name: str
    receipts: dict[int, Receipt]
    checksums: Checksums
    progress: Progress | None
    pruning: Pruning | None = None
    format: int = 1


@dataclass(frozen=True)
class Block:
    """The responses whose fits one task packs."""

    index: int
    responses: list[int]
    widths: dict[str, int]
    """For each kind of record, the bytes of the stage's largest block."""


class Stage:
    def __init__(
        self, root: Group, scratch: str, run_id: str, name: str, inputs: Inputs, cache: Cache
    ) -> None:
        self.name = name
        self._group, self._folder = root.child(name), root.folder
        self._scratch = f"{scratch}/{name.replace('/', '-')}.{FORMAT}"
        self._run_id, self._inputs, self._cache = run_id, inputs, cache
        self._commit: Commit | None = None

    # While the stage is under way.

    def save(self, key: object, record: Any) -> None:
        self._folder.write(f"{self._scratch}/{key}", pack(record))

    def saved(self, key: object, kind: type[T]) -> T | None:
        """None too if it was torn by a power cut: it is then fitted again."""
        with suppress(ValueError):
            return unpack(data, kind)[0] if (data := self._folder.read(f"{self._scratch}/{key}")) else None
        return None

    def save_fit(self, response: int, outcome: Outcome, lines: dict[str, Floats], **given: Any) -> Receipt:
        """``given`` are its ``result``, its ``model`` and, on a large table, its ``folds``' models."""
        records = {name: pack(record) for name, record in given.items()}
        receipt = Receipt(outcome, {name: len(data) for name, data in records.items()})
        self.save(response, SavedFit(receipt, lines, records))
        return receipt

    def saved_fit(self, response: int) -> SavedFit:
        if (fit := self.saved(response, SavedFit)) is None:
            raise self._group.damage("", f"has lost the fit of {self._inputs.responses[response]!r}")
        return fit

    def saved_line(self, name: str, response: int) -> Floats:
        def load() -> tuple[Floats, int]:
            line = self.saved_fit(response).lines[name]
            return line, line.nbytes

        return self._cache.get((self._scratch, name, response), load)

    def saved_result(self, response: int, kind: type[T]) -> T:
        return unpack(self.saved_fit(response).records["result"], kind)[0]

    def count_saved(self) -> int:
        return sum(name.isdigit() for name in self._folder.names(self._scratch))

    # Packing.

    def blocks(self, receipts: Mapping[int, Receipt]) -> list[Block]:
        members = self._by_block(receipts)
        widths = {
            name: max(sum(receipts[response].sizes[name] for response in block) for block in members)
            for name in next(iter(receipts.values())).sizes
        }
        return [Block(index, block, widths) for index, block in enumerate(members)]

    def pack_block(self, block: Block, lines: Sequence[str]) -> Checksums:
        size, count, rows = self._inputs.manifest.block, len(self._inputs.responses), len(self._inputs.probe)
        start = block.index * size
        fits = {response: self.saved_fit(response) for response in block.responses}
        checksums = {}
        for name in lines:
            values = np.full((min(size, count - start), rows), np.nan)
            for response, fit in fits.items():
                values[response - start] = fit.lines[name]
            layout = Layout(
                ("response", "probe_row" if self._inputs.is_large else "row"),
                (count, rows),
                float,
                (size, rows),
            )
            checksums[name] = self._group.write(name, layout, values, start)
        for name, width in block.widths.items():
            data = np.frombuffer(b"".join(fit.records[name] for fit in fits.values()), np.uint8)
            shape, chunks = (-(-count // size), width), (1, min(width, _RECORD_BYTES_PER_CHUNK))
            layout = Layout(("block", f"{name}_byte"), shape, np.uint8, chunks)
            checksums[name] = self._group.write(name, layout, data[None], block.index)
        return checksums

    def pack_shared(self, key: str) -> Checksums:
        """A saved record that responses share becomes an array of its own."""
        if not (data := self._folder.read(f"{self._scratch}/{key}")):
            raise self._group.damage("", f"has lost {key}")
        layout = Layout((f"{key}_byte",), (len(data),), np.uint8, (min(len(data), _SHARED_BYTES_PER_CHUNK),))
        return {key: self._group.write(key, layout, np.frombuffer(data, np.uint8))}

    def shared(self, key: str, kind: type[T]) -> T | None:
        """A record that responses share, whether it is packed or only saved. None if there is none."""

        def load() -> tuple[T | None, int]:
            if not (self.committed and key in self.commit.checksums):
                data = self._folder.read(f"{self._scratch}/{key}")
                with suppress(ValueError):  # Torn by a power cut.
                    return unpack(data, kind) if data else (None, 0)
                return None, 0
            try:
                return self._unpack(key, self._group.read(key, self.commit.checksums).tobytes(), kind)
            except StoreError:
                raise
            except ValueError as error:
                raise self._group.damage(key, f"is not readable ({error})") from None

        return self._cache.get((self.name, key), load)

    def needed(self, key: str, kind: type[T]) -> T:
        if (record := self.shared(key, kind)) is None:
            raise self._group.damage("", f"has lost {key}")
        return record

    def write_commit(
        self,
        receipts: dict[int, Receipt],
        packed: Sequence[Checksums],
        progress: Progress | None,
        pruning: Pruning | None,
    ) -> None:
        checksums: Checksums = {}
        for part in packed:
            for name, objects in part.items():
                checksums.setdefault(name, {}).update(objects)
        commit = Commit(
            self._run_id, self.name, dict(sorted(receipts.items())), checksums, progress, pruning, FORMAT
        )
        self._group.commit(commit)
        self._commit = commit
        self._folder.remove(self._scratch)

    def _by_block(self, receipts: Mapping[int, Receipt]) -> list[list[int]]:
        return [[r for r in block.tolist() if r in receipts] for block in self._inputs.blocks()]

    # Once committed.

    @property
    def committed(self) -> bool:
        if self._commit is None and (attributes := self._group.attributes()) is not None:
            commit = self._group.record(attributes, Commit)
            if (commit.run_id, commit.name) != (self._run_id, self.name):
                raise self._group.damage(METADATA, "belongs somewhere else")
            self._commit = commit
        return self._commit is not None

    @property
    def commit(self) -> Commit:
        if not self.committed or self._commit is None:
            raise self._group.damage(METADATA, "is missing")
        return self._commit

    @property
    def progress(self) -> Progress:
        assert self.commit.progress is not None
        return self.commit.progress

    @cached_property
    def outcomes(self) -> dict[int, Outcome]:
        return {response: receipt.outcome for response, receipt in self.commit.receipts.items()}

    def verify(self) -> None:
        self._group.verify(self.commit.checksums)

    def discard(self) -> None:
        # The commit goes first, so that an interruption leaves no half of a stage.
        self._folder.remove(f"{self._group.path}/{METADATA}")
        self._folder.remove(self._group.path)
        self._commit = None

    def lines(self, name: str, responses: Sequence[int] | Ints) -> Floats:
        """(responses, probe rows) of one array. Only their chunks are read."""
        blocks, lines = np.divmod(np.asarray(responses, int), self._inputs.manifest.block)
        values = np.empty((len(lines), len(self._inputs.probe)))
        for index in np.unique(blocks).tolist():
            values[blocks == index] = self._chunk(name, index, 0)[lines[blocks == index]]
        return values

    def result(self, response: int, kind: type[T]) -> T:
        return self._record("result", response, kind)[0]

    def model(self, response: int, kind: type[T], name: str = "model") -> T:
        """Also while the stage is under way, since a Gauss–Seidel sweep reads its own fits."""

        def load() -> tuple[T, int]:
            if self.committed:
                return self._record(name, response, kind)
            return unpack(self.saved_fit(response).records[name], kind)

        return self._cache.get((self.name, name, response), load)

    @cached_property
    def _starts(self) -> dict[tuple[str, int], int]:
        starts = {}
        for block in self._by_block(self.commit.receipts):
            for name in self.commit.receipts[block[0]].sizes if block else ():
                position = 0
                for response in block:
                    starts[name, response] = position
                    position += self.commit.receipts[response].sizes[name]
        return starts

    def _record(self, name: str, response: int, kind: type[T]) -> tuple[T, int]:
        block = response // self._inputs.manifest.block
        start, size = self._starts[name, response], self.commit.receipts[response].sizes[name]
        first, skip = divmod(start, _RECORD_BYTES_PER_CHUNK)
        last = (start + size - 1) // _RECORD_BYTES_PER_CHUNK
        chunks = [self._chunk(name, block, index)[0] for index in range(first, last + 1)]
        data = (np.concatenate(chunks) if len(chunks) > 1 else chunks[0])[skip : skip + size].tobytes()
        try:
            return self._unpack(name, data, kind)
        except ValueError as error:
            raise self._group.damage(name, f"is not readable ({error})") from None

    def _unpack(self, key: str, data: bytes, kind: type[T]) -> tuple[T, int]:
        if self.commit.format == FORMAT:
            return unpack(data, kind)
        rows = [dataset.rows for dataset in self._inputs.manifest.datasets]
        return legacy.record(self.commit.format, self.name, key, data, kind, rows)

    def _chunk(self, name: str, *index: int) -> np.ndarray:
        def load() -> tuple[np.ndarray, int]:
            values = self._group.read_chunk(name, self.commit.checksums, *index)
            return values, values.nbytes

        return self._cache.get((self.name, name, *index), load)
