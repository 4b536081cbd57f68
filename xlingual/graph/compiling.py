"""Graphs of states, in the flat arrays that the search walks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Bools, Floats, Floats32, Ints, Ints32, offsets_of
from xlingual.graph.contexts import Expanded, expand_contexts
from xlingual.graph.network import Network
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm

NO_STATE = -1
_KEPT_WEIGHTINGS = 8  # as many as tuning tries side by side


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
    _weighted: dict[tuple[float, float], Floats32] = field(default_factory=dict, init=False, repr=False)

    def arcs(self, language_weight: float = 1.0, penalty: float = 0.0) -> Arcs:
        """Scale the log probabilities of the network, and add `penalty` on entering each of its phones."""
        if language_weight == 1 and not penalty:
            return Arcs(self.states, self.offsets, self.targets, self.weights)
        if (weights := self._weighted.get((language_weight, penalty))) is None:
            weighted = self.weights * np.float32(language_weight) + np.float32(penalty) * self._enters_phone
            weights = np.where(self.cells < 0, weighted, self.weights)
            if len(self._weighted) >= _KEPT_WEIGHTINGS:
                self._weighted.clear()
            self._weighted[language_weight, penalty] = weights
        return Arcs(self.states, self.offsets, self.targets, weights)

    def with_arcs(self, kept: Bools) -> Graph:
        offsets = offsets_of(kept)[self.offsets].astype(np.int32)
        return replace(
            self, offsets=offsets, targets=self.targets[kept], weights=self.weights[kept], cells=self.cells[kept]
        )

    @cached_property
    def _enters_phone(self) -> Floats32:
        is_entry = np.zeros(len(self.states), np.float32)
        is_entry[self.firsts[:-1]] = np.diff(self.firsts) > 1
        return is_entry[self.targets]


class _Template(NamedTuple):
    """One HMM, as bytes: joining hundreds of those is many times faster than joining as many arrays."""

    size: int
    states: bytes
    arc_count: int
    arcs: bytes


_ARC = np.dtype([("origin", np.int32), ("target", np.int32), ("weight", np.float32), ("cell", np.int32)])
_JOINT = _Template(1, np.int32(NO_STATE).tobytes(), 0, b"")


def cell_offsets(model: AcousticModel) -> Ints:
    """Where each transition matrix begins when all are flattened and joined."""
    return offsets_of([matrix.size for matrix in model.transitions])


class GraphCompiler:
    """Turns networks into graphs for one model."""

    def __init__(self, model: AcousticModel):
        self.model = model
        self._cell_offsets = cell_offsets(model)
        self._templates: dict[tuple[str | None, Hmm | None], _Template] = {(None, None): _JOINT}
        self._shared_arcs: dict[int, bytes] = {}

    def _template(self, name: str | None, hmm: Hmm | None) -> _Template:
        assert name is not None and hmm is not None
        matrix = self.model.matrix(name, hmm)
        shared = matrix is self.model.transitions[hmm.transitions]
        if not shared or (arcs := self._shared_arcs.get(hmm.transitions)) is None:
            rows, columns = np.nonzero(matrix[:-1])
            cells = self._cell_offsets[hmm.transitions] + rows * len(matrix) + columns
            arcs = _records(rows, columns, np.log(matrix[rows, columns]), cells).tobytes()
            if shared:
                self._shared_arcs[hmm.transitions] = arcs
        states = np.array([NO_STATE, *hmm.states, NO_STATE], np.int32)
        template = self._templates[name, hmm] = _Template(
            len(states), states.tobytes(), len(arcs) // _ARC.itemsize, arcs
        )
        return template

    def __call__(self, network: Network) -> Graph:
        return self.of_hmms(expand_contexts(self.model, network))

    def of_hmms(self, expanded: Expanded) -> Graph:
        """For a network whose contexts are settled."""
        network, hmms = expanded
        templates = [self._templates.get(key) or self._template(*key) for key in zip(network.phones, hmms, strict=True)]
        sizes, states, arc_counts, inner = zip(*templates, strict=True)
        firsts = offsets_of(sizes)
        froms, tos, weights = map(np.array, zip(*network.arcs, strict=True))
        outer = _records(firsts[froms + 1] - 1, firsts[tos], weights, -1)
        arcs = np.frombuffer(bytearray().join([*inner, outer.tobytes()]), _ARC)
        shifts = firsts[:-1].repeat(arc_counts)
        arcs["origin"][: len(shifts)] += shifts
        arcs["target"][: len(shifts)] += shifts
        order = arcs["origin"].argsort(kind="stable")
        return Graph(
            network,
            firsts,
            np.frombuffer(bytearray().join(states), np.int32),
            offsets_of(np.bincount(arcs["origin"], minlength=firsts[-1])).astype(np.int32),
            arcs["target"][order],
            arcs["weight"][order],
            arcs["cell"][order],
        )


def _records(origins: Ints, targets: Ints, weights: Floats, cells: Ints | int) -> NDArray[np.void]:
    arcs = np.empty(len(origins), _ARC)
    arcs["origin"], arcs["target"], arcs["weight"], arcs["cell"] = origins, targets, weights, cells
    return arcs
