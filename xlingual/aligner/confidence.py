"""How well speech fits its transcript.

The *misfit* of a frame is how far the log-likelihood of its aligned phone falls short of that of the best phone.
It is measured with one broad Gaussian for each state, which is quick, and cannot have learnt a wrong label by heart.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Bools, Floats, Floats32, Frames, Ints, offsets_of
from xlingual.base.clock import Clock
from xlingual.lang.phones import SPOKEN_NOISE, is_speech
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm, left_to_right
from xlingual.scorer import Scorer

WRONG = 25.0  # beyond this a frame is simply wrong, and must not outweigh many that are right
_STRETCH = 30  # frames, by which a fault is suspected
_TOLERANCE, _MOST_USUAL = 0.36, 0.25  # over the misfit of the best stretches, which a fault leaves alone
_DOUBTFUL = 3.2  # robust deviations above the typical utterance
_BLOCK = 1 << 13  # frames
HALF_SURE = 8.0  # the misfit at which confidence is one half
_SCORE_SPREAD = 0.6  # nats a frame: the least by which the scores of sound utterances are taken to differ
_ENCODED_SPREAD = 0.35  # on an encoder, right transcripts fit so well that a slightly worse one would stand out
_SURPRISE_MARGIN = 1.6
FEW = 5  # utterances, below which none can be called untypical
_is_speech = lru_cache(4096)(is_speech)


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
        self._model = replace(model, streams=tuple(broad))
        self._keys = keys
        self.state_scores = Scorer(self._model)
        firsts = np.array([index for index, (_, position) in enumerate(keys) if position == 0])
        sizes = np.diff(firsts, append=len(keys))
        self._states = [firsts + np.minimum(position, sizes - 1) for position in range(sizes.max())]
        self.columns = {keys[first][0]: column for column, first in enumerate(firsts)}
        self._spoken = np.array([column for phone, column in self.columns.items() if is_speech(phone)] or [0])

    @cached_property
    def monophones(self) -> AcousticModel:
        """The broad states as plain chains, one for each phone."""
        states: dict[str, list[int]] = {}
        for state, (phone, _) in enumerate(self._keys):
            states.setdefault(phone, []).append(state)
        hmms = {phone: Hmm(tuple(own), len(own) - 1) for phone, own in states.items()}
        transitions = tuple(left_to_right([0.6] * (size + 1)) for size in range(max(map(len, states.values()))))
        return AcousticModel(self._model.front_end, self._model.streams, transitions, hmms)

    def phone_scores(self, frames: Frames) -> Floats32:
        """The log-likelihood of each phone's best state, (frames, `columns`)."""
        scores = self.state_scores(frames)
        best = scores[:, self._states[0]]
        for states in self._states[1:]:
            np.maximum(best, scores[:, states], out=best)
        return best

    def __call__(self, frames: Frames, phones: Tier, lengths: Ints) -> Floats:
        """The mean misfit of each phone, given the number of frames in each."""
        return by_phone(self.fit(frames, phones, lengths).shortfalls, lengths)

    def of(self, frames: Frames, alignment: Alignment) -> Floats:
        """The same for an alignment that a search made of these frames."""
        phones = alignment.tier("phone")
        return self(frames, phones, frame_counts(phones, self._model.front_end.clock, len(frames)))

    def unaligned(self, frames: Frames) -> Fit:
        """For frames that no path could be found through."""
        return self.fit(frames, Tier.untimed([self._model.silence or ""]), np.array([len(frames)]))

    def fit(self, frames: Frames, phones: Tier, lengths: Ints) -> Fit:
        aligned = np.repeat([self.columns[label] for label in phones.labels], lengths)
        shortfalls = np.empty(len(frames))
        losses = []
        for start in range(0, len(frames), _BLOCK):
            rows = slice(start, start + _BLOCK)
            scores = self.phone_scores(frames[rows])
            best = scores.max(axis=1)
            shortfalls[rows] = best - scores[np.arange(len(scores)), aligned[rows]]
            spoken = scores[::4, self._spoken]
            losses.append((best[::4] - spoken.mean(axis=1))[spoken.max(axis=1) == best[::4]])
        heard = np.concatenate(losses)
        shortfalls[aligned == self.columns.get(SPOKEN_NOISE, -1)] = 0  # it stands for any sound
        return Fit.of(
            shortfalls, np.isin(aligned, self._spoken), max(float(heard.mean()), 1e-3) if len(heard) else WRONG
        )


