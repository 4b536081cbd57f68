"""Measured tracks, and bringing them to the frames of the audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.mpcca.smoothing import low_pass

AXES = ("x", "y", "z", "phi", "theta", "rms", "extra")  # a sensor's columns, in the order of Carstens' machines
POSITIONS = AXES[:3]
UNUSED = "-"  # in place of a sensor's name


@dataclass(frozen=True, eq=False)
class Track:
    """`values` is (rows, channels), with NaN where a sensor dropped out. Without `times`, a row is a frame.

    The channels in `extras`, such as angles, are used only if they are asked for.
    """

    values: Floats
    channels: tuple[str, ...]
    times: Floats | None = None  # rising, in seconds
    extras: frozenset[str] = frozenset()

    @classmethod
    def unnamed(cls, values: Floats, times: Floats | None = None) -> Track:
        """Its channels are called 1, 2 and so on."""
        return cls(values, tuple(map(str, range(1, values.shape[1] + 1))), times)

    def with_sensors(self, sensors: Sequence[str]) -> Track:
        """Name numbered sensors in order, or share numbered columns equally among them. Other names stay.

        >>> Track.unnamed(np.zeros((9, 4))).with_sensors(["ll", "tt"]).channels
        ('ll_x', 'll_y', 'tt_x', 'tt_y')
        """
        owners = list(dict.fromkeys(name.partition("_")[0] for name in self.channels))
        if not sensors or not all(owner.isdigit() for owner in owners):
            return self
        count = len(sensors) if len(owners) == len(self.channels) else len(owners)
        width, left = divmod(len(self.channels), count)
        if left or not 1 < width <= len(AXES) or count < len(sensors):
            raise UtteranceError(f"its track's {len(self.channels)} columns do not fit {len(sensors)} sensors")
        given = [*sensors, *[UNUSED] * (count - len(sensors))]
        names, extras = sensor_channels([str(i) if name == UNUSED else name for i, name in enumerate(given, 1)], width)
        unused = {name for column, name in enumerate(names) if given[column // width] == UNUSED}
        return replace(self, channels=names, extras=extras | unused)

    def pick(self, wanted: Sequence[str] = (), axes: Sequence[str] = ()) -> tuple[str, ...]:
        """The channels that are `wanted` by their own name or their sensor's, by default all. `axes` narrow a sensor.

        >>> Track.unnamed(np.zeros((9, 6))).with_sensors(["ll", "tt"]).pick(["tt", "ll_y"], axes=["x", "z"])
        ('tt_x', 'tt_z', 'll_y')
        """
        usual = [name for name in self.channels if name not in self.extras]
        sensors = {name.rpartition("_")[0] for name in usual}
        if axes:
            parts = ((name, *name.rpartition("_")[::2]) for name in self.channels)
            usual = [name for name, sensor, axis in parts if sensor in sensors and axis in axes]
            if missing := set(axes) - {name.rpartition("_")[2] for name in usual}:
                raise XlingualError(f"no sensor has the axis {some(sorted(missing))}; there are {some(self.channels)}")
        picked = [] if wanted else usual
        for name in wanted:
            owned = [channel for channel in usual if channel.rpartition("_")[0] == name]
            picked += owned if owned and name not in self.channels else [name]
        if not picked:
            raise UtteranceError("no sensor of its track has a position")
        return tuple(dict.fromkeys(picked))


def sensor_channels(sensors: Sequence[str], width: int) -> tuple[tuple[str, ...], frozenset[str]]:
    """The names of `width` columns for each sensor, and those of them that are no positions."""
    names = tuple(f"{sensor}_{axis}" for sensor in sensors for axis in AXES[:width])
    return names, frozenset(name for name in names if name.rpartition("_")[2] not in POSITIONS)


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
