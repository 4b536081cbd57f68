"""Scorers whose fields are their whole state."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np

from xlingual.frontend import FrontEnd
from xlingual.plugins import Arrays

VERSION = 1
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Stored:
    """Each further field is an array or a number."""

    plugin: ClassVar[str]
    front_end: FrontEnd
    phones: tuple[str, ...]

    def shapes(self) -> Shapes:
        """What the arrays must be. Compiled loops trust them, so a file that disagrees raises ValueError."""
        raise NotImplementedError

    @classmethod
    def _own_fields(cls) -> Iterator[str]:
        return (field.name for field in fields(cls) if field.name not in ("front_end", "phones", "members"))

    def to_arrays(self) -> Arrays:
        own = {name: np.asarray(getattr(self, name)) for name in self._own_fields()}
        return {"version": np.array(VERSION), "phones": np.array(self.phones), **own}

    @classmethod
    def from_arrays(cls, arrays: Arrays, front_end: FrontEnd) -> Self:
        if arrays["version"] > VERSION:
            raise ValueError(f"version {arrays['version']} of a {cls.plugin} scorer needs a newer xlingual")
        own = {name: arrays[name] if arrays[name].ndim else arrays[name].item() for name in cls._own_fields()}
        scorer = cls(front_end, tuple(map(str, arrays["phones"])), **own)
        for name, shape in scorer.shapes().items():
            if arrays[name].shape != shape or not all(shape) or not np.isfinite(arrays[name]).all():
                raise ValueError(f"expected {name} to be finite numbers of shape {shape}, found {arrays[name].shape}")
        return scorer


def total_of(sizes: object) -> int:
    """The total of stored sizes, which must be whole and above zero."""
    counts = np.asarray(sizes)
    if counts.dtype != np.int64 or counts.ndim != 1 or counts.min() < 1 or counts.max() > 1 << 20:
        raise ValueError("expected sizes that are whole and above zero")
    return int(counts.sum())
