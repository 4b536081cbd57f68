"""Moving a model's boundaries to where the spectrum shows them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from xlingual.aligner.boundaries import warped
from xlingual.aligner.conventions import PAUSE, STOP, VOICED_STOP, Conventions, Corrections, Pair
from xlingual.aligner.cues import Cues, cues_around, spectrum_front_end
from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats
from xlingual.corpus import Utterance
from xlingual.lang.phones import is_silence, is_speech

# In seconds.
_SHORTEST = 0.005  # of a phone
_CLOSURE = 0.1  # a shorter pause before a stop is its closure
_CLOSURE_IN_WORD = 0.3  # the same inside a word that is spoken on its own, and transcribed as phones
_WORD_PHONES = 20


@dataclass(frozen=True, eq=False)
class Snapper:
    """`kinds` gives the broad class of each phone."""

    kinds: Mapping[str, str]
    conventions: Conventions = field(default_factory=Conventions)

    def __call__(self, utterance: Utterance, alignment: Alignment) -> Alignment:
        alignment = self.with_closures(alignment)
        phones = alignment.tier("phone")
        if (cues := self._cues(utterance, phones)) is None:
            return alignment
        old = np.append(phones.starts, phones.ends[-1])
        inner = self.conventions.place(cues, self._pairs(phones))
        return warped(alignment, old, _in_order(np.concatenate([old[:1], inner, old[-1:]])))

    def with_closures(self, alignment: Alignment) -> Alignment:
        """A model hears silence where a stop's mouth is shut."""
        phones = alignment.tier("phone")
        longest = _CLOSURE_IN_WORD if alignment.words is None and len(phones) <= _WORD_PHONES else _CLOSURE
        old = np.append(phones.starts, phones.ends[-1])
        new = old.copy()
        for row in (np.flatnonzero(np.diff(old)[1:-1] < longest) + 1).tolist():
            if is_silence(phones.labels[row]) and self.kinds.get(phones.labels[row + 1], PAUSE) in (STOP, VOICED_STOP):
                new[row + 1] = old[row]
        return alignment if np.array_equal(old, new) else warped(alignment, old, new)

    def corrections(self, utterance: Utterance, alignment: Alignment, corrected: Tier) -> Corrections | None:
        """`corrected` has the phones of `alignment` that are speech, as a person placed them."""
        phones = self.with_closures(alignment).tier("phone")
        spoken = np.flatnonzero(list(map(is_speech, phones.labels)))
        if (cues := self._cues(utterance, phones)) is None or len(spoken) != len(corrected):
            return None
        times = np.full(len(phones) + 1, np.inf)
        times[spoken + 1] = corrected.ends
        times[spoken] = corrected.starts
        return Corrections(cues, self._pairs(phones), times[1:-1])

    def _pairs(self, phones: Tier) -> list[Pair]:
        return list(pairwise(self.kinds.get(label, PAUSE) for label in phones.labels))

    @staticmethod
    def _cues(utterance: Utterance, phones: Tier) -> Cues | None:
        """None without a boundary, or without audio."""
        if len(phones) < 2 or (rate := utterance.signal.sample_rate()) is None:
            return None
        spectrum, _ = utterance.signal.read(spectrum_front_end(rate))
        return cues_around(np.append(phones.starts, phones.ends[-1]), spectrum)


def _in_order(edges: Floats) -> Floats:
    """Boundaries that passed one another meet halfway. The first and the last stay."""
    ramp = _SHORTEST * np.arange(len(edges))
    level = (edges - ramp).clip(edges[0], edges[-1] - ramp[-1])
    rising = np.maximum.accumulate(level)
    falling = np.minimum.accumulate(level[::-1])[::-1]
    return (rising + falling) / 2 + ramp
