"""An n-gram as an automaton over pronunciations, in the flat arrays that the word search reads."""

from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats32, Ints, Ints32, offsets_of, ranges
from xlingual.lang.backoff import ABSENT, SENTENCE_END, SENTENCE_START, BackoffModel

NO_HISTORY = 0


class Grammar(NamedTuple):
    """History h owns arcs `offsets[h]` to `offsets[h + 1]`, in order of their `entries`, which are pronunciations.

    Any other entry costs `backoffs[h]`, and is then sought in the history `shorter[h]`. NO_HISTORY has them all.
    """

    start: int
    offsets: Ints32
    entries: Ints32
    weights: Floats32
    targets: Ints32
    backoffs: Floats32
    shorter: Ints32


def compile_grammar(model: BackoffModel, words: Ints) -> Grammar:
    """`words` gives the model's word for each entry. One more entry, after these, ends the sentence."""
    firsts = 1 + offsets_of([len(order.ngrams) for order in model.orders[:-1]])

    def history_after(ngrams: Ints32) -> Ints:
        """The longest end of each n-gram that the model knows."""
        ngrams = ngrams[:, max(ngrams.shape[1] + 1 - len(model.orders), 0) :]
        if not ngrams.size:
            return np.full(len(ngrams), NO_HISTORY)
        rows = model.rows(ngrams)
        found = firsts[ngrams.shape[1] - 1] + rows
        found[rows == ABSENT] = history_after(ngrams[rows == ABSENT, 1:])
        return found

    origins = np.concatenate([history_after(order.ngrams[:, :-1]) for order in model.orders])
    targets = np.concatenate([history_after(order.ngrams) for order in model.orders])
    said = np.concatenate([order.ngrams[:, -1] for order in model.orders])
    weights = np.concatenate([order.log_probabilities for order in model.orders])
    if SENTENCE_END in model.words:
        end = model.words.index(SENTENCE_END)
    else:  # a sentence may then end anywhere
        end = len(model.words)
        origins, targets = np.append(origins, NO_HISTORY), np.append(targets, NO_HISTORY)
        said, weights = np.append(said, end), np.append(weights, 0.0)

    words = np.append(words, end)
    ways = np.bincount(words, minlength=len(model.words) + 1)
    entries = np.argsort(words)[ranges(offsets_of(ways)[said], ways[said])]
    arcs = np.repeat(np.arange(len(said)), ways[said])
    in_turn = np.argsort(origins[arcs] * len(words) + entries)
    arcs = arcs[in_turn]
    opening = [[model.words.index(SENTENCE_START)]] if SENTENCE_START in model.words else [[]]
    histories = model.orders[:-1]
    return Grammar(
        int(history_after(np.array(opening, np.int32))[0]),
        offsets_of(np.bincount(origins[arcs], minlength=firsts[-1])).astype(np.int32),
        entries[in_turn].astype(np.int32),
        weights[arcs].astype(np.float32),
        targets[arcs].astype(np.int32),
        np.concatenate([[0], *(order.backoffs for order in histories)]).astype(np.float32),
        np.concatenate([[NO_HISTORY], *(history_after(order.ngrams[:, 1:]) for order in histories)]).astype(np.int32),
    )
