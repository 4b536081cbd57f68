"""Tones in the names of phones: accents on a vowel, tone letters, and digits."""

import re
import unicodedata

from xlingual.lang.phones import canonical

VOWELS = "aeiouyæøœɑɐɒɔəɘɛɜɞɤɨɪɯɵɶʉʊʌʏıɩɿʅαεηιουωаеиоуыэюяіє"
ACCENTS = "\u0300\u0301\u0302\u0304\u030b\u030c\u030f\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"
LETTERS = "˥˦˧˨˩ˆˇˉˊˋ0123456789⁰¹²³⁴⁵⁶⁷⁸⁹"
_SYLLABIC = "\u0329\u030d"
_NASALS = "mnŋ"
_CARON = "\u030c"  # makes another consonant of n


def is_nucleus(phone: str) -> bool:
    letters = unicodedata.normalize("NFD", phone)
    return any(character in VOWELS + _SYLLABIC for character in letters)


def toneless(phone: str) -> str:
    """An accent on a consonant makes another consonant, so it stays, unless that is a nasal or is marked as syllabic.

    >>> [toneless(phone) for phone in ["á", "ã̀ː", "a˥˧", "a55", "ǹ", "č", "3"]]
    ['a', 'ãː', 'a', 'a', 'n', 'č', '3']
    """
    letters = unicodedata.normalize("NFD", phone.rstrip(LETTERS) or phone)
    if is_nucleus(letters) or (letters[:1] in _NASALS and _CARON not in letters):
        letters = re.sub(f"[{ACCENTS}]", "", letters)
    return phone if letters == unicodedata.normalize("NFD", phone) else canonical(letters)
