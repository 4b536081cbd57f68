"""Expectation-maximisation on joint frames.

The paper moves the means and the loadings together under the old posterior of h, which can lower the likelihood
and give negative variances. Here the scatter is taken about the new mean, and h is inferred anew from that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import Self

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.base.workers import parallel_map
from xlingual.mpcca.design import Design, Noise
from xlingual.mpcca.mixture import BLOCK, Density, JointMixture, invert, posteriors
from xlingual.training.kmeans import k_means, memberships

Shard = Callable[[], Frames]  # makes some joint frames, on whichever worker asks
PRUNE = 1e-3  # a smaller share of a frame is left out of the statistics
FLOOR = 1e-3  # of each column's overall variance
SAMPLE = 20_000  # frames for k-means
_ROUNDS = 10  # of k-means
_INNER = 3  # updates of the loadings and the noise for each pass over the data


@dataclass
class JointStatistics:
    """Sums of 1, z and z z' under each component's shares. They add up."""

    counts: Floats
    sums: Floats
    squares: Floats
    log_likelihood: float = 0.0

    @classmethod
    def of(cls, frames: Frames, shares: Floats32, prune: float = 0.0) -> Self:
        """`shares` is (components, frames)."""
        count, dimension = len(shares), frames.shape[1]
        total = cls(np.zeros(count), np.zeros((count, dimension)), np.zeros((count, dimension, dimension)))
        for component, row in enumerate(shares):
            if len(chosen := np.flatnonzero(row > prune)):
                weights, rows = row[chosen], frames[chosen]
                mass = weights.sum(dtype=np.float64)
                centre = weights @ rows / np.float32(mass)
                rows -= centre  # or float32 would lose a small spread beside a large mean
                rows *= np.sqrt(weights)[:, None]
                total.counts[component], total.sums[component] = mass, mass * centre
                total.squares[component] = rows.T @ rows + np.outer(total.sums[component], centre)
        return total

    def __iadd__(self, other: Self) -> Self:
        self.counts += other.counts
        self.sums += other.sums
        self.squares += other.squares
        self.log_likelihood += other.log_likelihood
        return self

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance of each component."""
        counts = np.maximum(self.counts, 1e-10)[:, None]
        means = self.sums / counts
        return means, self.squares / counts[:, :, None] - means[:, :, None] * means[:, None]


def expect(density: Density, frames: Frames, prune: float = PRUNE) -> JointStatistics:
    blocks = [posteriors(density(frames[first : first + BLOCK])) for first in range(0, len(frames), BLOCK)]
    statistics = JointStatistics.of(frames, np.hstack([shares for shares, _ in blocks]), prune)
    statistics.log_likelihood = sum(float(logs.sum(dtype=np.float64)) for _, logs in blocks)
    return statistics


def maximise(
    statistics: JointStatistics, old: JointMixture | None, inputs: int, design: Design, floor: float = FLOOR
) -> JointMixture:
    """The next mixture, or the first if there is no `old`. The first `inputs` columns are x."""
    alive = statistics.counts > 1e-3
    counts, (means, scatter) = statistics.counts[alive], (part[alive] for part in statistics.moments())
    weights = counts / counts.sum()
    variances = weights @ (np.einsum("mii->mi", scatter) + (means - weights @ means) ** 2)
    if design.shrinkage:
        pull = design.shrinkage / (counts + design.shrinkage)
        scatter += pull[:, None, None] * (np.tensordot(weights, scatter, 1) - scatter)
    # A column that never varies, such as a feature that the language lacks, still needs a variance.
    scatter += np.diag(floor * np.where(variances > 1e-6, variances, 1))
    if design.noise == "joint":
        return JointMixture(weights, means, scatter[:, :, :0], (scatter + scatter.mT) / 2)
    loadings, noise = (old.loadings[alive], old.noise[alive]) if old else _principal(scatter, design.rank)
    free = free_noise(design.noise, inputs, means.shape[1])
    for _ in range(_INNER):
        weighed = invert(noise)[0] @ loadings
        spread = np.linalg.inv(np.eye(loadings.shape[2]) + loadings.mT @ weighed)  # of h, given z
        to_latent = weighed @ spread
        cross = scatter @ to_latent
        loadings = cross @ np.linalg.inv(spread + to_latent.mT @ cross)
        noise = (scatter - loadings @ cross.mT) * free
    return JointMixture(weights, means, loadings, (noise + noise.mT) / 2)


def free_noise(noise: Noise, inputs: int, dimension: int) -> Floats:
    """Ones where the noise may have a covariance."""
    free = np.eye(dimension)
    if noise != "diagonal":
        free[inputs:, inputs:] = 1
    if noise == "full":
        free[:inputs, :inputs] = 1
    return free


def _principal(scatter: Floats, rank: int) -> tuple[Floats, Floats]:
    """Probabilistic PCA of the correlations."""
    deviations = np.sqrt(np.einsum("mii->mi", scatter))[:, :, None]
    values, vectors = np.linalg.eigh(scatter / deviations / deviations.mT)
    rank = min(rank, values.shape[1] - 1)
    rest = values[:, :-rank].mean(axis=1, keepdims=True)
    loadings = deviations * vectors[:, :, -rank:] * np.sqrt(np.maximum(values[:, -rank:] - rest, 1e-6))[:, None]
    return loadings, rest[:, :, None] * deviations**2 * np.eye(values.shape[1])


def first_centres(frames: Frames, count: int, random: np.random.Generator) -> Floats32:
    frames = frames[random.permutation(len(frames))[:SAMPLE]]
    return k_means(frames, frames[None, :count], _ROUNDS)[0]


def _gather(guide: Density | Floats32, shard: Shard) -> JointStatistics:
    frames = shard()
    if isinstance(guide, Density):
        return expect(guide, frames)
    return JointStatistics.of(frames, memberships(frames, guide[None])[:, 0].T)


def accumulate(guide: Density | Floats32, shards: Sequence[Shard], label: str = "") -> JointStatistics:
    """Statistics under a mixture's density, or with each frame given to the nearest of some centres."""
    return reduce(iadd, parallel_map(partial(_gather, guide), shards, label))


def fit(
    shards: Sequence[Shard], centres: Floats32, inputs: int, design: Design, label: str = ""
) -> tuple[JointMixture, list[float]]:
    """A mixture, and for each pass the log-likelihood per frame under the one that it began with."""
    mixture, history = maximise(accumulate(centres, shards, label), None, inputs, design), []
    for index in range(1, design.passes + 1):
        statistics = accumulate(Density(mixture), shards, label and f"{label}, pass {index}/{design.passes}")
        history.append(statistics.log_likelihood / float(statistics.counts.sum()))
        mixture = maximise(statistics, mixture, inputs, design)
    return mixture, history
