"""``ChainRegressor``: the same engine, as a scikit-learn estimator."""

import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ssel_dask.api.run import Run
from ssel_dask.api.scoring import measured_r2
from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, nearest
from ssel_dask.events import Caution, log_event
from ssel_dask.execution.cluster import connect
from ssel_dask.fit import lifecycle
from ssel_dask.fit.request import grouped, prepare
from ssel_dask.labels import Labels
from ssel_dask.options import ChainOptions
from ssel_dask.options.checks import split_options
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import DEFAULT_LEVEL, Condition, Question, quantile_levels
from ssel_dask.store import MemoryFolder, Store, folder_at
from ssel_dask.tables import NewRows, load_samples, read_new_rows
from ssel_dask.threads import one_blas_thread

if TYPE_CHECKING:
    from distributed import Client

_GROUP = "ChainRegressor groups"


@dataclass(kw_only=True, repr=False, eq=False)
class ChainRegressor(ChainOptions, RegressorMixin, BaseEstimator):
    """A chain of stacked ensembles, for one response or many. NaN in ``y`` is "not measured".

    Parameters
    ----------
    folds, sweep, gate, threshold, chain_stable, max_iter, patience, tol, max_companions
        As for `chain_pipeline`.
    learners, ensemble, bounds, total, log, fill
        Likewise. The responses of an array are named ``y0``, ``y1`` and so on.
    random_state : int, RandomState or None
        The run's seed.
    workers : int, optional
        Size of the embedded cluster. Default: all cores, or one thread inside a Dask task or joblib worker.
    client : distributed.Client, optional
        Default: the current client, or else an embedded cluster. It is shared by clones, and not pickled.
    store : path or fsspec URL, optional
        A place that a remote client's workers can see. Each fit uses a new folder in it, and removes it.

    Attributes
    ----------
    run_ : Run
        The fitted run, held in memory, with its tables.
    responses_ : list of str
    n_iter_ : int
        Iterations fitted, counting iteration 0.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If ``X`` had column names.
    """

    random_state: Any = 0
    workers: int | None = None
    client: "Client | None" = None
    store: str | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def __sklearn_clone__(self) -> Self:
        # A client cannot be copied.
        parameters = clone(self.get_params(deep=False) | {"client": None}, safe=False)
        cloned = type(self)(**parameters | {"client": self.client})
        if hasattr(self, "_metadata_request"):
            cloned._metadata_request = clone(self._metadata_request, safe=False)
        return cloned

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the chain.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            May hold NaN. A DataFrame may hold text.
        y : array, Series or DataFrame of shape (rows,) or (rows, responses)
            May hold NaN, and limits as text such as ``"<5"``.
        groups : array of shape (rows,), optional
            Rows of one group stay in one fold.
        """
        if y is None:
            raise InputError("ChainRegressor requires y to be passed, but the target y is None.")
        features, labels = self._features(X, reset=True), _labels(y)
        check_consistent_length(features, labels, groups)
        names = _response_names(y, labels, taken=set(features.columns))
        parts = [features, pd.DataFrame(labels.reshape(len(labels), -1), columns=names)]
        if groups is not None:
            parts.append(pd.DataFrame({_GROUP: np.asarray(groups)}))
        seed = self.random_state
        options, cluster = split_options(
            {declared.name: getattr(self, declared.name) for declared in fields(ChainOptions)}
            | {
                "responses": names,
                "group": None if groups is None else _GROUP,
                "seed": seed
                if isinstance(seed, int | np.integer)
                else check_random_state(seed).randint(2**31 - 1),
                "workers": self.workers,
            }
        )
        fold_columns = [options.folds] if isinstance(options.folds, str) else []
        samples = load_samples(pd.concat(parts, axis=1), options, fold_columns, as_given=True)
        known, samples = samples.summary.warnings, grouped(samples, options.folds)
        for line in samples.summary.warnings[len(known) :]:
            log_event(Caution(line))
        request = prepare(samples, options)
        with ExitStack() as stack:
            parent = folder_at(
                self.store or stack.enter_context(tempfile.TemporaryDirectory(prefix="ssel-dask-"))
            )
            stack.callback(parent.remove, name := uuid.uuid4().hex)
            folder = folder_at(f"{parent.location}/{name}")
            lifecycle.fit(request, folder, partial(connect, self.client, cluster, log_event), log_event)
            self.run_ = Run(Store(MemoryFolder.copy_of(folder)), trust=True)
        self.responses_ = names
        self.n_iter_ = self.run_.store.last_iteration + 1
        self._flat = labels.ndim == 1
        self._named_responses = _given_names(y) is not None
        return self

    def predict(self, X: Any) -> Floats:
        """Predictions, shaped like the ``y`` that was fitted."""
        return self._like_y(self._values(X))

    def predict_interval(self, X: Any, level: float = DEFAULT_LEVEL) -> Floats:
        """Lower and upper ends, of shape (rows, responses, 2), or (rows, 2) if ``y`` had one dimension."""
        return self._like_y(self._columns(X, Question(level))[:, :, 1:])

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Of shape (rows, responses, quantiles), or (rows, quantiles) if ``y`` had one dimension."""
        return self._like_y(self._columns(X, Question(quantiles=quantile_levels(quantiles)))[:, :, 3:])

    @one_blas_thread()
    def predict_chance(self, X: Any, condition: str | Sequence[str]) -> Floats:
        """Each row's chance of meeting a condition such as ``"y0>1 & y1<=5"``. A list gives a column each."""
        check_is_fitted(self)
        texts = [condition] if isinstance(condition, str) else condition
        parsed = [Condition.of(text, self.responses_) for text in texts]
        chances = np.hstack([list(map(each.chance, parsed)) for each in self._forecasts(X, Question())]).T
        return chances[:, 0] if isinstance(condition, str) else chances

    def impute(self, X: Any, y: Any) -> Floats:
        """``y`` with each NaN filled from the row's features and its measured responses."""
        check_is_fitted(self)
        measured = self._aligned(y)
        return self._like_y(self._values(X, measured))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean coefficient of determination, each response's on the rows where it is measured.

        A response with no model counts as 0, the score of guessing its mean. A prediction on the right side
        of a limit has no error.
        """
        check_is_fitted(self)
        parts = [rows.labels for rows in self._read(X, self._aligned(y))]
        labels, values = Labels.concatenated([part for part in parts if part is not None]), self._values(X)
        observed = np.where(np.isnan(values), labels.stated, labels.nearest(values))
        return measured_r2(observed, values, sample_weight=sample_weight)

    def _features(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return X.set_axis(list(names), axis=1).reset_index(drop=True)

    def _aligned(self, y: Any) -> np.ndarray:
        if isinstance(y, pd.DataFrame) and self._named_responses:
            for name in set(self.responses_) - set(map(str, y.columns)):
                raise InputError(f"y has no column {name!r}.{nearest(name, map(str, y.columns))}")
            y = y.rename(columns=str)[self.responses_]
        labels = _labels(y)
        labels = labels.reshape(len(labels), -1)
        if labels.shape[1] != len(self.responses_):
            raise InputError(f"y has {labels.shape[1]} responses, and {len(self.responses_)} were fitted.")
        return labels

    @one_blas_thread()
    def _values(self, X: Any, measured: Floats | None = None) -> Floats:
        forecasts = self._forecasts(X, Question(fill=measured is not None), measured)
        return np.hstack([[each.values(r) for r in range(len(self.responses_))] for each in forecasts]).T

    @one_blas_thread()
    def _columns(self, X: Any, question: Question) -> Floats:
        """By row and response: the value, the interval's ends and the quantiles."""
        chunks = [
            [each.response_columns(r) for r in range(len(self.responses_))]
            for each in self._forecasts(X, question)
        ]
        return np.concatenate(chunks, axis=2).transpose(2, 0, 1)

    def _forecasts(self, X: Any, question: Question, measured: Floats | None = None) -> Iterator[Forecast]:
        check_is_fitted(self)
        replay = self.run_.replay(question)
        return (replay.forecast(rows, question) for rows in self._read(X, measured))

    def _read(self, X: Any, measured: Floats | None) -> Iterator[NewRows]:
        table, size = self._features(X, reset=False), self.run_.replay(Question()).chunk_rows
        if measured is not None:
            check_consistent_length(table, measured)
            table = pd.concat([table, pd.DataFrame(measured, columns=self.responses_)], axis=1)
        schema = self.run_.store.inputs.schema
        return read_new_rows(table, schema, measured=measured is not None, chunk_rows=size, as_given=True)

    def _like_y(self, values: Floats) -> Floats:
        return values[:, 0] if self._flat else values


def _labels(y: Any) -> np.ndarray:
    """Numbers, or objects if some are limits."""
    cells = np.asarray(y)
    if cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.flat):
        return cells.astype(object)
    return check_array(y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")


def _given_names(y: Any) -> list[str] | None:
    if isinstance(y, pd.DataFrame):
        return [str(name) for name in y.columns]
    return [y.name] if isinstance(y, pd.Series) and isinstance(y.name, str) else None


def _response_names(y: Any, labels: Floats, taken: set[str]) -> list[str]:
    if names := _given_names(y):
        return names
    prefix, count = "y", 1 if labels.ndim == 1 else labels.shape[1]
    while taken.intersection(f"{prefix}{index}" for index in range(count)):
        prefix += "_"
    return [f"{prefix}{index}" for index in range(count)]
