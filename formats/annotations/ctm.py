"""CTM: `utterance channel start duration label [confidence]`, in seconds."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NoReturn

import numpy as np

from xlingual.alignment import Tier
from xlingual.base.arrays import Floats
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, chunks_of, read_text, to_number
from xlingual.formats.files.writing import write_lines

MAX_SECONDS = 1e7
_COLUMNS = np.dtype([("id", "O"), ("channel", "O"), ("start", "f8"), ("duration", "f8"), ("label", "O")])


def read_ctm(path: PathLike) -> dict[str, Tier]:
    """A tier for each utterance, in order of time. An id with several channels gives `id-A`, `id-B`."""
    runs: dict[str, dict[str, list[Tier]]] = {}
    all_sure = True
    for number, lines in _chunks(read_text(path)):
        for key, channel, run in _runs(path, number, lines):
            runs.setdefault(key, {}).setdefault(channel, []).append(run)
            all_sure &= run.confidences is not None
    return {
        key if len(sides) == 1 else f"{key}-{channel}": _joined(parts, all_sure)
        for key, sides in runs.items()
        for channel, parts in sides.items()
    }


def _chunks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Some lines at a time, with the number of the first. Comments are blanked."""
    number = 1
    for chunk in chunks_of(text):
        lines = chunk.split("\n")
        if ";" in chunk or "\ufeff" in chunk:
            lines = ["" if line.lstrip().startswith(";;") else line.lstrip("\ufeff") for line in lines]
        yield number, lines
        number += len(lines) - 1


def _runs(path: PathLike, number: int, lines: list[str]) -> Iterator[tuple[str, str, Tier]]:
    """Each run of lines that have one id and one channel, and do not go back in time."""
    if (first := next((fields for line in lines if (fields := line.split())), None)) is None:
        return
    try:
        rows = np.loadtxt(lines, _COLUMNS, comments=None, usecols=range(5), ndmin=1)
    except ValueError:
        rows = np.array(list(_checked_rows(path, number, lines)), _COLUMNS)
    ids, channels, starts = rows["id"], rows["channel"], rows["start"].copy()
    ends, labels = starts + rows["duration"], list(map(sys.intern, rows["label"].tolist()))
    if not ((starts >= 0) & (rows["duration"] >= 0) & (ends < MAX_SECONDS)).all():
        list(_checked_rows(path, number, lines))
    sure = _confidences(lines) if len(first) > 5 else None
    breaks = (ids[1:] != ids[:-1]) | (channels[1:] != channels[:-1]) | (starts[1:] < starts[:-1])
    for a, b in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(rows)]):
        yield ids[a], channels[a], Tier(labels[a:b], starts[a:b], ends[a:b], None, None if sure is None else sure[a:b])


def _joined(runs: list[Tier], sure: bool) -> Tier:
    if len(runs) == 1 and sure == (runs[0].confidences is not None):
        return runs[0]
    starts, ends = np.concatenate([run.starts for run in runs]), np.concatenate([run.ends for run in runs])
    confidences = np.concatenate([run.confidences for run in runs]) if sure else None
    whole = Tier([label for run in runs for label in run.labels], starts, ends, None, confidences)
    return whole.select(np.argsort(starts, kind="stable"))


def _checked_rows(path: PathLike, first: int, lines: list[str]) -> Iterator[tuple[str, str, float, float, str]]:
    """The slow way, which knows its line numbers."""
    for number, line in enumerate(lines, first):
        if fields := line.split():
            if len(fields) < 5:
                _refuse(path, number, line, "expected utterance, channel, start, duration and label")
            start = to_number(fields[2], "the start", path, number)
            duration = to_number(fields[3], "the duration", path, number)
            if min(start, duration) < 0 or start + duration >= MAX_SECONDS:
                _refuse(path, number, line, f"expected times from 0 to {MAX_SECONDS:.0f} seconds")
            yield fields[0], fields[1], start, duration, fields[4]


def _refuse(path: PathLike, number: int, line: str, problem: str) -> NoReturn:
    raise FormatError(path, f"{problem}, found {line.strip()[:80]!r}", number)


def _confidences(lines: list[str]) -> Floats | None:
    """Column six, if it can be a probability on every line."""
    try:
        values = np.loadtxt(lines, comments=None, usecols=5, ndmin=1)
    except ValueError:
        return None
    return values if ((values >= 0) & (values <= 1)).all() else None


def write_ctm(
    path: PathLike, tiers: Iterable[tuple[str, Tier]], sides: Mapping[str, tuple[str, str]] | None = None
) -> None:
    """A state is written as in HTK, `a[2]` for the first. Blanks inside a name become underscores.

    `sides` gives the file and the channel to write in place of a key.
    """
    entries = (_lines(*(sides or {}).get(key, (key, "1")), tier) for key, tier in tiers if len(tier))
    write_lines(path, map("\n".join, entries))


def _lines(key: str, channel: str, tier: Tier) -> list[str]:
    if not tier.timed:
        raise XlingualError(f"the labels of {key} have no times, which a CTM needs")
    key, plain = "_".join(key.split()), {label: "_".join(label.split()) for label in set(tier.labels)}
    labels = [plain[label] for label in tier.labels]
    if tier.numbers is not None:
        labels = [f"{label}[{number + 1}]" for label, number in zip(labels, tier.numbers.tolist(), strict=True)]
    if tier.confidences is not None:
        labels = [f"{label} {sure:.3f}" for label, sure in zip(labels, tier.confidences.tolist(), strict=True)]
    starts = tier.starts.round(4)
    rows = zip(starts.tolist(), (tier.ends.round(4) - starts).tolist(), labels, strict=True)
    return [f"{key} {channel} {start:.4f} {duration:.4f} {label}" for start, duration, label in rows]
