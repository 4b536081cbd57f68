"""Transcripts in a spreadsheet: a row for each utterance, with its file and its text."""

import re
import unicodedata
from typing import NamedTuple

from xlingual.errors import FormatError
from xlingual.formats.annotations.ctm import MAX_SECONDS
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.tables import read_table
from xlingual.lang.spelling import bare

SUFFIXES = (".csv", ".tsv", ".xlsx")
EXPECTED = "expected a header with the columns file and text, and optionally speaker, start and end"
_STARTS = ("start", "begin", "start_time", "begin_time", "onset", "tmin", "from")
_ENDS = ("end", "stop", "end_time", "offset", "tmax", "to")
_SECONDS = ("", "_s", "_(s)", "_(sec)", "_(seconds)", "_-_ss.msec", "_-_hh:mm:ss.ms")  # the last as ELAN exports
_MILLISECONDS = ("_ms", "_(ms)", "_-_msec")
_COLUMNS = {
    "file": ("file", "filename", "file_name", "audio", "audio_file", "recording", "path", "wav", "media", "sound"),
    "text": ("text", "transcript", "transcription", "sentence", "orthography", "utterance", "words", "word"),
    "speaker": ("speaker", "participant", "speaker_id", "talker", "client_id"),
    "start": [name + unit for name in _STARTS for unit in _SECONDS],
    "end": [name + unit for name in _ENDS for unit in _SECONDS],
    "start_ms": [name + unit for name in _STARTS for unit in _MILLISECONDS],
    "end_ms": [name + unit for name in _ENDS for unit in _MILLISECONDS],
}
_RESULTS = {"phone", "previous"}  # columns of the tables that we write
_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{1,12}(?:[.,]\d*)?(?:[eE][-+]?\d\d?)?|[.,]\d+)")


class Line(NamedTuple):
    """`end` is None for the end of the recording."""

    number: int
    file: str
    text: str
    speaker: str
    start: float
    end: float | None


def read_sheet(path: PathLike) -> list[Line] | None:
    """None for a table of something else. Times are seconds, or `m:ss.s` or `h:mm:ss.s`."""
    rows = read_table(path, ["file", "text"], _COLUMNS, wrapped=True)
    if rows is None or (rows and _RESULTS & rows[0][1].keys()):
        return None
    lines = []
    speakers: dict[str, str] = {}  # each as it is first typed
    for number, cells in rows:
        start, end = (_time(cells, column, path, number) for column in ("start", "end"))
        if not cells["file"]:
            raise FormatError(path, f"expected the name of a recording beside {cells['text'][:60]!r}", number)
        if (start is None) != (end is None) or (end is not None and end <= (start or 0)):
            raise FormatError(path, "expected a start and a later end, or neither", number)
        speaker = speakers.setdefault(bare(cells.get("speaker", "")), cells.get("speaker", ""))
        lines.append(Line(number, cells["file"], cells["text"], speaker, start or 0.0, end))
    return lines


def names_files(path: PathLike) -> bool:
    """Whether a table that `read_sheet` does not take may have been meant for it."""
    rows = read_table(path, ["file"], _COLUMNS, wrapped=True)
    return bool(rows and not _RESULTS & rows[0][1].keys())


def _time(cells: dict[str, str], column: str, path: PathLike, line: int) -> float | None:
    text = unicodedata.normalize("NFKC", cells.get(column) or cells.get(f"{column}_ms", ""))
    if not text or text == "NA":
        return None
    if match := _TIME.fullmatch(text):
        time = 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3].replace(",", "."))
        if (seconds := time if cells.get(column) else time / 1000) < MAX_SECONDS:
            return seconds
    raise FormatError(path, f"expected the {column} as 75.5 or 1:15.5, found {text[:40]!r}", line)
