"""Measuring a decoder on transcribed speech, and choosing its weight and penalty."""

from collections.abc import Sequence

from xlingual.accuracy import Errors, count_errors, without_silence
from xlingual.arrays import Frames
from xlingual.corpus import Utterance, transcript_of
from xlingual.lexicon import Lexicon, first_pronunciations
from xlingual.recognition import Decoder, Weighting
from xlingual.speech import Speech

DEFAULT_WEIGHTING = Weighting(6.0, 2.0)
_STEPS = ((1, 0), (-1, 0), (0, 2), (0, -2), (1, 2), (-1, -2))  # a higher weight wants a milder penalty


def reference_phones(utterance: Utterance, lexicon: Lexicon | None) -> list[str]:
    """The transcript in its first pronunciations, without silence or unknown words."""
    return without_silence(first_pronunciations(transcript_of(utterance, lexicon)))


def evaluate(decoder: Decoder, speech: Speech, weightings: Sequence[Weighting], label: str = "") -> list[Errors]:
    lexicon = speech.corpus.lexicon

    def measure(utterance: Utterance, frames: Frames) -> list[Errors]:
        reference = reference_phones(utterance, lexicon)
        heard = (without_silence(found.tier("phone").labels) for found in decoder.each(frames, weightings))
        return [count_errors(reference, hypothesis) for hypothesis in heard]

    rows = [errors for _, errors in speech.map(measure, label)]
    return [sum(column, Errors()) for column in zip(*rows, strict=True)]


def tune(decoder: Decoder, speech: Speech, start: Weighting = DEFAULT_WEIGHTING) -> tuple[Weighting, Errors]:
    """Climb to the most accurate weighting, in long steps and then in short ones."""
    tried: dict[Weighting, Errors] = {}
    best = start
    for stride in (2.0, 1.0):
        while True:
            near = [Weighting(best.weight + stride * w, best.penalty + stride * p) for w, p in _STEPS]
            if fresh := [w for w in (best, *near) if w not in tried and w.weight >= 0]:
                tried.update(zip(fresh, evaluate(decoder, speech, fresh, "tuning"), strict=True))
            top = max(tried, key=lambda weighting: tried[weighting].accuracy)
            if tried[top].accuracy <= tried[best].accuracy:
                break
            best = top
    return best, tried[best]
