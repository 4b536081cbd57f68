"""xlingual gpdm classify"""

from typing import Any

import click

from xlingual.gpdm import Scored
from xlingual.tools.common import options
from xlingual.tools.common.running import command_line, job
from xlingual.tools.gpdm.common import (
    Labelling,
    OutputLike,
    alignments_for,
    judge,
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

    With `keep_labels`, the confidence is that of the phone which the alignment names.
    """
    scorer, corpus = as_scorer(model), as_corpus(data)
    judged, result = judge(scorer, corpus, alignments_for(alignment, corpus, scorer)), Labelling("classified", corpus)
    return result.gather(result.decided(judged, Scored.classified, keep_labels), labels_writer(out, scorer, corpus))


@command_line("classify")
@scorer_option
@options.data
@click.option("--alignment", required=True, metavar="PATH", help="The segments.")
@labels_out
@click.option("--keep-labels", is_flag=True, help="Change no label: give the confidence of each aligned phone.")
def command(**arguments: Any) -> object:
    """Label each segment with a phone and a confidence."""
    return gpdm_classify(**arguments)
