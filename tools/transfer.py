"""xlingual transfer"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from xlingual.assembly import assemble
from xlingual.confusion import Confusion
from xlingual.coverage import check_words
from xlingual.formats.mapping import FILE_NAME, write_confusion, write_mapping
from xlingual.formats.models import ModelOutput
from xlingual.formats.reading import PathLike
from xlingual.identify import identified
from xlingual.mapping import UnitMap, best_links
from xlingual.model import AcousticModel
from xlingual.recognition import Aligner
from xlingual.speech import Speech
from xlingual.tools import map as map_tool
from xlingual.tools import options
from xlingual.tools.inputs import (
    AlignmentsLike,
    DataLike,
    LexiconLike,
    SourcesLike,
    as_alignments,
    as_corpus,
    as_front_end,
    as_sources,
)
from xlingual.tools.running import command_line, job
from xlingual.training import target_phones, train_from_flat
from xlingual.transfer.paper import confuse_source
from xlingual.transfer.targets import LEVELS


@dataclass(frozen=True)
class Transferred:
    model: AcousticModel
    mapping: UnitMap
    confusion: Confusion

    def __str__(self) -> str:
        return f"made {len(self.model.hmms)} HMMs with {self.model.gaussian_count} Gaussians"


@job
def transfer(
    sources: SourcesLike,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    method: str = "paper",
    level: str = "state",
    n_best: int | None = None,
    normalise: str = "sqrt",
    alignment: AlignmentsLike | None = None,
) -> Transferred:
    """Make a model of the language of `data` from models of other languages."""
    corpus, models = as_corpus(data, lexicon), as_sources(sources)
    alignments = None if alignment is None else as_alignments(alignment)
    output = ModelOutput.of(out)
    check_words(corpus)
    models = {name: identified(model, corpus, name) for name, model in models.items()}
    if alignments is None:
        speech = Speech(corpus, as_front_end(None, corpus), keep=True)
        aligner = Aligner(train_from_flat(speech).model, corpus.lexicon)
        alignments = {utterance.id: found for utterance, found in speech.map(aligner, "aligning")}
    confusion = Confusion.empty()
    for name, source in models.items():
        confusion += confuse_source(name, source, Speech(corpus, source.front_end), alignments, level)
    mapping = best_links(confusion, n_best or 3, normalise, target_phones(corpus))
    map_tool.tell_stand_ins(mapping)
    result = Transferred(assemble(mapping, models), mapping, confusion)

    def extras(folder: Path) -> None:
        write_mapping(folder / FILE_NAME, mapping)
        write_confusion(folder / "confusion.tsv", confusion)

    if output:
        output.write(result.model, corpus, extras=extras)
    return result


@command_line("transfer")
@options.sources
@options.data
@options.model_out
@click.option("--method", type=click.Choice(["paper"]), default="paper")
@click.option("--level", type=click.Choice(LEVELS), default="state", show_default=True)
@map_tool.n_best
@map_tool.normalise
@click.option("--alignment", metavar="PATH", help="An alignment of the data.")
def command(**arguments: Any) -> object:
    """Make a model of a new language from models of others."""
    return transfer(**arguments)
