"""Measuring a decoder on transcribed speech, and choosing its weight and penalty."""

from collections.abc import Sequence
from functools import partial

from xlingual.base.arrays import Frames
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.corpus.utterances import transcript_of
from xlingual.lang.accuracy import Errors, count_errors, without_silence
from xlingual.lang.lexicon import Lexicon, first_pronunciations
from xlingual.recognition import Decoder, Weighting
from xlingual.recognition.search import Evidence

DEFAULT_WEIGHTING = Weighting(6.0, 2.0)
_STEPS = ((1, 0), (-1, 0), (0, 2), (0, -2), (1, 2), (-1, -2))  # a higher weight wants a milder penalty
_KEPT_BYTES = 256 << 20
_NARROWING = 0.8  # of the beam: it halves the time, and changes about one phone in 300


def reference_phones(utterance: Utterance, lexicon: Lexicon | None) -> list[str]:
    """The transcript in its first pronunciations, without silence or unknown words."""
    return without_silence(first_pronunciations(transcript_of(utterance, lexicon)))


class _Trials:
    """Decodes the same speech again and again, keeping as many of its scores as fit in _KEPT_BYTES."""

    def __init__(self, decoder: Decoder, lexicon: Lexicon | None):
        self.decoder, self.lexicon = decoder, lexicon
        self.kept: dict[str, Evidence] = {}
        self.room = _KEPT_BYTES

    def __call__(self, weightings: Sequence[Weighting], utterance: Utterance, frames: Frames) -> list[Errors]:
        reference = reference_phones(utterance, self.lexicon)
        if (evidence := self.kept.get(utterance.id)) is None:
            evidence = self.decoder.evidence(frames)
            if (size := evidence.table.nbytes + evidence.frames.nbytes) <= self.room:
                self.room -= size
                self.kept[utterance.id] = evidence
        heard = (self.decoder.phones(evidence, weighting, _NARROWING * weighting.beam) for weighting in weightings)
        return [count_errors(reference, without_silence(phones)) for phones in heard]


def tune(decoder: Decoder, speech: Speech, start: Weighting = DEFAULT_WEIGHTING) -> tuple[Weighting, Errors]:
    """Climb to the most accurate weighting, in long steps and then in short ones."""
    trials = _Trials(decoder, speech.corpus.lexicon)
    tried: dict[Weighting, Errors] = {}
    best = start
    for stride in (2.0, 1.0):
        while True:
            near = [Weighting(best.weight + stride * w, best.penalty + stride * p) for w, p in _STEPS]
            if fresh := [w for w in (best, *near) if w not in tried and w.weight >= 0]:
                for _, found in speech.map(partial(trials, fresh), "tuning"):
                    tried |= {w: tried.get(w, Errors()) + errors for w, errors in zip(fresh, found, strict=True)}
            top = max(tried, key=lambda weighting: tried[weighting].accuracy)
            if tried[top].accuracy <= tried[best].accuracy:
                break
            best = top
    return best, tried[best]
