"""How words are written: punctuation, capitals, characters that do not show, and letters as phones."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from xlingual.lang.phones import canonical

APOSTROPHES = "'’‘ʼʻ`´ꞌ′"
HYPHENS = "-‐‑"
WORD_BREAK = "\u200b"  # of no width: Thai and Khmer part words with it, and elsewhere it is litter

_SAME_MARKS = str.maketrans(dict.fromkeys(APOSTROPHES, "'") | dict.fromkeys(HYPHENS, "-"))
_SAME_LETTERS = str.maketrans("şţ", "șț")  # Romanian is typed with either
_TURKIC = str.maketrans("Iİ", "ıi")
_HIDDEN = re.compile("[\u034f\u0640\u180b-\u180d\ufe00-\ufe0f]")  # variation selectors, and padding in Arabic
_SHAPES = re.compile("[\u0132\u0133\ufb00-\ufdff\ufe70-\uffef]")  # ligatures, joined forms and full width
_ACCENTS = "[\u0301\u0300\u0302]"  # that Greek and French leave off their capitals
_READ_ALOUD = "%‰‱&@#§٪％＆＠"  # punctuation to Unicode, and words or sounds to a reader
_MOST_MARKS = 3  # on each side of a word, that may belong to its entry

_VOWELS = "aeiouyæøœɑɐɒɔəɛɜɨɪɯʉʊʌıαεηιουωаеиоуыэюяіє"
_SOUND_MARKS = "'!?@"  # glottal stops, clicks and schwas, as keyboards allow
_TIES = "\u0361\u035c"
_STRESS = "ˈˌˆˇˉˊˋꜛꜜ"


def visible(text: str) -> str:
    """Without the characters that do not show."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(c for c in _HIDDEN.sub("", text) if unicodedata.category(c) not in ("Cf", "Cc"))


def _plain(word: str) -> str:
    return canonical(_SHAPES.sub(lambda shape: unicodedata.normalize("NFKC", shape[0]), visible(word)))


def _lower(word: str) -> str:
    return canonical(_plain(word).replace("İ", "i").lower()).translate(_SAME_MARKS)


def _turkic_lower(word: str) -> str:
    return _lower(_plain(word).translate(_TURKIC))


def _folded(word: str) -> str:
    return canonical(_lower(word).casefold()).translate(_SAME_LETTERS)


def _decomposed(word: str) -> str:
    return unicodedata.normalize("NFD", _folded(word))


def _unaccented(word: str) -> str:
    return re.sub(_ACCENTS, "", _decomposed(word))


class Headwords:
    """Finds the entry that a reader would call the same word. The closest likeness wins."""

    def __init__(self, words: Collection[str]):
        self._words = words
        self._indexes: dict[Callable[[str], str], dict[str, list[str]]] = {}

    @cached_property
    def _keys(self) -> list[Callable[[str], str]]:
        dotless = any("ı" in word or "İ" in canonical(word) for word in self._words)
        return [_plain, *([_turkic_lower] if dotless else []), _lower, _folded]

    def _alike(self, key: Callable[[str], str], word: str) -> list[str]:
        if key not in self._indexes:
            index: dict[str, list[str]] = {}
            for entry in self._words:
                index.setdefault(key(entry), []).append(entry)
            self._indexes[key] = index
        return self._indexes[key].get(key(word), [])

    def find(self, word: str) -> str | None:
        if word in self._words:
            return word
        for key in self._keys:
            if found := self._alike(key, word):
                return min(found, key=lambda entry: sum(map(str.isupper, entry)))  # `Us` is `us` before it is `US`
        if word == word.lower():
            return None
        pattern = "".join(re.escape(_decomposed(c)) + f"{_ACCENTS}?" * c.isupper() for c in _plain(word))
        found = [entry for entry in self._alike(_unaccented, word) if re.fullmatch(pattern, _decomposed(entry))]
        return found[0] if len(found) == 1 else None


def _is_punctuation(character: str) -> bool:
    return (unicodedata.category(character)[0] == "P" and character not in _READ_ALOUD) or not visible(character)


def core_of(token: str, keep: str = "") -> tuple[int, int]:
    """Where the word lies between its punctuation, of which `keep` counts as part of the word if it touches it."""
    inside = [index for index, character in enumerate(token) if not _is_punctuation(character)]
    if not inside:
        return 0, len(token) if set(token) == {"*"} else 0  # stars stand for a word that was not made out
    start, end = inside[0], inside[-1] + 1
    leading = "-–." if token[start].isdigit() else "!?" + keep.replace(":", "")  # a sign, or a click
    if start and token[start - 1] in leading and token[start - 2 : start] != "..":
        start -= 1
    while end < len(token) and token[end] in keep:
        end += 1
    return start, end


def trimmings(token: str) -> Iterator[str]:
    """The token with less and less of its punctuation."""
    start, end = core_of(token)
    if start == end:
        yield token
        return
    starts = {0, *range(max(start - _MOST_MARKS, 0), start + 1)}
    ends = {len(token), *range(end, min(end + _MOST_MARKS, len(token)) + 1)}
    for _, first, last in sorted((first - last, first, last) for first in starts for last in ends):
        yield token[first:last]


class Spelled(NamedTuple):
    """`unsounded` has the marks that went into no phone."""

    phones: tuple[str, ...]
    unsounded: str = ""


def spelled(word: str) -> Spelled:
    """Each letter is a phone, with the marks that belong to it. A number says nothing of its sound, so it gives none.

    >>> spelled("ˈt͡ɕʰaː55")
    Spelled(phones=('t͡ɕʰ', 'aː'), unsounded='ˈ55')
    """
    text = _lower(word)
    first_sign = next((c for c in text if c.isalnum()), "0")
    if not first_sign.isalpha():
        return Spelled(())
    phones: list[str] = []
    unsounded = ""
    waiting = ""  # as the ⁿ of ⁿd
    for character in text:
        kind = unicodedata.category(character)
        last = phones[-1] if phones else ""
        if character in _STRESS:
            unsounded += character
        elif unicodedata.combining(character) or kind == "Lm" or character in ":˞":
            if phones:
                phones[-1] += character
            else:
                waiting += character
        elif last.endswith(tuple(_TIES)) or (character == "'" and _is_consonant(last)):
            phones[-1] += character
        elif kind[0] in "LM" or character in _SOUND_MARKS:
            phones.append(waiting + character)
            waiting = ""
        else:
            unsounded += character
    return Spelled(tuple(phones), unsounded + waiting)


def _is_consonant(phone: str) -> bool:
    letter = unicodedata.normalize("NFD", phone)[:1]
    return letter.isalpha() and letter not in _VOWELS
