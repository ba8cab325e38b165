"""Adam (Kingma and Ba 2015), in place, for the network's weights and the kernel's scales."""

import numpy as np

from ssel_dask.arrays import Floats


class Adam:
    def __init__(self, like: Floats, momentum: float, memory: float, faint: float) -> None:
        """Gradients below ``faint`` take proportionally shorter steps."""
        self._momentum, self._memory, self._faint = momentum, memory, faint
        self._mean, self._square, self._steps = np.zeros_like(like), np.zeros_like(like), 0

    def step(self, gradient: Floats, rate: float) -> Floats:
        """What to subtract from the parameters. It takes the place of ``gradient``."""
        self._steps += 1
        # Both are kept as plain discounted sums, which saves passes over the arrays.
        self._mean *= self._momentum
        self._mean += gradient
        self._square *= self._memory
        self._square += np.square(gradient, out=gradient)
        root = ((1 - self._memory**self._steps) / (1 - self._memory)) ** 0.5
        np.sqrt(self._square, out=gradient)
        gradient += self._faint * root
        np.divide(self._mean, gradient, out=gradient)
        gradient *= rate * root * (1 - self._momentum) / (1 - self._momentum**self._steps)
        return gradient
