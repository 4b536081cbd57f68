"""The default method on the frames of a pretrained encoder.

1. Find each target state's weights over the sources' states, and label the speech (`first_model`).
2. Label it again with discriminants of the encoder's frames, in which those labels are the prior.
3. Learn features for the language, and put one Gaussian on each state (`discriminative`).
4. Fit cepstral monophones to the same labels, for HTK to run straight from audio.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from xlingual.aligner.forced import Aligner
from xlingual.base.workers import side_by_side
from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.frontend import Encoder
from xlingual.model import AcousticModel
from xlingual.model.hmm import monophones
from xlingual.training.aligned_frames import Labelled
from xlingual.training.baum_welch import flat_model, target_phones
from xlingual.training.sizing import sized
from xlingual.transfer import findings, mixture_weights, systems
from xlingual.transfer.discriminative import Lesson
from xlingual.transfer.first_model import GAUSSIANS, SECONDS, Guidance, aligning_model, find_start
from xlingual.transfer.mixture_weights import borrow
from xlingual.transfer.pool import make_pool
from xlingual.transfer.result import Transferred
from xlingual.transfer.starts import blind_start

_CEPSTRAL_SECONDS = 1800  # monophones gain nothing from more
_GUIDED_SCALES = (0.5,) * 4


def transfer(
    sources: Mapping[str, AcousticModel],
    speech: Speech,
    encoder: Encoder,
    given: Guidance,
    *,
    untranscribed: Corpus | None = None,
    context: bool = True,
    cepstral: Callable[[Lesson], AcousticModel] | None = None,
) -> Transferred:
    """`speech` is in the features in which the sources are to meet the target. `cepstral` makes step 4's model."""
    phones = target_phones(speech.corpus)
    start = find_start(sources, speech, given)
    lesson = Lesson.of(aligning_model(start, speech), speech, encoder)
    learn = partial(lesson.learn, untranscribed=untranscribed, context=context)
    learnt, plain = side_by_side(learn, lambda: cepstral(lesson) if cepstral else None)

    labelled = Labelled.join(list(lesson.labelled(speech, SECONDS).values()))
    overlaps = systems.overlaps_of(start.borrowed, labelled)
    return Transferred(
        learnt.model,
        learnt.monophones,
        findings.mapping_of(start.borrowed, phones, overlaps, GAUSSIANS, start.origin),
        findings.confusion_of(start.borrowed, phones, overlaps),
        findings.ranking_of(start.borrowed, phones, overlaps, labelled),
        learnt.choices,
        lesson.labels.doubtful,
        speech.corpus.skipped,
        len(lesson.parts),
        learnt.recognition_accuracy,
        cepstral=plain,
    )


def cepstral_monophones(sources: Mapping[str, AcousticModel], speech: Speech, lesson: Lesson) -> AcousticModel:
    """Monophones in the features of `speech`, with `sources` as their prior and the labels of the `lesson`."""
    phones = target_phones(speech.corpus)
    parts = lesson.labelled(speech, _CEPSTRAL_SECONDS)
    trusted = speech.corpus.subset(u for u in speech.corpus.utterances if u.id in parts)
    sample = speech.subset(trusted.sample(mixture_weights.SECONDS))
    flat = flat_model(sample, phones)
    shape = monophones(flat.front_end, phones, flat.mixtures, lesson.trainer.stay)
    pool = make_pool(sources, sample)
    guide = {key: part.states.astype(np.int64) for key, part in parts.items()}
    aligner = Aligner(shape, trusted.lexicon, keep=True)
    borrowed = borrow(pool, blind_start(phones, pool), aligner, sample, blind=True, guide=guide, scales=_GUIDED_SCALES)
    labelled = Labelled.join(list(parts.values()))
    model = systems.monophone_system(shape, borrowed, labelled, GAUSSIANS).model
    return sized(model, np.bincount(labelled.states, minlength=model.state_count).astype(float))
