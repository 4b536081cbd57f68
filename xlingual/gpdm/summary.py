"""A segment of any length as the inducing values of a sparse Gaussian process over normalised time."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.base.compiled import compiled

_NOISE = 0.05


def _kernel(times: Floats, inducing: Floats) -> Floats:
    """Its width is the distance between two inducing times."""
    return 1 + np.exp(-0.5 * ((len(inducing) - 1) * (times[:, None] - inducing)) ** 2)


@lru_cache(1024)
def projector(length: int, points: int) -> Floats32:
    """(points, length): from frames to the posterior mean of the inducing values, evenly spaced from start to end.

    Two points could follow no path. They observe only the first and the last frame, which more points smooth away.
    """
    if points == 2 and length > 2:
        return np.insert(projector(2, 2), [1] * (length - 2), 0, axis=1)
    inducing = np.linspace(0, 1, points)
    prior_precision = np.linalg.inv(_kernel(inducing, inducing))
    basis = _kernel((np.arange(length) + 0.5) / length, inducing) @ prior_precision
    return np.linalg.solve(basis.T @ basis + _NOISE * prior_precision, basis.T).astype(np.float32)


def summarise(segments: Sequence[Frames], points: int, centre: Floats, scale: Floats) -> Floats32:
    """(segments, points, dimension), of frames less `centre` and times `scale`."""
    summaries = np.empty((len(segments), points, len(centre)), np.float32)
    offset = centre.astype(np.float32)
    for summary, segment in zip(summaries, segments, strict=True):
        np.matmul(projector(len(segment), points), segment - offset, summary)
    summaries *= scale.astype(np.float32)
    return summaries


def term_count(blocks: int, width: int) -> int:
    return 3 + blocks * (width + width * (width + 1) // 2)


@compiled
def expand(summaries: Floats32, log_lengths: Floats) -> Floats32:
    """The terms in which a component's log density is linear.

    They are 1, ln N and its square, then for each block its values and the upper triangle of their products.
    """
    count, blocks, width = summaries.shape
    terms = np.empty((count, 3 + blocks * (width + width * (width + 1) // 2)), np.float32)
    for row in range(count):
        terms[row, 0], terms[row, 1], terms[row, 2] = 1, log_lengths[row], log_lengths[row] ** 2
        term = 3
        for block in range(blocks):
            values = summaries[row, block]
            for i in range(-1, width):
                factor, rest = np.float32(1) if i < 0 else values[i], values[max(i, 0) :]
                products = terms[row, term:]
                for j in range(len(rest)):
                    products[j] = factor * rest[j]
                term += len(rest)
    return terms
