"""The lines of a large dictionary, taken apart in bulk.

Nearly all are ordinary: a word, a gap that may hold probabilities, and phones with nothing odd about them. Ordinary
lines with the same gap mean the same but for their word and their phones. So the reader needs to see only the first
of them, and the lines that are not ordinary, to learn the file's layout and to find every fault.
"""

import re
from collections.abc import Iterable
from itertools import count

import numpy as np

from xlingual.formats.files.reading import chunks_of
from xlingual.lang.entries import PackedEntries, Pronunciation
from xlingual.lang.index import Index, hashes_of
from xlingual.lang.spelling import visible

# Spelled out, the blanks of `\s` become a table, which is three times as quick to look up.
_BLANKS = r"\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_LINE = re.compile(
    rf"""
    (?: ([^\s(,;"\#\ufeff] [^{_BLANKS}(,;]*+) (?:\(\d++\))?+       # the word, and the number of its variant
        ( (?:\ ++ (?:\d\.\d++|1) (?=\ ))*+ \ ++ | (?:\t (?:\d\.\d++|1) (?=\t))*+ \t )
        (?! 1\s | \d*+[.eE][-\d] | \d++\. )                        # no further probability
        (\S++ \ ++ \S .*+) \n                                      # two phones or more
    | (.*+) \n )""",
    re.VERBOSE,
)
_SIGNS = "\t,;#/["  # of columns, comments and brackets


class Columns:
    """`samples` are the lines to be read in full, with their numbers."""

    def __init__(self, text: str):
        size = text.count("\n") + (not text.endswith("\n"))
        self.samples: list[tuple[int, str]] = []
        self._words = np.empty(size, np.dtypes.StringDType())
        self._phones = np.empty(size, np.dtypes.StringDType())
        self._hashes = np.empty(size, np.int64)  # of the words, taken while they are still strings
        self._leaders = np.empty(size, np.int64)  # for each row, that of the sample which stands for it
        self._gaps: dict[str | None, int] = {}  # the first row of each
        first = 0
        for chunk in chunks_of(text):
            first = self._add(chunk if chunk.endswith("\n") else chunk + "\n", first)

    def _add(self, chunk: str, first: int) -> int:
        """Fill the rows from `first` on, and return the next."""
        parts = _LINE.split(chunk)
        words, gaps, phones, others = (parts[group::5] for group in range(1, 5))
        if not _are_ordinary(" ".join(filter(None, phones))):
            for at in [at for at, own in enumerate(phones) if own and not _are_ordinary(own)]:
                others[at] = words[at] + gaps[at] + phones[at]
                words[at] = gaps[at] = phones[at] = None
        rows = np.arange(first, first + len(words))
        leaders = np.fromiter(map(self._gaps.setdefault, gaps, count(first)), np.int64)
        leaders = np.where(leaders == self._gaps.get(None, -1), rows, leaders)
        for at in np.flatnonzero(leaders == rows).tolist():
            self.samples.append((first + at + 1, words[at] + gaps[at] + phones[at] if gaps[at] else others[at]))
            words[at] = ""
            phones[at] = phones[at] or ""
        end = first + len(words)
        self._words[first:end] = words
        self._hashes[first:end] = hashes_of(words)
        self._phones[first:end] = phones
        self._leaders[first:end] = leaders
        return end

    def entries(self, read: Iterable[tuple[int, tuple[str, Pronunciation]]]) -> PackedEntries | None:
        """Given what was `read` in the samples, by line. None if a gap turned out to hold a phone."""
        probabilities = np.full(len(self._words), np.nan)
        for number, (word, way) in read:
            row = number - 1
            if self._phones[row] and tuple(self._phones[row].split()) != way.phones:
                return None
            self._words[row] = word
            self._hashes[row] = hash(word)
            self._phones[row] = " ".join(way.phones)
            probabilities[row] = way.probability
        return PackedEntries(self._words, self._phones, probabilities[self._leaders], Index(self._hashes))


def _are_ordinary(phones: str) -> bool:
    return not any(sign in phones for sign in _SIGNS) and visible(phones) == phones
