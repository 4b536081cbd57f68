"""What is amiss with the files of a corpus. It is told once and before the work, since a cluster's log goes unread."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from xlingual.corpus import Utterance
from xlingual.errors import UtteranceError, some
from xlingual.formats.annotations.placement import audio_of
from xlingual.formats.audio.recording import Header, Recording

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
    rates = {header.rate for header in headers.values()}
    widest = min(max(rates, default=0), _WIDE_BAND)
    for rate in sorted(rate for rate in rates if rate < widest):
        narrow = [path for path, header in headers.items() if header.rate == rate]
        logger.warning(
            "audio at %g Hz lacks the upper band of features for %g Hz (%d of %d files): %s",
            rate, widest, len(narrow), len(headers), some(narrow, _NAMED),
        )  # fmt: skip


def _headers(utterances: Iterable[Utterance]) -> dict[str, Header]:
    files: dict[str, Recording] = {}
    for utterance in utterances:
        # A command behind stored features may never need to be run.
        if (audio := audio_of(utterance)) and (audio is utterance.signal or not audio.command):
            files.setdefault(audio.path, audio)
    headers = {}
    for path, audio in files.items():
        with suppress(UtteranceError):  # named when its utterances are skipped
            headers[path] = audio.header()
    return headers
