"""Fitting the mixtures of the trajectory scorer: k-means, then EM under two levels of shrinkage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Ints
from xlingual.base.compiled import compiled
from xlingual.base.workers import parallel_map
from xlingual.gpdm.algebra import invert
from xlingual.gpdm.segments import Examples
from xlingual.gpdm.summary import expand
from xlingual.training.kmeans import k_means, memberships

_CLUSTERING_ROUNDS = 7
_POOLED_WORTH = 200  # segments
_POOLED_SHARE = 0.8  # a component is narrower than its phone
_MIN_LENGTH_VARIANCE = 0.01


@dataclass(frozen=True)
class Sizing:
    """A phone gets a component for every `per` segments, up to `most`, in each of `bags` mixtures.

    All that is repeated for each number of inducing `points`.
    Its own covariance is worth `shrinkage` segments to a component, whose correlations are scaled by `correlation`.
    """

    points: tuple[int, ...] = (2, 3)
    most: int = 32
    per: float = 20.0
    shrinkage: float = 50.0
    bags: int = 4
    correlation: float = 1.0
    em_rounds: int = 0  # after k-means; an average of several mixtures gains nothing from them

    @classmethod
    def of(cls, examples: Examples, fast: bool = False) -> Sizing:
        """Less speech wants smaller components and weaker correlations. `plenty` rises from 50 to 800 a phone."""
        plenty = float(np.clip(np.log(len(examples) / len(examples.phones) / 50) / np.log(16), 0, 1))
        per = 8 + 12 * plenty
        if fast:
            return cls((3,), 16, per, shrinkage=50 + 50 * plenty, bags=1, correlation=0.7 + 0.3 * plenty, em_rounds=2)
        return cls(per=per, correlation=0.7 + 0.2 * plenty)


class _Pooled(NamedTuple):
    """The spread within phones: a covariance for each block of the summary, and the variance of ln N."""

    covariances: Floats
    length_variance: float


def fit_mixtures(summaries: Floats32, log_lengths: Floats, rows: Sequence[Ints], sizing: Sizing) -> list[Floats32]:
    """For the examples in each of `rows`, the natural parameters of all the bags' components."""
    groups = [(summaries[own], log_lengths[own]) for own in rows]
    deviations = ((values - values.mean(axis=0)).transpose(1, 0, 2) for values, _ in groups)
    count, identity = sum(map(len, rows)), np.eye(summaries.shape[2])
    scatter = sum((block.transpose(0, 2, 1) @ block).astype(np.float64) for block in deviations)
    length_variance = float(sum(len(lengths) * lengths.var() for _, lengths in groups) / count)
    pooled = _Pooled((scatter + identity) / count + 1e-4 * identity, max(length_variance, _MIN_LENGTH_VARIANCE))
    return list(parallel_map(partial(_fit_phone, pooled, sizing), groups, "trajectories"))


def _fit_phone(pooled: _Pooled, sizing: Sizing, group: tuple[Floats32, Floats]) -> Floats32:
    summaries, log_lengths = group
    size = int(np.clip(len(summaries) // sizing.per, 1, sizing.most))
    bags = sizing.bags if size > 1 else 1
    whitening = np.linalg.cholesky(np.linalg.inv(pooled.covariances)).astype(np.float32)
    points = np.column_stack([*(summaries.transpose(1, 0, 2) @ whitening), log_lengths / pooled.length_variance**0.5])
    shares = _clusters((points - points.mean(axis=0)).astype(np.float32), bags, size)
    terms = expand(summaries, log_lengths)
    for remaining in range(sizing.em_rounds, -1, -1):
        statistics = (shares.reshape(len(terms), -1).T @ terms).reshape(bags, size, -1)
        natural = np.concatenate([_maximise(bag.astype(np.float64), pooled, sizing) for bag in statistics])
        if remaining:
            densities = (terms @ natural.T).reshape(-1, bags, size)
            shares = np.exp(np.maximum(densities - densities.max(axis=2, keepdims=True), -40))  # never denormal
            shares /= shares.sum(axis=2, keepdims=True)
    natural[:, 0] -= np.log(bags)
    return natural


def _clusters(points: Floats32, bags: int, size: int) -> Floats32:
    """k-means from several starts at once. Memberships are (points, bags, size)."""
    random = np.random.default_rng(points.shape[1])  # other starts for each number of inducing points
    starts = points[np.array([random.choice(len(points), size, replace=False) for _ in range(bags)])]
    return memberships(points, k_means(points, starts, _CLUSTERING_ROUNDS))


def _maximise(statistics: Floats, pooled: _Pooled, sizing: Sizing) -> Floats32:
    """One mixture's natural parameters, from each component's weighted sum of terms."""
    counts, size = statistics[:, 0].copy(), len(statistics)
    natural = np.zeros(statistics.shape, np.float32)
    natural[:, 0] = np.log((counts + 0.1) / (counts.sum() + 0.1 * size))
    term = 1
    for covariance in (np.full((1, 1), pooled.length_variance), *pooled.covariances):
        _fit_block(statistics, term, covariance, sizing.shrinkage, sizing.correlation, natural)
        term += len(covariance) * (len(covariance) + 3) // 2
    return natural


@compiled
def _fit_block(
    statistics: Floats, term: int, pooled: Floats, shrinkage: float, correlation: float, natural: Floats32
) -> None:
    """The Gaussians of the block whose terms begin at `term`. Their constants are added to the first column.

    A component's covariance leans on its phone's, and that on the pooled one.
    """
    size, width = len(statistics), len(pooled)
    counts, sums = statistics[:, 0], statistics[:, term : term + width]
    means = (sums + sums.sum(axis=0) / counts.sum()) / (counts + 1).reshape(size, 1)
    scatters, own = np.empty((size, width, width)), _POOLED_WORTH * _POOLED_SHARE * pooled
    for k in range(size):
        product = term + width
        for i in range(width):
            for j in range(i, width):
                cross = (sums[k, i] - counts[k] * means[k, i]) * means[k, j] + means[k, i] * sums[k, j]
                scatters[k, i, j] = statistics[k, product] - cross
                own[i, j] += scatters[k, i, j]
                product += 1
    own /= counts.sum() + _POOLED_WORTH

    matrix = np.empty((width, width))
    for k in range(size):
        evidence = 1 / (counts[k] + shrinkage) if size > 1 else 0.0
        for i in range(width):
            for j in range(i, width):
                value = own[i, j] + evidence * (scatters[k, i, j] - counts[k] * own[i, j])
                matrix[i, j] = matrix[j, i] = value * (1.001 if i == j else correlation)
        constant = invert(matrix) + width * np.log(2 * np.pi)
        product = term + width
        for i in range(width):
            linear = 0.0
            for j in range(width):
                linear += matrix[i, j] * means[k, j]
            natural[k, term + i] = linear
            constant += linear * means[k, i]
            for j in range(i, width):
                natural[k, product] = matrix[i, j] * (-0.5 if i == j else -1.0)
                product += 1
        natural[k, 0] -= 0.5 * constant
