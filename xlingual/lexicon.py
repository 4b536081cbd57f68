"""Words to phones."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from xlingual.phones import SILENCE, SPOKEN_NOISE, canonical

_APOSTROPHES = str.maketrans("’‘ʼ", "'''")
_JOINERS = str.maketrans(dict.fromkeys("-‐–—/,;", " "))


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0


class Word(NamedTuple):
    """A word as the transcript spells it, and the ways to say it."""

    spelling: str
    pronunciations: tuple[Pronunciation, ...]


UNKNOWN = (Pronunciation((SPOKEN_NOISE,)),)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """With `spell`, a word that has no entry is pronounced letter by letter."""

    entries: Mapping[str, tuple[Pronunciation, ...]] = field(default_factory=dict)
    spell: bool = False

    @classmethod
    def collect(cls, rows: Iterable[tuple[str, Pronunciation]]) -> "Lexicon":
        entries: dict[str, tuple[Pronunciation, ...]] = {}
        for word, pronunciation in rows:
            earlier = entries.get(word, ())
            if all(known.phones != pronunciation.phones for known in earlier):
                entries[word] = (*earlier, pronunciation)
        return cls(entries)

    @cached_property
    def phones(self) -> frozenset[str]:
        return frozenset(phone for ways in self.entries.values() for way in ways for phone in way.phones)

    @cached_property
    def _loosely(self) -> dict[str, tuple[Pronunciation, ...]]:
        exact = {canonical(word): ways for word, ways in self.entries.items()}
        return {_folded(word): ways for word, ways in reversed([*self.entries.items()])} | exact

    def pronounce(self, tokens: Sequence[str]) -> list[Word]:
        """Look up a transcript. Punctuation is dropped, and an unknown word becomes spoken noise.

        An entry that matches as typed always wins; only then are case, punctuation and hyphens set aside.
        """
        words = []
        for token in tokens:
            if ways := self.entries.get(token):
                words.append(Word(token, ways))
            else:
                words += self._pronounce_loosely(token)
        return words

    def _pronounce_loosely(self, token: str) -> Iterator[Word]:
        bare = _trimmed(token)
        for form in (token, _trimmed(token, keep="'’ʼ"), bare):
            if ways := self._loosely.get(canonical(form)) or self._loosely.get(_folded(form)):
                yield Word(form, ways)
                return
        parts = bare.translate(_JOINERS).split()
        if token.strip("<>").lower() == SILENCE:
            yield Word(token, (Pronunciation((SILENCE,)),))
        elif token[0] + token[-1] in ("<>", "[]", "{}"):  # an event, such as [cough]
            yield Word(token, UNKNOWN)
        elif len(parts) > 1:
            for part in parts:
                yield from self._pronounce_loosely(part)
        elif self.spell and (letters := _letters(bare)):
            yield Word(bare, (Pronunciation(letters),))
        elif bare:
            yield Word(bare, UNKNOWN)


def as_phones(tokens: Sequence[str]) -> list[Word]:
    """A transcript that is already phones."""
    return [Word(token, (Pronunciation((token,)),)) for token in tokens]


def first_pronunciations(words: Sequence[Word]) -> list[str]:
    """The phones of a transcript, without its unknown words."""
    return [phone for word in words for phone in word.pronunciations[0].phones if phone != SPOKEN_NOISE]


def _folded(word: str) -> str:
    return canonical(word.casefold()).translate(_APOSTROPHES)


def _trimmed(token: str, keep: str = "") -> str:
    marks = [c for c in token if unicodedata.category(c)[0] == "P" and c not in keep]
    return token.strip("".join(marks)) if marks else token


def _letters(word: str) -> tuple[str, ...]:
    """Letters with the accents that sit on them. Digits say nothing of their sound, so they give none."""
    letters: list[str] = []
    for character in canonical(word.lower()):
        if character.isdigit():
            return ()
        if unicodedata.combining(character) and letters:
            letters[-1] += character
        elif unicodedata.category(character)[0] in "LM":
            letters.append(character)
    return tuple(letters)
