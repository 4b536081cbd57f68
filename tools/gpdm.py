"""xlingual gpdm train | classify | rescore"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import click
import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import XlingualError, some
from xlingual.formats.annotations import alignments as alignment_files
from xlingual.formats.annotations.alignments import AlignmentOutput, format_by_name
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.formats.models import read_front_end
from xlingual.formats.plugin import write_plugin
from xlingual.frontend import FrontEnd
from xlingual.gpdm import Calibrated, Examples, Recipe, Scored
from xlingual.gpdm.labelling import columns_for
from xlingual.gpdm.paper import KERNELS
from xlingual.gpdm.recipe import METHODS
from xlingual.gpdm.rescoring import FEW_EXAMPLES, GAUGED, MAX_WEIGHT, WEIGHT, Rescorer, phone_trigram
from xlingual.gpdm.segments import NO_PHONE, SHORT, alignment_of, class_of, columns_of
from xlingual.lang.ngram import Ngram
from xlingual.lang.phones import is_speech
from xlingual.plugins import SegmentScorer
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome, Writer
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.gpdm_posteriors import PosteriorOutput, ScorerLike, as_scorer
from xlingual.tools.inputs import (
    AlignmentsLike,
    DataLike,
    LexiconLike,
    as_alignments,
    as_corpus,
    as_front_end,
    as_tuning_corpus,
)

OutputLike = PathLike | AlignmentOutput | PosteriorOutput | None
Judged = Iterator[tuple[Utterance, Scored]]


@dataclass(frozen=True)
class TrainedScorer:
    model: Calibrated
    skipped: Mapping[str, str]

    def __str__(self) -> str:
        model, names = self.model, " + ".join(member.plugin for member in self.model.members)
        sizes = f"{len(model.phones)} phones on {model.counts.sum():.0f} segments"
        return f"trained {names} for {sizes}, skipped {len(self.skipped)} utterances"


class Labelling(Outcome[Scored]):
    """Of the `segments` that were scored, `agreed` have the label that they came with, and `short` under 3 frames."""

    segments = agreed = short = 0
    rescorer: Rescorer | None = None

    @property
    def agreement(self) -> float:
        """In percent. Against true labels, this is the accuracy of classification."""
        return 100 * self.agreed / max(self.segments, 1)

    def decided(self, judged: Judged, decide: Callable[[Scored], Scored], keep_labels: bool = False) -> Judged:
        """Decide each utterance, and count."""
        for utterance, given in judged:
            decided = decide(given)
            before, after = given.tier("phone").labels, decided.tier("phone").labels
            self.segments += len(given.judged)
            self.agreed += sum(class_of(before[row]) == class_of(after[row]) for row in given.judged.tolist())
            self.short += int(np.sum((given.stops - given.firsts)[given.judged] < SHORT))
            yield utterance, given if keep_labels else decided

    def __str__(self) -> str:
        short = f"; {self.short} have under {SHORT} frames, and are less sure" if self.short else ""
        return f"{super().__str__()}; {self.agreement:.2f}% of {self.segments} segments agree with their labels{short}"


@job
def gpdm_train(
    data: DataLike,
    alignment: AlignmentsLike,
    *,
    out: PathLike | None = None,
    front_end: FrontEnd | None = None,
    dev: DataLike | None = None,
    dev_alignment: AlignmentsLike | None = None,
    silence: bool = False,
    **recipe: Any,
) -> TrainedScorer:
    """Train a segment scorer on the phones of an alignment. Further options are the fields of `Recipe`.

    It is calibrated on `dev`, or else on held-out training speech. With `silence`, pauses are a class too.
    """
    plan, corpus = Recipe(**recipe), as_corpus(data)
    if (dev is None and dev_alignment is not None) or (dev is not None and not plan.calibrate):
        raise XlingualError(
            "--dev is the speech to calibrate on: --dev-alignment needs it, and --no-calibrate has no use for it"
        )
    alignments, dev_corpus = _alignments(alignment, corpus), None if dev is None else as_corpus(dev)
    if dev_corpus:
        dev_alignments = _alignments(alignment if dev_alignment is None else dev_alignment, dev_corpus)
        _check_apart(corpus, dev_corpus)
    if out is not None:
        check_output(out, folder=False)
    features = as_front_end(front_end, corpus)
    named = filter(is_speech, sorted(corpus.lexicon.phones) if corpus.lexicon else ())
    examples = Examples.aligned(speech_in(features, corpus), alignments, named, silence)
    if rare := [f"{p} ({n:.0f})" for p, n in zip(examples.phones, examples.counts, strict=True) if n < FEW_EXAMPLES]:
        logger.warning("phones with under %d examples lean on all the others: %s", FEW_EXAMPLES, some(rare))
    held_out = (
        Examples.aligned(speech_in(features, dev_corpus), dev_alignments, silence=silence) if dev_corpus else None
    )
    model = plan.train(examples, held_out)
    if out is not None:
        write_plugin(out, model)
    return TrainedScorer(model, corpus.skipped)


@job
def gpdm_classify(
    model: ScorerLike, data: DataLike, alignment: AlignmentsLike, *, out: OutputLike = None, keep_labels: bool = False
) -> Labelling:
    """Give each segment its most probable phone, with the posterior as its confidence.

    With `keep_labels`, the confidence is that of the phone which the alignment names.
    """
    scorer, corpus = as_scorer(model), as_corpus(data)
    judged, result = _judged(scorer, corpus, _alignments(alignment, corpus, scorer)), Labelling("classified", corpus)
    return result.gather(result.decided(judged, Scored.classified, keep_labels), _writer(out, scorer, corpus))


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
    heard = _alignments(hyp, corpus, scorer)
    if (tune_on is None) != (tune_hyp is None):
        raise XlingualError("give --tune-on and --tune-hyp together: transcribed speech, and what was recognised in it")
    if not (0 <= weight <= MAX_WEIGHT and (trust or 0) >= 0 and lm_order in (1, 2, 3)):
        raise XlingualError(f"expected a weight from 0 to {MAX_WEIGHT}, a trust of 0 or more, and an order up to 3")
    rescorer = Rescorer.of(scorer, None if lm_text is None else _trigram(scorer, lm_text), lm_order)
    rescorer, result = replace(rescorer, weight=weight), Labelling("rescored", corpus)
    write, judged = _writer(out, scorer, corpus), _judged(scorer, corpus, heard)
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


def _alignments(given: AlignmentsLike, corpus: Corpus, scorer: SegmentScorer | None = None) -> dict[str, Alignment]:
    """Those of the corpus's utterances, with a word on the phones that `scorer` lacks."""
    everything, ids = as_alignments(given, corpus), [utterance.id for utterance in corpus.utterances]
    if not (alignments := {key: everything[key] for key in ids if key in everything}):
        sides = f"the alignment has {some(everything, 3) or 'nothing'}; the data has {some(ids, 3)}"
        raise XlingualError(f"the alignment and the data share no utterance: {sides}")
    if scorer:
        labels = (label for alignment in alignments.values() for label in alignment.tier("phone").labels)
        _check_phones(labels, scorer, "the alignment")
    return alignments


