"""Pronunciations in IPA, from espeak-ng."""

import re
import subprocess
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from common.layout import Clip, Lexicon


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text.lower()))


def pronounce(voice: str, clips: Iterable[Clip]) -> dict[str, list[str]]:
    """Each word of the clips without its stress, but for those that espeak-ng takes for another language's."""
    words = sorted({word for clip in clips for word in clip.words})
    command = ["espeak-ng", "-q", "-v", voice, "--ipa", "--sep= ", "--stdin"]
    text = "".join(f"{word}.\n\n" for word in words)
    printed = subprocess.run(command, input=text, encoding="utf-8", capture_output=True, check=True).stdout
    pairs = zip(words, filter(str.strip, printed.splitlines()), strict=True)
    return {word: re.sub("[-ˈˌ]", "", line).split() for word, line in pairs if "(" not in line}


def common_phones(clips: Iterable[Clip], lexicon: Lexicon, least: int) -> dict[str, int]:
    """The phones that occur at `least` so often, with their counts."""
    counts = Counter(phone for clip in clips for word in clip.words for phone in lexicon.get(word, ()))
    return {phone: count for phone, count in sorted(counts.items()) if count >= least}


def within(lexicon: Lexicon, phones: Iterable[str]) -> dict[str, Sequence[str]]:
    """The words that need no other phones."""
    allowed = set(phones)
    return {word: spoken for word, spoken in lexicon.items() if spoken and allowed.issuperset(spoken)}


def is_plausible(clip: Clip, lexicon: Lexicon) -> bool:
    """Whether every word is known, and the clip is about as long as its transcript."""
    known = all(word in lexicon for word in clip.words)
    return known and 0.045 < clip.seconds / (2 + len(clip.phones(lexicon))) < 0.3
