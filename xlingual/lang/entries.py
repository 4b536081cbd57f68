"""The entries of a lexicon."""

import math
from collections.abc import Collection, ItemsView, Iterable, Iterator, Mapping, ValuesView
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Bools, Floats
from xlingual.lang.index import Index, Indexed, Texts, each_of, hashes_of, lists_of

_MANY = 0.1  # the share of the words after which a job is likely to ask for all, and one sweep is quicker


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0


Ways = tuple[Pronunciation, ...]


def collected(rows: Iterable[tuple[str, Pronunciation]]) -> dict[str, Ways]:
    """Of a word's rows that have the same phones, the first counts."""
    entries: dict[str, Ways] = {}
    for word, pronunciation in rows:
        earlier = entries.get(word, ())
        if all(known.phones != pronunciation.phones for known in earlier):
            entries[word] = (*earlier, pronunciation)
    return entries


def words_in(words: Collection[str]) -> Texts:
    return words.words if isinstance(words, PackedEntries) else np.array(list(words), np.dtypes.StringDType())


def phones_in(entries: Mapping[str, Ways]) -> set[str]:
    if isinstance(entries, PackedEntries):
        return entries.phones
    return {phone for ways in entries.values() for way in ways for phone in way.phones}


class PackedEntries(Mapping[str, Ways], Indexed):
    """What `collected` would give, kept as three columns until a word is asked for.

    Blanks part a row's phones. A row whose probability is NaN is empty, as for a comment. `index` is that of
    the words, if it is at hand.
    """

    def __init__(self, words: Texts, phones: Texts, probabilities: Floats, index: Index | None = None):
        self._words = words
        self._phones = phones
        self._probabilities = probabilities
        self._asked: dict[str, Ways] = {}
        if index:
            self._index = index

    @cached_property
    def _index(self) -> Index:
        return Index(hashes_of(each_of(self._words)))

    @cached_property
    def _firsts(self) -> Bools:
        """For each row, whether it is the first of its word."""
        shared = self._index.shared.nonzero()[0][::-1]
        earliest = dict(zip(each_of(self._words[shared]), each_of(shared), strict=True))
        firsts = ~self._index.shared
        firsts[list(earliest.values())] = True
        return firsts & ~np.isnan(self._probabilities)

    @cached_property
    def words(self) -> Texts:
        return self._words[self._firsts]

    @cached_property
    def phones(self) -> set[str]:
        phones: set[str] = set()
        for rows in lists_of(self._phones):
            phones.update(" ".join(rows).split())
        return phones

    def _look_up(self, word: str) -> Ways:
        rows = (
            (self._words[row], Pronunciation(tuple(self._phones[row].split()), self._probabilities.item(row)))
            for row in self._index.rows(word)
            if not math.isnan(self._probabilities[row])
        )
        return collected(rows).get(word, ())

    @cached_property
    def _unpacked(self) -> dict[str, Ways]:
        return dict(self.sweep())

    def __getitem__(self, word: str) -> Ways:
        if len(self._asked) > _MANY * len(self._words):
            return self._unpacked[word]
        if word not in self._asked:
            self._asked[word] = self._look_up(word)
        if not self._asked[word]:
            raise KeyError(word)
        return self._asked[word]

    def __iter__(self) -> Iterator[str]:
        return compress(each_of(self._words), each_of(self._firsts))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._firsts))

    def items(self) -> ItemsView[str, Ways]:
        return _Items(self)

    def values(self) -> ValuesView[Ways]:
        return _Values(self)

    def sweep(self) -> Iterator[tuple[str, Ways]]:
        """Every entry, with few look-ups and none kept."""
        if "_unpacked" in vars(self):
            yield from self._unpacked.items()
            return
        columns: list[NDArray[Any]] = [self._words, self._phones, self._probabilities, self._index.shared]
        rows = zip(*map(each_of, columns), strict=True)
        for word, phones, probability, shared in compress(rows, each_of(self._firsts)):
            yield word, self._look_up(word) if shared else (Pronunciation(tuple(phones.split()), probability),)


class _Items(ItemsView[str, Ways]):
    _mapping: PackedEntries

    def __iter__(self) -> Iterator[tuple[str, Ways]]:
        return self._mapping.sweep()


class _Values(ValuesView[Ways]):
    _mapping: PackedEntries

    def __iter__(self) -> Iterator[Ways]:
        return (ways for _, ways in self._mapping.sweep())
