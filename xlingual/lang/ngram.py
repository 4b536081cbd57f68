"""N-gram models of any order, and the phone bigram as a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlingual.base.arrays import Floats, Ints, tally

EDGE = -1  # stands for both ends of a sentence


def ngrams[Label](labels: Sequence[Label], order: int, edge: Label) -> Iterator[tuple[Label, ...]]:
    """Each label, and then the end, after the `order - 1` before it."""
    padded = [*[edge] * (order - 1), *labels, edge]
    return zip(*(padded[start:] for start in range(order)), strict=False)


@dataclass(frozen=True, eq=False)
class Ngram:
    """Witten-Bell interpolation over labels from 0 to `size - 1`, and EDGE.

    A row of `counts` is a run of labels and how often it was seen. A lower `order` ignores its earlier labels.
    `backing_off` multiplies the share of the order below. With `add_one`, the unigram is Laplace's.
    """

    size: int
    counts: Ints
    order: int = 3
    backing_off: float = 1.0
    add_one: bool = False

    @staticmethod
    def count(sentences: Iterable[Sequence[int]], order: int) -> Ints:
        """The `counts` of a text, (runs, order + 1)."""
        seen = Counter(run for sentence in sentences for run in ngrams(sentence, order, EDGE))
        return np.array([[*run, count] for run, count in seen.items()], np.int64).reshape(-1, order + 1)

    def _code(self, labels: Sequence[Ints]) -> Ints:
        """One number for each run of labels."""
        return np.asarray(np.ravel_multi_index(tuple(labels), (self.size + 1,) * len(labels), mode="wrap"))

    @cached_property
    def _orders(self) -> list[tuple[Ints, Floats, Ints, Floats, Floats]]:
        """For each order: the runs seen and their counts; their histories, with the total and the followers of each."""
        orders = []
        for order in range(1, self.order + 1):
            runs, rows = np.unique(self._code(list(self.counts.T[-1 - order : -1])), return_inverse=True)
            counts = tally(rows, self.counts[:, -1])
            histories, rows, followers = np.unique(runs // (self.size + 1), return_inverse=True, return_counts=True)
            orders.append((runs, counts, histories, tally(rows, counts), followers.astype(float)))
        return orders

    def probabilities(self, *labels: Ints) -> Floats:
        """p(last label | those before it), for `order` or more arrays that broadcast."""
        base = self.size + 1
        smoothed = np.full(np.broadcast(*labels).shape, 1 / base)
        for order, (runs, counts, histories, totals, followers) in enumerate(self._orders, 1):
            run = self._code(labels[-order:])
            kinds = np.maximum(_look_up(histories, followers, run // base), 1)
            spare = base if self.add_one and order == 1 else self.backing_off * kinds
            total = _look_up(histories, totals, run // base)
            smoothed = (_look_up(runs, counts, run) + spare * smoothed) / (total + spare)
        return smoothed


def _look_up(keys: Ints, values: Floats, wanted: Ints) -> Floats:
    """Zero where the sorted `keys` lack what is wanted."""
    if not len(keys):
        return np.zeros(wanted.shape)
    rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[rows] == wanted, values[rows], 0)


@dataclass(frozen=True, eq=False)
class TextCounts:
    """What is kept of a text: its `labels`, and `counts` of their runs as `Ngram.count` gives them."""

    labels: tuple[str, ...]
    counts: Ints

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]], order: int) -> TextCounts:
        """Labels and runs are sorted, so that their order tells nothing of the text."""
        index: dict[str, int] = {}
        counts = Ngram.count(([index.setdefault(label, len(index)) for label in each] for each in sentences), order)
        places = {label: place for place, label in enumerate(sorted(index))}
        counts = cls(tuple(index), counts).numbered([places[label] for label in index])
        return cls(tuple(places), counts[np.lexsort(counts.T[::-1])])

    def numbered(self, numbers: Sequence[int]) -> Ints:
        """The `counts`, with these numbers for the labels."""
        return np.column_stack([np.array([*numbers, EDGE])[self.counts[:, :-1]], self.counts[:, -1]])

    def up_to(self, order: int) -> TextCounts:
        return TextCounts(self.labels, self.counts[:, -1 - order :])


@dataclass(frozen=True)
class Texts:
    """What a model keeps of the transcripts that it was made from."""

    phones: TextCounts
    words: TextCounts | None = None


@dataclass(frozen=True, eq=False)
class Bigram:
    """`log_probabilities[a, b]` is ln p(b | a). The last row is the start, and the last column the end."""

    phones: tuple[str, ...]
    log_probabilities: Floats

    @classmethod
    def estimate(cls, phones: Sequence[str], sentences: Iterable[Sequence[str]]) -> Bigram:
        """Witten-Bell interpolation with an add-one unigram. Labels outside `phones` are passed over."""
        known = set(phones)
        return cls.from_counts(phones, TextCounts.of(([p for p in each if p in known] for each in sentences), 2))

    @classmethod
    def from_counts(cls, phones: Sequence[str], text: TextCounts) -> Bigram:
        """The same from counts. Runs with a label outside `phones` are passed over."""
        index = {phone: i for i, phone in enumerate(phones)}
        counts = text.numbered([index.get(label, len(phones)) for label in text.labels])
        known = (counts[:, :-1] < len(phones)).all(axis=1)
        model = Ngram(len(phones), counts[known], order=2, add_one=True)
        labels = np.arange(len(phones) + 1)
        return cls(tuple(phones), np.log(model.probabilities(labels[:, None], labels)))