def _check_phones(labels: Iterable[str], scorer: SegmentScorer, what: str, required: bool = False) -> None:
    """If they are `required`, mostly unknown labels are words, given by mistake."""
    counts = Counter({label: count for label, count in Counter(labels).items() if is_speech(label)})
    unknown = [label for label, c in zip(counts, columns_of(counts, scorer.phones), strict=True) if c == NO_PHONE]
    listed = some(f"{label} ({counts[label]})" for label in unknown)
    if required and 2 * sum(counts[label] for label in unknown) >= counts.total():
        raise XlingualError(f"{what} must give phones of the scorer, but has {listed or 'nothing'}")
    if unknown:
        logger.warning("%s has phones that the scorer lacks: %s", what, listed)


def _check_apart(corpus: Corpus, dev: Corpus) -> None:
    trained = {utterance.id: utterance.signal for utterance in corpus.utterances}
    if both := [utterance.id for utterance in dev.utterances if trained.get(utterance.id) == utterance.signal]:
        raise XlingualError(f"--dev shares {some(both, 3)} with the training speech, which would inflate confidences")


def _trigram(scorer: SegmentScorer, text: PathLike | Iterable[Sequence[str]]) -> Ngram:
    sentences = list(read_transcripts(text).values() if isinstance(text, str | os.PathLike) else text)
    _check_phones((label for sentence in sentences for label in sentence), scorer, "--lm-text", required=True)
    return phone_trigram(scorer.phones, (list(filter(is_speech, sentence)) for sentence in sentences))


def _tuning_speech(
    scorer: SegmentScorer, data: DataLike, hyp: AlignmentsLike, main: Corpus
) -> list[tuple[Scored, list[str]]]:
    from xlingual.recognition.tuning import reference_phones

    corpus = as_tuning_corpus(data, main)
    judged = _judged(scorer, corpus, _alignments(hyp, corpus))
    pairs = [(scored, reference_phones(u, corpus.lexicon)) for u, scored in judged if u.words is not None]
    _check_phones((label for _, reference in pairs for label in reference), scorer, "--tune-on", required=True)
    return pairs


