"""Learning from speech without transcripts, by trusting what the model itself recognises in it."""

from collections.abc import Sequence

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.lang.ngram import Bigram
from xlingual.recognition import Decoder
from xlingual.recognition.decoder import speech_phones
from xlingual.recognition.tuning import DEFAULT_WEIGHTING
from xlingual.training.aligned_frames import Labelled
from xlingual.transfer.systems import System, refitted

SECONDS = 3600  # of untranscribed speech that is used
_ROUNDS = 3
TRUST = 0.25  # what a recognised frame is worth beside a transcribed one


def self_trained(system: System, phones: Sequence[str], untranscribed: Speech) -> System:
    """The bigram comes from the system's own labels, so nothing held out can leak in."""
    transcribed = system.labelled
    bigram = Bigram.estimate(speech_phones(system.model), [transcribed.said(phones)])
    for _ in range(_ROUNDS):
        recognised = _recognised(Decoder.with_bigram(system.model, bigram), phones, untranscribed)
        system = refitted(system, Labelled.join([transcribed, *recognised]))
    return system


def _recognised(decoder: Decoder, phones: Sequence[str], speech: Speech) -> list[Labelled]:
    def label(_: Utterance, frames: Frames) -> Labelled:
        return Labelled.of(frames, decoder(frames, DEFAULT_WEIGHTING), phones, np.full(len(frames), TRUST))

    return [labelled for _, labelled in speech.map(label, "self-training")]
