"""Following a long transcript through its recording, roughly, even where the two part company.

Time goes in *steps* of about 40 ms and a phone is one state, which makes an hour a small search. The evidence is a
table with a row a step and a column a phone, each row less its greatest value. Column 0 is silence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from xlingual.base.arrays import Bools, Floats, Floats32, Frames, Ints, offsets_of, rows_of, sum_rows
from xlingual.graph.compiling import NO_STATE, Arcs
from xlingual.graph.network import END, PAUSE_PROBABILITY, START, WORD_PAUSE_PROBABILITY
from xlingual.recognition.search import Evidence, best_path, posteriors

STEP = 0.04  # seconds
SILENT = 0
ASTRAY = -1  # in place of a column, where the speech is not that of the transcript

_PAUSE_ENDS = 0.08  # the probability at each step
_WORST_STEP = 25.0
_TRIAL_STEPS = 1500
# Evidence is scaled so that a wrong transcript loses this much at a step of speech. The costs below are on that scale.
_WRONG = 2.0
_STRAYING = 1.7  # at each step: less than a wrong transcript loses, and more than the right one does
_LEAVING = 30.0
_LEAPS = ((1, 0.6), (8, 3.0), (64, 16.0))  # in phones, with their costs
_BEAM = 100.0

_LEARNING_SCALES = np.geomspace(0.15, 0.6, 40)  # quicker or sharper passes lost their place in hard speech
_LEARNING_BEAM = 20.0
_MEAN_STEPS, _COVARIANCE_STEPS = 5.0, 100.0  # what the start is worth


@dataclass(frozen=True, eq=False)
class Script:
    """The columns of a transcript's phones. Word w has those from `offsets[w]` to `offsets[w + 1]`, at least one."""

    phones: Ints
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def words(self, first: int, end: int) -> Script:
        offsets = self.offsets[first : end + 1]
        return Script(self.phones[offsets[0] : offsets[-1]], offsets - offsets[0])

    def backwards(self) -> Script:
        return Script(self.phones[::-1], self.offsets[-1] - self.offsets[::-1])

    def opening(self, share: float) -> Script:
        """The words that hold the first `share` of the phones."""
        return self.words(0, max(int(np.searchsorted(self.offsets, share * len(self.phones))), 1))


class Track(NamedTuple):
    """For each step, its column; and its word, or outside one the word that comes next."""

    columns: Ints
    words: Ints
    in_word: Bools


def _arcs(script: Script, spoken_steps: int, stray_column: int | None = None) -> Arcs:
    """After START and END the nodes are the phones, a pause at each gap between words, and a stray at each gap."""
    count, gaps = len(script.phones), len(script) + 1
    phones, pauses = 2 + np.arange(count), 2 + count + np.arange(gaps)
    before = np.append(START, phones[script.offsets[1:] - 1])
    after = np.append(phones[script.offsets[:-1]], END)
    go = float(np.clip(count / max(spoken_steps, 1), 0.1, 0.8))
    pause = WORD_PAUSE_PROBABILITY if count > 2 * len(script) else PAUSE_PROBABILITY / 2
    inner = np.delete(phones, script.offsets[1:] - 1)
    arcs: list[tuple[Ints, Ints, ArrayLike]] = [
        (phones, phones, np.log1p(-go)),
        (inner, inner + 1, np.log(go)),
        (before, after, np.log(go * (1 - pause))),
        (before, pauses, np.log(go * pause)),
        (pauses, pauses, np.log1p(-_PAUSE_ENDS)),
        (pauses, after, np.log(_PAUSE_ENDS)),
    ]
    states = [np.full(2, NO_STATE), script.phones, np.full(gaps, SILENT)]
    if stray_column is not None:
        strays = pauses + gaps
        states.append(np.full(gaps, stray_column))
        arcs += [(before, strays, -_LEAVING), (strays, strays, 0.0), (strays, after, 0.0)]
        for reach, cost in _LEAPS:
            landing = np.minimum(np.searchsorted(script.offsets, script.offsets[:-1] + reach), gaps - 1)
            arcs.append((strays[:-1], strays[landing], -cost / reach * (script.offsets[landing] - script.offsets[:-1])))
    origins, targets, weights = (np.concatenate(c) for c in zip(*(np.broadcast_arrays(*a) for a in arcs), strict=True))
    order, nodes = np.argsort(origins, kind="stable"), np.concatenate(states).astype(np.int32)
    offsets = offsets_of(np.bincount(origins, minlength=len(nodes))).astype(np.int32)
    return Arcs(nodes, offsets, targets[order].astype(np.int32), weights[order].astype(np.float32))


