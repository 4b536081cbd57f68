"""The one alignment record, behind MLF, CTM, TextGrid and Kaldi's transition ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlingual.base.arrays import Floats, Ints, offsets_of
from xlingual.base.clock import Clock
from xlingual.errors import XlingualError


@dataclass(frozen=True, eq=False)
class Tier:
    """Labelled stretches in order of time, in seconds from the start of the utterance.

    Times are seconds rather than frames so that hand-set boundaries survive; they are NaN where a file gave
    none. In a tier of states, `labels` are the phones and `numbers` count each phone's states from 1.

    >>> tier = Tier(["sil", "a"], starts=np.array([0.0, 0.2]), ends=np.array([0.2, 0.5]))
    >>> tier.frames(Clock(0.01))
    (array([ 0, 20]), array([20, 50]))
    """

    labels: Sequence[str]
    starts: Floats
    ends: Floats
    scores: Floats | None = None  # log-likelihoods
    confidences: Floats | None = None  # from 0 to 1
    numbers: Ints | None = None

    @classmethod
    def untimed(cls, labels: Sequence[str]) -> Tier:
        return cls(labels, np.full(len(labels), np.nan), np.full(len(labels), np.nan))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def timed(self) -> bool:
        return not (np.isnan(self.starts).any() or np.isnan(self.ends).any())

    def select(self, rows: Ints) -> Tier:
        return Tier(
            [self.labels[row] for row in rows.tolist()],
            self.starts[rows],
            self.ends[rows],
            None if self.scores is None else self.scores[rows],
            None if self.confidences is None else self.confidences[rows],
            None if self.numbers is None else self.numbers[rows],
        )

    def shifted(self, seconds: float) -> Tier:
        return replace(self, starts=self.starts + seconds, ends=self.ends + seconds)

    def frames(self, clock: Clock) -> tuple[Ints, Ints]:
        """First frames and end frames (excluded), as `frames_of_tiers` counts them."""
        return frames_of_tiers([self], clock)


def frames_of_tiers(tiers: Sequence[Tier], clock: Clock) -> tuple[Ints, Ints]:
    """First frames and end frames (excluded) of the tiers in turn. No frame falls in two stretches of a tier.

    Times that are whole frames far more often than by chance were counted in frames, as HTK and Kaldi write them,
    and a person has moved the rest. Any others are times in the recording, and a frame goes to the stretch that
    holds its centre.
    """
    starts, ends = np.concatenate([t.starts for t in tiers]), np.concatenate([t.ends for t in tiers])
    if np.isnan(starts).any() or np.isnan(ends).any():
        raise XlingualError("the labels have no times, and this step needs them")
    if _were_counted(starts[starts > 0] / clock.shift):
        clock = Clock(clock.shift)
    firsts, stops = clock.frames(starts), clock.frames(ends)
    follows = np.ones(len(firsts) + 1, bool)  # whether a stretch has another before it in its tier
    follows[offsets_of([len(tier) for tier in tiers])] = False
    np.minimum(stops[:-1], firsts[1:], out=stops[:-1], where=follows[1:-1])
    return firsts, np.maximum(firsts, stops)


def _were_counted(frames: Floats) -> bool:
    """Labels in steps of half a frame hit whole ones half the time, and those in milliseconds a tenth of it."""
    misses = np.abs(frames - np.rint(frames))
    whole = misses < 0.01
    chance = 0.5 if (whole | (misses > 0.49)).all() else 0.1
    return bool(whole.sum() >= (chance + 0.25) * len(frames))


@dataclass(frozen=True, eq=False)
class Alignment:
    """The tiers of one utterance. `clock` is set when they were made from frames, by a search of ours.

    `from_ids` marks the reading of Kaldi's transition ids, which cover the whole utterance.

    >>> Alignment(phones=Tier.untimed(["k", "a"])).tier("phone").labels
    ['k', 'a']
    """

    phones: Tier | None = None
    words: Tier | None = None
    states: Tier | None = None
    clock: Clock | None = None
    from_ids: bool = False

    def tier(self, level: str) -> Tier:
        """The tier of level "word", "phone" or "state"."""
        tier = {"word": self.words, "phone": self.phones, "state": self.states}[level]
        if tier is None:
            raise XlingualError(f"the alignment has no {level}s")
        return tier

    def shifted(self, seconds: float) -> Alignment:
        tiers = (self.phones, self.words, self.states)
        phones, words, states = (None if tier is None else tier.shifted(seconds) for tier in tiers)
        return Alignment(phones, words, states, from_ids=self.from_ids)


def in_thirds(phones: Tier, clock: Clock) -> Tier:
    """States for an alignment that has only phones: each phone's frames in three equal parts."""
    starts, ends = phones.frames(clock)
    edges = np.rint(starts[:, None] + (ends - starts)[:, None] * np.arange(4) / 3).astype(np.int64)
    seconds = clock.seconds(edges)
    labels = [label for label in phones.labels for _ in range(3)]
    numbers = np.tile(np.arange(1, 4), len(phones))
    return Tier(labels, seconds[:, :-1].ravel(), seconds[:, 1:].ravel(), numbers=numbers)
