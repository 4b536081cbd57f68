"""`feats.scp` as the signal of utterances. Nothing in it says how it was made, so it is used with care."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from xlingual.arrays import Frames
from xlingual.errors import UtteranceError, XlingualError
from xlingual.formats.audio import Recording
from xlingual.formats.kaldi.config import alike, find_mfcc_conf, read_cepstra, stored_cepstra
from xlingual.formats.kaldi.tables import Entry
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.frontend.cepstra import COMPUTABLE

_CLOSE = 0.05  # in standard deviations. Compression and dither stay well below it, and other options well above


def _frames(entry: Entry) -> Frames:
    try:
        return entry.read("matrix").astype(np.float32, copy=False)
    except XlingualError as error:
        raise UtteranceError(str(error)) from None


@dataclass(frozen=True, eq=False)
class Store:
    """What holds for all of one `feats.scp`, judged by a few `samples` with their audio if there is any."""

    folder: Path
    samples: tuple[tuple[Entry, Recording | None], ...]
    _verdicts: dict[Cepstra, bool] = field(default_factory=dict)

    @cached_property
    def front_end(self) -> FrontEnd:
        """That of the recipe's mfcc.conf, if it gives frames of this size."""
        for entry, _ in self.samples:
            try:
                width = _frames(entry).shape[1]
                break
            except UtteranceError as error:
                problem = error
        else:
            raise problem
        with suppress(XlingualError):
            if (conf := find_mfcc_conf(self.folder)) and (cepstra := read_cepstra([conf])).dimension == width:
                return FrontEnd(cepstra)
        return FrontEnd(stored_cepstra(max(width, 1)), stated=False)

    def holds(self, cepstra: Cepstra) -> bool:
        """Whether the stored frames are what these options make of the audio."""
        if cepstra not in self._verdicts:
            self._verdicts[cepstra] = cepstra.recipe == "kaldi" and self._compare(cepstra)
        return self._verdicts[cepstra]

    def _compare(self, cepstra: Cepstra) -> bool:
        for entry, audio in self.samples:
            with suppress(UtteranceError):
                if audio:
                    stored, made = _frames(entry), audio.read(FrontEnd(cepstra))[0]
                    if stored.shape != made.shape:
                        return False
                    return bool((np.median(np.abs(stored - made), axis=0) < _CLOSE * made.std(axis=0)).all())
        return False


@dataclass(frozen=True)
class StoredFeatures:
    """An utterance's line of `feats.scp`. Where there is `audio`, the line is only a short cut to the same frames."""

    entry: Entry
    store: Store
    audio: Recording | None = None

    def duration(self) -> float:
        return self.audio.duration() if self.audio else len(_frames(self.entry)) * self.store.front_end.cepstra.shift

    def sample_rate(self) -> float | None:
        return self.audio.sample_rate() if self.audio else None

    def own_front_end(self) -> FrontEnd | None:
        return None if self.audio else self.store.front_end

    def read(self, front_end: FrontEnd) -> tuple[Frames, int]:
        wanted = front_end.cepstra
        if self.audio and wanted.kind in COMPUTABLE:
            with suppress(UtteranceError):
                if self.store.holds(wanted):
                    return _frames(self.entry), 0
            return self.audio.read(front_end)
        frames, own = _frames(self.entry), self.store.front_end
        if frames.shape[1] == wanted.dimension and _may_be(own, front_end):
            return frames, 0
        finished = frames.shape[1] == front_end.dimension != wanted.dimension
        if finished and not own.stated:
            return frames, len(front_end.stages)
        held = (
            f"the MFCCs of {find_mfcc_conf(self.store.folder)}" if own.stated else f"{frames.shape[1]} numbers a frame"
        )
        raise UtteranceError(f"feats.scp holds {held}, and there is no audio to make what is wanted: {front_end}")


def _may_be(own: FrontEnd, wanted: FrontEnd) -> bool:
    """Whether stored statics of the right size can be those that are wanted."""
    if wanted.cepstra.kind not in COMPUTABLE:
        return True
    if own.stated and wanted.stated:
        return alike(own.cepstra, wanted.cepstra)
    return wanted.cepstra.recipe == "kaldi"
