"""A multi-task Gaussian process (Bonilla, Chai and Williams 2008): one kernel, and correlated responses."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csc_array, csr_array

from ssel_dask.arrays import Floats, Ints, evenly_spaced
from ssel_dask.correlation import correlation_with_gaps
from ssel_dask.features import take_rows
from ssel_dask.learners.catalogue import LAPLACE, MATERN
from ssel_dask.learners.columns import fingerprint_columns
from ssel_dask.learners.gaussian.coordinates import rescaled
from ssel_dask.learners.gaussian.covariance import GROUP, Covariance, TrainingPoints
from ssel_dask.learners.gaussian.tuning import Search
from ssel_dask.learners.joint.model import JointModel, by_response
from ssel_dask.learners.joint.sample import JointSample, Pattern, cells_of, standardised
from ssel_dask.learners.joint.solving import DENSE, rows_of, solve
from ssel_dask.learners.models.kernels import Constant, Kernel, Tanimoto
from ssel_dask.learners.models.points import Centres, Embedding, Points, SparseRows
from ssel_dask.learners.scaling import Scaler

_KERNEL = MATERN + LAPLACE
_MOLECULES_KERNEL = Tanimoto(0.5) + MATERN * (Constant(0.3) + Tanimoto(0.3))
_SEARCH = Search(steps=12, rate=0.6, batch=300)
# A step of the tuner reads responses until it has this many batches' worth of rows, or this many patterns.
_BATCHES, _MOST_PATTERNS = 3, 16
# A row's labels are correlated. Counted in full, hundreds of them would overrule the prior with noise.
_LABELS_A_ROW = 3
# Correlations are shrunk as if this many more rows had shown none, and this share is taken for signal.
_PRIOR_ROWS, _SIGNAL_SHARE = 20, 0.6

# Inducing points are as many as keep rows × inducing points near this, within limits.
_PROJECTED_CELLS, _FEWEST_INDUCING, _MOST_INDUCING = 12_000_000, 300, 1_500
# A response keeps at most so many labels, and fewer where the factors or the points would take more numbers.
_MOST_LABELS, _FACTOR_CELLS, _POINT_CELLS = 2_500, 250_000_000, 100_000_000
_SCALED_ROWS = 3_000
# Their correlations take the square of this in memory, and its cube in time.
MOST_RESPONSES = 5_000

# With less of the table measured, other responses' labels say much about a response's gaps.
_SPARSE = 0.7
# On a nearly complete table the process adds little, and only on one of this size is that worth its time.
_SEVERAL_RESPONSES, _SEVERAL_ROWS, _MANY_RESPONSES = 6, 200, 30


class JointProcess:
    def fit(self, sample: JointSample) -> JointModel:
        random, fingerprint = np.random.default_rng(sample.seed), fingerprint_columns(sample.kinds)
        others = np.delete(np.arange(sample.x.shape[1]), fingerprint)
        sample = _affordable(sample, len(others), random)
        scale, patterns = standardised(sample)
        embedding = _embedding(sample, others, fingerprint)
        points = embedding.training_points(sample.x)
        if not patterns or (points.counts is None and not points.width):
            nothing = SparseRows.of(csr_array((sample.count, 0)))
            zeros = np.zeros((1, sample.count))
            return JointModel(
                scale, embedding, Constant(), Centres.of(points[:0]), zeros[:0], nothing, zeros[0]
            )

        kernel = _MOLECULES_KERNEL if len(fingerprint) else _KERNEL
        covariance = _tuned(kernel, sample, points, patterns, random)
        inducing = min(
            int(np.clip(_PROJECTED_CELLS / len(points), _FEWEST_INDUCING, _MOST_INDUCING)), len(points)
        )
        correlations = _correlations(patterns, len(points), sample.count)
        own, shared = solve(covariance, points, sample.groups, inducing, patterns, correlations)
        shared += own[:, :inducing].T.toarray()
        intercepts = own.sum(axis=1, dtype=float)
        own.data[own.indices < inducing] = 0
        own.eliminate_zeros()
        return JointModel(
            scale,
            embedding,
            covariance.kernel,
            Centres.of(points),
            shared.astype(own.dtype),
            SparseRows.of(own),
            intercepts,
        )


JOINT: Mapping[str, JointProcess] = MappingProxyType({"joint_process": JointProcess()})


def default_joint_learners(rows: int, columns: int, responses: int, labels: int) -> list[str]:
    """Those that are worth their time on a table of this size."""
    if responses < 2 or not columns:
        return []
    is_wide = responses >= (_SEVERAL_RESPONSES if rows >= _SEVERAL_ROWS else _MANY_RESPONSES)
    return list(JOINT) if is_wide or labels < _SPARSE * rows * responses else []


def _affordable(sample: JointSample, width: int, random: np.random.Generator) -> JointSample:
    """The cells to train on, with only their rows. Those come in random order, weighted by their labels.

    The first rows then link the most responses, and become the inducing points. A response with too many
    labels, which has least need to borrow, keeps its first ones.
    """
    rows, places, labels = np.unique(sample.rows, return_inverse=True, return_counts=True)
    order = np.argsort(random.exponential(size=len(rows)) / labels)
    places, ranks = np.argsort(order)[places], np.empty(len(places), int)
    for _, cells in by_response(sample.responses):
        ranks[cells[np.argsort(places[cells])]] = np.arange(len(cells))
    counts, most = np.bincount(sample.responses), _MOST_LABELS
    while most > _PRIOR_ROWS and (
        np.square(counts.clip(max=most)).sum() > _FACTOR_CELLS
        or len(np.unique(places[ranks < most])) * (width + _FEWEST_INDUCING) > _POINT_CELLS
    ):
        most = most * 4 // 5
    cells = np.flatnonzero(ranks < most)
    kept, places = np.unique(places[cells], return_inverse=True)
    rows = rows[order[kept]]
    groups = None if sample.groups is None else sample.groups[rows]
    return replace(sample.where(cells), x=take_rows(sample.x, rows), rows=places, groups=groups)


def _embedding(sample: JointSample, others: Ints, fingerprint: Ints) -> Embedding:
    x = take_rows(sample.x, evenly_spaced(np.arange(len(sample.x)), _SCALED_ROWS))[:]
    scaler = Scaler.of(x if len(x) else np.zeros((1, x.shape[1])), others)
    return Embedding.of(scaler, scaler.filled(x), (rescaled,), fingerprint)


def _tuned(
    kernel: Kernel, sample: JointSample, points: Points, patterns: list[Pattern], random: np.random.Generator
) -> Covariance:
    """On the sum of the responses' separate marginal likelihoods."""
    sizes = np.array([pattern.scores.size for pattern in patterns])

    def draw(size: int) -> list[TrainingPoints]:
        batches: list[TrainingPoints] = []
        for index in np.argsort(random.exponential(size=len(sizes)) / sizes)[:_MOST_PATTERNS]:
            some = random.permutation(len(patterns[index].rows))[:size]
            batches.append(rows_of(patterns[index], points, sample.groups, some).distinct())
            if sum(len(batch.y) for batch in batches) >= _BATCHES * size:
                break
        return batches

    labels = int(np.bincount(sample.rows).clip(max=_LABELS_A_ROW).sum())
    start = Covariance.expected(kernel, points.width)
    # A group's effect starts as large as the signal, or the kernel would settle on telling groups apart.
    start.logs[GROUP] = 0.0
    return _SEARCH.descend(start, draw, labels)[0]


def _correlations(patterns: list[Pattern], rows: int, responses: int) -> Floats:
    """Of the responses' signals, with 0 on the diagonal."""
    scores = np.concatenate([pattern.scores for pattern in patterns], None)
    cells = cells_of(patterns)
    if len(scores) > DENSE * rows * responses:
        table = np.full((rows, responses), np.nan)
        table[cells] = scores
    else:
        table = csc_array((scores, cells), (rows, responses))
    found, pairs = correlation_with_gaps(table, table)
    # Two rows always lie on a line.
    found *= (pairs > 2) * pairs / (pairs + _PRIOR_ROWS)
    np.fill_diagonal(found, 1)
    # Pairs that are measured on different rows can contradict each other, which gives negative eigenvalues.
    if len(patterns) > 1:
        values, vectors = eigh(found.astype(np.float32), driver="evd", check_finite=False)
        loadings = vectors * np.sqrt(values.clip(0))
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
        found = loadings @ loadings.T
    found *= _SIGNAL_SHARE
    np.fill_diagonal(found, 0)
    return found
