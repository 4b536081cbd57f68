"""Back-off n-grams of words, as ARPA files hold them, and their estimation."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Floats, Ints, Ints32, tally
from xlingual.lang.ngram import EDGE, TextCounts

SENTENCE_START, SENTENCE_END = "<s>", "</s>"
IMPOSSIBLE = -99 * float(np.log(10))  # ARPA's log of zero
ABSENT = -1
_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1.0, 1.5])


class Order(NamedTuple):
    """The n-grams of one length, (count, n), with natural logs of their probabilities and back-off weights."""

    ngrams: Ints32
    log_probabilities: Floats
    backoffs: Floats


def keys_of(ngrams: Ints | Ints32) -> NDArray[np.uint64]:
    """A 64-bit hash of each row. Among ten million rows, two collide once in 400,000 models."""
    keys = np.zeros(len(ngrams), np.uint64)
    for column in ngrams.T:
        keys = (keys + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


@dataclass(frozen=True, eq=False)
class BackoffModel:
    """`orders[0]` has a row for each of `words` in turn, and all n-grams index those."""

    words: tuple[str, ...]
    orders: tuple[Order, ...]

    @cached_property
    def _sorted_keys(self) -> list[tuple[NDArray[np.uint64], Ints]]:
        keys = [keys_of(order.ngrams) for order in self.orders]
        return [(own[rows], rows) for own, rows in zip(keys, map(np.argsort, keys), strict=True)]

    def rows(self, ngrams: Ints | Ints32) -> Ints:
        """Where each of (count, n) n-grams lies in its order, or ABSENT."""
        if ngrams.shape[1] == 1:
            return ngrams[:, 0].astype(np.int64)
        keys, rows = self._sorted_keys[ngrams.shape[1] - 1]
        found = np.full(len(ngrams), ABSENT)
        if len(keys):
            wanted = keys_of(ngrams)
            in_turn = np.argsort(wanted)  # a search in order stays in cache
            places = np.searchsorted(keys, wanted[in_turn]).clip(max=len(keys) - 1)
            found[in_turn] = np.where(keys[places] == wanted[in_turn], rows[places], ABSENT)
        return found

    def log_probabilities(self, ngrams: Ints | Ints32) -> Floats:
        """ln p(last word | those before it), for each row of (count, n)."""
        ngrams = ngrams[:, -len(self.orders) :]
        length = ngrams.shape[1]
        rows = self.rows(ngrams)
        found = np.append(self.orders[length - 1].log_probabilities, 0.0)[rows]
        if (unseen := rows == ABSENT).any():
            backoffs = np.append(self.orders[length - 2].backoffs, 0.0)[self.rows(ngrams[unseen, :-1])]
            found[unseen] = backoffs + self.log_probabilities(ngrams[unseen, 1:])
        return found

    def with_histories(self) -> BackoffModel:
        """The same probabilities, with an entry for the history of every n-gram. Pruning can leave some out."""
        model = self
        for length in range(len(self.orders) - 1, 1, -1):
            histories = model.orders[length].ngrams[:, :-1]
            missing = np.unique(histories[model.rows(histories) == ABSENT], axis=0)
            if len(missing):
                added = Order(missing, model.log_probabilities(missing), np.zeros(len(missing)))
                joined = Order._make(map(np.concatenate, zip(model.orders[length - 1], added, strict=True)))
                model = BackoffModel(self.words, (*model.orders[: length - 1], joined, *model.orders[length:]))
        return model


def kneser_ney(text: TextCounts, more_words: Iterable[str] = ()) -> BackoffModel:
    """Interpolated modified Kneser-Ney (Chen and Goodman, 1998). `more_words` share in the unigram's spare mass.

    >>> model = kneser_ney(TextCounts.of([["a", "b"], ["a"]], 2), ["c"])
    >>> model.words
    ('<s>', '</s>', 'a', 'b', 'c')
    """
    words = tuple(dict.fromkeys([SENTENCE_START, SENTENCE_END, *text.labels, *more_words]))
    index = {word: number for number, word in enumerate(words)}
    counted = text.numbered([index[label] for label in text.labels])
    runs = counted[:, :-1].astype(np.int32)
    runs[runs[:, -1] == EDGE, -1] = index[SENTENCE_END]
    runs[runs == EDGE] = index[SENTENCE_START]
    (seen, seen_counts), *longer = _adjusted_counts(runs, counted[:, -1], index[SENTENCE_START])

    counts = tally(seen[:, 0], seen_counts, len(words))
    discounts = _discounts(counts)
    unigram = np.log((counts - discounts + discounts.sum() / (len(words) - 1)) / counts.sum())
    unigram[index[SENTENCE_START]] = IMPOSSIBLE
    orders = [Order(np.arange(len(words), dtype=np.int32)[:, None], unigram, np.zeros(len(words)))]
    for ngrams, counts in longer:
        lower, below = BackoffModel(words, tuple(orders)), orders[-1]
        histories, discounts = lower.rows(ngrams[:, :-1]), _discounts(counts)
        totals = tally(histories, counts)[histories]
        spare = tally(histories, discounts)[histories] / totals
        below.backoffs[histories] = np.log(spare)
        backed_off = np.exp(below.log_probabilities[lower.rows(ngrams[:, 1:])])
        orders.append(Order(ngrams, np.log((counts - discounts) / totals + spare * backed_off), np.zeros(len(ngrams))))
    return BackoffModel(words, tuple(orders))


def _adjusted_counts(runs: Ints32, counts: Ints | Floats, start: int) -> list[tuple[Ints32, Floats]]:
    """From unigrams up. Below the top order an n-gram counts the words seen before it, unless it opens a sentence."""
    orders = []
    while runs.shape[1]:
        _, firsts, rows = np.unique(keys_of(runs), return_index=True, return_inverse=True)
        runs, counts = runs[firsts], tally(rows, counts)
        padded = (runs[:, 1:2] == start).any(axis=1)
        orders.append((runs[~padded], counts[~padded]))
        runs, counts = runs[:, 1:], np.where(padded, counts, 1)
    return orders[::-1]


def _discounts(counts: Floats) -> Floats:
    """What each count gives up. A small text may have too few of each count to tell."""
    classes = np.minimum(counts, 5).astype(np.int64)
    often = np.bincount(classes, minlength=5)[1:5]
    table = _FALLBACK_DISCOUNTS
    if often.all():
        ranks = np.arange(1, 4)
        estimated = ranks - (ranks + 1) * often[0] / (often[0] + 2 * often[1]) * often[1:] / often[:-1]
        table = np.append(0, estimated) if (estimated > 0).all() else table
    return table[np.minimum(classes, 3)]
