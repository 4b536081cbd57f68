"""fMLLR, or constrained MLLR (Gales, 1998): an affine map of one speaker's frames that makes them fit a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints, Ints32
from xlingual.base.compiled import compiled
from xlingual.frontend import Transform
from xlingual.lang.phones import is_speech
from xlingual.model import AcousticModel
from xlingual.recognition.search import Occupation

PRIOR_FRAMES = 5.0  # what "no change" is worth, for each dimension
SILENCE_WEIGHT = 0.3
_SWEEPS = 10
_BLOCK = 512  # frames


@dataclass(eq=False)
class SpeakerStatistics:
    """With x for a frame followed by a 1: the sums of x mean/variance, and of the upper triangle of xx'/variance.

    Both have a row for each dimension.
    """

    count: float
    linear: Floats
    quadratic: Floats

    def __iadd__(self, other: Self) -> Self:
        self.count += other.count
        self.linear += other.linear
        self.quadratic += other.quadratic
        return self


def can_adapt(model: AcousticModel) -> bool:
    return len(model.streams) == 1 and not model.streams[0].gaussians.full


class Fmllr:
    """For a model of one stream with diagonal covariances."""

    def __init__(self, model: AcousticModel):
        stream = model.mixtures
        means, variances = stream.components()
        self.offsets = stream.offsets.astype(np.int64)
        self.means = means.astype(np.float32)
        self.precisions = (1 / variances).astype(np.float32)
        log_weights = np.log(np.maximum(stream.weights, 1e-30))
        self.constants = (log_weights - 0.5 * np.log(variances).sum(axis=1)).astype(np.float32)
        self.state_weights = np.ones(len(stream), np.float32)
        self.state_weights[[state for state, place in model.places.items() if not is_speech(place.phone)]] = (
            SILENCE_WEIGHT
        )
        self.upper = np.triu_indices(model.dimension + 1)

        # The statistics of one frame drawn from the model itself, for which the best transform is none.
        shares = stream.weights * self.state_weights[stream.owners]
        shares = shares[:, None] / shares.sum() / variances
        extended = np.column_stack([means, np.ones(len(means))])
        quadratic = self._products(extended.astype(np.float32), shares.astype(np.float32))
        quadratic[:, np.flatnonzero(self.upper[0] == self.upper[1])[:-1]] += shares.T @ variances
        self.prior = SpeakerStatistics(1.0, (shares * means).T @ extended, quadratic)

    def __call__(
        self, parts: Sequence[tuple[Frames, Occupation]], start: Transform | None = None, rounds: int = 2
    ) -> Transform:
        """The transform of one speaker's utterances, each (frames, dimension) with its states.

        Each round chooses the Gaussians anew, under the transform so far.
        """
        for _ in range(rounds):
            each = (self.statistics(frames, states, start(frames) if start else None) for frames, states in parts)
            start = self.estimate(reduce(iadd, each))
        assert start is not None
        return start

    def _products(self, extended: Floats32, weights: Floats32) -> Floats:
        total = np.zeros((weights.shape[1], len(self.upper[0])))
        for first in range(0, len(extended), _BLOCK):
            rows = slice(first, first + _BLOCK)
            total += weights[rows].T @ _upper_products(extended[rows])
        return total

    def statistics(self, frames: Frames, occupation: Occupation, adapted: Frames | None = None) -> SpeakerStatistics:
        """`frames` are (frames, dimension). Gaussians are chosen by the same frames as `adapted` so far."""
        weights = occupation.weights * self.state_weights[occupation.states]
        heard = np.ascontiguousarray(frames if adapted is None else adapted, np.float32)
        precisions, pulls = _expected(
            self.offsets,
            self.means,
            self.precisions,
            self.constants,
            heard,
            occupation.frames,
            occupation.states,
            weights,
        )
        extended = np.column_stack([frames, np.ones(len(frames), np.float32)])
        linear = pulls.T.astype(np.float64) @ extended
        return SpeakerStatistics(float(weights.sum()), linear, self._products(extended, precisions))

    def estimate(self, statistics: SpeakerStatistics) -> Transform:
        """A (dimension, dimension + 1) transform, drawn towards none as far as the speech is short."""
        size = len(statistics.linear)
        strength = PRIOR_FRAMES * size
        count = statistics.count + strength
        linear = statistics.linear + strength * self.prior.linear
        grams = np.empty((size, size + 1, size + 1))
        rows, columns = self.upper
        grams[:, rows, columns] = grams[:, columns, rows] = statistics.quadratic + strength * self.prior.quadratic
        inverses = np.linalg.inv(grams)
        fits = np.einsum("ijk,ik->ij", inverses, linear)
        matrix = np.eye(size, size + 1)
        inverse = np.eye(size)  # of the square part, whose columns are the rows' cofactors but for a factor
        for _ in range(_SWEEPS):
            for row in range(size):
                cofactors = inverse[:, row].copy()
                direction = inverses[row, :, :-1] @ cofactors
                a, b = cofactors @ direction[:-1], cofactors @ fits[row, :-1]
                new = fits[row] + direction * (np.sqrt(b * b + 4 * a * count) - b) / (2 * a)
                change = (new - matrix[row])[:-1] @ inverse
                inverse -= cofactors[:, None] * (change / (1 + change[row]))
                matrix[row] = new
        return Transform(matrix)


@compiled
def _upper_products(rows: Floats32) -> Floats32:
    width = rows.shape[1]
    products = np.empty((len(rows), width * (width + 1) // 2), np.float32)
    for t in range(len(rows)):
        first = 0
        for i in range(width):
            factor, rest, out = rows[t, i], rows[t, i:], products[t, first:]
            for j in range(len(rest)):
                out[j] = factor * rest[j]
            first += len(rest)
    return products


@compiled
def _expected(
    offsets: Ints,
    means: Floats32,
    precisions: Floats32,
    constants: Floats32,
    frames: Frames,
    times: Ints32,
    states: Ints32,
    weights: Floats32,
) -> tuple[Floats32, Floats32]:
    """For each frame, the sums over its Gaussians of posterior / variance and of posterior * mean / variance."""
    sharpness, pulls = np.zeros(frames.shape, np.float32), np.zeros(frames.shape, np.float32)
    shares = np.empty(len(means), np.float32)
    for row in range(len(times)):
        t, first, end = times[row], offsets[states[row]], offsets[states[row] + 1]
        best = np.float32(-np.inf)
        for k in range(first, end):
            distance = np.float32(0)
            for i in range(frames.shape[1]):
                distance += (frames[t, i] - means[k, i]) * (frames[t, i] - means[k, i]) * precisions[k, i]
            shares[k] = constants[k] - distance / 2
            best = max(best, shares[k])
        total = np.float32(0)
        for k in range(first, end):
            shares[k] = np.exp(shares[k] - best)
            total += shares[k]
        for k in range(first, end):
            if shares[k] > 1e-4:
                share = shares[k] * weights[row] / total
                for i in range(frames.shape[1]):
                    sharpness[t, i] += share * precisions[k, i]
                    pulls[t, i] += share * precisions[k, i] * means[k, i]
    return sharpness, pulls
