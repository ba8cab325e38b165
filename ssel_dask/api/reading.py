"""The costly parts of reading a fit's tables, as tasks: Parquet's parts, and describing molecules."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ssel_dask.errors import InputError
from ssel_dask.execution.on_demand import OnDemand
from ssel_dask.tables.chemistry.toolkits import describing_on
from ssel_dask.tables.formats.parquet import ParquetPart, Parts
from ssel_dask.urls import holds_secrets

_SECONDS_A_CELL, _SECONDS_A_BATCH = 3e-8, 1.0


@contextmanager
def reading_on(cluster: OnDemand, tables: Any) -> Iterator[Any]:
    """The same tables, to be read and encoded within the block."""
    with describing_on(
        lambda function, batches: cluster.map(function, batches, _SECONDS_A_BATCH * len(batches))
    ):
        yield _by_parts(cluster, tables)


def _by_parts(cluster: OnDemand, tables: Any) -> Any:
    if isinstance(tables, Mapping):
        return {name: _by_parts(cluster, table) for name, table in tables.items()}
    if isinstance(tables, list | tuple):
        return [_by_parts(cluster, table) for table in tables]
    if isinstance(tables, str | os.PathLike) and not holds_secrets(os.fspath(tables)):
        return Parts(os.fspath(tables), partial(_read_parts, cluster))
    return tables


def _read_parts(cluster: OnDemand, read: Callable[[ParquetPart], Any], parts: list[ParquetPart]) -> list[Any]:
    # The workers may not see this machine's disk. Any other fault shows again here.
    with suppress(InputError, OSError):
        return cluster.map(
            read, parts, _SECONDS_A_CELL * sum(part.rows * len(part.columns) for part in parts)
        )
    return list(map(read, parts))
