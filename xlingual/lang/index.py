"""Looking up a million words, in a tenth of the memory of a dict."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Bools, Ints

Texts = NDArray[Any]  # of NumPy's StringDType

_BATCH = 4096  # strings that stay in cache together


def lists_of(column: NDArray[Any]) -> Iterator[list[Any]]:
    return (column[first : first + _BATCH].tolist() for first in range(0, len(column), _BATCH))


def each_of(column: NDArray[Any]) -> Iterator[Any]:
    return chain.from_iterable(lists_of(column))


def translated(text: str, replacement: Callable[[str], str]) -> str:
    """With each character replaced. Beyond ASCII, `str.translate` takes four times as long.

    >>> translated("Straße", str.upper)
    'STRASSE'
    """
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
    counts = np.bincount(codes)
    present = np.flatnonzero(counts)
    replacements = np.array([replacement(chr(code)) for code in present.tolist()], "<U")
    table = np.zeros(len(counts), replacements.dtype)
    table[present] = replacements
    return table.take(codes).tobytes().decode("utf-32-le").replace("\0", "")


def hashes_of(keys: Iterable[str]) -> Ints:
    return np.fromiter(map(hash, keys), np.int64)


class Index:
    """The rows of keys, by their hashes. Two keys may share one, so callers compare what they find.

    >>> Index(hashes_of(["b", "a", "b"])).rows("b")
    [0, 2]
    """

    def __init__(self, hashes: Ints):
        # With its row in the low bits, a hash needs only a plain sort, which is several times the quickest.
        self._row_mask = (1 << len(hashes).bit_length()) - 1
        self._sorted: Ints = np.sort(hashes & ~self._row_mask | np.arange(len(hashes)))

    def rows(self, key: str) -> list[int]:
        first = self._sorted.searchsorted(hash(key) & ~self._row_mask)
        end = self._sorted.searchsorted(hash(key) | self._row_mask, "right")
        return [entry & self._row_mask for entry in self._sorted[first:end].tolist()]

    @cached_property
    def shared(self) -> Bools:
        """For each row, whether another has its hash."""
        pairs = np.flatnonzero(np.diff(self._sorted & ~self._row_mask) == 0)
        shared = np.zeros(len(self._sorted), bool)
        shared[self._sorted[np.append(pairs, pairs + 1)] & self._row_mask] = True
        return shared


class Indexed:
    """Hashes differ between processes, so an `_index` is left out of a pickle, and is made again."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}
