"""An encoder's frames at a size that can be held and trained on, and the labels that linear models give them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xlingual.base.arrays import Floats, Frames
from xlingual.base.clock import Clock
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.frontend import Encoder, FrontEnd, Transform
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE, single_gaussians
from xlingual.training.aligned_frames import Labelled
from xlingual.training.lda import ClassMoments, discriminants
from xlingual.training.pca import centred, principal_axes
from xlingual.transfer.feature_mapping import regression
from xlingual.transfer.screening import screen

_SECONDS = 300  # of speech that the principal axes and the regression come from
_AXES = 256
_LOW_LAYERS = 0.5  # their weight beside the highest, which tells phones apart best
_DISCRIMINANTS = 48
_MEAN_FRAMES = 5.0  # what the first model is worth to a state's mean
_COVARIANCE_FRAMES = 300.0  # and what the spread of all frames is worth to their spread within states
_VARIANCE = 2.0  # twice the true spread, which gives scores the scale of cepstral models'


def compressed(corpus: Corpus, encoder: Encoder) -> Speech:
    """The speech on its principal axes, halfway to white, with variances that average 1."""

    def add(total: ClassMoments, _: Utterance, frames: Frames) -> None:
        own = np.ascontiguousarray(frames[::2])  # the others are only interpolated
        total.add(own, np.zeros(len(own), np.int64))

    sample = Speech(corpus.subset(corpus.sample(_SECONDS)), FrontEnd(encoder))
    moments = sample.sum(lambda: ClassMoments.zeros(1, encoder.dimension), add, "encoding")
    emphasis = np.repeat(
        [1 if layer == max(encoder.layers) else _LOW_LAYERS for layer in encoder.layers], encoder.width
    )
    variances, axes = principal_axes(moments.within() * np.outer(emphasis, emphasis), _AXES)
    scales = variances**-0.25 / np.sqrt(np.sqrt(variances).mean())
    projection = Transform(centred(axes * np.outer(scales, emphasis), moments.means()[0]))
    return Speech(corpus, FrontEnd(encoder, (projection,)), keep=True)


def expected_means(model: AcousticModel, own: Speech, speech: Speech) -> Floats:
    """Where the states of a model on its `own` features should lie in those of `speech`."""
    mapping = regression(own.subset(own.corpus.sample(_SECONDS)), speech)
    return mapping(model.mixtures.moments()[0])


@dataclass(frozen=True, eq=False)
class Labels:
    """A model's alignment of each utterance that it trusts, with that model's frames, and the utterances it doubts."""

    parts: Mapping[str, Labelled]
    clock: Clock
    doubtful: Sequence[str]

    @classmethod
    def by(cls, model: AcousticModel, speech: Speech, phones: Sequence[str]) -> Labels:
        screening = screen(model, speech, speech.corpus.utterances)
        trusted = speech.subset(
            u for u in speech.corpus.utterances if u.id in screening.weights and u.id not in screening.doubtful
        )
        parts = {
            u.id: Labelled.of(frames, screening.alignments.pop(u.id), phones, screening.weights[u.id])
            for u, frames in trusted.map(lambda _, frames: frames)
        }
        return cls(parts, speech.front_end.clock, list(screening.doubtful))

    def on(self, speech: Speech, kept: Callable[[Frames], Frames] = np.asarray) -> dict[str, Labelled]:
        """The same labels on other frames of the utterances, in the form in which they are to be `kept`."""
        labelled = speech.subset(u for u in speech.corpus.utterances if u.id in self.parts)
        clock = speech.front_end.clock
        made = labelled.map(lambda _, frames: kept(frames))
        return {u.id: self.parts[u.id].retimed(frames, self.clock, clock) for u, frames in made}

    def staying(self, states: int) -> Floats:
        """Each state's probability of staying, leaning on the usual one."""
        frames, visits = np.full(states, 10.0), np.full(states, 4.0)
        for part in self.parts.values():
            frames += np.bincount(part.states, minlength=states)
            visits += np.bincount(part.states[np.diff(part.states, prepend=-1) != 0], minlength=states)
        return np.clip(1 - visits / frames, 0.1, 0.95)


@dataclass(frozen=True, eq=False)
class Linear:
    """A mean for each state and one covariance, in the compressed frames, with the directions that part the means."""

    means: Floats
    within: Floats
    axes: Floats

    @classmethod
    def fit(cls, parts: Iterable[Labelled], prior: Floats) -> Linear:
        moments = ClassMoments.zeros(*prior.shape)
        for part in parts:
            rows = np.flatnonzero(part.weights > 0.5)[::2]  # the frames between are only interpolated
            moments.add(part.frames[rows].astype(np.float32), part.states[rows])
        frames = moments.counts.sum()
        within = frames * moments.within() + _COVARIANCE_FRAMES * np.eye(prior.shape[1])
        within /= frames + _COVARIANCE_FRAMES
        means = moments.means(prior, _MEAN_FRAMES)
        count = min(_DISCRIMINANTS, len(means) - 1)
        return cls(means, within, discriminants(means, np.sqrt(moments.counts) + 1, within, count))

    def labels(self, speech: Speech, phones: Sequence[str], earlier: Labels) -> Labels:
        projected = speech.then(Transform(self.axes))
        stay = earlier.staying(len(phones) * STATES_PER_PHONE)
        model = single_gaussians(projected.front_end, phones, self.means @ self.axes.T, _VARIANCE, stay)
        return Labels.by(model, projected, phones)
