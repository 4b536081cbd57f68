"""Pauses, found by loudness alone, so that the silence around speech does not change its features.

The toolkits normalise over whole files. Speech then looks different for each amount of silence beside it, and digital
silence lies far from anything that a model has heard. An utterance with neither is left exactly as they make it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xlingual.base.arrays import Bools, Floats, Frames, Ints, ranges
from xlingual.frontend.cepstra import Cepstra

# In seconds.
_LONG_PAUSE = 1.0
_MARGIN = 0.25  # of a long pause, that counts with the speech beside it
_DEAD_RUN = 0.05
_CLICK = 0.05
# In decibels below the peak.
_SPEECH_RANGE = 30.0
_HUSHED = 50.0  # for a whole long pause, as in dithered silence
_PAUSE_LEVEL = 30.0
_WINDOW_FRAMES = 3  # to either side of digital silence, whose windows are partly empty


@dataclass(frozen=True, eq=False)
class Pauses:
    """A row for each frame: its level in `decibels`, and whether it is `loud`, or `dead` (digital silence)."""

    cepstra: Cepstra
    decibels: Floats
    loud: Bools
    dead: Bools

    @classmethod
    def find(cls, statics: Frames, cepstra: Cepstra) -> Self | None:
        """`statics` is (frames, cepstra.dimension). None if they hold no measure of loudness."""
        columns, slope = _level(cepstra)
        if not len(columns):
            return None
        levels = statics[:, columns].mean(axis=1, dtype=np.float64) / slope
        ordered = np.sort(levels)
        peak = ordered[-min(round(_CLICK / cepstra.shift) + 1, len(ordered))]
        unchanging = (np.diff(levels, prepend=levels[0]) == 0) & (levels < peak - _SPEECH_RANGE / 2)
        starts, ends = _runs(unchanging, _DEAD_RUN / cepstra.shift)
        hushed = _runs(levels < peak - _HUSHED, _LONG_PAUSE / cepstra.shift)
        starts, ends = np.append(starts, hushed[0]), np.append(ends, hushed[1])
        dead = _marked(len(levels), starts - _WINDOW_FRAMES, ends + _WINDOW_FRAMES)
        if dead.all():
            return None
        alive = np.sort(levels[~dead]) if len(starts) else ordered
        floor = alive[len(alive) // 20]
        loud = levels > max(peak - _SPEECH_RANGE, floor + 0.3 * (peak - floor))
        return cls(cepstra, levels - peak, loud, dead) if loud.any() else None

    def counted(self) -> Bools:
        """The frames that speak for the channel: all but digital silence and the inside of long pauses."""
        shift = self.cepstra.shift
        starts, ends = _runs(~self.loud, _LONG_PAUSE / shift)
        margin = round(_MARGIN / shift)
        starts = np.where(starts > 0, starts + margin, 0)
        ends = np.where(ends < len(self.loud), ends - margin, ends)
        return self.loud | ~(self.dead | _marked(len(self.loud), starts, ends))

    def filled(self, statics: Frames) -> Frames:
        """The frames with the recording's own quietest sound in place of digital silence."""
        if not self.dead.any():
            return statics
        alive = np.flatnonzero(~self.dead)
        quietest = alive[np.argsort(self.decibels[alive])[: len(alive) // 30 + 1]]
        pause = statics[quietest].mean(axis=0)
        # Where a gate or an editor has left no pause at all, the quietest sound is still speech.
        columns, slope = _level(self.cepstra)
        pause[columns] -= slope * np.maximum(self.decibels[quietest].mean() + _PAUSE_LEVEL, 0)
        return np.where(self.dead[:, None], pause, statics)


def _level(cepstra: Cepstra) -> tuple[Ints, float]:
    """The columns whose mean is the level of a frame, and what a decibel adds to that."""
    nats = np.log(10) / 10
    in_banks = nats if cepstra.power else nats / 2
    if cepstra.kind == "fbank":
        return np.arange(cepstra.channels) + (cepstra.energy and cepstra.zeroth_first), in_banks
    if cepstra.c0 and cepstra.kind in ("mfcc", "plp"):
        column = int(cepstra.energy) if cepstra.zeroth_first else cepstra.count
        scale = np.sqrt(cepstra.channels * (1 if cepstra.recipe == "kaldi" and cepstra.zeroth_first else 2))
        return np.array([column]), in_banks * (cepstra.compression if cepstra.kind == "plp" else scale)
    if cepstra.energy:
        column = 0 if cepstra.zeroth_first else cepstra.dimension - 1
        return np.array([column]), nats * (cepstra.energy_scale if cepstra.normalise_energy else 1)
    return np.empty(0, np.int64), 1.0


def _runs(marks: Bools, shortest: float) -> tuple[Ints, Ints]:
    """Where each run of marks that is long enough starts and ends."""
    starts, ends = np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2).T
    long = ends - starts >= shortest
    return starts[long], ends[long]


def _marked(length: int, starts: Ints, ends: Ints) -> Bools:
    marks = np.zeros(length, bool)
    if len(starts):
        marks[ranges(starts, ends - starts).clip(0, length - 1)] = True
    return marks
