"""The one search: Viterbi and forward-backward over a graph of states, within a beam.

It reads a matrix of log-likelihoods, wherever that came from. Given a scorer and frames in its place, it
scores only the states that the beam reaches, a block of frames at a time. Given an outlook, it holds each
path to the beam by what the path can still gain as well.

The forward pass leaves a *token* for each node that it visits at each time. Going back over the tokens
gives the best path or the posteriors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Floats, Floats32, Frames, Ints32
from xlingual.base.compiled import compiled, inlined
from xlingual.errors import UtteranceError
from xlingual.graph.compiling import Arcs
from xlingual.graph.network import END, START
from xlingual.recognition.look_ahead import NO_OUTLOOK, Outlook
from xlingual.scorer import Scorer
from xlingual.scorer.gmm import Kernel, expand, fast_exp, fast_log, score_states
from xlingual.scorer.kernels import BLOCK, new_block

MAX_TOKENS = 1 << 25  # 24 bytes each
_TOKENS_PER_NODE = 4  # room for one frame: a silent node can be reached again after it has passed its token on
_UNREACHED = -1e300  # not minus infinity, so that the end gets no token before the last frame
_NEGLIGIBLE = 1e-7  # of posterior probability
_NONE = np.empty((0, 0), np.float32)
_NO_INTS = np.empty(0, np.int64)
_NO_KERNEL = Kernel(_NONE.ravel(), _NONE.ravel(), False, _NONE, _NO_INTS, _NO_INTS, _NONE.ravel(), _NO_INTS, _NO_INTS)


class Evidence(NamedTuple):
    """Log-likelihoods as a (frames, states) `table`, or the `kernel` and `frames` to compute them from."""

    table: Floats32
    kernel: Kernel = _NO_KERNEL
    frames: Frames = _NONE

    @classmethod
    def on_demand(cls, scorer: Scorer, frames: Frames) -> Evidence:
        scorer.check(frames)
        return cls(_NONE, scorer.kernels[0], frames) if scorer.by_state else cls(scorer(frames))


class Path(NamedTuple):
    """The nodes on the best path, emitting or not, with the total score after each."""

    nodes: Ints32
    scores: Floats


class Occupation(NamedTuple):
    """The posterior `weights` of `states` at `frames`, in order of time."""

    frames: Ints32
    states: Ints32
    weights: Floats32

    @classmethod
    def of_path(cls, states: Ints32) -> Occupation:
        """From the state of each node on a path, which is negative where the node emits nothing."""
        states = states[states >= 0]
        return cls(np.arange(len(states), dtype=np.int32), states, np.ones(len(states), np.float32))


class Posteriors(NamedTuple):
    log_likelihood: float
    occupation: Occupation
    arc_counts: Floats


class _Tokens(NamedTuple):
    nodes: Ints32
    links: Ints32  # Viterbi: the token before. Forward-backward: the time.
    arrivals: Floats
    scores: Floats  # after the node's emission


def best_path(
    arcs: Arcs, evidence: Evidence, beam: float = np.inf, scale: float = 1.0, outlook: Outlook = NO_OUTLOOK
) -> Path:
    """Viterbi. `scale` multiplies the log-likelihoods."""
    tokens, count = _search(arcs, evidence, outlook, beam, scale, summing=False)
    count = _collect(tokens, count - 1, count)
    return Path(tokens.nodes[:count].copy(), tokens.scores[:count].copy())


def posteriors(
    arcs: Arcs, evidence: Evidence, beam: float = np.inf, scale: float = 1.0, outlook: Outlook = NO_OUTLOOK
) -> Posteriors:
    """Forward-backward. `scale` multiplies the log-likelihoods."""
    tokens, count = _search(arcs, evidence, outlook, beam, scale, summing=True)
    frames, states, weights, arc_counts = _backward(arcs, tokens, count, int(arcs.states.max()) + 1)
    return Posteriors(float(tokens.scores[count - 1]), Occupation(frames, states, weights), arc_counts)


def _search(
    arcs: Arcs, evidence: Evidence, outlook: Outlook, beam: float, scale: float, summing: bool
) -> tuple[_Tokens, int]:
    """The forward pass, with ever wider beams until one reaches the end."""
    for width in dict.fromkeys((beam, 3 * beam, 12 * beam, np.inf)):
        guide = outlook if width < np.inf else NO_OUTLOOK
        tokens, count = _forward(arcs, evidence, guide, float(width), float(scale), summing)
        if count:
            return tokens, count
    raise UtteranceError("no path fits: the speech is too short for its transcript")


def _forward(
    arcs: Arcs, evidence: Evidence, outlook: Outlook, beam: float, scale: float, summing: bool
) -> tuple[_Tokens, int]:
    """The tokens and their number, the last being at the end of the graph; or none, if no path got there."""
    margin = _TOKENS_PER_NODE * len(arcs.states)
    start = _Tokens(np.full(1, START, np.int32), np.full(1, 0 if summing else -1, np.int32), np.zeros(1), np.zeros(1))
    tokens, time, live, count = _grown(start, 1, (1 << 17) + 2 * margin), 0, 1, 1
    while True:
        time, live, count = _advance(arcs, evidence, outlook, beam, scale, summing, tokens, time, count - live, count)
        if time < 0:
            return tokens, count
        if not summing:
            count = _collect(tokens, count - live, count)
        if 2 * (count + margin) > len(tokens.nodes):
            if len(tokens.nodes) >= MAX_TOKENS:
                raise UtteranceError("the search outgrew its memory: does the transcript fit the speech?")
            tokens = _grown(tokens, count, min(3 * len(tokens.nodes), MAX_TOKENS))


def _grown(tokens: _Tokens, count: int, capacity: int) -> _Tokens:
    def grow(column: NDArray[Any]) -> NDArray[Any]:
        grown = np.empty(capacity, column.dtype)
        grown[:count] = column[:count]
        return grown

    return _Tokens(grow(tokens.nodes), grow(tokens.links), grow(tokens.arrivals), grow(tokens.scores))


@inlined
def _at(index: int) -> int:
    """An index without a sign, which spares the check for counting from the end."""
    return np.uint32(index)  # type: ignore[return-value]


@inlined
def _log_add(a: float, b: float) -> float:
    high, gap = max(a, b), abs(a - b)
    return high + float(fast_log(np.float32(1) + fast_exp(np.float32(-gap)))) if gap < 17 else high


@compiled
def _advance(
    arcs: Arcs,
    evidence: Evidence,
    outlook: Outlook,
    beam: float,
    scale: float,
    summing: bool,
    tokens: _Tokens,
    start: int,
    spread: int,
    count: int,
) -> tuple[int, int, int]:
    """Go on from frame `start`, where tokens `spread` to `count` are alive, until the arrays are nearly full.

    Returns the frame reached (-1 when there is no more to do), the number of live tokens, and that of all.
    """
    states, offsets, targets, weights = arcs
    table, kernel, frames = evidence
    nodes, links, arrivals, scores = tokens
    size, length = len(states), max(len(table), len(frames))
    terms, work = new_block(kernel.natural.shape[1]), new_block(len(kernel.natural))
    scored = new_block(len(kernel.lowest))
    scored_block = np.full(len(kernel.lowest), -1)
    arriving, origins, emitted = np.full(size, -np.inf), np.zeros(size, np.int32), np.empty(size)
    promise = np.empty(size)  # a score with its outlook
    waiting = np.empty(size + 1, np.int32)  # the emitting nodes that something has arrived at
    groups, entering, leaving = outlook
    guided = len(groups) > 0
    floor = least_promise = -np.inf

    for time in range(start, length + 1):
        if count + _TOKENS_PER_NODE * size > len(nodes):
            return time, count - spread, count

        # Tokens follow their arcs. One that reaches a silent node makes a new token, which follows in turn.
        # What an offer leads to is hard to predict, so it is counted and selected rather than branched on.
        waiters, emitters = 0, count
        arriving[END] = _UNREACHED
        while spread < count:
            if count + size + 1 >= len(nodes):
                return -1, 0, 0
            token = _at(spread)
            node = _at(nodes[token])
            if spread >= emitters:
                arrivals[token] = scores[token] = arriving[node]
                links[token] = time if summing else origins[node]
                arriving[node] = -np.inf
            score = scores[token]
            for arc in range(_at(offsets[node]), _at(offsets[_at(node + 1)])):
                target, offer = _at(targets[arc]), score + weights[arc]
                if guided and not offer + scale * entering[time, _at(groups[target])] > least_promise:
                    continue
                held, emits = arriving[target], states[target] >= 0
                first = (offer > floor) & (held == -np.inf)
                waiting[_at(waiters)] = nodes[_at(count)] = target
                waiters += first & emits
                count += first & ~emits
                if summing:
                    arriving[target] = _log_add(held, offer)
                else:
                    better = (offer > floor) & (offer > held)
                    arriving[target] = offer if better else held
                    origins[target] += better * (spread - origins[target])
            spread += 1
        if time == length or waiters == 0:
            reached = time == length and arriving[END] > _UNREACHED
            nodes[count], links[count] = END, time if summing else origins[END]
            arrivals[count] = scores[count] = arriving[END]
            return -1, 0, count + 1 if reached else 0

        best = -np.inf
        block, column = divmod(time - start, BLOCK)
        if len(frames) and column == 0:
            expand(kernel, frames, time, terms)
        for i in range(waiters):
            node = _at(waiting[i])
            state = _at(states[node])
            if len(frames) and scored_block[state] != block:
                score_states(kernel, terms, state + 0, state + 1, work, scored)  # widened, to compile it once
                scored_block[state] = block
            emitted[i] = arriving[node] + scale * (scored[state, column] if len(frames) else table[time, state])
            promise[i] = emitted[i] + scale * leaving[time + 1, _at(groups[node])] if guided else emitted[i]
            best = max(best, promise[i])

        for i in range(waiters):
            node, token = _at(waiting[i]), _at(count)
            nodes[token], links[token] = node, time if summing else origins[node]
            arrivals[token], scores[token] = arriving[node], emitted[i]
            count += promise[i] > best - beam
            arriving[node] = -np.inf
        # The backward pass counts every arc of a token, so only Viterbi may drop one that could matter.
        floor = -np.inf if summing or guided else best - beam
        least_promise = best - beam
    return -1, 0, 0


@compiled
def _collect(tokens: _Tokens, live: int, count: int) -> int:
    """Keep only the tokens from `live` on and their ancestors, in order. Returns how many are left."""
    nodes, links, _, scores = tokens
    places = np.zeros(count, np.int32)
    for first in range(live, count):
        token = first
        while token >= 0 and not places[token]:
            places[token] = 1
            token = links[token]
    kept = 0
    for token in range(count):
        if places[token]:
            places[token] = kept
            nodes[kept], scores[kept] = nodes[token], scores[token]
            links[kept] = places[links[token]] if links[token] >= 0 else -1
            kept += 1
    return kept


@compiled
def _backward(arcs: Arcs, tokens: _Tokens, count: int, state_count: int) -> tuple[Ints32, Ints32, Floats32, Floats]:
    """Hand each token's posterior back to those that arrived at it, in proportion to what they brought."""
    states, offsets, targets, weights = arcs
    nodes, times, arrivals, scores = tokens
    shares = np.zeros(count)
    arc_counts = np.zeros(len(targets))
    # Each node's next token at an even and at an odd time, and that time; -1 if its posterior is negligible.
    following = np.full((2, len(states)), count - 1)
    following_time = np.full((2, len(states)), -1, np.int32)
    shares[-1], following_time[times[count - 1] & 1, END] = 1.0, times[count - 1]
    occupied = 0
    for token in range(count - 2, -1, -1):
        node, share = nodes[token], 0.0
        time = times[token] + (states[node] >= 0)
        for arc in range(offsets[node], offsets[node + 1]):
            if following_time[time & 1, targets[arc]] == time:
                after = following[time & 1, targets[arc]]
                flow = shares[after] * np.exp(scores[token] + weights[arc] - arrivals[after])
                arc_counts[arc] += flow
                share += flow
        shares[token], following[times[token] & 1, node] = share, token
        following_time[times[token] & 1, node] = times[token] if share > _NEGLIGIBLE else -1
        occupied += share > _NEGLIGIBLE and states[node] >= 0

    frames, visited = np.empty(occupied, np.int32), np.empty(occupied, np.int32)
    occupancy = np.empty(occupied, np.float32)
    latest = np.full(state_count, -1)  # each state's last row: nodes that share a state share a row
    rows = 0
    for token in range(count):
        state = states[nodes[token]]
        if shares[token] > _NEGLIGIBLE and state >= 0:
            if latest[state] < 0 or frames[latest[state]] != times[token]:
                frames[rows], visited[rows], occupancy[rows], latest[state] = times[token], state, 0, rows
                rows += 1
            occupancy[latest[state]] += shares[token]
    return frames[:rows], visited[:rows], occupancy[:rows], arc_counts
