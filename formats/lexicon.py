"""Pronouncing dictionaries of HTK, Kaldi, the Montreal Forced Aligner and CMUdict, through one reader."""

import re
from collections.abc import Callable
from itertools import dropwhile
from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.htk.names import quoted, split_names
from xlingual.formats.reading import PathLike, read_lines
from xlingual.formats.tables import HEADER_LINES, read_table, split_cells
from xlingual.formats.writing import write_lines
from xlingual.lexicon import Lexicon, Pronunciation

_DECIMAL = re.compile(r"\d*[.,]\d+(?:[eE][-+]?\d+)?|\d+\.|\d+[eE]-\d+")
_VARIANT = re.compile(r"(.+)\(\d+\)")
_HTK_ESCAPE = re.compile(r"""\\[0-3][0-7]{2}|(?:^|\s)\\['"]|(?:^|\s)"(?:[^\s"\\]|\\.)+"(?:\s|$)""")
_QUOTED_CELL = re.compile(r'\t"[^\t]* [^\t]*"(?:\t|$)')
_MFA_COLUMNS = re.compile(r"\t([01](?:\.\d+)?)\t(?:\d+(?:\.\d+)?\t){3}")  # a probability, and three for silence
_BRACKETS = ("//", "[]")
_PHONE_COLUMNS = ("pronunciation", "phones", "phonemes", "transcription", "ipa")
Splitter = Callable[[str, int], list[str]]


def read_lexicon(path: PathLike) -> Lexicon:
    """A line is a word, then optionally HTK's `[output]` and probabilities, then phones.

    Or the file is a table, whose header has `word` and one of `_PHONE_COLUMNS` among any other columns.
    """
    lines = [(number, line) for number, line in read_lines(path) if not line.startswith((";;;", "# "))]
    rows = _table_rows(path, lines)
    if rows is None:
        split = _splitter(path, [line for _, line in lines])
        rows = [(number, fields) for number, line in lines if (fields := split(line, number))]
    if not rows:
        raise FormatError(path, "the dictionary is empty")
    # A whole number is a probability only where every line has one: otherwise it is a phone, such as X-SAMPA's 1.
    weighted = all(len(fields) > 2 and _is_probability(fields[1]) for _, fields in rows)
    return Lexicon.collect(_entry(fields, weighted, path, number) for number, fields in rows)


def _table_rows(path: PathLike, lines: list[tuple[int, str]]) -> list[tuple[int, list[str]]] | None:
    headers = ({cell.strip(' "') for cell in re.split("[\t,;]", line.lower())} for _, line in lines[:HEADER_LINES])
    column = next((name for cells in headers if "word" in cells for name in _PHONE_COLUMNS if name in cells), None)
    if column is None or (table := read_table(path, ["word", column])) is None:
        return None
    for number, cells in table:
        if len(cells["word"].split()) != 1:
            raise FormatError(path, f"expected one word in the column `word`, found {cells['word'][:60]!r}", number)
    return [(number, [cells["word"], *cells[column].split()]) for number, cells in table]


def _splitter(path: PathLike, lines: list[str]) -> Splitter:
    """Backslashes and quotes are letters in X-SAMPA, so they count as HTK's only in a file that shows its signs."""
    if delimiter := _spreadsheet_delimiter(path, lines):
        return lambda line, _: " ".join(split_cells(line, delimiter)).split()
    if any(_HTK_ESCAPE.search(line) for line in lines):
        return lambda line, number: [name for name, _ in split_names(line, path, number) if name]
    return lambda line, _: _MFA_COLUMNS.sub(_probability_alone, line).split()


def _probability_alone(columns: re.Match[str]) -> str:
    return f" {float(columns[1]):f} "


def _spreadsheet_delimiter(path: PathLike, lines: list[str]) -> str | None:
    if all("\t" in line for line in lines) and any(map(_QUOTED_CELL.search, lines)):
        return "\t"
    is_csv = Path(path).suffix.lower() == ".csv"
    for delimiter in ";,":
        if all(delimiter in line and (is_csv or len(line.split(delimiter)[0].split()) <= 1) for line in lines):
            return delimiter
    return None


def _is_probability(field: str) -> bool:
    return field == "1" or _DECIMAL.fullmatch(field) is not None


def _entry(fields: list[str], weighted: bool, path: PathLike, line: int) -> tuple[str, Pronunciation]:
    word, phones = fields[0], _without_comment(fields[1:])
    if variant := _VARIANT.fullmatch(word):
        word = variant[1]
    if phones == ["[]"]:
        return word, Pronunciation(())  # such as HTK's !ENTER
    if len(phones) > 1 and phones[0][0] + phones[0][-1] == "[]":
        phones = phones[1:]
    probability = 1.0
    if phones and (weighted or _DECIMAL.fullmatch(phones[0])):
        probability = float(phones[0].replace(",", "."))
        phones = list(dropwhile(_DECIMAL.fullmatch, phones[1:]))
    if (spoken := " ".join(phones))[:1] + spoken[-1:] in _BRACKETS and len(spoken) > 2:  # /k æ t/
        phones = spoken[1:-1].split()
    if not phones:
        raise FormatError(path, f"expected phones after the word {word!r}", line)
    if not 0 <= probability <= 1:
        raise FormatError(path, f"expected a probability from 0 to 1 for {word!r}, found {probability:g}", line)
    return word, Pronunciation(tuple(phones), max(probability, 1e-10))


def _without_comment(phones: list[str]) -> list[str]:
    """CMUdict's, as in `AO1 L B AO0 R G # place, danish`. Elsewhere `#` may be a phone."""
    commented = "#" in phones[1:-1] and phones[0].isupper() and phones[phones.index("#") + 1].islower()
    return phones[: phones.index("#")] if commented else phones


def write_htk_dictionary(path: PathLike, lexicon: Lexicon) -> None:
    """Sorted as HDMan wants. Every line has a probability, or HTK would take a phone like `2:` for one."""
    write_lines(
        path,
        (
            " ".join([quoted(word), f"{max(way.probability, 1e-6):.6f}", *map(quoted, way.phones)])
            for word in sorted(lexicon.entries, key=str.encode)
            for way in lexicon.entries[word]
        ),
    )


def write_kaldi_lexicon(path: PathLike, lexicon: Lexicon) -> None:
    write_lines(path, (" ".join([word, *way.phones]) for word, ways in lexicon.entries.items() for way in ways))
