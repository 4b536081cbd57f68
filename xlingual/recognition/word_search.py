"""Viterbi through a lexical tree and an n-gram, which are composed as the search goes.

A token is at a node of the tree, with a history of the n-gram. At each fork it takes on the probability of the
likeliest word that is still in reach, and it forgets as much of its history as none of those words needs. That is
exact, and lets most tokens meet early in a word.

Where two tokens with different words behind them meet, the winner remembers the loser. That makes a lattice.
"""

from typing import NamedTuple

import numpy as np

from xlingual.base.compiled import compiled, inlined
from xlingual.errors import UtteranceError
from xlingual.graph.compiling import Arcs
from xlingual.graph.grammar import NO_HISTORY, Grammar
from xlingual.graph.lexical_tree import Marks
from xlingual.graph.network import END, NO_WORD, START
from xlingual.recognition.lattice import NO_TOKEN, TOKEN, Lattice, Records, pruned
from xlingual.recognition.search import Evidence
from xlingual.scorer.gmm import expand, score_states
from xlingual.scorer.kernels import BLOCK, new_block

_SLOT = np.dtype([("node", np.int32), ("history", np.int32), ("time", np.int32), ("token", np.int32)])
_OUTLOOK = np.dtype(
    [(name, np.int32) for name in ("history", "low", "high", "needed")] + [("paid", np.float32), ("ahead", np.float32)]
)
_OUTLOOKS = 1 << 14
_FIRST_ROOM = 1 << 12  # for the tokens of one frame. It starts small, so that their table stays in cache
_FRAMES = 12  # of the fullest kind, between two prunings
_FEW = 100  # tokens
_WIDEST = 4  # times the beam
_BINS = 256
_MAX_TOKENS = 1 << 24


class Limits(NamedTuple):
    """Tokens stay within `beam` of the best, and about `active` in number. Losers stay within `lattice_beam`."""

    beam: float
    active: int
    lattice_beam: float


class Space(NamedTuple):
    """What is searched. `weight` and `penalty` apply to the grammar; `arcs` are already weighted."""

    arcs: Arcs
    marks: Marks
    grammar: Grammar
    weight: float
    penalty: float


def search_words(space: Space, evidence: Evidence, limits: Limits) -> Lattice:
    """If no token gets to the end, as when a recording stops inside a word, the best of the others wins."""
    room = _FIRST_ROOM
    tokens = np.array([(0.0, START, space.grammar.start, 0.0, 0, 0, NO_TOKEN, NO_TOKEN, np.inf)], TOKEN)
    outlooks = np.zeros(_OUTLOOKS, _OUTLOOK)
    time, live, count, floor = 0, 1, 1, -np.inf
    while True:
        if 2 * count + _FRAMES * room > len(tokens):
            if count > _MAX_TOKENS:
                raise UtteranceError("the search outgrew its memory: narrow the beam")
            grown = np.empty(3 * count + 2 * _FRAMES * room, TOKEN)
            grown[:count] = tokens[:count]
            tokens = grown
        reached = _advance(space, evidence, limits, tokens, outlooks, room, time, count - live, count, floor)
        time, live, count, floor, crowded = reached
        if not live:
            raise UtteranceError("no path fits: the speech is too short")
        if crowded:
            room *= 2
            continue
        lattice = pruned(tokens, count - live, count, limits.lattice_beam)
        if time < 0:
            return lattice
        count = len(lattice.tokens)


@inlined
def _hashed(first: int, second: int, size: int) -> int:
    mixed = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second) * np.uint64(0xC2B2AE3D27D4EB4F)
    return np.int64(mixed >> np.uint64(36)) & (size - 1)  # type: ignore[return-value]


@inlined
def _first_arc(grammar: Grammar, history: int, entry: int) -> int:
    """The history's first arc whose entry is not below this one."""
    if history == NO_HISTORY:
        return entry
    low, high = grammar.offsets[history], grammar.offsets[history + 1]
    while low < high:
        middle = (low + high) >> 1
        if grammar.entries[middle] < entry:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _look_ahead(grammar: Grammar, history: int, low: int, high: int) -> tuple[int, float, float]:
    """For entries `low` to `high`: the history that they need, the cost of backing off to it, and their best."""
    needed, paid, best, owed = -1, 0.0, -np.inf, 0.0
    while True:
        arc, end = _first_arc(grammar, history, low), grammar.offsets[history + 1]
        while arc < end and grammar.entries[arc] < high:
            best = max(best, owed + grammar.weights[arc])
            arc += 1
        if needed < 0 and best > -np.inf:
            needed, paid = history, owed
        if history == NO_HISTORY:
            return needed, paid, best - paid
        owed += grammar.backoffs[history]
        history = grammar.shorter[history]


@compiled
def _say(grammar: Grammar, history: int, entry: int) -> tuple[int, float, float]:
    """The history after an entry, and the entry's log probability. Nothing is then expected."""
    paid = 0.0
    arc = _first_arc(grammar, history, entry)
    while arc == grammar.offsets[history + 1] or grammar.entries[arc] != entry:
        paid += grammar.backoffs[history]
        history = grammar.shorter[history]
        arc = _first_arc(grammar, history, entry)
    paid += grammar.weights[arc]
    if entry == grammar.offsets[NO_HISTORY + 1] - 1:  # the end of the sentence
        return NO_HISTORY, paid, 0.0
    history = grammar.targets[arc]
    while grammar.offsets[history] == grammar.offsets[history + 1]:
        paid += grammar.backoffs[history]
        history = grammar.shorter[history]
    return history, paid, 0.0


