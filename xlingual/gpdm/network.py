"""A small neural network over a few frames of a segment: the default scorer of an encoder's frames.

It has one more output than there are phones, for a stretch that is not one whole phone. So, unlike the
other scorers, it can compare two ways to cut the same speech.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints, offsets_of
from xlingual.gpdm.calibration import log_softmax
from xlingual.gpdm.segments import Examples, check_segments, lengths_of
from xlingual.gpdm.storage import Shapes, Stored
from xlingual.training.perceptron import Perceptron, train_perceptron

MAX_SPAN = 30  # frames, of a stretch that is no phone
_POINTS = np.linspace(0, 1, 5)  # where a segment is looked at
_LENGTHS = np.array([2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 30])
_PHONES, _DECOYS = 160, 96  # in a batch
_EPOCHS, _STEPS = 60, (200, 3000)
_NEAR = 2  # frames from a phone's edges, within which a stretch is that phone
_BLOCK = 2048


@dataclass(frozen=True, eq=False)
class SegmentNetwork(Stored):
    """`hidden` and `output` are the layers of a `Perceptron`, over frames less `centre` and times `scale`."""

    plugin: ClassVar[str] = "network"
    centre: Floats
    scale: Floats
    hidden: Floats32
    output: Floats32

    @classmethod
    def train(cls, examples: Examples) -> Self:
        centre, variances = examples.spread()
        scale = variances**-0.5
        frames = _standardised(np.concatenate(examples.segments), centre, scale)
        edges = offsets_of(lengths_of(examples.segments))
        random = np.random.default_rng(0)

        def batch() -> tuple[Floats32, Ints]:
            firsts, stops, labels = _draw(edges, examples.labels, len(examples.phones), random)
            return _inputs(frames, firsts, stops), labels

        steps = int(np.clip(_EPOCHS * len(examples) / _PHONES, *_STEPS))
        noise = float(np.interp(np.log(len(examples)), np.log([4000, 40000]), [1.0, 0.5]))
        network = train_perceptron(batch, len(examples.phones) + 1, steps, noise)
        return cls(examples.front_end, examples.phones, centre, scale, *network)

    def shapes(self) -> Shapes:
        row = (len(self.centre),)
        inputs = len(_POINTS) * len(self.centre) + len(_LENGTHS)
        units = np.shape(self.hidden)[1]
        layers = {"hidden": (inputs + 1, units), "output": (units + 1, len(self.phones) + 1)}
        return {"centre": row, "scale": row, **layers}

    def score(self, segments: Sequence[Frames]) -> Floats:
        """Log posteriors, (segments, phones), given that each segment is a phone."""
        check_segments(segments, len(self.centre))
        edges = offsets_of(lengths_of(segments))
        frames = np.concatenate([np.empty((0, len(self.centre)), np.float32), *segments])
        return log_softmax(self._odds(frames, edges[:-1], edges[1:]))

    def wholeness(self, frames: Frames, firsts: Ints, stops: Ints) -> Floats:
        return np.logaddexp.reduce(self._odds(frames, firsts, stops), axis=1)

    def _odds(self, frames: Frames, firsts: Ints, stops: Ints) -> Floats:
        """(spans, phones): the log odds that `frames[first:stop]` is the phone, against its being no whole phone."""
        frames = _standardised(frames, self.centre, self.scale)
        network = Perceptron(self.hidden, self.output)
        odds = np.empty((len(firsts), len(self.phones)))
        for start in range(0, len(firsts), _BLOCK):
            rows = slice(start, start + _BLOCK)
            outputs = network(_inputs(frames, firsts[rows], stops[rows]))
            odds[rows] = outputs[:, :-1] - outputs[:, -1:]
        return odds


def _standardised(frames: Frames, centre: Floats, scale: Floats) -> Frames:
    return (frames - centre.astype(np.float32)) * scale.astype(np.float32)


def _inputs(frames: Frames, firsts: Ints, stops: Ints) -> Floats32:
    lengths = (stops - firsts)[:, None]
    times = firsts[:, None] + np.rint(_POINTS * (lengths - 1)).astype(np.int64)
    longer = np.where(lengths > _LENGTHS, 2, -2)
    return np.hstack([frames[times].reshape(len(times), -1), longer], dtype=np.float32)


def _draw(edges: Ints, labels: Ints, decoy: int, random: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """First frames, stops and labels: of phones with their edges moved a little, then of stretches cut at random."""
    total = edges[-1]
    rows = random.integers(len(labels), size=_PHONES)
    moves = random.choice([-1, 0, 0, 0, 1], size=(2, _PHONES))
    firsts = random.integers(total, size=_DECOYS)
    lengths = np.exp(random.uniform(np.log(3), np.log(MAX_SPAN), _DECOYS)).astype(np.int64)
    # The likeliest mistakes are right at one end, or at both.
    starts_true, ends_true = random.random((2, _DECOYS)) < 0.5
    firsts = np.where(starts_true, edges[np.searchsorted(edges, firsts, "right") - 1], firsts)
    stops = np.minimum(firsts + lengths, total)
    stops = np.where(ends_true, edges[np.searchsorted(edges, stops)], stops)
    middle = np.searchsorted(edges, (firsts + stops) // 2, "right").clip(max=len(labels)) - 1
    wrong = np.maximum(abs(firsts - edges[middle]), abs(stops - edges[middle + 1])) > _NEAR
    firsts = np.append(edges[rows] + moves[0], firsts[wrong]).clip(0, total - 1)
    stops = np.append(edges[rows + 1] + moves[1], stops[wrong]).clip(firsts + 1, total)
    return firsts, stops, np.append(labels[rows], np.full(wrong.sum(), decoy))
