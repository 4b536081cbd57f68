"""Alignment for people to read: with fine boundaries, a confidence for each phone, and the doubtful ones found."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from xlingual.aligner import confidence
from xlingual.aligner.boundaries import Placer, refined
from xlingual.aligner.faults import Mender
from xlingual.aligner.forced import Aligner, Found
from xlingual.aligner.snapping import Snapper
from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames
from xlingual.corpus import Utterance
from xlingual.corpus.utterances import transcript_of
from xlingual.errors import UtteranceError, some
from xlingual.lang.lexicon import as_phones
from xlingual.lang.phones import SPOKEN_NOISE, is_speech
from xlingual.model import AcousticModel

logger = logging.getLogger("xlingual")

_FEWEST_PHONES = 10  # in a transcript that can be checked, or mended
_NEARLY_AS_BAD = 0.8  # 97 in 100 right transcripts of hard speech stay below it


class Appraised(NamedTuple):
    """`measure` is the utterance's misfit, or without confidences its surprise; None if it has no speech.

    It is a `mismatch` if its transcript fits hardly better than a wrong one. `faults` are what was passed over.
    """

    alignment: Alignment
    measure: float | None
    mismatch: bool = False
    faults: Sequence[str] = ()


class Appraiser:
    """With `mend`, faults of the transcripts are passed over. With `alone`, they are checked even without that.

    To `refine`, the model places boundaries between frames, unless there is a `placer` for that. A `snapper` follows.
    """

    def __init__(
        self,
        aligner: Aligner,
        *,
        confidences: bool,
        refine: bool,
        alone: bool = False,
        mend: bool = False,
        placer: Placer | None = None,
        snapper: Snapper | None = None,
    ):
        self.aligner, self.confidences, self.refine = aligner, confidences, refine
        self.placer, self.snapper = placer, snapper
        self.checks = alone or mend
        self.mender = Mender(aligner) if mend and aligner.model.silence else None
        judged = self.mender.model if self.mender else aligner.model
        self.misfit = confidence.Misfit(judged) if confidences or self.checks else None

    def __call__(self, utterance: Utterance, frames: Frames) -> Appraised:
        found, appraised = self._checked(utterance, frames)
        alignment = found.alignment
        if self.misfit and self.confidences:
            alignment = _with_confidences(alignment, self.misfit.of(frames, alignment))
        if self.refine and self.placer:
            alignment = self.placer(utterance, alignment)
        elif self.refine:
            alignment = refined(alignment, found.states, found.scorer, frames)
        if self.refine and self.snapper:
            alignment = self.snapper(utterance, alignment)
        return appraised._replace(alignment=alignment)

    def _checked(self, utterance: Utterance, frames: Frames) -> tuple[Found, Appraised]:
        words = transcript_of(utterance, self.aligner.lexicon)
        try:
            found = self.aligner.search(words, frames)
        except UtteranceError:  # as when there is more text than the speech can hold
            if self.misfit and self.mender and (mended := self.mender(words, frames, self.misfit.unaligned(frames))):
                return mended.found, Appraised(mended.found.alignment, confidence.WRONG, faults=mended.faults)
            raise
        phones, clock = found.alignment.tier("phone"), self.aligner.model.front_end.clock
        if self.misfit is None:
            return found, Appraised(found.alignment, confidence.surprise(phones, clock))
        spoken = sum(map(is_speech, phones.labels))
        lengths = confidence.frame_counts(phones, clock, len(frames))
        fit = self.misfit.fit(frames, phones, lengths)
        misfit = confidence.utterance_misfit(phones, confidence.by_phone(fit.shortfalls, lengths))
        appraised = Appraised(found.alignment, misfit if spoken else None)
        if not self.checks or spoken < _FEWEST_PHONES or fit.worst < fit.tolerance:
            return found, appraised
        if _mismatches(self.aligner, self.misfit, frames, phones, misfit):
            appraised = appraised._replace(mismatch=True)
        if self.mender and (mended := self.mender(words, frames, fit)):
            return mended.found, appraised._replace(measure=misfit + confidence.HALF_SURE, faults=mended.faults)
        return found, appraised


def _mismatches(aligner: Aligner, misfit: confidence.Misfit, frames: Frames, phones: Tier, right_misfit: float) -> bool:
    """The wrong transcript is the right one backwards, which has as many phones and the same ones."""
    backwards = [label for label in reversed(phones.labels) if is_speech(label)]
    wrong = aligner.search(as_phones(backwards), frames).alignment
    return right_misfit > _NEARLY_AS_BAD * confidence.utterance_misfit(wrong.tier("phone"), misfit.of(frames, wrong))


def _with_confidences(alignment: Alignment, misfits: Floats) -> Alignment:
    """A word's misfit is the mean over its frames. Spoken noise stands for what is unknown, so it gets none."""
    phones, words = alignment.tier("phone"), alignment.words
    misfits = np.where([label == SPOKEN_NOISE for label in phones.labels], 1e3, misfits)
    if words is not None:
        edges = np.append(phones.starts, phones.ends[-1])
        totals = np.append(0, np.cumsum(misfits * np.diff(edges)))
        sums = np.interp(words.ends, edges, totals) - np.interp(words.starts, edges, totals)
        words = replace(words, confidences=confidence.confidence_of(sums / (words.ends - words.starts)))
    return replace(alignment, phones=replace(phones, confidences=confidence.confidence_of(misfits)), words=words)


class Verdict(NamedTuple):
    """An utterance, or a piece of a long one, with its times in the recording. `confidence` may be unmeasured."""

    utterance: str
    recording: str
    start: float
    end: float
    confidence: float | None
    doubtful: bool


@dataclass
class Verdicts:
    """Gathers the measures as alignments pass, since doubt is judged against all the others."""

    model: AcousticModel
    confidences: bool
    _measures: dict[str, float] = field(default_factory=dict)
    _mismatches: set[str] = field(default_factory=set)
    _places: dict[str, tuple[str, float, float]] = field(default_factory=dict)

    def noting(self, results: Iterable[tuple[Utterance, Appraised]]) -> Iterator[tuple[Utterance, Alignment]]:
        for utterance, (alignment, measure, mismatch, faults) in results:
            if faults:
                logger.warning("%s differs from its transcript: %s", utterance.id, some(faults, 20))
            if mismatch or faults:
                self._mismatches.add(utterance.id)
            if measure is not None:
                end = utterance.start + float(alignment.tier("phone").ends[-1])
                self._measures[utterance.id] = measure
                self._places[utterance.id] = (utterance.recording or utterance.id, utterance.start, end)
            yield utterance, alignment

    def worst_first(self) -> list[Verdict]:
        excesses = (
            confidence.excess(self._measures, self.model)
            if self.confidences
            else confidence.excess_surprise(self._measures)
        )
        doubtful = self._mismatches | {key for key, excess in excesses.items() if excess >= 1}
        ranked = sorted(self._measures, key=self._measures.__getitem__, reverse=True)
        sure = confidence.confidence_of(np.array([self._measures[key] for key in ranked])).tolist()
        return [
            Verdict(key, *self._places[key], value if self.confidences else None, key in doubtful)
            for key, value in zip(ranked, sure, strict=True)
        ]