def follow(script: Script, table: Floats32) -> Track:
    """The best path, which may pass over speech that has no words and words that have no speech."""
    table = np.maximum(table, -_WORST_STEP)
    table *= np.float32(_WRONG / _wrong_loss(script, table))
    spoken = int(np.count_nonzero(table[:, SILENT] < -_STRAYING))
    table = np.column_stack([table, np.maximum(table[:, SILENT], np.float32(-_STRAYING))])
    track = _track(script, _arcs(script, spoken, table.shape[1] - 1), table)
    found = np.diff(script.offsets)[np.unique(track.words[track.in_word])].sum()
    if 2 * found < len(script.phones) < len(table):  # the evidence is too weak to overrule the transcript
        return _track(script, _arcs(script, spoken), table)
    return track


def _track(script: Script, arcs: Arcs, table: Floats32) -> Track:
    nodes = best_path(arcs, Evidence(table), _BEAM).nodes[1:-1].astype(np.int64)
    gaps = np.arange(len(script) + 1)
    columns = np.concatenate([script.phones, np.full(len(gaps), SILENT), np.full(len(gaps), ASTRAY)])[nodes - 2]
    columns[(columns == ASTRAY) & (table[:, SILENT] >= -_STRAYING)] = SILENT
    words = np.concatenate([rows_of(script.offsets), gaps, gaps])[nodes - 2]
    return Track(columns, words, nodes - 2 < len(script.phones))


def _wrong_loss(script: Script, table: Floats32) -> float:
    """What a step of speech loses under a wrong transcript: the right one, backwards, at the pace that suits it."""
    speech = table[table[:, SILENT] < -2]
    sample = np.ascontiguousarray(speech[len(speech) // 3 :][:_TRIAL_STEPS])
    wrong = script.backwards().opening(len(sample) / max(len(speech), 1.5 * len(script.phones)))
    if len(wrong.phones) >= len(sample):
        return _WRONG
    arcs = _arcs(wrong, len(sample))
    columns = arcs.states[best_path(arcs, Evidence(sample)).nodes[1:-1]]
    return max(-float(sample[np.arange(len(sample)), columns].mean()), 0.1)


@dataclass(frozen=True, eq=False)
class Sketch:
    """A mean for each phone and one covariance: so few parameters that they can be learnt with no alignment."""

    means: Floats
    covariance: Floats

    @cached_property
    def _linear(self) -> tuple[Floats32, Floats32]:
        slopes = np.linalg.solve(self.covariance, self.means.T)
        return slopes.astype(np.float32), (-0.5 * (self.means.T * slopes).sum(axis=0)).astype(np.float32)

    def __call__(self, steps: Frames) -> Floats32:
        table = steps @ self._linear[0] + self._linear[1]
        return table - table.max(axis=1, keepdims=True)

    def fitted(self, steps: Frames, counts: Floats, sums: Floats) -> Sketch:
        """With this one as the prior. `counts` and `sums` share out `steps` among the phones."""
        means = (sums + _MEAN_STEPS * self.means) / (counts + _MEAN_STEPS)[:, None]
        exact, cross = steps.astype(np.float64), means.T @ sums
        scatter = exact.T @ exact - cross - cross.T + (means.T * counts) @ means
        return Sketch(means, (scatter + _COVARIANCE_STEPS * self.covariance) / (len(steps) + _COVARIANCE_STEPS))

    def labelled(self, steps: Frames, columns: Ints) -> Sketch:
        steps, columns, size = steps[columns != ASTRAY], columns[columns != ASTRAY], len(self.means)
        return self.fitted(steps, np.bincount(columns, minlength=size).astype(float), sum_rows(steps, columns, size))


def is_quiet(loudness: Floats32) -> Ints:
    floor, peak = np.quantile(loudness, [0.03, 0.9])
    return (loudness <= floor + 0.25 * (peak - floor)).astype(np.int64)


def learn_sketch(examples: Sequence[tuple[Script, Frames, Ints]], columns: int) -> Sketch:
    """EM over whole recordings, each with its quiet steps. At first all that is known is that silence is quiet."""
    steps, quiet = np.concatenate([e[1] for e in examples]), np.concatenate([e[2] for e in examples])
    centres = sum_rows(steps, quiet, 2) / np.maximum(np.bincount(quiet, minlength=2), 1)[:, None]
    covariance = np.cov((steps - centres[quiet]).T) + 1e-3 * np.eye(steps.shape[1])
    sketch = start = Sketch(centres[(np.arange(columns) == SILENT).astype(int)], covariance)
    graphs = [_arcs(script, len(own) - int(own.sum())) for script, _, own in examples]
    for scale in _LEARNING_SCALES:
        counts, sums = np.zeros(columns), np.zeros_like(start.means)
        for arcs, (_, own, _) in zip(graphs, examples, strict=True):
            occupation = posteriors(arcs, Evidence(sketch(own)), _LEARNING_BEAM, scale).occupation
            occupied = np.zeros((len(own), columns), np.float32)
            occupied[occupation.frames, occupation.states] = occupation.weights
            counts += occupied.sum(axis=0)
            sums += occupied.T @ own
        sketch = start.fitted(steps, counts, sums)
    return sketch
