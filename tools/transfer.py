"""xlingual transfer"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click

from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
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
from xlingual.lang.phones import is_speech
from xlingual.mapping import NORMALISATIONS, UnitMap
from xlingual.model import AcousticModel
from xlingual.recognition.identify import identified, recorded_rate
from xlingual.tools import map as map_tool
from xlingual.tools import mpcca_tandem
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_learning, speech_in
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
    as_sources,
)
from xlingual.tools.mpcca_tandem import ExtractorLike, tandem_front_end
from xlingual.tools.report import page_of
from xlingual.transfer import default, paper
from xlingual.transfer.assembly import assemble
from xlingual.transfer.features import best_front_end
from xlingual.transfer.result import Transferred
from xlingual.transfer.starts import phonetic_map
from xlingual.transfer.targets import LEVELS

METHODS = ("default", "paper")


@job
def transfer(
    sources: SourcesLike,
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    method: str = "default",
    front_end: FrontEnd | None = None,
    extractor: ExtractorLike | None = None,
    alignment: AlignmentsLike | None = None,
    mapping: PathLike | UnitMap | None = None,
    untranscribed: DataLike | None = None,
    context: bool = True,
    level: str | None = None,
    n_best: int | None = None,
    normalise: str | None = None,
) -> Transferred:
    """Make a model of the language of `data` from models of other languages.

    `mapping` and `alignment` guide the start of the default method. Without `data`, the model is assembled from
    `mapping` as it is, or from the sources' phones that are most like those of the lexicon.
    `level`, `n_best` and `normalise` belong to the method "paper".
    """
    published = {k: v for k, v in {"level": level, "n_best": n_best, "normalise": normalise}.items() if v is not None}
    if method not in METHODS or (level or "state") not in LEVELS:
        raise XlingualError(f"the method must be one of {', '.join(METHODS)}, and the level one of {', '.join(LEVELS)}")
    if published and method != "paper":
        raise XlingualError("--level, --n-best and --normalise belong to --method paper")
    if method == "paper" and (mapping or untranscribed or data is None):
        raise XlingualError("--method paper needs --data, and takes neither --mapping nor --untranscribed")
    if data is None and (front_end or extractor or alignment or untranscribed):
        raise XlingualError("--config, --extractor, --alignment and --untranscribed need --data")
    models = as_sources(sources)
    start = mapping if mapping is None or isinstance(mapping, UnitMap) else read_mapping(mapping)
    corpus = None if data is None else as_corpus(data, lexicon)
    alignments = None if alignment is None else as_alignments(alignment)
    extra = None if untranscribed is None else as_corpus(untranscribed)
    output = ModelOutput.of(out)

    if corpus is None:
        pieces, result = None, _without_speech(models, start, lexicon)
    else:
        pieces = for_learning(corpus)
        alignments = alignments and as_alignments(alignments, pieces)
        models = {name: identified(model, pieces, name) for name, model in models.items()}
        asked = _asked_front_end(front_end, corpus, output)
        if extractor is not None:
            asked = tandem_front_end(asked or _best_front_end(corpus), extractor, pieces)
        if method == "paper":
            speech = Speech(pieces, as_front_end(None, corpus), keep=True)
            result = paper.transfer(models, speech, alignments=alignments, front_end=asked, **published)  # type: ignore[arg-type]
        else:
            speech = speech_in(asked or _best_front_end(corpus), pieces, keep=True)
            more = speech_in(speech.front_end, extra, keep=True) if extra else None
            result = default.transfer(
                models, speech, start=start, alignments=alignments, untranscribed=more, context=context
            )
    map_tool.tell_stand_ins(result.mapping)
    if result.doubtful:
        logger.warning("these do not fit their transcripts, and were left out: %s", some(result.doubtful, 100))
    if output:
        output.write(result.model, corpus, result.monophones, partial(_write_findings, output.path, result, pieces))
    return result


def _asked_front_end(given: FrontEnd | None, corpus: Corpus, output: ModelOutput | None) -> FrontEnd | None:
    if given:
        return as_front_end(with_stock_stages(given), corpus)
    return default_front_end(output.format, recorded_rate(corpus), output.lang) if output else None


def _best_front_end(corpus: Corpus) -> FrontEnd:
    rate = recorded_rate(corpus)
    return as_front_end(None, corpus) if rate is None else best_front_end(min(rate, 16000))


def _without_speech(sources: Mapping[str, AcousticModel], mapping: UnitMap | None, lexicon: LexiconLike) -> Transferred:
    if mapping is None:
        if lexicon is None:
            raise XlingualError("give --data; or without speech, a --mapping or a --lexicon in IPA, X-SAMPA or ARPAbet")
        phones = sorted(filter(is_speech, as_lexicon(lexicon).phones))
        mapping = phonetic_map(phones, sources) or UnitMap(())
        if unread := set(phones) - {link.target.phone for link in mapping.links}:
            raise XlingualError(
                f"these names do not tell their sound, so give --data or --mapping: {some(sorted(unread))}"
            )
    model = assemble(mapping, sources)
    return Transferred(model, model, mapping)


def _write_findings(name: PathLike, result: Transferred, pieces: Corpus | None, folder: Path) -> None:
    write_findings(folder, result)
    write_lines(folder / report.FILE_NAME, [page_of(name, result, pieces)])


@command_line("transfer")
@options.sources
@options.data_or_lexicon
@options.model_out
@click.option("-C", "--config", metavar="FILE", multiple=True, help="The features that the new model should have.")
@mpcca_tandem.extractor
@click.option("--alignment", metavar="PATH", help="An alignment of the data to start from.")
@click.option("--mapping", "--map", metavar="FILE", help="A phone map to start from; without data, to use as it is.")
@click.option("--untranscribed", metavar="DIR", help="More speech, without text. It is used if it helps.")
@click.option("--context/--no-context", default=True, help="Allow a context-dependent model.")
@click.option("--method", type=click.Choice(METHODS), default="default", help="`paper` is the published method alone.")
@click.option("--level", type=click.Choice(LEVELS), help="For `paper`.  [default: state]")
@click.option("--n-best", type=click.IntRange(1), help="For `paper`: source units for each target unit.  [default: 3]")
@click.option("--normalise", type=click.Choice(NORMALISATIONS), help="For `paper`: as in `map`.  [default: sqrt]")
def command(config: tuple[str, ...], **arguments: Any) -> object:
    """Make a model of a new language from models of others."""
    if isinstance(arguments["data"], Lexicon):
        arguments["lexicon"] = arguments.pop("data")
    return transfer(front_end=read_front_end(config) if config else None, **arguments)
