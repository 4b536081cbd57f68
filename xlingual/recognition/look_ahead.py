"""What a path can still gain, so that the search may compare paths by their likely end and keep a narrow beam.

A backward pass over an outline of the graph gives it. The outline has one *group* for all the nodes that stand
at the same place in the same phone, whatever their context. A group has the best arcs and scores of its nodes.
"""

from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats32, Ints, Ints32, offsets_of, rows_of
from xlingual.base.compiled import compiled, inlined
from xlingual.graph.compiling import Graph
from xlingual.graph.network import END


class Outlook(NamedTuple):
    """The best score to the end on `entering` and on `leaving` a group, as (frames + 1, groups), less a constant."""

    groups: Ints32  # of each node
    entering: Floats32
    leaving: Floats32


NO_OUTLOOK = Outlook(np.empty(0, np.int32), np.empty((0, 0), np.float32), np.empty((0, 0), np.float32))


class _Ragged(NamedTuple):
    """Group g owns entries `offsets[g]` to `offsets[g + 1]`."""

    offsets: Ints
    columns: Ints32
    weights: Floats32

    @classmethod
    def of(cls, matrix: Floats32) -> _Ragged:
        """The finite cells of (groups, columns)."""
        finite = np.isfinite(matrix)
        return cls(offsets_of(finite.sum(axis=1)), np.nonzero(finite)[1].astype(np.int32), matrix[finite])


class Outline:
    """The groups of a graph. Those that emit come first."""

    def __init__(self, graph: Graph):
        self._graph = graph
        emits = graph.states >= 0
        keys = _keys(graph)
        keys[~emits] += keys.max() + 1
        self.groups = np.unique(keys, return_inverse=True)[1].astype(np.int32)
        self.size = int(self.groups.max()) + 1
        self._emitting = int(self.groups[emits].max()) + 1
        uses = np.full((self._emitting, graph.states.max() + 1), -np.inf, np.float32)
        uses[self.groups[emits], graph.states[emits]] = 0
        self._states = _Ragged.of(uses)
        self._steps: dict[tuple[float, float], _Ragged] = {}

    def outlook(self, table: Floats32, weight: float, penalty: float) -> Outlook:
        """`table` has log-likelihoods, (frames, states). The rest weights the arcs, as in `Graph.arcs`."""
        if (steps := self._steps.get((weight, penalty))) is None:
            steps = self._steps[weight, penalty] = self._steps_of(self._graph.arcs(weight, penalty).weights)
        return Outlook(self.groups, *_backward(steps, self._states, table, self.groups[END]))

    def _steps_of(self, weights: Floats32) -> _Ragged:
        """The best way from each group, through silent ones, to each that emits and to the end."""
        graph = self._graph
        best = np.full((self.size, self.size), -np.inf, np.float32)
        np.maximum.at(best, (self.groups[rows_of(graph.offsets)], self.groups[graph.targets]), weights)
        end = self.groups[END]
        for silent in range(self._emitting, self.size):
            before = np.flatnonzero(np.isfinite(best[:, silent]))
            best[before] = np.maximum(best[before], best[before, silent, None] + best[silent])
            if silent != end:
                best[:, silent] = -np.inf
        best[end, end] = 0
        return _Ragged.of(best)


def _keys(graph: Graph) -> Ints:
    """A number for each place in each phone. Joints that lead to one place alone share another."""
    names = {name: number for number, name in enumerate(dict.fromkeys(graph.network.phones))}
    units = rows_of(graph.firsts)
    nodes = np.arange(len(units))
    phones = np.array([names[name] for name in graph.network.phones])[units]
    places = np.diff(graph.firsts).max()
    keys = phones * places + nodes - graph.firsts[units]
    count = len(names) * places

    origins = rows_of(graph.offsets)
    lowest = np.full(len(nodes), count)
    highest = np.full(len(nodes), -1)
    np.minimum.at(lowest, origins, keys[graph.targets])
    np.maximum.at(highest, origins, keys[graph.targets])
    of_joints = np.where(lowest == highest, count + lowest, 2 * count + nodes)
    return np.where(phones == names[None], of_joints, keys)


@inlined
def _best(ragged: _Ragged, group: int, scores: Floats32) -> np.float32:
    best = np.float32(-np.inf)
    for entry in range(np.uint64(ragged.offsets[group]), np.uint64(ragged.offsets[group + 1])):
        offer = ragged.weights[entry] + scores[np.uint32(ragged.columns[entry])]
        best = offer if offer > best else best
    return best


@compiled
def _backward(steps: _Ragged, states: _Ragged, table: Floats32, end: int) -> tuple[Floats32, Floats32]:
    length = len(table)
    size = len(steps.offsets) - 1
    emitting = len(states.offsets) - 1
    entering = np.full((length + 1, size), -np.inf, np.float32)
    leaving = np.empty((length + 1, size), np.float32)
    entering[length, end] = 0
    for time in range(length, -1, -1):
        here = entering[time]
        if time < length:
            scores = table[time]
            top = np.float32(-np.inf)
            for group in range(emitting):
                here[group] = _best(states, group, scores) + leaving[time + 1, group]
                top = max(top, here[group])
            for group in range(emitting):
                here[group] -= top  # or float32 would lose the differences
        for group in range(size):
            leaving[time, group] = _best(steps, group, here)
        for group in range(emitting, size):
            here[group] = leaving[time, group]
    return entering, leaving
