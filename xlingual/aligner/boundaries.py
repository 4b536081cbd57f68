"""Boundaries finer than a frame: each at its mean over all the likely paths, not where the single best path puts it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames, Ints32, offsets_of
from xlingual.graph.compiling import NO_STATE, Arcs
from xlingual.graph.network import END, START
from xlingual.recognition.search import Evidence, posteriors
from xlingual.scorer import Scorer

SCALE = 0.15  # of the log-likelihoods, since neighbouring frames say much the same
_BEAM = 35.0
_STRETCH = 1500  # states between two boundaries that stay put, or small errors in durations would add up


def refined(alignment: Alignment, states: Ints32, scorer: Scorer, frames: Frames) -> Alignment:
    """`states` has the model's state for each row of the alignment's state tier."""
    tier, clock = alignment.tier("state"), alignment.clock
    assert clock is not None
    edges = [*clock.frames(tier.starts)[::_STRETCH].tolist(), len(frames)]
    stretches = zip(range(0, len(states), _STRETCH), pairwise(edges), strict=True)
    stays = np.concatenate([_stays(states[row : row + _STRETCH], scorer, frames[a:b]) for row, (a, b) in stretches])
    old, new = np.append(tier.starts, tier.ends[-1]), np.append(0, np.cumsum(stays + 1) * clock.shift + clock.offset)
    new[-1] = old[-1]

    def moved(times: Floats) -> Floats:
        return np.interp(times, old, new)

    def retimed(own: Tier | None) -> Tier | None:
        return own and replace(own, starts=moved(own.starts), ends=moved(own.ends))

    return Alignment(retimed(alignment.phones), retimed(alignment.words), retimed(tier), clock)


def _stays(states: Ints32, scorer: Scorer, frames: Frames) -> Floats:
    """How often each state is expected to loop."""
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
