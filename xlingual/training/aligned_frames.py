"""Frames with the state and context that an alignment gave each, so that models can be fitted without a search."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Bools, Floats, Floats32, Frames, Ints32
from xlingual.base.clock import Clock, nearest_frames
from xlingual.base.workers import parallel_map
from xlingual.lang.phones import SHORT_PAUSE, SILENCE
from xlingual.mixtures import Mixtures
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.recognition.search import Occupation
from xlingual.scorer.gmm import make_kernel
from xlingual.training.estimation import Priors, estimate_mixtures
from xlingual.training.statistics import Moments

_SHARD = 1 << 15  # frames


@dataclass(frozen=True, eq=False)
class Labelled:
    """A row for each frame. `states` are those of the monophones, three to a phone; neighbours are phones."""

    frames: Frames
    states: Ints32
    lefts: Ints32
    rights: Ints32
    weights: Floats32
    onsets: Bools  # the first frame of each phone

    @classmethod
    def of(cls, frames: Frames, alignment: Alignment, phones: Sequence[str], weights: Floats) -> Labelled:
        """From an alignment that a search of ours made of these frames, and the weight of each."""
        index = {phone: i for i, phone in enumerate(phones)}
        index[SHORT_PAUSE] = index[SILENCE]
        tier, states, clock = alignment.tier("phone"), alignment.tier("state"), alignment.clock
        assert clock is not None and states.numbers is not None
        starts = clock.frames(tier.starts)
        lengths = np.diff(starts, append=len(frames))
        said = np.array([index[label] for label in (SILENCE, *tier.labels, SILENCE)], np.int32)
        positions = np.repeat(states.numbers - 1, np.diff(clock.frames(states.starts), append=len(frames)))
        onsets = np.zeros(len(frames), bool)
        onsets[starts] = True
        return cls(
            frames,
            (np.repeat(said[1:-1], lengths) * STATES_PER_PHONE + positions).astype(np.int32),
            np.repeat(said[:-2], lengths),
            np.repeat(said[2:], lengths),
            weights.astype(np.float32),
            onsets,
        )

    @classmethod
    def join(cls, parts: Sequence[Labelled]) -> Labelled:
        return cls(**{f.name: np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)})

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | Bools) -> Labelled:
        return Labelled(**{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def said(self, phones: Sequence[str]) -> list[str]:
        """The phones in turn, pauses included."""
        return [phones[state // STATES_PER_PHONE] for state in self.states[self.onsets].tolist()]

    def retimed(self, frames: Frames, clock: Clock, new_clock: Clock) -> Labelled:
        """The same labels for other frames of the same speech."""
        if clock == new_clock and len(frames) == len(self):
            return replace(self, frames=frames)
        rows = nearest_frames(len(self), clock, new_clock, len(frames))
        onsets = np.diff(np.cumsum(self.onsets)[rows], prepend=0) > 0
        return Labelled(frames, self.states[rows], self.lefts[rows], self.rights[rows], self.weights[rows], onsets)

    def moments(self, mixtures: Mixtures, states: Ints32) -> Moments:
        """Statistics for mixtures in which frame t belongs to `states[t]`."""
        kernel = make_kernel(mixtures)
        order = np.argsort(states, kind="stable").astype(np.int32)  # one state's Gaussians then stay in cache

        def gather(first: int) -> Moments:
            rows, moments = order[first : first + _SHARD], Moments.zeros(mixtures)
            moments.add(kernel, self.frames, Occupation(rows, states[rows], self.weights[rows]))
            return moments

        total = Moments.zeros(mixtures)
        for part in parallel_map(gather, range(0, len(self), _SHARD), local=True):
            total += part
        return total

    def fit(self, prior: Mixtures, states: Ints32, priors: Priors, passes: int) -> Mixtures:
        """MAP estimates."""
        mixtures = prior
        for _ in range(passes):
            mixtures = estimate_mixtures(prior, self.moments(mixtures, states), priors)
        return mixtures
