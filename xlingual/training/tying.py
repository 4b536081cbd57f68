"""Tied context-dependent states.

A usual tree asks a fixed list of phonetic questions and needs many frames for each answer. Here the effect of every
neighbour on every state is first estimated, borrowing strength from other states and from similar neighbours. The
tree then splits on those smooth estimates, so it needs no questions, and places contexts that were never heard.
"""

import heapq
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from xlingual.base.arrays import Floats, Ints, Ints32, sum_rows, tally
from xlingual.errors import some
from xlingual.lang.phones import SHORT_PAUSE, SILENCE, is_speech
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.model.tree import Node, Question, Tree
from xlingual.training.aligned_frames import Labelled

logger = logging.getLogger("xlingual")

_MAX_PHONES = 100  # HTK needs every triphone listed, which is then a million names
_OWN_EXAMPLES = 6.0  # what a state's shared estimate is worth against its own examples of a neighbour
_SHARED_EXAMPLES = 10.0
_UNHEARD_FRAMES = 30.0  # spread over the contexts of each state by how common they are
_NARROWNESS = 3.0  # of the similarity between phones


@dataclass(frozen=True, eq=False)
class Tying:
    """`leaves[state, left, right]` is the tied state for a monophone state, and `parents` leads back."""

    tree: Tree
    leaves: Ints32
    parents: Ints

    def of(self, labelled: Labelled) -> Ints32:
        return self.leaves[labelled.states, labelled.lefts, labelled.rights]

    def applied(self, monophones: AcousticModel, mixtures: Mixtures) -> AcousticModel:
        """The model in context, with `mixtures` for its tied states."""
        hmms = {name: hmm._replace(states=self.tree.states(None, name, None)) for name, hmm in monophones.hmms.items()}
        return replace(monophones, streams=(mixtures,), hmms=hmms, tree=self.tree)


def can_be_listed(phones: Sequence[str]) -> bool:
    """Whether the triphones can have names of the form `l-p+r`."""
    if len(phones) > _MAX_PHONES:
        logger.info("with more than %d phones, only monophones are made", _MAX_PHONES)
    elif marked := [phone for phone in phones if "-" in phone or "+" in phone]:
        logger.info("only monophones are made, since - and + in %s would read as contexts", some(marked))
    return len(phones) <= _MAX_PHONES and not marked


def _similarity(rows: Floats) -> Floats:
    squares = (rows**2).sum(axis=1)
    distances = np.maximum(squares[:, None] + squares - 2 * rows @ rows.T, 0)
    return np.exp(-_NARROWNESS * distances / max(np.median(distances), 1e-9))


def context_effects(labelled: Labelled, phones: int) -> tuple[Floats, Floats]:
    """How each neighbour moves each state's mean, (side, state, neighbour, dimension); and the frames of each."""
    count, weights = phones * STATES_PER_PHONE, labelled.weights.astype(np.float64)
    fresh = labelled.onsets | np.append(True, np.diff(labelled.states) != 0)
    # Frames of one visit to a state are far from independent, so each visit counts once, by its mean.
    firsts = np.flatnonzero(fresh)
    lengths = np.diff(firsts, append=len(labelled))
    visits = np.empty((len(firsts), labelled.frames.shape[1]))
    for index, column in enumerate(labelled.frames.T):  # all at once would copy every frame to float64
        visits[:, index] = np.add.reduceat(column, firsts, dtype=np.float64) / lengths
    states, trust = labelled.states[firsts].astype(np.int64), weights[firsts]
    visits -= visits.mean(axis=0)
    means = sum_rows(visits * trust[:, None], states, count) / (tally(states, trust, count)[:, None] + 0.5)
    residuals = visits - means[states]
    spread = np.maximum(residuals.std(axis=0), 1e-6)
    residuals, means = residuals / spread, (means / spread).reshape(phones, STATES_PER_PHONE, -1)

    cells = [states * phones + neighbours[firsts] for neighbours in (labelled.lefts, labelled.rights)]
    shape = (phones, STATES_PER_PHONE, phones)
    effects = np.zeros((2, count * phones, visits.shape[1]))
    alike = _similarity(means.reshape(phones, -1))
    for side in (0, 1, 0):
        rest = (residuals - effects[1 - side, cells[1 - side]]) * trust[:, None]
        sums = sum_rows(rest, cells[side], count * phones).reshape(*shape, -1)
        examples = tally(cells[side], trust, count * phones).reshape(*shape, 1)
        pooled = [np.einsum("ap,bn,pknd->akbd", alike + 0.05, alike, part, optimize=True) for part in (sums, examples)]
        shared = pooled[0] / (pooled[1] + _SHARED_EXAMPLES)
        effects[side] = ((sums + _OWN_EXAMPLES * shared) / (examples + _OWN_EXAMPLES)).reshape(count * phones, -1)
    frames = np.array([tally(side, trust * lengths, count * phones) for side in cells])
    return effects.reshape(2, count, phones, -1), frames.reshape(2, count, phones)