class Fit(NamedTuple):
    """The misfit of each frame, and what a frame of speech would lose by `chance`, under a phone taken at random.

    The `worst` stretch, and the `tolerance` beyond which a stretch is likelier wrong than unclear, are shares of that.
    """

    shortfalls: Floats
    chance: float
    worst: float
    tolerance: float

    @classmethod
    def of(cls, shortfalls: Floats, spoken: Bools, chance: float) -> Fit:
        shares = np.minimum(shortfalls / chance, 2)
        said = shares[spoken]
        usual = min(float(np.quantile(_stretches(said), 0.15)), _MOST_USUAL) if len(said) else _MOST_USUAL / 2
        return cls(shortfalls, chance, float(_stretches(shares).max()), usual + _TOLERANCE)


def _stretches(values: Floats) -> Floats:
    totals = np.cumsum(values)
    length = min(_STRETCH, len(totals))
    return (totals[length - 1 :] - np.append(0, totals[:-length])) / _STRETCH


def by_phone(shortfalls: Floats, lengths: Ints) -> Floats:
    return np.add.reduceat(np.minimum(shortfalls, WRONG), offsets_of(lengths)[:-1]) / lengths


def utterance_misfit(phones: Tier, misfits: Floats) -> float:
    """Over the phones that are speech, since pauses fit any transcript; but speech left to a pause counts."""
    durations = phones.ends - phones.starts
    spoken = np.array([is_speech(label) for label in phones.labels])
    known = np.array([label != SPOKEN_NOISE for label in phones.labels])
    return float(misfits[known] @ durations[known] / max(durations[spoken].sum(), 0.1))


def confidence_of(misfits: Floats | float) -> Floats:
    """From 1, where no other phone fits any frame better, towards 0. It ranks phones, and is no probability."""
    return 1 / (1 + np.square(np.asarray(misfits) / HALF_SURE))


def frame_counts(phones: Tier, clock: Clock, frames: int) -> Ints:
    return np.diff(clock.frames(phones.starts), append=frames)


def surprise(phones: Tier, clock: Clock) -> float | None:
    """Minus the log-likelihood of a frame of speech, as the search left it: free, but blunter than the misfit."""
    spoken = np.fromiter(map(_is_speech, phones.labels), bool, len(phones))
    if phones.scores is None or not spoken.any():
        return None
    return float(-(phones.scores @ spoken) * clock.shift / ((phones.ends - phones.starts) @ spoken))


def excess(misfits: Mapping[str, float], model: AcousticModel) -> dict[str, float]:
    """How far each utterance lies above the typical one, where 1 is the edge of doubt."""
    roots = {key: misfit**0.5 for key, misfit in misfits.items()}
    least = _ENCODED_SPREAD if model.front_end.encoder else 1e-3
    return _above_typical(roots, max(0.05 * float(np.median([*roots.values()] or 0)), least))


def excess_surprise(surprises: Mapping[str, float]) -> dict[str, float]:
    """The same for values of `surprise`, which must stand out further, since a mere change of voice moves them."""
    return {key: value / _SURPRISE_MARGIN for key, value in _above_typical(surprises, _SCORE_SPREAD).items()}


def _above_typical(measures: Mapping[str, float], least_spread: float) -> dict[str, float]:
    values = np.array([*measures.values()])
    if len(values) < FEW:
        return dict.fromkeys(measures, 0.0)
    # The spread comes from the better half alone, which wrong transcripts cannot reach.
    typical = np.median(values)
    spread = max(typical - np.quantile(values, 0.16), least_spread)
    return dict(zip(measures, ((values - typical) / (_DOUBTFUL * spread)).tolist(), strict=True))
