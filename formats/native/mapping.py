"""`mapping.tsv`, maps that users write, and confusion matrices."""

import re
from collections.abc import Iterator

import numpy as np

from xlingual.confusion import WHOLE_PHONE, Confusion, Unit
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, read_lines, rereading, to_number
from xlingual.formats.files.tables import Row, read_table, write_table
from xlingual.mapping import COLUMNS, Link, UnitMap, row

FILE_NAME = "mapping.tsv"
MAX_CELLS = 1 << 27
_LARGEST = 1e15
_UNITS = COLUMNS[:5]


def write_mapping(path: PathLike, mapping: UnitMap) -> None:
    rounded = (
        link._replace(weight=float(f"{link.weight:.6g}"), frames=round(link.frames, 1)) for link in mapping.links
    )
    write_table(path, "mapping", COLUMNS, map(row, rounded))


@rereading()
def read_mapping(path: PathLike) -> UnitMap:
    """Our table, of which only `target` and `source_phone` are needed; or lines of `target source [source ...]`.

    >>> from pathlib import Path
    >>> _ = Path("map.txt").write_text("ts t s\\n")
    >>> [link.source.phone for link in read_mapping("map.txt").links]
    ['t', 's']
    """
    if (rows := read_table(path, ["target", "source_phone"])) is not None:
        links = _table_links(path, rows)
    else:
        links = [
            Link(Unit(target), Unit(source), 1.0) for target, *sources in _written_rows(path) for source in sources
        ]
    if not links:
        raise FormatError(path, "the mapping is empty")
    return UnitMap(tuple(links))


def _table_links(path: PathLike, rows: list[Row]) -> list[Link]:
    links, weighted = [], dict[Unit, bool]()
    for number, cells in rows:
        target, source = _units(path, number, cells)
        if weighted.setdefault(target, bool(cells.get("weight"))) != bool(cells.get("weight")):
            raise FormatError(path, f"expected a weight on every row of {target}, or on none", number)
        weight, frames = _amount(path, number, cells, "weight", 1.0), _amount(path, number, cells, "frames", 0.0)
        links.append(Link(target, source, weight, frames, cells.get("note", "")))
    return links


def _written_rows(path: PathLike) -> Iterator[list[str]]:
    """A target and its sources: from columns called `target` and `source`, or else from each whole line."""
    if (table := read_table(path, ["target", "source"])) is not None:
        lines = [(number, f"{cells['target']} {cells['source']}") for number, cells in table]
    else:
        lines = [(number, line) for number, line in read_lines(path) if not line.startswith("# ")]
    for number, line in lines:
        cells = [re.sub(r'^"(.+)"$', r"\1", cell) for cell in re.split(r"[\s,;]+", line) if cell]
        if len(cells) == 1:
            raise FormatError(path, f"expected a target phone and a source phone, found {line[:60]!r}", number)
        if cells and [cell.lower() for cell in cells] != ["target", "source"]:
            yield cells


def _units(path: PathLike, number: int, cells: dict[str, str]) -> tuple[Unit, Unit]:
    if not cells["target"] or not cells["source_phone"]:
        raise FormatError(path, "expected both a target and a source_phone", number)
    states = [_amount(path, number, cells, column, WHOLE_PHONE) for column in ("state", "source_state")]
    if any(state % 1 for state in states):
        raise FormatError(path, "expected whole numbers for the states", number)
    return Unit(cells["target"], int(states[0])), Unit(cells["source_phone"], int(states[1]), cells.get("source", ""))


def _amount(path: PathLike, number: int, cells: dict[str, str], column: str, default: float) -> float:
    value = to_number(cells[column], column, path, number) if cells.get(column) else default
    if not 0 <= value <= _LARGEST:
        raise FormatError(path, f"expected {column} to be from 0 to {_LARGEST:g}, found {value:g}", number)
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
    """A `confusion.tsv`. Its `counts` are frames, (target units, source units).

    >>> confusion = read_confusion("demo/transfer/confusion.tsv")
    >>> confusion.counts.shape == (len(confusion.targets), len(confusion.sources))
    True
    """
    rows = read_table(path, [*_UNITS, "frames"])
    if not rows:
        raise FormatError(path, f"expected a confusion table with the columns {', '.join(_UNITS)} and frames", 1)
    for number, cells in rows:
        if not (cells["state"] and cells["source_state"] and cells["frames"]):
            raise FormatError(path, "expected a number for each of state, source_state and frames", number)
    pairs = [_units(path, number, cells) for number, cells in rows]
    targets = {unit: i for i, unit in enumerate(sorted({target for target, _ in pairs}))}
    sources = {unit: i for i, unit in enumerate(sorted({s for _, s in pairs}, key=lambda u: (u.source, u)))}
    if len(targets) * len(sources) > MAX_CELLS:
        raise FormatError(path, f"the matrix has more than the limit of {MAX_CELLS} cells")
    counts = np.zeros((len(targets), len(sources)))
    for (target, source), (number, cells) in zip(pairs, rows, strict=True):
        counts[targets[target], sources[source]] += _amount(path, number, cells, "frames", 0.0)
    return Confusion(tuple(targets), tuple(sources), counts)
