"""Reading what this release writes. An older format overrides what it stored differently."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.labels import Labels
from ssel_dask.store.codec import unpack

if TYPE_CHECKING:
    from ssel_dask.store.inputs import Inputs

T = TypeVar("T")


class Reader:
    estimates_limits = True
    """Whether a censored value is learnt and predicted as an interval, and not taken for its stand-in."""

    def labels(self, lines: Callable[[str], np.ndarray]) -> Labels:
        return Labels(lines("lower"), lines("upper"))

    def stand_ins(self, inputs: "Inputs", response: int, labels: Labels) -> Floats:
        return inputs.manifest.marginals[response].stand_ins(labels, inputs.shown_bounds(response))

    def record(self, inputs: "Inputs", data: bytes, kind: type[T]) -> tuple[T, int]:
        return unpack(data, kind)
