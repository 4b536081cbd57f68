"""What the spectrum says of the places around each boundary, as a phonetician sees it in a spectrogram."""

from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints
from xlingual.frontend import Cepstra, FrontEnd

STEP = 0.0025  # seconds between the frames of the spectrum. The lengths below are in those
_OFFSETS = np.arange(-40, 41, 2)
_USUAL_ERROR = 8
_SPANS = (2, 6, 14)  # to either side, over which change is measured
_BANDS = np.array([0, 2, 6, 11])  # the first channel of each
_CHANNELS = 16
_RANGE = 14.0  # nats below the peak, at which the spectrum is floored
_SLOW_PHONE = 0.12  # seconds
_WORD_PHONES = 12  # no more may be one word, spoken on its own
_EDGE = 3  # from a place to the sound just beside it

NAMES = (
    "offset",
    "distance",
    *(
        f"{name} {span}"
        for span in _SPANS
        for name in (
            "change towards",
            "change",
            *(f"{kind} in band {band} over" for kind in ("rise", "move") for band in range(4)),
        )
    ),
    "split",
    "likeness",
    "likeness squared",
    "level before",
    "level after",
    "quiet before",
    "quiet after",
    "quiet passed",
    "room before",
    "room after",
    "crossing",
)


def spectrum_front_end(sample_rate: float) -> FrontEnd:
    rate = 16000 if sample_rate >= 16000 else 8000  # either has a whole number of samples in a step
    cepstra = Cepstra(
        "fbank", sample_rate=rate, window=0.012, shift=STEP, centred=True, power=True, channels=_CHANNELS, c0=False
    )
    return FrontEnd(cepstra)


class Cues(NamedTuple):
    """`times` is (boundaries, places), in seconds, and `values` (boundaries, places, NAMES)."""

    times: Floats
    values: Floats32


def cues_around(edges: Floats, spectrum: Frames) -> Cues:
    """For each of `edges` but the first and the last, which are the ends of the utterance."""
    spectrum = np.maximum(spectrum, np.quantile(spectrum[::4], 0.95, axis=0).max() - _RANGE)
    totals = np.vstack([np.zeros(_CHANNELS), np.cumsum(spectrum, axis=0, dtype=np.float64)])

    def mean(first: Ints, end: Ints) -> Floats32:
        first = first.clip(0, len(spectrum) - 1)
        end = end.clip(first + 1, len(spectrum))
        return ((totals[end] - totals[first]) / (end - first)[..., None]).astype(np.float32)

    steps = np.rint(edges / STEP).astype(np.int64)
    here = steps[1:-1]
    before = np.maximum(steps[:-2], here - 80)
    after = np.minimum(steps[2:], here + 80)
    places = here[:, None] + _OFFSETS

    # The two sounds themselves, a little way from the boundary.
    back = ((here - before) // 2).clip(2, 24)
    on = ((after - here) // 2).clip(2, 24)
    left = mean(here - back - back // 2, here - back // 2)
    apart = mean(here + on // 2, here + on + on // 2) - left
    towards = (apart / (np.linalg.norm(apart, axis=1, keepdims=True) + 1e-3) ** 2)[:, :, None]

    offsets = np.broadcast_to(_OFFSETS / _USUAL_ERROR, places.shape)
    cues = [offsets, _haste(edges) * np.sqrt(1 + offsets**2)]
    for span in _SPANS:
        change = mean(places, places + span) - mean(places - span, places)
        bands = np.arcsinh(np.add.reduceat(change, _BANDS, axis=2) / np.diff(_BANDS, append=_CHANNELS))
        cues.append(np.log(np.maximum((change @ towards)[..., 0], 0) + 0.1))
        cues.append(np.log1p(np.linalg.norm(change, axis=2)))
        cues += [*bands.transpose(2, 0, 1), *np.abs(bands).transpose(2, 0, 1)]

    likeness = ((mean(places - 2, places + 2) - left[:, None]) @ towards)[..., 0].clip(0, 1) - 0.5
    cues += [likeness / 8 - np.cumsum(likeness, axis=1) / 4, likeness, likeness**2]

    levels = _levels(spectrum)
    beside = [levels[(places + shift).clip(0, len(levels) - 1)] for shift in (-_EDGE, _EDGE, 0)]
    quiet = [np.exp(-8 * np.maximum(level, 0)) for level in beside]
    cues += [*beside[:2], *quiet[:2], np.cumsum(quiet[2], axis=1) / 4]

    rooms = places - before[:, None], after[:, None] - places
    cues += [np.log(np.maximum(room, 2)) for room in rooms]
    cues.append(np.minimum(*rooms) <= 2)
    return Cues(places * STEP, np.stack(cues, axis=2, dtype=np.float32))


def _haste(edges: Floats) -> float:
    """In running speech the nearest change may well be the next boundary's, so distance must count for more."""
    lengths = np.diff(edges)[1:-1]
    return float(np.clip((_SLOW_PHONE / np.median(lengths)) ** 4, 1, 5)) if len(lengths) > _WORD_PHONES else 1.0


def _levels(spectrum: Frames) -> Floats:
    """From 0 at the noise floor to 1 at the peak."""
    levels = np.log(np.exp(spectrum).sum(axis=1))
    floor = np.quantile(levels[::4], 0.05)
    return (levels - floor) / (levels.max() - floor + 1e-3)