def _judged(scorer: SegmentScorer, corpus: Corpus, alignments: Mapping[str, Alignment]) -> Judged:
    def judge(utterance: Utterance, frames: Frames) -> Scored:
        return Scored.of(scorer, alignment_of(utterance, alignments), frames)

    return speech_in(scorer.front_end, corpus).map(judge, "scoring")


def _writer(out: OutputLike, scorer: SegmentScorer, corpus: Corpus) -> Writer[Scored] | None:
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


_scorer = click.option("--model", required=True, metavar="FILE", help="A segment scorer.")
_labels_out = options.group(
    "out",
    _output,
    click.option(
        "--out", required=True, metavar="PATH", help="A .ctm, an .mlf, a folder, -, or ark:FILE for posteriors."
    ),
    click.option("--format", type=click.Choice(alignment_files.FORMATS), help="[default: by the name]"),
    options.recording_times,
    click.option("--symbols", metavar="FILE", help="Kaldi's phones.txt, for the ids in posteriors."),
    click.option("--symbols-out", metavar="FILE", help="Write the ids in posteriors as a phones.txt."),
)


@command_line("train")
@options.data
@click.option("--alignment", required=True, metavar="PATH", help="The phones of the data, with times.")
@click.option("--out", required=True, metavar="FILE", help="The scorer to write.")
@click.option("-C", "--config", metavar="FILE", multiple=True, help="The features.  [default: 39 MFCCs]")
@click.option("--method", type=click.Choice(METHODS), default=Recipe.method, show_default=True)
@click.option("--fuse/--no-fuse", default=None, help="Add an HMM.  [default: to the trajectory mixture, unless --fast]")
@click.option("--fast", is_flag=True, help="A small trajectory mixture.")
@click.option("--calibrate/--no-calibrate", default=True, help="Without it, scores only get the phones' frequencies.")
@click.option("--dev", metavar="DIR", help="Speech to calibrate on.  [default: held out of the training speech]")
@click.option("--dev-alignment", metavar="PATH", help="Its phones.  [default: in --alignment]")
@click.option("--silence", is_flag=True, help="Model pauses and noises too.")
@click.option("--points", type=click.IntRange(1, 12), multiple=True, help="Inducing points.  [default: 2 and 3]")
@click.option("--joint", is_flag=True, help="One covariance over all points, for features without deltas.")
@click.option("--kernels", type=click.Choice(KERNELS), default=Recipe.kernels, help="The GPDM's: dynamics-emission.")
@click.option("--latents", type=click.IntRange(1, 16), default=Recipe.latents, show_default=True, help="GPDM and LDM.")
@click.option(
    "--gaussians", type=click.IntRange(1, 256), default=Recipe.gaussians, show_default=True, help="An HMM state's."
)
@click.option("--full", is_flag=True, help="Full covariances in the HMM.")
def _train(config: tuple[str, ...], **arguments: Any) -> object:
    """Train a segment scorer on aligned speech."""
    return gpdm_train(front_end=read_front_end(config) if config else None, **arguments)


@command_line("classify")
@_scorer
@options.data
@click.option("--alignment", required=True, metavar="PATH", help="The segments.")
@_labels_out
@click.option("--keep-labels", is_flag=True, help="Change no label: give the confidence of each aligned phone.")
def _classify(**arguments: Any) -> object:
    """Label each segment with a phone and a confidence."""
    return gpdm_classify(**arguments)


@command_line("rescore")
@_scorer
@options.data
@click.option("--hyp", "--alignment", required=True, metavar="PATH", help="A recognition of phones, with times.")
@_labels_out
@click.option("--lm-text", metavar="FILE", help="Lines of `id phone ...`.  [default: the scorer's training speech]")
@click.option("--lm-order", type=click.IntRange(1, 3), default=3, show_default=True)
@click.option("--weight", type=float, default=WEIGHT, show_default=True, help="Of the trigram.")
@click.option("--trust", type=float, help="Nats for each label kept.  [default: gauged]")
@click.option("--tune-on", metavar="DIR", help="Transcribed speech on which to pick weight and trust.")
@click.option("--tune-hyp", metavar="PATH", help="The same recogniser's output for that speech.")
def _rescore(**arguments: Any) -> object:
    """Relabel the segments of a recognition."""
    return gpdm_rescore(**arguments)


command = click.Group("gpdm", [_train, _classify, _rescore], help="Classify and rescore phone segments.")
