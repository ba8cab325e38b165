"""Turn the trees that scikit-learn and LightGBM grow into a ``TreeModel``."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints, Mask
from ssel_dask.learners.models import TreeModel
from ssel_dask.learners.scaling import Scaler

LIGHTEST_LEAF = 0.5
"""With sample weights, the least that a leaf weighs, as a share of what its fewest rows usually would."""


class Nodes(NamedTuple):
    """The nodes of several trees under one numbering. ``splits`` lists the inner ones, tree by tree."""

    roots: Ints
    splits: Ints
    left: Ints
    right: Ints
    column: Ints
    gaps_go_right: Mask
    threshold: Floats
    value: Floats
    """One for every node. Only those of leaves are read."""


def pack(nodes: Nodes, scaler: Scaler, gain: float, intercept: float) -> TreeModel:
    """Renumber the nodes so that siblings are neighbours, which makes a step down one addition."""
    count = len(nodes.value)
    tree = np.searchsorted(nodes.roots, nodes.splits, side="right") - 1
    first_child = 2 * np.arange(len(nodes.splits)) + tree + 1
    place = np.arange(count)
    place[nodes.left], place[nodes.right] = first_child, first_child + 1
    inner = place[nodes.splits]

    jump, feature = np.zeros((2, count), np.int32)
    jump[inner] = first_child - inner
    feature[inner] = 2 * nodes.column + nodes.gaps_go_right
    number = np.empty(count, np.float32)
    number[place] = nodes.value
    number[inner] = _round_down(nodes.threshold)
    return TreeModel(scaler, _narrow(nodes.roots), _narrow(jump), _narrow(feature), number, gain, intercept)


def sklearn_nodes(trees: Sequence[Any]) -> Nodes:
    """Read the ``tree_`` of regressors that were trained with gaps filled by 0."""

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(tree, field) for tree in trees]).ravel()

    sizes = np.array([tree.node_count for tree in trees])
    roots = np.cumsum(sizes) - sizes
    left = joined("children_left")
    splits = np.flatnonzero(left >= 0)
    root = np.repeat(roots, sizes)[splits]
    threshold = joined("threshold")[splits]
    return Nodes(
        roots=roots,
        splits=splits,
        left=left[splits] + root,
        right=joined("children_right")[splits] + root,
        column=joined("feature")[splits],
        gaps_go_right=threshold < 0,
        threshold=threshold,
        value=joined("value"),
    )


def lightgbm_nodes(text: str) -> Nodes:
    """Read LightGBM's model text, which numbers a tree's splits from 0 and its leaves from −1 down."""

    def joined(field: str, dtype: type = int) -> np.ndarray:
        return np.array(" ".join(re.findall(f"\n{field}=(.*)", text)).split(), dtype=dtype)

    leaves = joined("num_leaves")
    sizes = 2 * leaves - 1
    roots = np.cumsum(sizes) - sizes
    root, first_leaf = np.repeat(roots, leaves - 1), np.repeat(roots + leaves - 1, leaves - 1)
    is_split = np.arange(sizes.sum()) < np.repeat(roots + leaves - 1, sizes)
    value = np.zeros(len(is_split))
    value[~is_split] = joined("leaf_value", float)
    left, right = (
        np.where(child >= 0, root + child, first_leaf + ~child)
        for child in (joined("left_child"), joined("right_child"))
    )
    threshold, decision = joined("threshold", float), joined("decision_type")
    # Bit 3 marks a column that had gaps in training, and bit 1 sends them left. Other gaps count as 0.
    gaps_go_right = np.where(decision & 8, (decision & 2) == 0, threshold < 0)
    return Nodes(
        roots, np.flatnonzero(is_split), left, right, joined("split_feature"), gaps_go_right, threshold, value
    )


def _round_down(threshold: Floats) -> Floats:
    """The finite float32 thresholds that split float32 values as these do."""
    rounded = np.clip(threshold, -1e30, 1e30).astype(np.float32)
    return np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)


def _narrow(counts: Ints) -> Ints:
    return counts.astype(np.min_scalar_type(counts.max()))
