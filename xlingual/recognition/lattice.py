"""The tokens that a word search leaves, and the words that can be read from them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Bools, Floats, Floats32, Ints, Ints32
from xlingual.base.compiled import compiled
from xlingual.graph.lexical_tree import Marks
from xlingual.graph.network import END, NO_WORD
from xlingual.recognition.search import Path

Records = NDArray[Any]
NO_TOKEN = -1
TOKEN = np.dtype(
    [
        ("score", np.float64),
        ("node", np.int32),
        ("history", np.int32),
        ("ahead", np.float32),  # the part of its language score that is only expected
        ("said", np.uint32),  # a hash of all its words
        ("time", np.int32),
        ("link", np.int32),  # the token before
        ("rival", np.int32),  # the token before the best loser,
        ("margin", np.float32),  # and by how much that lost
    ]
)


class Hypotheses(NamedTuple):
    """Words from frame `starts` to `ends`, and how far the best path through each falls short of the best of all."""

    words: Ints
    starts: Ints
    ends: Ints
    shortfalls: Floats

    def select(self, rows: Ints | Bools) -> Hypotheses:
        return Hypotheses(self.words[rows], self.starts[rows], self.ends[rows], self.shortfalls[rows])

    def at(self, frame: int) -> Hypotheses:
        """The best of each word that covers a frame."""
        rows = np.flatnonzero((self.starts <= frame) & (frame < self.ends))
        rows = rows[np.argsort(self.shortfalls[rows], kind="stable")]
        return self.select(rows[np.unique(self.words[rows], return_index=True)[1]])

    def confidences(self, rivals: Hypotheses, scale: float) -> Floats:
        """Each word's share among the `rivals` at its middle, which include itself. `scale` multiplies the scores."""
        totals = [np.exp(-scale * rivals.at(middle).shortfalls).sum() for middle in (self.starts + self.ends) // 2]
        return np.minimum(np.exp(-scale * self.shortfalls) / np.array(totals), 1)


class Lattice(NamedTuple):
    """The last token is the winner. The best path through any other goes on to its `follower`."""

    tokens: Records
    shortfalls: Floats32
    followers: Ints32

    def best(self) -> Lattice:
        return pruned(self.tokens.copy(), len(self.tokens) - 1, len(self.tokens), 0.0)

    def path(self) -> Path:
        """Of a lattice that is a single path. One that stops inside a word is closed there."""
        scores = self.tokens["score"]
        return Path(np.append(self.tokens["node"], np.int32(END)), np.append(scores, scores[-1]))

    def hypotheses(self, marks: Marks) -> Hypotheses:
        nodes = self.tokens["node"]
        named = np.flatnonzero(marks.words[nodes] != NO_WORD)
        between = marks.between_words[nodes]
        times = self.tokens["time"].astype(np.int64)
        times[-1] += nodes[-1] != END
        starts = times[_walk(named, self.tokens["link"].copy(), between)]
        ends = times[_walk(named, self.followers, between)]
        found = Hypotheses(marks.words[nodes[named]].astype(np.int64), starts, ends, self.shortfalls[named])
        return found.select(ends > starts)


@compiled
def _walk(origins: Ints, steps: Ints32, stops: Bools) -> Ints:
    reached = origins.copy()
    for index in range(len(reached)):
        while not stops[reached[index]] and steps[reached[index]] != NO_TOKEN:
            reached[index] = steps[reached[index]]
    return reached


def pruned(tokens: Records, live: int, count: int, beam: float) -> Lattice:
    """Keep, in place, the tokens from `live` on and those that lead to one of them at a loss within the beam."""
    shortfalls, followers = _prune(tokens, live, count, float(beam))
    return Lattice(tokens[: len(shortfalls)], shortfalls, followers)


@compiled
def _prune(tokens: Records, live: int, count: int, beam: float) -> tuple[Floats32, Ints32]:
    shortfalls = np.full(count, np.inf, np.float32)
    shortfalls[live:] = 0
    followers = np.full(count, NO_TOKEN, np.int32)
    following = count - 1
    while following >= 0:
        index = following
        shortfall = shortfalls[index]
        following -= 1
        if shortfall < np.inf:
            token = tokens[index]
            if token.link != NO_TOKEN and shortfall < shortfalls[token.link]:
                shortfalls[token.link], followers[token.link] = shortfall, index
            further = shortfall + token.margin
            if further < beam and further < shortfalls[token.rival]:
                shortfalls[token.rival], followers[token.rival] = further, index
                if token.rival > following:  # a later token of the same frame
                    following = token.rival
    places = np.full(count + 1, NO_TOKEN, np.int32)
    kept = 0
    for index in range(count):
        if shortfalls[index] < np.inf:
            places[index] = kept
            tokens[kept], shortfalls[kept], followers[kept] = tokens[index], shortfalls[index], followers[index]
            kept += 1
    for index in range(kept):
        token = tokens[index]
        token.link, token.rival, followers[index] = places[token.link], places[token.rival], places[followers[index]]
        if token.rival == NO_TOKEN:
            token.margin = np.inf
    return shortfalls[:kept], followers[:kept]
