"""How a spelling sounds: by an orthography profile, or by Epitran's rules for a language."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.files.reading import PathLike, rereading
from xlingual.formats.files.tables import delimiter_of, read_table, split_cells, table_lines
from xlingual.lang.orthography import Profile
from xlingual.lang.phones import canonical
from xlingual.lang.spelling import Grapheme, Orthography, visible

MAX_GRAPHEMES = 20_000
MAX_LETTERS = 100  # of one
_COLUMNS = {
    "grapheme": ("grapheme", "graphemes", "letter", "letters", "spelling", "orthography", "orth"),
    "ipa": ("ipa", "phones", "phone", "phonemes", "phoneme", "phon", "mapping", "pronunciation", "sound"),
}
_SILENT = "NULL"
_CODE = re.compile(r"[a-z]{3}(?:-[A-Z][a-z]{3}(?:-[\w-]+)?)?")


def read_orthography(given: PathLike) -> Orthography:
    """A profile's file, or one of Epitran's codes such as `spa-Latn`.

    >>> _ = Path("letters.tsv").write_text("Grapheme\\tIPA\\nch\\tx\\nx\\tk s\\n")
    >>> [grapheme.phones for grapheme in read_orthography("letters.tsv")("chx")]
    [('x',), ('k', 's')]
    """
    if _CODE.fullmatch(str(given)) and not Path(given).is_file():
        _epitran(str(given))
        return _Epitran(str(given))
    return read_profile(given)


@rereading()
def read_profile(path: PathLike) -> Profile:
    """Columns `Grapheme` and `IPA`, or the first two. Blanks part phones, and `NULL` or nothing is a silent letter."""
    if (table := read_table(path, list(_COLUMNS), _COLUMNS)) is not None:
        rows = [(number, [cells["grapheme"], cells["ipa"]]) for number, cells in table]
    else:
        rows = _without_header(path)
    if not 0 < len(rows) <= MAX_GRAPHEMES:
        raise FormatError(path, f"expected 1 to {MAX_GRAPHEMES} lines of letters and their phones, found {len(rows)}")
    phones: dict[str, list[str]] = {}
    for number, (grapheme, sounds) in rows:
        own = [] if sounds == _SILENT else visible(" ".join(sounds.split())).split()
        if len(grapheme.split()) != 1 or len(grapheme) > MAX_LETTERS:
            raise FormatError(path, f"expected letters and then their phones, found {grapheme[:40]!r}", number)
        if (earlier := phones.setdefault(canonical(grapheme), own)) != own:
            raise FormatError(path, f"{grapheme} is both {' '.join(earlier) or _SILENT} and {sounds}", number)
    return Profile(phones)


def _without_header(path: PathLike) -> list[tuple[int, list[str]]]:
    numbered = enumerate((line.strip(" ") for line in table_lines(path)), 1)
    lines = [(number, line) for number, line in numbered if line.strip("\t,;") and not line.startswith("# ")]
    delimiter = delimiter_of([line for _, line in lines], lambda cells: cells[0])
    rows = []
    for number, line in lines:
        cells = split_cells(line, delimiter) if delimiter and delimiter in line else line.split(maxsplit=1)
        if len(cells) < 2 or cells[0].lower() in _COLUMNS["grapheme"]:
            raise FormatError(path, f"expected the columns Grapheme and IPA, found {line[:60]!r}", number)
        rows.append((number, cells[:2]))
    return rows


@cache
def _epitran(code: str) -> Any:
    """Only languages whose rules come with it. For the others it would download a dictionary, or run a program."""
    if (package := find_spec("epitran")) is None or package.origin is None:
        raise XlingualError(f"{code} is no file, and codes of languages need Epitran: pip install 'xlingual[epitran]'")
    epitran = import_module("epitran")

    codes = {file.stem for file in Path(package.origin).parent.glob("data/map/*.csv")} - set(epitran.Epitran.special)
    if code not in codes:
        alike = some(sorted(other for other in codes if other[:3] == code[:3]))
        raise XlingualError(f"{code} is no file, and Epitran has no rules for it" + (alike and f"; it has {alike}"))
    return epitran.Epitran(code, tones=True)


@dataclass(frozen=True)
class _Epitran:
    code: str

    def __call__(self, word: str) -> Iterator[Grapheme]:
        rules = _epitran(self.code)
        unknown = set(unicodedata.normalize("NFD", word.lower())).difference(*rules.epi.g2p)
        for character in unicodedata.normalize("NFD", rules.transliterate(word)):
            yield Grapheme(character, left_over=character in unknown)
