"""The default method: the sources as the start and the prior of training.

1. Bring the Gaussians of all sources into one pool, in the target's features.
2. Find each target state's weights over the pool, and adapt the sources to the channel (`mixture_weights`).
3. Label the speech, and weigh each frame by how well it fits (`screening`).
4. Fit monophones by MAP; then try each further stage, and keep those that help on held-out speech (`selection`).
5. Fit the kept stages to all the speech.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xlingual.aligner.forced import Aligner
from xlingual.alignment import Alignment
from xlingual.base.arrays import Floats, Ints
from xlingual.corpus.speech import Speech
from xlingual.errors import some
from xlingual.lang.phones import canonical
from xlingual.mapping import UnitMap
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.training.aligned_frames import Labelled
from xlingual.training.baum_welch import flat_model, soft_beam, target_phones
from xlingual.training.estimation import Priors, estimate_mixtures, with_new_transitions
from xlingual.training.sizing import sized
from xlingual.training.statistics import accumulate
from xlingual.transfer import findings, mixture_weights, selection, self_training, systems
from xlingual.transfer.mixture_weights import Borrowed, borrow
from xlingual.transfer.pool import make_pool
from xlingual.transfer.result import Transferred
from xlingual.transfer.screening import screen
from xlingual.transfer.selection import Option
from xlingual.transfer.starts import blind_start, mapped_start, phonetic_map
from xlingual.transfer.systems import System
from xlingual.transfer.targets import target_tier

logger = logging.getLogger("xlingual")

GAUSSIANS = 16  # in a state
LABELLED_SECONDS = 5400  # held in memory to shape the model; any more is seen in the last passes
_ALIGNER_SECONDS = 900
_ALIGNER_SCALES = (0.15, 0.15)
_LAST_SCALE = 0.12  # soft alignments keep a model from believing its own boundaries
_MAX_STATES = 3000
_MAX_PHONES = 100  # HTK needs every triphone listed, which is then a million names


def transfer(
    sources: Mapping[str, AcousticModel],
    speech: Speech,
    *,
    start: UnitMap | None = None,
    alignments: Mapping[str, Alignment] | None = None,
    untranscribed: Speech | None = None,
    context: bool = True,
) -> Transferred:
    """`speech` is in the wanted front end. A map as `start`, or `alignments`, only guides the first passes."""
    corpus, phones = speech.corpus, target_phones(speech.corpus)
    shape, borrowed, started = _borrowed(sources, speech, phones, start, alignments)
    aligner = _aligning_model(shape, borrowed, speech)
    sample = corpus.sample(LABELLED_SECONDS)
    screening = screen(aligner, speech, sample)
    trusted = [u for u in corpus.utterances if u.id in screening.weights and u.id not in screening.doubtful]
    parts = [
        Labelled.of(speech.frames(u), screening.alignments[u.id], phones, screening.weights[u.id])
        for u in trusted
        if u.id in screening.alignments
    ]

    first = partial(systems.monophone_system, aligner, borrowed, size=GAUSSIANS)
    options = _options(phones, sum(map(len, parts)), untranscribed, context)
    stages, choices = selection.choose(first, options, parts, phones)
    labelled = Labelled.join(parts)
    del parts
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

    overlaps = systems.overlaps_of(borrowed, labelled)
    return Transferred(
        model,
        monophones,
        findings.mapping_of(borrowed, phones, overlaps, GAUSSIANS, started),
        findings.confusion_of(borrowed, phones, overlaps),
        findings.ranking_of(borrowed, phones, overlaps, labelled),
        choices,
        list(screening.doubtful),
        corpus.skipped,
        len(trusted),
    )


def _borrowed(
    sources: Mapping[str, AcousticModel],
    speech: Speech,
    phones: Sequence[str],
    given: UnitMap | None,
    alignments: Mapping[str, Alignment] | None,
) -> tuple[AcousticModel, Borrowed, str]:
    """A model with the target's HMMs, the weights from the likeliest start, and what that start was."""
    sample = speech.subset(speech.corpus.sample(mixture_weights.SECONDS))
    shape, pool = flat_model(sample, phones), make_pool(sources, sample)
    guide = _guide(alignments, sample, phones) if alignments else None
    run = partial(borrow, pool, aligner=Aligner(shape, speech.corpus.lexicon, keep=True), speech=sample, guide=guide)
    if given:
        return shape, run(mapped_start(phones, pool, given), blind=False), "the given map"
    blind = run(blind_start(phones, pool), blind=True)
    if (by_sound := phonetic_map(phones, sources)) is None:
        return shape, blind, "all speech"
    phonetic = run(mapped_start(phones, pool, by_sound), blind=False)
    # Names can mislead. Even so they are all that an unseen phone has, so they must clearly lose to be set aside.
    return (shape, blind, "all speech") if blind.fit > phonetic.fit + 0.2 else (shape, phonetic, "similar phones")


