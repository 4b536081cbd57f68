"""How words are written: punctuation, capitals, characters that do not show, and letters as phones."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

from xlingual.lang import tones
from xlingual.lang.entries import words_in
from xlingual.lang.index import Index, Indexed, Texts, hashes_of, lists_of, translated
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

_SOUND_MARKS = "'!?@"  # glottal stops, clicks and schwas, as keyboards allow
_TIES = "\u0361\u035c"
_STRESS = "ˈˌꜛꜜ"


def visible(text: str) -> str:
    """Without the characters that do not show."""
    if text.isprintable() and (text.isascii() or not _HIDDEN.search(text)):
        return text
    return "".join(c for c in _HIDDEN.sub("", text) if unicodedata.category(c) not in ("Cf", "Cc"))


def _plain(word: str) -> str:
    return canonical(_SHAPES.sub(lambda shape: unicodedata.normalize("NFKC", shape[0]), visible(word)))


def lower(word: str) -> str:
    return canonical(_plain(word).replace("İ", "i").lower()).translate(_SAME_MARKS)


def _turkic_lower(word: str) -> str:
    return lower(_plain(word).translate(_TURKIC))


def _folded(word: str) -> str:
    return canonical(lower(word).casefold()).translate(_SAME_LETTERS)


def _decomposed(word: str) -> str:
    return unicodedata.normalize("NFD", _folded(word))


def _unaccented(word: str) -> str:
    return re.sub(_ACCENTS, "", _decomposed(word))


@cache
def _outline_of(character: str) -> str:
    folded = _decomposed(_folded(character))  # twice, as what a ligature unfolds to may fold again
    letters = (letter for letter in folded if not unicodedata.combining(letter))
    return "".join(letters).replace("ı", "i")


def _outline(word: str) -> str:
    """What all likenesses of a word share: its small letters, without marks."""
    return "".join(map(_outline_of, word))


def _outlines(words: list[str]) -> list[str]:
    outlines = translated(" ".join(words), _outline_of).split(" ")
    return outlines if len(outlines) == len(words) else list(map(_outline, words))


class Headwords(Indexed):
    """Finds the entry that a reader would call the same word. The closest likeness wins."""

    def __init__(self, words: Collection[str]):
        self._words = words

    @cached_property
    def _listed(self) -> Texts:
        return words_in(self._words)

    @cached_property
    def _index(self) -> Index:
        return Index(hashes_of(chain.from_iterable(map(_outlines, lists_of(self._listed)))))

    @cached_property
    def _has_dotless_i(self) -> bool:
        return any("ı" in text or "İ" in canonical(text) for text in map(" ".join, lists_of(self._listed)))

    def find(self, word: str) -> str | None:
        if word in self._words:
            return word
        outline = _outline(word)
        near: list[str] = [self._listed[row] for row in self._index.rows(outline)]
        if not near:
            return None
        turkic = [_turkic_lower] if "i" in outline and self._has_dotless_i else []
        for key in (_plain, *turkic, lower, _folded):
            if found := _alike(key, word, near):
                return min(found, key=lambda entry: sum(map(str.isupper, entry)))  # `Us` is `us` before it is `US`
        if word == word.lower():
            return None
        pattern = "".join(re.escape(_decomposed(c)) + f"{_ACCENTS}?" * c.isupper() for c in _plain(word))
        found = [entry for entry in _alike(_unaccented, word, near) if re.fullmatch(pattern, _decomposed(entry))]
        return found[0] if len(found) == 1 else None


def _alike(key: Callable[[str], str], word: str, entries: list[str]) -> list[str]:
    wanted = key(word)
    return [entry for entry in entries if key(entry) == wanted]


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


def bare(token: str) -> str:
    """The same for a word in any case and with any punctuation around it."""
    start, end = core_of(token := token.strip())
    return lower(token[start:end])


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


class Grapheme(NamedTuple):
    """Letters and their `phones`. Without those it is one character, which sounds as it looks.

    That is `left_over` if an orthography should have known it.
    """

    letters: str
    phones: tuple[str, ...] | None = None
    left_over: bool = False


Orthography = Callable[[str], Iterable[Grapheme]]


class Spelled(NamedTuple):
    """`unsounded` has the marks that went into no phone, and `left_over` those letters that the orthography lacks."""

    phones: tuple[str, ...]
    unsounded: str = ""
    left_over: str = ""


def spelled(word: str, orthography: Orthography | None = None) -> Spelled:
    """Each letter is a phone, with the marks that belong to it. A number says nothing of its sound, so it gives none.

    A tone that is written after its syllable goes to the vowel.

    >>> spelled("ˈt͡ɕʰaːn55")
    Spelled(phones=('t͡ɕʰ', 'aː55', 'n'), unsounded='ˈ', left_over='')
    """
    graphemes = list(orthography(word) if orthography else map(Grapheme, lower(word)))
    first_sign = next((g for g in graphemes if g.phones or g.letters.isalnum()), Grapheme("0"))
    if not (first_sign.phones or first_sign.letters.isalpha()):
        return Spelled(())
    said = _Said()
    left_over = ""
    for grapheme in graphemes:
        if grapheme.phones is not None:
            for phone in grapheme.phones:
                said.add_phone(phone)
            left_over += canonical(grapheme.letters) * grapheme.left_over
        elif said.add_character(grapheme.letters) and grapheme.left_over:
            left_over += grapheme.letters
    phones = (canonical(phone + tone) for phone, tone in zip(said.phones, said.tones, strict=True))
    return Spelled(tuple(phones), said.unsounded + said.waiting, left_over)


class _Said:
    """The phones of a word so far, and the tone letters of each."""

    def __init__(self) -> None:
        self.phones: list[str] = []
        self.tones: list[str] = []
        self.unsounded = ""
        self.waiting = ""  # as the ⁿ of ⁿd
        self._syllable = 0  # the first phone after the last tone
        self._bearer = 0

    def add_phone(self, phone: str) -> None:
        if phone.strip(tones.LETTERS):
            self.phones.append(self.waiting + phone)
            self.tones.append("")
            self.waiting = ""
        elif self.phones:
            if syllable := range(self._syllable, len(self.phones)):
                self._bearer = next((at for at in syllable[::-1] if tones.is_nucleus(self.phones[at])), syllable[-1])
            self._syllable = len(self.phones)
            self.tones[self._bearer] += phone
        else:
            self.unsounded += phone

    def add_character(self, character: str) -> bool:
        """Whether it became a phone or a part of one, tones aside."""
        kind = unicodedata.category(character)
        last = self.phones[-1] if self.phones else ""
        if character in tones.LETTERS:
            self.add_phone(character)
            return False
        if character in _STRESS:
            self.unsounded += character
            return False
        if unicodedata.combining(character) or kind == "Lm" or character in ":˞":
            if self.phones:
                self.phones[-1] += character
            else:
                self.waiting += character
        elif last.endswith(tuple(_TIES)) or (character == "'" and _is_consonant(last)):
            self.phones[-1] += character
        elif kind[0] in "LM" or character in _SOUND_MARKS:
            self.add_phone(character)
        else:
            self.unsounded += character
            return False
        return True


def _is_consonant(phone: str) -> bool:
    letter = unicodedata.normalize("NFD", phone)[:1]
    return letter.isalpha() and letter not in tones.VOWELS
