"""``chain_pipeline``: from a table to a finished run."""

import os
from typing import TYPE_CHECKING, Any

from ssel_dask.api import publishing
from ssel_dask.api.reading import reading_on
from ssel_dask.api.run import Run
from ssel_dask.events import Caution, Listener, Notice, log_event
from ssel_dask.execution.cluster import require_users_cluster
from ssel_dask.execution.on_demand import OnDemand
from ssel_dask.fit import lifecycle
from ssel_dask.fit.request import grouped, prepare
from ssel_dask.options import Columns, Options
from ssel_dask.options.checks import split_options
from ssel_dask.products.catalogue import chosen_files, product_choice
from ssel_dask.products.destination import input_fingerprints, paths_among, protect_inputs
from ssel_dask.store import folder_at
from ssel_dask.tables import Samples, Tables, load_samples

if TYPE_CHECKING:
    from distributed import Client


def chain_pipeline(
    table: Tables,
    responses: Columns,
    out: str | os.PathLike[str],
    *,
    client: "Client | None" = None,
    overwrite: bool = False,
    products: Columns | None = None,
    detach: bool = False,
    listener: Listener = log_event,
    **options: Any,
) -> Run:
    """Fit the chain, and predict whatever the table has not measured.

    The same call after a crash keeps every finished fit, and ends with the same numbers.

    Parameters
    ----------
    table : DataFrame, Dask dataframe, Arrow table or path, or a list or a dict of them by dataset name
    responses : list of str
        The columns to predict: names, globs or ``@file``.
    out : path or fsspec URL
        The run's folder. It must be new, empty, or hold this same run.
    client : distributed.Client, optional
        Default: the current client, or else an embedded cluster that is closed afterwards.
    overwrite : bool
        Replace the run in ``out``. It stays whole until the new one is finished.
    products : list of str, optional
        Which files to write, such as ``["verdicts", "report"]``, or ``"none"``.
    detach : bool
        Return once the cluster has the job. ``run.status(wait=True)`` follows it.
    listener : callable
        Is given each progress event. Default: they go to the ``ssel_dask`` logger.
    **options
        The command's options with underscores, such as ``group``, ``sweep``, ``max_iter`` or ``workers``.
        ``learners`` also takes a dict of name to scikit-learn regressor, ``folds`` a splitter, and
        ``bounds`` a ``(low, high)`` pair or a dict of those by response.

    Returns
    -------
    Run

    Raises
    ------
    ValueError
        For bad input, before anything is fitted or written.
    """
    chosen, cluster = split_options({"responses": responses, **options})
    folder, choice = folder_at(out), product_choice(products)
    if detach:
        require_users_cluster(client, cluster)
    files = paths_among([table, options.get("join")])
    protect_inputs(files, folder)
    with OnDemand(client, cluster, listener) as workers:
        with reading_on(workers, table) as tables:
            request = prepare(read_samples(tables, chosen, listener), chosen)
        chosen_files(request.inputs.is_large, choice)  # Refuses before the fit, and not after it.
        store = lifecycle.fit(
            request,
            folder,
            workers.connect,
            listener,
            overwrite=overwrite,
            products=publishing.products(choice),
            detach=detach,
            sources=input_fingerprints(files),
        )
    return Run(store, trust=request.inputs.estimators is not None, client=client, folder=folder)


def read_samples(table: Tables, options: Options, emit: Listener, *other_folds: Any) -> Samples:
    """Read the table, and say what was understood."""
    fold_columns = [folds for folds in (options.folds, *other_folds) if isinstance(folds, str)]
    samples = grouped(load_samples(table, options, fold_columns), options.folds, *other_folds)
    for line in samples.summary.lines:
        emit(Notice(line))
    for line in samples.summary.warnings:
        emit(Caution(line))
    return samples
