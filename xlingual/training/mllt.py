"""Semi-tied covariances (Gales, 1999): one linear transform under which diagonal Gaussians fit best."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from xlingual.base.arrays import Floats, Frames, Ints32
from xlingual.frontend import Transform
from xlingual.mixtures import Gaussians
from xlingual.model import AcousticModel

_POOLED_FRAMES = 50.0  # what the pooled covariance is worth to each state
_DIAGONAL_SHARE = 0.5  # a full transform also undoes the extra weight that correlated, telling features get
_SWEEPS = 6


def decorrelating(frames: Frames, states: Ints32, weights: Floats) -> tuple[Floats, Floats]:
    """The transform, scaled to a determinant of 1, and the correlations within states that it works on."""
    order = np.argsort(states, kind="stable")
    edges = [0, *(np.flatnonzero(np.diff(states[order])) + 1).tolist(), len(order)]
    counts, scatters = [], []
    for rows in (order[first:end] for first, end in pairwise(edges)):
        counts.append(weights[rows].sum() + 1e-6)
        apart = frames[rows] - (weights[rows] @ frames[rows]) / counts[-1]
        scatters.append((apart.T * weights[rows]) @ apart)
    count, scatter = np.array(counts, float), np.array(scatters, float)
    pooled, identity = scatter.sum(axis=0) / count.sum(), np.eye(frames.shape[1])
    pooled += 1e-9 * pooled.trace() * identity
    covariances = (scatter + _POOLED_FRAMES * pooled) / (count + _POOLED_FRAMES)[:, None, None]
    covariances *= 1 - _DIAGONAL_SHARE * (1 - identity)

    matrix = identity.copy()
    for _ in range(_SWEEPS):
        variances = np.einsum("ij,sji->si", matrix, covariances @ matrix.T)
        for row, gram in enumerate(np.tensordot((count[:, None] / variances).T, covariances, 1)):
            cofactors = np.linalg.solve(matrix, identity[row])
            direction = np.linalg.solve(gram, cofactors)
            matrix[row] = direction * np.sqrt(count.sum() / (cofactors @ direction))
    spread = np.sqrt(pooled.diagonal())
    correlations = pooled / np.outer(spread, spread) * (1 - _DIAGONAL_SHARE * (1 - identity))
    return matrix / np.exp(np.linalg.slogdet(matrix)[1] / len(matrix)), correlations


def mapped_variances(pool: Gaussians, matrix: Floats, correlations: Floats) -> Floats:
    """The variances after a linear map. Diagonal Gaussians are taken to hide these correlations."""
    if pool.full:
        return np.einsum("ij,gjk,ik->gi", matrix, pool.covariances, matrix, optimize=True)
    rows, columns = np.triu_indices(pool.dimension)
    deviations = np.sqrt(pool.covariances)
    terms = matrix[:, rows] * matrix[:, columns] * correlations[rows, columns] * np.where(rows == columns, 1, 2)
    blocks = np.array_split(deviations, len(deviations) // 512 + 1)
    return np.vstack([(block[:, rows] * block[:, columns]) @ terms.T for block in blocks])


def transformed(model: AcousticModel, transform: Transform, correlations: Floats) -> AcousticModel:
    stream, pool = model.mixtures, model.mixtures.gaussians
    variances = mapped_variances(pool, transform.matrix, correlations)
    moved = replace(pool, means=pool.means @ transform.matrix.T, covariances=variances)
    stream = replace(stream, gaussians=moved, variance_floor=None)
    stream = replace(stream, variance_floor=stream.floor())
    return replace(model, front_end=model.front_end.then(transform), streams=(stream,))
