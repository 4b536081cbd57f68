"""Boundaries finer than a frame: each at its mean over all the likely paths, not where the single best path puts it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames, Ints32, offsets_of
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.graph.compiling import NO_STATE, Arcs
from xlingual.graph.network import END, START
from xlingual.lang.phones import SILENCE, SPOKEN_NOISE
from xlingual.model import AcousticModel
from xlingual.recognition.search import Evidence, posteriors
from xlingual.scorer import Scorer

SCALE = 0.15  # of the log-likelihoods, since neighbouring frames say much the same
_BEAM = 35.0
_STRETCH = 1500  # states between two boundaries that stay put, or small errors in durations would add up


def refined(alignment: Alignment, states: Ints32, scorer: Scorer, frames: Frames) -> Alignment:
    """`states` has the scorer's state for each row of the alignment's state tier."""
    tier, clock = alignment.tier("state"), alignment.clock
    assert clock is not None
    firsts = clock.frames(tier.starts)
    # Nothing is known of how spoken noise sounds, so it keeps the frames that the search gave it.
    noises = np.flatnonzero([label == SPOKEN_NOISE for label in tier.labels])
    rows = sorted({*range(0, len(states), _STRETCH), *noises.tolist(), *(noises + 1).tolist(), len(states)})
    edges = np.append(firsts, len(frames))
    stays = [_stays(states[a:b], scorer, frames[edges[a] : edges[b]]) for a, b in pairwise(rows)]
    old = np.append(tier.starts, tier.ends[-1])
    new = np.append(0, np.cumsum(np.concatenate(stays) + 1) * clock.shift + clock.offset)
    new[-1] = old[-1]
    return warped(alignment, old, new)


def warped(alignment: Alignment, old: Floats, new: Floats) -> Alignment:
    """With each `old` time at its `new` one, and those between in proportion. Labels left with no time are dropped."""

    def moved(tier: Tier | None) -> Tier | None:
        if tier is None:
            return None
        tier = replace(tier, starts=np.interp(tier.starts, old, new), ends=np.interp(tier.ends, old, new))
        lasting = tier.ends > tier.starts
        return tier if lasting.all() else tier.select(np.flatnonzero(lasting))

    return Alignment(moved(alignment.phones), moved(alignment.words), moved(alignment.states), alignment.clock)


class Placer:
    """Refines boundaries with other monophones than found them, on `speech` in those monophones' features."""

    def __init__(self, model: AcousticModel, speech: Speech):
        self.model, self.speech = model, speech
        self._scorer = Scorer(model)

    def __call__(self, utterance: Utterance, alignment: Alignment) -> Alignment:
        tier, model = alignment.tier("state"), self.model
        assert tier.numbers is not None
        hmms = {label: model.hmm(model.spelling(label) or SILENCE).states for label in set(tier.labels)}
        states = [hmms[label][min(n, len(hmms[label])) - 1] for label, n in zip(tier.labels, tier.numbers, strict=True)]
        return refined(alignment, np.array(states, np.int32), self._scorer, self.speech.frames(utterance))


def _stays(states: Ints32, scorer: Scorer, frames: Frames) -> Floats:
    """How often each state is expected to loop."""
    if len(states) == 1:
        return np.array([len(frames) - 1.0])
    counts = posteriors(_chain(states), Evidence.on_demand(scorer, frames), _BEAM, SCALE).arc_counts
    return counts[1::2] / counts[2::2]  # each is left exactly once, so this cancels the rounding of a long pass


def _chain(states: Ints32) -> Arcs:
    """The states in turn. After the arc from START, each has its loop and then its way on."""
    nodes = max(START, END) + 1 + np.arange(len(states))
    targets = np.append(nodes[0], np.column_stack([nodes, np.append(nodes[1:], END)])).astype(np.int32)
    offsets = offsets_of([1, 0, *[2] * len(states)]).astype(np.int32)
    return Arcs(
        np.append([NO_STATE] * 2, states).astype(np.int32), offsets, targets, np.zeros(len(targets), np.float32)
    )
