"""Choosing the stages of a model on speech that it was not fitted to.

The measure is the log probability of the right phone for each held-out segment, among all phones in the same
context and with the same boundaries. It follows recognition accuracy, at a fraction of its noise and cost.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Bools, Floats, Ints
from xlingual.base.workers import parallel_map
from xlingual.lang.accuracy import Errors, count_errors
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import is_speech
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.recognition import Decoder
from xlingual.recognition.decoder import speech_phones
from xlingual.recognition.defaults import default_weighting
from xlingual.scorer import Scorer
from xlingual.training.aligned_frames import Labelled
from xlingual.transfer.result import Choice
from xlingual.transfer.systems import System

Stage = Callable[[System], System]

FOLDS = 6
HELD_OUT_FRAMES = 9000  # folds are added until they hold this many, so little speech is used over and over
_MOST_HELD_OUT = 30_000
_AMPLE_FRAMES = 30_000
_BLOCK = 1 << 11
_HOPELESS = -6.0  # a phone that is plainly lost, often to a bad boundary, must not outweigh the others
_TEMPERATURES = np.geomspace(0.05, 1.0, 14)


def split(parts: Sequence[Labelled]) -> list[tuple[list[int], list[int]]]:
    """For each fold, the utterances to fit on and those to hold out."""
    sizes = np.array([len(part) for part in parts])
    stride = max(min(FOLDS, len(parts)), int(sizes.sum() // _MOST_HELD_OUT))
    folds: list[tuple[list[int], list[int]]] = []
    held = 0
    while len(parts) > 1 and len(folds) < stride and held < HELD_OUT_FRAMES:
        chosen = list(range(len(folds), len(parts), stride))
        folds.append(([index for index in range(len(parts)) if index % stride != len(folds)], chosen))
        held += sizes[chosen].sum()
    return folds


def _segment_scores(system: System, held: Labelled) -> Floats:
    """(segments, phones), tempered by the length of each segment since its frames are not independent."""
    scorer, phones = Scorer(system.model), system.monophones.state_count // STATES_PER_PHONE
    segments = np.cumsum(held.onsets) - 1

    def summed(first: int) -> tuple[Ints, Floats]:
        """The segments that a block touches, and its part of their scores."""
        part, rows = held[first : first + _BLOCK], segments[first : first + _BLOCK]
        states = part.states[:, None] % STATES_PER_PHONE + STATES_PER_PHONE * np.arange(phones)
        if system.tying:
            states = system.tying.leaves[states, part.lefts[:, None], part.rights[:, None]]
        frames = np.take_along_axis(scorer(system.features(part.frames)), states, axis=1)
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        return rows[starts], np.add.reduceat(frames, starts, dtype=np.float64)

    scores = np.zeros((segments[-1] + 1, phones))
    for rows, sums in parallel_map(summed, range(0, len(held), _BLOCK), local=True):
        scores[rows] += sums
    return scores / np.sqrt(np.bincount(segments))[:, None]


@dataclass(frozen=True, eq=False)
class Trial:
    """One recipe, fitted once for each fold."""

    systems: Sequence[System]
    held: Sequence[Labelled]
    speech_phones: Bools

    def then(self, stage: Stage) -> Trial:
        return replace(self, systems=list(parallel_map(stage, self.systems, local=True)))

    @cached_property
    def outcome(self) -> tuple[Floats, float]:
        """The log probability of each held-out phone, and the percentage of them that come out on top."""
        pairs = list(zip(self.systems, self.held, strict=True))
        scores = np.vstack(list(parallel_map(lambda pair: _segment_scores(*pair), pairs, local=True)))
        said = np.concatenate([held.states[held.onsets] // STATES_PER_PHONE for held in self.held])
        trusted = np.concatenate([held.weights[held.onsets] for held in self.held]) > 0.5
        counted = trusted & self.speech_phones[said]
        scores, said = scores[counted], said[counted]
        if not len(said):
            return np.zeros(1), float("nan")
        scores -= scores.max(axis=1, keepdims=True)
        prior = np.log(np.bincount(said, minlength=scores.shape[1]) + 1.0)
        best, accuracy = np.full(1, -np.inf), 0.0
        for temperature in _TEMPERATURES:
            tempered = temperature * scores + prior
            logs = tempered[np.arange(len(said)), said] - np.log(np.exp(tempered).sum(axis=1))
            logs = np.maximum(logs, _HOPELESS)
            if logs.mean() > best.mean():
                best, accuracy = logs, 100 * float(np.mean(tempered.argmax(axis=1) == said))
        return best, accuracy

    def against(self, earlier: Trial, stage: str, demand: float) -> Choice:
        """Keep the stage if its gain exceeds `demand` standard errors, which is negative for one that seldom hurts."""
        gains = self.outcome[0] - earlier.outcome[0]
        error = float(gains.std() / np.sqrt(len(gains)))
        return Choice(stage, float(gains.mean()), error, self.outcome[1], bool(gains.mean() > demand * error))


class Option(NamedTuple):
    """A stage to try. A `larger` one replaces the one before, and needs ample speech."""

    name: str
    stage: Stage
    demand: float  # see Trial.against
    larger: bool = False


def choose(
    first: Callable[[Labelled], System], options: Iterable[Option], parts: Sequence[Labelled], phones: Sequence[str]
) -> tuple[list[Stage], list[Choice], float | None, Trial | None]:
    """Try the options in turn, on top of those already kept. `parts` has one for each utterance.

    Also gives the accuracy with which the monophones recognise the held-out speech, and the systems of the folds.
    """
    if not (folds := split(parts)):
        return [], [], None, None
    trial = Trial(
        list(parallel_map(lambda fold: first(Labelled.join([parts[i] for i in fold[0]])), folds, local=True)),
        [Labelled.join([parts[i] for i in held]) for _, held in folds],
        np.array([is_speech(phone) for phone in phones]),
    )
    ample = sum(map(len, parts)) >= _AMPLE_FRAMES
    stages: list[Stage] = []
    choices = [Choice("monophones", 0.0, 0.0, trial.outcome[1], True)]
    for name, stage, demand, larger in options:
        if larger and not (choices[-1].kept and ample):
            continue
        candidate = trial.then(stage)
        if (choice := candidate.against(trial, name, demand)).kept:
            if larger:
                stages.pop()
                choices[-1] = choices[-1]._replace(kept=False)
            trial = candidate
            stages.append(stage)
        choices.append(choice)
        del candidate  # its copy of the frames must not outlive its trial
    errors = Errors()
    for system, (fitted, held) in zip(trial.systems, folds, strict=True):
        errors += recognition_errors(system, phones, [parts[i] for i in fitted], [parts[i] for i in held])
    return stages, choices, errors.accuracy, trial


def recognition_errors(
    system: System, phones: Sequence[str], fitted: Sequence[Labelled], held: Sequence[Labelled]
) -> Errors:
    """Those of the monophones on `held`, under a bigram of what they were `fitted` to."""
    model = system.monophones
    decoder = Decoder.with_bigram(model, Bigram.estimate(speech_phones(model), (part.said(phones) for part in fitted)))
    errors = Errors()
    for part in held:
        heard = decoder.labels(decoder.evidence(system.features(part.frames)), default_weighting(model))
        errors += count_errors(list(filter(is_speech, part.said(phones))), list(filter(is_speech, heard)))
    return errors
