"""From a network of phones to one of HMMs: one for each context that the model tells apart."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from xlingual.graph.network import END, NO_WORD, START, Network
from xlingual.lang.phones import SHORT_PAUSE
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm


class Expanded(NamedTuple):
    network: Network
    hmms: list[Hmm | None]  # for each node


def expand_contexts(model: AcousticModel, network: Network) -> Expanded:
    if not model.has_context:
        known = {name: model.hmm(name) for name in set(network.phones) if name is not None}
        return Expanded(network, [None if name is None else known[name] for name in network.phones])
    return _Expansion(model, network).run()


class _Expansion:
    """Puts a joint between each two phones that can follow one another.

    A phone then gets one node for each HMM and set of successors, entered from the joints on its left.
    """

    def __init__(self, model: AcousticModel, network: Network):
        self.model, self.old = model, network
        self.new = Expanded(Network(), [None, None])
        self.joints: dict[tuple[int, int], int] = {}
        self.onward: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for first, second, weight in network.arcs:
            self.onward[first].append((second, weight))
        self.successors = cache(self._successors)

    def _is_transparent(self, node: int) -> bool:
        return node > END and self.old.phones[node] in (None, SHORT_PAUSE)

    def _successors(self, node: int) -> dict[int, tuple[float, bool]]:
        """The next phones, each with its weight and whether a short pause lies between."""
        found: dict[int, tuple[float, bool]] = {}
        for second, weight in self.onward[node]:
            beyond = self.successors(second) if self._is_transparent(second) else {second: (0.0, False)}
            for phone, (further, paused) in beyond.items():
                way = (weight + further, paused or self.old.phones[second] == SHORT_PAUSE)
                found[phone] = max(found.get(phone, way), way)
        return found

    def _context(self, node: int, neighbour: int) -> str | None:
        words = self.old.words
        across = words[node] != words[neighbour] and NO_WORD not in (words[node], words[neighbour])
        if self.model.word_internal and (across or self.old.phones[neighbour] == self.model.silence):
            return None
        return self.old.phones[neighbour] or (self.model.silence if self.model.has_tied_list else None)

    def _add(self, phone: str | None, hmm: Hmm | None, word: int = NO_WORD) -> int:
        self.new.hmms.append(hmm)
        return self.new.network.add(phone, word=word)

    def _joint(self, first: int, second: int) -> int:
        """The node between two phones. A short pause takes that place, so contexts reach across it."""
        if (first, second) not in self.joints:
            if self.successors(first)[second][1]:
                node = self._add(SHORT_PAUSE, self.model.hmm(SHORT_PAUSE), self.old.words[first])
            else:
                node = self._add(None, None)
            self.joints[first, second] = node
        return self.joints[first, second]

    def run(self) -> Expanded:
        old, network = self.old, self.new.network
        nodes = [node for node in range(END + 1, len(old.phones)) if not self._is_transparent(node)]
        predecessors = defaultdict(list)
        for node in (START, *nodes):
            for second in self.successors(node):
                predecessors[second].append(node)
        for second, (weight, _) in self.successors(START).items():
            network.join(START, self._joint(START, second), weight)
        for first in predecessors[END]:
            network.join(self._joint(first, END), END)

        hmm_of = cache(self.model.hmm)
        for node in nodes:
            phone, successors = old.phones[node], self.successors(node)
            assert phone is not None
            rights = [(second, self._context(node, second)) for second in successors]
            made: dict[tuple[Hmm, tuple[int, ...]], int] = {}
            for first in predecessors[node]:
                left, groups = self._context(node, first), defaultdict(list)
                for second, right in rights:
                    groups[hmm_of(phone, left, right)].append(second)
                for hmm, seconds in groups.items():
                    if (key := (hmm, tuple(seconds))) not in made:
                        made[key] = self._add(phone, hmm, old.words[node])
                        for second in seconds:
                            network.join(made[key], self._joint(node, second), successors[second][0])
                    network.join(self._joint(first, node), made[key])
        return self.new
