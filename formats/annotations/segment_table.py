"""A row for each phone or word, for R and for spreadsheets."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.annotations.placement import Part, Placed
from xlingual.formats.files.reading import PathLike, to_number
from xlingual.formats.files.tables import read_table, write_rows
from xlingual.formats.files.workbook import write_workbook
from xlingual.lang.phones import SILENCE, canonical, is_silence

_TIMES = ("start", "end", "duration", "confidence")
COLUMNS = {
    "phone": ("file", "speaker", "utterance", "word", "phone", "previous", "next", *_TIMES, "word_start", "word_end"),
    "word": ("file", "speaker", "utterance", "word", "previous", "next", *_TIMES),
}
KINDS = ("csv", "tsv", "xlsx")
_DIGITS = 4
_PAUSE = 0.02  # seconds without a label, across which two labels are no neighbours


def write_segment_table(path: PathLike, recordings: Iterable[tuple[str, Placed]], level: str, kind: str) -> None:
    if level not in COLUMNS:
        raise XlingualError(f"a table has phones or words; leave out --level {level}")
    rows = chain([COLUMNS[level]], _rows(recordings, level))
    if kind == "xlsx":
        write_workbook(path, rows)
    else:
        write_rows(path, rows, "\t" if kind == "tsv" else ",")


def _rows(recordings: Iterable[tuple[str, Placed]], level: str) -> Iterator[Sequence[object]]:
    """Times are seconds of the recording. Pauses have no rows, and show as the neighbour `sil`."""
    for name, recording in recordings:
        for part in sorted(recording.parts, key=lambda part: part.start):
            head = (name, part.speaker, part.utterance.id if part.utterance else None)
            yield from ((*head, *cells) for cells in _cells(part, level))


def _cells(part: Part, level: str) -> Iterator[Sequence[object]]:
    tier = part.alignment.tier(level)
    if not tier.timed:
        raise XlingualError("the labels have no times, which a table of durations needs")
    if level == "phone":
        tier = tier.select(np.flatnonzero([not is_silence(label) for label in tier.labels]))
    starts = tier.starts.round(_DIGITS).tolist()
    ends = tier.ends.round(_DIGITS).tolist()
    words = part.alignment.words
    for row, label in enumerate(tier.labels):
        before = tier.labels[row - 1] if row and starts[row] - ends[row - 1] < _PAUSE else SILENCE
        after = tier.labels[row + 1] if row + 1 < len(tier) and starts[row + 1] - ends[row] < _PAUSE else SILENCE
        sure = None if tier.confidences is None else round(float(tier.confidences[row]), 3)
        cells = (label, before, after, starts[row], ends[row], round(ends[row] - starts[row], _DIGITS), sure)
        if level == "word":
            yield cells
        else:
            word, *span = _word_at(words, (starts[row] + ends[row]) / 2)
            yield word, *cells, *span


def _word_at(words: Tier | None, time: float) -> tuple[str | None, float | None, float | None]:
    row = int(np.searchsorted(words.starts, time, "right")) - 1 if words else -1
    if words is None or row < 0 or time > words.ends[row]:
        return None, None, None
    return words.labels[row], round(float(words.starts[row]), _DIGITS), round(float(words.ends[row]), _DIGITS)


def read_segment_table(path: Path) -> dict[str, Alignment]:
    """Under each file's name, or `name-SPEAKER` for each of several speakers."""
    level = next((level for level in COLUMNS if read_table(path, ["file", level, "start", "end"])), None)
    if level is None:
        raise FormatError(path, "expected a table with the columns file, phone or word, start and end")
    files: dict[str, dict[str, list[tuple[float, float, str]]]] = {}
    for number, cells in read_table(path, ["file", level, "start", "end"]) or ():
        start, end = (to_number(cells[column], column, path, number) for column in ("start", "end"))
        if not 0 <= start <= end:
            raise FormatError(path, "expected a start and a later end", number)
        if cells[level]:
            speakers = files.setdefault(canonical(cells["file"]), {})
            speakers.setdefault(canonical(cells.get("speaker", "")), []).append((start, end, cells[level]))
    alignments = {}
    for name, speakers in files.items():
        for speaker, rows in speakers.items():
            starts, ends, labels = zip(*sorted(rows), strict=True)
            tier = Tier(list(labels), np.array(starts), np.array(ends))
            key = f"{name}-{speaker}" if len(speakers) > 1 else name
            alignments[key] = Alignment(tier) if level == "phone" else Alignment(words=tier)
    return alignments
