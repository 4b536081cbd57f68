"""Measured tracks, and bringing them to the frames of the audio."""

from dataclasses import dataclass

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.mpcca.smoothing import low_pass


@dataclass(frozen=True, eq=False)
class Track:
    """`values` is (rows, channels), with NaN where a sensor dropped out. Without `times`, a row is a frame."""

    values: Floats
    channels: tuple[str, ...]
    times: Floats | None = None  # rising, in seconds

    @classmethod
    def unnamed(cls, values: Floats, times: Floats | None = None) -> "Track":
        """Its channels are called 1, 2 and so on."""
        return cls(values, tuple(map(str, range(1, values.shape[1] + 1))), times)


def resampled(values: Floats, times: Floats, centres: Floats, shift: float) -> Floats:
    """The values at the centres of frames `shift` apart; NaN in dropouts, in gaps and beyond the ends."""
    step = float(np.median(np.diff(times))) if len(times) > 1 else shift
    known = np.isfinite(values)
    # Dropouts are bridged only so that the filter can pass over them.
    bridged: Floats = np.zeros(values.shape)
    for column, rows in enumerate(known.T):
        bridged[:, column] = np.interp(times, times[rows], values[rows, column]) if rows.any() else 0
    if shift / 1000 < step < 0.9 * shift:
        bridged = low_pass(bridged, 0.4 * step / shift)
    places = np.interp(centres, times, np.arange(len(times)))
    before, after = np.floor(places + 0.01).astype(np.int64), np.ceil(places - 0.01).astype(np.int64)
    sampled = bridged[before] + (places - before)[:, None] * (bridged[after] - bridged[before])
    covered = (times[after] - times[before] < 2.5 * step) & (abs(centres - centres.clip(*times[[0, -1]])) < 0.51 * step)
    return np.where(known[before] & known[after] & covered[:, None], sampled, np.nan)
