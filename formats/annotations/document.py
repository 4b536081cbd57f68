"""All the tiers of one recording, as a TextGrid, an ELAN file or subtitles hold them."""

import json
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from xlingual.alignment import Tier
from xlingual.corpus.anchors import Row
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike

MARKS = "xlingual"  # the name of the property or the point tier that holds them
VERSION = 1
_OVERLAP = 1e-3  # seconds that two utterances may share through rounding


class Layer(NamedTuple):
    """A tier as its file has it. `name` is unique; `title` is that in the file, where two tiers share one.

    The `form` "parts" fills its parent's annotations without gaps. So does "symbolic", whose times are only shares.
    `style` is ELAN's linguistic type.
    """

    name: str
    rows: Sequence[Row]
    form: Literal["intervals", "points", "parts", "symbolic"] = "intervals"
    speaker: str = ""
    parent: str = ""
    style: str = ""
    title: str = ""

    @property
    def filled(self) -> list[Row]:
        return [row for row in self.rows if row.label.strip()]

    def tier(self) -> Tier:
        labels = [" ".join(row.label.split()) for row in self.rows]
        return Tier(labels, np.array([row.start for row in self.rows]), np.array([row.end for row in self.rows]))


class Voice(NamedTuple):
    """The names of the tiers that go with one transcript. Those that it lacks are empty."""

    speaker: str
    text: str
    words: str = ""
    phones: str = ""
    confidence: str = ""


class Marks(NamedTuple):
    """What we leave in a file to know our work again: its `voices`, and a digest of each word that we placed."""

    voices: Sequence[Voice] = ()
    digests: frozenset[str] = frozenset()

    def text(self) -> str:
        """It has no quotes and no brackets, which some scripts for TextGrids would spoil."""
        voices = b64encode(json.dumps(self.voices, ensure_ascii=False).encode()).decode()
        return " ".join([str(VERSION), voices, *sorted(self.digests)])

    @classmethod
    def parse(cls, text: str, path: PathLike) -> Marks:
        """Marks that were damaged count as none, so that all in the file is taken for a person's work."""
        try:
            version, voices, *digests = text.split()
            if int(version) > VERSION:
                raise FormatError(path, f"version {version} of its marks needs a newer xlingual")
            return cls([Voice(*map(str, voice)) for voice in json.loads(b64decode(voices))], frozenset(digests))
        except ValueError, TypeError, RecursionError:
            return cls()


@dataclass(frozen=True, eq=False)
class Document:
    """Times are those of the recording `audio`. `source` is the file that it was read from."""

    layers: Sequence[Layer]
    marks: Marks = field(default_factory=Marks)
    duration: float = 0.0
    source: Path | None = None
    audio: Path | None = None

    @cached_property
    def by_name(self) -> dict[str, Layer]:
        return {layer.name: layer for layer in self.layers}

    def rows(self, name: str) -> Sequence[Row]:
        return self.by_name[name].rows if name and name in self.by_name else ()

    def ancestors(self, name: str) -> Iterator[str]:
        while name in self.by_name and (name := self.by_name[name].parent):
            yield name


def distinct(names: Sequence[str]) -> list[str]:
    """Praat lets tiers share a name. Those are told apart as `name#1`, `name#2`."""
    counts = Counter(names)
    seen = Counter[str]()
    told_apart = []
    for name in names:
        seen[name] += 1
        told_apart.append(f"{name}#{seen[name]}" if counts[name] > 1 else name)
    return told_apart


def in_lanes[Item](
    items: Iterable[tuple[str, Item]], span: Callable[[Item], tuple[float, float]]
) -> Iterator[tuple[str, str, list[Item]]]:
    """Each speaker's items in order of time, with the speaker and a name. Those that overlap go on as `Ana (2)`.

    Speakers keep the order in which they are first named.
    """
    speakers: dict[str, list[Item]] = {}
    for speaker, item in items:
        speakers.setdefault(speaker, []).append(item)
    for speaker, own in speakers.items():
        lanes: list[list[Item]] = []
        ends: list[float] = []
        for (start, end), item in sorted(zip(map(span, own), own, strict=True), key=lambda pair: pair[0]):
            free = next((index for index, busy in enumerate(ends) if busy <= start + _OVERLAP), len(lanes))
            if free == len(lanes):
                lanes.append([])
                ends.append(end)
            lanes[free].append(item)
            ends[free] = end
        for index, lane in enumerate(lanes):
            yield speaker, f"{speaker} ({index + 1})".strip() if index else speaker, lane