@dataclass
class _Branch:
    state: int
    neighbours: tuple[Ints, Ints]  # those on the left and on the right that lead here
    side: int = 0
    children: list[_Branch] = field(default_factory=list)


def tie_contexts(labelled: Labelled, phones: Sequence[str], size: int) -> Tying:
    """Up to `size` tied states, by always making the split that explains most."""
    effects, frames = context_effects(labelled, len(phones))
    common = frames.sum(axis=1, keepdims=True) + 1
    frames = frames + _UNHEARD_FRAMES * common / common.sum(axis=2, keepdims=True)
    every = np.arange(len(phones))
    roots = [_Branch(state, (every, every)) for state in range(len(phones) * STATES_PER_PHONE)]
    queue: list[tuple[float, int, int, _Branch, list[_Branch]]] = []
    offers = itertools.count()

    def offer(branch: _Branch) -> None:
        gain, side, halves = max((_best_split(branch, side, effects, frames) for side in (0, 1)), key=lambda s: s[0])
        if gain > 0:
            heapq.heappush(queue, (-gain, next(offers), side, branch, halves))

    for root in roots:
        if is_speech(phones[root.state // STATES_PER_PHONE]):
            offer(root)
    for _ in range(size - len(roots)):
        if queue:
            _, _, side, branch, halves = heapq.heappop(queue)
            branch.side, branch.children = side, halves
            for half in halves:
                offer(half)
    return _finish(roots, phones)


def _best_split(branch: _Branch, side: int, effects: Floats, frames: Floats) -> tuple[float, int, list[_Branch]]:
    """The best cut across the direction in which these neighbours differ most."""
    members, others = branch.neighbours[side], branch.neighbours[1 - side]
    if len(members) < 2:
        return 0.0, side, []
    weights, effect = frames[side, branch.state, members], effects[side, branch.state, members]
    effect = effect - weights @ effect / weights.sum()
    direction = effect[np.argmax(weights * (effect**2).sum(axis=1))]
    for _ in range(4):  # power iteration
        direction = (weights * (effect @ direction)) @ effect
        direction /= np.abs(direction).max() + 1e-30
    order = np.argsort(effect @ direction, kind="stable")
    masses, sums = np.cumsum(weights[order])[:-1], np.cumsum((effect * weights[:, None])[order], axis=0)[:-1]
    gains = (sums**2).sum(axis=1) * (1 / masses + 1 / (weights.sum() - masses))
    across = frames[1 - side, branch.state]
    parts = np.split(members[order], [gains.argmax() + 1])
    halves = [_Branch(branch.state, (others, part) if side else (part, others)) for part in parts]
    return float(gains.max() * across[others].sum() / across.sum()), side, halves


def _finish(roots: Sequence[_Branch], phones: Sequence[str]) -> Tying:
    leaves, parents = np.empty((len(roots), len(phones), len(phones)), np.int32), list[int]()

    def node(branch: _Branch) -> Node:
        if not branch.children:
            leaves[branch.state][np.ix_(*branch.neighbours)] = len(parents)
            parents.append(branch.state)
            return len(parents) - 1
        yes, no = branch.children
        asked: set[str | None] = {phones[index] for index in yes.neighbours[branch.side]}
        edge = {None} if SILENCE in asked else set()  # the edge of an utterance is like silence
        return Question("right" if branch.side else "left", frozenset(asked | edge), node(yes), node(no))

    nodes = [node(root) for root in roots]
    by_phone = {phone: tuple(nodes[i * STATES_PER_PHONE :][:STATES_PER_PHONE]) for i, phone in enumerate(phones)}
    return Tying(Tree(by_phone | {SHORT_PAUSE: by_phone[SILENCE][1:2]}), leaves, np.array(parents))
