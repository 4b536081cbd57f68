"""Adapting a model to new speech: one affine map for the channel, then MAP for the rest."""

from dataclasses import replace

import numpy as np

from xlingual.corpus.speech import Speech
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.training.baum_welch import Trained, soft_beam
from xlingual.training.estimation import Priors, estimate
from xlingual.training.mllr import channel_adapted
from xlingual.training.statistics import Moments, Statistics, accumulate

PRIORS = Priors(mean=5.0, variance=100.0, weight=30.0, transition=20.0)
_CHANNEL_SCALES = (0.1, 0.15, 0.2, 0.3)
_CHANNEL_SECONDS = 1800  # ample for one linear transform
_MAP_PASSES = 3


def map_adapt(model: AcousticModel, speech: Speech, priors: Priors = PRIORS) -> Trained:
    """Adapt any model to transcribed speech, keeping its shape and its ties."""
    history: list[float] = []

    def gather(current: AcousticModel, heard: Speech, scale: float) -> Statistics:
        label = f"adapting {len(history) + 1}/{len(_CHANNEL_SCALES) + _MAP_PASSES}"
        statistics = accumulate(current, heard, scale=scale, beam=2 * soft_beam(scale), label=label)
        history.append(statistics.log_likelihood_per_frame / scale)
        return statistics

    moved = model
    sample = speech.subset(speech.corpus.sample(_CHANNEL_SECONDS))
    for scale in _CHANNEL_SCALES:
        pairs = zip(model.streams, gather(moved, sample, scale).streams, strict=True)
        moved = replace(model, streams=tuple(_moved(stream, moments) for stream, moments in pairs))
    adapted = moved
    for _ in range(_MAP_PASSES):
        statistics = gather(adapted, speech, _CHANNEL_SCALES[-1])
        adapted = estimate(moved, statistics, priors)
    return Trained.of(adapted, statistics, (history[0], history[-1]), speech.corpus.skipped)


def _moved(stream: Mixtures, moments: Moments) -> Mixtures:
    pool = channel_adapted(stream.gaussians, moments.pooled(stream.members, len(stream.gaussians)))
    # The floor follows the variances down, or it would undo their adaptation.
    shrinkage = np.minimum((pool.variances() / stream.gaussians.variances()).min(axis=0), 1)
    return replace(stream, gaussians=pool, variance_floor=stream.floor() * shrinkage)
