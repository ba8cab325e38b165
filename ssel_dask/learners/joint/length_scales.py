"""Tune one kernel for all responses, on the sum of their separate likelihoods."""

from dataclasses import replace

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.covariance import Covariance, Rows
from ssel_dask.learners.gaussian.solving import invert
from ssel_dask.learners.joint.adam import Adam

STEPS, BATCH, RESP, FREE, RATE, EFF, LOO = 16, 400, 16, 1.0, 0.6, 3.0, False


DEDUP, CLIP = True, 99


def tuned(start: Covariance, table: Rows, overlap, random: np.random.Generator) -> Covariance:
    """``table.y`` is (rows, responses), with gaps."""
    firmness = start.filled((3, 3, 3), (2, 2), FREE) ** -2.0
    stride = start.filled((1.5, 1, 1), (1, 0.7), FREE)
    current, adam = start, Adam(start.logs, 0.5, 0.8, 0.5)
    table = replace(table, y=np.clip(table.y, -CLIP, CLIP))
    if DEDUP:
        keys = (table.points * random.normal(size=table.points.shape[1])).sum(axis=1)[:, None] + table.y
        y = np.full_like(keys, np.nan)
        for t in range(y.shape[1]):
            first = np.unique(keys[:, t], return_index=True)[1]
            y[first, t] = table.y[first, t]
        table = replace(table, y=y)
    known = np.isfinite(table.y)
    worth = known.sum(axis=1) + 1e-9
    evidence = np.minimum(known.sum(axis=1), EFF).sum()
    for step in range(STEPS):
        rows = random.choice(len(worth), min(BATCH, len(worth)), replace=False, p=worth / worth.sum())
        batch = table.take(rows)
        factor = 1.0 if overlap is None else overlap[np.ix_(rows, rows)]
        matrix, pull_back = current.matrix(batch)
        gradient = pull_back(_slope(matrix * factor, batch.y, random) * factor) * evidence
        gradient = (gradient + (current.logs - start.logs) * firmness) * stride
        move = stride * adam.step(gradient, RATE * (1 - 0.8 * step / STEPS))
        current = replace(current, logs=np.clip(current.logs - move, -12, 7))
    return current


def _slope(matrix: Floats, y: Floats, random: np.random.Generator) -> Floats:
    """The gradient in the covariance of the negative log likelihood per label."""
    patterns: dict[bytes, list[int]] = {}
    for response, known in enumerate(np.isfinite(y).T):
        if known.sum() > 1:
            patterns.setdefault(known.tobytes(), []).append(response)
    alike = list(patterns.values())
    slope, labels = np.zeros_like(matrix), 1
    for index in np.argsort(random.random(len(alike)) / [len(a) for a in alike])[:RESP]:
        rows = np.flatnonzero(np.isfinite(y[:, alike[index][0]]))
        block, scores = np.ix_(rows, rows), y[np.ix_(rows, alike[index])]
        inverse = invert(matrix[block])
        weights = inverse @ scores
        labels += scores.size
        if LOO:
            precision = inverse.diagonal()[:, None]
            residuals = weights / precision
            sharpness = len(rows) / ((residuals * weights).sum(axis=0) + 1e-30)
            root = inverse * np.sqrt((sharpness * residuals**2 + 1 / precision).sum(axis=1))
            cross = inverse @ (residuals * sharpness) @ weights.T
            slope[block] += root @ root.T - cross - cross.T
            continue
        weights *= np.sqrt(len(rows) / ((weights * scores).sum(axis=0) + 1e-30))
        slope[block] += scores.shape[1] * inverse - weights @ weights.T
    return slope / (2 * labels)
