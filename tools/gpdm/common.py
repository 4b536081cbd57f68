"""What the commands of segment scorers share."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import partial

import click
import numpy as np

from xlingual.alignment import Alignment
from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.annotations import alignments as alignment_files
from xlingual.formats.annotations.alignments import AlignmentOutput, format_by_name
from xlingual.formats.files.reading import PathLike
from xlingual.gpdm import Scored
from xlingual.gpdm.labelling import columns_for
from xlingual.gpdm.rescoring import Rescorer
from xlingual.gpdm.segments import NO_PHONE, SHORT, class_of, columns_of
from xlingual.lang.phones import is_speech
from xlingual.plugins import SegmentScorer
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome, Writer
from xlingual.tools.common.running import logger
from xlingual.tools.common.sections import section
from xlingual.tools.gpdm_posteriors import PosteriorOutput
from xlingual.tools.inputs import (
    AlignmentsLike,
    as_alignments,
)

OutputLike = PathLike | AlignmentOutput | PosteriorOutput | None


class Labelling(Outcome[Scored]):
    """Of the `segments` that were scored, `agreed` have the label that they came with, and `short` under 3 frames."""

    segments = agreed = short = 0
    rescorer: Rescorer | None = None

    @property
    def agreement(self) -> float:
        """In percent. Against true labels, this is the accuracy of classification."""
        return 100 * self.agreed / max(self.segments, 1)

    def count(self, given: Scored, decided: Scored) -> None:
        """Where boundaries have moved, a segment is compared with the one that holds its middle."""
        rows = places = given.judged
        if not np.array_equal(given.stops, decided.stops):
            middles = (given.firsts + given.stops)[rows] // 2
            places = np.searchsorted(decided.stops, middles, "right").clip(max=len(decided.stops) - 1)
        before, after = given.tier("phone").select(rows).labels, decided.tier("phone").select(places).labels
        self.segments += len(rows)
        self.agreed += sum(class_of(old) == class_of(new) for old, new in zip(before, after, strict=True))
        self.short += int(np.sum((given.stops - given.firsts)[rows] < SHORT))

    def __str__(self) -> str:
        short = f"; {self.short} have under {SHORT} frames, and are less sure" if self.short else ""
        return f"{super().__str__()}; {self.agreement:.2f}% of {self.segments} segments agree with their labels{short}"


def alignments_for(given: AlignmentsLike, corpus: Corpus, scorer: SegmentScorer | None = None) -> dict[str, Alignment]:
    """Those of the corpus's utterances, with a word on the phones that `scorer` lacks."""
    everything, ids = as_alignments(given, corpus), [utterance.id for utterance in corpus.utterances]
    if not (alignments := {key: everything[key] for key in ids if key in everything}):
        sides = f"the alignment has {some(everything, 3) or 'nothing'}; the data has {some(ids, 3)}"
        raise XlingualError(f"the alignment and the data share no utterance: {sides}")
    if scorer:
        labels = (label for alignment in alignments.values() for label in alignment.tier("phone").labels)
        check_phones(labels, scorer, "the alignment")
    return alignments


def check_phones(labels: Iterable[str], scorer: SegmentScorer, what: str, required: bool = False) -> None:
    """If they are `required`, mostly unknown labels are words, given by mistake."""
    counts = Counter({label: count for label, count in Counter(labels).items() if is_speech(label)})
    unknown = [label for label, c in zip(counts, columns_of(counts, scorer.phones), strict=True) if c == NO_PHONE]
    listed = some(f"{label} ({counts[label]})" for label in unknown)
    if required and 2 * sum(counts[label] for label in unknown) >= counts.total():
        raise XlingualError(f"{what} must give phones of the scorer, but has {listed or 'nothing'}")
    if unknown:
        logger.warning("%s has phones that the scorer lacks: %s", what, listed)


def labels_writer(out: OutputLike, scorer: SegmentScorer, corpus: Corpus) -> Writer[Scored] | None:
    if isinstance(out, str | os.PathLike) and format_by_name(out) == "kaldi":
        out = PosteriorOutput(out)
    if isinstance(out, PosteriorOutput):
        return out.writer(columns_for(scorer))
    output = AlignmentOutput.of(out)
    return partial(output.write, corpus=corpus) if output else None


def _output(
    out: str, format: str | None, recording_times: bool, symbols: str | None, symbols_out: str | None
) -> AlignmentOutput | PosteriorOutput:
    if (format or format_by_name(out)) == "kaldi":
        return PosteriorOutput(out, symbols, symbols_out)
    if symbols or symbols_out:
        raise click.UsageError("--symbols and --symbols-out are for posteriors; give --out ark:FILE.")
    return AlignmentOutput(out, format, recording_times=recording_times)


_scoring = section("Scorer and its output")
scorer_option = _scoring(
    "--model", required=True, metavar="FILE", help="The segment scorer: a file from `gpdm train`, or that of a plug-in."
)
labels_out = options.group(
    "out",
    _output,
    _scoring(
        "--out",
        required=True,
        metavar="PATH",
        help="Where to write the phones and their confidences: a file such as a .ctm or .mlf, a folder, or - for "
        "a CTM on standard output. ark:FILE gets Kaldi's posteriors for each frame.",
    ),
    _scoring(
        "--format",
        type=click.Choice(alignment_files.FORMATS),
        help="The format in which the scored phones are written; kaldi means posteriors.  "
        "[default: by the ending of --out; textgrid for a folder]",
    ),
    _scoring(
        "--recording-times",
        is_flag=True,
        help="In a CTM, time the scored phones from the start of their recording, and not of their utterance.",
    ),
    _scoring(
        "--symbols",
        metavar="FILE",
        help="Kaldi's phones.txt, whose ids the posteriors in ark:FILE are to use.  "
        "[default: the scorer's phones, counted from 1]",
    ),
    _scoring(
        "--symbols-out",
        metavar="FILE",
        help="Also write the phone ids that the posteriors in ark:FILE use to this file, as a phones.txt.",
    ),
)
