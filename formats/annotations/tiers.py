"""What a tier's name says. We write `words`, or `SPEAKER - words` as MFA does, and read the forms of others too."""

import re
from functools import cache

from xlingual.alignment import Tier

Named = tuple[str, Tier]
LEVELS = ("word", "phone", "state")
_KINDS = {
    "utterance": r"utterances?|utts?|transcripts?|transcriptions?|sentences?|phrases?|text|tx|orthography|ipu",
    "word": r"words?|ort|ort-mau",
    "phone": r"phones?|phon|phonemes?|segments?|mau",
    "state": r"states?",
    "other": r"confidence|notes?|comments?|translations?|gloss(?:es)?|ft|ge|syllables?|tones?|ref|mb|ps|pos",
}
# Beside any other name, as in SayMore's `Phrase Free Translation` and FLEx's `A_phrase-gls-en`.
_ABOUT = re.compile(r"(?:^|[-_ ])(?:translations?|gloss|gls|lit|notes?|segnum|title)(?:[-_ ]|$)", re.IGNORECASE)
_MAX_NAME = 200


@cache
def _pattern(kinds: tuple[str, ...]) -> re.Pattern[str]:
    kind = "|".join(f"(?P<{kind}>{_KINDS[kind]})" for kind in kinds)
    return re.compile(rf"(?:(?P<before>.*?)[-_:@ ]+)??(?:{kind})(?:[-_:@ ]+(?P<after>.*))?", re.IGNORECASE)


def kind_and_speaker(name: str, kinds: tuple[str, ...] = tuple(_KINDS)) -> tuple[str | None, str]:
    """A name that tells none of the `kinds` is all speaker.

    >>> kind_and_speaker("tx@Ana"), kind_and_speaker("Ana - words"), kind_and_speaker("Ana")
    (('utterance', 'Ana'), ('word', 'Ana'), (None, 'Ana'))
    """
    pattern = _pattern(kinds)
    # In these two forms a speaker may be called anything, even Tone.
    for speaker, _, title in (name.rpartition(" - "), name.partition("@")[::-1]):
        if speaker and (match := pattern.fullmatch(title[:_MAX_NAME])) and not (match["before"] or match["after"]):
            return next(kind for kind in kinds if match[kind]), speaker
    if _ABOUT.search(name):
        return "other" if "other" in kinds else None, ""
    if match := pattern.fullmatch(name[:_MAX_NAME]):
        return next(kind for kind in kinds if match[kind]), match["before"] or match["after"] or ""
    return None, name


def tier_name(speaker: str, title: str) -> str:
    return f"{speaker} - {title}" if speaker else title
