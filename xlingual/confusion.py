"""Frame-overlap confusion matrices between target units and source units."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from xlingual.alignment import Tier, frames_of_tiers
from xlingual.base.arrays import Floats, Ints, offsets_of, rows_of, tally
from xlingual.base.clock import Clock
from xlingual.errors import XlingualError, some

if TYPE_CHECKING:
    import pandas as pd

WHOLE_PHONE = 0
_TOGETHER = 128  # utterances whose overlaps are counted at once, in cache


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

    >>> once = Confusion((Unit("a"),), (Unit("e", source="spanish"),), np.array([[3.0]]))
    >>> (once + once).counts
    array([[6.]])
    """

    targets: tuple[Unit, ...]
    sources: tuple[Unit, ...]
    counts: Floats

    @classmethod
    def empty(cls) -> Confusion:
        return cls((), (), np.zeros((0, 0)))

    def __add__(self, other: Confusion) -> Confusion:
        rows = {unit: i for i, unit in enumerate(sorted({*self.targets, *other.targets}))}
        columns = {unit: i for i, unit in enumerate(dict.fromkeys(self.sources + other.sources))}
        counts = np.zeros((len(rows), len(columns)))
        for part in (self, other):
            counts[np.ix_([rows[u] for u in part.targets], [columns[u] for u in part.sources])] += part.counts
        return Confusion(tuple(rows), tuple(columns), counts)

    def table(self) -> pd.DataFrame:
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
    height, width = len(rows.units) + 1, len(columns.units) + 1
    counts = np.zeros(height * width)
    for first in range(0, len(shared), _TOGETHER):
        (row_edges, row_codes), (column_edges, column_codes) = rows.part(first), columns.part(first)
        edges = np.concatenate([row_edges, column_edges])
        order = edges.argsort(kind="stable")
        # Between two edges, each side is in the unit that follows the last of its own edges.
        rows_passed = np.cumsum(order[:-1] < len(row_edges))
        cells = row_codes[rows_passed] * width + column_codes[np.arange(1, len(order)) - rows_passed]
        counts += tally(cells, np.diff(edges[order]), len(counts))
    return Confusion(rows.units, columns.units, counts.reshape(height, width)[:-1, :-1])


class _Timeline(NamedTuple):
    """The stretches of many tiers in turn. Those of tier i are `offsets[i]` to `offsets[i + 1]`."""

    units: tuple[Unit, ...]
    offsets: Ints
    starts: Ints
    ends: Ints
    codes: Ints  # indices of `units`

    @classmethod
    def of(cls, tiers: Sequence[Tier], clock: Clock, source: str) -> _Timeline:
        offsets = offsets_of([len(tier) for tier in tiers])
        met: dict[str, int] = defaultdict(count().__next__)
        labels = chain.from_iterable(tier.labels for tier in tiers)
        codes, span = np.fromiter(map(met.__getitem__, labels), np.int64, offsets[-1]), 1
        if any(tier.numbers is not None for tier in tiers):
            numbers = np.concatenate([np.zeros(len(t), np.int64) if t.numbers is None else t.numbers for t in tiers])
            span = int(numbers.max(initial=0)) + 1
            codes = codes * span + numbers
        phones, used = list(met), np.flatnonzero(np.bincount(codes)).tolist()
        units = {code: Unit(phones[code // span], code % span, source) for code in used}
        ranks = np.zeros(len(phones) * span, np.int64)
        ranks[sorted(units, key=units.__getitem__)] = np.arange(len(units))
        return cls(tuple(sorted(units.values())), offsets, *frames_of_tiers(tiers, clock), ranks[codes])

    def part(self, first: int) -> tuple[Ints, Ints]:
        """Some tiers on one axis of frames, each far from the next.

        Gives the starts and ends in turn, and the unit before, between and after them: `len(units)` for none.
        """
        offsets = self.offsets[first : first + _TOGETHER + 1]
        own, bases = slice(offsets[0], offsets[-1]), rows_of(offsets) << 32
        codes = np.full(2 * len(bases) + 1, len(self.units))
        codes[1::2] = self.codes[own]
        return np.column_stack([self.starts[own] + bases, self.ends[own] + bases]).ravel(), codes
