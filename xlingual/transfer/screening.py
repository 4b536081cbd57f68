"""Labelling the target speech, with each frame weighted by how far its label can be trusted."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from xlingual.aligner.confidence import Misfit, excess, utterance_misfit
from xlingual.aligner.forced import Aligner
from xlingual.alignment import Alignment
from xlingual.base.arrays import Floats, Frames, Ints
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.model import AcousticModel

_LEFT_OUT = 1.3  # times the edge of doubt: hard speech with a right transcript is what a model most needs
_FULL_TRUST = 0.75  # the part of the way there up to which an utterance counts in full
_TYPICAL_PHONES = 8  # added to each utterance, since the misfit of a word or two is mostly chance
_PHONE_LIMIT = 4.0  # times the typical misfit, beyond which a phone counts less and less


@dataclass(frozen=True, eq=False)
class Screening:
    """`weights` has one for each frame. `doubtful` gives the excess of each utterance that counts for nothing."""

    alignments: dict[str, Alignment]
    weights: dict[str, Floats]
    doubtful: dict[str, float]


def screen(model: AcousticModel, speech: Speech, kept: Iterable[Utterance] = ()) -> Screening:
    """Align the speech and weigh it. Only the alignments of `kept` are returned."""
    aligner, misfit = Aligner(model, speech.corpus.lexicon), Misfit(model)

    def measure(utterance: Utterance, frames: Frames) -> tuple[Alignment, Floats, Ints]:
        alignment = aligner(utterance, frames)
        lengths = np.diff(model.front_end.clock.frames(alignment.tier("phone").starts), append=len(frames))
        return alignment, misfit(frames, alignment.tier("phone"), lengths), lengths

    wanted, alignments, phones, overall = {utterance.id for utterance in kept}, {}, {}, {}
    for utterance, (alignment, misfits, lengths) in speech.map(measure, "checking the transcripts", apart=True):
        phones[utterance.id] = misfits, lengths
        overall[utterance.id] = utterance_misfit(alignment.tier("phone"), misfits)
        if utterance.id in wanted:
            alignments[utterance.id] = alignment
    typical = float(np.median(list(overall.values())))
    for key, (misfits, _) in phones.items():
        overall[key] = typical + (overall[key] - typical) * len(misfits) / (len(misfits) + _TYPICAL_PHONES)
    excesses = {key: value / _LEFT_OUT for key, value in excess(overall, model).items()}
    limit = _PHONE_LIMIT * max(typical, 2.5 if model.front_end.encoder else 1.0)
    weights = {}
    for key, (misfits, lengths) in phones.items():
        whole = np.clip((1 - excesses[key]) / (1 - _FULL_TRUST), 0, 1)
        weights[key] = np.repeat(whole * (limit / np.maximum(misfits, limit)) ** 4, lengths).astype(np.float16)
    return Screening(alignments, weights, {key: value for key, value in excesses.items() if value >= 1})
