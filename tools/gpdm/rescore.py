"""xlingual gpdm rescore"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import click
import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.gpdm import Scored
from xlingual.gpdm.lattice import Lattice, cutter_of
from xlingual.gpdm.rescoring import GAUGED, MAX_WEIGHT, PENALTY, WEIGHT, Rescorer, phone_trigram
from xlingual.gpdm.segments import alignment_of
from xlingual.lang.ngram import Ngram
from xlingual.lang.phones import is_speech
from xlingual.plugins import SegmentScorer
from xlingual.tools.common import options
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job, logger, note_unused
from xlingual.tools.gpdm.common import (
    Labelling,
    OutputLike,
    alignments_for,
    check_phones,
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

Recognitions = Iterator[tuple[Utterance, Scored | Lattice]]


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
    penalty: float = PENALTY,
    keep_times: bool = False,
    tune_on: DataLike | None = None,
    tune_hyp: AlignmentsLike | None = None,
    lexicon: LexiconLike = None,
) -> Labelling:
    """Mend a recognition, under a trigram of `lm_text` or of the scorer's training speech.

    A network also moves boundaries, and adds and drops phones at a `penalty` for each, unless `keep_times`.
    Without a `trust` in the recogniser, it is gauged from the first utterances. It is better picked, with `weight`,
    on the transcribed speech `tune_on` and its recognition `tune_hyp`; the lexicon is for the words of that speech.

    >>> from xlingual.tools.api import gpdm_train
    >>> from xlingual.tools.demo import DATA
    >>> speech, labels = DATA / "russian" / "train", DATA / "russian" / "train" / "ref.ctm"
    >>> scorer = gpdm_train(speech, labels, fast=True, calibrate=False).model
    >>> gpdm_rescore(scorer, speech, labels, trust=1000).agreement
    100.0
    """
    scorer, corpus = as_scorer(model), as_corpus(data, lexicon)
    heard = alignments_for(hyp, corpus, scorer)
    if (tune_on is None) != (tune_hyp is None):
        raise XlingualError("give --tune-on and --tune-hyp together: transcribed speech, and what was recognised in it")
    if not (0 <= weight <= MAX_WEIGHT and (trust or 0) >= 0 and lm_order in (1, 2, 3)):
        raise XlingualError(f"expected a weight from 0 to {MAX_WEIGHT}, a trust of 0 or more, and an order up to 3")
    if not abs(penalty) <= 100:
        raise XlingualError("expected a penalty from -100 to 100")
    rescorer = Rescorer.of(scorer, None if lm_text is None else _trigram(scorer, lm_text), lm_order)
    rescorer = replace(rescorer, weight=weight, penalty=penalty)
    result = Labelling("rescored", corpus)
    write = labels_writer(out, scorer, corpus)
    recognitions = _recognitions(scorer, rescorer, corpus, heard, keep_times)
    if tune_on is not None and tune_hyp is not None:
        note_unused({"--trust": trust is not None}, "with --tune-on")
        tuning = as_tuning_corpus(tune_on, corpus)
        scored = _recognitions(scorer, rescorer, tuning, alignments_for(tune_hyp, tuning), keep_times)
        rescorer, errors = rescorer.tuned(_with_references(scorer, scored, tuning))
        result.notes.append(f"{errors.accuracy:.2f}% on the tuning speech")
    elif trust is None:
        first = list(islice(recognitions, GAUGED))
        recognitions = chain(first, recognitions)
        rescorer = rescorer.gauged([_as_heard(recognition) for _, recognition in first])
        if rescorer.trust == np.inf:
            logger.warning("nothing shows that the scorer can better this recognition, so its labels stay; see --trust")
    else:
        rescorer = replace(rescorer, trust=trust)
    result.rescorer = rescorer
    moves = f", penalty {rescorer.penalty:g}" if cutter_of(scorer) and not keep_times else ""
    result.notes.append(f"weight {rescorer.weight:g}, trust {rescorer.trust:g}{moves}")

    def rescored() -> Iterator[tuple[Utterance, Scored]]:
        for utterance, recognition in recognitions:
            decided = rescorer(recognition)
            result.count(_as_heard(recognition), decided)
            yield utterance, decided

    return result.gather(rescored(), write)


def _recognitions(
    scorer: SegmentScorer, rescorer: Rescorer, corpus: Corpus, heard: Mapping[str, Alignment], keep_times: bool
) -> Recognitions:
    cutter = None if keep_times else cutter_of(scorer)

    def judge(utterance: Utterance, frames: Frames) -> Scored | Lattice:
        scored = Scored.of(scorer, alignment_of(utterance, heard), frames)
        return Lattice.of(scorer, cutter, scored, frames, rescorer.open_columns) if cutter else scored

    return speech_in(scorer.front_end, corpus).map(judge, "scoring")


def _as_heard(recognition: Scored | Lattice) -> Scored:
    return recognition.heard if isinstance(recognition, Lattice) else recognition


def _trigram(scorer: SegmentScorer, text: PathLike | Iterable[Sequence[str]]) -> Ngram:
    sentences = list(read_transcripts(text).values() if isinstance(text, str | os.PathLike) else text)
    check_phones((label for sentence in sentences for label in sentence), scorer, "--lm-text", required=True)
    return phone_trigram(scorer.phones, (list(filter(is_speech, sentence)) for sentence in sentences))


def _with_references(
    scorer: SegmentScorer, recognitions: Recognitions, corpus: Corpus
) -> list[tuple[Scored | Lattice, list[str]]]:
    from xlingual.recognition.tuning import reference_phones

    pairs = [(found, reference_phones(u, corpus.lexicon)) for u, found in recognitions if u.words is not None]
    check_phones((label for _, reference in pairs for label in reference), scorer, "--tune-on", required=True)
    return pairs


@command_line("rescore")
@scorer_option
@options.data
@click.option(
    "--hyp",
    "--alignment",
    required=True,
    metavar="PATH",
    help="The recognised phones to mend, with their times: a CTM or an MLF from `decode`, HVite or Kaldi.",
)
@labels_out
@click.option(
    "--lm-text",
    metavar="FILE",
    help="Lines of `id phone phone ...` from which to estimate the n-gram of phones.  "
    "[default: the scorer's training speech]",
)
@click.option(
    "--lm-order",
    type=click.IntRange(1, 3),
    default=3,
    show_default=True,
    metavar="N",
    help="The order of the n-gram of phones: 1 for their frequencies, 2 for a bigram, 3 for a trigram.",
)
@click.option(
    "--weight",
    type=float,
    default=WEIGHT,
    show_default=True,
    metavar="X",
    help=f"What the n-gram's log probabilities are multiplied by, from 0 to {MAX_WEIGHT}.",
)
@click.option(
    "--trust",
    type=float,
    metavar="X",
    help="What is added to the log score for each recognised phone that is kept. A higher value changes "
    f"fewer; 0 leaves all to the scorer.  [default: gauged on the first {GAUGED} utterances]",
)
@click.option(
    "--penalty",
    type=float,
    default=PENALTY,
    show_default=True,
    metavar="X",
    help="What is added to the log score for each phone when a scorer of --method network cuts the speech "
    "anew. A lower value gives fewer phones.",
)
@click.option(
    "--keep-times",
    is_flag=True,
    help="Only replace phones: move no boundary, and add or drop no phone. Any scorer but a network works so anyway.",
)
@click.option(
    "--tune-on",
    metavar="DIR",
    help="A folder of transcribed speech on which to pick --weight, --trust and --penalty by accuracy. It "
    "needs --tune-hyp.",
)
@click.option(
    "--tune-hyp",
    metavar="PATH",
    help="What the same recogniser heard in the speech of --tune-on, in the form of --hyp.",
)
def command(**arguments: Any) -> object:
    """Mend the phones of a recognition.

    It gains most after a cepstral recogniser, with a scorer on an encoder. The speech needs no transcripts; the options
    of pronunciation are for the words of --tune-on.

    \b
    Example, after that of `xlingual gpdm train`:
      xlingual gpdm rescore --model scorer.npz --data demo/russian/test \\
          --hyp demo/paper.ctm --lm-text demo/russian/lm_text --out mended.ctm
    """
    return gpdm_rescore(**arguments)
