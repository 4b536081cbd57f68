"""Our tables: tab-separated text with a header, under a line that gives the format and its version."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, first_bytes, read_text
from xlingual.formats.files.writing import new_file

VERSION = 1
HEADER_LINES = 20  # in which a header is looked for
Row = tuple[int, dict[str, str]]  # a line number, and cells by column

# A spreadsheet would run such a cell as a formula. An apostrophe in front keeps it text.
_FORMULA = re.compile(r"'*(?:=|[-+@].)")
_TITLE = re.compile(r"# xlingual ([\w ]+), version (\d{1,9})")


def write_table(path: PathLike, kind: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO(f"# xlingual {kind}, version {VERSION}\n")
    text.seek(0, io.SEEK_END)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([columns, *(map(_cell, row) for row in rows)])
    with new_file(path) as file:
        file.write(text.getvalue().encode())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)


def table_kind(path: PathLike) -> str | None:
    """What the title of one of our tables says that it is."""
    title = _TITLE.search(first_bytes(path, 80).decode(errors="replace"))
    return title[1] if title else None


def read_table(path: PathLike, required: Sequence[str]) -> list[Row] | None:
    """The rows under the header that has the `required` columns; None if there is no such header.

    Tabs, commas and semicolons all serve, as spreadsheets save them, and so does a title above the header.
    """
    lines = read_text(path).split("\n")
    for index, line in enumerate(lines[:HEADER_LINES]):
        if (title := _TITLE.search(line)) and int(title[2]) > VERSION:
            raise FormatError(path, f"version {title[2]} of this table needs a newer xlingual", index + 1)
        for delimiter in "\t,;":
            header = [name.strip(' "').lower().replace(" ", "_") for name in line.split(delimiter)]
            if set(required) <= set(header):
                return _rows(path, lines[index + 1 :], index + 1, header, delimiter)
    return None


def split_cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, strict=True), [])
    except csv.Error:  # a quote that was typed as a letter, as in X-SAMPA
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _rows(path: PathLike, lines: list[str], skipped: int, header: list[str], delimiter: str) -> list[Row]:
    rows = []
    for number, line in enumerate(lines, skipped + 1):
        if line.startswith("# "):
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
