"""Adapting a model to new speech: one affine map for the channel, then MAP for the rest."""

from dataclasses import replace

import numpy as np

from xlingual.arrays import Floats
from xlingual.estimation import Priors, estimate
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.speech import Speech
from xlingual.statistics import Moments, Statistics, accumulate
from xlingual.training import Trained, soft_beam

PRIORS = Priors(mean=5.0, variance=100.0, weight=30.0, transition=20.0)
_CHANNEL_SCALES = (0.1, 0.15, 0.2, 0.3)
_MAP_PASSES = 3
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


def adapt(model: AcousticModel, speech: Speech, priors: Priors = PRIORS) -> Trained:
    """Adapt any model to transcribed speech, keeping its shape and its ties."""
    history: list[float] = []

    def gather(current: AcousticModel, scale: float) -> Statistics:
        label = f"adapting {len(history) + 1}/{len(_CHANNEL_SCALES) + _MAP_PASSES}"
        statistics = accumulate(current, speech, scale=scale, beam=2 * soft_beam(scale), label=label)
        history.append(statistics.log_likelihood_per_frame / scale)
        return statistics

    moved = model
    for scale in _CHANNEL_SCALES:
        pairs = zip(model.streams, gather(moved, scale).streams, strict=True)
        moved = replace(model, streams=tuple(_moved(stream, moments) for stream, moments in pairs))
    adapted = moved
    for _ in range(_MAP_PASSES):
        statistics = gather(adapted, _CHANNEL_SCALES[-1])
        adapted = estimate(moved, statistics, priors)
    return Trained.of(adapted, statistics, (history[0], history[-1]), speech.corpus.skipped)


def _moved(stream: Mixtures, moments: Moments) -> Mixtures:
    pool = channel_adapted(stream.gaussians, moments.pooled(stream.members, len(stream.gaussians)))
    # The floor follows the variances down, or it would undo their adaptation.
    shrinkage = np.minimum((pool.variances() / stream.gaussians.variances()).min(axis=0), 1)
    return replace(stream, gaussians=pool, variance_floor=stream.floor() * shrinkage)
