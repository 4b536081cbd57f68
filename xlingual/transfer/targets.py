"""An alignment of the target speech, as the rows of a confusion matrix."""

from dataclasses import replace

import numpy as np

from xlingual.alignment import Alignment, Tier, in_thirds
from xlingual.base.clock import Clock
from xlingual.lang.phones import SHORT_PAUSE, SILENCE, SILENCE_NAMES, is_speech
from xlingual.model.hmm import STATES_PER_PHONE

LEVELS = ("state", "phone")
_OTHER_SILENCES = {*SILENCE_NAMES, SHORT_PAUSE, ""} - {SILENCE}


def target_tier(alignment: Alignment, level: str, clock: Clock) -> Tier:
    """One name for silence, and three states to a phone however it was aligned."""
    tier = alignment.tier("phone") if level == "phone" else _three_states(alignment, clock)
    if _OTHER_SILENCES.isdisjoint(tier.labels):
        return tier
    return replace(tier, labels=[SILENCE if label in _OTHER_SILENCES else label for label in tier.labels])


def _three_states(alignment: Alignment, clock: Clock) -> Tier:
    states = alignment.states
    if states and states.numbers is not None:
        speech = np.array([is_speech(label) for label in states.labels])
        if states.numbers[speech].max(initial=0) == STATES_PER_PHONE:
            return replace(states, numbers=np.minimum(states.numbers, STATES_PER_PHONE))
    return in_thirds(alignment.tier("phone"), clock)
