"""Positions from Carstens' articulographs: the AG501's `.pos`, and the AG500's, which has no header."""

import re
from dataclasses import replace

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.tracks.tables import MAX_CHANNELS, checked_track
from xlingual.mpcca.tracks import AXES, Track, sensor_channels

MAGIC = b"AG50xDATA_V"
_HEADER = re.compile(rb"AG50xDATA_V00[1-3]\n(\d{8})\nNumberOfChannels=(\d{1,4})\nSamplingFrequencyHz=([1-9]\d{0,4})\n")
_AG500_SENSORS, _AG500_RATE = 12, 200
_OTHER_SENSORS = (8, 16, 24)


def parse_pos(data: bytes, path: PathLike) -> Track:
    """Sensors are called by their sockets, from 1. A sample without a position is a dropout."""
    start, sensors, rate = _header(data, path) if data.startswith(MAGIC) else (0, _AG500_SENSORS, _AG500_RATE)
    size = 4 * len(AXES) * sensors
    if len(data) <= start or (len(data) - start) % size:
        problem = f"expected samples of {size} bytes for {sensors} sensors, found {max(len(data) - start, 0)} bytes"
        raise FormatError(path, problem, byte=start)
    with np.errstate(invalid="ignore"):  # a dropout may be a signalling NaN
        values = np.frombuffer(data, "<f4", offset=start).astype(np.float64).reshape(-1, sensors, len(AXES))
    if not start:
        _check_ag500(values[:, :, 0].ravel(), path)
    values[(values[:, :, :3] == 0).all(axis=2)] = np.nan
    names, extras = sensor_channels([str(socket + 1) for socket in range(sensors)], len(AXES))
    track = checked_track(values.reshape(len(values), -1), names, np.arange(len(values)) / rate, path)
    unplugged = np.array(names)[np.isnan(track.values).all(axis=0)]
    return replace(track, extras=extras | set(unplugged.tolist()))


def _header(data: bytes, path: PathLike) -> tuple[int, int, int]:
    if not (match := _HEADER.match(data)):
        raise FormatError(path, "expected a header of version 1 to 3 with its size, channels and sampling frequency")
    start, sensors, rate = map(int, match.groups())
    if b"Calf_Channel_0" in data[:start]:
        raise FormatError(path, "these are amplitudes; give the .pos file that CalcPos makes of them")
    if start < match.end() or not 0 < sensors <= MAX_CHANNELS // len(AXES):
        raise FormatError(path, f"expected 1 to {MAX_CHANNELS // len(AXES)} sensors after a whole header")
    return start, sensors, rate


def _check_ag500(xs: Floats, path: PathLike) -> None:
    """Read with a wrong count of sensors, the tracks would leap from one sensor to another."""
    xs = np.nan_to_num(xs, posinf=0, neginf=0)
    leaps = {count: np.abs(xs[count:] - xs[:-count]).sum() for count in (_AG500_SENSORS, *_OTHER_SENSORS)}
    best = min(leaps, key=leaps.__getitem__)
    if len(xs) > 10 * _AG500_SENSORS and 2 * leaps[best] < leaps[_AG500_SENSORS]:
        raise FormatError(path, f"without a header it must be the AG500's, of 12 sensors, but it seems to have {best}")
