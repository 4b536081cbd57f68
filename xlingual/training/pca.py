"""Principal component analysis."""

import numpy as np

from xlingual.base.arrays import Floats


def principal_axes(covariance: Floats, count: int, least: float = 1e-8) -> tuple[Floats, Floats]:
    """The `count` largest variances, falling, and their axes as the rows of (count, dimension).

    Axes with less than the share `least` of the largest variance are left out.
    """
    variances, vectors = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances >= least * variances[-1])[::-1][:count]
    return variances[kept], vectors[:, kept].T


def centred(axes: Floats, mean: Floats) -> Floats:
    """The matrix of a `Transform` that takes `mean` away and projects on the rows of `axes`."""
    return np.column_stack([axes, -axes @ mean])
