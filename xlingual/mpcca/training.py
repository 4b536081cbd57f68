"""Training an extractor on a corpus."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Self

import numpy as np

from xlingual.base.arrays import Bools, Floats, Frames, evenly
from xlingual.base.clock import Clock
from xlingual.base.workers import parallel_map
from xlingual.corpus import Utterance
from xlingual.corpus.speech import KEPT_BYTES, Speech
from xlingual.errors import UtteranceError, XlingualError
from xlingual.frontend import Extract, FrontEnd, Splice, Transform
from xlingual.frontend.beside import Beside, is_wide
from xlingual.mpcca.design import Design
from xlingual.mpcca.em import SAMPLE, JointStatistics, Shard, first_centres, fit
from xlingual.mpcca.evaluation import Agreement
from xlingual.mpcca.extractor import Coding, Mpcca
from xlingual.mpcca.first_guess import FirstGuess, fit_first_guess
from xlingual.mpcca.mixture import JointMixture
from xlingual.mpcca.smoothing import with_deltas
from xlingual.mpcca.targets import Targets
from xlingual.training.pca import centred, principal_axes

FRAMES_PER_COMPONENT = 100
_GUESS_DEVIATION = 3.0  # of each channel's first guess, beside mel-cepstra
_HELD_OUT = 6000  # frames, at most, on which gains are measured
_AMPLE = 12  # times what is held out
_ENOUGH, _ENOUGH_EACH = 500_000, 4000  # frames for EM: in all, or for each of many components
_SHARD = 30_000  # frames
_DELTA_DEVIATION = 0.7  # beside 1 for each channel
_INPUT_VARIANCE = 2  # in all, for each channel; these two settle what counts in k-means


@dataclass(frozen=True)
class TrainedMpcca:
    """`log_likelihoods` has, for each pass of the first start, the log-likelihood per frame that it began with."""

    model: Mpcca
    log_likelihoods: tuple[float, ...]
    frames: int
    utterances: int
    skipped: Mapping[str, str]

    def __str__(self) -> str:
        model, history = self.model, self.log_likelihoods
        return (
            f"trained {len(model.mixtures)} x {len(model.mixtures[0])} components for {len(model.channels)} channels "
            f"on {self.utterances} utterances ({self.frames} frames), skipped {len(self.skipped)}"
        ) + (f"; log-likelihood per frame from {history[0]:.3f} to {history[-1]:.3f}" if history else "")


@dataclass(frozen=True)
class _Examples:
    targets: Targets
    clock: Clock
    design: Design
    guess: FirstGuess | None = None

    def seen(self, utterance: Utterance, frames: Frames) -> Frames:
        """The frames as the finished model would have them, if the utterance were new to it."""
        return self.guess.held_out(utterance, frames) if self.guess else frames

    def __call__(self, utterance: Utterance, frames: Frames) -> tuple[Floats, Floats, Bools]:
        """The tracks, what is modelled of them, and the frames in which all of that is known and wanted."""
        tracks, wanted = self.targets(utterance, self.clock, len(frames))
        modelled = with_deltas(tracks) if self.design.smoothing == "trajectory" else tracks
        if not (usable := wanted & np.isfinite(modelled).all(axis=1)).any():
            raise UtteranceError("none of its frames of speech has targets")
        return tracks, modelled, usable

    def joint(self, speech: Speech, coding: Coding) -> Frames:
        parts = []
        for utterance in speech.corpus.utterances:
            tracks, _, usable = self(utterance, frames := speech.frames(utterance))
            parts.append(coding.joint(self.seen(utterance, frames), tracks)[usable])
        return np.concatenate(parts)


@dataclass
class _Survey:
    """The moments of the spliced frames with their targets, and each utterance's count of usable frames."""

    total: JointStatistics | None = None
    sizes: dict[str, int] = field(default_factory=dict)

    def __iadd__(self, other: Self) -> Self:
        self.total = self.total.__iadd__(other.total) if self.total and other.total else self.total or other.total
        self.sizes |= other.sizes
        return self

    @property
    def moments(self) -> tuple[Floats, Floats]:
        assert self.total is not None
        means, covariances = self.total.moments()
        return means[0], covariances[0]

    def add(self, utterance: Utterance, frames: Frames, examples: _Examples) -> None:
        _, modelled, usable = examples(utterance, frames)
        reach = examples.design.context
        rows = np.hstack([Splice(reach, reach)(examples.seen(utterance, frames))[usable], modelled[usable]])
        part = JointStatistics(np.array([len(rows)], float), rows.sum(axis=0)[None], (rows.T @ rows)[None])
        self.__iadd__(type(self)(part, {utterance.id: len(rows)}))


