"""A pronunciation for a word that the lexicon lacks, by what its letters stand for in the lexicon's own words."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.phones import is_speech

Sound = tuple[str, ...]  # of one letter: no phone, one or two
Window = tuple[str, str, str]

_EXAMPLES = 3000
_PASSES = 2
_REACHES = ((2, 2), (1, 2), (1, 1), (0, 1), (0, 0))  # letters to the left and right, the most telling first
_UNSEEN = (0.02, 0.001, 0.0001)  # the probability of a new sound of 0, 1 and 2 phones


class Guesser:
    def __init__(self, lexicon: Lexicon):
        self.lexicon = lexicon

    def __call__(self, word: str) -> Pronunciation:
        """A letter that no entry has stands for itself."""
        phones: list[str] = []
        letters = _letters(word)
        for place, letter in enumerate(letters):
            known = next((self._sounds[w] for w in _windows(letters, place) if w in self._sounds), None)
            phones += known.most_common(1)[0][0] if known else [letter] * letter.isalpha()
        return Pronunciation(tuple(phones))

    @cached_property
    def _sounds(self) -> dict[Window, Counter[Sound]]:
        entries = self.lexicon.entries
        examples = [
            (_letters(word), tuple(filter(is_speech, entries[word][0].phones)))
            for word in islice(entries, 0, None, 1 + len(entries) // _EXAMPLES)
        ]
        sounds: dict[Window, Counter[Sound]] = defaultdict(Counter)
        # At first the phones are shared out evenly.
        for letters, phones in examples:
            for place, letter in enumerate(letters):
                middle = (2 * place + 1) * len(phones) // (2 * len(letters))
                sounds["", letter, ""][phones[middle : middle + 1]] += 1
        for _ in range(_PASSES):
            chances = {
                (letter, sound): count / counts.total()
                for (left, letter, right), counts in sounds.items()
                if not left + right
                for sound, count in counts.items()
            }
            sounds = defaultdict(Counter)
            for letters, phones in examples:
                for place, sound in enumerate(_aligned(letters, phones, chances)):
                    for window in _windows(letters, place):
                        sounds[window][sound] += 1
        return dict(sounds)


def _letters(word: str) -> str:
    return unicodedata.normalize("NFD", word.lower())


def _windows(letters: str, place: int) -> Iterator[Window]:
    padded, middle = f"  {letters}  ", place + 2
    return ((padded[middle - left : middle], padded[middle], padded[middle + 1 :][:right]) for left, right in _REACHES)


def _aligned(letters: str, phones: Sound, chances: dict[tuple[str, Sound], float]) -> Sequence[Sound]:
    """The likeliest sound of each letter, or none if there are too many phones."""
    best: dict[int, tuple[float, tuple[Sound, ...]]] = {0: (1.0, ())}  # by the number of phones used
    for letter in letters:
        longer: dict[int, tuple[float, tuple[Sound, ...]]] = {}
        for used, (chance, sounds) in best.items():
            for end in range(used, min(used + 2, len(phones)) + 1):
                sound = phones[used:end]
                offer = chance * (chances.get((letter, sound), 0) + _UNSEEN[len(sound)])
                if end not in longer or offer > longer[end][0]:
                    longer[end] = (offer, (*sounds, sound))
        best = longer
    return best[len(phones)][1] if len(phones) in best else ()
