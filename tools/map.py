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
from xlingual.mapping import N_BEST, NORMALISATIONS, UnitMap, best_links
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import LexiconLike, as_lexicon

ConfusionLike = PathLike | Confusion


@job
def map_units(
    confusions: ConfusionLike | Sequence[ConfusionLike],
    lexicon: LexiconLike = None,
    *,
    out: PathLike | None = None,
    n_best: int = N_BEST,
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


@command_line("map")
@click.option(
    "--confusion",
    "confusions",
    required=True,
    multiple=True,
    metavar="FILE",
    help="A table of counts from `confuse`. Repeat it for several, which are added up.",
)
@click.option(
    "--lexicon",
    metavar="FILE",
    help="The target's pronunciation dictionary. Each of its phones that the counts lack gets a stand-in, so "
    "that the model can say every word.",
)
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    help="The tab-separated mapping to write, which you may edit and `assemble` reads.",
)
@click.option(
    "--n-best",
    type=click.IntRange(1),
    metavar="N",
    help=f"How many source units to keep for each target unit.  [default: {N_BEST}]",
)
@click.option(
    "--normalise",
    type=click.Choice(NORMALISATIONS),
    default="sqrt",
    show_default=True,
    help="Raw counts favour source units that win everywhere, so divide them by the square root of the source "
    "unit's total (sqrt), by nothing (none), or by that total (column).",
)
def command(n_best: int | None, **arguments: Any) -> object:
    """Keep the best source units for each target unit.

    This is the second step of the published method, between `confuse` and `assemble`.

    \b
    Example, after that of `xlingual confuse`:
      xlingual map --confusion confusion.tsv --lexicon demo/russian/lexicon.txt \\
          --out mapping.tsv
    """
    mapping = map_units(n_best=n_best or N_BEST, **arguments)
    return f"mapped {len(mapping.by_target())} target units with {len(mapping.links)} links"
