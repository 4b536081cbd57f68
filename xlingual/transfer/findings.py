"""What the weights over the pool say: the mapping, the confusion matrix, and the worth of each source."""

from collections.abc import Sequence

import numpy as np

from xlingual.base.arrays import Floats, sum_rows
from xlingual.confusion import Confusion, Unit
from xlingual.lang.phones import is_speech
from xlingual.mapping import Link, UnitMap
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.training.aligned_frames import Labelled
from xlingual.transfer.mixture_weights import Borrowed, with_start
from xlingual.transfer.result import Contribution
from xlingual.transfer.systems import state_densities

_RARE_FRAMES = 3.0


def _target_units(phones: Sequence[str]) -> tuple[Unit, ...]:
    return tuple(Unit(phone, state + 1) for phone in phones for state in range(STATES_PER_PHONE))


def _by_unit(borrowed: Borrowed, table: Floats) -> tuple[tuple[Unit, ...], Floats]:
    units = {unit: index for index, unit in enumerate(dict.fromkeys(borrowed.pool.units))}
    return tuple(units), sum_rows(table.T, np.array([units[unit] for unit in borrowed.pool.units]), len(units)).T


def confusion_of(borrowed: Borrowed, phones: Sequence[str], overlaps: Floats) -> Confusion:
    units, counts = _by_unit(borrowed, overlaps)
    return Confusion(_target_units(phones), units, counts.round(1))


def mapping_of(borrowed: Borrowed, phones: Sequence[str], overlaps: Floats, size: int, start: str) -> UnitMap:
    """The links behind each state's prior. `start` says what a state without speech was left with."""
    weights = with_start(overlaps, borrowed.start)
    np.put_along_axis(weights, np.argsort(-weights, axis=1, kind="stable")[:, size:], 0, axis=1)
    units, weights = _by_unit(borrowed, weights / weights.sum(axis=1, keepdims=True))
    links = []
    for target, row, frames in zip(_target_units(phones), weights, _by_unit(borrowed, overlaps)[1], strict=True):
        note = f"barely seen or unseen; stands on {start}" if frames.sum() < _RARE_FRAMES else ""
        chosen = np.argsort(-row, kind="stable")[: np.count_nonzero(row)]
        links += [Link(target, units[i], float(row[i]), float(frames[i]), note) for i in chosen]
    return UnitMap(tuple(links))


def shares_of(mapping: UnitMap) -> list[Contribution]:
    """Each source's part in a mapping, with the target's speech units weighted by their frames."""
    totals: dict[str, float] = {link.source.source: 0.0 for link in mapping.links}
    for target, links in mapping.by_target().items():
        for link in links if is_speech(target.phone) else ():
            totals[link.source.source] += link.weight * (sum(other.frames for other in links) + 1e-6)
    return [
        Contribution(name, total / (sum(totals.values()) or 1))
        for name, total in sorted(totals.items(), key=lambda p: -p[1])
    ]


def ranking_of(borrowed: Borrowed, phones: Sequence[str], overlaps: Floats, labelled: Labelled) -> list[Contribution]:
    sources, spoken = borrowed.pool.sources, np.repeat([is_speech(phone) for phone in phones], STATES_PER_PHONE)
    weights, losses = with_start(overlaps, borrowed.start), np.zeros(len(sources))
    others = np.array([[unit.source != name for name in sources] for unit in borrowed.pool.units])
    for state, densities, counts in (
        state_densities(borrowed, labelled[spoken[labelled.states]]) if len(sources) > 1 else ()
    ):
        without = weights[state, :, None] * others
        losses += counts @ np.log((densities @ weights[state])[:, None] / (densities @ (without / without.sum(axis=0))))
    frames = max(overlaps[spoken].sum(), 1e-9)
    found = [
        Contribution(
            name, float(overlaps[spoken][:, rows].sum() / frames), float(loss / frames) if len(sources) > 1 else None
        )
        for (name, rows), loss in zip(sources.items(), losses, strict=True)
    ]
    return sorted(found, key=lambda contribution: (-(contribution.loss or 0), -contribution.share))
