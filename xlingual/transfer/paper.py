"""The published method: recognise the target speech with each source, count overlaps, keep the best, assemble.

After the 1999 Johns Hopkins workshop on language-independent acoustic modelling.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.assembly import source_units, staying
from xlingual.confusion import Confusion, Unit, confuse
from xlingual.errors import XlingualError, some
from xlingual.model import AcousticModel, Hmm, left_to_right
from xlingual.network import loop_network
from xlingual.phones import is_silence, is_speech
from xlingual.recognition import Decoder, Weighting
from xlingual.speech import Speech
from xlingual.transfer.targets import target_tier

_FREE = Weighting(1.0, 0.0)


def recognise_source(name: str, source: AcousticModel, speech: Speech, level: str) -> dict[str, Tier]:
    """Recognition in a free loop. At state level, each state is first made a one-state model of its own."""
    if level == "phone":
        decoder = Decoder(source)
        found = speech.map(lambda _, frames: decoder(frames, _FREE).tier("phone"), f"recognising with {name}")
        return {utterance.id: tier for utterance, tier in found}
    units = {str(s): unit for s, unit in source_units(name, source).items() if is_wanted(source.places[s].phone)}
    stay = np.clip(staying(source), 0.05, 0.95)
    states = AcousticModel(
        source.front_end,
        source.streams,
        tuple(left_to_right([stay[int(state)]]) for state in units),
        {state: Hmm((int(state),), index) for index, state in enumerate(units)},
    )
    decoder = Decoder(states, loop_network(list(units)))
    found = speech.map(lambda _, frames: decoder(frames, _FREE).tier("phone"), f"recognising with {name}")
    return {utterance.id: _named(tier, units) for utterance, tier in found}


def is_wanted(phone: str) -> bool:
    """A source's models of noise are broad enough to win everywhere, and stand for no phone."""
    return is_speech(phone) or is_silence(phone)


def _named(tier: Tier, units: Mapping[str, Unit]) -> Tier:
    heard = [units[label] for label in tier.labels]
    return replace(tier, labels=[unit.phone for unit in heard], numbers=np.array([unit.state for unit in heard]))


def confuse_source(
    name: str, source: AcousticModel, speech: Speech, alignments: Mapping[str, Alignment], level: str
) -> Confusion:
    clock = source.front_end.clock
    aligned = [utterance for utterance in speech.corpus.utterances if utterance.id in alignments]
    if not aligned:
        sides = (
            f"the alignment has {some(alignments, 3)}; the data has {some((u.id for u in speech.corpus.utterances), 3)}"
        )
        raise XlingualError(f"the alignment and the data share no utterance: {sides}")
    targets = {utterance.id: target_tier(alignments[utterance.id], level, clock) for utterance in aligned}
    return confuse(targets, recognise_source(name, source, speech.subset(aligned), level), clock, name)
