"""A mixture of probabilistic CCA, and its densities.

A joint frame is z = [x; y]: the acoustic inputs, then the targets. In each component z = W h + mean + noise,
where the latent vector h is standard normal, so that z is Gaussian with covariance W W' + noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames

BLOCK = 512  # frames scored together
_ROWS = 256  # projections made together, so that they are still in cache when they are squared


@dataclass(frozen=True, eq=False)
class JointMixture:
    weights: Floats  # (components,)
    means: Floats  # (components, dimension)
    loadings: Floats  # (components, dimension, rank): W
    noise: Floats  # (components, dimension, dimension)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @property
    def covariances(self) -> Floats:
        return self.loadings @ self.loadings.mT + self.noise

    def marginal(self, count: int) -> JointMixture:
        """The mixture over the first `count` columns."""
        noise = self.noise[:, :count, :count]
        return JointMixture(self.weights, self.means[:, :count], self.loadings[:, :count], noise)

    def turned_towards(self, reference: Floats) -> JointMixture:
        """The same densities, with each latent space rotated to bring its loadings nearest to `reference`."""
        left, _, right = np.linalg.svd(self.loadings.mT @ reference)
        return replace(self, loadings=self.loadings @ left @ right)


def blocks_of(noise: Floats) -> tuple[int, list[slice]]:
    """How many leading columns are independent of all others, and the blocks into which the rest fall."""
    linked = (noise != 0).any(axis=0)
    columns = np.arange(len(linked))
    ends = np.flatnonzero(np.maximum.accumulate((linked * columns).max(axis=1)) <= columns) + 1
    alone = int((ends == columns[: len(ends)] + 1).sum())
    return alone, [slice(first, end) for first, end in zip([0, *ends][alone:], ends[alone:], strict=False)]


def invert(noise: Floats) -> tuple[Floats, Floats]:
    """The inverses and the log determinants, a block at a time."""
    alone, blocks = blocks_of(noise)
    diagonal, inverse = np.arange(alone), np.zeros_like(noise)
    inverse[:, diagonal, diagonal] = 1 / noise[:, diagonal, diagonal]
    log_dets = np.log(noise[:, diagonal, diagonal]).sum(axis=1)
    for block in blocks:
        inverse[:, block, block] = np.linalg.inv(noise[:, block, block])
        log_dets += log_determinants(np.linalg.cholesky(noise[:, block, block]))
    return inverse, log_dets


def log_determinants(choleskys: Floats) -> Floats:
    return 2 * np.log(np.einsum("mii->mi", choleskys)).sum(axis=1)


class Density:
    """Scores all components with two products in float32. Frames must be standardised, or the squares cancel.

    With L L' = I + W' noise^-1 W and F = noise^-1 W L'^-1, the inverse covariance is noise^-1 - F F'. The first
    part is linear in the products of those columns that the noise links; the second needs only `rank` projections.
    """

    def __init__(self, mixture: JointMixture):
        count, self.dimension, self.rank = mixture.loadings.shape
        precision, log_dets = invert(mixture.noise)
        weighed = precision @ mixture.loadings
        lower = np.linalg.cholesky(np.eye(self.rank) + mixture.loadings.mT @ weighed)
        self.to_latent = np.linalg.inv(lower).mT  # from a component's projections to its mean of h
        projections = (weighed @ self.to_latent).mT
        offsets = -projections @ mixture.means[:, :, None]
        self._project = np.concatenate([offsets, projections], axis=2, dtype=np.float32)

        self._alone, blocks = blocks_of(mixture.noise)
        self._runs = [slice(first, block.stop) for block in blocks for first in range(block.start, block.stop)]
        linear = np.einsum("mij,mj->mi", precision, mixture.means)
        log_dets += log_determinants(lower) + self.dimension * np.log(2 * np.pi)
        constant = np.log(mixture.weights) - (log_dets + (linear * mixture.means).sum(axis=1)) / 2
        precision *= 1 - np.eye(self.dimension) / 2  # each product of two columns occurs twice
        squares = np.einsum("mii->mi", precision)[:, : self._alone]
        products = [-precision[:, run.start, run] for run in self._runs]
        self._natural = np.hstack([constant.reshape(count, 1), linear, -squares, *products], dtype=np.float32)

    def __call__(self, frames: Frames, projections: Floats32 | None = None) -> Floats32:
        """The log of weight times density, (components, frames), for up to BLOCK frames.

        It fills `projections`, (components, rank, frames), if that is given.
        """
        terms = self._terms(frames)
        scores, affine = self._natural @ terms, terms[: 1 + self.dimension]
        step = max(_ROWS // max(self.rank, 1), 1)
        for first in range(0, len(scores) if self.rank else 0, step):
            some = slice(first, first + step)
            made = (self._project[some].reshape(-1, len(affine)) @ affine).reshape(-1, self.rank, len(frames))
            scores[some] += np.einsum("mqt,mqt->mt", made, made) / 2
            if projections is not None:
                projections[some] = made
        return scores

    def _terms(self, frames: Frames) -> Floats32:
        terms = np.empty((self._natural.shape[1], len(frames)), np.float32)
        columns, row = terms[1 : 1 + self.dimension], 1 + self.dimension + self._alone
        terms[0], columns[:] = 1, frames.T
        np.square(columns[: self._alone], out=terms[1 + self.dimension : row])
        for run in self._runs:
            np.multiply(columns[run.start], columns[run], out=terms[row : row + run.stop - run.start])
            row += run.stop - run.start
        return terms


def posteriors(scores: Floats32) -> tuple[Floats32, Floats32]:
    """Each frame's shares of the components, and its log-likelihood."""
    best = scores.max(axis=0)
    shares = np.exp(np.maximum(scores - best, -60))  # below that lie slow denormals
    totals = shares.sum(axis=0)
    return shares / totals, best + np.log(totals)
