"""MLLR: one affine map of all the means, which absorbs a microphone and a room."""

from dataclasses import replace

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.mixtures import Gaussians
from xlingual.training.statistics import Moments

_IDENTITY_FRAMES = 300.0  # what "no change" is worth, spread over the Gaussians
_RIDGE_FRAMES = 10.0  # the same for directions in which no mean lies
_SCALE_FRAMES = 50.0


def channel_adapted(pool: Gaussians, moments: Moments) -> Gaussians:
    """Map all means by one affine transform, and scale each dimension's variances. `moments` has a row a Gaussian."""
    means, variances, counts = pool.each()[0], pool.variances(), moments.counts
    centre, spread = means.mean(axis=0), np.sqrt(means.var(axis=0) + variances.mean(axis=0))

    def inputs(rows: Floats) -> Floats:
        return np.column_stack([(rows - centre) / spread, np.ones(len(rows))])

    design = inputs(means)
    ridge = np.diag([_RIDGE_FRAMES] * pool.dimension + [0.0])
    gram = (design.T * (counts + _IDENTITY_FRAMES / len(pool))) @ design + ridge
    change = np.linalg.solve(gram, design.T @ (moments.sums - counts[:, None] * means))
    moved = pool.means + inputs(pool.means) @ change

    scatter = moments.scatter(moved[pool.mean_rows])
    scatter = np.einsum("gii->gi", scatter) if moments.full else scatter
    scales = ((scatter / variances).sum(axis=0) + _SCALE_FRAMES) / (counts.sum() + _SCALE_FRAMES)
    return replace(
        pool, means=moved, covariances=pool.covariances * (np.sqrt(np.outer(scales, scales)) if pool.full else scales)
    )
