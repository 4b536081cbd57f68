"""xlingual gpdm rescore"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import click
import numpy as np

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.gpdm import Scored
from xlingual.gpdm.rescoring import GAUGED, MAX_WEIGHT, WEIGHT, Rescorer, phone_trigram
from xlingual.lang.ngram import Ngram
from xlingual.lang.phones import is_speech
from xlingual.plugins import SegmentScorer
from xlingual.tools.common import options
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.gpdm.common import (
    Labelling,
    OutputLike,
    alignments_for,
    check_phones,
    judge,
    labels_out,
    labels_writer,
    scorer_option,
)
from xlingual.tools.gpdm_posteriors import ScorerLike, as_scorer
from xlingual.tools.inputs import (
    AlignmentsLike,
    DataLike,
    LexiconLike,
    as_corpus,
    as_tuning_corpus,
)


@job
def gpdm_rescore(
    model: ScorerLike,
    data: DataLike,
    hyp: AlignmentsLike,
    *,
    out: OutputLike = None,
    lm_text: PathLike | Iterable[Sequence[str]] | None = None,
    lm_order: int = 3,
    weight: float = WEIGHT,
    trust: float | None = None,
    tune_on: DataLike | None = None,
    tune_hyp: AlignmentsLike | None = None,
    lexicon: LexiconLike = None,
) -> Labelling:
    """Relabel the segments of a recognition, under a trigram of `lm_text` or of the scorer's training speech.

    Without a `trust` in the recogniser, it is gauged from the first utterances. It is better picked, with `weight`,
    on the transcribed speech `tune_on` and its recognition `tune_hyp`; the lexicon is for the words of that speech.
    """
    scorer, corpus = as_scorer(model), as_corpus(data, lexicon)
    heard = alignments_for(hyp, corpus, scorer)
    if (tune_on is None) != (tune_hyp is None):
        raise XlingualError("give --tune-on and --tune-hyp together: transcribed speech, and what was recognised in it")
    if not (0 <= weight <= MAX_WEIGHT and (trust or 0) >= 0 and lm_order in (1, 2, 3)):
        raise XlingualError(f"expected a weight from 0 to {MAX_WEIGHT}, a trust of 0 or more, and an order up to 3")
    rescorer = Rescorer.of(scorer, None if lm_text is None else _trigram(scorer, lm_text), lm_order)
    rescorer, result = replace(rescorer, weight=weight), Labelling("rescored", corpus)
    write, judged = labels_writer(out, scorer, corpus), judge(scorer, corpus, heard)
    if tune_on is not None and tune_hyp is not None:
        rescorer, errors = rescorer.tuned(_tuning_speech(scorer, tune_on, tune_hyp, corpus))
        result.notes.append(f"{errors.accuracy:.2f}% on the tuning speech")
    elif trust is None:
        first = list(islice(judged, GAUGED))
        rescorer, judged = rescorer.gauged([scored for _, scored in first]), chain(first, judged)
        if rescorer.trust == np.inf:
            logger.warning("nothing shows that the scorer can better this recognition, so its labels stay; see --trust")
    else:
        rescorer = replace(rescorer, trust=trust)
    result.rescorer = rescorer
    result.notes.append(f"weight {rescorer.weight:g}, trust {rescorer.trust:g}")
    return result.gather(result.decided(judged, rescorer), write)


def _trigram(scorer: SegmentScorer, text: PathLike | Iterable[Sequence[str]]) -> Ngram:
    sentences = list(read_transcripts(text).values() if isinstance(text, str | os.PathLike) else text)
    check_phones((label for sentence in sentences for label in sentence), scorer, "--lm-text", required=True)
    return phone_trigram(scorer.phones, (list(filter(is_speech, sentence)) for sentence in sentences))


def _tuning_speech(
    scorer: SegmentScorer, data: DataLike, hyp: AlignmentsLike, main: Corpus
) -> list[tuple[Scored, list[str]]]:
    from xlingual.recognition.tuning import reference_phones

    corpus = as_tuning_corpus(data, main)
    judged = judge(scorer, corpus, alignments_for(hyp, corpus))
    pairs = [(scored, reference_phones(u, corpus.lexicon)) for u, scored in judged if u.words is not None]
    check_phones((label for _, reference in pairs for label in reference), scorer, "--tune-on", required=True)
    return pairs


@command_line("rescore")
@scorer_option
@options.data
@click.option("--hyp", "--alignment", required=True, metavar="PATH", help="A recognition of phones, with times.")
@labels_out
@click.option("--lm-text", metavar="FILE", help="Lines of `id phone ...`.  [default: the scorer's training speech]")
@click.option("--lm-order", type=click.IntRange(1, 3), default=3, show_default=True)
@click.option("--weight", type=float, default=WEIGHT, show_default=True, help="Of the trigram.")
@click.option("--trust", type=float, help="Nats for each label kept.  [default: gauged]")
@click.option("--tune-on", metavar="DIR", help="Transcribed speech on which to pick weight and trust.")
@click.option("--tune-hyp", metavar="PATH", help="The same recogniser's output for that speech.")
def command(**arguments: Any) -> object:
    """Relabel the segments of a recognition."""
    return gpdm_rescore(**arguments)
