"""The gates, as grouped aggregations. One expression serves pandas and Dask frames."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ssel_dask.arrays import Floats
from ssel_dask.chain.history import intersect_history
from ssel_dask.chain.plan import SUFFIX
from ssel_dask.errors import InputError

_TEN_THOUSANDTHS = 10_000
_ROWS_PER_PARTITION = 2**40


def normalise_importances(raw: Floats, share: float = 1.0) -> Floats:
    """Each column's percentage of the cell's total, times ``share``, to four decimals."""
    total = np.nansum(raw)
    return np.round(100 * share * raw / total, 4) if total > 0 else np.zeros_like(raw)


def active_by_importance(
    importance: Any, suffix: str = SUFFIX, thresh: float = 0, *, scheduler: Any = None
) -> list[str]:
    """The responses whose mean importance reaches a threshold.

    Parameters
    ----------
    importance : pandas or Dask DataFrame
        With the columns ``feature`` and ``normImportance``. Missing scores are left out of the mean.
    suffix : str
        Its length is cut from the end of every feature, whatever those characters are.
    thresh : float
        A percentage. A mean equal to it passes.
    scheduler : optional
        Where a Dask frame is computed, such as a ``Client``. Default: Dask's own choice.

    Returns
    -------
    list of str
        In order of first appearance.
    """
    groups = _aggregate(importance, suffix, _fixed_terms, ("scored", "whole", "rest"), scheduler)
    limit = Fraction(str(thresh)) * _TEN_THOUSANDTHS if np.isfinite(thresh) else thresh
    return [
        name
        for name, scored, whole, rest in groups
        if scored and (rest >= limit * scored - whole or rest == np.inf)
    ]


def active_by_shadow(importance: Any, suffix: str = SUFFIX, *, scheduler: Any = None) -> list[str]:
    """The responses that beat the shadow in more than half of their rows.

    Parameters
    ----------
    importance : pandas or Dask DataFrame
        With the columns ``feature``, ``normImportance`` and ``shadowImportance``. A tie or a missing shadow
        is a loss. A missing importance beside a present shadow excludes the response.
    suffix : str
        Its length is cut from the end of every feature, whatever those characters are.
    scheduler : optional
        Where a Dask frame is computed, such as a ``Client``. Default: Dask's own choice.

    Returns
    -------
    list of str
        In order of first appearance. Empty without a ``shadowImportance`` column.
    """
    if importance is None or "shadowImportance" not in importance.columns:
        return []
    groups = _aggregate(importance, suffix, _shadow_terms, ("rows", "wins", "undecided"), scheduler)
    return [name for name, rows, wins, undecided in groups if not undecided and 2 * wins > rows]


def compute_active_by_importance(
    importance: Any,
    suffix: str = SUFFIX,
    thresh: float = 0,
    stable: int = 1,
    history: Sequence[Sequence[str]] = (),
) -> list[str]:
    """The fixed gate, intersected with earlier results. An empty result stays empty.

    Parameters
    ----------
    importance, suffix, thresh
        As for `active_by_importance`.
    stable : int
        The result must also be in the last ``stable - 1`` sets of ``history``, once there are that many.
    history : sequence of sequences of str
        Earlier results, oldest first.
    """
    return intersect_history(active_by_importance(importance, suffix, thresh), history, stable)


def _scores(part: pd.DataFrame, column: str) -> Floats:
    return part[column].to_numpy(dtype=float, na_value=np.nan)


def _fixed_terms(part: pd.DataFrame) -> tuple[np.ndarray, ...]:
    # Four-decimal scores are summed as integers, so a mean at the threshold does not depend on partitioning.
    score = _scores(part, "normImportance")
    scored = ~np.isnan(score)
    whole = np.where(np.abs(score) < 1e6, score * _TEN_THOUSANDTHS, 0).round()
    rest = np.where(scored, score - whole / _TEN_THOUSANDTHS, 0) * _TEN_THOUSANDTHS
    return scored.astype(np.int64), whole.astype(np.int64), rest


def _shadow_terms(part: pd.DataFrame) -> tuple[np.ndarray, ...]:
    score, shadow = _scores(part, "normImportance"), _scores(part, "shadowImportance")
    terms = np.ones(len(part)), score > shadow, np.isnan(score) & ~np.isnan(shadow)
    return tuple(term.astype(np.int64) for term in terms)


def _tabulate(
    part: pd.DataFrame,
    cut: int,
    terms: Callable[[pd.DataFrame], tuple[np.ndarray, ...]],
    sums: tuple[str, ...],
    partition_info: dict[str, Any] | None = None,
) -> pd.DataFrame:
    first = (partition_info["number"] if partition_info else 0) * _ROWS_PER_PARTITION
    return pd.DataFrame(
        {
            "name": part["feature"].astype("string").str.slice(stop=-cut).array,
            "position": first + np.arange(len(part), dtype=np.int64),
            **dict(zip(sums, terms(part), strict=True)),
        }
    )


def _aggregate(
    importance: Any,
    suffix: str,
    terms: Callable[[pd.DataFrame], tuple[np.ndarray, ...]],
    sums: tuple[str, ...],
    scheduler: Any,
) -> list[tuple[Any, ...]]:
    """Each response's name and summed terms, in order of first appearance."""
    if not isinstance(suffix, str) or not suffix:
        raise InputError(f"The suffix is {suffix!r}. Give text that is not empty, such as '.o'.")
    in_memory = isinstance(importance, pd.DataFrame)
    if importance is None or (in_memory and len(importance) == 0):
        return []
    for column in ("feature", "normImportance"):
        if column not in importance.columns:
            raise InputError(f"The importance table has no column {column!r}.")
    if in_memory:
        table = _tabulate(importance, len(suffix), terms, sums)
    else:
        empty = _tabulate(pd.DataFrame(columns=importance.columns), len(suffix), terms, sums)
        table = importance.map_partitions(_tabulate, len(suffix), terms, sums, meta=empty)
    groups = table.groupby("name").agg({"position": "min", **dict.fromkeys(sums, "sum")})
    groups = groups if in_memory else groups.compute(scheduler=scheduler)
    return list(groups.sort_values("position")[list(sums)].itertuples(name=None))
