"""Alignment for people to read: with fine boundaries, a confidence for each phone, and the doubtful ones found."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from xlingual.aligner import confidence
from xlingual.aligner.boundaries import refined
from xlingual.aligner.forced import Aligner
from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames
from xlingual.corpus import Utterance
from xlingual.corpus.utterances import transcript_of
from xlingual.lang.phones import SPOKEN_NOISE, is_speech
from xlingual.model import AcousticModel
from xlingual.recognition.paths import read_path
from xlingual.recognition.search import Evidence, best_path

_FEWEST_PHONES = 10
_NEARLY_AS_BAD = 0.8  # 97 in 100 right transcripts of hard speech stay below it


class Appraised(NamedTuple):
    """`measure` is the utterance's misfit, or without confidences its surprise; None if it has no speech.

    It is a `mismatch` if its transcript was checked against a wrong one, and fits hardly better.
    """

    alignment: Alignment
    measure: float | None
    mismatch: bool = False


class Appraiser:
    """With `alone`, each utterance is judged by itself, for when there are too few to judge by one another."""

    def __init__(self, aligner: Aligner, *, confidences: bool, refine: bool, alone: bool = False):
        self.aligner, self.refine = aligner, refine
        self.misfit = confidence.Misfit(aligner.model) if confidences else None
        self.control = (self.misfit or confidence.Misfit(aligner.model)) if alone else None

    def __call__(self, utterance: Utterance, frames: Frames) -> Appraised:
        aligner, clock = self.aligner, self.aligner.model.front_end.clock
        if self.refine:
            graph = aligner.graph(utterance)
            path = best_path(graph.arcs(), Evidence.on_demand(aligner.scorer, frames), aligner.beam)
            words = transcript_of(utterance, aligner.lexicon) if aligner.lexicon else None
            alignment = read_path(aligner.model, graph, path, words)
        else:
            alignment = aligner(utterance, frames)
        phones = alignment.tier("phone")
        if self.misfit:
            misfits = self.misfit(frames, phones, confidence.frame_counts(phones, clock, len(frames)))
            measure = confidence.utterance_misfit(phones, misfits) if any(map(is_speech, phones.labels)) else None
            alignment = _with_confidences(alignment, misfits)
        else:
            measure = confidence.surprise(phones, clock)
        mismatch = self.control is not None and _mismatches(aligner, self.control, utterance, frames, phones)
        if self.refine:
            states = graph.states[path.nodes]
            firsts = clock.frames(alignment.tier("state").starts)
            alignment = refined(alignment, states[states >= 0][firsts], aligner.scorer, frames)
        return Appraised(alignment, measure, mismatch)


def _mismatches(
    aligner: Aligner, misfit: confidence.Misfit, utterance: Utterance, frames: Frames, phones: Tier
) -> bool:
    """The wrong transcript is the right one backwards, which has as many phones and the same ones."""
    said = [label for label in phones.labels if is_speech(label)]
    if len(said) < _FEWEST_PHONES:
        return False
    wrong = Aligner(aligner.model)(replace(utterance, words=tuple(reversed(said))), frames).tier("phone")
    clock = aligner.model.front_end.clock
    right_misfit, wrong_misfit = (
        confidence.utterance_misfit(tier, misfit(frames, tier, confidence.frame_counts(tier, clock, len(frames))))
        for tier in (phones, wrong)
    )
    return right_misfit > _NEARLY_AS_BAD * wrong_misfit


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
        for utterance, (alignment, measure, mismatch) in results:
            if mismatch:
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
