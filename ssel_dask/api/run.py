"""A stored run: its tables, and its models applied to new rows."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ssel_dask.api import checking, explaining, planning
from ssel_dask.api.fitted import FittedRun
from ssel_dask.errors import InputError
from ssel_dask.events import Listener, log_event
from ssel_dask.options import Columns
from ssel_dask.options.checks import cluster_options
from ssel_dask.products.catalogue import DENSE_FILES, REPORT, chosen_files, product_choice, product_table
from ssel_dask.products.following import follow
from ssel_dask.products.saving import prediction_destination
from ssel_dask.products.status import run_status
from ssel_dask.stages.iteration.records import Result
from ssel_dask.store import MemoryFolder, Store, folder_at
from ssel_dask.store.importance import importance_partitions
from ssel_dask.tables import Tables

if TYPE_CHECKING:
    from distributed import Client


def _product(name: str, doc: str) -> Any:
    return property(lambda run: product_table(run._current(), name, run._trust), doc=f"{doc} ({name}.csv)")


class Run(FittedRun):
    """A fitted chain. Get one from `chain_pipeline` or `open_run`.

    Its tables are DataFrames, read from the store each time that they are asked for.
    """

    predictions: pd.DataFrame = _product("predictions", "The rows with a response that is not measured")
    verdicts: pd.DataFrame = _product("verdicts", "How far each response can be trusted")
    deliveries: pd.DataFrame = _product("Yo", "Stitched deliveries for prediction rows")
    stitch: pd.DataFrame = _product("stitch", "The iteration that each response chose")
    convergence: pd.DataFrame = _product("convergence", "Scores and δ after each sweep")
    metrics: pd.DataFrame = _product("metrics", "Out-of-fold scores of each learner and ensemble")
    weights: pd.DataFrame = _product("weights", "Each member's weight")
    residuals: pd.DataFrame = _product("residuals_oof", "Out-of-fold predictions beside their labels")
    overfit: pd.DataFrame = _product("overfit", "In-sample against out-of-fold error")
    importance: pd.DataFrame = _product("importance", "Each companion's importance in each cell")
    feature_importance: pd.DataFrame = _product("feature_importance", "Each response's main features")
    suspects: pd.DataFrame = _product("suspects", "Measured values to doubt, the most suspect first")
    problems: pd.DataFrame = _product("problems", "What could not be fitted, and why")

    check = checking.check
    effects = explaining.effects
    explain = explaining.explain
    panel = planning.panel
    suggest = planning.suggest

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.store, self._trust)

    def __repr__(self) -> str:
        return f"<Run at {self.location}>"

    def _repr_html_(self) -> str:
        from ssel_dask.report import render_summary

        return render_summary(self.store)

    def status(self, wait: bool = False, *, listener: Listener = log_event) -> dict[str, Any]:
        """Settings, progress and scores, as they stand now.

        Parameters
        ----------
        wait : bool
            First follow a fit that runs elsewhere to its end, and raise what it raised.
        listener : callable
            Is given a detached fit's progress events.
        """
        if wait:
            follow(self._folder, listener)
            self.store = Store(self._folder)
        return run_status(self._folder)

    def companions(self, iteration: int) -> dict[str, list[str]]:
        """The companions that each response read in an iteration."""
        names, stage = self.responses, self.store.iteration(self._existing(iteration))
        return {
            names[response]: [names[other] for other in stage.result(response, Result).companions]
            for response in self.store.fitted
        }

    def report(
        self,
        products: Columns | None = None,
        *,
        effects: bool = False,
        client: "Client | None" = None,
        listener: Listener = log_event,
        **cluster: Any,
    ) -> str:
        """Write the report and the tables again from the store, and return the report's location.

        Parameters
        ----------
        products : list of str, optional
            Only these, such as ``["predictions", "report"]``. The location is then the first one's.
        effects : bool
            Draw every response's effect curves. A fit draws only those that cost it little.
        client, listener, **cluster
            As for `chain_pipeline`.
        """
        from ssel_dask.api.publishing import publish
        from ssel_dask.fit.lifecycle import SHARE_OF_PRODUCTS, demand_of

        store, choice = self._on_disk(), product_choice(products)
        files = chosen_files(store.inputs.is_large, choice)
        store.last_iteration  # noqa: B018  Refuses an unfinished run.
        predicts = effects or (store.inputs.is_large and not set(files).isdisjoint(DENSE_FILES))
        demand = demand_of(store, 1 if predicts else SHARE_OF_PRODUCTS)
        with self._runner(client, cluster_options(cluster), listener, demand) as runner:
            publish(store, runner, listener, choice, effects=effects)
        return "/".join([self.location, *([REPORT] if REPORT in files else files[:1])])

    def resume(
        self,
        max_iter: int | None = None,
        *,
        products: Columns | None = None,
        detach: bool = False,
        client: "Client | None" = None,
        listener: Listener = log_event,
        **cluster: Any,
    ) -> "Run":
        """Add sweeps, and stitch again over all iterations.

        Parameters
        ----------
        max_iter : int, optional
            The most sweeps to add. Default: as many as the fit allowed.
        products, detach, client, listener, **cluster
            As for `chain_pipeline`. The products that are there are always written again.
        """
        from ssel_dask.api import publishing
        from ssel_dask.execution.cluster import connect, require_users_cluster
        from ssel_dask.fit.lifecycle import resume

        client, options = client or self._open_client(), cluster_options(cluster)
        if detach:
            require_users_cluster(client, options)
        files = publishing.products(product_choice(products), refresh=True)
        where = partial(connect, client, options, listener)
        self.store = resume(self._on_disk().folder, max_iter, self._trust, where, listener, files, detach)
        return self

    def predict(
        self,
        table: Any,
        *,
        out: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> Any:
        """Predict new rows.

        Parameters
        ----------
        table : DataFrame, path, dict of dataset name to either, Dask dataframe or xarray Dataset
            Columns are matched by name, and extra ones are ignored.
        out : path or fsspec URL, optional
            Also write them to this file. Only with ``overwrite`` may it be one that holds something else.
            ``NAME.parquet/`` is a folder of parts, which the workers write.
        responses : list of str, optional
            Only these, at only their cost.
        keep : list of str, optional
            Columns of the table to copy, such as coordinates.
        top, bottom : int, optional
            Only each response's highest, or lowest, rows.
        fill : bool
            Also read the rows' measured responses, and pass those through.
        level : float
            How often an interval should hold the true value.
        quantiles : list of float
            Each adds a column such as ``A_q0.05`` for every response.
        chance : str or list of str
            Conditions such as ``"YS>1000 & Elongation>10"``. Each adds a column ``P(CONDITION)``.
        join, on
            The new rows' own second tables, as for `chain_pipeline`.
        listener : callable
            Is told what was converted, and what error to expect on these rows.
        delivery : float, optional
            Add this quantile of the out-of-fold residuals, as ssel does.
        client, **cluster
            Where a large table is predicted. Default: the current Dask client, or else all cores.
            A lazy result runs wherever Dask computes it.

        Returns
        -------
        DataFrame
            The key, then ``A``, ``A_lower``, ``A_upper`` and the quantiles for each response, then the
            chances, ``extrapolating`` and its reason. With ``top`` or ``bottom``: the key, ``response``,
            ``prediction``, ``lower`` and ``upper``. A Dask dataframe or a folder of parts gives a lazy Dask
            dataframe, and a Dataset gives a Dataset.
        """
        from ssel_dask.api.collections import prediction_of

        inputs = [table, options.get("join")]
        file = None if out is None else prediction_destination(out, self._folder, inputs, overwrite)
        return prediction_of(self, table, **options).result(file)

    def predict_chunks(self, table: Tables, **options: Any) -> Iterator[pd.DataFrame]:
        """Like `predict`, a chunk at a time, in memory that does not grow with the rows."""
        from ssel_dask.api.collections import prediction_of

        return prediction_of(self, table, **options).chunks()

    def _on_disk(self) -> Store:
        if isinstance(self.store.folder, MemoryFolder):
            raise InputError(
                "An estimator's run has no folder. Use chain_pipeline to resume or to get a report."
            )
        return self._current()

    def _existing(self, iteration: int) -> int:
        if iteration not in range(self._current().last_iteration + 1):
            raise InputError(f"The run has iterations 0 to {self.store.last_iteration}, not {iteration!r}.")
        return iteration


def open_run(location: str | os.PathLike[str], *, trust: bool = False) -> Run:
    """Open a stored run. No code from it runs, unless you trust it.

    Parameters
    ----------
    location : path or fsspec URL
    trust : bool
        Load the estimators of the run's author, if it has any. That can run code.
    """
    return Run(Store(folder_at(location)), trust)


def extract_chain_importance(run: Run | str | os.PathLike[str], iteration: int) -> pd.DataFrame:
    """The table that the gate read after an iteration. Iteration 0's has no rows.

    Parameters
    ----------
    run : Run, path or URL
    iteration : int
    """
    run = run if isinstance(run, Run) else open_run(run)
    return pd.concat(importance_partitions(run.store, [run._existing(iteration)]), ignore_index=True)
