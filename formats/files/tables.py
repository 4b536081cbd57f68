"""Delimited tables. Ours have tabs and a header, under a line that gives the format and its version."""

import codecs
import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from xlingual.errors import FormatError, some
from xlingual.formats.files import workbook
from xlingual.formats.files.reading import PathLike, first_bytes, read_text
from xlingual.formats.files.writing import new_file

VERSION = 1
_HEADER_LINES = 20  # in which a header is looked for
_CELL_LINES = 50  # that one quoted cell may span
Row = tuple[int, dict[str, str]]  # a line number, and cells by column

# A spreadsheet would run such a cell as a formula. An apostrophe in front keeps it text.
_FORMULA = re.compile(r"'*(?:=|[-+@].)")
_TITLE = re.compile(r"# xlingual ([\w ]+), version (\d{1,9})")

logger = logging.getLogger("xlingual")


def write_table(path: PathLike, kind: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_rows(path, chain([[f"# xlingual {kind}, version {VERSION}"], columns], rows), "\t")


def write_rows(path: PathLike, rows: Iterable[Sequence[object]], delimiter: str) -> None:
    with new_file(path) as file:
        writer = csv.writer(codecs.getwriter("utf-8")(file), delimiter=delimiter, lineterminator="\n")
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)


def table_kind(path: PathLike) -> str | None:
    """What the title of one of our tables says that it is."""
    title = _TITLE.search(first_bytes(path, 80).decode(errors="replace"))
    return title[1] if title else None


def table_lines(path: PathLike) -> list[str]:
    """The lines of a text file, or of the first sheet of a workbook."""
    return (first_of(read_sheets(path), path) or "").split("\n")


def read_sheets(path: PathLike) -> dict[str, str]:
    """Their texts, by title. The rows of a workbook are lines, as if they had been saved with tabs."""
    if Path(path).suffix.lower() != workbook.SUFFIX:
        return {"": read_text(path)}
    sheets = workbook.read_workbook(path)
    return {title: "\n".join("\t".join(map(_quoted, row)) for row in rows) for title, rows in sheets.items()}


def first_of[Content](sheets: Mapping[str, Content], path: PathLike) -> Content | None:
    titles = list(map(repr, sheets))
    if len(titles) > 1:
        logger.warning("%s: the sheet %s is read, and not %s", path, titles[0], some(titles[1:]))
    return next(iter(sheets.values()), None)


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if cell.startswith('"') else cell


def read_table(
    path: PathLike,
    required: Sequence[str],
    aliases: Mapping[str, Sequence[str]] | None = None,
    *,
    wrapped: bool = False,
    sheets: Mapping[str, str] | None = None,
) -> list[Row] | None:
    """The rows under the header that has the `required` columns; None if there is no such header.

    A title may stand above the header. `aliases` has the names that a column may go by, the best first. With
    `wrapped`, a cell in quotes may hold line ends. `sheets` saves reading a file that has been read.
    """

    def header(cells: list[str]) -> list[str]:
        names = [cell.strip('"').lower().replace(" ", "_") for cell in cells]
        best = {next((a for a in own if a in names), None): column for column, own in (aliases or {}).items()}
        return [best.get(name, name) for name in names]

    def fits(cells: list[str]) -> bool:
        return set(required) <= set(header(cells))

    def rows_of(text: str) -> list[Row] | None:
        for index, line in enumerate(match[0] for match in islice(re.finditer("(?m)^.*", text), _HEADER_LINES)):
            if (title := _TITLE.search(line)) and int(title[2]) > VERSION:
                raise FormatError(path, f"version {title[2]} of this table needs a newer xlingual", index + 1)
            if delimiter := "\t" if fits([line.strip()]) else delimiter_of([line], fits):  # it may have one column
                lines = text.split("\n")
                body = _unwrapped(lines, index, delimiter) if wrapped else enumerate(lines[index:], index + 1)
                return _rows(path, list(body), header(split_cells(line, delimiter)), delimiter)
        return None

    sheets = read_sheets(path) if sheets is None else sheets
    tables = {title: rows for title, text in sheets.items() if (rows := rows_of(text)) is not None}
    return first_of(tables, path)


def delimiter_of(lines: Sequence[str], fits: Callable[[list[str]], object]) -> str | None:
    """The first of tab, semicolon and comma that parts most of the lines into cells that fit."""
    for delimiter in "\t;,":
        fitting = sum(bool(fits(split_cells(line, delimiter))) for line in lines if delimiter in line)
        if 2 * fitting > len(lines):
            return delimiter
    return None


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """Without a `delimiter`, blanks part the cells."""
    cells = line.split(delimiter)
    if '"' in line:
        with suppress(csv.Error):  # a quote that was typed as a letter, as in X-SAMPA
            cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True, strict=True))
    return [cell.strip() for cell in cells]


def _unwrapped(lines: list[str], index: int, delimiter: str) -> Iterator[tuple[int, str]]:
    """The rows from `index` on, with their numbers. A quote that is left open before a tab is a letter."""
    while index < len(lines):
        count = 1
        if lines[index].count('"') % 2:
            reader = csv.reader(lines[index : index + _CELL_LINES], delimiter=delimiter, strict=True)
            with suppress(csv.Error):
                count = 1 if any("\t" in cell for cell in next(reader)) else reader.line_num
        yield index + 1, " ".join(lines[index : index + count])
        index += count


def _rows(path: PathLike, lines: list[tuple[int, str]], header: list[str], delimiter: str) -> list[Row]:
    """The first of the `lines` is the header's, which files that were joined repeat."""
    rows = []
    for number, line in lines:
        if line.startswith("# ") or line.lstrip("\ufeff").lower() == lines[0][1].lower():
            continue
        cells = split_cells(line, delimiter)
        if any(cells[len(header) :]):
            raise FormatError(path, f"expected at most {len(header)} cells, found {len(cells)}", number)
        if len(cells) == 1 and len(line.split()) > 1:  # a line typed with spaces
            cells = line.split(maxsplit=len(header) - 1)
        if any(cells) and [cell.lower() for cell in cells] != header:
            plain = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
            rows.append((number, dict.fromkeys(header, "") | dict(zip(header, plain, strict=False))))
    return rows
