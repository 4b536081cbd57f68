"""Where frames lie in time."""

from dataclasses import dataclass

import numpy as np

from xlingual.base.arrays import Floats, Frames, Ints


@dataclass(frozen=True)
class Clock:
    """Frame t stands for `shift` seconds around its centre, from `t * shift + offset`.

    With 25 ms windows every 10 ms the offset is 7.5 ms. HTK and Kaldi leave it out of their labels.
    """

    shift: float = 0.01
    offset: float = 0.0

    def seconds(self, boundaries: Ints) -> Floats:
        """The time at which each frame begins. The first also covers the start of the recording."""
        return np.where(boundaries > 0, boundaries * self.shift + self.offset, 0.0)

    def frames(self, seconds: Floats) -> Ints:
        """The first frame whose centre is not before each time."""
        return np.maximum(np.ceil((seconds - self.offset) / self.shift - 0.5 - 1e-6), 0).astype(np.int64)


def nearest_frames(length: int, clock: Clock, new_clock: Clock, count: int) -> Ints:
    """Which of `length` frames is nearest in time to each of `count` frames of another clock."""
    centres = (np.arange(count) + 0.5) * new_clock.shift + new_clock.offset
    return np.clip((centres - clock.offset) // clock.shift, 0, length - 1).astype(np.int64)


def retimed(frames: Frames, clock: Clock, new_clock: Clock, count: int) -> Frames:
    """The frame nearest in time to each of `count` frames of another clock."""
    return frames[nearest_frames(len(frames), clock, new_clock, count)]
