"""A phone trigram, as sparse counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlingual.base.arrays import Floats, Ints, tally
from xlingual.gpdm.segments import NO_PHONE, columns_of, triples

_BACKING_OFF = 2  # Witten-Bell's share for the lower order is too small on minutes of text


@dataclass(frozen=True, eq=False)
class Trigram:
    """Rows of `counts` are three of `size` phones and how often they followed each other.

    NO_PHONE stands for both ends of an utterance. A lower `order` ignores the earlier phones.
    """

    size: int
    counts: Ints
    order: int = 3

    @classmethod
    def estimate(cls, phones: Sequence[str], sentences: Iterable[Sequence[str]]) -> "Trigram":
        """Labels outside `phones` are passed over."""
        seen: Counter[tuple[int, ...]] = Counter()
        for sentence in sentences:
            seen.update(triples([c for c in columns_of(sentence, phones).tolist() if c != NO_PHONE], NO_PHONE))
        return cls(len(phones), np.array([[*key, n] for key, n in seen.items()], np.int64).reshape(-1, 4))

    def _code(self, phones: Sequence[Ints]) -> Ints:
        """One number for each run of phones."""
        return sum((p % (self.size + 1) * (self.size + 1) ** i for i, p in enumerate(phones[::-1])), np.zeros(1, int))

    @cached_property
    def _orders(self) -> list[tuple[Ints, Floats, Floats, Floats]]:
        """For each order: the codes that were seen, their counts, and each history's total and spare count."""
        orders, base = [], self.size + 1
        for order in range(1, self.order + 1):
            codes, rows = np.unique(self._code(list(self.counts.T[3 - order : 3])), return_inverse=True)
            counts, histories = tally(rows, self.counts[:, 3]), base ** (order - 1)
            spare = _BACKING_OFF * np.maximum(np.bincount(codes // base, minlength=histories), 1.0)
            orders.append((codes, counts, tally(codes // base, counts, histories), spare))
        return orders

    def probabilities(self, *phones: Ints) -> Floats:
        """p(third | first, second) for three arrays that broadcast, each order leaning on the one below."""
        smoothed = np.full(np.broadcast(*phones).shape, 1 / (self.size + 1))
        for order, (codes, counts, totals, spare) in enumerate(self._orders, 1):
            wanted = self._code(phones[-order:])
            rows, history = np.searchsorted(codes, wanted).clip(max=len(codes) - 1), wanted // (self.size + 1)
            seen = np.where(codes[rows] == wanted, counts[rows], 0)
            smoothed = (seen + spare[history] * smoothed) / (totals[history] + spare[history])
        return smoothed
