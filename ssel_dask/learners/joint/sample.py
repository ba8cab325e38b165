"""The cells that a joint model trains on, and their standard scores."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ssel_dask.arrays import Floats, Ints
from ssel_dask.features import Features
from ssel_dask.learners.base import unit_mean
from ssel_dask.learners.joint.model import LabelScale, by_response
from ssel_dask.learners.scaling import standardise_labels


@dataclass(frozen=True)
class JointSample:
    """The measured cells that one joint model may train on, in any order."""

    x: Features
    """Unscaled. Only rows that have a cell are read."""
    rows: Ints
    responses: Ints
    values: Floats
    count: int
    """Of responses. One may have no cells, or only equal values."""
    groups: Ints | None
    """For each row of ``x``."""
    seed: int
    weights: Floats | None = None
    """For each cell."""
    kinds: Ints | None = None

    def where(self, cells: Ints) -> "JointSample":
        weights = None if self.weights is None else self.weights[cells]
        return replace(
            self,
            rows=self.rows[cells],
            responses=self.responses[cells],
            values=self.values[cells],
            weights=weights,
        )


class Pattern(NamedTuple):
    """Responses that are measured on the same rows with the same weights, and so share a factorisation."""

    responses: Ints
    rows: Ints
    weights: Floats | None
    scores: Floats
    """(rows, responses)."""


def standardised(sample: JointSample) -> tuple[LabelScale, list[Pattern]]:
    """The patterns leave out responses that do not vary."""
    scale = LabelScale(*np.zeros((4, sample.count)))
    found: dict[bytes, list[Pattern]] = {}
    for response, cells in by_response(sample.responses):
        cells = cells[np.argsort(sample.rows[cells])]
        rows, weights = (
            sample.rows[cells],
            unit_mean(None if sample.weights is None else sample.weights[cells]),
        )
        scores, scale.centre[response], scale.spread[response] = standardise_labels(
            sample.values[cells], weights
        )
        if scale.spread[response]:
            # Each tail may be extended by its own length, so labels that crowd at a floor keep that floor.
            scale.lowest[response], scale.highest[response] = 2 * np.array(
                [scores.min(), scores.max()]
            ) - np.median(scores)
            key = rows.tobytes() + (b"" if weights is None else weights.tobytes())
            found.setdefault(key, []).append(Pattern(np.array([response]), rows, weights, scores[:, None]))
    return scale, [
        alike[0]._replace(
            responses=np.concatenate([each.responses for each in alike]),
            scores=np.hstack([each.scores for each in alike]),
        )
        for alike in found.values()
    ]


def cells_of(patterns: list[Pattern]) -> tuple[Ints, Ints]:
    """The row and the response of each of their scores, in order."""
    rows = [np.repeat(each.rows, len(each.responses)) for each in patterns]
    return np.concatenate(rows), np.concatenate(
        [np.tile(each.responses, len(each.rows)) for each in patterns]
    )
