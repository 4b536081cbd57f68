"""Other ways to cut a recognition into phones, and the search for the best of them.

Pauses, noises and phones that are not open to change keep their times. Between them, any stretch that the scorer
might take for a whole phone is an arc.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np

from xlingual.alignment import Tier
from xlingual.base.arrays import Bools, Floats, Frames, Ints, ranges
from xlingual.base.compiled import compiled
from xlingual.gpdm.calibration import Calibrated
from xlingual.gpdm.labelling import Scored, posteriors_of
from xlingual.gpdm.network import MAX_SPAN
from xlingual.gpdm.segments import SHORT, class_of, columns_of
from xlingual.plugins import SegmentScorer

_STEP = 2  # frames between the boundaries that are tried
_LEAST_ODDS = -3.0  # log odds of being a whole phone, below which a stretch is dropped


@runtime_checkable
class SpanScorer(Protocol):
    """What a segment scorer adds if it can also tell where phones begin and end."""

    def wholeness(self, frames: Frames, firsts: Ints, stops: Ints) -> Floats:
        """For each `frames[first:stop]` of an utterance, the log odds that it is one whole phone."""


def cutter_of(scorer: SegmentScorer) -> SpanScorer | None:
    """The scorer or one of its members, if any can compare segmentations."""
    members = scorer.members if isinstance(scorer, Calibrated) else (scorer,)
    return next((member for member in members if isinstance(member, SpanScorer)), None)


@dataclass(frozen=True, eq=False)
class Lattice:
    """Arc i runs from frame `firsts[i]` to `stops[i]`. The first arcs are the segments of `heard`, in order.

    `wholeness` is the log odds that an arc is one phone, and `posteriors` is (arcs, columns).
    """

    heard: Scored
    movable: Bools  # for each segment
    firsts: Ints
    stops: Ints
    wholeness: Floats
    posteriors: Floats = field(repr=False)

    @classmethod
    def of(cls, scorer: SegmentScorer, cutter: SpanScorer, heard: Scored, frames: Frames, open_columns: Ints) -> Self:
        movable = np.isin(columns_of(heard.tier("phone").labels, heard.columns), open_columns)
        movable &= heard.stops > heard.firsts
        firsts, stops = _spans(heard.firsts[movable], heard.stops[movable])
        wholeness = cutter.wholeness(frames, firsts, stops)
        likely = wholeness > _LEAST_ODDS
        firsts, stops = firsts[likely], stops[likely]
        posteriors = np.zeros((len(firsts), len(heard.columns)), np.float32)
        if len(firsts):
            segments = [frames[first:stop] for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True)]
            posteriors[:, : len(scorer.phones)] = posteriors_of(scorer, segments)
        own = np.zeros(len(movable))
        own[movable] = cutter.wholeness(frames, heard.firsts[movable], heard.stops[movable])
        return cls(
            heard,
            movable,
            np.append(heard.firsts, firsts),
            np.append(heard.stops, stops),
            np.append(own, wholeness[likely]),
            np.vstack([heard.posteriors, posteriors], dtype=np.float32),
        )

    def best(self, scores: Floats, columns: Ints, steps: Floats, trust: float) -> Scored:
        """The best path, with `scores[arc, c]` for the phone `columns[c]` and `steps[b, c]` for c after b.

        The last row and column of `steps` are the start and the end. Each phone costs half of `trust`, and one that
        lies over the middle of a heard phone of its name earns all of it.
        """
        heard, count = self.heard, len(self.movable)
        usable = np.flatnonzero(np.append(self.movable, np.ones(len(self.firsts) - count, bool)))
        if not len(usable):
            return heard
        usable = usable[np.argsort(self.firsts[usable], kind="stable")]
        firsts, stops = self.firsts[usable], self.stops[usable]
        middles = (heard.firsts + heard.stops)[self.movable] // 2
        said = columns_of(heard.tier("phone").labels, heard.columns)[self.movable]
        so_far = np.cumsum(np.vstack([np.zeros(len(columns), bool), said[:, None] == columns]), axis=0)
        keeps = so_far[np.searchsorted(middles, stops)] > so_far[np.searchsorted(middles, firsts)]
        # Whatever lies between two runs of speech takes no time, so that the language model passes over it.
        spoken = np.zeros(heard.frame_count + 1, np.int64)
        spoken[ranges(heard.firsts[self.movable], (heard.stops - heard.firsts)[self.movable]) + 1] = 1
        nodes = np.cumsum(spoken)
        arcs, labels = _viterbi(nodes[firsts], nodes[stops], scores[usable] + trust * (keeps - 0.5), steps)
        return self._path(usable[arcs], [heard.columns[column] for column in columns[labels].tolist()])

    def _path(self, arcs: Ints, labels: Sequence[str]) -> Scored:
        """These arcs among the fixed segments. A boundary that stays keeps its time, and a phone its spelling."""
        heard, tier = self.heard, self.heard.tier("phone")
        fixed = np.flatnonzero(~self.movable)
        spellings = {class_of(label): label for label in tier.labels}
        names = [*(tier.labels[row] for row in fixed.tolist()), *(spellings.get(class_of(x), x) for x in labels)]
        arcs = np.append(fixed, arcs)
        firsts, stops = self.firsts[arcs], self.stops[arcs]
        # Frames may have been counted from the labels' own times or from the recording's; their spacing is the same.
        edges = np.append(heard.firsts[self.movable], heard.stops[self.movable])
        times = np.append(tier.starts[self.movable], tier.ends[self.movable])
        order = np.argsort(edges, kind="stable")
        starts, ends = (np.interp(frames, edges[order], times[order]) for frames in (firsts, stops))
        starts[: len(fixed)], ends[: len(fixed)] = tier.starts[fixed], tier.ends[fixed]
        order = np.lexsort((stops, firsts))
        judged = np.append(np.isin(fixed, heard.judged), np.ones(len(labels), bool))[order]
        phones = Tier([names[row] for row in order.tolist()], starts[order], ends[order])
        recut = replace(
            heard,
            phones=phones,
            words=None,
            posteriors=self.posteriors[arcs[order]].astype(float),
            judged=np.flatnonzero(judged),
            firsts=firsts[order],
            stops=stops[order],
        )
        return recut.labelled(phones.labels)


def _spans(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """The stretches between boundaries of these segments, or points inside them, that cross no gap."""
    inside = np.maximum(stops - firsts - _STEP, 0) // _STEP + 1
    places = ranges(np.zeros_like(inside), inside)
    points = np.union1d(np.repeat(firsts, inside) + _STEP * places, stops)
    run_ends = stops[np.append(firsts[1:] != stops[:-1], True)[: len(stops)]]
    limits = np.minimum(points + MAX_SPAN, run_ends[np.searchsorted(run_ends, points)])
    nearest = np.searchsorted(points, points + SHORT)
    counts = np.maximum(np.searchsorted(points, limits, "right") - nearest, 0)
    return np.repeat(points, counts), points[ranges(nearest, counts)]


@compiled
def _viterbi(firsts: Ints, stops: Ints, scores: Floats, steps: Floats) -> tuple[Ints, Ints]:
    """The arcs and the labels of the best path from node 0 to the last. Arcs come in the order of `firsts`."""
    size, last = scores.shape[1], stops.max()
    best = np.full((last + 1, size + 1), -np.inf)
    came_by = np.zeros((last + 1, size), np.int32)
    came_from = np.zeros((last + 1, size), np.int32)
    entering = np.empty(size)
    best[0, size] = 0
    for arc in range(len(firsts)):
        node = firsts[arc]
        if arc == 0 or node != firsts[arc - 1]:
            entering[:] = -np.inf
            for before in range(size + 1):
                for label in range(size):
                    if best[node, before] + steps[before, label] > entering[label]:
                        entering[label] = best[node, before] + steps[before, label]
                        came_from[node, label] = before
        for label in range(size):
            if entering[label] + scores[arc, label] > best[stops[arc], label]:
                best[stops[arc], label] = entering[label] + scores[arc, label]
                came_by[stops[arc], label] = arc
    arcs, labels = np.empty(last, np.int64), np.empty(last, np.int64)
    node, count = last, 0
    label = int(np.argmax(best[last, :size] + steps[:size, size]))
    while node:
        arcs[count], labels[count] = came_by[node, label], label
        node = firsts[arcs[count]]
        label = came_from[node, label]
        count += 1
    return arcs[:count][::-1], labels[:count][::-1]
