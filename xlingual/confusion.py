"""Frame-overlap confusion matrices between target units and source units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from xlingual.alignment import Tier, frames_of_tiers
from xlingual.arrays import Floats, Ints, tally
from xlingual.clock import Clock
from xlingual.errors import XlingualError, some

if TYPE_CHECKING:
    import pandas as pd

WHOLE_PHONE = 0


class Unit(NamedTuple):
    """A phone, or one of its states counted from 1. `source` names the model, and is empty for the target."""

    phone: str
    state: int = WHOLE_PHONE
    source: str = ""

    def __str__(self) -> str:
        return (f"{self.source}:" if self.source else "") + self.phone + (f"[{self.state}]" if self.state else "")


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts[t, i]` is the number of frames on which target unit t and source unit i overlap.

    Matrices add up over utterances and over sources, whatever units each has.
    """

    targets: tuple[Unit, ...]
    sources: tuple[Unit, ...]
    counts: Floats

    @classmethod
    def empty(cls) -> "Confusion":
        return cls((), (), np.zeros((0, 0)))

    def __add__(self, other: "Confusion") -> "Confusion":
        rows = {unit: i for i, unit in enumerate(sorted({*self.targets, *other.targets}))}
        columns = {unit: i for i, unit in enumerate(dict.fromkeys(self.sources + other.sources))}
        counts = np.zeros((len(rows), len(columns)))
        for part in (self, other):
            counts[np.ix_([rows[u] for u in part.targets], [columns[u] for u in part.sources])] += part.counts
        return Confusion(tuple(rows), tuple(columns), counts)

    def table(self) -> "pd.DataFrame":
        """Targets as rows and sources as columns."""
        import pandas as pd

        return pd.DataFrame(self.counts, list(map(str, self.targets)), list(map(str, self.sources)))


def confuse(targets: Mapping[str, Tier], sources: Mapping[str, Tier], clock: Clock, source: str = "") -> Confusion:
    """Count the overlaps between two labellings of the same utterances. Unlabelled time counts for nothing."""
    shared = [key for key in targets if key in sources]
    if not shared:
        sides = f"the target has {some(targets, 3)}; the source has {some(sources, 3)}"
        raise XlingualError(f"the two labellings share no utterance: {sides}")
    rows = _Timeline.of([targets[key] for key in shared], clock, "")
    columns = _Timeline.of([sources[key] for key in shared], clock, source)

    edges = np.sort(np.concatenate([rows.edges, columns.edges]), kind="stable")
    lengths = np.diff(edges)
    starts, lengths = edges[:-1][lengths > 0], lengths[lengths > 0]
    height, width = len(rows.units) + 1, len(columns.units) + 1
    counts = tally(rows.at(starts) * width + columns.at(starts), lengths, height * width)
    return Confusion(rows.units, columns.units, counts.reshape(height, width)[:-1, :-1])


class _Timeline(NamedTuple):
    """Many tiers on one axis of frames, each utterance far from the next."""

    units: tuple[Unit, ...]
    edges: Ints  # starts and ends in turn
    codes: Ints  # the unit after each edge, led by the one before all; `len(units)` where there is none

    @classmethod
    def of(cls, tiers: Sequence[Tier], clock: Clock, source: str) -> "_Timeline":
        labels = list(chain.from_iterable(tier.labels for tier in tiers))
        phones = sorted(set(labels))
        codes = np.fromiter(map({phone: i for i, phone in enumerate(phones)}.get, labels), np.int64, len(labels))
        numbers = np.concatenate([np.zeros(len(t), np.int64) if t.numbers is None else t.numbers for t in tiers])
        span = int(numbers.max(initial=0)) + 1
        codes = codes * span + numbers
        used = np.bincount(codes) > 0
        units = tuple(Unit(phones[code // span], code % span, source) for code in np.flatnonzero(used).tolist())

        starts, ends = frames_of_tiers(tiers, clock)
        bases = np.repeat(np.arange(len(tiers)) << 32, [len(tier) for tier in tiers])
        after = np.full(2 * len(labels) + 1, len(units))
        after[1::2] = (np.cumsum(used) - 1)[codes]
        return cls(units, np.column_stack([starts + bases, ends + bases]).ravel(), after)

    def at(self, frames: Ints) -> Ints:
        return self.codes[np.searchsorted(self.edges, frames, side="right")]
