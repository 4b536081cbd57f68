"""Fewer Gaussians, by merging the pairs whose loss of likelihood is least."""

from dataclasses import replace

import numpy as np

from xlingual.base.arrays import Floats, Ints, offsets_of, sum_rows, tally
from xlingual.base.compiled import compiled, inlined
from xlingual.errors import XlingualError
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.scorer.gmm import fast_log

MAX_GROUP = 10_000  # Gaussians that may merge with one another: the table of pairs grows with its square


def reduce_model(model: AcousticModel, budget: int, occupancy: Floats | None = None) -> AcousticModel:
    """At most `budget` Gaussians, shared among the streams as they are now."""
    budgets = [budget * len(stream.gaussians) // model.gaussian_count for stream in model.streams]
    streams = tuple(reduced(stream, most, occupancy) for stream, most in zip(model.streams, budgets, strict=True))
    smaller = replace(model, streams=streams)
    if sat := model.speaker_adaptive:
        return smaller.with_sat(reduced(sat.adapted, budget, occupancy), sat.transforms)
    return smaller


def reduced(stream: Mixtures, budget: int, occupancy: Floats | None = None) -> Mixtures:
    """At most `budget` Gaussians. `occupancy` says how much each state matters; by default all do alike.

    Gaussians merge within their state, or within a set of states that share Gaussians, which they go on sharing.
    """
    pool, owners = stream.gaussians, stream.owners
    if budget >= len(pool):
        return stream
    groups = _groups(stream)
    order, offsets = np.argsort(groups, kind="stable"), offsets_of(np.bincount(groups))
    if budget < len(offsets) - 1:
        raise XlingualError(f"this model needs at least {len(offsets) - 1} Gaussians, one for each state")
    if np.diff(offsets).max() > MAX_GROUP:
        raise XlingualError(f"more than the limit of {MAX_GROUP} Gaussians are shared among one set of states")
    masses = tally(stream.members, stream.weights * (1.0 if occupancy is None else occupancy[owners] + 1)) + 1e-12
    means, covariances = pool.each()
    scale = np.sqrt(pool.variances().mean(axis=0))
    scaled = ((means - means.mean(axis=0)) / scale)[order], (pool.variances() / scale**2)[order]
    losses, into = _merges(masses[order], scaled[0].astype(np.float32), scaled[1].astype(np.float32), offsets)

    homes = np.arange(len(pool))
    gone = np.argsort(losses, kind="stable")[: len(pool) - budget]
    homes[order[gone]] = order[into[gone]]
    while not np.array_equal(homes, homes[homes]):
        homes = homes[homes]
    homes = np.unique(homes, return_inverse=True)[1]

    shares = (masses / tally(homes, masses)[homes])[:, None]
    centres = sum_rows(shares * means, homes, budget)
    apart = means - centres[homes]
    spreads = (
        shares[..., None] * (covariances + apart[:, :, None] * apart[:, None])
        if pool.full
        else shares * (covariances + apart**2)
    )
    merged = replace(
        stream, gaussians=Gaussians.untied(centres, sum_rows(spreads, homes, budget)), members=homes[stream.members]
    )
    every = np.arange(len(stream))
    return replace(merged.blend(every, every, np.ones(len(stream))), exponents=stream.exponents)


def _groups(stream: Mixtures) -> Ints:
    """Numbers the Gaussians by the set of states that they connect."""
    owners, labels = stream.owners, np.arange(len(stream.gaussians))
    while True:
        lowest = np.minimum.reduceat(labels[stream.members], stream.offsets[:-1])
        spread = labels.copy()
        np.minimum.at(spread, stream.members, lowest[owners])
        if np.array_equal(spread, labels):
            return np.unique(labels, return_inverse=True)[1]
        labels = spread[spread]


@inlined
def _loss(masses: Floats, means: Floats, variances: Floats, log_dets: Floats, a: int, b: int) -> float:
    total = masses[a] + masses[b]
    share, rest = np.float32(masses[a] / total), np.float32(masses[b] / total)
    log_det = np.float32(0)
    for i in range(means.shape[1]):
        apart = means[a, i] - means[b, i]
        log_det += fast_log(share * variances[a, i] + rest * variances[b, i] + share * rest * apart * apart)
    return float(0.5 * (total * log_det - masses[a] * log_dets[a] - masses[b] * log_dets[b]))


@compiled
def _log_det(variances: Floats) -> np.float32:
    """A loop, like the next: NumPy's sums take numba seconds to compile."""
    total = np.float32(0)
    for variance in variances:
        total += np.log(variance)
    return total


@compiled
def _least(values: Floats) -> int:
    least = 0
    for index in range(len(values)):
        least = index if values[index] < values[least] else least
    return least


@compiled
def _merges(masses: Floats, means: Floats, variances: Floats, offsets: Ints) -> tuple[Floats, Ints]:
    """Merge each group down to one. For each Gaussian: the greatest loss up to its own merge, and its partner."""
    losses, into = np.full(len(masses), np.inf), np.full(len(masses), -1)
    log_dets = np.empty(len(masses), np.float32)
    for row in range(len(masses)):
        log_dets[row] = _log_det(variances[row])
    for group in range(len(offsets) - 1):
        first = offsets[group]
        size = offsets[group + 1] - first
        pairs = np.full((size, size), np.inf, np.float32)
        nearest, worst = np.zeros(size, np.int64), 0.0
        for a in range(size):
            for b in range(a):
                pairs[a, b] = pairs[b, a] = _loss(masses, means, variances, log_dets, first + a, first + b)
        for a in range(size):
            nearest[a] = _least(pairs[a])
        for _ in range(size - 1):
            a = 0
            for other in range(size):
                a = other if pairs[other, nearest[other]] < pairs[a, nearest[a]] else a
            b = nearest[a]
            worst = max(np.nextafter(worst, np.inf), pairs[a, b])  # rising, so that merges are taken in order
            kept, gone = first + a, first + b
            losses[gone], into[gone] = worst, kept
            share = masses[kept] / (masses[kept] + masses[gone])
            for i in range(means.shape[1]):
                apart = means[kept, i] - means[gone, i]
                variances[kept, i] = share * variances[kept, i] + (1 - share) * (variances[gone, i] + share * apart**2)
                means[kept, i] -= (1 - share) * apart
            masses[kept] += masses[gone]
            log_dets[kept] = _log_det(variances[kept])
            for other in range(size):
                pairs[b, other] = pairs[other, b] = np.inf
                if other != a and into[first + other] < 0:
                    pairs[a, other] = pairs[other, a] = _loss(masses, means, variances, log_dets, kept, first + other)
            for other in range(size):
                if other == a or nearest[other] == a or nearest[other] == b:
                    nearest[other] = _least(pairs[other])
                elif pairs[other, a] < pairs[other, nearest[other]]:
                    nearest[other] = a
    return losses, into
