"""A Gaussian process for molecules: min-max similarity on the fingerprint, and a Matérn on the rest."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.base import BuiltIn, Standardised
from ssel_dask.learners.fitted import Fit
from ssel_dask.learners.gaussian.covariance import narrowest_floats
from ssel_dask.learners.gaussian.solving import factored, invert_factor
from ssel_dask.learners.models.min_max import MinMax, MinMaxModel, as_counts, combined, count_columns
from ssel_dask.learners.models.similarity import as_centres, as_queries, similarity
from ssel_dask.learners.scaling import Scaler

# The tuning is the logarithms of: three amplitudes, an inverse length, a group's variance and the noise's.
_AMPLITUDES, _INVERSE_LENGTH, _GROUP, _NOISE = slice(3), 3, 4, 5
_EXPECTED = np.log([0.4, 1.0, 0.15, 1.0, 0.03, 0.1])
_PRIOR_DEVIATIONS = np.array([1.0, 1.0, 1.0, 0.5, 1.5, 1.5])
_TUNING_ROWS = 300
_TUNING_STEPS = 6
_EXACT_ROWS = 4_000
# Beyond that, centres are as many as keep rows × centres² near this, within limits.
_SOLVING_WORK = 4e10
_FEWEST_CENTRES = 1_000
# The Matérn kernel also reads the counts that this share of rows have, such as of rings, or a flag.
_USUAL = 0.1
# The share of its distance that columns make up alike, since one may matter without being correlated.
_EVEN_SHARE = 0.4


class MinMaxProcess(BuiltIn):
    def solve(self, data: Standardised, tunings: Sequence[Floats]) -> Fit:
        sample = data.sample
        # After a shuffle, the first rows are a fair sample wherever one is needed.
        order = np.random.default_rng(sample.seed).permutation(len(sample.y))
        x, y = sample.x[order], data.y[order]
        groups = None if sample.groups is None else sample.groups[order]
        is_count = count_columns(x)
        scaler = _by_relevance(data, ~is_count | ((x > 0).mean(axis=0) > _USUAL))
        kept = x if len(x) <= _EXACT_ROWS else x[: max(int(np.sqrt(_SOLVING_WORK / len(x))), _FEWEST_CENTRES)]
        counts, points = as_counts(kept[:, is_count]), scaler.filled(kept).astype(np.float32)
        unit = 1 / np.sqrt(max(points.shape[1], 1))

        if tunings:
            logs = np.mean(tunings, axis=0)
        else:
            first = slice(min(_TUNING_ROWS, len(kept)))
            together = False if groups is None else groups[first, None] == groups[first]
            logs = _tuned(counts[first], points[first].astype(float) * unit, together, y[first])
        values = np.exp(logs).tolist()
        model = MinMaxModel(
            columns=np.flatnonzero(is_count).astype(np.int32),
            scaler=scaler,
            counts=counts,
            points=points,
            inverse_length=float(values[_INVERSE_LENGTH] * unit),
            amplitudes=tuple(values[_AMPLITUDES]),
            weights=np.empty(0),
            intercept=0.0,
        )
        weights = _weights(model, x, y, groups, values[_GROUP], values[_NOISE]) * data.spread
        return Fit(replace(model, weights=weights, intercept=float(data.centre + weights.sum())), tuning=logs)


def _by_relevance(data: Standardised, wanted: Mask) -> Scaler:
    """Standard scores of these inputs, each stretched by its correlation with the labels."""
    kept = np.flatnonzero(wanted[data.scaler.columns])
    scaler, squares = data.scaler.only(kept), np.square(data.y @ data.scores)[kept]
    stretch = np.sqrt(_EVEN_SHARE + (1 - _EVEN_SHARE) * len(squares) * squares / (squares.sum() or 1.0))
    reach = None if scaler.reach is None else scaler.reach * stretch
    return replace(scaler, spread=scaler.spread / stretch, reach=reach)


def _tuned(counts: np.ndarray, points: Floats, together: Mask | bool, y: Floats) -> Floats:
    """The most probable tuning, by the marginal likelihood."""
    from scipy.optimize import minimize

    terms = MinMax(counts)(counts), as_queries(points) @ as_centres(points), np.asarray(together)
    by_width: dict[type, list[Floats]] = {
        width: [each.astype(width) for each in terms] for width in (np.float32, np.float64)
    }

    def loss(logs: Floats) -> tuple[float, Floats]:
        values = np.exp(logs).tolist()
        trace = len(y) * (1 + sum(values[_AMPLITUDES]) + values[_GROUP])
        min_max, squares, same_group = by_width[narrowest_floats(values[_NOISE], trace)]
        scaled = squares * values[_INVERSE_LENGTH] ** 2
        radial, decay = similarity("matern", scaled.copy())
        covariance = combined(values[_AMPLITUDES], min_max, radial) + values[_GROUP] * same_group + 1
        covariance.flat[:: len(y) + 1] += values[_NOISE]
        factor = factored(covariance)
        log_determinant = 2 * np.log(factor.diagonal()).sum(dtype=float)
        slope = invert_factor(factor)
        weights = slope @ y.astype(slope.dtype)
        slope -= np.outer(weights, weights)
        pulls = [
            np.vdot(slope, min_max),
            np.vdot(slope, radial),
            np.vdot(slope, min_max * radial),
            -np.vdot(slope * (values[1] + values[2] * min_max), scaled * decay) / values[_INVERSE_LENGTH],
            (slope * same_group).sum(),
            slope.trace(),
        ]
        surprise = (logs - _EXPECTED) / _PRIOR_DEVIATIONS
        total = y @ weights + log_determinant + surprise @ surprise
        return total / 2, np.multiply(values, pulls) / 2 + surprise / _PRIOR_DEVIATIONS

    bounds = np.column_stack([_EXPECTED - 4 * _PRIOR_DEVIATIONS, _EXPECTED + 4 * _PRIOR_DEVIATIONS])
    options = {"maxiter": _TUNING_STEPS}
    return minimize(loss, _EXPECTED, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def _weights(
    model: MinMaxModel, x: Floats, y: Floats, groups: Ints | None, group: float, noise: float
) -> Floats:
    """Exact if the model holds every row. Otherwise the Nyström form, which is linear in the rows."""
    from scipy.linalg import cho_factor, cho_solve

    count = len(model.counts)
    # The added 1 is the variance of a constant.
    matrix, right = np.vstack(list(model.similarities(x[:count]))) + 1, y
    if count == len(x):
        matrix.flat[:: count + 1] += noise
        if groups is not None:
            matrix[groups[:, None] == groups] += group
    else:
        matrix *= noise + (0 if groups is None else group)
        right, done = np.zeros(count), 0
        for block in model.similarities(x):
            block += 1
            matrix += block.T @ block
            right += y[done : done + len(block)] @ block
            done += len(block)
        # Repeated centres make the system singular to rounding.
        matrix.flat[:: count + 1] *= 1 + 1e-10
    return cho_solve(cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False), right)
