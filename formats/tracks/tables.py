"""Tracks as plain tables, with or without a header, as scripts and spreadsheets save them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.tables import delimiter_of, split_cells
from xlingual.mpcca.tracks import Track

MAX_CHANNELS = 1000
Rows = dict[int, list[str]]  # cells, by line number

_LARGEST = 1e15  # its square must fit in a float32
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none", "--undefined--", "-", "?"}
_NUMBER = re.compile(r"[-+−]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_TIME = re.compile(r"(?:t|times?|timestamp|seconds|sec)(?:[ _(\[]+(m?s)(?:ec(?:onds)?)?[)\]]?)?", re.IGNORECASE)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #VALUE!
_TWO_NUMBERS = re.compile(r"\d +[-\d]")
_INDEX = ("", "frame", "index", "sample", "row")
_UTTERANCE = ("utterance", "utt", "utt_id", "utterance_id", "id", "file")


def parse_table(text: str, path: PathLike) -> dict[str, Track]:
    """The tracks of each utterance that a column names, or else one track under the empty name."""
    names, rows = _cells(text.splitlines(), path)
    first = next(iter(rows.values()))
    named = [column for column, name in enumerate(names or ()) if name.lower() in _UTTERANCE]
    worded = [c for c in range(len(first)) if _is_word(first[c]) and not any(_is_number(r[c]) for r in rows.values())]
    key = next(iter(named if names else worded[: 0 in worded]), None)
    if kept := [column for column in range(len(first)) if column != key and column not in worded]:
        table = numbers(rows if len(kept) == len(first) else {n: [r[c] for c in kept] for n, r in rows.items()}, path)
    else:
        raise FormatError(path, "expected columns of numbers, found none", min(rows))
    groups: dict[str, list[int]] = {}
    for index, cells in enumerate(rows.values()):
        if key is None or any(cells):
            groups.setdefault("" if key is None else cells[key], []).append(index)
    return {name: _track(table[group], names and [names[c] for c in kept], path) for name, group in groups.items()}


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    """A label, rather than a number that is missing or oddly written."""
    return cell.lower() not in _MISSING and not _is_number(cell) and cell[0].isalpha()


def _is_data(cells: list[str]) -> bool:
    counted = len(cells) > 2 and [c for c in cells if c] == list(map(str, range(len(cells) - (not cells[0]))))
    return not counted and sum(map(_is_number, cells)) >= max(sum(map(_is_word, cells)), 1)  # pandas numbers columns


def _cells(lines: list[str], path: PathLike) -> tuple[list[str] | None, Rows]:
    """The header, if there is one, and the rows of data, all of one length."""
    filled = {number: text for number, line in enumerate(lines, 1) if (text := line.lstrip("\ufeff")).strip(" ")}
    plain = [line for line in filled.values() if line[0] != "#" and line.strip("\t,; ")]
    middle = plain[len(plain) // 2 :][:1]  # clear of titles and footers
    delimiter = delimiter_of(middle, lambda cells: not any(map(_TWO_NUMBERS.search, cells)))
    rows = {number: split_cells(line, delimiter) for number, line in filled.items() if not _COMMENT.match(line)}
    start = next((n for n, cells in rows.items() if _is_data(cells) or _is_dropout(cells)), None)
    if start is None:
        raise FormatError(path, "expected an EST track or a table of numbers, found no row of numbers")
    above = [split_cells(line.lstrip("# "), delimiter) for number, line in filled.items() if number < start]
    rows = {number: cells for number, cells in rows.items() if number >= start and cells not in above and cells}
    while rows and not any(rows[last := next(reversed(rows))]):
        del rows[last]
    # A delimiter at the end of every line makes no column, unless the header names one there.
    width = Counter(map(len, rows.values())).most_common(1)[0][0] if rows else 0
    used = max((c + 1 for c in range(width) if any(any(cells[c : c + 1]) for cells in rows.values())), default=0)
    headers = (cells for cells in map(_trimmed, reversed(above)) if used <= len(set(cells)) == len(cells) <= width)
    names = next(headers, None)
    width = len(names) if names else used
    if not 0 < width <= MAX_CHANNELS:
        raise FormatError(path, f"expected from 1 to {MAX_CHANNELS} columns, found {width}", start)
    for number, cells in rows.items():
        if any(cells[width:]) or (len(cells) < width and any(cells)):
            raise FormatError(path, f"expected {width} cells, found {len(cells)}", number)
    return names, {number: cells[:width] if any(cells) else [""] * width for number, cells in rows.items()}


def _is_dropout(cells: list[str]) -> bool:
    return any(cells) and all(cell.lower() in _MISSING - {"-"} for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def numbers(rows: Rows, path: PathLike) -> Floats:
    """Missing values become NaN. Decimals follow a comma only in a table that has no point."""
    with suppress(ValueError):
        return np.array(list(rows.values()), float)
    point = "." if any("." in cell for cells in rows.values() for cell in cells) else ","
    return np.array([[_number(cell, point, path, line) for cell in cells] for line, cells in rows.items()])


def _number(cell: str, point: str, path: PathLike, line: int) -> float:
    try:
        return np.nan if cell.lower() in _MISSING else float(cell.replace(point, ".").replace("−", "-"))
    except ValueError:
        raise FormatError(path, f"expected a number, found {cell[:40]!r}", line) from None


def _track(table: Floats, names: list[str] | None, path: PathLike) -> Track:
    if names is None:
        return unlabelled_track(table, path)
    clocks = {column: match for column, name in enumerate(names) if (match := _TIME.fullmatch(name))}
    kept = [column for column, name in enumerate(names) if column not in clocks and name.lower() not in _INDEX]
    times = None
    for column, match in list(clocks.items())[:1]:
        table = table[~np.isnan(table).all(axis=1)]
        times = table[:, column] / (1000 if (match[1] or "").lower() == "ms" else 1)
    return checked_track(table[:, kept], [names[column] for column in kept], times, path)


def unlabelled_track(table: Floats, path: PathLike) -> Track:
    """A first column that rises in even steps is the time, or counts rows; noughts and ones after it mark breaks.

    That is how an EST track looks without its header, and no sensor moves so.
    """
    filled, times = table[~np.isnan(table).all(axis=1)], None
    clock = np.where(abs(filled[:, 0]) < _LARGEST, filled[:, 0], np.nan)
    steps = np.diff(clock)
    if table.shape[1] > 1 and len(steps) > 3 and steps.min() > 0 and np.ptp(steps) < 0.01 * steps.min() + 2e-6:
        times, table = (None if (steps == 1).all() else clock), filled[:, 1:]
        if times is not None and table.shape[1] > 1 and np.isin(table[:, 0], (0, 1)).all() and table[:, 0].any():
            table = np.where(table[:, :1] == 0, np.nan, table[:, 1:])
    return checked_track(table, Track.unnamed(table).channels, times, path)


def checked_track(values: Floats, names: Sequence[str], times: Floats | None, path: PathLike) -> Track:
    """Infinities are dropouts too. Channels that MOCHA-TIMIT marks as unused are left out."""
    used = [column for column, name in enumerate(names) if name.strip("*")]
    if not len(values) or not used:
        raise FormatError(path, f"expected a track, found {len(values)} rows of {len(used)} channels")
    if twice := [name for name, count in Counter(names[column] for column in used).items() if count > 1]:
        raise FormatError(path, f"two channels are called {twice[0]!r}")
    if times is not None:
        sound = abs(times) < _LARGEST
        if len(bad := np.flatnonzero(~sound | np.append(False, np.diff(np.where(sound, times, 0)) <= 0))):
            raise FormatError(path, f"expected times that rise, found {times[bad[0]]:g} in row {bad[0] + 1}")
    values = values[:, used]
    return Track(np.where(abs(values) < _LARGEST, values, np.nan), tuple(names[column] for column in used), times)
