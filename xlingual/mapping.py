"""Which source units stand for each target unit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.confusion import WHOLE_PHONE, Confusion, Unit
from xlingual.errors import XlingualError
from xlingual.lang.phones import canonical, is_speech
from xlingual.model.hmm import STATES_PER_PHONE

if TYPE_CHECKING:
    import pandas as pd

N_BEST = 3
NORMALISATIONS = ("sqrt", "none", "column")
_COLUMN_SMOOTHING = 5.0  # frames, so that a source unit seen once does not win


class Link(NamedTuple):
    """`frames` is the support: how many frames of the target unit the source unit accounted for."""

    target: Unit
    source: Unit
    weight: float
    frames: float = 0.0
    note: str = ""


@dataclass(frozen=True)
class UnitMap:
    """The weights of one target unit need not add up to 1; assembly normalises them.

    >>> UnitMap((Link(Unit("a"), Unit("e", source="spanish"), 1.0),)).table().source_phone.tolist()
    ['e']
    """

    links: tuple[Link, ...]

    def by_target(self) -> dict[Unit, list[Link]]:
        groups: dict[Unit, list[Link]] = defaultdict(list)
        for link in self.links:
            groups[link.target].append(link)
        return dict(groups)

    def stand_ins(self) -> dict[Unit, str]:
        """The target units that had no speech of their own, and what was used instead."""
        return {link.target: link.note for link in self.links if link.note}

    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([row(link) for link in self.links], columns=COLUMNS)


COLUMNS = ["target", "state", "source", "source_phone", "source_state", "weight", "frames", "note"]


def row(link: Link) -> tuple[str, int, str, str, int, float, float, str]:
    """A link in the order of COLUMNS."""
    target, source, weight, frames, note = link
    return target.phone, target.state, source.source, source.phone, source.state, weight, frames, note


def best_links(confusion: Confusion, n_best: int, normalisation: str = "sqrt", phones: Iterable[str] = ()) -> UnitMap:
    """Keep the `n_best` source units of each target unit.

    Raw counts ("none") favour source units that win everywhere, so they can be divided by the total of the
    source unit ("column") or by its square root ("sqrt"). Any of `phones` that was never seen gets a stand-in.
    """
    if normalisation not in NORMALISATIONS or n_best < 1:
        raise XlingualError(f"n_best must be 1 or more, and the normalisation one of {NORMALISATIONS}")
    if not confusion.counts.any():
        raise XlingualError("the confusion matrix is empty: no frame has both a target and a source label")
    power = {"none": 0.0, "sqrt": 0.5, "column": 1.0}[normalisation]
    merits = confusion.counts / (confusion.counts.sum(axis=0) + _COLUMN_SMOOTHING) ** power

    seen = {unit: i for i, unit in enumerate(confusion.targets) if merits[i].any()}
    states = range(1, STATES_PER_PHONE + 1) if any(unit.state for unit in seen) else [WHOLE_PHONE]
    every_phone = {*phones, *(unit.phone for unit in confusion.targets)}
    links = []
    for target in sorted({*confusion.targets, *(Unit(phone, n) for phone in every_phone for n in states)}):
        if target in seen:
            merit, frames, note = merits[seen[target]], confusion.counts[seen[target]], ""
        else:
            (merit, note), frames = _stand_in(target, seen, confusion, merits), np.zeros(merits.shape[1])
        best = [i for i in np.argsort(-merit, kind="stable")[:n_best].tolist() if merit[i] > 0]
        total = merit[best].sum()
        links += [Link(target, confusion.sources[i], float(merit[i] / total), float(frames[i]), note) for i in best]
    return UnitMap(tuple(links))


def _stand_in(target: Unit, seen: dict[Unit, int], confusion: Confusion, merits: Floats) -> tuple[Floats, str]:
    """Merits for a unit without frames, and a note on where they come from."""

    def pooled(rows: Sequence[int], what: str) -> tuple[Floats, str]:
        frames = confusion.counts[list(rows)].sum() / len({unit.source for unit in confusion.sources})
        return merits[list(rows)].sum(axis=0), f"unseen; stands on {what} ({frames:.0f} frames)"

    if siblings := [i for unit, i in seen.items() if unit.phone == target.phone]:
        return pooled(siblings, "the phone's other states")
    name = canonical(target.phone)
    namesakes = [canonical(u.phone) == name and u.state in (target.state, WHOLE_PHONE) for u in confusion.sources]
    if any(namesakes):
        return np.array(namesakes, float), "unseen; stands on source phones of the same name (0 frames)"
    return pooled([i for unit, i in seen.items() if is_speech(unit.phone)] or [*seen.values()], "all speech")
