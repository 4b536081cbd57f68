"""The one scorer: frames to log-likelihoods of states.

A Gaussian's log density is linear in the *terms* of a frame: its values, their products and a 1. So scoring
is a matrix product in float32, then a log-sum-exp for each state. Frames are centred and scaled first,
because the expanded square cancels badly on raw features.
"""

from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints
from xlingual.base.compiled import compiled, inlined
from xlingual.errors import XlingualError
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.scorer.kernels import BLOCK, ROWS, keep_larger, multiply_tile, new_block

_GROUP = 128  # Gaussians scored together, so that their products stay in cache


class Kernel(NamedTuple):
    """One stream, laid out for compiled loops."""

    centre: Floats32
    scale: Floats32
    full: bool
    natural: Floats32  # (Gaussians, terms), and rows of zeros to fill the last tile
    offsets: Ints
    members: Ints
    log_weights: Floats32
    lowest: Ints  # the range of Gaussians that each state draws on
    highest: Ints


class Scorer:
    """`scorer(frames)` gives (frames, states). The search can also ask it for single states as it goes.

    >>> from xlingual.tools import api
    >>> model = api.read_model("demo/transfer", context=False)
    >>> frames = api.features(model, "demo/russian/dev")["ru_0268"]  # (frames, dimension)
    >>> Scorer(model)(frames).shape == (len(frames), model.state_count)
    True
    """

    def __init__(self, model: AcousticModel):
        self.streams = model.streams
        self.dimension = model.dimension
        self.kernels = [make_kernel(stream) for stream in model.streams]
        first = self.kernels[0]
        compact = (first.highest - first.lowest).sum() <= 2 * len(first.members)
        # Scoring a single state pays only when its Gaussians lie together.
        self.by_state = bool(len(self.kernels) == 1 and model.streams[0].exponents is None and compact)

    def check(self, frames: Frames) -> None:
        if frames.shape[1] != self.dimension:
            raise XlingualError(f"the model takes {self.dimension} dimensions; the frames have {frames.shape[1]}")

    def __call__(self, frames: Frames) -> Floats32:
        self.check(frames)
        total = None
        for stream, kernel in zip(self.streams, self.kernels, strict=True):
            scores = score_all(kernel, stream_frames(stream, frames))
            if stream.exponents is not None:
                scores *= stream.exponents.astype(np.float32)
            total = scores if total is None else total + scores
        assert total is not None
        return total


def stream_frames(stream: Mixtures, frames: Frames) -> Frames:
    return np.ascontiguousarray(frames if stream.columns is None else frames[:, stream.columns], np.float32)


def make_kernel(stream: Mixtures) -> Kernel:
    pool = stream.gaussians
    means, covariances = pool.each()
    centre = means.mean(axis=0).astype(np.float32)
    scale = (pool.variances().mean(axis=0) ** -0.5).astype(np.float32)
    means = (means - centre) * scale
    if pool.full:
        precisions = np.linalg.inv(covariances * np.outer(scale, scale))
        linear = np.einsum("gij,gj->gi", precisions, means)
        rows, columns = np.triu_indices(pool.dimension)
        quadratic = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1.0)
    else:
        precisions = 1 / (covariances * scale.astype(np.float64) ** 2)
        linear, quadratic = precisions * means, -0.5 * precisions
    constant = -0.5 * (pool.log_normalisers() + np.einsum("gi,gi->g", linear, means))
    natural = np.zeros((len(pool) + ROWS, 1 + linear.shape[1] + quadratic.shape[1]), np.float32)
    np.concatenate([constant[:, None], linear, quadratic], axis=1, out=natural[:-ROWS])
    members, firsts = stream.members.astype(np.int64), stream.offsets[:-1]
    return Kernel(
        centre,
        scale,
        pool.full,
        natural,
        stream.offsets.astype(np.int64),
        members,
        np.log(np.maximum(stream.weights, 1e-30)).astype(np.float32),
        np.minimum.reduceat(members, firsts),
        np.maximum.reduceat(members, firsts) + 1,
    )


