"""xlingual score"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from xlingual.accuracy import HTK_COSTS, UNIT_COSTS, Errors, total_errors
from xlingual.errors import XlingualError, some
from xlingual.formats.lexicon import read_lexicon
from xlingual.lexicon import Lexicon, first_pronunciations
from xlingual.tools.inputs import AlignmentsLike, LexiconLike, as_alignments
from xlingual.tools.running import command_line, job, logger


@job
def score(ref: AlignmentsLike, hyp: AlignmentsLike, lexicon: LexiconLike = None, *, htk_costs: bool = False) -> Errors:
    """Phone accuracy, silence left out. With a lexicon, the reference is words in their first pronunciations."""
    if not isinstance(ref, Mapping):
        names = ("text",) if lexicon else ("phone_text", "text")
        ref = next((path for name in names if (path := Path(ref) / name).is_file()), ref)
    references, hypotheses = _labels(ref), _labels(hyp)
    if lexicon is not None:
        pronounce = (lexicon if isinstance(lexicon, Lexicon) else read_lexicon(lexicon)).pronounce
        references = {key: first_pronunciations(pronounce(words)) for key, words in references.items()}
    if references.keys().isdisjoint(hypotheses):
        sides = f"the reference has {some(references, 3)}; the hypothesis has {some(hypotheses, 3)}"
        raise XlingualError(f"the two share no utterance: {sides}")
    if missing := [key for key in references if key not in hypotheses]:
        logger.warning("%d utterances have no hypothesis, and count as deleted: %s", len(missing), some(missing))
    if extra := [key for key in hypotheses if key not in references]:
        logger.warning("%d hypotheses have no reference, and are left out: %s", len(extra), some(extra))
    return total_errors(references, hypotheses, HTK_COSTS if htk_costs else UNIT_COSTS)


def _labels(alignments: AlignmentsLike) -> dict[str, list[str]]:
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
