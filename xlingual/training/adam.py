"""Adam (Kingma and Ba, 2015), at a rate that rises briefly and then falls to nothing."""

from collections.abc import Sequence

import numpy as np

from xlingual.base.arrays import Floats32
from xlingual.base.compiled import compiled

_RATE = 2e-3
_WARM_UP = 50  # steps


class Adam:
    """Changes `parameters` in place, over so many `steps`. `decay` draws them towards zero."""

    def __init__(self, parameters: Sequence[Floats32], steps: int, decay: float = 0.0):
        self._parameters = [parameter.ravel() for parameter in parameters]
        self._means = [np.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [np.zeros_like(parameter) for parameter in self._parameters]
        self._rates = (_RATE * min((step + 1) / _WARM_UP, 1) * (1 - step / steps) for step in range(steps))
        self._decay = np.float32(decay)

    def step(self, gradients: Sequence[Floats32]) -> None:
        rate = np.float32(next(self._rates))
        for weights, slopes, means, squares in zip(
            self._parameters, gradients, self._means, self._squares, strict=True
        ):
            _update(weights, slopes.ravel(), means, squares, rate, self._decay)


@compiled
def _update(
    weights: Floats32, slopes: Floats32, means: Floats32, squares: Floats32, rate: np.float32, decay: np.float32
) -> None:
    for i in range(len(weights)):
        slope = slopes[i] + np.float32(1e-12)  # so that a dead unit's averages never become denormal
        means[i] += np.float32(0.1) * (slope - means[i])
        squares[i] += np.float32(0.01) * (slope * slope - squares[i])
        weights[i] -= rate * (means[i] / (np.sqrt(squares[i]) + np.float32(1e-6)) + decay * weights[i])
