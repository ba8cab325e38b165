"""Tune one kernel for all responses, on the sum of their separate marginal likelihoods."""

from dataclasses import replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import GROUP, Covariance, Rows
from ssel_dask.learners.gaussian.solving import invert
from ssel_dask.learners.joint.adam import Adam
from ssel_dask.learners.models.similarity import Shape

_STEPS, _RATE = 16, 0.6
# A step costs the cube of its rows for each pattern of gaps, so it reads a fresh sample of both.
_BATCH, _PATTERNS = 400, 16
# A row's labels are correlated. Counted in full, hundreds of them would overrule the prior with noise.
_LABELS_A_ROW = 3
# A group's effect starts as large as the signal, or the kernel would settle on telling groups apart.
_GROUP_LOG = 0.0
_LOWEST, _HIGHEST = -12.0, 7.0


def tuned(
    shapes: tuple[Shape, ...], rows: Rows, factors: Floats | None, random: np.random.Generator
) -> Covariance:
    """``rows.y`` is (rows, responses), with gaps. ``factors`` multiplies the covariance between rows."""
    start = Covariance.expected(shapes, rows.points.shape[1])
    start.logs[GROUP] = _GROUP_LOG
    counts = np.isfinite(rows.y).sum(axis=1)
    evidence, size = np.minimum(counts, _LABELS_A_ROW).sum(), min(_BATCH, int(np.count_nonzero(counts)))
    firmness = start.filled((3, 3, 3), (2, 2), 1) ** -2.0
    stride = start.filled((1.5, 1, 1), (1, 0.7), 1)
    current, adam = start, Adam(start.logs, momentum=0.5, memory=0.8, faint=0.5)
    for step in range(_STEPS):
        drawn = random.choice(len(counts), size, replace=False, p=counts / counts.sum())
        batch, factor = rows.take(drawn), 1.0 if factors is None else factors[np.ix_(drawn, drawn)]
        matrix, pull_back = current.matrix(batch)
        gradient = evidence * pull_back(factor * _slope(factor * matrix, batch.y, random))
        gradient += (current.logs - start.logs) * firmness
        move = stride * adam.step(gradient * stride, _RATE * (1 - 0.8 * step / _STEPS))
        current = replace(current, logs=np.clip(current.logs - move, _LOWEST, _HIGHEST))
    return current


def _slope(matrix: Floats, y: Floats, random: np.random.Generator) -> Floats:
    """The gradient in the covariance of a label's negative log likelihood. Each response has its own size."""
    patterns: dict[bytes, list[int]] = {}
    for response, known in enumerate(np.isfinite(y).T):
        if known.sum() > 1:
            patterns.setdefault(known.tobytes(), []).append(response)
    # Responses with the same gaps share one inverse, so the commoner patterns are favoured.
    chosen = sorted(patterns.values(), key=lambda responses: random.random() / len(responses))[:_PATTERNS]
    slope, labels = np.zeros_like(matrix), 0
    for responses in chosen:
        rows = np.flatnonzero(np.isfinite(y[:, responses[0]]))
        block, scores = np.ix_(rows, rows), y[:, responses][rows]
        inverse = invert(matrix[block])
        weights = inverse @ scores
        weights *= np.sqrt(len(rows) / ((weights * scores).sum(axis=0) + 1e-30))
        slope[block] += len(responses) * inverse - weights @ weights.T
        labels += scores.size
    return slope / (2 * max(labels, 1))
