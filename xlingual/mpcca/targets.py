"""What an extractor is trained towards: measured tracks, or the phonological features of aligned phones."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Bools, Floats, Ints, ranges
from xlingual.base.clock import Clock
from xlingual.corpus import Utterance
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.lang.phones import is_silence, is_speech
from xlingual.lang.phonetics import FEATURE_NAMES, phonological_features
from xlingual.mpcca.silence import near_speech
from xlingual.mpcca.tracks import Track, resampled

logger = logging.getLogger("xlingual")

SILENT = "sil"  # the channel that tells silence from speech


class Measured(NamedTuple):
    """A row for each frame, NaN where nothing is known; and which frames to train on and to score."""

    tracks: Floats
    wanted: Bools


class Targets(Protocol):
    @property
    def channels(self) -> tuple[str, ...]: ...

    def __call__(self, utterance: Utterance, clock: Clock, count: int) -> Measured:
        """For an utterance of `count` frames. It may raise UtteranceError."""


def _phone_rows(
    alignments: Mapping[str, Alignment], utterance: Utterance, clock: Clock, count: int
) -> tuple[Sequence[str], Ints]:
    """The utterance's phones, and which of them each frame lies in: -1 for none."""
    if utterance.id not in alignments:
        raise UtteranceError(f"it is not in the alignment, which has {some(alignments, 3)}")
    tier = alignments[utterance.id].tier("phone")
    firsts, ends = tier.frames(clock)
    if ends.max(initial=0) > 1.5 * count + 10:
        raise UtteranceError(f"its alignment has {ends.max()} frames, and its audio {count}")
    firsts, ends, rows = firsts.clip(max=count), ends.clip(max=count), np.full(count, -1)
    rows[ranges(firsts, ends - firsts)] = np.repeat(np.arange(len(tier)), ends - firsts)
    return tier.labels, rows


@dataclass(frozen=True)
class TrackTargets:
    """Tracks by utterance or by recording. Only speech is wanted: that of `alignments`, or else what is loud,
    with `margin` seconds to either side. Without either, silence is wanted too.

    `rate` is for tracks without times, in rows a second. Values are multiplied by `scale`.
    `sensors` name what the tracks only number.
    """

    tracks: Mapping[str, Track]
    channels: tuple[str, ...]
    alignments: Mapping[str, Alignment] | None = None
    rate: float | None = None
    scale: float = 1.0
    margin: float | None = None
    sensors: tuple[str, ...] = ()

    def __call__(self, utterance: Utterance, clock: Clock, count: int) -> Measured:
        tracks = self._in_frames(utterance, clock, count) * self.scale
        if not (wanted := np.isfinite(tracks).all(axis=1)).any():
            dead = np.array(self.channels)[np.isnan(tracks).all(axis=0)]
            raise UtteranceError(f"no frame has all channels; without any values: {some(dead) or 'none'}")
        if self.alignments is not None:
            phones, rows = _phone_rows(self.alignments, utterance, clock, count)
            wanted &= np.array([*map(is_speech, phones), False])[rows]
        elif self.margin is not None:
            wanted &= near_speech(utterance, clock, count, self.margin)
        return Measured(tracks, wanted)

    def _in_frames(self, utterance: Utterance, clock: Clock, count: int) -> Floats:
        own = utterance.id in self.tracks
        if not own and utterance.recording not in self.tracks:
            raise UtteranceError(f"it has no track; there are {some(self.tracks, 3)}")
        track = self.tracks[utterance.id if own else utterance.recording].with_sensors(self.sensors)
        if missing := [name for name in self.channels if name not in track.channels]:
            raise UtteranceError(f"its track lacks {some(missing)}, and has {some(track.channels, 30)}")
        values = track.values[:, [track.channels.index(name) for name in self.channels]]
        centres = (np.arange(count) + 0.5) * clock.shift + clock.offset
        if track.times is not None:
            times = track.times
        elif self.rate:
            times = (np.arange(len(values)) + 0.5) / self.rate
        elif own and not 0.7 * count - 5 <= len(values) <= 1.1 * count + 5:
            raise UtteranceError(f"its track has {len(values)} rows for {count} frames; give --track-rate")
        else:
            times = (np.arange(len(values)) + 0.5) * clock.shift + clock.offset
        if not len(times) or (own and not centres[-1] / 2 - 0.1 <= times[-1] <= 1.9 * centres[-1] + 0.1):
            raise UtteranceError(f"its track ends at {times.max(initial=0):g} s, and its audio at {centres[-1]:g} s")
        return resampled(values, times, centres + (0 if own else utterance.start), clock.shift)


class PhoneTargets:
    """Each frame gets the features of its phone. `spellings` gives the IPA of phones that have private names."""

    def __init__(self, alignments: Mapping[str, Alignment], spellings: Mapping[str, str] | None = None):
        self.alignments, self.channels = alignments, (*FEATURE_NAMES, SILENT)
        phones = sorted({label for alignment in alignments.values() for label in alignment.tier("phone").labels})
        if not (features := phonological_features(phones, spellings)):
            names = some(phone for phone in phones if is_speech(phone))
            raise XlingualError(f"the phones ({names}) are not IPA, X-SAMPA or ARPAbet; give their IPA with --phones")
        if unread := [phone for phone in phones if is_speech(phone) and phone not in features]:
            logger.warning("no features are known for %s, so their frames are left out", some(unread))
        silence = np.append(np.zeros(len(FEATURE_NAMES)), 1)
        self.vectors = {phone: np.append(vector, -1) for phone, vector in features.items()}
        self.vectors |= dict.fromkeys(filter(is_silence, phones), silence)

    def __call__(self, utterance: Utterance, clock: Clock, count: int) -> Measured:
        phones, rows = _phone_rows(self.alignments, utterance, clock, count)
        unknown = np.full(len(self.channels), np.nan)
        tracks = np.array([*(self.vectors.get(phone, unknown) for phone in phones), unknown])[rows]
        return Measured(tracks, np.isfinite(tracks[:, 0]))