def train_mpcca(
    speech: Speech, targets: Targets, design: Design, beside: FrontEnd | None = None, prior: Transform | None = None
) -> TrainedMpcca:
    """Wide frames are narrowed to a first guess, which leans on another speaker's as its `prior`.

    The frames of `beside` then go beside that guess.
    """
    examples = _Examples(targets, speech.front_end.clock, design)
    front_end = wide = speech.front_end
    if is_wide(wide):
        guess = fit_first_guess(speech, targets, _GUESS_DEVIATION, prior)
        rest = [Extract(Beside(beside))] if beside else []
        front_end = replace(wide, stages=(*wide.stages, guess.transform, *rest))
        speech = Speech(speech.corpus, replace(wide, stages=(*wide.stages, guess.by_fold, *rest)), keep=True)
        examples = replace(examples, guess=guess)
    survey = _surveyed(speech, examples)
    coding = _coding(survey.moments, len(targets.channels), design)

    def train(sizes: Mapping[str, int]) -> tuple[Mpcca, list[float]]:
        shards, sample = _shards(speech, sizes, examples, coding)
        count = min(design.components, max(sum(sizes.values()) // FRAMES_PER_COMPONENT, 1))
        inputs = len(coding.projection)
        random = np.random.default_rng(design.seed)
        starts = [first_centres(sample, count, random) for _ in range(design.starts)]
        fits = [fit(shards, centres, inputs, design, f"start {i}/{len(starts)}") for i, centres in enumerate(starts, 1)]
        guide = None
        if design.estimate == "with-init":
            guide, _ = fit(shards, starts[0], inputs, replace(design, noise="joint", estimate="mmse"), "initial value")
        mixtures = _with_common_axes([mixture for mixture, _ in fits])
        return Mpcca(front_end, design, targets.channels, coding, mixtures, guide), fits[0][1]

    return _stretched(train, speech, survey, examples)


def taken_apart(front_end: FrontEnd) -> tuple[FrontEnd, Transform, FrontEnd | None] | None:
    """A model's wide frames, its first guess, and what goes beside that. None if it makes no first guess."""
    stages = list(front_end.stages)
    beside = None
    if stages and isinstance(stages[-1], Extract):
        beside = stages[-1].extractor.front_end
        stages.pop()
    wide = replace(front_end, stages=tuple(stages[:-1]))
    return (wide, stages[-1], beside) if stages and isinstance(stages[-1], Transform) and is_wide(wide) else None


def _surveyed(speech: Speech, examples: _Examples) -> _Survey:
    survey = speech.sum(_Survey, partial(_Survey.add, examples=examples), "features")
    if (frames := sum(survey.sizes.values())) < FRAMES_PER_COMPONENT:
        raise XlingualError(f"only {frames} frames have targets; at least {FRAMES_PER_COMPONENT} are needed")
    return survey


def _stretched(
    train: Callable[[Mapping[str, int]], tuple[Mpcca, list[float]]],
    speech: Speech,
    survey: _Survey,
    examples: _Examples,
) -> TrainedMpcca:
    """Train, with gains from a model that has not heard the utterances on which they are measured.

    That model is the final one, if those are so few that they would add nothing to it.
    """
    sizes = _enough(survey.sizes, examples.design)
    frames = sum(sizes.values())
    step = max(frames // _HELD_OUT, 5)
    held = set(list(sizes)[step // 2 :: step] if examples.design.stretch and len(sizes) >= step else ())
    model, history = train({key: size for key, size in sizes.items() if key not in held})
    if held:
        agreement = Agreement.empty(model.channels)
        for utterance in speech.corpus.utterances:
            if utterance.id in held:
                inputs = examples.seen(utterance, speech.frames(utterance))
                tracks, _, usable = examples(utterance, inputs)
                agreement.add(model.extract(inputs)[usable], tracks[usable])
        slopes = np.nan_to_num(agreement.slopes, nan=1).clip(0.5, 2)
        if step < _AMPLE:
            model, history = train(sizes)
        model = replace(model, gains=(slopes + slopes.mean()) / 2)  # one channel's slope is noisy
    return TrainedMpcca(model, tuple(history), frames, len(sizes), speech.corpus.skipped)


def _enough(sizes: Mapping[str, int], design: Design) -> dict[str, int]:
    """An even choice of the utterances, if they have more frames than the mixture can learn from."""
    share = max(_ENOUGH, _ENOUGH_EACH * design.components) / sum(sizes.values())
    keys = list(sizes)
    return {keys[place]: sizes[keys[place]] for place in evenly(len(keys), ceil(min(share, 1) * len(keys)))}


def _coding(moments: tuple[Floats, Floats], channels: int, design: Design) -> Coding:
    mean, covariance = moments
    width = len(mean) - channels * (1 + (design.smoothing == "trajectory"))
    values, axes = principal_axes(covariance[:width, :width], design.inputs)
    if values.max(initial=0) < 1e-12:
        raise XlingualError("the audio's features never change")
    axes *= np.sqrt(_INPUT_VARIANCE * channels / values.sum())
    variances, centre = np.diag(covariance)[width:], mean[width:]
    scale = np.sqrt(np.where(variances > 1e-12 * centre**2, variances, 1e-12 * centre**2 + 1e-20))
    scale[channels:] /= _DELTA_DEVIATION
    return Coding(design.context, centred(axes, mean[:width]), centre, scale)


def _shards(
    speech: Speech, sizes: Mapping[str, int], examples: _Examples, coding: Coding
) -> tuple[list[Shard], Frames]:
    """The joint frames, kept while there is room and made anew beyond that; and an even sample of them."""
    usable = [utterance for utterance in speech.corpus.utterances if utterance.id in sizes]
    ends = np.cumsum([sizes[utterance.id] for utterance in usable])
    groups: dict[int, list[Utterance]] = {}
    for utterance, end in zip(usable, ends, strict=True):
        groups.setdefault(end * -(-ends[-1] // _SHARD) // (ends[-1] + 1), []).append(utterance)
    shards: list[Shard] = [partial(examples.joint, speech.subset(group), coding) for group in groups.values()]
    sample, room = [], KEPT_BYTES
    for index, frames in enumerate(parallel_map(_make, tuple(shards), "targets")):
        sample.append(frames[:: max(ends[-1] // (3 * SAMPLE), 1)].copy())
        if (room := room - frames.nbytes) >= 0:
            shards[index] = partial(np.asarray, frames)
    return shards, np.concatenate(sample)


def _make(shard: Shard) -> Frames:
    return shard()


def _with_common_axes(mixtures: Sequence[JointMixture]) -> tuple[JointMixture, ...]:
    """A latent space is known only up to a rotation, so a mean of h over components means nothing until they agree."""
    if not (rank := mixtures[0].rank):
        return tuple(mixtures)
    shared = sum(np.tensordot(each.weights, each.loadings @ each.loadings.mT, 1) for each in mixtures)
    reference = principal_axes(np.asarray(shared), rank, least=-1)[1].T
    return tuple(mixture.turned_towards(reference) for mixture in mixtures)
