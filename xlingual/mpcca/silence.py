"""Telling speech from silence by loudness, where no alignment says which is which."""

import numpy as np

from xlingual.base.arrays import Bools
from xlingual.base.clock import Clock, retimed
from xlingual.corpus import Utterance
from xlingual.frontend import FrontEnd
from xlingual.frontend.pauses import Pauses
from xlingual.mpcca.design import mel_cepstra

_CLOSURE = 0.2  # seconds: a shorter gap is part of a word


def near_speech(utterance: Utterance, clock: Clock, count: int, margin: float) -> Bools:
    """The frames within `margin` seconds of speech. That is all of them, if stored features hold no loudness."""
    rate = utterance.signal.sample_rate()
    front_end = mel_cepstra(min(rate, 16000)) if rate else utterance.signal.own_front_end()
    pauses = None
    if front_end is not None:
        statics = utterance.signal.read(FrontEnd(front_end.cepstra) if rate else front_end)[0]
        pauses = Pauses.find(statics, front_end.cepstra)
    if pauses is None:
        return np.ones(count, bool)
    own = pauses.cepstra.clock
    times = np.arange(len(pauses.loud)) * own.shift
    since = times - np.maximum.accumulate(np.where(pauses.loud, times, -np.inf))
    until = np.minimum.accumulate(np.where(pauses.loud, times, np.inf)[::-1])[::-1] - times
    near = (np.minimum(since, until) < margin + own.shift / 2) | (since + until < _CLOSURE)
    return retimed(near.astype(np.float32), own, clock, count) > 0
