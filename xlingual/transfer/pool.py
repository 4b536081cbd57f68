"""The Gaussians of all sources, in the target's features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xlingual.aligner.confidence import phone_states
from xlingual.base.arrays import Floats, Ints
from xlingual.confusion import Unit
from xlingual.corpus.speech import Speech
from xlingual.lang.phones import SHORT_PAUSE, is_silence, is_speech
from xlingual.mixtures import Gaussians
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.training.reduce import reduced
from xlingual.transfer.feature_mapping import SECONDS, carried, regression

GAUSSIANS_PER_SOURCE = 400  # a larger source is merged down to this, its contexts included


@dataclass(frozen=True, eq=False)
class Pool:
    """Gaussian g is a part, of size `shares[g]`, of the source state `units[g]`.

    `positions[g]` is where that state would lie in a phone of three states.
    """

    gaussians: Gaussians
    units: tuple[Unit, ...]
    shares: Floats
    positions: Ints

    @property
    def sources(self) -> dict[str, Ints]:
        """The Gaussians of each source."""
        owners = np.array([unit.source for unit in self.units], object)
        return {name: np.flatnonzero(owners == name) for name in dict.fromkeys(owners)}


def make_pool(sources: Mapping[str, AcousticModel], speech: Speech) -> Pool:
    sample = speech.subset(speech.corpus.sample(SECONDS))
    front_ends = {source.front_end for source in sources.values()}
    mappings = {front_end: regression(Speech(sample.corpus, front_end), sample) for front_end in front_ends}
    pools, units, shares, positions = [], [], [], []
    for name, source in sources.items():
        # Sources that were centred on this speech, in its very features, are already where they belong.
        if source.front_end != speech.front_end or source.front_end.encoder is None:
            source = carried(source, mappings[source.front_end], speech.front_end, recentre=True)
        keys, (stream,) = phone_states(source)
        stream = reduced(stream.untie(), max(GAUSSIANS_PER_SOURCE, len(keys)))
        lengths = {phone: position + 1 for phone, position in keys}
        # A short pause of one state is only silence over again.
        lent = {
            phone for phone, length in lengths.items() if is_lendable(phone) and (phone, length) != (SHORT_PAUSE, 1)
        }
        wanted = [k for k, state in enumerate(stream.owners) if keys[state][0] in lent]
        pools.append(stream.gaussians.select(stream.members[wanted]))
        shares.append(stream.weights[wanted])
        for phone, position in (keys[state] for state in stream.owners[wanted]):
            units.append(Unit(phone, position + 1, name))
            positions.append(int((position + 0.5) * STATES_PER_PHONE / lengths[phone]))
    return Pool(
        Gaussians.untied(*Gaussians.join(pools).each()), tuple(units), np.concatenate(shares), np.array(positions)
    )


def is_lendable(phone: str) -> bool:
    """A source's models of noise are broad enough to win everywhere, and stand for no phone."""
    return is_speech(phone) or is_silence(phone)
