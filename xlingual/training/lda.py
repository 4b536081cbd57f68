"""Linear discriminant analysis: the directions in which classes lie furthest apart, for their spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xlingual.base.arrays import Floats, Frames, Ints, Ints32

_SHRINKAGE = 0.15  # of the covariance towards its diagonal


@dataclass(eq=False)
class ClassMoments:
    """`counts` is (classes,), `sums` (classes, dimension), and `products` (dimension, dimension) over all classes."""

    counts: Floats
    sums: Floats
    products: Floats

    @classmethod
    def zeros(cls, classes: int, dimension: int) -> ClassMoments:
        return cls(np.zeros(classes), np.zeros((classes, dimension)), np.zeros((dimension, dimension)))

    def __iadd__(self, other: Self) -> Self:
        self.counts += other.counts
        self.sums += other.sums
        self.products += other.products
        return self

    def add(self, frames: Frames, classes: Ints | Ints32) -> None:
        present, rows = np.unique(classes.astype(np.int64), return_inverse=True)
        members = (rows == np.arange(len(present))[:, None]).astype(np.float32)
        self.counts[present] += members.sum(axis=1)
        self.sums[present] += members @ frames
        self.products += frames.T @ frames

    def means(self, prior: Floats | float = 0.0, worth: float = 1e-9) -> Floats:
        """With a `prior` for them that is `worth` so many frames."""
        return (self.sums + worth * prior) / (self.counts + worth)[:, None]

    def within(self) -> Floats:
        """The covariance of frames about their own class's mean."""
        return (self.products - self.sums.T @ self.means()) / self.counts.sum()


def discriminants(means: Floats, weights: Floats, within: Floats, count: int) -> Floats:
    """The best `count` directions as rows, scaled so that the covariance `within` becomes about the identity."""
    variances = within.diagonal() + 1e-4 * within.diagonal().mean() + 1e-12
    whitening = np.linalg.inv(np.linalg.cholesky((1 - _SHRINKAGE) * within + _SHRINKAGE * np.diag(variances)))
    apart = (means - weights @ means / weights.sum()) @ whitening.T
    directions = np.linalg.eigh((apart.T * weights) @ apart)[1]
    return directions[:, ::-1][:, :count].T @ whitening
