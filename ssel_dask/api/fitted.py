"""An open run and its models: what every question to a `Run` is built on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ssel_dask.api.remarks import Remarks
from ssel_dask.errors import InputError, StoreError, UntrustedError
from ssel_dask.events import Listener, log_event
from ssel_dask.learners.foreign import UNTRUSTED
from ssel_dask.options import ClusterOptions, Columns
from ssel_dask.options.settings import Settings
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import Question
from ssel_dask.predict.replay import Replay
from ssel_dask.store import Folder, Store
from ssel_dask.store.folders import HEADER
from ssel_dask.store.groups import Group
from ssel_dask.store.header import read_header
from ssel_dask.tables import NewRows, Tables, read_new_rows

if TYPE_CHECKING:
    from distributed import Client

    from ssel_dask.execution.cluster import Demand
    from ssel_dask.execution.runner import Runner


class FittedRun:
    def __init__(
        self, store: Store, trust: bool = False, client: "Client | None" = None, folder: Folder | None = None
    ) -> None:
        """``folder`` is where the run will be, if it is still to replace another."""
        if not isinstance(store, Store):
            raise InputError("A Run is not made directly. Open a stored one with open_run(FOLDER).")
        self.store, self._folder = store, folder or store.folder
        self._trust, self._client = trust, client

    @property
    def location(self) -> str:
        return self._folder.location

    @property
    def responses(self) -> list[str]:
        return list(self.store.inputs.responses)

    @property
    def settings(self) -> Settings:
        return self.store.settings

    def forecasts(
        self,
        table: Tables,
        question: Question,
        join: Any = (),
        on: Columns | None = None,
        listener: Listener = log_event,
    ) -> Iterator[tuple[NewRows, Forecast]]:
        """New rows with their measured values, a chunk at a time, and their distributions."""
        replay = self.replay(question)
        report = Remarks(self.responses, question.fill, listener).read
        chunks = read_new_rows(
            table,
            self.store.inputs.schema,
            measured=True,
            chunk_rows=replay.chunk_rows,
            join=join,
            on=on,
            report=report,
        )
        return ((rows, replay.forecast(rows, question)) for rows in chunks)

    def replay(self, question: Question) -> Replay:
        """The models, if they can answer this question."""
        if question.fill and not self.settings.fill:
            raise InputError(
                "This run has no fill stage. Fit it again with --fill --overwrite (fill=True in Python)."
            )
        if self.store.inputs.manifest.estimators and not self._trust:
            raise UntrustedError(UNTRUSTED)
        return Replay(self._current(), self._trust)

    def _current(self) -> Store:
        """Follow a resume that was made elsewhere."""
        header = read_header(Group(self._folder))
        if header.run_id != self.store.header.run_id:
            raise StoreError(f"{self.location} holds another run now. Open it again.")
        if header != self.store.header:
            self.store = Store(self._folder)
        return self.store

    @contextmanager
    def _runner(
        self, client: "Client | None", options: ClusterOptions, emit: Listener, demand: "Demand | float"
    ) -> Iterator["Runner"]:
        """For tasks that read the finished run."""
        from ssel_dask.execution.cluster import connect
        from ssel_dask.execution.runner import running

        options = replace(options, dashboard=bool(options.dashboard))  # It takes seconds to start.
        with (
            connect(client or self._open_client(), options, emit, demand) as cluster,
            running(cluster, self.location, HEADER, emit, trust=self._trust) as runner,
        ):
            yield runner

    def _open_client(self) -> "Client | None":
        return self._client if self._client and self._client.status == "running" else None
