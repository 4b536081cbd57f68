"""The linear dynamic model, a baseline of the paper.

x[1] ~ Normal(start, I);  x[n] = transition x[n-1] + noise;  y[n] = mean + loading x[n] + noise.
Given a segment, its stacked latents are one Gaussian whose precision depends on the length alone. So segments
of one length are solved together, which does the work of a Kalman smoother.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from xlingual.base.arrays import Floats, Frames, Ints, offsets_of
from xlingual.base.workers import parallel_map
from xlingual.gpdm.segments import Examples, check_segments, lengths_of, shrunk_covariances, thinned
from xlingual.gpdm.storage import Shapes, Stored
from xlingual.scorer.gmm import log_densities

_ROUNDS = 10
_SHRINKAGE = 50  # frames
_BATCH = 1024


class _System(NamedTuple):
    """The parameters of one phone, or of all with a leading axis."""

    means: Floats
    loadings: Floats
    noises: Floats
    starts: Floats
    transitions: Floats
    drifts: Floats  # the covariance of the noise in the dynamics

    def precision(self, length: int, gains: Floats) -> Floats:
        """Of the stacked latents given a segment. `gains` is the inverse noise times the loading."""
        steadiness = np.linalg.inv(self.drifts)
        pull, first = steadiness @ self.transitions, np.diag(np.arange(length) == 0)
        blocks = (
            (np.eye(length), self.loadings.mT @ gains),
            (first, np.broadcast_to(np.eye(pull.shape[-1]), pull.shape)),
            (np.eye(length) - first, steadiness),
            (np.diag(np.arange(length) < length - 1), self.transitions.mT @ pull),
            (np.eye(length, k=-1), -pull),
            (np.eye(length, k=1), -pull.mT),
        )
        places, values = map(np.array, zip(*blocks, strict=True))
        size = length * pull.shape[-1]
        return np.einsum("bnm,b...ij->...nimj", places, values, optimize=True).reshape(*pull.shape[:-2], size, size)

    def evidence(self, frames: Floats, gains: Floats) -> Floats:
        """The precision times the posterior mean, (segments, stacked latents), for (segments, length, features)."""
        pulls = frames @ gains[..., None, :, :] - (self.means[..., None, :] @ gains)[..., None, :]
        pulls[..., 0, :] += self.starts[..., None, :]
        return pulls.reshape(*pulls.shape[:-2], -1)


@dataclass(frozen=True, eq=False)
class LinearDynamicModel(Stored):
    plugin: ClassVar[str] = "ldm"
    means: Floats
    loadings: Floats
    noises: Floats
    starts: Floats
    transitions: Floats
    drifts: Floats

    @classmethod
    def train(cls, examples: Examples, latents: int = 2) -> Self:
        groups, variances = examples.by_phone(), examples.spread()[1]
        tasks = list(zip(groups, *shrunk_covariances(groups, variances, _SHRINKAGE), strict=True))
        systems = parallel_map(partial(_fit_phone, min(latents, len(variances))), tasks, "linear dynamics")
        return cls(examples.front_end, examples.phones, *map(np.array, zip(*systems, strict=True)))

    def shapes(self) -> Shapes:
        size, (_, features, latents) = len(self.phones), np.shape(self.loadings)
        rows = [(features,), (features, latents), (features, features), (latents,), *[(latents, latents)] * 2]
        return {name: (size, *row) for name, row in zip(_System._fields, rows, strict=True)}

    def score(self, segments: Sequence[Frames]) -> Floats:
        """Exact log-likelihoods."""
        check_segments(segments, self.means.shape[1])
        batches = (self._score(segments[first : first + _BATCH]) for first in range(0, len(segments), _BATCH))
        return np.concatenate([np.empty((0, len(self.phones))), *batches])

    def _score(self, segments: Sequence[Frames]) -> Floats:
        system = _System(self.means, self.loadings, self.noises, self.starts, self.transitions, self.drifts)
        segments, gains = list(map(thinned, segments)), np.linalg.solve(self.noises, self.loadings)
        lengths, without_latents = (
            lengths_of(segments),
            log_densities(self.means, self.noises, np.concatenate(segments)),
        )
        scores = np.add.reduceat(without_latents, offsets_of(lengths)[:-1], dtype=np.float64)
        scores -= 0.5 * ((self.starts**2).sum(axis=1) + (lengths[:, None] - 1) * np.linalg.slogdet(self.drifts)[1])
        for rows, frames in _by_length(segments):
            precision, evidence = system.precision(frames.shape[1], gains), system.evidence(frames, gains).mT
            fit = (evidence * np.linalg.solve(precision, evidence)).sum(axis=1)
            scores[rows] += 0.5 * (fit.T - np.linalg.slogdet(precision)[1])
        return scores


def _by_length(segments: Sequence[Frames]) -> Iterator[tuple[Ints, Floats]]:
    lengths = lengths_of(segments)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        yield rows, np.array([segments[row] for row in rows.tolist()], np.float64)


def _fit_phone(latents: int, task: tuple[Sequence[Frames], Floats, Floats]) -> _System:
    """EM, from the principal axes of the frames' correlations."""
    segments, mean, covariance = task
    groups = [frames for _, frames in _by_length(list(map(thinned, segments)))]
    centred = np.concatenate([frames.reshape(-1, len(mean)) for frames in groups]) - mean
    scatter, deviations, identity = centred.T @ centred, np.sqrt(np.diag(covariance)), np.eye(latents)
    values, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    loading = deviations[:, None] * vectors[:, -latents:] * np.sqrt(0.8 * values[-latents:])
    system = _System(
        mean, loading, covariance - loading @ loading.T, np.zeros(latents), 0.8 * identity, 0.36 * identity
    )
    for _ in range(_ROUNDS):
        gains, paths = np.linalg.solve(system.noises, system.loadings), []
        # Each sum of products begins with a frame's worth of a prior, so that one short segment is enough.
        whole, before, after, across, start = *(identity.copy() for _ in range(3)), 0.8 * identity, np.zeros(latents)
        for frames in groups:
            count, length, _ = frames.shape
            spread = np.linalg.inv(system.precision(length, gains))
            means = system.evidence(frames, gains) @ spread
            products = (count * spread + means.T @ means).reshape(length, latents, length, latents)
            whole += np.einsum("ninj->ij", products)
            before += np.einsum("ninj->ij", products[:-1, :, :-1])
            after += np.einsum("ninj->ij", products[1:, :, 1:])
            across += np.einsum("ninj->ij", products[1:, :, :-1])
            start += means[:, :latents].sum(axis=0)
            paths.append(means.reshape(-1, latents))
        seen = centred.T @ np.concatenate(paths)
        loading, transition = seen @ np.linalg.inv(whole), across @ np.linalg.inv(before)
        noise = (scatter - loading @ seen.T + _SHRINKAGE * covariance) / (len(centred) + _SHRINKAGE)
        drift = (after - transition @ across.T) / (len(centred) - len(segments) + 1)
        system = _System(mean, loading, noise, start / (len(segments) + 1), transition, drift)
    return system
