"""The chance that a row meets a condition on one response or several."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.labels import LabelRecords
from ssel_dask.options.settings import Total
from ssel_dask.predict.prediction import Prediction
from ssel_dask.predict.question import Term
from ssel_dask.predict.rows import Rows
from ssel_dask.predict.totals import SLACK
from ssel_dask.stack.distribution import LevelDistribution, copula_correlation, joint_chance
from ssel_dask.stack.family import Ordinal, family_of


def probability_span(terms: Sequence[Term], found: Prediction, bounds: tuple[float, float]) -> Floats:
    """(2, rows): the cumulative probabilities between which all these terms on one response hold."""
    low, high = np.zeros(len(found.values)), np.ones(len(found.values))
    for term in terms:
        if term.operator.startswith(">"):
            low = np.maximum(low, _below(term, found, bounds))
        else:
            high = np.minimum(high, _below(term, found, bounds))
    return np.where(np.isnan(found.values), np.nan, [low, np.maximum(low, high)])


def _below(term: Term, found: Prediction, bounds: tuple[float, float]) -> Floats:
    """The probability on the lower side of a term's threshold."""
    labels, inclusive = found.labels, term.operator in ("<=", ">")
    split = found.distribution.below(term.threshold, inclusive)
    if isinstance(found.distribution, LevelDistribution):
        return split
    first, last = found.distribution.quantiles[:, [0, -1]].T
    # Within a limit that no model can narrow, nothing is known.
    split[np.isnan(first)] = np.nan
    # A tail keeps some probability past its last quantile, but not past a bound or a limit.
    is_below = np.less_equal if inclusive else np.less
    split[~is_below(bounds[0], term.threshold) | (labels.lower >= term.threshold)] = 0
    split[is_below(bounds[1], term.threshold) | (labels.upper <= term.threshold)] = 1
    # A value that is known decides it, as does the one value of a constant response.
    decided = (np.isnan(first) | (first == last)) & ~labels.censored
    return np.where(decided, is_below(np.where(first == last, first, found.values), term.threshold), split)


def breaks_total(terms: Sequence[Term], ends: Mapping[int, Floats], total: Total) -> Mask:
    """Where the terms ask for more than the whole, or for less. ``ends`` are each part's, as (2, rows)."""
    broken = []
    for end, (sign, operator) in enumerate(((1, ">"), (-1, "<"))):
        asked, is_strict = {part: sign * each[end] for part, each in ends.items()}, np.array(False)
        most = np.maximum(sign * total.whole + SLACK * total.spread, np.sum(list(asked.values()), axis=0))
        for term in terms:
            if term.response in asked and term.operator.startswith(operator):
                binds = sign * term.threshold >= asked[term.response]
                is_strict = is_strict | (binds & (term.operator == operator))
                asked[term.response] = np.maximum(asked[term.response], sign * term.threshold)
        needed = np.sum(list(asked.values()), axis=0)
        broken.append(np.where(np.isclose(needed, most, 1e-12, 0), is_strict, needed > most))
    return np.any(broken, axis=0)


def error_correlation(rows: Rows, responses: Sequence[int], given: Mask | None = None) -> Floats:
    """That of distinct responses' normal scores, once the ``given`` responses are known."""
    schema = rows.store.inputs.schema
    has_levels = np.array([isinstance(family_of(schema, each), Ordinal) for each in responses])
    return copula_correlation(rows.calibrations.dependence, np.array(responses), has_levels, given)


def chance_of_all(rows: Rows, responses: Sequence[int], low: Floats, high: Floats, fill: bool) -> Floats:
    """``low`` and ``high`` are (rows, responses). What fill has read no longer ties them together."""
    chances, known = np.full(len(low), np.nan), np.flatnonzero(~np.isnan(low + high).any(axis=1))
    for given, alike in _patterns(rows.records, known) if fill else [(None, known)]:
        chances[alike] = joint_chance(low[alike], high[alike], error_correlation(rows, responses, given))
    return chances


def _patterns(records: LabelRecords, rows: Ints) -> Iterator[tuple[Mask | None, Ints]]:
    """Each set of measured responses, and those of the rows that have it."""
    measured = np.split(records.responses[records.on_rows(rows)[1]], records.row_counts[rows].cumsum()[:-1])
    alike = defaultdict(list)
    for row, responses in zip(rows, measured, strict=False):
        alike[tuple(responses.tolist())].append(row)
    for pattern, own in alike.items():
        yield np.isin(np.arange(records.shape[1]), pattern), np.array(own)
