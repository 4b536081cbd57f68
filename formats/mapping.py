"""`mapping.tsv`, maps written by hand, and confusion matrices."""

import re

import numpy as np

from xlingual.confusion import Confusion, Unit
from xlingual.errors import FormatError
from xlingual.formats.reading import PathLike, read_lines, to_number
from xlingual.formats.tables import read_table, write_table
from xlingual.mapping import COLUMNS, Link, UnitMap, row

FILE_NAME = "mapping.tsv"
MAX_CELLS = 1 << 27
_UNITS = COLUMNS[:5]


def write_mapping(path: PathLike, mapping: UnitMap) -> None:
    rounded = (
        link._replace(weight=float(f"{link.weight:.6g}"), frames=round(link.frames, 1)) for link in mapping.links
    )
    write_table(path, "mapping", COLUMNS, map(row, rounded))


def read_mapping(path: PathLike) -> UnitMap:
    """Our table, of which only `target` and `source_phone` are needed; or lines of `target source [source ...]`."""
    rows = read_table(path, ["target", "source_phone"])
    if rows is None:
        links = [link for number, line in read_lines(path) for link in _written_links(path, number, line)]
    else:
        links = [
            Link(
                *_units(path, number, cells),
                _amount(path, number, cells, "weight", 1.0),
                _amount(path, number, cells, "frames", 0.0),
                cells.get("note", ""),
            )
            for number, cells in rows
        ]
    if not links:
        raise FormatError(path, "the mapping is empty")
    return UnitMap(tuple(links))


def _written_links(path: PathLike, number: int, line: str) -> list[Link]:
    cells = [re.sub(r'^"(.+)"$', r"\1", cell) for cell in re.split(r"[\s,;]+", line) if cell]
    if not cells or line.startswith("# ") or [cell.lower() for cell in cells] == ["target", "source"]:
        return []
    if len(cells) < 2:
        raise FormatError(path, f"expected a target phone and a source phone, found {line[:60]!r}", number)
    return [Link(Unit(cells[0]), Unit(source), 1.0) for source in cells[1:]]


def _units(path: PathLike, number: int, cells: dict[str, str]) -> tuple[Unit, Unit]:
    if not cells["target"] or not cells["source_phone"]:
        raise FormatError(path, "expected both a target and a source_phone", number)
    states = [_amount(path, number, cells, column, 0.0) for column in ("state", "source_state")]
    if not all(state.is_integer() for state in states):
        raise FormatError(path, "expected whole numbers for the states", number)
    return Unit(cells["target"], int(states[0])), Unit(cells["source_phone"], int(states[1]), cells.get("source", ""))


def _amount(path: PathLike, number: int, cells: dict[str, str], column: str, default: float) -> float:
    value = to_number(cells[column], column, path, number) if cells.get(column) else default
    if value < 0:
        raise FormatError(path, f"expected {column} to be 0 or more, found {value:g}", number)
    return value


def write_confusion(path: PathLike, confusion: Confusion) -> None:
    """A row for each cell that is not zero, and one for each target unit that has no other."""
    listed = confusion.counts > 0
    listed[~listed.any(axis=1), :1] = True
    links = (
        Link(confusion.targets[t], confusion.sources[s], 0.0, confusion.counts[t, s]) for t, s in np.argwhere(listed)
    )
    write_table(path, "confusion", [*_UNITS, "frames"], ((*row(link)[:5], float(link.frames)) for link in links))


def read_confusion(path: PathLike) -> Confusion:
    rows = read_table(path, [*_UNITS, "frames"])
    if not rows:
        raise FormatError(path, f"expected a confusion table with the columns {', '.join(_UNITS)} and frames", 1)
    pairs = [_units(path, number, cells) for number, cells in rows]
    targets = {unit: i for i, unit in enumerate(sorted({target for target, _ in pairs}))}
    sources = {unit: i for i, unit in enumerate(sorted({s for _, s in pairs}, key=lambda u: (u.source, u)))}
    if len(targets) * len(sources) > MAX_CELLS:
        raise FormatError(path, f"the matrix has more than the limit of {MAX_CELLS} cells")
    counts = np.zeros((len(targets), len(sources)))
    for (target, source), (number, cells) in zip(pairs, rows, strict=True):
        counts[targets[target], sources[source]] += _amount(path, number, cells, "frames", 0.0)
    return Confusion(tuple(targets), tuple(sources), counts)
