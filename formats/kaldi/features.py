"""`feats.scp` as the signal of utterances. Nothing in it says how it was made, so it is used with care."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.errors import FormatError, UtteranceError, XlingualError
from xlingual.formats.audio.recording import Recording
from xlingual.formats.kaldi.config import alike, described_cepstra, described_shift, stored_cepstra
from xlingual.formats.kaldi.recipe import archive_kind
from xlingual.formats.kaldi.tables import Entry
from xlingual.formats.kaldi.timing import checked_shift, lasts
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.frontend.cepstra import COMPUTABLE

_CLOSE = 0.05  # in standard deviations. Compression and dither stay well below it, and other options well above
_FAR = 0.4  # which not even another resampler comes near

logger = logging.getLogger("xlingual")


def _frames(entry: Entry) -> Frames:
    try:
        return entry.read("matrix").astype(np.float32, copy=False)
    except XlingualError as error:
        raise UtteranceError(str(error)) from None


class Sample(NamedTuple):
    """A line of `feats.scp`, with the `seconds` that `segments` or `utt2dur` give it."""

    entry: Entry
    audio: Recording | None = None
    seconds: float | None = None

    def known_seconds(self) -> float | None:
        """The length, if anything but the frames tells it."""
        if self.seconds is None and self.audio and not self.audio.command:
            with suppress(UtteranceError):
                return self.audio.duration()
        return self.seconds


@dataclass(frozen=True, eq=False)
class Store:
    """What holds for all of one `feats.scp`, judged by a few `samples`."""

    folder: Path
    samples: tuple[Sample, ...]
    _distances: dict[Cepstra, float] = field(default_factory=dict)
    _named: set[Cepstra] = field(default_factory=set)

    @cached_property
    def _shapes(self) -> list[tuple[Sample, tuple[int, ...]]]:
        shapes = []
        for sample in self.samples:
            try:
                shapes.append((sample, _frames(sample.entry).shape))
            except UtteranceError as error:
                problem = error
        if not shapes:
            raise problem
        return shapes

    @property
    def width(self) -> int:
        return self._shapes[0][1][1]

    @cached_property
    def shift(self) -> float:
        lengths = [(shape[0], seconds) for sample, shape in self._shapes if (seconds := sample.known_seconds())]
        return checked_shift(described_shift(self.folder), lengths, self.folder / "feats.scp")

    @cached_property
    def confs(self) -> dict[Cepstra, Path]:
        """The option files that claim to have made these frames."""
        with suppress(FormatError):  # of features that we cannot compute
            return described_cepstra(self.folder, self.width)
        return {}

    @cached_property
    def front_end(self) -> FrontEnd:
        """That of the one option file which fits the frames' size and shift, and their audio if there is any."""
        fitting = [cepstra for cepstra in self.confs if _same_shift(cepstra, self.shift)]
        if any(sample.audio for sample in self.samples):
            fitting = [cepstra for cepstra in fitting if self.distance(cepstra) < _FAR]
        if len(fitting) == 1:
            return FrontEnd(fitting[0])
        return FrontEnd(stored_cepstra(max(self.width, 1), self.shift), stated=False)

    def distance(self, cepstra: Cepstra) -> float:
        """From the stored frames to what these options make of the audio, in standard deviations; NaN if unknown."""
        if cepstra not in self._distances:
            self._distances[cepstra] = self._compare(cepstra)
        return self._distances[cepstra]

    def _compare(self, cepstra: Cepstra) -> float:
        for entry, audio, _ in self.samples:
            with suppress(UtteranceError):
                if audio:
                    stored = _frames(entry)
                    made = audio.read(FrontEnd(cepstra))[0]
                    if stored.shape[1] != made.shape[1] or abs(len(stored) - len(made)) > 1:
                        return np.inf
                    gaps = np.median(np.abs(stored[: len(made)] - made[: len(stored)]), axis=0)
                    worst = float((gaps / np.maximum(made.std(axis=0), 1e-6)).max())
                    return worst if len(stored) == len(made) else max(worst, _CLOSE)
        return np.nan

    def holds(self, wanted: FrontEnd) -> bool:
        """Whether the stored frames are the wanted statics. If they should be and are not, nothing can be trusted."""
        cepstra = wanted.cepstra
        if cepstra.recipe != "kaldi":
            return False
        distance = self.distance(cepstra)
        if distance >= _FAR and wanted.stated and cepstra not in self._named:
            conf = next((conf for claimed, conf in self.confs.items() if alike(claimed, cepstra)), None)
            if conf and not self.front_end.stated:
                raise FormatError(
                    self.folder / "feats.scp",
                    f"is not what {conf} makes of the audio. Name the config that made it, or make it anew",
                )
            self._named.add(cepstra)
            logger.warning("%s holds %s; the audio is used to make %s", self.folder / "feats.scp", self, wanted)
        return distance < _CLOSE

    def may_hold(self, wanted: FrontEnd) -> bool:
        """Whether stored statics of the right size can be those that are wanted, with no audio to tell."""
        if wanted.cepstra.kind not in COMPUTABLE:
            return True
        if wanted.stated and self.front_end.stated:
            return alike(self.front_end.cepstra, wanted.cepstra)
        same_kind = not wanted.stated or archive_kind(self.folder) in (None, wanted.cepstra.kind)
        return wanted.cepstra.recipe == "kaldi" and same_kind

    def __str__(self) -> str:
        own = self.front_end
        if own.stated:
            return f"the {own.cepstra.kind.upper()} features of {self.confs[own.cepstra]}"
        kind = (archive_kind(self.folder) or "other").upper()
        return f"{kind} features, {self.width} numbers every {self.shift * 1000:g} ms"


def _same_shift(cepstra: Cepstra, shift: float) -> bool:
    return abs(cepstra.clock.shift / shift - 1) < 0.02


@dataclass(frozen=True)
class StoredFeatures:
    """An utterance's line of `feats.scp`. Where there is `audio`, the line is only a short cut to the same frames."""

    entry: Entry
    store: Store
    audio: Recording | None = None
    seconds: float | None = None

    def duration(self) -> float:
        return self.audio.duration() if self.audio else len(_frames(self.entry)) * self.store.shift

    def sample_rate(self) -> float | None:
        return self.audio.sample_rate() if self.audio else None

    def own_front_end(self) -> FrontEnd | None:
        return None if self.audio else self.store.front_end

    def stored_front_end(self) -> FrontEnd:
        return self.store.front_end

    def read(self, front_end: FrontEnd) -> tuple[Frames, int]:
        wanted = front_end.cepstra
        if self.audio and front_end.encoder:
            return self.audio.read(front_end)
        if self.audio and wanted.kind in COMPUTABLE:
            with suppress(UtteranceError):
                if self.store.holds(front_end):
                    return self._checked_frames(), 0
            return self.audio.read(front_end)
        frames = self._checked_frames()
        if _same_shift(wanted, self.store.shift):
            if frames.shape[1] == wanted.dimension and self.store.may_hold(front_end):
                return frames, 0
            finished = frames.shape[1] == front_end.dimension != wanted.dimension
            if finished and not self.store.front_end.stated:
                return frames, len(front_end.stages)
        raise UtteranceError(f"feats.scp holds {self.store}, and there is no audio to make what is wanted: {front_end}")

    def _checked_frames(self) -> Frames:
        frames = _frames(self.entry)
        seconds = Sample(self.entry, self.audio, self.seconds).known_seconds()
        if seconds and not lasts(len(frames), self.store.shift, seconds):
            raise UtteranceError(f"it lasts {seconds:.2f} s, and feats.scp has {len(frames)} frames for it")
        return frames
