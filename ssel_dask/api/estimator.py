"""``ChainRegressor``: the same engine, as a scikit-learn estimator."""

import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array, issparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ssel_dask.api.run import Run
from ssel_dask.api.scoring import mean_score
from ssel_dask.arrays import Floats
from ssel_dask.errors import InputError, nearest
from ssel_dask.events import Caution, log_event
from ssel_dask.execution.cluster import connect
from ssel_dask.fit import lifecycle
from ssel_dask.fit.request import grouped, prepare
from ssel_dask.options import ChainOptions, Options
from ssel_dask.options.checks import split_options
from ssel_dask.predict.forecast import Forecast
from ssel_dask.predict.question import DEFAULT_LEVEL, Condition, Question, quantile_levels
from ssel_dask.store import MemoryFolder, Store, folder_at
from ssel_dask.tables import NewRows, Samples, read_new_rows
from ssel_dask.tables.formats.table import distinct_names
from ssel_dask.tables.loading import table_samples
from ssel_dask.tables.matrices import sparse_table
from ssel_dask.threads import one_blas_thread

if TYPE_CHECKING:
    from distributed import Client

_GROUP, _WEIGHT = "ChainRegressor groups", "sample_weight (of fit)"

Matrix: TypeAlias = pd.DataFrame | csr_array


@dataclass(kw_only=True, repr=False, eq=False)
class ChainRegressor(ChainOptions, RegressorMixin, BaseEstimator):
    """A chain of stacked ensembles, for one response or many. NaN in ``y`` is "not measured".

    Parameters
    ----------
    folds, sweep, gate, threshold, chain_stable, max_iter, patience, tol, max_companions
        As for `chain_pipeline`.
    learners, ensemble, bounds, total, log, fill
        Likewise. The responses of an array are named ``y0``, ``y1`` and so on.
    levels : dict of response to its levels, lowest first, optional
        For graded responses. One with two values, or an ordered categorical, needs none. Such a response is
        predicted as the mean of its levels' numbers, which for words are their positions from 0. So with two
        words it is the probability of the second. `predict_chance` gives any level's.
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
    levels_ : dict of response to its levels, lowest first
    n_iter_ : int
        Iterations fitted, counting iteration 0.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If ``X`` had column names.
    """

    levels: Mapping[str, Sequence[Any]] | None = None
    random_state: Any = 0
    workers: int | None = None
    client: "Client | None" = None
    store: str | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "run_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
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

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the chain.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (rows, features)
            May hold NaN. A DataFrame may hold text.
        y : array, Series, sparse matrix or DataFrame of shape (rows,) or (rows, responses)
            May hold NaN, and text such as ``"<5"``, ``"5.1 ± 0.2"`` or ``"pass"``. Of a sparse matrix, the
            stored entries are the measured ones, zeros included.
        groups : array of shape (rows,), optional
            Rows of one group stay in one fold.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Only their ratios matter, and a row of weight 0 is left out.
        """
        if y is None:
            raise InputError("ChainRegressor requires y to be passed, but the target y is None.")
        # A fit that fails must not leave the earlier run under the new names.
        self.__dict__.pop("run_", None)
        features, labels = self._features(X, reset=True), _labels(y)
        check_consistent_length(features, labels, groups)
        self.responses_ = names = _response_names(y, labels.shape[1], taken=set(self._columns_of_x))
        others = pd.DataFrame(index=range(labels.shape[0]))
        if groups is not None:
            others[_GROUP] = np.asarray(groups)
        if sample_weight is not None:
            others[_WEIGHT] = _weights(sample_weight, len(others))
        seed = self.random_state
        options, cluster = split_options(
            {declared.name: getattr(self, declared.name) for declared in fields(ChainOptions)}
            | {
                "responses": names,
                "group": None if groups is None else _GROUP,
                "weight": None if sample_weight is None else _WEIGHT,
                "levels": self.levels or (),
                "seed": seed
                if isinstance(seed, int | np.integer)
                else check_random_state(seed).randint(2**31 - 1),
                "workers": self.workers,
            }
        )
        samples = grouped(
            _samples([(self._feature_names, features), (names, labels)], others, options), options.folds
        )
        for line in samples.summary.warnings:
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
        self.n_iter_ = self.run_.store.last_iteration + 1
        self.levels_ = self.run_.store.inputs.schema.levels
        self._flat = not issparse(y) and np.asarray(y).ndim == 1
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
        parsed = [Condition.of(text, self.responses_, self.levels_) for text in texts]
        chances = np.hstack([list(map(each.chance, parsed)) for each in self._forecasts(X, Question())]).T
        return chances[:, 0] if isinstance(condition, str) else chances

    def impute(self, X: Any, y: Any) -> Floats:
        """``y`` with each NaN filled from the row's features and its measured responses."""
        check_is_fitted(self)
        measured = self._aligned(y)
        return self._like_y(self._values(X, measured))

    @one_blas_thread()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean coefficient of determination, each response's on the rows where it is measured.

        A response with no model counts as 0, the score of guessing its mean. A prediction on the right side
        of a limit has no error.
        """
        check_is_fitted(self)
        measured, replay = self._aligned(y), self.run_.replay(Question())
        weights = _weights(1 if sample_weight is None else sample_weight, measured.shape[0])
        found: dict[int, list[Floats]] = {}
        for rows in self._read(X, measured):
            assert rows.labels is not None
            forecast = replay.forecast(replace(rows, labels=None), Question())
            own_weights, weights = np.split(weights, [len(rows.keys)])
            for response in np.flatnonzero(rows.labels.measured.any(axis=0)).tolist():
                labels, values = rows.labels[:, response], forecast.values(response)
                observed = np.where(np.isnan(values), labels.stated, labels.nearest(values))
                found.setdefault(response, []).append(
                    np.array([observed, values, own_weights])[:, labels.measured]
                )
        return mean_score(r2_score, (tuple(np.hstack(chunks)) for chunks in found.values()))

    @property
    def _feature_names(self) -> list[str]:
        """X and y become one table, so a column that has a response's name is numbered."""
        return distinct_names([*self.responses_, *self._columns_of_x])[0][len(self.responses_) :]

    @property
    def _columns_of_x(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)]))

    def _features(self, X: Any, reset: bool) -> Matrix:
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X.reset_index(drop=True)
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        return csr_array(X) if issparse(X) else pd.DataFrame(X)

    def _aligned(self, y: Any) -> Matrix:
        if isinstance(y, pd.DataFrame) and self._named_responses:
            for name in set(self.responses_) - set(map(str, y.columns)):
                raise InputError(f"y has no column {name!r}.{nearest(name, map(str, y.columns))}")
            y = y.rename(columns=str)[self.responses_]
        labels = _labels(y)
        if labels.shape[1] != len(self.responses_):
            raise InputError(f"y has {labels.shape[1]} responses, and {len(self.responses_)} were fitted.")
        return labels

    @one_blas_thread()
    def _values(self, X: Any, measured: Matrix | None = None) -> Floats:
        forecasts = self._forecasts(X, Question(fill=measured is not None), measured)
        return np.hstack([[each.values(r) for r in range(len(self.responses_))] for each in forecasts]).T

    @one_blas_thread()
    def _columns(self, X: Any, question: Question) -> Floats:
        """By row and response: the value, the interval's ends and the quantiles."""
        chunks = [
            [each.response_columns(r)[: 3 + len(question.quantiles)] for r in range(len(self.responses_))]
            for each in self._forecasts(X, question)
        ]
        return np.concatenate(chunks, axis=2).transpose(2, 0, 1)

    def _forecasts(self, X: Any, question: Question, measured: Matrix | None = None) -> Iterator[Forecast]:
        check_is_fitted(self)
        replay = self.run_.replay(question)
        return (replay.forecast(rows, question) for rows in self._read(X, measured))

    def _read(self, X: Any, measured: Matrix | None) -> Iterator[NewRows]:
        features, size = self._features(X, reset=False), self.run_.replay(Question()).chunk_rows
        check_consistent_length(features, measured)
        schema = self.run_.store.inputs.schema
        for start in range(0, max(features.shape[0], 1), size):
            parts = [_frame(features[start : start + size], self._feature_names, 0)]
            if measured is not None:
                parts.append(_frame(measured[start : start + size], self.responses_, np.nan))
            yield from read_new_rows(
                pd.concat(parts, axis=1),
                schema,
                measured=measured is not None,
                chunk_rows=size,
                as_given=True,
            )

    def _like_y(self, values: Floats) -> Floats:
        return values[:, 0] if self._flat else values


