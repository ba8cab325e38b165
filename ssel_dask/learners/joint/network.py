"""A few perceptrons with one output for each response, trained on the labels that exist."""

from itertools import pairwise

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.learners.gaussian.coordinates import logged, rescaled
from ssel_dask.learners.joint.adam import Adam
from ssel_dask.learners.joint.kernel import Coordinates, chunks
from ssel_dask.learners.joint.labels import calibration_slopes
from ssel_dask.learners.joint.learner import JointLearner, JointTable
from ssel_dask.learners.joint.models import JointNetworkModel, Layer, forward

# Each network is trained without one of these parts of the rows, which then calibrate the average.
_NETWORKS, _PARTS = 3, 8
_WIDTH = 256
# On very many columns the first layer narrows, down to a limit, to hold its weights near this number.
_FIRST_WEIGHTS, _NARROWEST = 400_000, 32
_BATCH, _EPOCHS = 128, 30
_FEWEST_STEPS, _MOST_STEPS = 100, 1_500
# The rate climbs to its peak over the first tenth of the steps, then falls to 0.
_PEAK_RATE, _WARM_UP = 3e-3, 0.1
_DROPOUT = 0.2
# Drawing dropout masks costs as much as a step, so each is a slice of a pool of this many batches.
_POOLED_BATCHES = 8


class JointNetwork(JointLearner):
    most_rows = 40_000

    def solve(self, table: JointTable) -> JointNetworkModel:
        coordinates = Coordinates.of(table.x, table.scaler, (logged, rescaled))
        points = np.vstack([coordinates.apply(rows) for rows in chunks(table.x)])
        scores = table.scores.astype(np.float32)
        estimates = np.full_like(scores, np.nan)
        networks = []
        for held in table.held_out(_PARTS)[:_NETWORKS]:
            networks.append(_trained(points[~held], scores[~held], table.random))
            estimates[held] = forward(networks[-1], points[held])
        gain = calibration_slopes(estimates, scores) / _NETWORKS
        scaled = [(*hidden, Layer(last.weights * gain, last.biases * gain)) for *hidden, last in networks]
        return JointNetworkModel(table.scale, coordinates, tuple(scaled))


def _trained(points: Floats, scores: Floats, random: np.random.Generator) -> tuple[Layer, ...]:
    first = int(np.clip(_FIRST_WEIGHTS // points.shape[1], _NARROWEST, _WIDTH))
    sizes = [points.shape[1], first, _WIDTH, scores.shape[1]]
    (vector, layers), (gradient, slopes) = _zero_layers(sizes), _zero_layers(sizes)
    # The last layer stays 0, so training starts from the mean.
    for layer in layers[:-1]:
        layer.weights[:] = random.normal(0, len(layer.weights) ** -0.5, layer.weights.shape)
    pools = [
        (random.random((_POOLED_BATCHES * _BATCH, size)) > _DROPOUT) / np.float32(1 - _DROPOUT)
        for size in sizes[1:-1]
    ]
    batch = min(_BATCH, len(points))
    steps = int(np.clip(_EPOCHS * len(points) / batch, _FEWEST_STEPS, _MOST_STEPS))
    order = np.concatenate([random.permutation(len(points)) for _ in range(steps * batch // len(points) + 1)])
    adam = Adam(vector, momentum=0.9, memory=0.99, faint=1e-6)
    for step, rows in enumerate(order[: steps * batch].reshape(steps, batch)):
        masks = [pool[random.integers(len(pool) - batch) :][:batch] for pool in pools]
        _backpropagate(layers, masks, points[rows], scores[rows], slopes)
        progress = (step + 0.5) / steps
        vector -= adam.step(gradient, _PEAK_RATE * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)))
    return layers


def _zero_layers(sizes: list[int]) -> tuple[Floats, tuple[Layer, ...]]:
    """Layers that are views of one vector, so that an update is a few long operations."""
    lengths = [(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)]
    vector = np.zeros(sum(lengths), np.float32)
    pieces = np.split(vector, np.cumsum(lengths)[:-1])
    blocks = [piece.reshape(-1, outputs) for piece, outputs in zip(pieces, sizes[1:], strict=True)]
    return vector, tuple(Layer(block[:-1], block[-1]) for block in blocks)


def _backpropagate(
    layers: tuple[Layer, ...], masks: list[Floats], points: Floats, scores: Floats, slopes: tuple[Layer, ...]
) -> None:
    """Write into ``slopes`` the gradient of half the squared error on the known labels."""
    inputs, gates = [points], []
    for layer, mask in zip(layers[:-1], masks, strict=True):
        values = inputs[-1] @ layer.weights + layer.biases
        gates.append(mask * (values > 0))
        inputs.append(values * gates[-1])
    errors = np.where(np.isnan(scores), 0, inputs[-1] @ layers[-1].weights + layers[-1].biases - scores)
    for layer, slope in zip(layers[::-1], slopes[::-1], strict=True):
        np.matmul(inputs.pop().T, errors, out=slope.weights)
        errors.sum(axis=0, out=slope.biases)
        if gates:
            errors = (errors @ layer.weights.T) * gates.pop()
