"""Adapting to each speaker without transcripts, from what a first pass hears."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.frontend import Transform
from xlingual.model import AcousticModel
from xlingual.recognition.decoder import Recogniser, Weighting
from xlingual.recognition.search import Evidence, Occupation
from xlingual.training.fmllr import Fmllr, can_adapt

AnyRecogniser = TypeVar("AnyRecogniser", bound=Recogniser)

LEAST_SECONDS = 8.0  # of one speaker
MOST_SECONDS = 120.0  # that the first pass hears of each


def gains_by_adapting(model: AcousticModel) -> bool:
    """An encoder has already set the voice aside: a transform of its features gains nothing, or loses."""
    return model.front_end.encoder is None


def speaker_of(utterance: Utterance) -> str:
    return utterance.speaker or utterance.id


@dataclass(frozen=True)
class Adapted(Generic[AnyRecogniser]):
    """`adapted` is the decoder for the speakers that have a transform, and `plain` that for the others."""

    plain: AnyRecogniser
    adapted: AnyRecogniser
    transforms: Mapping[str, Transform]

    def __call__(self, utterance: Utterance, frames: Frames) -> tuple[AnyRecogniser, Frames]:
        transform = self.transforms.get(speaker_of(utterance))
        return (self.adapted, transform(frames)) if transform else (self.plain, frames)


def adapt_to_speakers(decoder: AnyRecogniser, speech: Speech, weighting: Weighting) -> Adapted[AnyRecogniser]:
    """An fMLLR transform for each speaker who says enough. Only one speaker's frames are held at a time."""
    heard = list(_samples(speech.corpus)) if can_adapt(decoder.model) else []
    if not heard:
        return Adapted(decoder, decoder, {})
    target = decoder.model.for_adapted_speech()
    fmllr = Fmllr(target)

    def first_pass(_: Utterance, frames: Frames) -> tuple[Frames, Occupation]:
        return frames, decoder.occupation(Evidence.on_demand(decoder.scorer, frames), weighting)

    results = speech.subset(heard).map(first_pass, "adapting")
    by_speaker = groupby(results, lambda result: speaker_of(result[0]))
    transforms = {speaker: fmllr([part for _, part in parts]) for speaker, parts in by_speaker}
    return Adapted(decoder, decoder.scoring_with(target), transforms)


def _samples(corpus: Corpus) -> Iterator[Utterance]:
    seconds = corpus.durations()
    speakers: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in corpus.utterances:
        if utterance.id in seconds:
            speakers[speaker_of(utterance)].append(utterance)
    for own in speakers.values():
        if sum(seconds[utterance.id] for utterance in own) >= LEAST_SECONDS:
            yield from corpus.subset(own).sample(MOST_SECONDS)
