"""Smoothing tracks in time."""

import numpy as np

from xlingual.base.arrays import Floats, Ints

CUTOFF = 6.0  # Hz: articulators hardly move faster


def low_pass(tracks: Floats, cutoff: float) -> Floats:
    """A second-order Butterworth filter, forwards and backwards. `cutoff` is in cycles a row."""
    from scipy.signal import butter, sosfiltfilt

    if cutoff >= 0.5:
        return tracks
    return sosfiltfilt(butter(2, 2 * cutoff, output="sos"), tracks, axis=0, padlen=min(9, len(tracks) - 1))


def _neighbours(length: int) -> tuple[Ints, Ints]:
    times = np.arange(length)
    return np.maximum(times - 1, 0), np.minimum(times + 1, length - 1)


def with_deltas(tracks: Floats) -> Floats:
    before, after = _neighbours(len(tracks))
    return np.hstack([tracks, (tracks[after] - tracks[before]) / 2])


def trajectory(means: Floats, variances: Floats) -> Floats:
    """The likeliest tracks, given a Gaussian for each column of `with_deltas(tracks)` in each frame."""
    from scipy.linalg import solveh_banded

    length, channels = len(means), means.shape[1] // 2
    if length == 1:
        return means[:, :channels]
    # The channels are laid end to end, to make one banded system of them all.
    precisions = 1 / variances.T.astype(np.float64).reshape(2, -1)
    pulls, size = precisions * means.T.reshape(2, -1), length * channels
    before, after = ((length * np.arange(channels)[:, None] + rows).ravel() for rows in _neighbours(length))
    bands, links = np.zeros((3, size)), precisions[1] / 4
    bands[0] = precisions[0] + np.bincount(before, links, size) + np.bincount(after, links, size)
    bands -= np.bincount((after - before) * size + before, links, 3 * size).reshape(3, size)
    sums = pulls[0] + (np.bincount(after, pulls[1], size) - np.bincount(before, pulls[1], size)) / 2
    return solveh_banded(bands, sums, lower=True, check_finite=False).reshape(channels, length).T
