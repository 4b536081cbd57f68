"""What phones sound like, as far as their names tell: IPA, X-SAMPA or ARPAbet, through panphon."""

import csv
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.lang.phones import is_speech

# panphon's features, and how much a difference in each one counts.
_WEIGHTS = {
    "syl": 1.0, "son": 1.0, "cons": 1.0, "cont": 0.6, "delrel": 0.3, "lat": 0.3, "nas": 0.6, "strid": 0.4,
    "voi": 0.4, "sg": 0.15, "cg": 0.15, "ant": 0.3, "cor": 0.3, "distr": 0.15, "lab": 0.3, "hi": 0.4, "lo": 0.4,
    "back": 0.4, "round": 0.3, "velaric": 0.3, "tense": 0.15, "long": 0.1,
}  # fmt: skip
FEATURE_NAMES = tuple(_WEIGHTS)
_SYLLABIC, _CONSONANTAL, _CONTINUANT = map(FEATURE_NAMES.index, ("syl", "cons", "cont"))
_SIGNS = {"+": 1, "0": 0, "-": -1}
_READABLE = 0.7  # of an inventory, for its names to count as an alphabet rather than as private codes

_MARKS = re.compile("[\u02b0-\u036f\u1d2c-\u1d6a\u1d9b-\u1dff\u207f]")
_TONE = re.compile(r"(?<=[^0-9])[0-9¹²³⁴⁵]+$")
_ARPABET = dict(
    pair.split(":")
    for pair in "aa:ɑ ae:æ ah:ʌ ao:ɔ aw:aʊ ax:ə axr:ɚ ay:aɪ eh:ɛ er:ɚ ey:eɪ ih:ɪ ix:ɨ iy:i ow:oʊ oy:ɔɪ uh:ʊ uw:u "
    "ux:ʉ b:b ch:tʃ d:d dh:ð dx:ɾ el:l̩ em:m̩ en:n̩ f:f g:ɡ hh:h hv:ɦ jh:dʒ k:k l:l m:m n:n ng:ŋ nx:ɾ̃ p:p q:ʔ r:ɹ "
    "s:s sh:ʃ t:t th:θ v:v w:w wh:ʍ y:j z:z zh:ʒ".split()
)
# Spellings that people use for what panphon spells otherwise, and marks of stress and tone, which it lacks.
_RESPELLED = str.maketrans(
    {"g": "ɡ", ":": "ː", "ɚ": "ə˞", "ɝ": "ɜ˞", "ʦ": "ts", "ʧ": "tʃ", "ʣ": "dz", "ʤ": "dʒ", "ᵻ": "ɨ", "'": "ʼ", "’": "ʼ"}
    | dict.fromkeys("ˈˌˑ˥˦˧˨˩\u0361\u035c\u0301\u0300\u0302\u030c\u0304\u032f")
)


def phonological_features(phones: Iterable[str], spellings: Mapping[str, str] | None = None) -> dict[str, Floats]:
    """A vector over FEATURE_NAMES (+1, 0 or -1) for each phone that can be read. A diphthong gets the mean.

    The alphabet is decided from the whole inventory, since private names can look like any; for those the
    result is empty. `spellings` gives phones other names to read, such as their IPA.
    """
    names = {phone: (spellings or {}).get(phone) or phone for phone in phones if is_speech(phone)}
    # What the user calls IPA is IPA, whatever else it could be.
    is_given = bool(names) and all(phone in (spellings or ()) for phone in names)
    to_ipa = str if is_given else _alphabet(list(names.values()))
    if to_ipa is None:
        return {}
    written = {phone: _segments(to_ipa(name)) for phone, name in names.items()}
    single = sum(_single_phone(segments) is not None for segments in written.values())
    if single < _READABLE * len(names) and not is_given:
        return {}
    return {phone: _vector(segments) for phone, segments in written.items() if segments}


