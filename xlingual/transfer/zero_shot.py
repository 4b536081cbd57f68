"""A model of a language with no transcribed speech: each phone is made of the source phones that are like it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from xlingual.aligner.long_audio import Excerpt
from xlingual.confusion import Unit
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError, some
from xlingual.frontend import Transform
from xlingual.lang.phones import is_speech
from xlingual.mapping import Link, UnitMap
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.transfer.assembly import assemble
from xlingual.transfer.starts import phonetic_map

logger = logging.getLogger("xlingual")

_SECONDS = 120  # of speech, for its mean
_PARTS = 12  # of a longer recording, that are heard in its place
_SOURCE_FRAMES = 300  # what the sources' own mean is worth: that of a word or two is mostly its phones'


def _heard(corpus: Corpus, excerpt: Excerpt) -> Iterator[Utterance]:
    """A sample of the speech. Only parts of a long recording are in it, since frames take memory."""
    sample = corpus.subset(corpus.sample(_SECONDS))
    durations, length = sample.durations(), _SECONDS / _PARTS
    for utterance in sample.utterances:
        seconds = durations.get(utterance.id, 0)
        if seconds <= _SECONDS or not excerpt(utterance.signal, 0, None):
            yield utterance
            continue
        for start in np.linspace(0, seconds - length, _PARTS, endpoint=False).round(2).tolist():
            if signal := excerpt(utterance.signal, start, start + length):
                yield replace(utterance, id=f"{utterance.id}@{start:.2f}", signal=signal)


def centred_on(sources: Mapping[str, AcousticModel], corpus: Corpus, excerpt: Excerpt) -> dict[str, AcousticModel]:
    """Sources that share a projection of an encoder's frames, with the mean of this speech taken away in it."""
    front_end = next(iter(sources.values())).front_end
    means = np.vstack([source.mixtures.gaussians.means for source in sources.values()]).astype(np.float32)
    spoken = np.array([is_speech(place.phone) for source in sources.values() for place in source.places.values()])
    sample = Speech(corpus.subset(_heard(corpus, excerpt)), front_end)
    frames = np.vstack([own[::4] for _, own in sample.map(lambda _, frames: frames, "listening")])
    shift = np.zeros(front_end.dimension, np.float32)
    for _ in range(2):
        nearest = ((frames - shift) @ means.T - 0.5 * (means * means).sum(axis=1)).argmax(axis=1)
        speech = frames[spoken[nearest]]
        shift = speech.sum(axis=0) / np.float32(len(speech) + _SOURCE_FRAMES / 4)
    centred = front_end.then(Transform(np.column_stack([np.eye(len(shift)), -shift])))
    return {name: replace(source, front_end=centred) for name, source in sources.items()}


def by_sound(
    phones: Sequence[str], sources: Mapping[str, AcousticModel], spellings: Mapping[str, str]
) -> tuple[AcousticModel, UnitMap]:
    """The model, and the mapping behind it. On an encoder's frames, a state is the mean of its sources.

    A phone whose name tells nothing, among many that do, is any speech.
    """
    mapping = phonetic_map(phones, sources, spellings)
    if mapping is None:
        raise XlingualError(
            f"these names do not tell their sound: {some(phones, 20)}. Give their IPA with --phones, "
            "or give `transfer` --data or --mapping"
        )
    if unread := sorted(set(phones) - {link.target.phone for link in mapping.links}):
        logger.warning("these names do not tell their sound, and stand for any speech; see --phones: %s", some(unread))
        anything = dict.fromkeys(link.source for link in mapping.links)
        mapping = UnitMap((*mapping.links, *(Link(Unit(phone), unit, 1.0) for phone in unread for unit in anything)))
    model = assemble(mapping, sources)
    if model.front_end.encoder is None:
        return model, mapping
    variance = float(model.mixtures.gaussians.covariances.mean())
    return model.with_mixtures(Mixtures.spherical(model.mixtures.moments()[0], variance)), mapping
