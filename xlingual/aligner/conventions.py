"""Where a person puts boundaries: a weight for each cue, by the kinds of sound on either side.

Each place near a boundary gets the weighted sum of its cues, and the boundary goes to the median of their softmax.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from xlingual.aligner.cues import NAMES, Cues
from xlingual.base.arrays import Floats, Floats32
from xlingual.lang.phones import is_speech
from xlingual.lang.phonetics import FEATURE_NAMES, phonological_features

Pair = tuple[str, str]  # the kinds of sound before and after a boundary
PAUSE, STOP, VOICED_STOP = "pause", "stop", "voiced stop"
ANY = "*"

# With no corrections: stay near, go where the spectrum moves from the one sound to the other, squeeze neither, and
# leave a pause only what is quiet.
_USUAL: Mapping[Pair, Mapping[str, float]] = {
    (ANY, ANY): {
        "offset": -0.2,
        "distance": -1.0,
        "change towards 6": 0.3,
        "change 14": 1.6,
        "room before": 1.7,
        "room after": 1.7,
    },
    (PAUSE, ANY): {"level before": -2.5},
    (ANY, PAUSE): {"level after": -2.5, "offset": 0.75, "quiet passed": -1.6},
}
_STIFFNESS = (1.0, 5.0, 10.0)  # against corrections: of the weights for all boundaries, for one side, and for a pair
_PRECISION = 0.005  # seconds, of a corrected boundary


def kinds_of(phones: Iterable[str], spellings: Mapping[str, str] | None = None) -> dict[str, str]:
    """The broad class of each phone. One whose name tells nothing is a class of its own."""
    phones = list(phones)
    kinds = {phone: f"/{phone}/" if is_speech(phone) else PAUSE for phone in phones}
    for phone, vector in phonological_features(phones, spellings).items():
        has = {name for name, value in zip(FEATURE_NAMES, vector, strict=True) if value > 0}
        if "syl" in has:
            kinds[phone] = "vowel"
        elif "nas" in has:
            kinds[phone] = "nasal"
        elif has >= {"son", "voi"}:
            kinds[phone] = "sonorant"
        elif "cont" in has:
            kinds[phone] = "fricative"
        else:
            kinds[phone] = VOICED_STOP if "voi" in has else STOP
    return kinds


def _groups(pair: Pair) -> tuple[Pair, ...]:
    return (ANY, ANY), (pair[0], ANY), (ANY, pair[1]), pair


@cache
def _usual(pair: Pair) -> Floats:
    return np.array([sum(_USUAL.get(group, {}).get(name, 0.0) for group in _groups(pair)) for name in NAMES])


def _chances(values: Floats32, weights: Floats) -> Floats32:
    scores = (values @ weights.astype(np.float32)[:, :, None])[..., 0]
    chances: Floats32 = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
    return chances / chances.sum(axis=1, keepdims=True)


class Corrections(NamedTuple):
    """Boundaries as we found them, and the `times` at which a person put them."""

    cues: Cues
    pairs: Sequence[Pair]
    times: Floats


@dataclass(frozen=True, eq=False)
class Conventions:
    """What corrections add to the usual weights of the cues, by pair of kinds. Either kind may be ANY."""

    changes: Mapping[Pair, Floats] = field(default_factory=dict)

    def place(self, cues: Cues, pairs: Sequence[Pair]) -> Floats:
        """The time of each boundary."""
        weights = np.array([_usual(pair) + sum(self.changes.get(g, 0.0) for g in _groups(pair)) for pair in pairs])
        chances = _chances(cues.values, weights)
        below = np.cumsum(chances, axis=1) - chances / 2
        return np.array([np.interp(0.5, shares, times) for shares, times in zip(below, cues.times, strict=True)])

    @classmethod
    def learn(cls, corrections: Sequence[Corrections]) -> Conventions:
        """The likeliest weights, held towards the usual ones. A boundary moved out of reach teaches nothing."""
        from scipy.optimize import minimize
        from scipy.sparse import csr_array

        misses = np.vstack([np.abs(part.cues.times - part.times[:, None]) for part in corrections])
        near = np.flatnonzero(misses.min(axis=1) < _PRECISION)
        values = np.vstack([part.cues.values for part in corrections])[near]
        values -= values.mean(axis=1, keepdims=True)
        every = [pair for part in corrections for pair in part.pairs]
        pairs = [every[row] for row in near]
        if not pairs:
            return cls()
        wanted = np.exp(-np.minimum(misses[near] / _PRECISION, 40)).astype(np.float32)
        wanted /= wanted.sum(axis=1, keepdims=True)

        groups: dict[Pair, int] = {}
        columns = np.array([[groups.setdefault(group, len(groups)) for group in _groups(pair)] for pair in pairs])
        rows = np.arange(len(pairs)).repeat(columns.shape[1])
        members = csr_array((np.ones(columns.size), (rows, columns.ravel())))
        stiffness = np.array([[_STIFFNESS[2 - group.count(ANY)]] for group in groups])
        usual = np.array(list(map(_usual, pairs)))

        def loss(flat: Floats) -> tuple[float, Floats]:
            changes = flat.reshape(len(groups), -1)
            chances = _chances(values, usual + members @ changes)
            slopes = members.T @ ((chances - wanted)[:, None] @ values)[:, 0] + stiffness * changes
            total = (stiffness * changes**2).sum() / 2 - (wanted * np.log(chances)).sum(dtype=np.float64)
            return float(total), slopes.ravel()

        start = np.zeros(len(groups) * len(NAMES))
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
        return cls(dict(zip(groups, found.x.reshape(len(groups), -1), strict=True)))
