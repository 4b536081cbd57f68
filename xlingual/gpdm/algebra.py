"""Small matrices, for which a call to LAPACK costs more than the arithmetic."""

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.base.compiled import compiled


@compiled
def invert(matrix: Floats) -> float:
    """Invert a positive definite matrix in place, by Gauss-Jordan sweeps. Returns its log determinant."""
    size, log_determinant = len(matrix), 0.0
    pivots = np.empty(size)
    for k in range(size):
        pivot = matrix[k, k]
        log_determinant += np.log(pivot)
        matrix[k, k] = 1.0
        for j in range(size):
            pivots[j] = matrix[k, j] / pivot
        for i in range(size):
            factor = matrix[i, k]
            matrix[i, k] = 0.0
            for j in range(size):
                matrix[i, j] -= factor * pivots[j]
        for j in range(size):
            matrix[k, j] = pivots[j]
    return log_determinant
