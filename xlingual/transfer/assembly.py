"""Building the target model as weighted mixtures of source states."""

from collections.abc import Iterator, Mapping

import numpy as np

from xlingual.base.arrays import Floats, offsets_of
from xlingual.confusion import WHOLE_PHONE, Unit
from xlingual.errors import XlingualError, some
from xlingual.lang.phones import SHORT_PAUSE, SILENCE, is_silence
from xlingual.mapping import Link, UnitMap
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE, monophones

Sources = Mapping[str, AcousticModel]


def source_units(name: str, model: AcousticModel) -> dict[int, Unit]:
    """The unit by which a mapping calls each state of a source."""
    return {state: Unit(place.name, place.position + 1, name) for state, place in model.places.items()}


def staying(model: AcousticModel) -> Floats:
    """Each state's probability of staying, in the first HMM that uses it."""
    stay = np.full(model.state_count, 0.6)
    for state, place in model.places.items():
        hmm = model.lookup(place.name) or model.hmm(place.phone)
        stay[state] = model.transitions[hmm.transitions][place.position + 1, place.position + 1]
    return stay


def assemble(mapping: UnitMap, sources: Sources) -> AcousticModel:
    """p(o | t) is the sum over t's links of their weight times the density of their source state.

    Every phone gets three states, whose probabilities of staying are the same weighted sums. Where the
    mapping has no silence, that of the sources is used.
    """
    first = _require_one_front_end(sources)
    offsets = offsets_of([model.state_count for model in sources.values()])
    finders = {name: _Finder(name, model, int(offsets[i])) for i, (name, model) in enumerate(sources.items())}
    links = [link for link in mapping.links if link.weight > 0 and link.target.phone != SHORT_PAUSE]
    if not any(is_silence(link.target.phone) for link in links):
        silences = [Unit(model.silence, WHOLE_PHONE, name) for name, model in sources.items() if model.silence]
        if not silences:
            raise XlingualError(f"neither the mapping nor any source has silence; map the target phone {SILENCE}")
        links += [Link(Unit(SILENCE), silence, 1.0) for silence in silences]

    targets = [SILENCE if is_silence(link.target.phone) else link.target.phone for link in links]
    phones = {phone: i for i, phone in enumerate(sorted({*targets, *_unweighted(mapping)}))}
    rows = [
        (phones[phone] * STATES_PER_PHONE + position, state, link.weight)
        for phone, link in zip(targets, links, strict=True)
        for position, state in _states(link, finders)
    ]
    new_states, old_states, shares = map(np.array, zip(*rows, strict=True))
    totals = np.bincount(new_states, shares, len(phones) * STATES_PER_PHONE)
    if not totals.all():
        gaps = [divmod(int(state), STATES_PER_PHONE) for state in np.flatnonzero(totals == 0)]
        units = (Unit(list(phones)[phone], position + 1) for phone, position in gaps)
        raise XlingualError(f"the mapping gives no source of positive weight for {some(units)}")

    pool = Mixtures.join([model.mixtures for model in sources.values()])
    stay = np.concatenate([staying(model) for model in sources.values()])
    stay = np.clip(np.bincount(new_states, shares * stay[old_states]) / totals, 0.1, 0.95)
    return monophones(first.front_end, list(phones), pool.blend(new_states, old_states, shares), stay)


def _unweighted(mapping: UnitMap) -> set[str]:
    return {link.target.phone for link in mapping.links if not is_silence(link.target.phone)}


def _require_one_front_end(sources: Sources) -> AcousticModel:
    (first_name, first), *others = sources.items()
    for name, model in others:
        if model.front_end != first.front_end:
            raise XlingualError(
                "these sources have different features, which only `transfer` can bring together:\n"
                f"  {first_name}: {first.front_end}\n  {name}: {model.front_end}"
            )
    return first


class _Finder:
    """Finds the states of one source by the names that a mapping uses."""

    def __init__(self, name: str, model: AcousticModel, offset: int):
        self.model, self.offset = model, offset
        self.leaves = {unit: state for state, unit in source_units(name, model).items()}

    def __call__(self, unit: Unit) -> list[int]:
        if unit in self.leaves:
            return [self.offset + self.leaves[unit]]
        if (phone := self.model.spelling(unit.phone)) is None:
            raise XlingualError(f"the mapping names {unit}, but that source has {some(self.model.phones, 60)}")
        states = [self.offset + state for state in (self.model.lookup(phone) or self.model.hmm(phone)).states]
        if unit.state > len(states):
            raise XlingualError(f"the mapping names {unit}, but that phone has {len(states)} states")
        return [states[unit.state - 1]] if unit.state else states


def _states(link: Link, finders: Mapping[str, _Finder]) -> Iterator[tuple[int, int]]:
    """Pairs of a position in the target phone and a source state. A whole phone is stretched to fit."""
    name = link.source.source or (next(iter(finders)) if len(finders) == 1 else "")
    if name not in finders:
        raise XlingualError(f"the mapping takes {link.source} from {name or 'no source'}; given: {some(finders)}")
    if link.target.state > STATES_PER_PHONE:
        raise XlingualError(f"the mapping has {link.target}, but target phones have {STATES_PER_PHONE} states")
    states = finders[name](link.source._replace(source=name))
    for position in [link.target.state - 1] if link.target.state else range(STATES_PER_PHONE):
        yield position, states[int((position + 0.5) * len(states) / STATES_PER_PHONE)]
