"""A table from letters to phones: an orthography profile, after Moran and Cysouw (2018)."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xlingual.lang.phones import canonical
from xlingual.lang.spelling import Grapheme, lower
from xlingual.lang.tones import ACCENTS, is_nucleus, toneless


@dataclass(frozen=True, eq=False)
class Profile:
    """The longest grapheme wins, from left to right. `^` before one and `$` after it stand for a word's edges.

    A capital is its small letter, unless the table gives the two different phones. An accent of tone may stand on
    any letter of a grapheme, and goes to its phone.

    >>> [grapheme.phones for grapheme in Profile({"ch": ["x"], "a": ["a"], "aa": ["aː"]})("Chaa")]
    [('x',), ('aː',)]
    """

    phones: Mapping[str, Sequence[str]]

    @cached_property
    def _capitals(self) -> set[str]:
        unlike = [g for g, own in self.phones.items() if list(self.phones.get(g.lower(), own)) != list(own)]
        return {letter for grapheme in unlike for letter in grapheme if letter.isupper()}

    def _folded(self, text: str) -> str:
        parts = re.split(f"([{''.join(self._capitals)}])", text) if self._capitals else [text]
        return unicodedata.normalize("NFD", "".join(part if part in self._capitals else lower(part) for part in parts))

    @cached_property
    def _rules(self) -> dict[str, list[tuple[re.Pattern[str], Sequence[str]]]]:
        """By first letter, the longest first. An accent that the table spells out is no tone, so those go before."""
        graphemes = {self._folded(grapheme): phones for grapheme, phones in self.phones.items()}
        rules: dict[str, list[tuple[re.Pattern[str], Sequence[str]]]] = {}
        for grapheme in sorted(graphemes, key=lambda g: (-len(g.strip("^$") or g), -len(g))):
            if letters := grapheme.removeprefix("^").removesuffix("$"):
                pattern = "".join(f"{re.escape(letter)}([{ACCENTS}]*?)" for letter in letters[:-1])
                pattern += f"{re.escape(letters[-1])}([{ACCENTS}]*)"
                pattern = "^" * grapheme.startswith("^") + pattern + "$" * grapheme.endswith("$")
                rules.setdefault(letters[0], []).append((re.compile(pattern), graphemes[grapheme]))
        return rules

    def __call__(self, word: str) -> Iterator[Grapheme]:
        text = self._folded(word)
        at = 0
        while at < len(text):
            for pattern, phones in self._rules.get(text[at], ()):
                if match := pattern.match(text, at):
                    said = _accented(phones, "".join(match.groups()))
                    no_tone = list(map(toneless, said)) != [toneless(canonical(phone)) for phone in phones]
                    yield Grapheme(match[0], said, left_over=no_tone and any(match.groups()))
                    at = match.end()
                    break
            else:
                yield Grapheme(text[at], left_over=True)
                at += 1


def _accented(phones: Sequence[str], accents: str) -> tuple[str, ...]:
    if not accents or not phones:
        return tuple(phones)
    index = next((index for index, phone in enumerate(phones) if is_nucleus(phone)), 0)
    phone = unicodedata.normalize("NFD", phones[index])
    after = next((at for at in range(1, len(phone)) if not unicodedata.combining(phone[at])), len(phone))
    return (*phones[:index], phone[:after] + accents + phone[after:], *phones[index + 1 :])
