"""xlingual score"""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import click

from xlingual.errors import XlingualError, some
from xlingual.lang.accuracy import HTK_COSTS, UNIT_COSTS, Errors, total_errors
from xlingual.lang.lexicon import UNKNOWN, Lexicon, first_pronunciations
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import AlignmentsLike, LexiconLike, as_alignments, as_lexicon

Labels = dict[str, list[str]]
_MOST = 0.7  # of the reference's labels


@job
def score(ref: AlignmentsLike, hyp: AlignmentsLike, lexicon: LexiconLike = None, *, htk_costs: bool = False) -> Errors:
    """Phone accuracy, silence left out. With a lexicon, the reference is words in their first pronunciations."""
    if not isinstance(ref, Mapping):
        names = ("text",) if lexicon else ("phone_text", "text")
        ref = next((path for name in names if (path := Path(ref) / name).is_file()), ref)
    references, hypotheses = _labels(ref), _labels(hyp)
    if lexicon is not None:
        references = _pronounced(references, as_lexicon(lexicon))
    _check_utterances(references, hypotheses)
    _check_labels(references, hypotheses)
    return total_errors(references, hypotheses, HTK_COSTS if htk_costs else UNIT_COSTS)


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


def _check_labels(references: Labels, hypotheses: Labels) -> None:
    """Words against phones would give a figure all the same."""
    said, heard = Counter(chain(*references.values())), set(chain(*hypotheses.values()))
    unheard = [label for label, _ in said.most_common() if label not in heard]
    if heard and sum(said[label] for label in unheard) > _MOST * said.total():
        logger.warning("no hypothesis has the reference's %s; if those are words, give --lexicon", some(unheard, 4))


def _labels(alignments: AlignmentsLike) -> Labels:
    return {key: list(alignment.tier("phone").labels) for key, alignment in as_alignments(alignments).items()}


@command_line("score")
@click.option("--ref", required=True, metavar="PATH", help="An MLF, a CTM, lines of `id phone ...`, or a data folder.")
@click.option("--hyp", required=True, metavar="PATH", help="What was recognised, in any of the same forms.")
@click.option("--lexicon", metavar="FILE", help="Pronunciations, if the reference is words.")
@click.option("--htk-costs", is_flag=True, help="Align with the costs of HResults, not with unit costs.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool, **arguments: Any) -> None:
    """Compare recognised phones with a reference."""
    errors = score(**arguments)
    click.echo(
        json.dumps({"accuracy": errors.accuracy, "correct": errors.correct, **asdict(errors)}) if as_json else errors
    )