@inlined
def fast_exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, to 1e-6 and never denormal. Unlike the C library's, it vectorises."""
    in_twos = (x if x > np.float32(-60) else np.float32(-60)) * np.float32(1.4426950408889634)
    whole = np.rint(in_twos)
    y = in_twos - whole
    series = np.float32(0.05550734) + y * (np.float32(0.00967151) + y * np.float32(0.00132647))  # minimax, for 2^y
    series = np.float32(1) + y * (np.float32(0.69314698) + y * (np.float32(0.24022242) + y * series))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inlined
def fast_log(x: np.float32) -> np.float32:
    """log(x) for a normal x, to 1e-6, from the series of artanh."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    y = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2 / 3) + y * y * (np.float32(2 / 5) + y * y * np.float32(2 / 7))
    return np.float32(exponent) * np.float32(0.6931471805599453) + y * (np.float32(2) + y * y * series)


@compiled
def expand(kernel: Kernel, frames: Frames, first: int, terms: Floats32) -> None:
    """Fill the block `terms` from frame `first` on. Past the end, the last frame repeats."""
    dimension, centre, scale = frames.shape[1], kernel.centre, kernel.scale
    for t in range(BLOCK):
        row = np.uint64(min(first + t, len(frames) - 1))
        terms[0, t] = 1
        for i in range(dimension):
            terms[1 + i, t] = (frames[row, i] - centre[i]) * scale[i]
    term = 1 + dimension
    for i in range(dimension):
        for j in range(i, dimension if kernel.full else i + 1):
            for t in range(BLOCK):
                terms[term, t] = terms[1 + i, t] * terms[1 + j, t]
            term += 1


@compiled
def score_states(kernel: Kernel, terms: Floats32, first: int, end: int, work: Floats32, out: Floats32) -> None:
    """Fill rows `first` to `end` of the block `out`. `work` has as many rows as `kernel.natural`."""
    natural, offsets, members, log_weights = kernel.natural, kernel.offsets, kernel.members, kernel.log_weights
    low, high = kernel.lowest[first], kernel.highest[first]
    for state in range(first + 1, end):
        low, high = min(low, kernel.lowest[state]), max(high, kernel.highest[state])
    for row in range(low, high, ROWS):
        multiply_tile(natural, row, terms, work, 1 + row - low)
    for state in range(first, end):
        start, stop = offsets[state], offsets[state + 1]
        for t in range(BLOCK):
            out[state, t] = -np.inf
        for k in range(start, stop):
            keep_larger(out, state, work, 1 + members[k] - low, log_weights[k])
        if stop - start > 1:
            for t in range(BLOCK):
                work[0, t] = 0
            for k in range(start, stop):
                row, weight = 1 + members[k] - low, log_weights[k]
                for t in range(BLOCK):
                    work[0, t] += fast_exp(work[row, t] + weight - out[state, t])
            for t in range(BLOCK):
                out[state, t] += fast_log(work[0, t])


@compiled
def score_all(kernel: Kernel, frames: Frames) -> Floats32:
    """Log-likelihoods of one stream, (frames, states)."""
    states = len(kernel.lowest)
    scores = np.empty((len(frames), states), np.float32)
    terms, work, out = new_block(kernel.natural.shape[1]), new_block(len(kernel.natural)), new_block(states)
    for start in range(0, len(frames), BLOCK):
        expand(kernel, frames, start, terms)
        first = 0
        while first < states:
            # States that share Gaussians stay in one group, or each would compute them again.
            end, high = first + 1, kernel.highest[first]
            while end < states and (kernel.lowest[end] < high or high - kernel.lowest[first] < _GROUP):
                high = max(high, kernel.highest[end])
                end += 1
            score_states(kernel, terms, first + 0, end, work, out)  # not a literal, to compile it once
            for t in range(min(BLOCK, len(frames) - start)):
                for state in range(np.uint64(first), np.uint64(end)):
                    scores[start + t, state] = out[state, t]
            first = end
    return scores


def log_densities(means: Floats, covariances: Floats, frames: Frames) -> Floats32:
    """Plain Gaussians, diagonal or full, as (frames, Gaussians)."""
    stream = Mixtures.untied(np.arange(len(means)), np.ones(len(means)), means, covariances)
    return score_all(make_kernel(stream), stream_frames(stream, frames))
