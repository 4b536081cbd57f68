"""xlingual score"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import click

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.annotations.alignments import read_alignments
from xlingual.formats.audio.recording import SUFFIXES
from xlingual.formats.corpus import read_corpus
from xlingual.lang.accuracy import HTK_COSTS, UNIT_COSTS, Errors, plain_words, total_errors, without_silence
from xlingual.lang.lexicon import UNKNOWN, Lexicon, first_pronunciations
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import AlignmentsLike, LexiconLike, as_alignments, as_lexicon

Labels = dict[str, list[str]]
LEVELS = ("phone", "word")
_WORDS_ADVICE = "was it decoded with --level word?"
_MOST = 0.7  # of the reference's labels


@job
def score(
    ref: AlignmentsLike | Corpus,
    hyp: AlignmentsLike,
    lexicon: LexiconLike = None,
    *,
    level: str = "phone",
    htk_costs: bool = False,
) -> Errors:
    """Phone or word accuracy, silence left out.

    For phones with a lexicon, the reference is words in their first pronunciations.

    >>> score("demo/russian/test", "demo/transfer.ctm").accuracy > 55
    True
    """
    if level not in LEVELS:
        raise XlingualError(f"the level must be one of {', '.join(LEVELS)}, not {level!r}")
    words = level == "word"
    hypotheses = _labels(hyp, words)
    references = _references(ref, words or lexicon is not None, hypotheses)
    if lexicon is not None and not words:
        references = _pronounced(references, as_lexicon(lexicon))
    _check_utterances(references, hypotheses)
    plain = plain_words if words else without_silence
    _check_labels(references, hypotheses, plain, _WORDS_ADVICE if words else "if those are words, give --lexicon")
    return total_errors(references, hypotheses, HTK_COSTS if htk_costs else UNIT_COSTS, plain)


def _references(ref: AlignmentsLike | Corpus, words: bool, hypotheses: Labels) -> Labels:
    if isinstance(ref, Corpus):
        return _transcripts(ref, hypotheses)
    if isinstance(ref, Mapping):
        return _labels(ref, words)
    for name in ("text",) if words else ("phone_text", "text"):
        if (path := Path(ref) / name).is_file():
            return _labels(path, words)
    files = Path(ref).rglob("*") if Path(ref).is_dir() else []
    suffixes = {file.suffix.lower() for file in files}
    # Beside recordings, TextGrids and label files may as well be alignments of phones.
    if not suffixes.isdisjoint(SUFFIXES) and (words or suffixes.isdisjoint({".lab", ".rec", ".textgrid"})):
        return _transcripts(read_corpus(ref, Lexicon(spell=True) if words else None), hypotheses)
    return _labels(ref, words)


def _transcripts(corpus: Corpus, hypotheses: Labels) -> Labels:
    """By utterance; but where the hypothesis is of a whole recording, its utterances in turn."""
    found: Labels = {}
    for utterance in sorted(corpus.utterances, key=lambda utterance: utterance.start):
        if utterance.words is not None:
            whole = utterance.id not in hypotheses and utterance.recording in hypotheses
            found.setdefault(utterance.recording if whole else utterance.id, []).extend(utterance.words)
    return found


def _pronounced(references: Labels, lexicon: Lexicon) -> Labels:
    words = {key: lexicon.pronounce(tokens) for key, tokens in references.items()}
    if unknown := {word.spelling for each in words.values() for word in each if word.pronunciations is UNKNOWN}:
        logger.warning("words that the lexicon lacks are left out of the reference: %s", some(sorted(unknown)))
    return {key: first_pronunciations(each) for key, each in words.items()}


def _check_utterances(references: Labels, hypotheses: Labels) -> None:
    if references.keys().isdisjoint(hypotheses):
        sides = f"the reference has {some(references, 3)}; the hypothesis has {some(hypotheses, 3)}"
        raise XlingualError(f"the two share no utterance: {sides}")
    if missing := [key for key in references if key not in hypotheses]:
        logger.warning("%d utterances have no hypothesis, and count as deleted: %s", len(missing), some(missing))
    if extra := [key for key in hypotheses if key not in references]:
        logger.warning("%d hypotheses have no reference, and are left out: %s", len(extra), some(extra))


def _check_labels(
    references: Labels, hypotheses: Labels, plain: Callable[[Iterable[str]], list[str]], advice: str
) -> None:
    """Words against phones would give a figure all the same."""
    said, heard = Counter(plain(chain(*references.values()))), set(plain(set(chain(*hypotheses.values()))))
    unheard = [label for label, _ in said.most_common() if label not in heard]
    if heard and sum(said[label] for label in unheard) > _MOST * said.total():
        logger.warning("no hypothesis has the reference's %s; %s", some(unheard, 4), advice)


def _labels(given: AlignmentsLike, words: bool) -> Labels:
    """A file of one level does not say which it is, and is taken as it is."""
    if not words:
        return {key: list(alignment.tier("phone").labels) for key, alignment in as_alignments(given).items()}
    alignments = given if isinstance(given, Mapping) else read_alignments(given)
    return {key: list((a.tier("phone") if a.words is None else a.words).labels) for key, a in alignments.items()}


@command_line("score")
@click.option(
    "--ref",
    required=True,
    metavar="PATH",
    help="What was really said: a data folder, a CTM, an MLF, TextGrids, or lines of `id label label ...`.",
)
@click.option(
    "--hyp",
    required=True,
    metavar="PATH",
    help="What was recognised: a CTM, an MLF, TextGrids, or lines of `id label label ...`.",
)
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    default="phone",
    show_default=True,
    help="Whether to compare phones or words. Case and the punctuation around words do not count.",
)
@click.option(
    "--lexicon",
    metavar="FILE",
    help="A pronunciation dictionary, to compare recognised phones with a reference of words. Each word "
    "counts in its first pronunciation.",
)
@click.option(
    "--htk-costs",
    is_flag=True,
    help="Match the labels with the costs of HTK's HResults. Otherwise each kind of error costs 1, as in Kaldi.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the accuracy and the counts of errors as one JSON object.")
def command(as_json: bool, **arguments: Any) -> None:
    """Compare recognised phones or words with a reference.

    It prints the accuracy and the errors of each kind, with silence left out.

    \b
    Example, after `xlingual demo demo`:
      xlingual score --ref demo/russian/test --hyp demo/transfer.ctm
    """
    errors = score(**arguments)
    if as_json:
        rates = {"accuracy": errors.accuracy, "correct": errors.correct, "error_rate": errors.error_rate}
        click.echo(json.dumps(rates | asdict(errors)))
    else:
        click.echo(f"word errors {errors.error_rate:.2f}%, {errors}" if arguments["level"] == "word" else errors)
