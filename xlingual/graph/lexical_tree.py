"""A loop of words as a prefix tree of HMMs, with contexts across words. Its size is linear in the lexicon.

A word is named just before its last phone. All words that end in the same two phones then share one tail, which
has an HMM for each class of phones that may follow. Tails lead to junctions, one for each two phones that can meet,
and from there an HMM for each class of phones that went before leads back into the tree.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Bools, Ints32
from xlingual.graph.compiling import Graph, GraphCompiler
from xlingual.graph.contexts import Expanded
from xlingual.graph.network import END, NO_WORD, START, WORD_PAUSE_PROBABILITY, Network
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm

Context = str | None


class Entry(NamedTuple):
    """One pronunciation of a word, as the names of a model's HMMs."""

    word: int
    names: tuple[str, ...]
    weight: float = 0.0


class Marks(NamedTuple):
    """For each node of the graph: the entries from `lows` to `highs` lie ahead of it, and it names the word `words`.

    Where no entry has just dropped out of reach, `highs` is 0. A node that names a word has that one entry ahead.
    A pause counts as the word that ends a sentence.
    """

    lows: Ints32
    highs: Ints32
    words: Ints32
    between_words: Bools


class LexicalTree(NamedTuple):
    """`entries` are in the order of the tree, so that those below a node lie together."""

    graph: Graph
    marks: Marks
    entries: list[Entry]


def lexical_tree(model: AcousticModel, entries: Sequence[Entry], end: int) -> LexicalTree:
    """`end` is the word that closes a sentence. Its entry comes after all the others."""
    builder = _Builder(model, entries)
    builder.build(end)
    graph = GraphCompiler(model).of_hmms(Expanded(builder.network, builder.hmms))
    size = len(graph.states)
    marks = Marks(
        np.zeros(size, np.int32), np.zeros(size, np.int32), np.full(size, NO_WORD, np.int32), np.zeros(size, bool)
    )
    nodes, lows, highs = np.array(builder.ahead).T
    marks.lows[graph.firsts[nodes]] = lows
    marks.highs[graph.firsts[nodes]] = highs
    marks.words[graph.firsts[:-1]] = builder.network.words
    marks.between_words[graph.firsts[builder.between_words]] = True
    return LexicalTree(graph, marks, builder.entries)


