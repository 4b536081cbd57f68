"""The first model of the target: mixtures of the sources' Gaussians, good enough to label its speech with."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from xlingual.aligner.forced import Aligner
from xlingual.alignment import Alignment
from xlingual.base.arrays import Floats, Ints
from xlingual.corpus.speech import Speech
from xlingual.lang.phones import canonical
from xlingual.mapping import UnitMap
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.training.baum_welch import flat_model, soft_beam, target_phones
from xlingual.training.estimation import Priors, estimate_mixtures, with_new_transitions
from xlingual.training.statistics import accumulate
from xlingual.transfer import mixture_weights
from xlingual.transfer.mixture_weights import Borrowed, borrow
from xlingual.transfer.pool import make_pool
from xlingual.transfer.screening import screen
from xlingual.transfer.starts import blind_start, mapped_start, phonetic_map
from xlingual.transfer.systems import MONOPHONE_PRIORS
from xlingual.transfer.targets import target_tier

GAUSSIANS = 16  # in a state
SECONDS = 900  # of speech that the first model learns from
_SCALES = (0.15, 0.15)
_NEAR_SCALES = (0.2, 0.3, 0.4, 0.5)  # on an encoder, similar phones already lie where they belong


class Guidance(NamedTuple):
    """What is known beforehand: a map of phones, an alignment of the speech, or the IPA of private names."""

    mapping: UnitMap | None = None
    alignments: Mapping[str, Alignment] | None = None
    spellings: Mapping[str, str] | None = None


NO_GUIDANCE = Guidance()


class Start(NamedTuple):
    """A model with the target's HMMs, the weights from the likeliest start, and what that start was."""

    shape: AcousticModel
    borrowed: Borrowed
    origin: str


def find_start(sources: Mapping[str, AcousticModel], speech: Speech, given: Guidance) -> Start:
    phones = target_phones(speech.corpus)
    sample = speech.subset(speech.corpus.sample(mixture_weights.SECONDS))
    shape = flat_model(sample, phones)
    pool = make_pool(sources, sample)
    guide = _guide(given.alignments, sample, phones) if given.alignments else None
    run = partial(borrow, pool, aligner=Aligner(shape, speech.corpus.lexicon, keep=True), speech=sample, guide=guide)
    if given.mapping:
        return Start(shape, run(mapped_start(phones, pool, given.mapping), blind=False), "the given map")
    by_sound = phonetic_map(phones, sources, given.spellings)
    scales = _NEAR_SCALES if speech.front_end.encoder else mixture_weights.SCALES
    phonetic = by_sound and Start(
        shape, run(mapped_start(phones, pool, by_sound), blind=False, scales=scales), "similar phones"
    )
    if phonetic and given.spellings and speech.front_end.encoder:
        return phonetic
    blind = Start(shape, run(blind_start(phones, pool), blind=True), "all speech")
    # Names can mislead. Even so they are all that an unseen phone has, so they must clearly lose to be set aside.
    return phonetic if phonetic and blind.borrowed.fit <= phonetic.borrowed.fit + 0.2 else blind


def _guide(alignments: Mapping[str, Alignment], speech: Speech, phones: Sequence[str]) -> dict[str, Ints]:
    clock = speech.front_end.clock
    index = {canonical(phone): number for number, phone in enumerate(phones)}
    guide = {}
    for utterance, length in speech.map(lambda _, frames: len(frames)):
        if utterance.id in alignments:
            tier = target_tier(alignments[utterance.id], "state", clock)
            assert tier.numbers is not None
            guide[utterance.id] = np.full(length, -1)
            for label, number, first, end in zip(tier.labels, tier.numbers, *tier.frames(clock), strict=True):
                if canonical(label) in index:
                    guide[utterance.id][first:end] = index[canonical(label)] * STATES_PER_PHONE + number - 1
    return guide


def aligning_model(start: Start, speech: Speech) -> AcousticModel:
    """Monophones to label the speech with. They learn from no utterance that the sources already doubt."""
    prior = start.shape.with_mixtures(start.borrowed.mixtures(GAUSSIANS, start.shape.mixtures.floor()))
    sample = speech.subset(speech.corpus.sample(SECONDS))
    return map_passes(prior, prior, sample, screen(prior, sample).weights, MONOPHONE_PRIORS, _SCALES)


def map_passes(
    model: AcousticModel,
    prior: AcousticModel,
    speech: Speech,
    weights: Mapping[str, Floats],
    priors: Priors,
    scales: Sequence[float],
) -> AcousticModel:
    """A pass of MAP training at each acoustic scale, with a weight for each frame."""
    speech = speech.subset(u for u in speech.corpus.utterances if u.id in weights and weights[u.id].any())
    for scale in scales:
        statistics = accumulate(model, speech, scale=scale, beam=soft_beam(scale), weights=weights, label="training")
        model = with_new_transitions(model, statistics, priors.transition)
        model = model.with_mixtures(estimate_mixtures(prior.mixtures, statistics.streams[0], priors))
    return model
