"""xlingual decode"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import click

from xlingual.aligner.confidence import Misfit
from xlingual.aligner.long_audio import Segmented
from xlingual.aligner.recognised import with_fit
from xlingual.aligner.untranscribed import cut_at_pauses
from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import UtteranceError, XlingualError
from xlingual.formats.annotations.alignments import FORMATS, AlignmentOutput
from xlingual.formats.arpa import write_arpa
from xlingual.formats.corpus import excerpt
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.lattice import write_network
from xlingual.formats.speakers import check_transforms_output, write_transforms
from xlingual.frontend import Transform
from xlingual.lang.accuracy import Errors, count_errors, plain_words
from xlingual.model import AcousticModel
from xlingual.model.coverage import with_tones_of
from xlingual.model.texts import WORD_ORDER
from xlingual.recognition import Decoder, Weighting
from xlingual.recognition.decoder import Recogniser
from xlingual.recognition.defaults import default_weighting
from xlingual.recognition.tuning import reference_phones, tune
from xlingual.recognition.vocabulary import in_phones_of, shared_words
from xlingual.recognition.word_decoder import MAX_ACTIVE, WordDecoder, word_weighting
from xlingual.tools.common import encoders, options
from xlingual.tools.common.encoders import PhonesLike
from xlingual.tools.common.language import (
    LanguageLike,
    Sentences,
    TextLike,
    in_model_phones,
    lexicon_for,
    phone_bigram,
    phone_sentences,
    word_ngram,
)
from xlingual.tools.common.listening import hearing, listening_model, speech_of
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import in_pieces
from xlingual.tools.common.running import command_line, job, note_unused
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_tuning_corpus
from xlingual.training.speakers import gains_by_adapting


class Recognition(Outcome[Alignment]):
    """`transforms` has the fMLLR transform of each speaker who said enough."""

    weighting = Weighting()
    transforms: Mapping[str, Transform]


@job
def decode(
    model: ModelLike | None,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | AlignmentOutput | None = None,
    phones: PhonesLike = None,
    level: str | None = None,
    lm: LanguageLike | None = None,
    lm_text: TextLike | None = None,
    order: int | None = None,
    free_loop: bool = False,
    tune_on: DataLike | None = None,
    weight: float | None = None,
    penalty: float | None = None,
    beam: float | None = None,
    max_active: int | None = None,
    adapt: bool | None = None,
    confidence: bool | None = None,
    cut: bool = True,
    network_out: PathLike | None = None,
    lm_out: PathLike | None = None,
    transforms_out: PathLike | None = None,
) -> Recognition:
    """Recognise phones, or with `level="word"` the words of the lexicon.

    Without a `model` the built-in source listens, and `phones` gives the IPA of private names.
    The n-gram is `lm`, or that of `lm_text`, or else that of the text which the model was made from.
    `tune_on` is transcribed speech on which to pick `weight` and `penalty`. With `cut`, a long recording is heard in
    pieces, which are joined again. Words always get a confidence; phones by default in files for correcting, and
    where a recording was cut.

    >>> decode("demo/transfer", "demo/russian/dev")["ru_0268"].phones.labels[0]
    'sil'
    """
    output = _output(out, level)
    level = output.level if output else level or "phone"
    for_words = {"--lm": lm, "--order": order, "--max-active": max_active, "--lm-out": lm_out}
    _check_options(level, for_words, {"--free-loop": free_loop or None, "--network-out": network_out})
    if lm_text is not None and (lm is not None or free_loop):
        raise XlingualError("give only one of --lm, --lm-text and --free-loop")
    corpus = as_corpus(data, lexicon)
    held_out = None if tune_on is None else as_tuning_corpus(tune_on, corpus)
    if transforms_out:
        check_transforms_output(transforms_out, adapt is not False)
    # Transition ids must cover every frame of an utterance.
    segmented = cut_at_pauses(corpus, excerpt) if cut and not (output and output.kind == "kaldi") else Segmented(corpus)
    phone_text = None if level == "word" or lm_text is None else phone_sentences(lm_text)
    model = listening_model(model, segmented.pieces, phones, chain.from_iterable(phone_text or ()))
    if adapt is None:  # whoever searches the network that is written hears unadapted speech
        adapt = bool(transforms_out) or (gains_by_adapting(model, corpus) and not network_out)

    decoder: Recogniser
    if level == "word":
        if corpus.lexicon is None:
            raise XlingualError("--level word needs --lexicon or --spell")
        note_unused({"--order": lm is not None and order}, "with --lm")
        language = word_ngram(model, corpus.lexicon, lm, lm_text, order or WORD_ORDER)
        entries = lexicon_for(model, corpus, corpus.lexicon, language.words)
        model, pronunciations = in_phones_of(model, shared_words(language, entries))
        decoder, default = WordDecoder(model, language, pronunciations, max_active or MAX_ACTIVE), word_weighting(model)
        if lm_out:
            write_arpa(lm_out, language)
    else:
        decoder, default = _phone_decoder(model, phone_text, free_loop, network_out)

    result = Recognition("decoded", corpus)
    chosen = Weighting(default.weight if weight is None else weight, default.penalty if penalty is None else penalty)
    if held_out:
        held_out = with_tones_of(model, held_out)
        chosen, errors = _tuned(decoder, held_out, chosen, adapt)
        result.notes.append(f"{errors.accuracy:.2f}% on the tuning speech")
    result.weighting = chosen
    result.notes.append(f"weight {chosen.weight:g}, penalty {chosen.penalty:g}")

    speech = speech_of(model, segmented, keep=adapt)
    hear = hearing(decoder, speech, chosen, adapt)
    result.transforms = hear.transforms
    if hear.transforms:
        result.notes.append(f"adapted to {len(hear.transforms)} speakers")
    if transforms_out:
        write_transforms(transforms_out, hear.transforms)
    for_correcting = output is not None and FORMATS[output.kind].whole == "recording"
    for_people = output is not None and output.is_for_people
    sure = for_correcting or for_people or bool(segmented.wholes) if confidence is None else confidence
    misfit = Misfit(model) if level == "word" else None

    def recognise(utterance: Utterance, frames: Frames) -> Alignment:
        own, frames = hear(utterance, frames)
        alignment = own(frames, chosen, beam, confidence=sure)
        return with_fit(misfit, alignment, frames) if misfit else alignment

    found = speech.map(recognise, "decoding", apart=True)
    if output and for_correcting:
        return result.gather(found, partial(output.write, corpus=segmented.pieces))
    return result.gather(segmented.joined(found), partial(output.write, corpus=corpus) if output else None)


def _output(out: PathLike | AlignmentOutput | None, level: str | None) -> AlignmentOutput | None:
    if level not in (None, "phone", "word", "state"):
        raise XlingualError(f"the level must be phone, word or state, not {level!r}")
    output = AlignmentOutput.of(out)
    return AlignmentOutput.of(replace(output, level=level)) if output and level else output


def _check_options(level: str, for_words: Mapping[str, object], for_phones: Mapping[str, object]) -> None:
    for option, value in (for_phones if level == "word" else for_words).items():
        if value is not None:
            raise XlingualError(f"{option} {'does not go with' if level == 'word' else 'needs'} --level word")


def _phone_decoder(
    model: AcousticModel, text: Sentences | None, free_loop: bool, network_out: PathLike | None
) -> tuple[Decoder, Weighting]:
    bigram = None if free_loop else phone_bigram(model, text)
    decoder = Decoder.with_bigram(model, bigram) if bigram else Decoder(model)
    if network_out:
        write_network(network_out, decoder.network)
    return decoder, default_weighting(model) if bigram else Weighting()


def _tuned(decoder: Recogniser, corpus: Corpus, start: Weighting, adapt: bool) -> tuple[Weighting, Errors]:
    words = isinstance(decoder, WordDecoder)
    if not words:
        said = (reference_phones(utterance, corpus.lexicon) for utterance in corpus.utterances if utterance.words)
        in_model_phones(decoder.model, said, "--tune-on")
    speech = in_pieces(decoder.model, corpus).speech(keep=True)
    return tune(decoder, speech, start, hearing(decoder, speech, start, adapt), _word_errors if words else None)


def _word_errors(utterance: Utterance, heard: Sequence[str]) -> Errors:
    if utterance.words is None:
        raise UtteranceError("it has no transcript")
    return count_errors(plain_words(utterance.words), plain_words(heard))


@command_line("decode")
@options.optional_model
@options.data
@encoders.phones
@options.alignments_out
@click.option(
    "--lm",
    metavar="FILE",
    help="With --level word, a language model of words in ARPA's format, of any order, in place of --lm-text.",
)
@click.option(
    "--lm-text",
    metavar="FILE",
    help="Text from which to estimate the language model: lines of `id phone phone ...`, or with --level word "
    "a sentence a line.  [default: the text that the model was made from, if it keeps that]",
)
@click.option(
    "--order",
    type=click.IntRange(1, 9),
    metavar="N",
    help="With --level word, the order of the n-gram that is estimated from text. A model's own text gives at "
    f"most a trigram.  [default: {WORD_ORDER}]",
)
@click.option(
    "--free-loop",
    is_flag=True,
    help="Recognise phones without a language model, so that any phone may follow any other.",
)
@click.option(
    "--tune-on",
    metavar="DIR",
    help="A folder of transcribed speech on which to pick the --weight and --penalty that give the best accuracy.",
)
@click.option(
    "-s",
    "--weight",
    type=click.FloatRange(0),
    metavar="X",
    help="What the language model's log probabilities are multiplied by, as with HVite's -s.  "
    "[default: by the kind of model and --level; the summary shows it]",
)
@click.option(
    "-p",
    "--penalty",
    type=float,
    metavar="X",
    help="What is added to a path's log score for each phone or word, as with HVite's -p. A higher value "
    "gives more of them.  [default: by the kind of model and --level; the summary shows it]",
)
@click.option(
    "--beam",
    type=click.FloatRange(1),
    metavar="X",
    help="Drop paths whose log score is this far below the best. A wider beam is slower and misses less.  "
    "[default: grows with --weight]",
)
@click.option(
    "--max-active",
    type=click.IntRange(10),
    metavar="N",
    help=f"With --level word, the most paths that the search keeps at each frame.  [default: {MAX_ACTIVE}]",
)
@click.option(
    "--adapt/--no-adapt",
    default=None,
    help="Listen twice, and adapt to each speaker by fMLLR in between.  "
    "[default: on for a cepstral model that is speaker-adaptive or hears a new speaker, unless --network-out "
    "is given; on with --transforms-out]",
)
@click.option(
    "--confidence/--no-confidence",
    default=None,
    help="Give each recognised phone a confidence from 0 to 1. Words always get one.  "
    "[default: on for TextGrids, ELAN's files and spreadsheets, and if a recording was cut]",
)
@click.option(
    "--cut/--no-cut",
    default=True,
    show_default=True,
    help="Cut a long recording into utterances at its pauses, or recognise it in one search.",
)
@click.option(
    "--network-out",
    metavar="FILE",
    help="Also write the network of phones that is searched to this file, for HVite's -w. It does not go with "
    "--level word.",
)
@click.option(
    "--lm-out", metavar="FILE", help="With --level word, also write the language model to this file, in ARPA's format."
)
@click.option(
    "--transforms-out",
    metavar="SPEC",
    help="Also write each speaker's fMLLR transform: to a Kaldi table such as ark:FILE, or to a folder for HVite's -J.",
)
def command(**arguments: Any) -> object:
    """Recognise phones or words.

    The speech needs no transcripts. --level word recognises words, and needs their pronunciation. Without --model or
    -H, the built-in source listens, on a pretrained encoder that is downloaded once; --phones is only for that.

    \b
    Example, after `xlingual demo demo`:
      xlingual decode --model demo/transfer --data demo/russian/dev \\
          --lm-text demo/russian/lm_text --out heard.ctm
    """
    return decode(**arguments)
