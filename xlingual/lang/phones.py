"""What a phone's name says. Apart from these conventions, names are opaque text."""

import re
import unicodedata

SILENCE = "sil"
SHORT_PAUSE = "sp"
SPOKEN_NOISE = "spn"
SILENCE_NAMES = (SILENCE, "SIL", "<sil>", "<SIL>", "pau", "h#", "nonspeech")
_FILLERS = {SPOKEN_NOISE, "SPN", "nsn", "NSN", "noise", "dummy", "laugh", "fp", "breath"}
_POSITION = re.compile(r"(.+)_[BIES]")
_IN_CONTEXT = re.compile(r"(?:([^-+]+)-)?([^-+]+)(?:\+([^-+]+))?")


def is_silence(phone: str) -> bool:
    return phone in SILENCE_NAMES or phone in (SHORT_PAUSE, "")


def is_speech(phone: str) -> bool:
    return not is_silence(phone) and phone not in _FILLERS


def canonical(name: str) -> str:
    """The form in which composed and decomposed spellings of a name are equal."""
    return unicodedata.normalize("NFC", name)


def without_position(name: str) -> str:
    """`a` for `a_B`, `a_I`, `a_E` and `a_S`: a word's beginning, inside, end and single phone."""
    match = _POSITION.fullmatch(name)
    return match[1] if match else name


def split_context(name: str) -> tuple[str | None, str, str | None]:
    """The left neighbour, the phone and the right neighbour in `l-p+r`, `l-p`, `p+r` or `p`."""
    match = _IN_CONTEXT.fullmatch(name)
    return (match[1], match[2], match[3]) if match else (None, name, None)


def join_context(left: str | None, phone: str, right: str | None) -> str:
    return (f"{left}-" if left else "") + phone + (f"+{right}" if right else "")
