"""espeak-ng's pronunciations, as one phone a token in plain IPA."""

import re
import unicodedata

VOWELS = "aeiouyæøœɐɑɒɔəɘɚɛɜɤɨɪɯɵʉʊʌʏ"
_MARKS = "[ːʰʲʷˤ\u0300-\u036f]*"
_AFFRICATE = f"(?:[tʈ]{_MARKS}[sʃɕʂ]|[dɖ]{_MARKS}[zʒʑʐ]|pf){_MARKS}"
_PHONE = re.compile(f"{_AFFRICATE}|(?:[{VOWELS}]{_MARKS}){{1,2}}|[^ ]{_MARKS}")
_NOT_IPA = re.compile("[^a-zæçðøħŋœβθχɐ-ʯːʰʲʷˤ\u0300-\u036f]")

# Patterns where espeak-ng prints its own names for sounds, or a neighbouring symbol, and the IPA for them.
_EVERYWHERE = {"[\u0361\u033b]": "", "ʲ+": "ʲ", "ː+": "ː", "ᵻ": "ɪ", "ε": "ɛ", "g": "ɡ", f"([{VOWELS}])\\1": r"\1ː"}
_SPLIT_AFFRICATE = {"d (?=[zʒʐ])": "d"}
_CORRECTIONS = {
    "ar": {r"\.": "", "ʕʕ": "ʕ", "s̪": "sˤ", "t̪": "tˤ"},
    "be": {**_SPLIT_AFFRICATE, f"(?<=[{VOWELS}])ʲ": " j", "ɭʲ": "lʲ", "ɭ": "ɫ"},
    "bg": _SPLIT_AFFRICATE,
    "ca": _SPLIT_AFFRICATE,
    "da": {f"[ʔ?](?=[{VOWELS}])": "", "(?<=[bdfɡkptʋ] )ɐ̯": "ʁ"},  # the first is stød, and no stop
    "el": _SPLIT_AFFRICATE,
    "es": {"pː": "p"},
    "es-419": {"pː": "p"},
    "lt": {"l̩": "ɫ", "ɭ": "lʲ"},
    "ml": {r"r\.": "ɻ"},
    "pt-br": {"æ": "ɐ", "y": "ɪ"},
    "ro": {"y": "ɨ"},
    "tn": {"ɡ": "x", "β": "b"},
}
# espeak-ng gives these Malayalam letters the wrong voicing at the start of a word.
_INITIALS = {"ക": "k", "ച": "c", "ട": "ʈ", "ത": "t", "പ": "p", "ഢ": "ɖʰ"}


def words_of(text):
    """The words, or none if the text may not be just what is said: it has digits, brackets or abbreviations."""
    words = re.sub('[-.,;!?¡¿"«»„“”…]', " ", unicodedata.normalize("NFC", text)).split()
    if any(unicodedata.category(letter)[0] not in "LM" for word in words for letter in word):
        return []
    if len(words) > 1 and any(len(word) > 1 and word.isupper() for word in words):
        return []
    return [word.lower() for word in words]


def phones_of(language, word, tokens):
    """Diphthongs and affricates are one phone. Gives none where espeak-ng spelt the word out, or left IPA."""
    spoken = " ".join(tokens)
    for pattern, replacement in {**_EVERYWHERE, **_CORRECTIONS.get(language, {})}.items():
        spoken = re.sub(pattern, replacement, spoken)
    phones = _PHONE.findall(spoken)
    if any(_NOT_IPA.search(phone) or phone[0] in "ːʰʲʷˤ" for phone in phones):
        return []
    if language not in ("ar", "ml") and _is_spelt(word, phones):  # their letters are meant to be read by name
        return []
    if word[0] in _INITIALS:
        return [_INITIALS[word[0]], *phones[1:]]
    return phones


def _is_spelt(word, phones):
    if len(word) == 1:
        return len(phones) > 1
    letters = unicodedata.normalize("NFD", word)
    return len(phones) > len(word) + 2 or not re.search("[aeiouyæøаеиоуыэюяъіαεηιουω]", letters)
