"""xlingual align"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import click

from xlingual.aligner.confidence import FEW
from xlingual.aligner.forced import ALIGNMENT_BEAM, Aligner
from xlingual.aligner.quality import Appraiser, Verdict, Verdicts
from xlingual.alignment import Alignment
from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.errors import some
from xlingual.formats.annotations.alignments import AlignmentOutput
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.tables import write_table
from xlingual.formats.files.writing import new_folder
from xlingual.lang.phones import SPOKEN_NOISE
from xlingual.model.coverage import with_spoken_noise
from xlingual.tools.common import encoders, options
from xlingual.tools.common.builtin import PLACING_LAYER, builtin_model
from xlingual.tools.common.encoders import PhonesLike
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model

TABLE_NAME = "confidence.tsv"


class Aligned(Outcome[Alignment]):
    """`verdicts` has each utterance, or each piece of a long one, from the worst fit to the best."""

    verdicts: list[Verdict]

    @property
    def doubtful(self) -> list[str]:
        return [verdict.utterance for verdict in self.verdicts if verdict.doubtful]


@job
def align(
    model: ModelLike | None,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | AlignmentOutput | None = None,
    phones: PhonesLike = None,
    pauses: bool = True,
    beam: float = ALIGNMENT_BEAM,
    confidence: bool | None = None,
    refine: bool | None = None,
    cut: bool = True,
) -> Aligned:
    """Align speech with its transcripts, into words, phones and states.

    Without a `model`, the built-in source makes one from the names of the phones, or from their IPA in `phones`.
    `confidence` gives one to each phone and word, by default in TextGrids. `refine` puts boundaries between frames, by
    default in the outputs that can hold such times: TextGrids and CTM. With `cut`, a long recording is aligned in
    pieces, which are joined again.
    """
    corpus = as_corpus(data, lexicon)
    model = None if model is None else as_model(model)
    output = AlignmentOutput.of(out)
    model = model or builtin_model(corpus, phones, layer=PLACING_LAYER)
    kind = output.kind if output else None
    confidence = kind == "textgrid" if confidence is None else confidence
    refine = kind in ("textgrid", "ctm") if refine is None else refine
    model, segmented = for_aligning(model, corpus, cut=cut and pauses)
    if segmented.wordless and model.spelling(SPOKEN_NOISE) is None:
        model = with_spoken_noise(model)

    aligner = Aligner(model, corpus.lexicon, pauses=pauses, beam=beam)
    alone = len(segmented.spoken) < FEW
    appraiser = Appraiser(aligner, confidences=confidence, refine=refine and kind != "kaldi", alone=alone)
    verdicts, outcome = Verdicts(model, confidence), Aligned("aligned", corpus)
    pieces = verdicts.noting(Speech(segmented.pieces, model.front_end).map(appraiser, "aligning"))
    write = partial(_write, output, corpus, verdicts) if output else None
    outcome.gather(segmented.joined(pieces, merge_pauses=kind != "kaldi"), write)
    outcome.verdicts = verdicts.worst_first()
    if outcome.doubtful:
        logger.warning("these do not seem to fit their transcripts: %s", some(outcome.doubtful, 30))
        outcome.notes.append(f"{len(outcome.doubtful)} doubtful")
    return outcome


def _write(
    output: AlignmentOutput, corpus: Corpus, verdicts: Verdicts, alignments: Iterable[tuple[str, Alignment]]
) -> None:
    if not (verdicts.confidences and output.is_folder):
        output.write(alignments, corpus)
        return
    with new_folder(output.path) as folder:
        replace(output, path=folder, format=output.kind).write(alignments, corpus)
        rows = (
            (v.utterance, v.recording, round(v.start, 2), round(v.end, 2), round(v.confidence or 0, 3), v.doubtful)
            for v in verdicts.worst_first()
        )
        write_table(folder / TABLE_NAME, "confidence", Verdict._fields, rows)


@command_line("align")
@options.optional_model
@options.data
@options.alignments_out
@encoders.phones
@click.option("--pauses/--no-pauses", default=True, help="Allow silence that the transcripts do not mark.")
@click.option("--beam", type=click.FloatRange(1), default=ALIGNMENT_BEAM, show_default=True, help="Widened on failure.")
@click.option("--confidence/--no-confidence", default=None, help="Give each phone one.  [default: in TextGrids]")
@click.option("--refine/--no-refine", default=None, help="Boundaries between frames.  [default: TextGrid, CTM]")
@click.option("--cut/--no-cut", default=True, help="Align long recordings in pieces, and pass over faults in the text.")
def command(**arguments: Any) -> object:
    """Align speech with its transcripts."""
    return align(**arguments)
