"""The steps between static features and what a model receives. Each maps frames to as many frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.errors import XlingualError
from xlingual.plugins import FeatureExtractor

MAX_REACH = 100  # frames to either side


@dataclass(frozen=True)
class Normalise:
    """Remove the mean, and on request the variance, of the first `columns` (None: of all)."""

    per: Literal["utterance", "speaker"] = "utterance"
    variances: bool = False
    columns: int | None = None

    def width(self, width: int) -> int:
        return width

    @staticmethod
    def moments(frames: Frames) -> Floats:
        """Counts, sums and sums of squares, (3, dimension). They add up over a speaker."""
        exact = frames.astype(np.float64)
        return np.stack([np.full(frames.shape[1], len(frames)), exact.sum(0), np.einsum("ij,ij->j", exact, exact)])

    def __call__(self, frames: Frames, moments: Floats | None = None) -> Frames:
        counts, sums, squares = self.moments(frames) if moments is None else moments
        means = sums / counts
        scales = np.maximum(squares / counts - means**2, 1e-20) ** -0.5
        if self.columns is not None:
            means[self.columns :], scales[self.columns :] = 0, 1
        centred = frames - means.astype(np.float32)
        return centred * scales.astype(np.float32) if self.variances else centred


@dataclass(frozen=True)
class Deltas:
    """Append one order of regression coefficients for each half-width in `windows`.

    HTK repeats the edge frames anew for each order; Kaldi (`pad_once`) repeats only those of the statics.
    """

    windows: tuple[int, ...] = (2, 2)
    pad_once: bool = False

    def __post_init__(self) -> None:
        _check_reach(self.windows, 1)

    def width(self, width: int) -> int:
        return width * (1 + len(self.windows))

    def __call__(self, frames: Frames) -> Frames:
        margin = sum(self.windows) if self.pad_once else 0
        orders = [_repeat_edges(frames, margin, margin)]
        for window in self.windows:
            padded, length = _repeat_edges(orders[-1], window, window), len(orders[-1])
            norm = window * (window + 1) * (2 * window + 1) / 3
            slope = np.zeros_like(orders[-1])
            for lag in range(1, window + 1):
                slope += (padded[window + lag :][:length] - padded[window - lag :][:length]) * (lag / norm)
            orders.append(slope)
        return np.hstack(orders)[margin : margin + len(frames)]


@dataclass(frozen=True)
class Drop:
    """Leave out one column."""

    column: int

    def width(self, width: int) -> int:
        return width - 1

    def __call__(self, frames: Frames) -> Frames:
        return np.delete(frames, self.column, axis=1)


@dataclass(frozen=True)
class Splice:
    """Put each frame's neighbours beside it, earliest first."""

    left: int
    right: int

    def __post_init__(self) -> None:
        _check_reach((self.left, self.right), 0)

    def width(self, width: int) -> int:
        return width * (self.left + 1 + self.right)

    def __call__(self, frames: Frames) -> Frames:
        padded = _repeat_edges(frames, self.left, self.right)
        return np.hstack([padded[lag:][: len(frames)] for lag in range(self.left + 1 + self.right)])


@dataclass(frozen=True, eq=False)
class Transform:
    """Multiply each frame by `matrix`, (outputs, inputs). One column more than the frames have is an offset."""

    matrix: Floats

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transform) and hash(self) == hash(other)

    def __hash__(self) -> int:
        return hash((self.matrix.shape, self._single.tobytes()))

    @cached_property
    def _single(self) -> Floats32:
        return np.ascontiguousarray(self.matrix, np.float32)

    def width(self, width: int) -> int:
        return len(self.matrix)

    def after(self, first: Transform, inputs: int) -> Transform:
        """The one transform that does `first`, on frames of `inputs` columns, and then this."""
        middle = len(first.matrix)
        product = self.matrix[:, :middle] @ first.matrix
        if self.matrix.shape[1] > middle:
            product = np.pad(product, ((0, 0), (0, inputs + 1 - product.shape[1])))
            product[:, -1] += self.matrix[:, middle]
        return Transform(product)

    def __call__(self, frames: Frames) -> Frames:
        matrix, inputs = self._single, frames.shape[1]
        product = frames @ matrix[:, :inputs].T
        return product + matrix[:, inputs] if matrix.shape[1] > inputs else product


@dataclass(frozen=True)
class Rectify:
    """Raise negative values to zero, but for the first `kept` columns. Between two transforms it makes a network."""

    kept: int = 0

    def width(self, width: int) -> int:
        return width

    def __call__(self, frames: Frames) -> Frames:
        rectified = np.maximum(frames, 0)
        rectified[:, : self.kept] = frames[:, : self.kept]
        return rectified


@dataclass(frozen=True)
class Extract:
    """Append what a plug-in makes of the recording (tandem features).

    The extractor reads features of its own front end, so it is `Speech` that runs this stage.
    """

    extractor: FeatureExtractor

    def width(self, width: int) -> int:
        return width + self.extractor.dimension

    def __call__(self, frames: Frames, inputs: Frames) -> Frames:
        """`inputs` holds the extractor's own features, one row for each of `frames`."""
        return np.hstack([frames, self.extractor.extract(inputs)], dtype=np.float32)


Stage = Normalise | Deltas | Drop | Splice | Transform | Rectify | Extract


def _repeat_edges(frames: Frames, before: int, after: int) -> Frames:
    return np.concatenate([frames[:1]] * before + [frames] + [frames[-1:]] * after)


def _check_reach(reaches: tuple[int, ...], lowest: int) -> None:
    if not all(lowest <= reach <= MAX_REACH for reach in reaches):
        raise XlingualError(f"a window must reach from {lowest} to {MAX_REACH} frames, not {reaches}")
