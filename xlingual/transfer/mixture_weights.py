"""Target states as mixtures over the pool, with weights found by EM.

These are the published method's confusion counts made soft. The same passes adapt each source to the target's channel.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xlingual.aligner.forced import Aligner
from xlingual.base.arrays import Floats, Floats32, Frames, Ints
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.recognition.search import Evidence, posteriors
from xlingual.scorer.gmm import Kernel, make_kernel, score_all
from xlingual.training.baum_welch import soft_beam
from xlingual.training.mllr import channel_adapted
from xlingual.training.statistics import Moments
from xlingual.transfer.pool import Pool

SECONDS = 180  # of speech. The weights are fitted again later, on more.
PRIOR_FRAMES = 5.0  # what the start is worth to each state
SCALES = tuple(np.geomspace(0.1, 0.5, 14).tolist())
_TIED_PASSES = 5  # from a blind start, a phone's states share their counts until the phones have found their places
_UNADAPTED_PASSES = 2
_GUIDED_PASSES = 4


@dataclass(frozen=True, eq=False)
class Borrowed:
    """`weights` and their `start` are (target states, Gaussians). `fit` is the log-likelihood of a frame."""

    pool: Pool
    start: Floats
    weights: Floats
    fit: float = -np.inf

    @cached_property
    def _kernel(self) -> Kernel:
        each = np.arange(len(self.pool.units))
        return make_kernel(Mixtures.untied(each, np.ones(len(each)), *self.pool.gaussians.each()))

    def densities(self, frames: Frames) -> tuple[Floats32, Floats32]:
        """Each Gaussian's density as a share of the frame's greatest, and the log of that."""
        scores = score_all(self._kernel, frames)
        best = scores.max(axis=1, keepdims=True)
        scores -= best
        return np.exp(np.maximum(scores, -40, out=scores), out=scores), best

    def mixtures(self, size: int, floor: Floats, weights: Floats | None = None) -> Mixtures:
        """Each target state with copies of its `size` heaviest Gaussians."""
        weights = self.weights if weights is None else weights
        best = np.argsort(-weights, axis=1, kind="stable")[:, :size]
        states = np.repeat(np.arange(len(weights)), best.shape[1])
        means, variances = self.pool.gaussians.select(best.ravel()).each()
        return Mixtures.untied(states, weights[states, best.ravel()], means, np.maximum(variances, floor), floor)


@dataclass(eq=False)
class _Counts:
    overlaps: Floats  # (target states, Gaussians)
    moments: Moments
    log_likelihood: float = 0.0
    frames: int = 0

    def __iadd__(self, other: Self) -> Self:
        self.overlaps += other.overlaps
        self.moments += other.moments
        self.log_likelihood += other.log_likelihood
        self.frames += other.frames
        return self


def with_start(overlaps: Floats, start: Floats) -> Floats:
    weights = overlaps + PRIOR_FRAMES * start
    return weights / weights.sum(axis=1, keepdims=True)


def borrow(
    pool: Pool,
    start: Floats,
    aligner: Aligner,
    speech: Speech,
    *,
    blind: bool,
    guide: Mapping[str, Ints] | None = None,
    scales: Sequence[float] = SCALES,
) -> Borrowed:
    """`aligner` supplies the graphs. `guide` has the state of each frame, or -1, and rules the first passes."""
    borrowed = Borrowed(pool, start, start)
    for index, scale in enumerate(scales):
        label = f"borrowing {index + 1}/{len(scales)}"
        counts = _count(borrowed, aligner, speech, scale, guide if index < _GUIDED_PASSES else None, label)
        overlaps = counts.overlaps
        if blind and not guide and index < _TIED_PASSES:
            overlaps = (
                overlaps.reshape(-1, STATES_PER_PHONE, overlaps.shape[1]).mean(axis=1).repeat(STATES_PER_PHONE, 0)
            )
        adapted = _adapted(pool, counts.moments) if index >= _UNADAPTED_PASSES else pool
        borrowed = Borrowed(adapted, start, with_start(overlaps, start), counts.log_likelihood / counts.frames)
    return borrowed


def _count(
    borrowed: Borrowed, aligner: Aligner, speech: Speech, scale: float, guide: Mapping[str, Ints] | None, label: str
) -> _Counts:
    weights = np.maximum(borrowed.weights, 1e-12).astype(np.float32)
    dimension = borrowed.pool.gaussians.dimension

    def zero() -> _Counts:
        return _Counts(
            np.zeros(weights.shape), Moments(np.zeros((weights.shape[1], 1 + 2 * dimension)), dimension, False)
        )

    def add(total: _Counts, utterance: Utterance, frames: Frames) -> None:
        densities, best = borrowed.densities(frames)
        likelihoods = densities @ weights.T
        found = posteriors(aligner.graph(utterance).arcs(), Evidence(np.log(likelihoods)), soft_beam(scale), scale)
        occupied = np.zeros_like(likelihoods)
        occupied[found.occupation.frames, found.occupation.states] = found.occupation.weights
        if guide and utterance.id in guide:
            given = np.flatnonzero(guide[utterance.id] >= 0)
            occupied[given] = 0
            occupied[given, guide[utterance.id][given]] = 1
        occupied /= likelihoods
        total.overlaps += weights * (occupied.T @ densities)
        densities *= occupied @ weights
        total.moments.table += densities.T @ np.column_stack([np.ones_like(best), frames, frames * frames])
        total.log_likelihood += found.log_likelihood / scale + float(best.sum())
        total.frames += len(frames)

    return speech.sum(zero, add, label)


def _adapted(pool: Pool, moments: Moments) -> Pool:
    parts = [
        channel_adapted(pool.gaussians.select(rows), replace(moments, table=moments.table[rows]))
        for rows in pool.sources.values()
    ]
    return replace(pool, gaussians=Gaussians.join(parts))
