"""Pronouncing dictionaries of HTK, Kaldi, the Montreal Forced Aligner and CMUdict, through one reader."""

import logging
import re
from collections.abc import Container, Iterable, Iterator
from functools import cache
from itertools import dropwhile
from operator import itemgetter
from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.tables import delimiter_of, first_of, read_sheets, read_table, split_cells
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.names import quoted, split_names
from xlingual.formats.lexicon_columns import Columns
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.spelling import visible

_DECIMAL = re.compile(r"\d*[.,]\d+(?:[eE][-+]?\d+)?|\d+\.|\d+[eE]-\d+")
_VARIANT = re.compile(r"(.+)\(\d+\)")
_HTK_ESCAPE = re.compile(r"""\\[0-3][0-7]{2}|(?:^|\s)\\['"]|(?:^|\s)"(?:[^\s"\\]|\\.)+"(?:\s|$)""")
_QUOTED_CELL = re.compile(r'\t"[^\t]* [^\t]*"(?:\t|$)')
_NUMBER = re.compile(rf"\d+|{_DECIMAL.pattern}")
_COMMENT = re.compile(r" (?:#|;|//) ?[^\W\d_]{4}.*")  # before a word; before anything shorter it may be a phone
_BRACKETED = re.compile(r"/([^/]+)/(?: [^/]*)?|\[(.+)]")
_COLUMNS = {
    "word": ("word", "headword", "lexeme", "orthography", "spelling", "form", "lemma", "entry"),
    "phones": ("pronunciation", "phones", "phonemes", "ipa", "transcription", "phonetic", "phonemic"),
}
_PHONE_LENGTH = 3.5  # characters, that a column of single phones stays below on average
_LARGE = 100_000  # characters, below which a dict of entries is quick to make and quicker to use
Lines = list[tuple[int, str]]
Rows = list[tuple[int, list[str]]]

logger = logging.getLogger("xlingual")


def read_lexicon(path: PathLike) -> Lexicon:
    """A line is a word, then optionally HTK's `[output]` and probabilities, then phones.

    Where tabs, commas or semicolons make columns, those after the phones are ignored. Under a header that names the
    words and the phones, the columns may come in any order.

    >>> _ = Path("lexicon.txt").write_text("read 0.6 r iy d\\nread 0.4 r eh d\\n")
    >>> read_lexicon("lexicon.txt").entries["read"][1]
    Pronunciation(phones=('r', 'eh', 'd'), probability=0.4)
    """
    sheets = read_sheets(path)
    if (table := read_table(path, list(_COLUMNS), _COLUMNS, sheets=sheets)) is not None:
        rows = [(number, [_one_word(row["word"], path, number), *row["phones"].split()]) for number, row in table]
    else:
        text = first_of(sheets, path) or ""
        if len(text) > _LARGE and (packed := _packed(path, text)):
            return packed
        rows = _plain_rows(path, enumerate(text.split("\n"), 1))
    return Lexicon.collect(_entries(path, rows))


def _packed(path: PathLike, text: str) -> Lexicon | None:
    """Only the lines that stand for the others are read in full. None if that would not give the same."""
    has_escapes = ("\\" in text or '"' in text) and _HTK_ESCAPE.search(text.replace("\ufeff", ""))
    if has_escapes or '\t"' in text:
        return None
    columns = Columns(text)
    rows = _plain_rows(path, columns.samples)
    entries = columns.entries(zip((number for number, _ in rows), _entries(path, rows), strict=True))
    return None if entries is None else Lexicon(entries)


def _entries(path: PathLike, rows: Rows) -> Iterator[tuple[str, Pronunciation]]:
    if not rows:
        raise FormatError(path, "the dictionary is empty")
    # A whole number is a probability only where every line has one: otherwise it is a phone, such as X-SAMPA's 1.
    weighted = all(len(fields) > 2 and _is_probability(fields[1]) for _, fields in rows)
    return (_entry(fields, weighted, path, number) for number, fields in rows)


def _one_word(cell: str, path: PathLike, line: int) -> str:
    if len(cell.split()) != 1:
        raise FormatError(path, f"expected one word in the column of words, found {cell[:60]!r}", line)
    return cell


def _plain_rows(path: PathLike, given: Iterable[tuple[int, str]]) -> Rows:
    """Backslashes and quotes are letters in X-SAMPA, so they count as HTK's only in a file that shows its signs."""
    trimmed = ((number, line.strip().lstrip("\ufeff")) for number, line in given)
    lines = [(number, line) for number, line in trimmed if line and not line.startswith((";;;", "# "))]
    texts = [line for _, line in lines]
    if delimiter := _spreadsheet_delimiter(path, texts):
        cells = [(number, split_cells(line, delimiter)) for number, line in lines]
    else:
        cells = [(number, [cell.strip() for cell in line.split("\t")]) for number, line in lines]
    entries = _without_other_columns(path, [(number, row) for number, row in cells if any(row)])
    if not delimiter and any(map(_HTK_ESCAPE.search, texts)):
        return [(number, [name for name, _ in split_names(line, path, number) if name]) for number, line in entries]
    return [(number, line.split()) for number, line in entries]


