"""A few perceptrons with one output for each response, trained on the labels that exist."""

from itertools import pairwise

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.coordinates import logged, rescaled
from ssel_dask.learners.joint.adam import Adam
from ssel_dask.learners.joint.labels import reliability
from ssel_dask.learners.joint.learner import JointLearner, JointProblem
from ssel_dask.learners.joint.models import JointNetworkModel, Layer, forward

NETS, PARTS, HIDDEN, BATCH, EPOCHS, FEWEST, MOST, RATE, DECAY, DROP, INDROP, INIT, BAL = (
    3,
    8,
    (256, 256),
    128,
    30,
    150,
    1500,
    3e-3,
    0.1,
    0.2,
    0.1,
    1.0,
    0.5,
)
VIEWS = (logged, rescaled)


class JointNetwork(JointLearner):
    def most_rows(self, columns: int) -> int:
        return min(50_000, 12_000_000 // max(columns, 1))

    def solve(self, problem: JointProblem) -> JointNetworkModel:
        coordinates, points = problem.coordinates(VIEWS)
        scores, parts = problem.scores.astype(np.float32), problem.parts(PARTS)
        estimates = np.full_like(scores, np.nan)
        networks = []
        for part in range(NETS):
            held = (parts == part) & (parts != part).any()
            networks.append(_train(points[~held], scores[~held], problem.random))
            estimates[held] = forward(networks[-1], points[held])
        gain = (reliability(estimates, scores) / NETS).astype(np.float32)
        scaled = tuple(
            (*hidden, Layer(last.weights * gain, last.biases * gain)) for *hidden, last in networks
        )
        return JointNetworkModel(problem.scale, coordinates, scaled)


def _layers(sizes: list[int]) -> tuple[Floats, tuple[Layer, ...]]:
    """Layers of zeros that are views of one vector, so that an update is a few long operations."""
    lengths = [(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)]
    vector = np.zeros(sum(lengths), np.float32)
    blocks = [
        block.reshape(-1, outputs)
        for block, outputs in zip(np.split(vector, np.cumsum(lengths)[:-1]), sizes[1:], strict=True)
    ]
    return vector, tuple(Layer(block[:-1], block[-1]) for block in blocks)


def _train(points: Floats, scores: Floats, random: np.random.Generator) -> tuple[Layer, ...]:
    known = np.isfinite(scores)
    weights = known / np.maximum(known.sum(axis=0), 1) ** BAL
    weights = (weights / max(weights.sum(axis=1).mean(), 1e-30)).astype(np.float32)
    scores = np.nan_to_num(scores)
    sizes = [points.shape[1], *HIDDEN, scores.shape[1]]
    (vector, layers), (gradient, slopes) = _layers(sizes), _layers(sizes)
    for layer in layers[:-1]:
        layer.weights[:] = random.standard_normal(layer.weights.shape, np.float32) * (
            INIT / len(layer.weights) ** 0.5
        )
    adam = Adam(vector, 0.9, 0.99, 1e-6)
    batch = min(BATCH, len(points))
    steps = int(np.clip(EPOCHS * len(points) / batch, FEWEST, MOST))
    order = np.concatenate([random.permutation(len(points)) for _ in range(steps * batch // len(points) + 1)])
    drops = [INDROP * (points.shape[1] > 100)] + [DROP] * len(HIDDEN)
    pools = [
        ((random.random((8 * batch, size), np.float32) >= drop) / np.float32(1 - drop))
        for size, drop in zip(sizes, drops, strict=False)
    ]
    for step in range(steps):
        rows = order[step * batch : (step + 1) * batch]
        values, inputs = points[rows], []
        for layer, pool in zip(layers, pools, strict=True):
            if inputs:
                np.maximum(values, 0, out=values)
            start = random.integers(7 * batch)
            values *= pool[start : start + batch]
            inputs.append(values)
            values = values @ layer.weights
            values += layer.biases
        errors = (values - scores[rows]) * weights[rows]
        for index in reversed(range(len(layers))):
            np.matmul(inputs[index].T, errors, out=slopes[index].weights)
            errors.sum(axis=0, out=slopes[index].biases)
            if index:
                errors = errors @ layers[index].weights.T
                errors *= (inputs[index] > 0) / np.float32(1 - DROP)
        rate = RATE * min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps))
        vector *= 1 - rate * DECAY
        vector -= adam.step(gradient, rate)
    return layers