def _guide(alignments: Mapping[str, Alignment], speech: Speech, phones: Sequence[str]) -> dict[str, Ints]:
    clock, index, guide = speech.front_end.clock, {canonical(p): i for i, p in enumerate(phones)}, {}
    for utterance, length in speech.map(lambda _, frames: len(frames)):
        if utterance.id in alignments:
            tier = target_tier(alignments[utterance.id], "state", clock)
            assert tier.numbers is not None
            guide[utterance.id] = np.full(length, -1)
            for label, number, first, end in zip(tier.labels, tier.numbers, *tier.frames(clock), strict=True):
                if canonical(label) in index:
                    guide[utterance.id][first:end] = index[canonical(label)] * STATES_PER_PHONE + number - 1
    return guide


def _aligning_model(shape: AcousticModel, borrowed: Borrowed, speech: Speech) -> AcousticModel:
    """Monophones to label the speech with. They learn from no utterance that the sources already doubt."""
    prior = shape.with_mixtures(borrowed.mixtures(GAUSSIANS, shape.mixtures.floor()))
    sample = speech.subset(speech.corpus.sample(_ALIGNER_SECONDS))
    return _map_passes(prior, prior, sample, screen(prior, sample).weights, systems.MONOPHONE_PRIORS, _ALIGNER_SCALES)


def _map_passes(
    model: AcousticModel,
    prior: AcousticModel,
    speech: Speech,
    weights: Mapping[str, Floats],
    priors: Priors,
    scales: Sequence[float],
) -> AcousticModel:
    speech = speech.subset(u for u in speech.corpus.utterances if u.id in weights and weights[u.id].any())
    for scale in scales:
        statistics = accumulate(model, speech, scale=scale, beam=soft_beam(scale), weights=weights, label="training")
        model = with_new_transitions(model, statistics, priors.transition)
        model = model.with_mixtures(estimate_mixtures(prior.mixtures, statistics.streams[0], priors))
    return model


def _polished(system: System, speech: Speech, weights: Mapping[str, Floats], passes: int) -> AcousticModel:
    """Passes over all the speech, in which the model makes its own alignments."""
    speech = speech.then(system.transform) if system.transform else speech
    priors = systems.CONTEXT_PRIORS if system.tying else systems.MONOPHONE_PRIORS
    return _map_passes(system.model, system.prior, speech, weights, priors, [_LAST_SCALE] * passes)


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
        yield Option("self-training", partial(self_training.self_trained, phones=phones, untranscribed=sample), 0.0)
    yield Option("semi-tied transform", systems.decorrelated, 0.0)
    if context and _can_be_listed(phones):
        least = len(phones) * STATES_PER_PHONE + round(min((frames / 1000) ** 1.5, 150 + 2 * frames**0.5))
        for larger, size in enumerate(sorted({min(least << n, _MAX_STATES) for n in range(2)})):
            # The measure is blind to how contexts steer the search, so they must clearly lose to be left out.
            stage = partial(systems.in_context, phones=phones, size=size)
            yield Option(f"{size} tied states", stage, 1.5 if larger else -2.0, larger=bool(larger))


def _can_be_listed(phones: Sequence[str]) -> bool:
    """Whether the triphones can have names of the form `l-p+r`."""
    if len(phones) > _MAX_PHONES:
        logger.info("with more than %d phones, only monophones are made", _MAX_PHONES)
    elif marked := [phone for phone in phones if "-" in phone or "+" in phone]:
        logger.info("only monophones are made, since - and + in %s would read as contexts", some(marked))
    return len(phones) <= _MAX_PHONES and not marked
