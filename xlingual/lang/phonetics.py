"""What phones sound like, as far as their names tell: IPA, X-SAMPA or ARPAbet, through panphon."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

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
_READABLE = 0.7  # of an inventory, for its names to count as an alphabet rather than as private codes

_ARPABET = dict(
    pair.split(":")
    for pair in "aa:ɑ ae:æ ah:ʌ ao:ɔ aw:aʊ ax:ə axr:ɚ ay:aɪ eh:ɛ er:ɚ ey:eɪ ih:ɪ ix:ɨ iy:i ow:oʊ oy:ɔɪ uh:ʊ uw:u "
    "ux:ʉ b:b ch:tʃ d:d dh:ð dx:ɾ el:l̩ em:m̩ en:n̩ f:f g:ɡ hh:h hv:ɦ jh:dʒ k:k l:l m:m n:n ng:ŋ nx:ɾ̃ p:p q:ʔ r:ɹ "
    "s:s sh:ʃ t:t th:θ v:v w:w wh:ʍ y:j z:z zh:ʒ".split()
)
# Spellings that people use for what panphon spells otherwise, and marks of stress and tone, which it lacks.
_RESPELLED = str.maketrans(
    {"g": "ɡ", ":": "ː", "ɚ": "ə˞", "ɝ": "ɜ˞", "ʦ": "ts", "ʧ": "tʃ", "ʣ": "dz", "ʤ": "dʒ", "ᵻ": "ɨ"}
    | dict.fromkeys("ˈˌˑ˥˦˧˨˩\u0361\u035c\u0301\u0300\u0302\u030c\u0304\u032f")
)


def phonological_features(phones: Iterable[str], spellings: Mapping[str, str] | None = None) -> dict[str, Floats]:
    """A vector over FEATURE_NAMES (+1, 0 or -1) for each phone that can be read. A diphthong gets the mean.

    The alphabet is decided from the whole inventory, since private names can look like any; for those the
    result is empty. `spellings` gives phones other names to read, such as their IPA.
    """
    names = {phone: (spellings or {}).get(phone) or phone for phone in phones if is_speech(phone)}
    best: dict[str, Floats] = {}
    for to_ipa in _alphabets(list(names.values())):
        vectors = {phone: _vector(to_ipa(name)) for phone, name in names.items()}
        read = {phone: vector for phone, vector in vectors.items() if vector is not None}
        best = max(best, read, key=len)
    return best if len(best) >= _READABLE * len(names) else {}


def distances(first: Floats, second: Floats) -> Floats:
    """Between the rows of two tables of features."""
    return np.abs(first[:, None] - second[None]) @ np.array(list(_WEIGHTS.values())) / 2


def _alphabets(names: list[str]) -> list[Callable[[str], str]]:
    if not all(name.isascii() for name in names):
        return [str]
    if sum(bool(_from_arpabet(name)) for name in names) >= 0.9 * len(names):
        return [_from_arpabet]
    # Doubled letters and runs of digits are private codes. Telling so here saves loading panphon.
    plausible = sum(not re.search(r"([a-z])\1|\d\d|[a-z]{4}|[b-z]h", name) for name in names)
    return [_from_xsampa] if plausible >= _READABLE * len(names) else []


def _from_arpabet(name: str) -> str:
    return _ARPABET.get(name.lower().rstrip("012"), "")


def _from_xsampa(name: str) -> str:
    """Empty if any symbol is unknown, where panphon's own converter would drop it."""
    table = _xsampa()
    name = name.lstrip('"%')
    symbols = table.xs_regex.findall(name)
    return "".join(table.xs2ipa[symbol] for symbol in symbols) if "".join(symbols) == name else ""


def _vector(ipa: str) -> Floats | None:
    """None unless the text is one phone: a single segment, a diphthong or an affricate."""
    text = unicodedata.normalize("NFD", ipa).translate(_RESPELLED)
    segments = _table().ipa_segs(text) if text else []
    lost = re.sub("[\u02b0-\u036f]", "", text) != re.sub("[\u02b0-\u036f]", "", "".join(segments))
    if lost or not 0 < len(segments) <= 3 or len(set(segments)) < len(segments):
        return None
    rows = np.array([[_table().fts(segment)[name] for name in FEATURE_NAMES] for segment in segments], float)
    if len(rows) == 1 or (rows[:, _SYLLABIC].max() > 0 and rows[:, _CONSONANTAL].max() < 0):
        return rows.mean(axis=0)
    if len(rows) == 2 and rows[:, _CONSONANTAL].min() > 0 and rows[0, _CONTINUANT] < 0 < rows[1, _CONTINUANT]:
        rows[1, [_CONTINUANT, FEATURE_NAMES.index("delrel")]] = -1, 1
        return rows[1]
    return None


@cache
def _table() -> Any:
    from panphon import FeatureTable

    return FeatureTable()


@cache
def _xsampa() -> Any:
    from panphon.xsampa import XSampa

    return XSampa()
