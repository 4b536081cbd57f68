"""The words that a language model, a lexicon and an acoustic model have in common."""

import logging
from collections.abc import Iterable, Sequence

from xlingual.errors import XlingualError, some
from xlingual.lang.backoff import SENTENCE_END, SENTENCE_START, BackoffModel, kneser_ney
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.ngram import TextCounts
from xlingual.lang.phones import is_silence, is_speech
from xlingual.lang.spelling import Headwords
from xlingual.model import AcousticModel
from xlingual.model.stand_ins import namesakes, nearest, with_stand_ins

logger = logging.getLogger("xlingual")

_NO_WORDS = {SENTENCE_START, SENTENCE_END, "<unk>", "<UNK>", "!!UNK"}
Pronunciations = dict[str, list[Pronunciation]]


def estimated(text: TextCounts, lexicon: Lexicon) -> BackoffModel:
    """An n-gram that is open to every word of the lexicon, and spells the text's words as the lexicon does."""
    headwords = Headwords(lexicon.entries)
    labels = tuple(headwords.find(label) or (label.lower() if lexicon.spell else label) for label in text.labels)
    spoken = (word for word, ways in lexicon.entries.items() if _is_word(word, ways))
    return kneser_ney(TextCounts(labels, text.counts), spoken)


def _is_word(word: str, ways: Iterable[Pronunciation]) -> bool:
    return word not in _NO_WORDS and any(is_speech(phone) for way in ways for phone in way.phones)


def look_up(words: Iterable[str], lexicon: Lexicon) -> Pronunciations:
    """The pronunciations of those words that have any."""
    found = {}
    for word in words:
        parts = lexicon.pronounce([word])
        if len(parts) == 1 and _is_word(word, parts[0].pronunciations):
            found[word] = list(parts[0].pronunciations)
    return found


def shared_words(language: BackoffModel, lexicon: Lexicon) -> Pronunciations:
    """Those that only one of the two has are counted and named."""
    found = look_up(language.words, lexicon)
    if not found:
        sides = f"the first has {some(language.words, 6)}; the second has {some(lexicon.entries, 6)}"
        raise XlingualError(f"the language model and the lexicon share no word: {sides}")
    others = (word for word in language.words if word not in found and word not in _NO_WORDS)
    if unsaid := [word for word in others if word not in lexicon.entries and not lexicon.is_pause(word)]:
        _name("of the language model are not in the lexicon", unsaid)
    headwords = Headwords(lexicon.entries)
    used = set(map(headwords.find, found))
    if unused := [word for word, ways in lexicon.entries.items() if word not in used and _is_word(word, ways)]:
        _name("of the lexicon are not in the language model", unused)
    return found


def _name(problem: str, words: Sequence[str]) -> None:
    logger.warning("%d words %s, and cannot be recognised: %s", len(words), problem, some(words, 20))


def in_phones_of(
    model: AcousticModel, words: Pronunciations, quietly: bool = False
) -> tuple[AcousticModel, Pronunciations]:
    """The model with stand-ins for phones that it lacks, and the pronunciations in its names, without pauses.

    `quietly` leaves out the words that would need stand-ins.
    """
    phones = {phone for ways in words.values() for way in ways for phone in way.phones}
    missing = sorted(phone for phone in phones if model.spelling(phone) is None and is_speech(phone))
    if missing and not quietly:
        stand_ins = namesakes(missing, model.phones)
        stand_ins |= nearest([p for p in missing if p not in stand_ins], phones, list(filter(is_speech, model.phones)))
        if stand_ins:
            pairs = some((f"{phone} as {name}" for phone, name in stand_ins.items()), 100)
            logger.warning("the model lacks %d phones of the lexicon, which get stand-ins: %s", len(stand_ins), pairs)
            model = with_stand_ins(model, stand_ins)
    names = {phone: model.spelling(phone) for phone in phones}
    pauses = set(filter(is_silence, phones))
    sayable: Pronunciations = {}
    for word, ways in words.items():
        best: dict[tuple[str, ...], float] = {}
        for way in ways:
            spelled = tuple(names[phone] or "" for phone in way.phones if phone not in pauses)
            if spelled and all(spelled):
                best[spelled] = max(way.probability, best.get(spelled, 0))
        if best:
            sayable[word] = [Pronunciation(*way) for way in best.items()]
    if len(sayable) < len(words) and not quietly:
        lacking = some(sorted(phone for phone in phones - pauses if names[phone] is None), 20)
        if 2 * len(sayable) < len(words):
            raise XlingualError(f"most words have phones that the model lacks: {lacking}; it has {some(model.phones)}")
        _name(f"have phones that the model lacks ({lacking})", [word for word in words if word not in sayable])
    return model, sayable
