"""First guesses at the weights of each target state over the pool: from nothing, from phonetics, or from a map."""

from collections.abc import Mapping, Sequence

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.confusion import WHOLE_PHONE, Unit
from xlingual.errors import XlingualError, some
from xlingual.lang.phones import SILENCE, canonical, is_silence, split_context
from xlingual.lang.phonetics import distances, phonological_features
from xlingual.mapping import Link, UnitMap
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.transfer.pool import Pool

_NEAREST = 4  # source phones for each target phone
_SHARPNESS = 4.0  # per unit of phonetic distance
_DOUBT = 0.2  # of each state's weight stays with the rest of the pool, in case the map is wrong


def blind_start(phones: Sequence[str], pool: Pool) -> Floats:
    """(target states, Gaussians). All that is known is which phone is silence, and the order of states."""
    silent = np.repeat([phone == SILENCE for phone in phones], STATES_PER_PHONE)
    positions = np.tile(np.arange(STATES_PER_PHONE), len(phones))
    weights = np.where(silent[:, None] == [is_silence(unit.phone) for unit in pool.units], 1, 1e-3)
    weights = weights * np.where(positions[:, None] == pool.positions, 2, 1) * pool.shares
    return weights / weights.sum(axis=1, keepdims=True)


def mapped_start(phones: Sequence[str], pool: Pool, mapping: UnitMap) -> Floats:
    """A target phone that the map leaves out starts blind."""
    rows = {canonical(phone): index * STATES_PER_PHONE for index, phone in enumerate(phones)}
    by_phone: dict[str, list[int]] = {}
    for gaussian, unit in enumerate(pool.units):
        by_phone.setdefault(canonical(unit.phone), []).append(gaussian)
    blind = blind_start(phones, pool)
    weights, strangers = np.zeros_like(blind), []
    for target, source, weight, *_ in mapping.links:
        if is_silence(target.phone) or (row := rows.get(canonical(target.phone))) is None:
            continue
        named = by_phone.get(canonical(source.phone)) or by_phone.get(split_context(source.phone)[1].split("#")[0], [])
        named = [g for g in named if source.source in ("", pool.units[g].source)]
        strangers += [source] * (not named)
        for g in named:
            if source.state in (WHOLE_PHONE, pool.units[g].state):
                for position in range(STATES_PER_PHONE):
                    follows = source.state != WHOLE_PHONE or pool.positions[g] == position
                    weights[row + position, g] += (
                        weight * pool.shares[g] * follows * (target.state in (WHOLE_PHONE, position + 1))
                    )
    if strangers:
        raise XlingualError(f"the map names phones that no source has: {some(dict.fromkeys(strangers))}")
    if not weights.any():
        raise XlingualError(f"the map has none of the target's phones, which are {some(phones, 60)}")
    totals = weights.sum(axis=1, keepdims=True)
    return np.where(totals > 0, (1 - _DOUBT) * weights / np.maximum(totals, 1e-30) + _DOUBT * blind, blind)


def phonetic_map(
    phones: Sequence[str], sources: Mapping[str, AcousticModel], spellings: Mapping[str, str] | None = None
) -> UnitMap | None:
    """Each target phone to the source phones most like it. None where the names on either side are private."""
    if not (targets := phonological_features(phones, spellings)):
        return None
    known = {
        Unit(phone, WHOLE_PHONE, name): vector
        for name, source in sources.items()
        for phone, vector in phonological_features(source.phones).items()
    }
    if not known:
        return None
    units, links = list(known), []
    # An encoder's frames are alike in all languages, so there each source has something to add.
    count = _NEAREST * max(sum(source.front_end.encoder is not None for source in sources.values()), 1)
    for phone, row in zip(targets, distances(np.array([*targets.values()]), np.array([*known.values()])), strict=True):
        nearest = np.argsort(row, kind="stable")[:count]
        weights = np.exp(-_SHARPNESS * row[nearest])
        links += [Link(Unit(phone), units[i], float(w)) for i, w in zip(nearest, weights / weights.sum(), strict=True)]
    return UnitMap(tuple(links))
