"""Adapting to each speaker, from what a first pass hears or from the transcripts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from xlingual.aligner.forced import Aligner
from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.frontend import Transform
from xlingual.model import AcousticModel
from xlingual.recognition.decoder import Recogniser, Weighting
from xlingual.recognition.search import Evidence, Occupation, best_path
from xlingual.training.baum_welch import Trained
from xlingual.training.fmllr import Fmllr, can_adapt

LEAST_SECONDS = 8.0  # of one speaker
MOST_SECONDS = 120.0  # that the first pass hears of each


def gains_by_adapting(model: AcousticModel, corpus: Corpus) -> bool:
    """Not on an encoder, where words come out worse, nor for the very speakers that a plain model was made from."""
    are_known = all(u.speaker for u in corpus.utterances) and corpus.speaker_digests <= model.speakers
    return model.front_end.encoder is None and (bool(model.speaker_adaptive) or not are_known)


@dataclass(frozen=True)
class Adapted[AnyRecogniser: Recogniser]:
    """`adapted` is the decoder for the speakers that have a transform, and `plain` that for the others."""

    plain: AnyRecogniser
    adapted: AnyRecogniser
    transforms: Mapping[str, Transform]

    def __call__(self, utterance: Utterance, frames: Frames) -> tuple[AnyRecogniser, Frames]:
        transform = self.transforms.get(utterance.speaker_key)
        return (self.adapted, transform(frames)) if transform else (self.plain, frames)


def adapt_to_speakers[AnyRecogniser: Recogniser](
    decoder: AnyRecogniser, speech: Speech, weighting: Weighting
) -> Adapted[AnyRecogniser]:
    """An fMLLR transform for each speaker who says enough."""

    def heard(_: Utterance, frames: Frames) -> Occupation:
        return decoder.occupation(decoder.evidence(frames), weighting)

    target = decoder.model.for_adapted_speech()
    transforms = _transforms(target, speech, heard, LEAST_SECONDS) if can_adapt(target) else {}
    return Adapted(decoder, decoder.scoring_with(target) if transforms else decoder, transforms)


def adapt_to_transcripts(aligner: Aligner, speech: Speech) -> tuple[AcousticModel, Speech]:
    """The model and the speech for the second pass of an alignment, in which every speaker is adapted."""

    def said(utterance: Utterance, frames: Frames) -> Occupation:
        graph = aligner.graph(utterance)
        path = best_path(graph.arcs(), Evidence.on_demand(aligner.scorer, frames), aligner.beam)
        return Occupation.of_path(graph.states[path.nodes])

    target = aligner.model.for_adapted_speech()
    return target, speech.for_speakers(_transforms(target, speech, said, 0.0))


def with_sat_trained(
    trained: AcousticModel, given: AcousticModel, speech: Speech, train: Callable[[AcousticModel, Speech], Trained]
) -> AcousticModel:
    """`trained` came of `given` by `train`. Any Gaussians for adapted speech go through the same, on such speech."""
    if not given.speaker_adaptive:
        return trained
    adapted = train(*adapt_to_transcripts(Aligner(given, speech.corpus.lexicon), speech))
    return trained.with_sat(adapted.model.mixtures)


def _transforms(
    target: AcousticModel, speech: Speech, first_pass: Callable[[Utterance, Frames], Occupation], least_seconds: float
) -> dict[str, Transform]:
    """Only one speaker's frames are held at a time."""
    if not (heard := list(_samples(speech.corpus, least_seconds))):
        return {}
    fmllr = Fmllr(target)
    results = speech.subset(heard).map(lambda utterance, frames: (frames, first_pass(utterance, frames)), "adapting")
    by_speaker = groupby(results, lambda result: result[0].speaker_key)
    return {speaker: fmllr([part for _, part in parts]) for speaker, parts in by_speaker}


def _samples(corpus: Corpus, least_seconds: float) -> Iterator[Utterance]:
    seconds = corpus.durations()
    speakers: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in corpus.utterances:
        if utterance.id in seconds:
            speakers[utterance.speaker_key].append(utterance)
    for own in speakers.values():
        if sum(seconds[utterance.id] for utterance in own) >= least_seconds:
            yield from corpus.subset(own).sample(MOST_SECONDS)