class _Builder:
    def __init__(self, model: AcousticModel, entries: Sequence[Entry]):
        self.model = model
        self.network = Network()
        self.hmms: list[Hmm | None] = [None, None]
        self.ahead: list[tuple[int, int, int]] = []
        self.between_words: list[int] = []
        self.across = model.has_context and not model.word_internal
        self.pause = self.context(model.silence)
        self.lefts = list(dict.fromkeys([self.pause, *(self.context(entry.names[-1]) for entry in entries)]))
        self.rights = list(dict.fromkeys(self.context(entry.names[0]) for entry in entries))
        self.hmm = cache(model.hmm)
        self.tail = cache(self._tail)
        self.junction = cache(lambda left, right: self.between())
        self.openings = cache(self._openings)
        self.branch = cache(self._branch)
        self.branches: dict[Hashable, int] = {}
        routes = [self.route(entry.names) for entry in entries]
        in_turn = sorted(range(len(entries)), key=routes.__getitem__)
        self.entries = [entries[index] for index in in_turn]
        self.routes = [routes[index] for index in in_turn]
        self.before_pause = self.between()

    def context(self, name: str | None) -> Context:
        """What a phone is to its neighbour in another word."""
        return name if self.across else None

    def add(self, name: str | None = None, hmm: Hmm | None = None, ahead: range = range(0), word: int = NO_WORD) -> int:
        self.hmms.append(hmm)
        node = self.network.add(name, word=word)
        if ahead:
            self.ahead.append((node, ahead.start, ahead.stop))
        return node

    def between(self) -> int:
        self.between_words.append(self.add())
        return self.between_words[-1]

    def _openings(self, first: str, second: str) -> tuple[Hmm, ...]:
        return tuple(self.hmm(first, left, second) for left in self.lefts)

    def _branch(self, *names: str) -> int:
        """One number for all runs of phones whose last but one sounds alike."""
        sound = self.openings(*names) if len(names) == 2 else self.hmm(names[1], names[0], names[2])
        return self.branches.setdefault((names[-2], sound), len(self.branches))

    def route(self, names: tuple[str, ...]) -> tuple[int, ...]:
        """The way down the tree: the junctions that lead to the word, then a branch for each phone but the last."""
        opening = [self.branch(*names[:2])] if len(names) > 1 else []
        return (
            self.rights.index(self.context(names[0])),
            *opening,
            *map(self.branch, names, names[1:], names[2:], strict=False),
        )

    def forks(self, among: range, depth: int) -> list[range]:
        """The entries that go the same way at this depth. One whose route ends here is alone."""
        routes = self.routes
        groups = groupby(among, lambda entry: routes[entry][depth] if depth < len(routes[entry]) else ~entry)
        return [range(members[0], members[-1] + 1) for members in (list(group) for _, group in groups)]

    def build(self, end: int) -> None:
        network, count = self.network, len(self.entries)
        after_pause = self.between()
        closing = self.add(ahead=range(count, count + 1), word=end)
        network.join(closing, END)
        network.join(after_pause, closing)
        network.join(START, self.before_pause)
        network.join(START, after_pause)
        network.join(self.before_pause, closing)
        if silence := self.model.silence:
            pause = self.add(silence, self.model.hmm(silence, self.pause, self.pause), word=end)
            network.join(self.before_pause, pause, math.log(WORD_PAUSE_PROBABILITY))
            network.join(pause, after_pause)
        for right, among in zip(self.rights, self.forks(range(count), 0), strict=True):
            network.join(after_pause, self.junction(self.pause, right))
            self.ahead += [(self.junction(left, right), among.start, among.stop) for left in self.lefts]
            for fork in self.forks(among, 1):
                self.open(fork, right)

    def open(self, among: range, right: Context) -> None:
        """The first phone of some entries, after each phone that can end a word."""
        names = self.entries[among.start].names
        if len(names) == 1:
            for left in self.lefts:
                self.close(self.junction(left, right), among, left)
            return
        hmms = self.openings(*names[:2])
        nodes = {hmm: self.add(names[0], hmm, among) for hmm in dict.fromkeys(hmms)}
        for left, hmm in zip(self.lefts, hmms, strict=True):
            self.network.join(self.junction(left, right), nodes[hmm])
        parent, *others = nodes.values()
        if others:
            parent = self.add()
            for node in nodes.values():
                self.network.join(node, parent)
        self.grow(parent, among)

    def grow(self, root: int, below: range) -> None:
        pending = [(root, below, 1)]
        while pending:
            parent, among, position = pending.pop()
            for fork in self.forks(among, position + 1) if len(among) > 1 else [among]:
                names = self.entries[fork.start].names
                if position == len(names) - 1:
                    self.close(parent, fork, names[-2])
                    continue
                hmm = self.hmm(names[position], names[position - 1], names[position + 1])
                node = self.add(names[position], hmm, fork if fork != among else range(0))
                self.network.join(parent, node)
                pending.append((node, fork, position + 1))

    def close(self, parent: int, only: range, left: Context) -> None:
        entry = self.entries[only.start]
        node = self.add(ahead=only, word=entry.word)
        self.network.join(parent, node, entry.weight)
        self.network.join(node, self.tail(left if self.model.has_context else None, entry.names[-1]))

    def _tail(self, left: Context, name: str) -> int:
        """The last phone of a word, before each phone that can open one and before a pause."""
        onward = defaultdict(list)
        for right in self.rights:
            onward[self.hmm(name, left, right)].append(self.junction(self.context(name), right))
        onward[self.hmm(name, left, self.pause)].append(self.before_pause)
        start = self.add()
        for hmm, junctions in onward.items():
            node = self.add(name, hmm)
            self.network.join(start, node)
            for junction in junctions:
                self.network.join(node, junction)
        return start
