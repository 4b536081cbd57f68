"""A transformer's steps between its matrix products, each in one pass over (rows, columns)."""

import math

import numpy as np

from xlingual.base.arrays import Floats32
from xlingual.base.compiled import compiled

# Abramowitz and Stegun 7.1.28: erfc(x) is this polynomial to the power of -16, within 3e-7. Unlike erf, it vectorises.
_ERFC = tuple(map(np.float32, [0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1]))
_FAR = np.float32(7)  # erfc is nothing here, and the power does not yet overflow
_HALF = np.float32(0.5)
_ROOT_HALF = np.float32(np.sqrt(0.5))
_ZERO = np.float32(0)
_EPSILON = 1e-5
_LEAST_SCORE = np.float32(-50)  # lower ones would give subnormal numbers, which are slow to multiply
# The exponential is that of a 32nd, by Taylor's series, squared five times. NumPy's takes three times as long.
_EXP = tuple(np.float32(1 / math.factorial(degree)) for degree in range(6, -1, -1))
_SQUARINGS = 5
_SHRINK = np.float32(2**-_SQUARINGS)


@compiled
def gelu(values: Floats32, bias: Floats32) -> None:
    """Add the bias and apply the Gaussian error linear unit, in place."""
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column] + bias[column]
            size = min(abs(value), _FAR)
            power = _ZERO
            for coefficient in _ERFC:
                power = power * (size * _ROOT_HALF) + coefficient
            for _ in range(4):
                power *= power
            values[row, column] = max(value, _ZERO) - _HALF * size / power


@compiled
def layer_norm(values: Floats32, scale: Floats32, bias: Floats32) -> Floats32:
    width = values.shape[1]
    normalised = np.empty_like(values)
    for row in range(values.shape[0]):
        total = _ZERO
        for column in range(width):
            total += values[row, column]
        mean = np.float32(total / width)
        squares = _ZERO
        for column in range(width):
            squares += (values[row, column] - mean) ** 2
        factor = np.float32(1 / np.sqrt(squares / width + _EPSILON))
        for column in range(width):
            normalised[row, column] = (values[row, column] - mean) * factor * scale[column] + bias[column]
    return normalised


@compiled
def exponentials(scores: Floats32, highest: Floats32) -> Floats32:
    """The exponential of each score less its row's highest, in place. Returns the rows' sums, (rows, 1)."""
    sums = np.empty((len(scores), 1), np.float32)
    for row in range(scores.shape[0]):
        top = highest[row]
        total = _ZERO
        for column in range(scores.shape[1]):
            fraction = max(scores[row, column] - top, _LEAST_SCORE) * _SHRINK
            power = _ZERO
            for coefficient in _EXP:
                power = power * fraction + coefficient
            for _ in range(_SQUARINGS):
                power *= power
            scores[row, column] = power
            total += power
        sums[row] = total
    return sums
