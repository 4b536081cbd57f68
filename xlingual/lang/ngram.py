"""A phone bigram."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from xlingual.base.arrays import Floats


@dataclass(frozen=True, eq=False)
class Bigram:
    """`log_probabilities[a, b]` is ln p(b | a). The last row is the start, and the last column the end."""

    phones: tuple[str, ...]
    log_probabilities: Floats

    @classmethod
    def estimate(cls, phones: Sequence[str], sentences: Iterable[Sequence[str]]) -> "Bigram":
        """Witten-Bell interpolation with an add-one unigram. Labels outside `phones` are passed over."""
        index, edge = {phone: i for i, phone in enumerate(phones)}, len(phones)
        text = [edge]
        for sentence in sentences:
            text += [index[phone] for phone in sentence if phone in index]
            text.append(edge)
        counts = np.zeros((edge + 1, edge + 1))
        np.add.at(counts, (text[:-1], text[1:]), 1)
        unigram = (counts.sum(axis=0) + 1) / (counts.sum() + edge + 1)
        followers = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1)
        smoothed = (counts + followers * unigram) / (counts.sum(axis=1, keepdims=True) + followers)
        return cls(tuple(phones), np.log(smoothed))
