"""How well speech fits its transcript.

The *misfit* of a frame is how far the log-likelihood of its aligned phone falls short of that of the best phone.
It is measured with one broad Gaussian for each state, which is quick, and cannot have learnt a wrong label by heart.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from xlingual.alignment import Tier
from xlingual.arrays import Floats, Frames, Ints, offsets_of
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.phones import SPOKEN_NOISE, is_speech
from xlingual.scorer import Scorer

_WORST_FRAME = 25.0  # beyond this a frame is simply wrong, and must not outweigh many that are right
_DOUBTFUL = 3.2  # robust deviations above the typical utterance
_BLOCK = 1 << 13  # frames
_FEW = 5  # utterances, below which none can be called untypical


def phone_states(model: AcousticModel) -> tuple[list[tuple[str, int]], list[Mixtures]]:
    """Each (phone, position) of a model, and for each stream the densities of its contexts pooled."""
    places = model.places
    uses = {(place.phone, place.position, state) for state, place in places.items()}
    uses |= {(phone, *use) for phone in model.phones for use in enumerate(model.hmm(phone).states)}
    keys = {key: index for index, key in enumerate(sorted({use[:2] for use in uses}))}
    new, old = np.array(sorted((keys[use[:2]], use[2]) for use in uses)).T
    return list(keys), [stream.blend(new, old, np.ones(len(new))) for stream in model.streams]


class Misfit:
    def __init__(self, model: AcousticModel):
        keys, streams = phone_states(model)
        each = np.arange(len(keys))
        broad = [replace(Mixtures.untied(each, np.ones(len(keys)), *s.moments()), columns=s.columns) for s in streams]
        self._scorer = Scorer(replace(model, streams=tuple(broad)))
        self._firsts = np.array([index for index, (_, position) in enumerate(keys) if position == 0])
        self._columns = {keys[first][0]: column for column, first in enumerate(self._firsts)}

    def __call__(self, frames: Frames, phones: Tier, lengths: Ints) -> Floats:
        """The mean misfit of each phone, given the number of frames in each."""
        aligned = np.repeat([self._columns[label] for label in phones.labels], lengths)
        shortfalls = np.empty(len(frames))
        for start in range(0, len(frames), _BLOCK):
            rows = slice(start, start + _BLOCK)
            scores = np.maximum.reduceat(self._scorer(frames[rows]), self._firsts, axis=1)
            shortfalls[rows] = scores.max(axis=1) - scores[np.arange(len(scores)), aligned[rows]]
        return np.add.reduceat(np.minimum(shortfalls, _WORST_FRAME), offsets_of(lengths)[:-1]) / lengths


def utterance_misfit(phones: Tier, misfits: Floats) -> float:
    """Over the phones that are speech, since pauses fit any transcript; but speech left to a pause counts."""
    durations = phones.ends - phones.starts
    spoken = np.array([is_speech(label) for label in phones.labels])
    known = np.array([label != SPOKEN_NOISE for label in phones.labels])
    return float(misfits[known] @ durations[known] / max(durations[spoken].sum(), 0.1))


def excess(misfits: Mapping[str, float]) -> dict[str, float]:
    """How far each utterance lies above the typical one, where 1 is the edge of doubt."""
    values = np.sqrt(list(misfits.values()))
    if len(values) < _FEW:
        return dict.fromkeys(misfits, 0.0)
    # The spread comes from the better half alone, which wrong transcripts cannot reach.
    typical = np.median(values)
    spread = max((typical - np.quantile(values, 0.16)), 0.05 * typical, 1e-3)
    return dict(zip(misfits, ((values - typical) / (_DOUBTFUL * spread)).tolist(), strict=True))
