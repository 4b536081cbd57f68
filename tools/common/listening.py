"""From untranscribed recordings to speech that a decoder can hear: cut at pauses, and adapted to each speaker."""

from collections.abc import Iterable
from dataclasses import replace

from xlingual.aligner.long_audio import Segmented
from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError
from xlingual.model import AcousticModel
from xlingual.recognition import Weighting
from xlingual.recognition.decoder import Recogniser
from xlingual.tools.common.encoders import PhonesLike
from xlingual.tools.common.preparing import for_listening
from xlingual.tools.inputs import ModelLike, as_model
from xlingual.training.speakers import Adapted, adapt_to_speakers


def listening_model(
    model: ModelLike | None, corpus: Corpus, phones: PhonesLike, inventory: Iterable[str]
) -> AcousticModel:
    """Without a `model`, that of the built-in source, for the phones of the lexicon and of the `inventory`."""
    if model is None:
        from xlingual.tools.common.builtin import builtin_model

        return for_listening(builtin_model(corpus, phones, inventory=dict.fromkeys(inventory)), corpus)
    if phones is not None:
        raise XlingualError("--phones is for the built-in source, and does not go with --model")
    return for_listening(as_model(model), corpus)


def speech_of(model: AcousticModel, segmented: Segmented, keep: bool) -> Speech:
    """The pieces of a recording whose speaker is not named count as one speaker's."""
    wholes = segmented.wholes
    named = (
        replace(piece, speaker=wholes[piece.id].id) if piece.id in wholes and not piece.speaker else piece
        for piece in segmented.pieces.utterances
    )
    return Speech(segmented.pieces.subset(named), model.front_end, keep=keep)


def hearing[AnyRecogniser: Recogniser](
    decoder: AnyRecogniser, speech: Speech, weighting: Weighting, adapt: bool
) -> Adapted[AnyRecogniser]:
    return adapt_to_speakers(decoder, speech, weighting) if adapt else Adapted(decoder, decoder, {})
