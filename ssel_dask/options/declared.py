"""The options that say how a chain is fitted, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ssel_dask.options.field import Columns, Range, option
from ssel_dask.options.table import TableOptions


@dataclass(kw_only=True, repr=False, eq=False)
class ChainOptions:
    """How the chain is fitted."""

    folds: Any = option(5, "N|COL", "A count, or a column that holds each row's fold.")
    sweep: str = option("jacobi", "", "The order of updates in a sweep.", choices=("jacobi", "gauss-seidel"))
    gate: str = option("fixed", "", "How companions are kept between sweeps.", choices=("fixed", "shadow"))
    threshold: float = option(
        0.0, "PERCENT", "Mean importance that passes the fixed gate.", kind=float, minimum=0
    )
    chain_stable: int = option(1, "N", "Gates in a row that a companion must pass.", kind=int, minimum=1)
    max_iter: int = option(1, "N", "Most sweeps. 0 fits independent models only.", kind=int, minimum=0)
    patience: int = option(2, "N", "Strikes in a row that stop the run.", kind=int, minimum=1)
    tol: float = option(0.0, "X", "Stop when the change score falls below this.", kind=float, minimum=0)
    max_companions: int | None = option(32, "N|none", "Most companions that one response reads.")
    learners: Columns | Mapping[str, Any] | None = option(
        None, "NAMES", "Built-in names or package.module:Class. default is the mix that suits the table."
    )
    ensemble: str = option("stacked", "", "How learners are weighed.", choices=("stacked", "rmse", "r2"))
    bounds: Range | Mapping[str, Range] | Sequence[str] | None = option(
        None,
        "[NAME=]LOW:HIGH",
        "Keep predictions in this range. An empty side is open. Default: 0: unless a value is negative.",
        repeatable=True,
    )
    total: str | Sequence[str] = option(
        (), "A,B,C=100", "These responses are parts of a whole.", repeatable=True
    )
    log: Columns | None = option(None, "NAMES", "Fit these responses on a log scale.")
    fill: bool | None = option(
        None, "", "Train the stage that fills gaps. Default: on when training rows have gaps.", kind=bool
    )


@dataclass(kw_only=True, repr=False, eq=False)
class Options(ChainOptions, TableOptions):
    """Everything that decides a run's numbers."""

    seed: int = option(0, "N", "The same seed gives the same numbers.", kind=int, minimum=0)


@dataclass(kw_only=True, repr=False, eq=False)
class ClusterOptions:
    """Where the work runs. None of these changes a number."""

    workers: int | None = option(
        None, "N", "Size of the embedded or Gateway cluster. Default: all cores.", kind=int, minimum=1
    )
    dashboard: bool | None = option(
        None, "", "Serve the embedded cluster's dashboard on loopback. Default: for a long fit.", kind=bool
    )
    scheduler: str | None = option(None, "ADDRESS", "Use a running cluster, such as tls://host:8786.")
    tls_ca_file: str | None = option(None, "FILE", "Certificate authority of a tls:// scheduler.")
    tls_cert: str | None = option(None, "FILE", "This client's certificate.")
    tls_key: str | None = option(None, "FILE", "This client's private key.")
    gateway: str | None = option(None, "URL", "Start a cluster on this Dask Gateway, and stop it afterwards.")
    gateway_cluster: str | None = option(None, "NAME", "Use this running Gateway cluster instead.")
    gateway_option: Sequence[str] = option(
        (), "NAME=VALUE", "An option of the new Gateway cluster.", repeatable=True
    )
