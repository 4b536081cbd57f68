"""Pronouncing dictionaries of HTK, Kaldi, the Montreal Forced Aligner and CMUdict, through one reader."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.htk.names import quoted, split_names
from xlingual.formats.reading import PathLike, read_lines
from xlingual.formats.writing import write_lines
from xlingual.lexicon import Lexicon, Pronunciation

_DECIMAL = re.compile(r"\d*[.,]\d+(?:[eE][-+]?\d+)?|\d+\.|\d+[eE]-\d+")
_VARIANT = re.compile(r"(.+)\(\d+\)")
_HTK_ESCAPE = re.compile(r"""\\[0-3][0-7]{2}|(?:^|\s)\\['"]|(?:^|\s)"[^\s"]+"(?:\s|$)""")
_BRACKETS = ("//", "[]")


def read_lexicon(path: PathLike) -> Lexicon:
    """A line is a word, then optionally HTK's `[output]` and probabilities, then phones."""
    lines = [(number, line) for number, line in read_lines(path) if not line.startswith((";;;", "# "))]
    if not lines:
        raise FormatError(path, "the dictionary is empty")
    split = _splitter(path, [line for _, line in lines])
    rows = [(number, fields) for number, line in lines if (fields := split(line, number))]
    # A whole number is a probability only where every line has one: otherwise it is a phone, such as X-SAMPA's 1.
    weighted = all(len(fields) > 2 and (fields[1] == "1" or _DECIMAL.fullmatch(fields[1])) for _, fields in rows)
    return Lexicon.collect(_entry(fields, weighted, path, number) for number, fields in rows)


def _splitter(path: PathLike, lines: list[str]) -> Callable[[str, int], list[str]]:
    """Backslashes and quotes are letters in X-SAMPA, so they count as HTK's only in a file that shows its signs."""
    for delimiter in ";,\t":
        plain = delimiter == "\t" or Path(path).suffix.lower() != ".csv"
        if all(delimiter in line for line in lines) and (not plain or _is_table(lines, delimiter)):
            return lambda line, _: " ".join(next(csv.reader([line], delimiter=delimiter))).split()
    if any(_HTK_ESCAPE.search(line) for line in lines):
        return lambda line, number: [name for name, _ in split_names(line, path, number)]
    return lambda line, _: line.split()


def _is_table(lines: list[str], delimiter: str) -> bool:
    if delimiter == "\t":
        return any(re.search(r'\t"[^\t]* [^\t]*"(?:\t|$)', line) for line in lines)
    return all(" " not in line.split(delimiter)[0].strip() for line in lines)


def _entry(fields: list[str], weighted: bool, path: PathLike, line: int) -> tuple[str, Pronunciation]:
    word, *phones = fields
    if variant := _VARIANT.fullmatch(word):
        word = variant[1]
    if "#" in phones[1:-1] and phones[0].isupper() and phones[phones.index("#") + 1].islower():
        phones = phones[: phones.index("#")]  # CMUdict's comments
    if phones and phones[0][:1] + phones[0][-1:] == "[]" and (len(phones) > 1 or phones[0] == "[]"):
        phones = phones[1:]
        if not phones:
            return word, Pronunciation(())  # such as HTK's !ENTER
    probability = 1.0
    if phones and (weighted or _DECIMAL.fullmatch(phones[0])):
        probability, *phones = float(phones[0].replace(",", ".")), *phones[1:]
        while phones and _DECIMAL.fullmatch(phones[0]):  # MFA's silence probabilities
            phones = phones[1:]
    if not phones:
        raise FormatError(path, f"expected phones after the word {word!r}", line)
    if not 0 <= probability <= 1:
        raise FormatError(path, f"expected a probability from 0 to 1 for {word!r}, found {probability:g}", line)
    if phones[0][:1] + phones[-1][-1:] in _BRACKETS and len(" ".join(phones)) > 2:  # /k æ t/
        phones = " ".join(phones)[1:-1].split()
    return word, Pronunciation(tuple(phones), max(probability, 1e-10))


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
