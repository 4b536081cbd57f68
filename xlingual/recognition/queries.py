"""The pronunciations of the words and phrases that are searched for."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from xlingual.errors import XlingualError, some
from xlingual.lang.guessing import Guesser
from xlingual.lang.lexicon import UNKNOWN, Lexicon, Pronunciation
from xlingual.model import AcousticModel

logger = logging.getLogger("xlingual")


class Queries(NamedTuple):
    """`parts` has the words of each query, and `pronunciations` the ways to say all of those."""

    parts: dict[str, list[str]]
    pronunciations: dict[str, list[Pronunciation]]


def pronounce_queries(lines: Iterable[str], lexicon: Lexicon, model: AcousticModel) -> Queries:
    """Each line is a word or a phrase, perhaps with its phones. Without those or an entry, its letters must do."""
    found = Queries({}, {})
    guess = Guesser(lexicon)
    guessed = []
    for line in lines:
        query, phones = _with_phones(line.strip(), lexicon, model)
        if phones:
            found.parts[query] = [query]
            found.pronunciations.setdefault(query, []).append(Pronunciation(tuple(phones)))
        elif words := lexicon.pronounce(query.split()):
            found.parts[query] = [word.spelling for word in words]
            for spelling, ways in words:
                if ways is UNKNOWN:
                    ways = (guess(spelling),)
                    guessed.append(f"{spelling} ({' '.join(ways[0].phones)})")
                found.pronunciations.setdefault(spelling, list(ways))
    if guessed:
        logger.warning("%d words are not in the lexicon, and go by their letters: %s", len(guessed), some(guessed, 20))
    if not found.parts:
        raise XlingualError("there are no words to search for")
    return found


def _with_phones(line: str, lexicon: Lexicon, model: AcousticModel) -> tuple[str, list[str]]:
    """Phones follow a tab; or a blank, as in a lexicon, if the line is not just words of the lexicon."""
    if "\t" in line:
        query, _, phones = line.partition("\t")
        return query.strip(), phones.split()
    tokens = line.split()
    if len(tokens) > 2 and all(map(model.spelling, tokens[1:])) and not all(t in lexicon.entries for t in tokens):
        return tokens[0], tokens[1:]
    return " ".join(tokens), []
