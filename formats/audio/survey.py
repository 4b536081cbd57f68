"""What is amiss with the files of a corpus. It is told once and before the work, since a cluster's log goes unread."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from xlingual.corpus import Utterance
from xlingual.errors import UtteranceError, some
from xlingual.formats.audio.headers import wav_data
from xlingual.formats.audio.media import is_media
from xlingual.formats.audio.recording import RATES, Recording

_WIDE_BAND = 16000  # Hz; a higher rate adds nothing to the features that we choose
_NAMED = 20

logger = logging.getLogger("xlingual")


def survey(utterances: Iterable[Utterance]) -> None:
    """Name the files that are cut short, and those with a narrower band than the rest."""
    headers = _headers(utterances)
    if truncated := [path for path, header in headers.items() if header.truncated]:
        logger.warning(
            "truncated audio, shorter than its header says (%d of %d files): %s. The sound that is there is used, but "
            "HTK stops on such a file (error 6253). Copy it again, or mend its header: sox FILE mended.wav",
            len(truncated), len(headers), some(truncated, _NAMED),
        )  # fmt: skip
    if longer := [path for path, header in headers.items() if header.understated]:
        logger.warning(
            "audio that is longer than its header says (%d of %d files): %s. All of it is used, but other programs "
            "stop early. Mend its header: sox --ignore-length FILE mended.wav",
            len(longer), len(headers), some(longer, _NAMED),
        )  # fmt: skip
    rates = {header.rate for header in headers.values()}
    widest = min(max(rates, default=0), _WIDE_BAND)
    for rate in sorted(rate for rate in rates if rate < widest):
        narrow = [path for path, header in headers.items() if header.rate == rate]
        logger.warning(
            "audio at %g Hz lacks the upper band of features for %g Hz (%d of %d files): %s",
            rate, widest, len(narrow), len(headers), some(narrow, _NAMED),
        )  # fmt: skip


class _Facts(NamedTuple):
    rate: float
    truncated: bool
    understated: bool = False


def _headers(utterances: Iterable[Utterance]) -> dict[str, _Facts]:
    """No command is run and no video decoded for this, and the audio behind stored features may never be needed."""
    signals = (utterance.signal for utterance in utterances)
    files = {audio.path: audio for audio in signals if isinstance(audio, Recording) and not audio.command}
    headers = {}
    for path, audio in files.items():
        with suppress(UtteranceError, OSError, ValueError):  # named when its utterances are skipped
            if not is_media(path):
                headers[path] = _facts(audio)
    return headers


def _facts(audio: Recording) -> _Facts:
    with open(audio.path, "rb", buffering=512) as source:  # noqa: PTH123  (a corpus may have a million files)
        data = wav_data(source)
    if data and data.rate in RATES:
        return _Facts(data.rate, data.stated > data.held and not data.streamed, data.understated)
    header = audio.header()
    return _Facts(header.rate, header.truncated)
