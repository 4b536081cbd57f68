"""xlingual transfer"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import write_lines
from xlingual.formats.kaldi.config import with_stock_stages
from xlingual.formats.models import ModelOutput, default_front_end, read_front_end
from xlingual.formats.native.findings import write_findings
from xlingual.formats.native.mapping import read_mapping
from xlingual.formats.report import page as report
from xlingual.frontend import FrontEnd
from xlingual.lang.lexicon import Lexicon
from xlingual.mapping import N_BEST, NORMALISATIONS, UnitMap
from xlingual.model.texts import texts_of
from xlingual.recognition.identify import recorded_rate
from xlingual.tools import map as map_tool
from xlingual.tools import mpcca_tandem
from xlingual.tools.common import encoders, options, placing, transferring
from xlingual.tools.common.encoders import NO_ENCODER, EncoderLike, PhonesLike, as_spellings
from xlingual.tools.common.preparing import for_learning
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import (
    AlignmentsLike,
    DataLike,
    LexiconLike,
    SourcesLike,
    as_alignments,
    as_corpus,
    as_front_end,
    as_lexicon,
)
from xlingual.tools.mpcca_tandem import ExtractorLike, tandem_front_end
from xlingual.tools.report import page_of
from xlingual.transfer.first_model import Guidance
from xlingual.transfer.result import Transferred
from xlingual.transfer.targets import LEVELS

METHODS = ("default", "paper")


@job
def transfer(
    sources: SourcesLike = (),
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    method: str = "default",
    encoder: EncoderLike | None = None,
    phones: PhonesLike = None,
    corrected: PathLike | None = None,
    front_end: FrontEnd | None = None,
    extractor: ExtractorLike | None = None,
    alignment: AlignmentsLike | None = None,
    mapping: PathLike | UnitMap | None = None,
    untranscribed: DataLike | None = None,
    context: bool = True,
    voices: bool = True,
    level: str | None = None,
    n_best: int | None = None,
    normalise: str | None = None,
) -> Transferred:
    """Make a model of the language of `data` from models of other languages.

    Without `sources`, the built-in ones are used, on the frames of the default encoder unless `encoder` names another
    or is "none". With `sources`, there is an encoder only if one is named. `phones` gives the IPA of private names.
    `mapping` and `alignment` guide the start of the default method. Without `data`, the model is assembled from
    `mapping` as it is, or from the sources' phones that are most like those of the lexicon.
    `level`, `n_best` and `normalise` belong to the method "paper".

    >>> data, lexicon = "demo/russian/train", "demo/russian/lexicon.txt"
    >>> result = transfer(["demo/sources/spanish"], data, lexicon, context=False)
    >>> result.utterances, result.ranking[0].source
    (11, 'spanish')
    """
    published = {k: v for k, v in {"level": level, "n_best": n_best, "normalise": normalise}.items() if v is not None}
    if method not in METHODS or (level or "state") not in LEVELS:
        raise XlingualError(f"the method must be one of {', '.join(METHODS)}, and the level one of {', '.join(LEVELS)}")
    if published and method != "paper":
        raise XlingualError("--level, --n-best and --normalise belong to --method paper")
    if method == "paper" and (mapping or untranscribed or data is None):
        raise XlingualError("--method paper needs --data, and takes neither --mapping nor --untranscribed")
    if data is None and (front_end or extractor or alignment or untranscribed or corrected):
        raise XlingualError("--config, --extractor, --alignment, --corrected and --untranscribed need --data")
    start = mapping if mapping is None or isinstance(mapping, UnitMap) else read_mapping(mapping)
    given = Guidance(start, None if alignment is None else as_alignments(alignment), as_spellings(phones))
    corpus = None if data is None else as_corpus(data, lexicon)
    extra = None if untranscribed is None else as_corpus(untranscribed)
    placing.check_corrected(corrected)
    output = ModelOutput.of(out)
    lenders = transferring.Sources.of(sources, _encoder_for(output, encoder))
    ModelOutput.of(output)  # the sources are now known as inputs too

    if corpus is None:
        pieces = None
        result = transferring.without_speech(lenders, None if lexicon is None else as_lexicon(lexicon), given)
    else:
        pieces = for_learning(corpus)
        given = given._replace(alignments=given.alignments and as_alignments(given.alignments, pieces))
        lenders = lenders.for_speech(pieces)
        asked = _asked_front_end(front_end, corpus, output)
        if extractor is not None:
            asked = tandem_front_end(asked or transferring.cepstral_front_end(corpus), extractor, pieces)
        if method == "paper":
            result = transferring.by_paper(lenders, pieces, asked, given, published)
        else:
            result = transferring.by_default(lenders, pieces, asked, given, extra, context, output)
        known = partial(replace, texts=texts_of(corpus, result.model), speakers=corpus.speaker_digests)
        model = placing.with_conventions(known(result.model), corrected, given.spellings or {})
        monophones = model if result.monophones is result.model else known(result.monophones)
        result = replace(result, model=model, monophones=monophones)
    map_tool.tell_stand_ins(result.mapping)
    if result.doubtful:
        logger.warning("these do not fit their transcripts, and were left out: %s", some(result.doubtful, 100))
    if output:
        findings = partial(_write_findings, output.path, result, pieces, voices)
        output.write(result.model, corpus, result.simpler, findings)
    return result


def _encoder_for(output: ModelOutput | None, encoder: EncoderLike | None) -> EncoderLike | None:
    """MFA computes its own features, and a lone MMF has no room to say which encoder it needs."""
    if output is None or not (output.is_file or output.format == "mfa"):
        return encoder
    if encoder not in (None, NO_ENCODER):
        raise XlingualError(f"{output.path} cannot hold a model on an encoder; write a folder for HTK or Kaldi")
    return NO_ENCODER


def _asked_front_end(given: FrontEnd | None, corpus: Corpus, output: ModelOutput | None) -> FrontEnd | None:
    if given:
        return as_front_end(with_stock_stages(given), corpus)
    return default_front_end(output.format, recorded_rate(corpus), output.lang) if output else None


def _write_findings(name: PathLike, result: Transferred, pieces: Corpus | None, voices: bool, folder: Path) -> None:
    write_findings(folder, result)
    write_lines(folder / report.FILE_NAME, [page_of(name, result, pieces, voices)])


@command_line("transfer")
@options.sources
@options.data_or_lexicon
@options.model_out
@encoders.phones
@placing.corrected
@mpcca_tandem.extractor
@encoders.encoder(
    "A pretrained speech encoder on whose frames to make the model.",
    default="openai/whisper-base, but none with --source or for a .mmf or MFA",
)
@click.option(
    "-C",
    "--config",
    metavar="FILE",
    multiple=True,
    help="An HTK config or Kaldi's mfcc.conf with the cepstral features that the new model should have. "
    "Repeat it for several.  [default: features that the toolkit of --format computes]",
)
@click.option(
    "--alignment",
    metavar="PATH",
    help="The phones of the speech with their times, such as a CTM or TextGrids, to start from.  "
    "[default: the speech is aligned anew]",
)
@click.option(
    "--mapping",
    "--map",
    metavar="FILE",
    help="A mapping.tsv, or lines of a target phone and a source phone, to start from. Without speech, the "
    "model is assembled from it as it is.  [default: found from the speech and the phones' names]",
)
@click.option(
    "--untranscribed",
    metavar="DIR",
    help="A folder of more speech of the language, without transcripts, for self-training. What it teaches is "
    "kept only if held-out speech gains.",
)
@click.option(
    "--context/--no-context",
    default=True,
    show_default=True,
    help="Let the default method also make triphones where the speech supports them, or only monophones.",
)
@click.option(
    "--voices/--no-voices",
    default=True,
    show_default=True,
    help="Put some seconds of the speech and its words in the folder's report.html. Leave them out of a model "
    "that you will share.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="default",
    show_default=True,
    help="How to transfer: `default` trains on the speech with the sources as its prior; `paper` is the "
    "published method, which only mixes the sources' states.",
)
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    help="With --method paper, whether to map single states or whole phones.  [default: state]",
)
@click.option(
    "--n-best",
    type=click.IntRange(1),
    metavar="N",
    help=f"With --method paper, how many source units to mix for each target unit.  [default: {N_BEST}]",
)
@click.option(
    "--normalise",
    type=click.Choice(NORMALISATIONS),
    help="With --method paper, what the overlap counts are divided by: the square root of the source unit's "
    "total (sqrt), nothing (none), or that total (column).  [default: sqrt]",
)
def command(config: tuple[str, ...], **arguments: Any) -> object:
    """Make a model of a new language from models of others.

    Without --source, the built-in sources are used, on a pretrained encoder that is downloaded once. Without speech,
    the model is assembled from --mapping, or from the source phones that sound most like those of --lexicon or
    --phones.

    \b
    Example, after `xlingual demo demo`:
      xlingual transfer --data demo/russian/train \\
          --lexicon demo/russian/lexicon.txt --phones demo/russian/phones.tsv \\
          --out russian
    """
    if isinstance(arguments["data"], Lexicon):
        arguments["lexicon"] = arguments.pop("data")
    return transfer(front_end=read_front_end(config) if config else None, **arguments)
