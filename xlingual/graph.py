"""Graphs of states, in the flat arrays that the search walks."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlingual.arrays import Floats, Floats32, Ints, Ints32, offsets_of
from xlingual.expansion import expand_contexts
from xlingual.model import AcousticModel, Hmm
from xlingual.network import Network

NO_STATE = -1


class Arcs(NamedTuple):
    """Node n emits `states[n]` or nothing, and owns arcs `offsets[n]` to `offsets[n + 1]`."""

    states: Ints32
    offsets: Ints32
    targets: Ints32
    weights: Floats32


@dataclass(frozen=True, eq=False)
class Graph:
    """Each node of `network` becomes a run of nodes here: an entry, its emitting states and an exit.

    A joint of the network stays a single node. `cells` places each arc inside an HMM among the model's
    transition matrices, flattened and joined; it is -1 for the arcs of the network.
    """

    network: Network
    firsts: Ints  # where each node of the network begins
    states: Ints32
    offsets: Ints32
    targets: Ints32
    weights: Floats32
    cells: Ints32

    def arcs(self, language_weight: float = 1.0, penalty: float = 0.0) -> Arcs:
        """Scale the log probabilities of the network, and add `penalty` on entering each of its phones."""
        weights = self.weights
        if language_weight != 1 or penalty:
            weighted = weights * np.float32(language_weight) + np.float32(penalty) * self._enters_phone
            weights = np.where(self.cells < 0, weighted, weights)
        return Arcs(self.states, self.offsets, self.targets, weights)

    @cached_property
    def _enters_phone(self) -> Floats32:
        is_entry = np.zeros(len(self.states), np.float32)
        is_entry[self.firsts[:-1]] = np.diff(self.firsts) > 1
        return is_entry[self.targets]


class _Template(NamedTuple):
    states: Ints32
    arcs: Ints32  # (arcs, 3): from, to, cell
    weights: Floats


_JOINT = _Template(np.array([NO_STATE], np.int32), np.empty((0, 3), np.int32), np.empty(0))


def cell_offsets(model: AcousticModel) -> Ints:
    """Where each transition matrix begins when all are flattened and joined."""
    return offsets_of([matrix.size for matrix in model.transitions])


class GraphCompiler:
    """Turns networks into graphs for one model."""

    def __init__(self, model: AcousticModel):
        self.model = model
        self._cell_offsets = cell_offsets(model)
        self._templates: dict[tuple[str | None, Hmm | None], _Template] = {(None, None): _JOINT}
        self._shapes: dict[int, _Template] = {}

    def _template(self, name: str | None, hmm: Hmm | None) -> _Template:
        if (template := self._templates.get((name, hmm))) is None:
            assert name is not None and hmm is not None
            matrix = self.model.matrix(name, hmm)
            shared = matrix is self.model.transitions[hmm.transitions]
            if not shared or (shape := self._shapes.get(hmm.transitions)) is None:
                rows, columns = np.nonzero(matrix[:-1])
                cells = self._cell_offsets[hmm.transitions] + rows * len(matrix) + columns
                arcs = np.array([rows, columns, cells], np.int32).T
                shape = self._shapes[hmm.transitions] = _JOINT._replace(
                    arcs=arcs, weights=np.log(matrix[rows, columns])
                )
            states = np.array([NO_STATE, *hmm.states, NO_STATE], np.int32)
            template = self._templates[name, hmm] = _Template(states, shape.arcs, shape.weights)
        return template

    def __call__(self, network: Network) -> Graph:
        network, hmms = expand_contexts(self.model, network)
        states, arcs, weights = zip(*map(self._template, network.phones, hmms), strict=True)
        firsts = offsets_of(list(map(len, states)))
        inner = np.concatenate(arcs)
        shift = np.repeat(firsts[:-1], list(map(len, weights)))
        froms, tos, language = map(np.array, zip(*network.arcs, strict=True))
        origins = np.concatenate([inner[:, 0] + shift, firsts[froms + 1] - 1])
        order = np.argsort(origins, kind="stable")
        return Graph(
            network,
            firsts,
            np.concatenate(states),
            offsets_of(np.bincount(origins, minlength=firsts[-1])).astype(np.int32),
            np.concatenate([inner[:, 1] + shift, firsts[tos]]).astype(np.int32)[order],
            np.concatenate([*weights, language]).astype(np.float32)[order],
            np.concatenate([inner[:, 2], np.full(len(tos), -1, np.int32)])[order],
        )
