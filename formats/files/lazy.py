"""A table whose entries are read when they are asked for."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


class LazyTable[Item](Mapping[str, Item]):
    """`entries` say where each item is, and `read` fetches one from there."""

    def __init__(self, entries: Mapping[str, Any], read: Callable[[Any], Item]):
        self._entries = entries
        self._read = read

    def __getitem__(self, key: str) -> Item:
        return self._read(self._entries[key])

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
