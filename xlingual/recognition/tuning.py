"""Measuring a decoder on transcribed speech, and choosing its weight and penalty.

One full search finds the few states that are plausible at each frame. Other weightings are tried among those alone.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats32, Frames, Ints32
from xlingual.base.workers import parallel_map
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.corpus.utterances import transcript_of
from xlingual.lang.accuracy import Errors, count_errors, without_silence
from xlingual.lang.lexicon import Lexicon, first_pronunciations
from xlingual.recognition.decoder import Recogniser, Weighting
from xlingual.recognition.search import Evidence

DEFAULT_WEIGHTING = Weighting(6.0, 2.0)
_STEPS = ((1, 0), (-1, 0), (0, 2), (0, -2), (1, 2), (-1, -2))  # a higher weight wants a milder penalty
_TRUSTED_STRIDES = 4  # from the weighting of a full search. Further away, that is made again
_FIRST_SECONDS = 60.0
_FIRST_PARTS = 4  # the speech must be so many times longer for that first look to pay
_IMPLAUSIBLE = 1000.0  # below the least of the plausible scores

Hear = Callable[[Utterance, Frames], tuple[Recogniser, Frames]]
Compare = Callable[[Utterance, Sequence[str]], Errors]


def reference_phones(utterance: Utterance, lexicon: Lexicon | None) -> list[str]:
    """The transcript in its first pronunciations, without silence or unknown words."""
    return without_silence(first_pronunciations(transcript_of(utterance, lexicon)))


def phone_errors(lexicon: Lexicon | None, utterance: Utterance, phones: Sequence[str]) -> Errors:
    return count_errors(reference_phones(utterance, lexicon), without_silence(phones))


class _Plausible(NamedTuple):
    """The `scores` of some `states` at some `frames` of one utterance, and the `decoder` to search them with."""

    decoder: Recogniser
    frames: Ints32
    states: Ints32
    scores: Floats32

    def evidence(self, state_count: int) -> Evidence:
        table = np.full((self.frames.max() + 1, state_count), self.scores.min() - _IMPLAUSIBLE, np.float32)
        table[self.frames, self.states] = self.scores
        return Evidence(table)


def _plausible(hear: Hear, compare: Compare, weighting: Weighting, utterance: Utterance, frames: Frames) -> _Plausible:
    compare(utterance, [])  # one without a transcript is skipped
    decoder, frames = hear(utterance, frames)
    table = decoder.scorer(frames)
    decoder, times, states = decoder.plausible(Evidence(table), weighting)
    return _Plausible(decoder, times, states, table[times, states])


def tune(
    decoder: Recogniser,
    speech: Speech,
    start: Weighting = DEFAULT_WEIGHTING,
    hear: Hear | None = None,
    compare: Compare | None = None,
) -> tuple[Weighting, Errors]:
    """Climb to the most accurate weighting, in long steps and then in short ones.

    `hear` gives the decoder and the frames for each utterance. By default phones are compared.
    """
    hear = hear or (lambda _, frames: (decoder, frames))
    compare = compare or partial(phone_errors, speech.corpus.lexicon)

    def measure(weightings: Sequence[Weighting], task: tuple[Utterance, _Plausible]) -> list[Errors]:
        utterance, plausible = task
        evidence = plausible.evidence(decoder.model.state_count)
        heard = [tuple(plausible.decoder.labels(evidence, weighting)) for weighting in weightings]
        errors = {labels: compare(utterance, labels) for labels in set(heard)}
        return [errors[labels] for labels in heard]

    def climbed(part: Speech, anchor: Weighting) -> tuple[Weighting, Errors]:
        tasks = list(part.map(partial(_plausible, hear, compare, anchor), "tuning"))
        return _climb(anchor, decoder.stride, partial(_totals, measure, tasks))

    best = start
    few = speech.corpus.subset(u for u in speech.corpus.utterances if u.words).sample(_FIRST_SECONDS)
    if 0 < _FIRST_PARTS * len(few) <= len(speech.corpus):
        # A little speech finds the neighbourhood, so that all of it is seldom searched twice.
        best, _ = climbed(speech.subset(few), best)
    anchors: list[Weighting] = []
    while not any(_strides(best, anchor) <= _TRUSTED_STRIDES * decoder.stride for anchor in anchors):
        anchors.append(best)
        best, errors = climbed(speech, best)
    return best, errors


def _strides(first: Weighting, second: Weighting) -> float:
    return max(abs(first.weight - second.weight), abs(first.penalty - second.penalty) / 2)


def _totals(
    measure: Callable[[Sequence[Weighting], tuple[Utterance, _Plausible]], list[Errors]],
    tasks: Sequence[tuple[Utterance, _Plausible]],
    weightings: Sequence[Weighting],
) -> list[Errors]:
    results = parallel_map(partial(measure, weightings), tasks, local=True)
    return [sum(column, Errors()) for column in zip(*results, strict=True)]


def _climb(
    best: Weighting, unit: float, measure: Callable[[Sequence[Weighting]], list[Errors]]
) -> tuple[Weighting, Errors]:
    tried: dict[Weighting, Errors] = {}
    for stride in (2 * unit, unit):
        while True:
            near = [Weighting(best.weight + stride * w, best.penalty + stride * p) for w, p in _STEPS]
            if fresh := [weighting for weighting in (best, *near) if weighting not in tried and weighting.weight >= 0]:
                tried |= zip(fresh, measure(fresh), strict=True)
            top = max(tried, key=lambda weighting: tried[weighting].accuracy)
            if tried[top].accuracy <= tried[best].accuracy:
                break
            best = top
    return best, tried[best]
