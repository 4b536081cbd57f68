"""Telling phones from the words and glosses that a slip puts in their place."""

import unicodedata
from collections import Counter
from collections.abc import Collection

from xlingual.errors import XlingualError, some
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import is_speech, split_context, without_position

NEEDS_BLANKS = "put blanks between the phones in the lexicon, and put them right after the word"
NEEDS_LEXICON = "if the transcripts are words, give --lexicon or --spell"
_WORD_LETTERS = 3  # few phones have so many
_GLOSS_LETTERS = 5  # more than a phone that only ends words has, such as Pinyin's `iang`
_RARE_PHONES = 20
_MOST_PHONES = 150  # beyond which most cannot be rare


def check_transcribed_phones(counts: Counter[str], advice: str) -> None:
    """Refuse an inventory in which most names are as long as words, or as rare."""
    phones = [phone for phone in counts if is_speech(phone)]
    once = [phone for phone in phones if counts[phone] == 1 and (len(phone) > 2 or len(phones) > _MOST_PHONES)]
    lengths = _lengths(phones)
    long = [phone for phone in phones if lengths[phone] >= _WORD_LETTERS]
    very_long = [phone for phone in phones if lengths[phone] >= 2 * _WORD_LETTERS]
    half = len(phones) / 2
    for suspects, most in ((long, half), (very_long, len(phones) / 8), (once, max(half, _RARE_PHONES))):
        if len(suspects) > most:
            problem = f"{len(suspects)} of {len(phones)} phones look like words ({some(suspects, 3)})"
            raise XlingualError(f"{problem}; {advice}")


def check_lexicon(lexicon: Lexicon, known: Collection[str] = ()) -> None:
    """Refuse entries whose phones are run together, or are followed by a gloss. The `known` are phones for sure."""
    lengths = _lengths(list(filter(is_speech, lexicon.phones)))
    long = {phone for phone, length in lengths.items() if length >= _WORD_LETTERS}.difference(known)
    if _are_inside_words(long, lexicon):
        return
    entries = [(word, way.phones) for word, ways in lexicon.entries.items() for way in ways if way.phones]
    several = [phones for _, phones in entries if len(phones) > 1]
    inner = {phone for phones in several for phone in phones[:-1]}
    glosses = [phones[-1] for phones in several if phones[-1] in long and phones[-1] not in inner]
    if len(glosses) <= 0.8 * len(several):  # else even short ones, such as `adj`, are no phones
        glosses = [gloss for gloss in glosses if lengths[gloss] >= _GLOSS_LETTERS]
    if glosses:
        problem = f"lines of the lexicon end in words, not phones ({some(dict.fromkeys(glosses), 3)})"
        raise XlingualError(f"{problem}; put a tab before each further column")
    used = {phone for phones in several for phone in phones}
    characters = set("".join(used))
    unparted = []
    for word, phones in entries:
        phone = phones[0]
        if not word[0].isalpha() or phone in used or phone not in long:
            continue
        repeats_word = word.casefold() == phone.casefold()
        made_of_phones = set(phone) <= characters
        # A phone such as `sch` may be its own word, in a dictionary of phones.
        if lengths[phone] > _WORD_LETTERS or (repeats_word and made_of_phones):
            unparted.append(f"{word} {phone}")
    if unparted:
        raise XlingualError(f"these entries have a whole word for a phone: {some(unparted)}; {NEEDS_BLANKS}")


def _are_inside_words(phones: Collection[str], lexicon: Lexicon) -> bool:
    """Whether each comes before another phone somewhere. The first few entries usually tell."""
    unseen = set(phones)
    for ways in lexicon.entries.values():
        if not unseen:
            break
        for way in ways:
            unseen.difference_update(way.phones[:-1])
    return not unseen


def _lengths(phones: Collection[str]) -> dict[str, int]:
    """The letters of each name, without its context, its place in a word, or a tag for the language."""
    names = [split_context(phone)[1] if "+" in phone else without_position(phone) for phone in phones]
    parts = [name.split("_") for name in names]
    shared = Counter(part for own in parts for part in set(own))
    tags = {part for part, count in shared.items() if count > max(len(parts) / 2, 1)}
    return {
        phone: sum(_letters(part) for part in own if part not in tags or len(own) > 2)
        for phone, own in zip(phones, parts, strict=True)
    }


def _letters(name: str) -> int:
    """Accents and modifiers are not counted. A wide character, as in Chinese, is a syllable at the least."""
    letters = [c for c in name if unicodedata.category(c) in ("Ll", "Lu", "Lo", "Mc")]
    return sum(_WORD_LETTERS if unicodedata.east_asian_width(c) == "W" and c >= "\u3400" else 1 for c in letters)
