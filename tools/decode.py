"""xlingual decode"""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click

from xlingual.alignment import Alignment
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError, some
from xlingual.formats.annotations.alignments import AlignmentOutput
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.lattice import write_network
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import is_speech
from xlingual.model import AcousticModel
from xlingual.recognition import Decoder, Weighting
from xlingual.recognition.decoder import speech_phones
from xlingual.recognition.tuning import DEFAULT_WEIGHTING, reference_phones, tune
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import for_listening, in_pieces
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model, as_tuning_corpus


class Recognition(Outcome[Alignment]):
    weighting = Weighting()


@job
def decode(
    model: ModelLike,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | AlignmentOutput | None = None,
    lm_text: PathLike | Iterable[Sequence[str]] | None = None,
    tune_on: DataLike | None = None,
    weight: float | None = None,
    penalty: float | None = None,
    beam: float | None = None,
    network_out: PathLike | None = None,
) -> Recognition:
    """Recognise phones in a free loop, or under a bigram of the phone strings in `lm_text`.

    `tune_on` is transcribed speech on which to pick `weight` and `penalty`; the lexicon is for its words.
    """
    corpus, model = as_corpus(data, lexicon), as_model(model)
    sentences = read_transcripts(lm_text).values() if isinstance(lm_text, str | os.PathLike) else lm_text
    held_out = None if tune_on is None else as_tuning_corpus(tune_on, corpus)
    output = AlignmentOutput.of(out)
    model = for_listening(model, corpus)
    decoder = Decoder(model) if sentences is None else Decoder.with_bigram(model, _bigram(model, sentences))

    result = Recognition("decoded", corpus)
    default = Weighting() if sentences is None else DEFAULT_WEIGHTING
    chosen = Weighting(default.weight if weight is None else weight, default.penalty if penalty is None else penalty)
    if held_out:
        _spellings(
            model,
            (reference_phones(u, held_out.lexicon) for u in held_out.utterances if u.words),
            "--tune-on",
        )
        chosen, errors = tune(decoder, in_pieces(model, held_out).speech(keep=True), chosen)
        result.notes.append(f"{errors.accuracy:.2f}% on the tuning speech")
    result.weighting = chosen
    result.notes.append(f"weight {chosen.weight:g}, penalty {chosen.penalty:g}")
    if network_out:
        write_network(network_out, decoder.network)
    found = Speech(corpus, model.front_end).map(lambda _, frames: decoder(frames, chosen, beam), "decoding")
    return result.gather(found, partial(output.write, corpus=corpus) if output else None)


def _bigram(model: AcousticModel, sentences: Iterable[Sequence[str]]) -> Bigram:
    return Bigram.estimate(speech_phones(model), _spellings(model, sentences, "--lm-text"))


def _spellings(model: AcousticModel, sentences: Iterable[Sequence[str]], option: str) -> list[list[str]]:
    """The sentences as the model spells their phones. Mostly unknown labels are words, given by mistake."""
    sentences = list(sentences)
    counts = Counter(label for sentence in sentences for label in sentence)
    names = {label: model.spelling(label) for label in counts}
    unknown = [label for label, name in names.items() if name is None and is_speech(label)]
    if 2 * sum(counts[label] for label in unknown) >= counts.total():
        raise XlingualError(f"{option} must give phones of the model, but has {some(unknown) or 'nothing'}")
    if unknown:
        logger.warning("%s has phones that the model lacks: %s", option, some(unknown))
    return [[names[label] or label for label in sentence] for sentence in sentences]


@command_line("decode")
@options.model
@options.data
@options.alignments_out
@click.option("--lm-text", metavar="FILE", help="Lines of `id phone phone ...`, for a bigram.")
@click.option("--tune-on", metavar="DIR", help="Transcribed speech on which to pick weight and penalty.")
@click.option("-s", "--weight", type=click.FloatRange(0), help="Of the bigram.  [default: 6; 1 without one]")
@click.option("-p", "--penalty", type=float, help="Added for each phone.  [default: 2; 0 without a bigram]")
@click.option("--beam", type=click.FloatRange(1), help="[default: by the weight]")
@click.option("--network-out", metavar="FILE", help="Also write the network, for HVite's -w.")
def command(**arguments: Any) -> object:
    """Recognise phones."""
    return decode(**arguments)