def _without_other_columns(path: PathLike, rows: Rows) -> Lines:
    """Each row as a line of its word, any output and probability, and its phones."""
    tails = [_from_phones_on(row) for _, row in rows if len(row) > 1]
    if _is_a_phone_a_cell(tails):
        return [(number, " ".join(row)) for number, row in rows]
    if len(tails) == len(rows) and _is_header(tails):
        logger.warning("%s: its first line is taken for a header: %s", path, ", ".join(rows[0][1]))
        rows = rows[1:]
    further = any(len(tail) > 1 for tail in tails)
    lines = []
    for number, row in rows:
        if len(row) == 1:
            lines.append((number, row[0]))
            continue
        if not all(map(_precedes_phones, row[0].split()[1:])) and not _HTK_ESCAPE.search(row[0]):
            _one_word(row[0], path, number)
        if not row[0] or (further and not row[1]):
            raise FormatError(path, f"expected a word and then its phones, found {', '.join(row)[:60]!r}", number)
        filled = [cell for cell in row if cell]
        tail = _from_phones_on(row)
        before = filled[1 : len(filled) - len(tail)]
        if len(before) == 4 and all(map(_NUMBER.fullmatch, before)):  # MFA's probability, and three for silence
            before = [f"{float(before[0].replace(',', '.')):f}"]
        lines.append((number, " ".join([row[0], *before, *tail[:1]])))
    return lines


def _precedes_phones(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or (cell[0] + cell[-1] == "[]" and " " not in cell)


def _from_phones_on(row: list[str]) -> list[str]:
    """The filled cells from the pronunciation on."""
    filled = [cell for cell in row[1:] if cell]
    return list(dropwhile(_precedes_phones, filled)) or filled[-1:]


def _is_a_phone_a_cell(tails: list[list[str]]) -> bool:
    """Whether the delimiter also parts the phones, so that it makes no columns."""
    cells = [cell for tail in tails for cell in tail]
    later = [cell for tail in tails for cell in tail[1:]]
    if not later or any(" " in cell for cell in cells):
        return False
    return all(sum(map(len, part)) < _PHONE_LENGTH * len(part) for part in (later, [tail[0] for tail in tails if tail]))


def _is_header(tails: list[list[str]]) -> bool:
    """A title in any language: one capitalised word, above phones that have blanks between them."""
    first = "".join(tails[0][:1]) if tails else ""
    return first.isalpha() and first.istitle() and len(first) > 4 and any(" " in tail[0] for tail in tails if tail)


def _spreadsheet_delimiter(path: PathLike, lines: list[str]) -> str | None:
    is_workbook = Path(path).suffix.lower() == ".xlsx"
    if is_workbook or (all("\t" in line for line in lines) and any(map(_QUOTED_CELL.search, lines))):
        return "\t"
    is_csv = Path(path).suffix.lower() == ".csv"
    delimiter = delimiter_of(lines, lambda cells: is_csv or len(cells[0].split()) <= 1)
    return delimiter if delimiter and delimiter != "\t" and all(delimiter in line for line in lines) else None


def _is_probability(field: str) -> bool:
    return field == "1" or _DECIMAL.fullmatch(field) is not None


def _entry(fields: list[str], weighted: bool, path: PathLike, line: int) -> tuple[str, Pronunciation]:
    word = fields[0]
    phones = _without_comment([phone for phone in map(visible, fields[1:]) if phone])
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
    if bracketed := _BRACKETED.fullmatch(" ".join(phones)):  # /k æ t/
        phones = (bracketed[1] or bracketed[2]).split()
    if not phones:
        raise FormatError(path, f"expected phones after the word {word!r}", line)
    if not 0 <= probability <= 1:
        raise FormatError(path, f"expected a probability from 0 to 1 for {word!r}, found {probability:g}", line)
    return word, Pronunciation(tuple(phones), max(probability, 1e-10))


def _without_comment(phones: list[str]) -> list[str]:
    """As CMUdict's `AO1 L B AO0 R G # place, danish`. Elsewhere `#` may be a phone."""
    if "#" in phones[1:-1] and phones[0].isupper() and phones[phones.index("#") + 1].islower():
        return phones[: phones.index("#")]
    comment = _COMMENT.search(" ".join(phones))
    return phones[: -len(comment[0].split())] if comment else phones


def write_htk_dictionary(path: PathLike, lexicon: Lexicon, unprinted: Container[str] = ()) -> None:
    """Sorted as HDMan wants. HVite leaves the `unprinted` words out of its results."""

    def lines(word: str, ways: Iterable[Pronunciation]) -> Iterator[str]:
        head = f"{quoted(word)} []" if word in unprinted else quoted(word)
        for way in ways:
            # Every line has a probability, or HTK would take a phone like `2:` for one.
            yield " ".join([head, f"{max(way.probability, 1e-6):.6f}", *map(phone_name, way.phones)])

    phone_name = cache(quoted)
    entries = sorted(lexicon.entries.items(), key=itemgetter(0))  # code points sort as their UTF-8 does
    write_lines(path, (line for word, ways in entries for line in lines(word, ways)))


def write_kaldi_lexicon(path: PathLike, lexicon: Lexicon) -> None:
    write_lines(path, (" ".join([word, *way.phones]) for word, ways in lexicon.entries.items() for way in ways))
