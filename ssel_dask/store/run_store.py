"""An open run: its header, inputs and stages."""

from collections.abc import Callable
from functools import cached_property
from itertools import count, takewhile
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, positions
from ssel_dask.chain.stitch import best_iteration
from ssel_dask.errors import StoreError
from ssel_dask.options.settings import Settings
from ssel_dask.stages.iteration.records import Result
from ssel_dask.store.cache import Cache
from ssel_dask.store.folders import STORE, Folder
from ssel_dask.store.groups import Group
from ssel_dask.store.header import Finish, read_header, write_header
from ssel_dask.store.inputs import Inputs
from ssel_dask.store.stages import Stage

FITS = f"{STORE}/scratch/fits"

T = TypeVar("T")


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.root = Group(folder)
        self.header = read_header(self.root)
        self.cache = Cache()
        self._stages: dict[str, Stage] = {}
        self._derived: dict[tuple[Any, int], Any] = {}
        self._stitches: dict[int, dict[int, int]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder,)

    @property
    def settings(self) -> Settings:
        return self.header.settings

    @cached_property
    def inputs(self) -> Inputs:
        if self.header.checksums is None:
            raise self._unfinished()
        return Inputs(self.root, self.header.checksums, self.settings, self.cache, self.header.format)

    def stage(self, name: str) -> Stage:
        if name not in self._stages:
            run_id = self.header.run_id
            self._stages[name] = Stage(self.root, f"{FITS}/{run_id}", run_id, name, self.inputs, self.cache)
        return self._stages[name]

    def iteration(self, number: int) -> Stage:
        return self.stage(f"iterations/{number}")

    def fill(self, last_iteration: int) -> Stage:
        """A resume changes the stitch, and so gets a fill stage of its own."""
        return self.stage(f"fill/{last_iteration}")

    def calibration(self, last_iteration: int) -> Stage:
        return self.stage(f"calibration/{last_iteration}")

    def stitched(self, response: int, last_iteration: int | None = None) -> Result:
        return self.iteration(self.stitch(last_iteration)[response]).result(response, Result)

    def out_of_fold(self, response: int, last_iteration: int | None = None) -> tuple[Ints, Floats]:
        """The training rows where a fitted response is measured, and the chain's estimates there."""
        inputs, last = self.inputs, self.last_iteration if last_iteration is None else last_iteration
        rows = inputs.training_records.column(response)[0]
        if not inputs.is_large:
            return rows, self.stitched_predictions(np.array([response]), last)[0, rows]

        def load() -> tuple[Floats, int]:
            values, seen = np.full(len(rows), np.nan), inputs.view_rows(response)
            for fit in reversed(self.stitched(response, last).datasets):
                own = seen[positions(seen, inputs.manifest.datasets[fit.dataset].rows, ascending=True) >= 0]
                places = positions(rows, own, ascending=True)
                values[places >= 0] = fit.estimates.values[places[places >= 0]]
            return values, values.nbytes

        return rows, self.cache.get(("out of fold", last, response), load)

    def derived(self, kind: Callable[["Store", int], T], last_iteration: int | None = None) -> T:
        """One object of a kind for each result, so that what it works out from the store is shared."""
        last = self.last_iteration if last_iteration is None else last_iteration
        if (kind, last) not in self._derived:
            self._derived.setdefault((kind, last), kind(self, last))
        return self._derived[kind, last]

    def committed_iterations(self) -> list[Stage]:
        return list(takewhile(lambda stage: stage.committed, map(self.iteration, count())))

    @property
    def last_iteration(self) -> int:
        """Of the latest complete result."""
        if self.header.finish is None:
            raise self._unfinished()
        return self.header.finish.last_iteration

    @cached_property
    def fitted(self) -> list[int]:
        """The responses that iteration 0 could fit. Only they take part in the chain."""
        return [
            response for response, outcome in self.iteration(0).outcomes.items() if outcome.r2 is not None
        ]

    def stitch(self, last_iteration: int | None = None) -> dict[int, int]:
        """Each fitted response's best iteration."""
        last = self.last_iteration if last_iteration is None else last_iteration
        if last not in self._stitches:
            outcomes = [self.iteration(number).outcomes for number in range(last + 1)]
            self._stitches[last] = {
                response: best_iteration([scores[response].r2 or 0.0 for scores in outcomes])
                for response in self.fitted
            }
        return self._stitches[last]

    def stitched_predictions(self, responses: Ints, last_iteration: int | None = None) -> Floats:
        """(responses, probe rows): out of fold on training rows."""
        stitch = self.stitch(last_iteration)
        iterations = np.array([stitch[response] for response in responses.tolist()], dtype=int)
        values = np.empty((len(responses), len(self.inputs.probe)))
        for number in np.unique(iterations).tolist():
            chosen = iterations == number
            values[chosen] = self.iteration(number).lines("prediction", responses[chosen])
        return values

    def update(self, **changes: Any) -> None:
        header = replace(self.header, **changes)
        write_header(self.root, header)
        self.header = header

    def finish(self, last_iteration: int) -> None:
        self.update(finish=Finish(len(self.header.sweep_limits), last_iteration))

    def clear_scratch(self) -> None:
        """Remove what a finished run no longer reads."""
        self.folder.remove(FITS)
        for group in ("fill", "calibration"):
            for name in self.folder.names(f"{STORE}/{group}"):
                if name.isdigit() and int(name) != self.last_iteration:
                    self.stage(f"{group}/{name}").discard()

    def _unfinished(self) -> StoreError:
        return StoreError(
            f"The run in {self.folder.location} is not finished. Wait for its fit, or run the same fit again."
        )
