"""Array types, and index arithmetic for ragged rows. Time always runs down the first axis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]  # float64, unless a loop says otherwise
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Bools = NDArray[np.bool_]
Frames = Floats32  # (frames, dimension)


def offsets_of(lengths: ArrayLike) -> Ints:
    """Where each ragged row begins, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def rows_of(offsets: Ints | Ints32) -> Ints:
    """The ragged row that each element belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Join `range(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def tally(groups: Ints | Ints32, weights: ArrayLike, count: int = 0) -> Floats:
    """Add up the weights in each group."""
    return np.bincount(groups, np.asarray(weights, float), count).astype(np.float64, copy=False)


def sum_rows(values: Floats, groups: Ints, count: int) -> Floats:
    """Add up the rows of `values` that fall in each of `count` groups."""
    sums = np.zeros((count, *values.shape[1:]))
    if np.bincount(groups).max(initial=0) <= 1:
        sums[groups] = values
        return sums
    flat = sums.reshape(count, -1)
    for column, addends in enumerate(values.reshape(len(values), -1).T):
        flat[:, column] = np.bincount(groups, addends, count)
    return sums


def evenly(count: int, wanted: int) -> Ints:
    """`wanted` indices below `count`, evenly spread. They repeat if there are too few."""
    return (2 * np.arange(wanted) + 1) * count // (2 * wanted)
