"""A model on an encoder's frames, from any first model: features learnt for the language, and a Gaussian a state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np

from xlingual.base.arrays import Floats, Frames, Ints, sum_rows
from xlingual.base.workers import one_blas_thread, side_by_side
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.frontend import Encoder, FrontEnd
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import is_speech
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import single_gaussians
from xlingual.recognition import Decoder
from xlingual.recognition.decoder import speech_phones
from xlingual.recognition.defaults import default_weighting
from xlingual.training.aligned_frames import Labelled
from xlingual.training.baum_welch import target_phones
from xlingual.training.bottleneck import VARIANCE, Bottleneck, train_bottleneck
from xlingual.training.tying import Tying, can_be_listed, tie_contexts
from xlingual.transfer import first_model, selection, self_training
from xlingual.transfer.compression import Labels, Linear, compressed, expected_means
from xlingual.transfer.result import Choice
from xlingual.transfer.systems import System

SECONDS = 7200  # of speech that is learnt from, since its frames are held in memory
_ALL_FRAMES = 120_000  # with more, every other frame is enough
_IMAGINED = 30  # frames drawn for each state around its mean, which is all that an unheard phone has
_LEAST_STEPS, _FRAMES_PER_STEP = 1200, 50
_TRIAL_SHARE = 0.3  # of the steps, for a network that is only measured
_NARROW, _WIDE, _WIDE_FRAMES = 512, 1024, 150_000
_CONTEXT_FRAMES = 30_000  # from which states are tied
_FRAMES_PER_LEAF, _MOST_LEAVES = 240, 1000  # beyond the monophones' states


@dataclass(frozen=True, eq=False)
class Learnt:
    """`model` is the best one; `monophones` is the same object unless that has contexts."""

    model: AcousticModel
    monophones: AcousticModel
    choices: Sequence[Choice]
    recognition_accuracy: float | None


class _Fitted(NamedTuple):
    network: Bottleneck
    system: System


@dataclass(frozen=True, eq=False)
class _Trainer:
    front_end: FrontEnd
    phones: Sequence[str]
    linear: Linear
    stay: Floats

    def __call__(self, parts: Sequence[Labelled], tying: Tying | None = None, effort: float = 1.0) -> _Fitted:
        """`parts` hold compressed frames."""
        frames = sum(map(len, parts))
        parents = tying.parents if tying else np.arange(len(self.linear.means))
        inputs, classes = self._examples(parts, tying, parents, stride=1 + (frames > _ALL_FRAMES))
        steps = round(effort * max(_LEAST_STEPS, frames / _FRAMES_PER_STEP))
        width = _WIDE if frames > _WIDE_FRAMES else _NARROW
        with one_blas_thread():  # as on the command line, so that both give the same model
            network = train_bottleneck(inputs, classes, self.linear.axes, width, steps)

        counts = np.bincount(classes)[:, None]
        sums = sum_rows(network(inputs), classes, len(parents))
        states = len(self.linear.means)
        means = sum_rows(sums, parents, states) / sum_rows(counts.astype(float), parents, states)
        front_end = reduce(FrontEnd.then, network.stages(), self.front_end)
        model = monophones = single_gaussians(front_end, self.phones, means, VARIANCE, self.stay)
        if tying:
            model = tying.applied(monophones, Mixtures.spherical(sums / counts, VARIANCE))
        return _Fitted(network, System(model, model, monophones, parts[0], tying=tying))

    def _examples(
        self, parts: Sequence[Labelled], tying: Tying | None, parents: Ints, stride: int
    ) -> tuple[Frames, Ints]:
        """A frame is taken as often as its weight says."""
        random = np.random.default_rng(0)
        inputs, classes = [], []
        for part in parts:
            rows = np.flatnonzero(random.random(len(part)) < part.weights)[::stride]
            inputs.append(part.frames[rows])
            classes.append((tying.of(part) if tying else part.states)[rows])
        imagined = np.arange(len(parents)).repeat(-(-_IMAGINED // np.bincount(parents))[parents])
        noise = random.standard_normal((len(imagined), len(self.linear.within)))
        drawn = self.linear.means[parents[imagined]] + noise @ np.linalg.cholesky(self.linear.within).T
        return np.concatenate([*inputs, drawn.astype(inputs[0].dtype)]), np.concatenate([*classes, imagined])


@dataclass(frozen=True, eq=False)
class Lesson:
    """Speech that is labelled and ready to learn from. `parts` hold its compressed frames."""

    labels: Labels
    parts: Sequence[Labelled]
    prior: Floats
    trainer: _Trainer

    @classmethod
    def of(cls, first: AcousticModel, own: Speech, encoder: Encoder) -> Lesson:
        """`first` is monophones of the language, and `own` its transcribed speech in their features."""
        phones = target_phones(own.corpus)
        speech = compressed(own.corpus.subset(own.corpus.sample(SECONDS)), encoder)
        sample = speech.corpus.sample(first_model.SECONDS)
        prior = expected_means(first, own, speech)
        labels = Labels.by(first, own.subset(sample), phones)
        labels = Linear.fit(labels.on(speech).values(), prior).labels(speech, phones, labels)
        parts = list(labels.on(speech, _halved).values())
        trainer = _Trainer(speech.front_end, phones, Linear.fit(parts, prior), labels.staying(len(prior)))
        return cls(labels, parts, prior, trainer)

    def labelled(self, speech: Speech, seconds: float) -> dict[str, Labelled]:
        """Up to so many seconds of other frames of the same speech, with these labels."""
        return self.labels.on(speech.subset(speech.corpus.sample(seconds)))

    def learn(self, *, untranscribed: Corpus | None = None, context: bool = True) -> Learnt:
        try_out = partial(_trials, self.trainer, self.parts, self.prior, untranscribed)
        if untranscribed:
            choices, accuracy, recognised = try_out()
            system = self._fit(recognised, context)
        else:
            (choices, accuracy, _), system = side_by_side(try_out, partial(self._fit, [], context))
        return Learnt(system.model, system.monophones, choices, accuracy)

    def _fit(self, recognised: Sequence[Labelled], context: bool) -> System:
        frames = sum(map(len, self.parts))
        phones = self.trainer.phones
        tying = None
        if context and frames >= _CONTEXT_FRAMES and can_be_listed(phones):
            leaves = len(self.prior) + min(frames // _FRAMES_PER_LEAF, _MOST_LEAVES)
            tying = tie_contexts(Labelled.join(list(self.labels.parts.values())), phones, leaves)
        return self.trainer([*self.parts, *recognised], tying).system


def _halved(frames: Frames) -> Frames:
    """In 16 bits, since all are held at once."""
    return cast(Frames, frames.astype(np.float16))


def _trials(
    trainer: _Trainer, parts: Sequence[Labelled], prior: Floats, untranscribed: Corpus | None
) -> tuple[list[Choice], float | None, list[Labelled]]:
    """What monophones do on held-out speech, their accuracy in recognising it, and any more speech that helps them."""
    if not (folds := selection.split(parts)):
        return [], None, []
    fitted, held = ([parts[index] for index in indices] for indices in folds[0])
    trainer = replace(trainer, linear=Linear.fit(fitted, prior))
    spoken = np.array([is_speech(phone) for phone in trainer.phones])

    def measured(candidate: _Fitted) -> tuple[selection.Trial, float | None]:
        heard = [replace(part, frames=candidate.network(part.frames)) for part in held]
        accuracy = selection.recognition_errors(candidate.system, trainer.phones, fitted, heard).accuracy
        return selection.Trial([candidate.system], [Labelled.join(heard)], spoken), accuracy

    plain = trainer(fitted, effort=1.0 if untranscribed else _TRIAL_SHARE)
    trial, accuracy = measured(plain)
    choices = [Choice("learnt features", 0.0, 0.0, trial.outcome[1], True)]
    if not untranscribed:
        return choices, accuracy, []
    recognised = _recognised(trainer, plain, fitted, untranscribed)
    taught, taught_accuracy = measured(trainer([*fitted, *recognised]))
    choices.append(taught.against(trial, "self-training", 0.0))
    return (choices, taught_accuracy, recognised) if choices[-1].kept else (choices, accuracy, [])


def _recognised(trainer: _Trainer, fitted: _Fitted, transcribed: Sequence[Labelled], corpus: Corpus) -> list[Labelled]:
    model = fitted.system.model
    text = [part.said(trainer.phones) for part in transcribed]
    decoder = Decoder.with_bigram(model, Bigram.estimate(speech_phones(model), text))

    def label(_: Utterance, frames: Frames) -> Labelled:
        alignment = decoder(fitted.network(frames), default_weighting(model))
        trust = np.full(len(frames), self_training.TRUST)
        return Labelled.of(_halved(frames), alignment, trainer.phones, trust)

    speech = Speech(corpus.subset(corpus.sample(self_training.SECONDS)), trainer.front_end)
    return [labelled for _, labelled in speech.map(label, "self-training")]
