"""New rows through the steps that the fit recorded."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from ssel_dask.tables.cells.column import Missing
from ssel_dask.tables.exports.form import ExportForm, replay_exports
from ssel_dask.tables.exports.scope import Scope
from ssel_dask.tables.findings import Findings
from ssel_dask.tables.formats.table import Table


class NewExports:
    def __init__(
        self,
        form: ExportForm,
        key: list[str],
        features: list[str],
        responses: list[str],
        notations: Collection[str],
        missing: Missing,
        measured: bool,
    ) -> None:
        self.form, self.seconds = form, list[tuple[Table, list[str]]]()
        self.scope = Scope(
            True,
            missing,
            key,
            responses,
            features,
            form.side_columns.ignored,
            list(notations),
            reads_responses=measured,
        )

    def join(self, second: Table, on: list[str]) -> None:
        self.seconds.append((second, on))

    def tables(self, blocks: Iterable[Table], must_join: bool) -> Iterator[Table]:
        return replay_exports(self.form, blocks, self.seconds, replace(self.scope, must_join=must_join))

    def all_findings(self) -> Findings:
        return self.scope.findings
