"""CTM: `utterance channel start duration label [confidence]`, in seconds."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from xlingual.alignment import Tier
from xlingual.arrays import Floats
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.reading import PathLike, read_text, to_number
from xlingual.formats.writing import write_lines

MAX_SECONDS = 1e7
_COLUMNS = np.dtype([("id", "O"), ("channel", "O"), ("start", "f8"), ("duration", "f8"), ("label", "O")])


def read_ctm(path: PathLike) -> dict[str, Tier]:
    """A tier for each utterance, in order of time. An id with several channels gives `id-A`, `id-B`."""
    text = read_text(path)
    lines = text.split("\n")
    if ";;" in text or "\ufeff" in text:
        lines = ["" if line.lstrip().startswith(";;") else line.lstrip("\ufeff") for line in lines]
    first = next((fields for line in lines if (fields := line.split())), None)
    if first is None:
        return {}
    try:
        rows = np.loadtxt(lines, _COLUMNS, comments=None, usecols=range(5), ndmin=1)
    except ValueError:
        rows = np.array(list(_checked_rows(path, lines)), _COLUMNS)
    starts, durations = rows["start"], rows["duration"]
    if not ((starts >= 0) & (durations >= 0) & (starts + durations < MAX_SECONDS)).all():
        list(_checked_rows(path, lines))
    confidences = _confidences(lines) if len(first) > 5 else None

    tiers = {}
    for key, chosen in _rows_by_utterance(rows).items():
        chosen = chosen[np.argsort(starts[chosen], kind="stable")]
        begins = starts[chosen]
        sure = None if confidences is None else confidences[chosen]
        tiers[key] = Tier(rows["label"][chosen].tolist(), begins, begins + durations[chosen], None, sure)
    return tiers


def _checked_rows(path: PathLike, lines: list[str]) -> Iterator[tuple[str, str, float, float, str]]:
    """The slow way, which knows its line numbers."""
    for number, line in enumerate(lines, 1):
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


def _rows_by_utterance(rows: NDArray[Any]) -> dict[str, NDArray[np.int64]]:
    ids, channels = rows["id"], rows["channel"]
    changes = np.flatnonzero((ids[1:] != ids[:-1]) | (channels[1:] != channels[:-1])) + 1
    edges = [0, *changes.tolist(), len(rows)]
    runs: dict[str, dict[str, list[NDArray[np.int64]]]] = {}
    for start, end in pairwise(edges):
        runs.setdefault(ids[start], {}).setdefault(channels[start], []).append(np.arange(start, end))
    return {
        key if len(sides) == 1 else f"{key}-{channel}": np.concatenate(parts)
        for key, sides in runs.items()
        for channel, parts in sides.items()
    }


def write_ctm(path: PathLike, tiers: Iterable[tuple[str, Tier]]) -> None:
    """A state is written as in HTK, `a[2]` for the first. Blanks inside a name become underscores."""
    write_lines(path, ("\n".join(_lines(key, tier)) for key, tier in tiers if len(tier)))


def _lines(key: str, tier: Tier) -> list[str]:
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
    return [f"{key} 1 {start:.4f} {duration:.4f} {label}" for start, duration, label in rows]
