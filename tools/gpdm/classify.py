"""xlingual gpdm classify"""

from collections.abc import Iterator
from typing import Any

import click

from xlingual.base.arrays import Frames
from xlingual.corpus import Utterance
from xlingual.gpdm import Scored
from xlingual.gpdm.segments import alignment_of
from xlingual.tools.common import options
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.gpdm.common import (
    Labelling,
    OutputLike,
    alignments_for,
    labels_out,
    labels_writer,
    scorer_option,
)
from xlingual.tools.gpdm_posteriors import ScorerLike, as_scorer
from xlingual.tools.inputs import (
    AlignmentsLike,
    DataLike,
    as_corpus,
)


@job
def gpdm_classify(
    model: ScorerLike, data: DataLike, alignment: AlignmentsLike, *, out: OutputLike = None, keep_labels: bool = False
) -> Labelling:
    """Give each segment its most probable phone, with the posterior as its confidence.

    With `keep_labels`, the confidence is that of the phone which the alignment names. Each utterance's
    `posteriors` are (segments, columns).

    >>> from xlingual.tools.api import gpdm_train
    >>> from xlingual.tools.demo import DATA
    >>> speech, labels = DATA / "russian" / "train", DATA / "russian" / "train" / "ref.ctm"
    >>> scorer = gpdm_train(speech, labels, fast=True, calibrate=False).model
    >>> scored = gpdm_classify(scorer, speech, labels)["ru_0050"]
    >>> scored.posteriors.shape == (len(scored.phones), len(scored.columns))
    True
    """
    scorer, corpus = as_scorer(model), as_corpus(data)
    alignments = alignments_for(alignment, corpus, scorer)
    result = Labelling("classified", corpus)

    def judge(utterance: Utterance, frames: Frames) -> Scored:
        return Scored.of(scorer, alignment_of(utterance, alignments), frames)

    def classified() -> Iterator[tuple[Utterance, Scored]]:
        for utterance, given in speech_in(scorer.front_end, corpus).map(judge, "scoring"):
            decided = given.classified()
            result.count(given, decided)
            yield utterance, given if keep_labels else decided

    return result.gather(classified(), labels_writer(out, scorer, corpus))


@command_line("classify")
@scorer_option
@options.data
@click.option(
    "--alignment",
    required=True,
    metavar="PATH",
    help="The segments to classify, as phones with their times: a CTM, an MLF or TextGrids.",
)
@labels_out
@click.option(
    "--keep-labels",
    is_flag=True,
    help="Keep the phones of --alignment, and give each its own confidence. Otherwise a segment gets its most "
    "probable phone.",
)
def command(**arguments: Any) -> object:
    """Label each segment with a phone and a confidence.

    The summary tells how many segments agree with the label that they came with. The speech needs no transcripts, so
    the options of pronunciation can be left out.

    \b
    Example, after that of `xlingual gpdm train`:
      xlingual gpdm classify --model scorer.npz --data demo/russian/dev \\
          --alignment demo/russian/dev/ref.ctm --out classified.ctm
    """
    return gpdm_classify(**arguments)
