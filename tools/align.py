"""xlingual align"""

from functools import partial
from typing import Any

import click

from xlingual.alignment import Alignment
from xlingual.coverage import covering
from xlingual.formats.alignments import AlignmentOutput
from xlingual.formats.reading import PathLike
from xlingual.identify import identified
from xlingual.recognition import ALIGNMENT_BEAM, Aligner
from xlingual.speech import Speech
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.tools.outcome import Outcome
from xlingual.tools.running import command_line, job


@job
def align(
    model: ModelLike,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | AlignmentOutput | None = None,
    pauses: bool = True,
    beam: float = ALIGNMENT_BEAM,
) -> Outcome[Alignment]:
    """Align speech with its transcripts, into words, phones and states."""
    corpus, model = as_corpus(data, lexicon), as_model(model)
    output = AlignmentOutput.of(out)
    model = identified(covering(model, corpus), corpus)
    aligner = Aligner(model, corpus.lexicon, pauses=pauses, beam=beam)
    aligned = Speech(corpus, model.front_end).map(aligner, "aligning")
    return Outcome[Alignment]("aligned", corpus).gather(
        aligned, partial(output.write, corpus=corpus) if output else None
    )


@command_line("align")
@options.model
@options.data
@options.alignments_out
@click.option("--pauses/--no-pauses", default=True, help="Allow silence that the transcripts do not mark.")
@click.option("--beam", type=click.FloatRange(1), default=ALIGNMENT_BEAM, show_default=True, help="Widened on failure.")
def command(**arguments: Any) -> object:
    """Align speech with its transcripts."""
    return align(**arguments)
