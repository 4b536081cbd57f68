"""Words to phones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, combinations
from typing import NamedTuple

from xlingual.lang.entries import Pronunciation as Pronunciation
from xlingual.lang.entries import collected, phones_in
from xlingual.lang.phones import SILENCE, SPOKEN_NOISE, is_silence
from xlingual.lang.spelling import (
    APOSTROPHES,
    HYPHENS,
    WORD_BREAK,
    Headwords,
    Orthography,
    Spelled,
    core_of,
    spelled,
    trimmings,
    visible,
)
from xlingual.lang.tones import toneless

_EVENT = re.compile(r"<[^<>]+>|\[[^][]+]|{[^{}]+}")
_JOINERS = HYPHENS + "="  # as glossed text joins a clitic
_JOINT = re.compile(f"[{_JOINERS}{APOSTROPHES}]")
# Marks that part two words where a blank was left out. Between digits they are part of a number.
_BETWEEN_WORDS = re.compile(rf"(?<!\d)[–—/,;…，、。]|[–—/,;…，、。](?!\d)|\.\.+|--+|{WORD_BREAK}")
_BETWEEN_PARTS = re.compile(rf"(?<!\d)[{_JOINERS}]|[{_JOINERS}](?!\d)")
_MOST_JOINTS = 12
_MOST_WAYS = 16  # to say a word that is put together from parts


class Word(NamedTuple):
    """A word as the transcript spells it, and the ways to say it."""

    spelling: str
    pronunciations: tuple[Pronunciation, ...]


UNKNOWN = (Pronunciation((SPOKEN_NOISE,)),)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """With `spell`, a word that has no entry is pronounced by the `orthography`, or else letter by letter.

    With `tones`, a phone under each tone is a phone of its own. Without, tones are left to `labels`. If it is None,
    that holds for the words that are spelled, while the phones of entries are names, and stay as they are.
    """

    entries: Mapping[str, tuple[Pronunciation, ...]] = field(default_factory=dict)
    spell: bool = False
    orthography: Orthography | None = None
    tones: bool | None = None

    @classmethod
    def collect(cls, rows: Iterable[tuple[str, Pronunciation]]) -> Lexicon:
        return cls(collected(rows))

    @cached_property
    def phones(self) -> frozenset[str]:
        phones = phones_in(self.entries)
        return frozenset(map(toneless, phones) if self.tones is False else phones)

    @cached_property
    def _headwords(self) -> Headwords:
        return Headwords(self.entries)

    def _ways(self, word: str) -> tuple[Pronunciation, ...]:
        entry = self._headwords.find(word)
        return () if entry is None else self._entry(entry)

    def _entry(self, word: str) -> tuple[Pronunciation, ...]:
        ways = self.entries.get(word, ())
        if self.tones is False:
            return tuple(way._replace(phones=tuple(map(toneless, way.phones))) for way in ways)
        return ways

    @cached_property
    def with_tones(self) -> Lexicon:
        return replace(self, tones=True)

    @property
    def hides_tones(self) -> bool:
        return self.tones is False or (self.spell and not self.tones)

    def labels(self, word: str, phones: Sequence[str]) -> Sequence[str]:
        """The `phones` in which a word was said, with their tones.

        >>> Lexicon(spell=True).labels("má", ["m", "a"])
        ('m', 'á')
        """
        plain = list(map(toneless, phones))
        ways = (way.phones for found in self.with_tones.pronounce([word]) for way in found.pronunciations)
        alike = [way for way in ways if list(map(toneless, way)) == plain]
        return alike[0] if alike and tuple(phones) not in alike else phones

    def is_pause(self, token: str) -> bool:
        """Whether this is one of the usual labels for silence, and not a word that happens to look like one."""
        if not is_silence(token):
            return False
        if ways := self._ways(token):
            return all(is_silence(phone) for way in ways for phone in way.phones)
        return not (self.spell and token == "pau")

    def pronounce(self, tokens: Sequence[str]) -> list[Word]:
        """Look up a transcript. Plain punctuation is dropped, and an unknown word becomes spoken noise.

        An entry that matches as typed always wins; only then are case, punctuation and joints set aside.
        """
        words = []
        for token in tokens:
            if ways := self._entry(token):
                words.append(Word(token, ways))
            else:
                words += self._pronounce_loosely(token, [])
        return words

    def spellings(self, token: str) -> list[Spelled]:
        """The parts of a token that have no entry, as they were spelled."""
        parts: list[Spelled] = []
        self._pronounce_loosely(token, parts)
        return parts

    def _pronounce_loosely(self, token: str, spellings: list[Spelled]) -> list[Word]:
        for form in trimmings(token):
            if ways := self._ways(form):
                return [Word(form, ways)]
            if _EVENT.fullmatch(form):  # such as [cough], which is not the word
                return [Word(form, (Pronunciation((SILENCE,)),) if form.lower() == f"<{SILENCE}>" else UNKNOWN)]
        start, end = core_of(token)
        bare = token[start:end]
        if not bare:
            return []
        if len(parts := _BETWEEN_WORDS.split(token)) > 1:
            return [word for part in parts for word in self._pronounce_loosely(part, spellings)]
        if known := self._known_parts(bare):
            return [Word(bare, _in_turn(known))]
        if self.spell and not (token[:start].endswith("‘") and "’" in token[end:]):  # those two are quotes
            start, end = core_of(token, keep=APOSTROPHES + ":")
            bare = token[start:end]
        if len(parts := _BETWEEN_PARTS.split(bare)) > 1 and any(map(str.isalpha, bare)):
            words = [word for part in parts for word in self._pronounce_loosely(part, spellings)]
            if any(word.pronunciations is UNKNOWN for word in words):
                return words  # apart, so that the unknown one is named
            return [Word(bare, _in_turn([word.pronunciations for word in words]))]
        if self.spell and (letters := spelled(bare, self.orthography)).phones:
            spellings.append(letters)
            phones = letters.phones if self.tones else tuple(map(toneless, letters.phones))
            return [Word(bare, (Pronunciation(phones),))]
        return [Word(bare, UNKNOWN)]

    def _known_parts(self, word: str) -> list[tuple[Pronunciation, ...]]:
        """The fewest entries that make up the word, as `l'` and `eau` do. Only a hyphen may belong to none."""
        joints = [joint.span() for joint in _JOINT.finditer(word)]
        if not 0 < len(joints) <= _MOST_JOINTS or not any(map(str.isalpha, word)):
            return []
        cuts = sorted({0, len(word), *chain.from_iterable(joints)})
        best: dict[int, list[tuple[Pronunciation, ...]]] = {0: []}
        for start, end in combinations(cuts, 2):
            part = word[start:end]
            joiner = len(visible(part)) == 1 and visible(part) in _JOINERS
            if start in best and (joiner or self._ways(part)):
                parts = best[start] if joiner else [*best[start], self._ways(part)]
                best[end] = min(best.get(end, parts), parts, key=len)
        return best.get(len(word), [])


def _in_turn(parts: Sequence[tuple[Pronunciation, ...]]) -> tuple[Pronunciation, ...]:
    """The likeliest ways to say one part after another."""
    ways = [Pronunciation(())]
    for part in parts:
        longer = (
            Pronunciation(way.phones + more.phones, max(way.probability * more.probability, 1e-10))
            for way in ways
            for more in part
        )
        ways = sorted(longer, key=lambda way: -way.probability)[:_MOST_WAYS]
    return tuple(ways)


def as_phones(tokens: Sequence[str]) -> list[Word]:
    """A transcript that is already phones."""
    return list(map(_as_phone, tokens))


@lru_cache(4096)
def _as_phone(token: str) -> Word:
    return Word(token, (Pronunciation((token,)),))


def first_pronunciations(words: Sequence[Word]) -> list[str]:
    """The phones of a transcript, without its unknown words."""
    return [phone for word in words for phone in word.pronunciations[0].phones if phone != SPOKEN_NOISE]
