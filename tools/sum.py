"""xlingual sum"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import click

from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.native.statistics import Gathered, read_statistics, write_statistics
from xlingual.tools.common.running import command_line, job


@job
def sum_statistics(parts: Iterable[PathLike | Gathered], *, out: PathLike | None = None) -> Gathered:
    """Add up statistics of one model, reading one file at a time. No speech may count twice."""
    if out:
        check_output(out, folder=False)
    total: Gathered | None = None
    for place, part in enumerate(parts, 1):
        name, more = (f"part {place}", deepcopy(part)) if isinstance(part, Gathered) else (part, read_statistics(part))
        if total is not None:
            _check_addable(total, more, name)
            added = total.statistics.__iadd__(more.statistics)
            adapted = total.adapted and more.adapted and total.adapted.__iadd__(more.adapted)
            more = Gathered(added, total.model, total.shards + more.shards, total.skipped | more.skipped, adapted)
        total = more
    if total is None:
        raise XlingualError("give at least one file of statistics")
    if out:
        write_statistics(out, total)
    return total


def _check_addable(total: Gathered, more: Gathered, name: object) -> None:
    if (more.model, more.shapes) != (total.model, total.shapes):
        raise XlingualError(f"{name} was gathered with another model than the statistics before it")
    for shard in more.shards:
        if any(s.corpus == shard.corpus and (s == shard or s.total != shard.total) for s in total.shards):
            raise XlingualError(f"{name} holds shard {shard.number}/{shard.total}, whose speech would count twice")


@command_line("sum")
@click.argument("parts", nargs=-1, required=True, metavar="STATISTICS...")
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    help="The file to write the summed statistics to, which `estimate` or another `sum` reads.",
)
def command(**arguments: Any) -> object:
    """Add up the statistics of shards.

    STATISTICS are files that `accumulate` or `sum` wrote with one model. A shard that would count twice is refused.

    \b
    Example, after that of `xlingual accumulate`:
      xlingual sum 1.acc 2.acc --out all.acc
    """
    return sum_statistics(**arguments)