def _labels(y: Any) -> Matrix:
    """(rows, responses). A frame holds numbers, unless some are limits or levels."""
    if issparse(y):
        return csr_array(check_array(y, "csr", dtype=float, ensure_all_finite="allow-nan", input_name="y"))
    cells = np.asarray(y)
    if cells.dtype.kind in "OU" and any(isinstance(cell, str | pd.Interval) for cell in cells.flat):
        return pd.DataFrame(
            y if isinstance(y, pd.DataFrame | pd.Series | pd.Categorical) else cells.astype(object)
        ).reset_index(drop=True)
    return pd.DataFrame(
        check_array(y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
    )


def _weights(sample_weight: Any, count: int) -> Floats:
    given = np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(
            f"sample_weight has the shape {weights.shape}, not ({count},). Give one for each row."
        )
    return weights


def _frame(matrix: Matrix, names: list[str], unstored: float) -> pd.DataFrame:
    if isinstance(matrix, pd.DataFrame):
        return matrix.set_axis(names, axis=1).reset_index(drop=True)
    cells, values = matrix.tocoo(copy=True), np.full(matrix.shape, unstored, float)
    cells.sum_duplicates()
    values[cells.row, cells.col] = cells.data
    return pd.DataFrame(values, columns=names)


def _samples(named: list[tuple[list[str], Matrix]], others: pd.DataFrame, options: Options) -> Samples:
    """``named`` holds the features, and then the labels."""
    dense = [_frame(matrix, names, np.nan) for names, matrix in named if not issparse(matrix)]
    features, labels = ((names, csc_array(matrix)) if issparse(matrix) else None for names, matrix in named)
    table = sparse_table(pd.concat([*dense, others], axis=1), features, labels)
    return table_samples(table, options, [options.folds] if isinstance(options.folds, str) else [])


def _given_names(y: Any) -> list[str] | None:
    if isinstance(y, pd.DataFrame):
        return [str(name) for name in y.columns]
    return [y.name] if isinstance(y, pd.Series) and isinstance(y.name, str) else None


def _response_names(y: Any, count: int, taken: set[str]) -> list[str]:
    if names := _given_names(y):
        return names
    prefix = "y"
    while taken.intersection(f"{prefix}{index}" for index in range(count)):
        prefix += "_"
    return [f"{prefix}{index}" for index in range(count)]
