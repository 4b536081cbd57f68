"""xlingual map"""

from collections.abc import Sequence
from typing import Any

import click

from xlingual.confusion import Confusion
from xlingual.errors import some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.native.mapping import read_confusion, write_mapping
from xlingual.lang.phones import is_silence
from xlingual.mapping import NORMALISATIONS, UnitMap, best_links
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import LexiconLike, as_lexicon

ConfusionLike = PathLike | Confusion


@job
def map_units(
    confusions: ConfusionLike | Sequence[ConfusionLike],
    lexicon: LexiconLike = None,
    *,
    out: PathLike | None = None,
    n_best: int = 3,
    normalise: str = "sqrt",
) -> UnitMap:
    """Add up the matrices, and keep the `n_best` source units of each target unit.

    Phones of the lexicon that were never seen get a stand-in.
    """
    if out:
        check_output(out, folder=False)
    listed = [confusions] if isinstance(confusions, str) or not isinstance(confusions, Sequence) else confusions
    total = sum((c if isinstance(c, Confusion) else read_confusion(c) for c in listed), Confusion.empty())
    phones = () if lexicon is None else as_lexicon(lexicon).phones
    mapping = best_links(total, n_best, normalise, [phone for phone in phones if not is_silence(phone)])
    tell_stand_ins(mapping)
    if out:
        write_mapping(out, mapping)
    return mapping


def tell_stand_ins(mapping: UnitMap) -> None:
    by_note: dict[str, list[str]] = {}
    for unit, note in mapping.stand_ins().items():
        by_note.setdefault(note, []).append(str(unit))
    for note, units in by_note.items():
        logger.warning("%s: %s", some(units, 30), note)


n_best = click.option(
    "--n-best", type=click.IntRange(1), help="Source units to keep for each target unit.  [default: 3]"
)
normalise = click.option(
    "--normalise",
    type=click.Choice(NORMALISATIONS),
    default="sqrt",
    show_default=True,
    help="Divide counts by the source unit's total, by its square root, or by nothing.",
)


@command_line("map")
@click.option("--confusion", "confusions", required=True, multiple=True, metavar="FILE", help="Several add up.")
@click.option("--lexicon", metavar="FILE", help="For phones that the speech did not have.")
@click.option("--out", required=True, metavar="FILE", help="The mapping to write.")
@n_best
@normalise
def command(n_best: int | None, **arguments: Any) -> object:
    """Keep the best source units for each target unit."""
    mapping = map_units(n_best=n_best or 3, **arguments)
    return f"mapped {len(mapping.by_target())} target units with {len(mapping.links)} links"