def distances(first: Floats, second: Floats) -> Floats:
    """Between the rows of two tables of features."""
    return np.abs(first[:, None] - second[None]) @ np.array(list(_WEIGHTS.values())) / 2


def _alphabet(names: list[str]) -> Callable[[str], str] | None:
    if not all(name.isascii() for name in names):
        return str
    if sum(bool(_from_arpabet(name)) for name in names) >= 0.9 * len(names):
        return _from_arpabet
    # Doubled letters and runs of digits are private codes. Telling so here saves loading panphon.
    plausible = sum(not re.search(r"([a-z])\1|\d\d|[a-z]{4}|[b-z]h", name) for name in names)
    return _from_xsampa if plausible >= _READABLE * len(names) else None


def _from_arpabet(name: str) -> str:
    return _ARPABET.get(name.lower().rstrip("012"), "")


def _from_xsampa(name: str) -> str:
    """Empty if any symbol is unknown, where panphon's own converter would drop it."""
    table = _xsampa()
    name = name.lstrip('"%')
    symbols = _longest_first(name, table)
    return "".join(table[symbol] for symbol in symbols) if "".join(symbols) == name else ""


@cache
def _segments(ipa: str) -> tuple[str, ...]:
    """Up to three that panphon knows, without the marks that it does not. Nothing, if a letter is unknown."""
    text = unicodedata.normalize("NFD", ipa).translate(_RESPELLED)
    text = _TONE.sub("", text)
    segments = _longest_first(text, _table())
    lost = _MARKS.sub("", text) != _MARKS.sub("", "".join(segments))
    return () if lost or len(segments) > 3 else tuple(segments)


def _rows(segments: Sequence[str]) -> Floats:
    return np.array([[_SIGNS[sign] for sign in _table()[segment]] for segment in segments], float)


def _vector(segments: tuple[str, ...]) -> Floats:
    """A cluster such as `mb` or `kp` gets the mean of its parts."""
    single = _single_phone(segments)
    return _rows(segments).mean(axis=0) if single is None else single


@cache
def _single_phone(segments: tuple[str, ...]) -> Floats | None:
    """None unless the segments are one phone: a single one, a diphthong or an affricate."""
    if not segments or len(set(segments)) < len(segments):
        return None
    rows = _rows(segments)
    if len(rows) == 1 or (rows[:, _SYLLABIC].max() > 0 and rows[:, _CONSONANTAL].max() < 0):
        return rows.mean(axis=0)
    if len(rows) == 2 and rows[:, _CONSONANTAL].min() > 0 and rows[0, _CONTINUANT] < 0 < rows[1, _CONTINUANT]:
        rows[1, [_CONTINUANT, FEATURE_NAMES.index("delrel")]] = -1, 1
        return rows[1]
    return None


def _longest_first(text: str, known: Container[str]) -> list[str]:
    """The known runs of characters in turn, each as long as it can be. Other characters are passed over."""
    found = []
    while text:
        length = next((n for n in range(min(len(text), 8), 0, -1) if text[:n] in known), 0)
        found += [text[:length]] * bool(length)
        text = text[max(length, 1) :]
    return found


def _panphon(name: str) -> list[list[str]]:
    """A table of panphon's. Its own classes take seconds to build, which is longer than aligning a short file."""
    package = find_spec("panphon")
    assert package is not None and package.origin is not None
    return list(csv.reader(Path(package.origin).with_name("data").joinpath(name).read_text("utf-8").splitlines()))


@cache
def _table() -> dict[str, list[str]]:
    """The signs of each segment's features."""
    header, *rows = _panphon("ipa_all.csv")
    columns = list(map(header.index, FEATURE_NAMES))
    return {unicodedata.normalize("NFD", row[0]): [row[column] for column in columns] for row in rows}


@cache
def _xsampa() -> dict[str, str]:
    return {symbol: ipa for ipa, symbol, *_ in _panphon("ipa-xsampa.csv")[1:]}
