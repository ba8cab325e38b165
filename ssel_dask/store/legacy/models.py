"""The learners' models of formats 1 and 2, as today's."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features, take_rows
from ssel_dask.learners.joint.model import JointModel, LabelScale
from ssel_dask.learners.models import TreeModel
from ssel_dask.learners.models.batches import blocks, product
from ssel_dask.learners.models.kernels import Constant, Kernel, Linear, Radial, Sum, Tanimoto
from ssel_dask.learners.models.points import Centres, Embedding, SparseRows
from ssel_dask.store.codec import convert

Fields = dict[str, Any]

_NO_COLUMNS = np.zeros(0, np.int32)
_FORMAT_1_REACH = 1e6


def upgraded(model: Fields) -> Any:
    """``model["type"]`` is its tag. The result is a record, or its fields."""
    if "scaler" in model:
        model = model | {"scaler": _scaler(model["scaler"])}
    match model["type"]:
        case "process":
            return model | {
                "embedding": _embedding(model),
                "kernel": _radials(model["terms"]),
                "centres": Centres(model["centres"], None),
                "single": model.get("single", False),
            }
        case "min_max":
            return _min_max(model)
        case "joint_process":
            return _joint_process(model)
        case "joint_mean":
            return _Mean(_scale(model))
        case "joint_forest":
            trees = convert(model["trees"], TreeModel)
            return _Forest(_scale(model), trees, model["leaves"], model["labels"], model["weights"])
        case "joint_network":
            return _Network(_scale(model), _embedding(model["coordinates"]), model["networks"])
    return model


def _scaler(scaler: Fields) -> Fields:
    if scaler.get("reach") is not None:
        return scaler
    return scaler | {"reach": np.full(len(scaler["columns"]), _FORMAT_1_REACH)}


def _embedding(fields: Fields, fingerprint: Ints = _NO_COLUMNS) -> Embedding:
    return convert({"views": (), **fields, "fingerprint": fingerprint}, Embedding)


def _radials(terms: list[Fields]) -> Kernel:
    """Distances were sums over the coordinates, and are now means."""
    radials: list[Kernel] = [
        Radial(
            term["amplitude"], shape=term["shape"], scale=len(term["scales"]) ** 0.5, stretch=term["scales"]
        )
        for term in terms
    ]
    return reduce(Sum, radials)


def _min_max(model: Fields) -> Fields:
    tanimoto, radial, both = model["amplitudes"]
    width = model["points"].shape[1]
    matern = Radial(shape="matern", scale=model["inverse_length"] * (width or 1) ** 0.5)
    return model | {
        "type": "process",
        "embedding": _embedding(model, model["columns"]),
        "kernel": Tanimoto(tanimoto) + matern * (Constant(radial) + Tanimoto(both)),
        "centres": Centres(model["points"].T, _counts(model["counts"]) if len(model["columns"]) else None),
        "slopes": np.zeros(width),
        "link": None,
        "single": False,
    }


def _counts(counts: Ints) -> SparseRows:
    return SparseRows.of(csr_array(counts))


def _scale(model: Fields) -> LabelScale:
    scale = model["scale"]
    lowest, highest = (_for_all(scale[end], scale["spread"]) for end in ("lowest", "highest"))
    return LabelScale(scale["centre"], scale["spread"], lowest, highest)


def _for_all(values: Floats, spread: Floats) -> Floats:
    """Responses that do not vary had no column."""
    table = np.zeros((*values.shape[:-1], len(spread)))
    table[..., spread > 0] = values
    return table


def _joint_process(model: Fields) -> JointModel:
    old, scale = model["kernel"], _scale(model)
    centres, fingerprints = old["centres"], old["fingerprints"]
    kernel: Kernel = _radials(old["terms"]) + Linear(old["trend"] * len(centres)) + Constant()
    if fingerprints:
        kernel *= Constant(1 - fingerprints["share"]) + Tanimoto(fingerprints["share"])
    return JointModel(
        scale,
        _embedding(old["coordinates"], fingerprints["columns"] if fingerprints else _NO_COLUMNS),
        kernel,
        Centres(centres, _counts(fingerprints["counts"]) if fingerprints else None),
        shared=_for_all(model["weights"], scale.spread),
        own=SparseRows.of(csr_array((len(scale.spread), centres.shape[1]))),
        intercepts=np.zeros(len(scale.spread)),
    )


@dataclass(frozen=True)
class _Mean:
    """It and its subclasses are joint models that are no longer fitted. They answer as `JointModel` does."""

    scale: LabelScale

    def predict(self, x: Features, responses: Ints | None = None) -> Floats:
        count = len(self.scale.spread)
        responses = np.arange(count) if responses is None else np.asarray(responses, int)
        scores = np.empty((len(x), len(responses)))
        for rows in blocks(len(x), count):
            scores[rows] = _for_all(self.scores(take_rows(x, rows)), self.scale.spread)[:, responses]
        return self.scale.restore(scores, responses)

    def predict_cells(self, x: Features, rows: Ints, responses: Ints) -> Floats:
        distinct, places = np.unique(rows, return_inverse=True)
        return self.predict(take_rows(x, distinct))[places, responses]

    def scores(self, x: Features) -> Floats:
        return np.zeros((len(x), np.count_nonzero(self.scale.spread)))


@dataclass(frozen=True)
class _Forest(_Mean):
    """A weighted mean of the training rows that share a row's leaves. A leaf's value is its number."""

    trees: TreeModel
    leaves: Ints
    labels: Floats
    weights: Floats

    def scores(self, x: Features) -> Floats:
        def incidence(leaves: Ints) -> csr_array:
            starts, shape = (
                np.arange(0, leaves.size + 1, leaves.shape[1]),
                (len(leaves), len(self.trees.jump)),
            )
            return csr_array((np.ones(leaves.size), leaves.ravel().astype(np.int32), starts), shape)

        members = incidence(self.leaves)
        shares = (incidence(self.trees.leaves(x)) / np.maximum(members.sum(axis=0), 1)) @ members.T
        return shares @ (self.labels * self.weights) / (shares @ self.weights)


@dataclass(frozen=True)
class _Network(_Mean):
    """The sum of a few perceptrons with rectified hidden layers."""

    embedding: Embedding
    networks: list[list[Fields]]

    def scores(self, x: Features) -> Floats:
        points, outputs = self.embedding.training_points(x).coordinates, []
        for *hidden, last in self.networks:
            values = points
            for layer in hidden:
                values = np.maximum(product(values, layer["weights"]) + layer["biases"], 0)
            outputs.append(product(values, last["weights"]) + last["biases"])
        return np.sum(outputs, axis=0)
