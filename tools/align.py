"""xlingual align"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import click

from xlingual.aligner.confidence import FEW
from xlingual.aligner.conventions import Conventions, kinds_of
from xlingual.aligner.forced import ALIGNMENT_BEAM, Aligner
from xlingual.aligner.quality import Appraiser, Verdict, Verdicts
from xlingual.aligner.snapping import Snapper
from xlingual.alignment import Alignment
from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError, some
from xlingual.formats.annotations.alignments import AlignmentOutput
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.tables import write_table
from xlingual.formats.files.writing import new_folder
from xlingual.lang.phones import SPOKEN_NOISE
from xlingual.model.coverage import with_spoken_noise, with_tones_of
from xlingual.tools.common import encoders, options, placing
from xlingual.tools.common.as_written import as_written
from xlingual.tools.common.builtin import PLACING_LAYER, builtin_model
from xlingual.tools.common.encoders import PhonesLike, as_spellings
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.training.speakers import adapt_to_transcripts

TABLE_NAME = "confidence.tsv"
_FOR_TOOLKITS = ("mlf", "lab", "kaldi")  # which train on the labels, and may have no model of stray speech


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
    corrected: PathLike | Conventions | None = None,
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
    pieces, which are joined again, and faults in the transcripts are passed over. `corrected` is a folder of recordings
    with TextGrids, whose boundaries teach where to put the rest.

    >>> aligned = align("demo/transfer", "demo/russian/train", "demo/russian/lexicon.txt")
    >>> phones = aligned["ru_0050"].phones  # labels, and starts and ends in seconds, each (phones,)
    >>> phones.labels[0], float(phones.starts[0])
    ('sil', 0.0)
    """
    corpus, spellings = as_corpus(data, lexicon), as_spellings(phones)
    own = None if model is None else as_model(model)
    conventions = Conventions(own.conventions if own else {})
    output = AlignmentOutput.of(out)
    kind = output.kind if output else None
    for_people = output is not None and output.is_for_people
    confidence = for_people if confidence is None else confidence
    refine = (for_people or kind == "ctm" or corrected is not None if refine is None else refine) and kind != "kaldi"
    if corrected is not None:
        if not refine:
            raise XlingualError("--corrected moves boundaries between frames, which --no-refine and Kaldi's ids forbid")
        conventions = placing.learn_conventions(corrected, own, spellings)
    model = own or builtin_model(corpus, spellings, layer=PLACING_LAYER)
    corpus = with_tones_of(model, corpus)
    model, segmented = for_aligning(model, corpus, cut=cut and pauses)
    if segmented.wordless and model.spelling(SPOKEN_NOISE) is None:
        model = with_spoken_noise(model)
    speech = Speech(segmented.pieces, model.front_end)
    if model.speaker_adaptive:
        model, speech = adapt_to_transcripts(Aligner(model, corpus.lexicon, pauses=pauses, beam=beam), speech)

    appraiser = Appraiser(
        Aligner(model, corpus.lexicon, pauses=pauses, beam=beam),
        confidences=confidence,
        refine=refine,
        alone=len(segmented.spoken) < FEW,
        mend=cut and pauses and kind not in _FOR_TOOLKITS,
        placer=placing.placer_for(model, segmented.spoken, spellings) if refine else None,
        snapper=Snapper(kinds_of(model.phones, spellings), conventions) if refine else None,
    )
    verdicts, outcome = Verdicts(model, appraiser.misfit is not None), Aligned("aligned", corpus)
    pieces = verdicts.noting(speech.map(appraiser, "aligning", apart=True))
    write = partial(_write, output, corpus, verdicts if confidence else None) if output else None
    aligned = segmented.joined(pieces, merge_pauses=kind != "kaldi")
    outcome.gather(as_written(aligned, corpus, model, output), write)
    outcome.verdicts = verdicts.worst_first()
    if outcome.doubtful:
        logger.warning("these do not seem to fit their transcripts: %s", some(outcome.doubtful, 30))
        outcome.notes.append(f"{len(outcome.doubtful)} doubtful")
    return outcome


def _write(
    output: AlignmentOutput, corpus: Corpus, verdicts: Verdicts | None, alignments: Iterable[tuple[str, Alignment]]
) -> None:
    if not (verdicts and output.is_folder):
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
@placing.corrected
@click.option(
    "--pauses/--no-pauses",
    default=True,
    show_default=True,
    help="Allow silence between words and at both ends, where the transcripts mark none. --no-pauses also "
    "implies --no-cut.",
)
@click.option(
    "--beam",
    type=click.FloatRange(1),
    default=ALIGNMENT_BEAM,
    show_default=True,
    metavar="X",
    help="Drop paths whose log-likelihood is this far below the best. If no path reaches the end of an "
    "utterance, wider beams are tried.",
)
@click.option(
    "--confidence/--no-confidence",
    default=None,
    help="Give each phone and word a confidence from 0 to 1. A folder also gets confidence.tsv, with the "
    "worst utterances first.  [default: on for TextGrids, ELAN's files and spreadsheets]",
)
@click.option(
    "--refine/--no-refine",
    default=None,
    help="Place boundaries between frames, where the spectrum changes, or leave them on the frames as HVite "
    "does.  [default: on for TextGrids, ELAN's files, spreadsheets and CTM, and with --corrected]",
)
@click.option(
    "--cut/--no-cut",
    default=True,
    show_default=True,
    help="Align long recordings in pieces, and pass over speech or text that the other lacks; or follow each "
    "transcript to the letter, in one search.",
)
def command(**arguments: Any) -> object:
    """Align speech with its transcripts.

    Without --model or -H, the built-in source aligns by the sound of the phones, on a pretrained encoder that is
    downloaded once.

    \b
    Example, after `xlingual demo demo`:
      xlingual align --model demo/transfer --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --out textgrids
    """
    return align(**arguments)