@compiled
def _width(tokens: Records, best: float, limits: Limits) -> float:
    """The beam, narrowed where too many tokens are in it, and widened where so few are that more cost nothing."""
    step = _WIDEST * limits.beam / _BINS
    histogram = np.zeros(_BINS + 1, np.int64)
    for token in tokens:
        histogram[int(min((best - token.score) / step, _BINS))] += 1
    within = 0
    for bins in range(1, _BINS):
        within += histogram[bins - 1]
        if within >= (limits.active if bins * _WIDEST < _BINS else min(limits.active, _FEW)):
            return bins * step
    return _BINS * step


@compiled
def _advance(
    space: Space,
    evidence: Evidence,
    limits: Limits,
    tokens: Records,
    outlooks: Records,
    room: int,
    start: int,
    spread: int,
    count: int,
    floor: float,
) -> tuple[int, int, int, float, bool]:
    """Go on from frame `start`, where tokens `spread` to `count` are alive, until the array is nearly full.

    Returns the frame reached (-1 at the end, where only the winner lives), the numbers of live and of all tokens,
    the lowest score that may go on, and whether that frame needs more `room`.
    """
    (states, offsets, targets, weights), (lows, highs, words, _), grammar, weight, penalty = space
    table, kernel, frames = evidence
    length = max(len(table), len(frames))
    terms, work = new_block(kernel.natural.shape[1]), new_block(len(kernel.natural))
    scored = new_block(len(kernel.lowest))
    scored_block = np.full(len(kernel.lowest), -1)
    slots = np.zeros(2 * room, _SLOT)
    waiting = len(tokens) - room  # from here on lie the tokens that have arrived at emitting nodes

    for time in range(start, length + 1):
        if count + 2 * room > waiting:
            return time, count - spread, count, floor, False
        emitters, first_live, waiters, winner = count, spread, waiting, NO_TOKEN
        lowest = floor if time < length else -np.inf
        while spread < count:
            origin = tokens[spread]
            for arc in range(offsets[origin.node], offsets[origin.node + 1]):
                node, score = targets[arc], origin.score + weights[arc]
                history, ahead, said = origin.history, origin.ahead, origin.said
                if score < lowest or (time == length and states[node] >= 0):
                    continue
                if highs[node]:
                    outlook = outlooks[_hashed(history, 2 * (lows[node] * 40503 + highs[node]), _OUTLOOKS)]
                    high = highs[node] if words[node] == NO_WORD else -1
                    if outlook.history != history or outlook.low != lows[node] or outlook.high != high:
                        if high < 0:
                            found = _say(grammar, history + 0, lows[node] + 0)
                        else:
                            found = _look_ahead(grammar, history + 0, lows[node] + 0, high + 0)
                        outlook.needed, outlook.paid, outlook.ahead = found
                        outlook.history, outlook.low, outlook.high = history, lows[node], high
                    score += weight * (outlook.paid + outlook.ahead - ahead)
                    history, ahead = outlook.needed, outlook.ahead
                    if high < 0:
                        score += penalty
                        said = np.uint32(said * 0x01000193 + words[node] + 1)
                    if score < lowest:
                        continue

                place = _hashed(node, history, len(slots))
                while slots[place].time == time + 1 and (slots[place].node != node or slots[place].history != history):
                    place = (place + 1) & (len(slots) - 1)
                slot, emits = slots[place], states[node] >= 0
                rival, margin = NO_TOKEN, np.inf
                if slot.time == time + 1:
                    held = tokens[slot.token]
                    lead = score - held.score
                    if lead <= 0:
                        if -lead < held.margin and said != held.said:
                            held.rival, held.margin = spread, -lead
                        continue
                    rival, margin = (held.link, lead) if said != held.said else (held.rival, held.margin + lead)
                # A silent token that has already been passed on is not changed, but made anew.
                if slot.time != time + 1 or slot.token <= spread:
                    if count - emitters + waiters - waiting >= room:
                        return time, emitters - first_live, emitters, floor, True
                    slot.node, slot.history, slot.time, slot.token = (
                        node,
                        history,
                        time + 1,
                        waiters if emits else count,
                    )
                    waiters += emits
                    count += not emits
                token = tokens[slot.token]
                token.score, token.node, token.history, token.ahead, token.said = score, node, history, ahead, said
                token.time, token.link, token.rival, token.margin = time, spread, rival, margin
                if node == END:
                    winner = slot.token
            spread += 1
        if time == length or waiters == waiting:
            if winner == NO_TOKEN:
                winner = first_live
                for index in range(first_live, emitters):
                    winner = index if tokens[index].score > tokens[winner].score else winner
            tokens[count] = tokens[winner]
            return -1, int(time == length), count + 1, floor, False

        best = -np.inf
        block, column = divmod(time - start, BLOCK)
        if len(frames) and column == 0:
            expand(kernel, frames, time, terms)
        for index in range(waiting, waiters):
            state = states[tokens[index].node] + 0  # widened, to compile the scorer once
            if len(frames) and scored_block[state] != block:
                score_states(kernel, terms, state, state + 1, work, scored)
                scored_block[state] = block
            tokens[index].score += scored[state, column] if len(frames) else table[time, state]
            best = max(best, tokens[index].score)

        floor = best - _width(tokens[waiting:waiters], best, limits)
        for index in range(waiting, waiters):
            tokens[count] = tokens[index]
            count += tokens[index].score > floor
    return -1, 0, 0, floor, False
