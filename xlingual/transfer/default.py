"""The default method: the sources as the start and the prior of training.

1. Bring the Gaussians of all sources into one pool, in the target's features.
2. Find each target state's weights over the pool, and adapt the sources to the channel (`mixture_weights`).
3. Label the speech, and weigh each frame by how well it fits (`screening`).
4. Fit monophones by MAP; then try each further stage, and keep those that help on held-out speech (`selection`).
5. Fit the kept stages to all the speech, and with several speakers perhaps once more to their adapted speech.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.base.workers import parallel_map
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.training.aligned_frames import Labelled
from xlingual.training.baum_welch import target_phones
from xlingual.training.sizing import sized
from xlingual.training.tying import can_be_listed
from xlingual.transfer import findings, selection, self_training, speakers, systems
from xlingual.transfer.first_model import GAUSSIANS, NO_GUIDANCE, Guidance, aligning_model, find_start, map_passes
from xlingual.transfer.result import Transferred
from xlingual.transfer.screening import screen
from xlingual.transfer.selection import Option
from xlingual.transfer.systems import System

LABELLED_SECONDS = 5400  # held in memory to shape the model; any more is seen in the last passes
_LAST_SCALE = 0.12  # soft alignments keep a model from believing its own boundaries
_SELF_TRAINING = "self-training"
_MAX_STATES = 3000


def transfer(
    sources: Mapping[str, AcousticModel],
    speech: Speech,
    given: Guidance = NO_GUIDANCE,
    *,
    untranscribed: Speech | None = None,
    context: bool = True,
) -> Transferred:
    """`speech` is in the wanted front end. What is `given` only guides the first passes."""
    corpus, phones = speech.corpus, target_phones(speech.corpus)
    start = find_start(sources, speech, given)
    borrowed = start.borrowed
    aligner = aligning_model(start, speech)
    sample = corpus.sample(LABELLED_SECONDS)
    screening = screen(aligner, speech, sample)
    trusted = [u for u in corpus.utterances if u.id in screening.weights and u.id not in screening.doubtful]
    aligned = [utterance for utterance in trusted if utterance.id in screening.alignments]

    def label(utterance: Utterance) -> Labelled:
        key = utterance.id
        return Labelled.of(speech.frames(utterance), screening.alignments[key], phones, screening.weights[key])

    parts = list(parallel_map(label, aligned, local=True))

    first = partial(systems.monophone_system, aligner, borrowed, size=GAUSSIANS)
    options = _options(phones, sum(map(len, parts)), untranscribed, context)
    stages, choices, accuracy, trial = selection.choose(first, options, parts, phones)
    spoken = [speakers.Spoken(utterance.speaker_key, part) for utterance, part in zip(aligned, parts, strict=True)]
    self_trained = any(choice.kept and choice.stage == _SELF_TRAINING for choice in choices)
    if trial and not self_trained and speakers.has_speakers(spoken, speech.front_end.clock.shift):
        choices.append(speakers.try_out(trial, spoken))
    if not any(choice.kept and choice.stage == speakers.STAGE for choice in choices):
        spoken.clear()
    labelled = Labelled.join(parts)
    del parts, trial
    system = first(labelled)
    for stage in stages:
        system = stage(system)
    model, monophones = system.model, system.monophones
    # A pass would drop the frames of self-training, so it must have more transcribed speech to offer in their place.
    if len(system.labelled) == len(labelled) or len(sample) < len(corpus):
        model = _polished(system, speech.subset(trusted), screening.weights, passes=1 + (len(sample) < len(corpus)))
        monophones = replace(monophones, transitions=model.transitions) if system.tying else model
    frames = sum(len(screening.weights[utterance.id]) for utterance in trusted)
    model, monophones = _sized(system, model, monophones, frames)
    if spoken:
        adaptive, transforms = speakers.speaker_adaptive(system, spoken)
        adapted = _polished(adaptive, speech.subset(trusted), screening.weights, 1, transforms)
        adapted = _sized(adaptive, adapted, monophones if system.tying else adapted, frames)[0]
        model = model.with_sat(adapted.mixtures, transforms)
        monophones = monophones if system.tying else model

    overlaps = systems.overlaps_of(borrowed, labelled)
    return Transferred(
        model,
        monophones,
        findings.mapping_of(borrowed, phones, overlaps, GAUSSIANS, start.origin),
        findings.confusion_of(borrowed, phones, overlaps),
        findings.ranking_of(borrowed, phones, overlaps, labelled),
        choices,
        list(screening.doubtful),
        corpus.skipped,
        len(trusted),
        accuracy,
    )


def _polished(
    system: System,
    speech: Speech,
    weights: Mapping[str, Floats],
    passes: int,
    transforms: speakers.Transforms | None = None,
) -> AcousticModel:
    """Passes over all the speech, in which the model makes its own alignments."""
    speech = speech.then(system.transform) if system.transform else speech
    speech = speech.for_speakers(transforms) if transforms else speech
    priors = systems.CONTEXT_PRIORS if system.tying else systems.MONOPHONE_PRIORS
    return map_passes(system.model, system.prior, speech, weights, priors, [_LAST_SCALE] * passes)


def _sized(
    system: System, model: AcousticModel, monophones: AcousticModel, frames: int
) -> tuple[AcousticModel, AcousticModel]:
    """Both models at the size that `frames` of transcribed speech can hold."""
    labelled = system.labelled
    share = frames / len(labelled)
    monophones = sized(monophones, share * np.bincount(labelled.states, minlength=monophones.state_count))
    if system.tying is None:
        return monophones, monophones
    return sized(model, share * np.bincount(system.tying.of(labelled), minlength=model.state_count)), monophones


def _options(phones: Sequence[str], frames: int, untranscribed: Speech | None, context: bool) -> Iterator[Option]:
    if untranscribed:
        sample = untranscribed.subset(untranscribed.corpus.sample(self_training.SECONDS))
        yield Option(_SELF_TRAINING, partial(self_training.self_trained, phones=phones, untranscribed=sample), 0.0)
    yield Option("semi-tied transform", systems.decorrelated, 0.0)
    if context and can_be_listed(phones):
        least = len(phones) * STATES_PER_PHONE + round(min((frames / 1800) ** 2, 150 + 2 * frames**0.5))
        for larger, size in enumerate(sorted({min(least << n, _MAX_STATES) for n in range(2)})):
            # The measure is blind to how contexts steer the search, so they must clearly lose to be left out.
            stage = partial(systems.in_context, phones=phones, size=size)
            yield Option(f"{size} tied states", stage, 1.5 if larger else -2.0, larger=bool(larger))
