"""HTK's label files and master label files. Times in them are in units of 100 ns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.arrays import Floats
from xlingual.clock import Clock
from xlingual.errors import FormatError
from xlingual.formats.htk.names import in_quotes, quoted, split_names
from xlingual.formats.reading import PathLike, read_lines
from xlingual.formats.writing import write_lines
from xlingual.phones import SILENCE, is_silence

HEADER = "#!MLF!#"
_NUMBERED = re.compile(r"(.+)\[(\d{1,4})\]")
_STATE = re.compile(r"s(\d{1,4})")
_MAX_TIME = 1e14
Lines = Iterable[tuple[int, str]]


class _Label(NamedTuple):
    start: float
    end: float
    levels: list[tuple[str, float]]  # a name and its score for each level


@dataclass(frozen=True)
class _Entry:
    pattern: str
    line: int
    labels: Alignment | None = None
    folder: Path | None = None  # for `->` and `=>`
    deep: bool = False


class Mlf:
    """The entries of one or more master label files, in order."""

    def __init__(self, *paths: PathLike):
        self._by_stem: dict[str, list[tuple[int, _Entry]]] = {}
        self._general: list[tuple[int, _Entry]] = []
        self._paths = paths
        for order, entry in enumerate(entry for path in paths for entry in _entries(path)):
            stem = _stem(entry.pattern)
            general = entry.labels is None or "*" in stem or "?" in stem
            (self._general if general else self._by_stem.setdefault(stem, [])).append((order, entry))

    def by_stem(self) -> dict[str, Alignment]:
        """The entries that each name one utterance."""
        found = {}
        for stem, ((_, first), *others) in self._by_stem.items():
            if clash := next((entry for _, entry in others if entry.pattern != first.pattern), None):
                problem = f"{first.pattern} and {clash.pattern} would both be the utterance {stem}"
                raise FormatError(self._paths[-1], problem, clash.line)
            assert first.labels is not None
            found[stem] = first.labels
        return found

    def find(self, path: str) -> Alignment | None:
        """The labels for a data file. As in HTK the first match wins; failing that, the stem alone is enough."""
        wanted = PurePosixPath(path.replace("\\", "/"))
        wanted = wanted.with_name(f"{wanted.stem}.lab")
        named = self._by_stem.get(wanted.stem, [])
        for _, entry in sorted(named + self._general, key=lambda pair: pair[0]):
            if _matches(entry.pattern, str(wanted)) and (labels := _labels_of(entry, wanted)):
                return labels
        return named[0][1].labels if len(named) == 1 else None


def _stem(pattern: str) -> str:
    return PurePosixPath(pattern.replace("\\", "/")).stem


def _matches(pattern: str, path: str) -> bool:
    pattern = re.sub(r"\.rec$", ".lab", pattern).replace("[", "[[]")
    return fnmatchcase(path, pattern) or fnmatchcase(f"/{path}", pattern)


def _labels_of(entry: _Entry, wanted: PurePosixPath) -> Alignment | None:
    if entry.folder is None:
        return entry.labels
    parts = [part for part in wanted.parts if part not in ("/", "..")]
    places = (entry.folder.joinpath(*parts[-depth:]) for depth in range(1, len(parts) + 1 if entry.deep else 2))
    return next((read_label_file(place) for place in places if place.is_file()), None)


def _entries(path: PathLike) -> Iterator[_Entry]:
    lines = read_lines(path)
    number, line = next(lines, (1, ""))
    if line != HEADER:
        raise FormatError(path, f"expected {HEADER}, found {line[:40]!r}", number)
    for number, line in lines:
        if line == HEADER:  # files that were joined
            continue
        # Windows paths are typed with single backslashes, which HTK would take for escapes.
        fields = [name for name, _ in split_names(re.sub(r"\\(?=[A-Za-z*])", "/", line), path, number)]
        if len(fields) == 3 and fields[1] in ("->", "=>"):
            yield _Entry(fields[0], number, folder=Path(fields[2]), deep=fields[1] == "=>")
            continue
        if len(fields) != 1:
            raise FormatError(path, f'expected a pattern such as "*/name.lab", found {line[:60]!r}', number)
        body = []
        for inner in lines:
            if inner[1] == ".":
                break
            if inner[1].endswith(('.lab"', '.rec"')):
                raise FormatError(path, f"expected a line with a full stop to end {fields[0]}", inner[0])
            body.append(inner)
        else:
            raise FormatError(path, f"the file ends before the full stop that closes {fields[0]}", number)
        yield _Entry(fields[0], number, _parse_labels(body, path))


def read_mlf(path: PathLike) -> dict[str, Alignment]:
    return Mlf(path).by_stem()


def read_label_file(path: PathLike) -> Alignment:
    return _parse_labels(read_lines(path), path)


def _parse_labels(lines: Lines, path: PathLike) -> Alignment:
    """The first alternative. Its levels are states, phones and words, as HVite's -f and -m write them."""
    labels = []
    for number, line in lines:
        if line == "///":
            break
        labels.append(_parse_label(line, path, number))
    if not any(len(label.levels) > 1 for label in labels):
        return with_states_read(_level(labels, 0))
    first, second = _level(labels, 0), _level(labels, 1)
    states = [_STATE.fullmatch(name) for name in first.labels]
    if not all(states) or len(labels[0].levels) < 2:
        return replace(with_states_read(first), words=second)
    owners = np.cumsum([len(label.levels) > 1 for label in labels]) - 1
    numbers = np.array([int(state[1]) - 1 for state in states if state])
    first = replace(first, labels=[second.labels[owner] for owner in owners], numbers=numbers)
    return Alignment(second, _level(labels, 2) or None, first)


def with_states_read(tier: Tier) -> Alignment:
    """Labels of the form `a[2]` are states, which give the phones too. Any others are phones."""
    if not len(tier) or not _NUMBERED.fullmatch(tier.labels[0]):
        return Alignment(tier)
    matches = [match for label in tier.labels if (match := _NUMBERED.fullmatch(label)) and int(match[2]) > 1]
    if len(matches) < len(tier):
        return Alignment(tier)
    numbers = np.array([int(match[2]) - 1 for match in matches])
    states = replace(tier, labels=[match[1] for match in matches], numbers=numbers)
    names = np.array(states.labels, object)
    goes_back = (numbers[1:] <= numbers[:-1]) & (names[1:] != SILENCE)
    firsts = np.flatnonzero(np.append(True, (names[1:] != names[:-1]) | goes_back))
    lasts = np.append(firsts[1:], len(tier)) - 1
    return Alignment(Tier(names[firsts].tolist(), tier.starts[firsts], tier.ends[lasts]), None, states)


def _parse_label(line: str, path: PathLike, number: int) -> _Label:
    fields = split_names(line, path, number)
    times: list[float] = []
    while len(times) < 2 and len(fields) > 1 and fields[0][1]:
        times.append(float(fields.pop(0)[0]))
    if times and not 0 <= times[0] <= times[-1] < _MAX_TIME:
        raise FormatError(path, f"expected a start and then an end that is not before it, found {line[:60]!r}", number)
    levels: list[tuple[str, float]] = []
    for name, is_number in fields:
        if is_number and levels and np.isnan(levels[-1][1]):
            levels[-1] = (levels[-1][0], float(name))
        else:
            levels.append((name, np.nan))
    start, end = [*times, np.nan, np.nan][:2]
    return _Label(start, end, levels)


def _level(labels: list[_Label], level: int) -> Tier:
    """A label of a higher level lasts until the next, but for the silence at its end."""
    rows = [row for row, label in enumerate(labels) if len(label.levels) > level]
    starts = np.array([label.start for label in labels])
    ends = np.array([label.end for label in labels])
    ends[:-1] = np.where(np.isnan(ends[:-1]), starts[1:], ends[:-1])
    lasts = [row - 1 for row in rows[1:]] + [len(labels) - 1] if rows else []
    for i, first in enumerate(rows):
        while lasts[i] > first and is_silence(labels[lasts[i]].levels[0][0]):
            lasts[i] -= 1
    # Phoneticians' label files count in seconds, which shows in their fractions.
    unit = 1 if np.nanmax(ends, initial=0) < 1e5 and (np.nan_to_num(ends) % 1).any() else 1e7
    scores = np.array([labels[row].levels[level][1] for row in rows])
    names = [labels[row].levels[level][0] for row in rows]
    return Tier(names, starts[rows] / unit, ends[lasts] / unit, None if np.isnan(scores).any() else scores)


def write_mlf(path: PathLike, alignments: Iterable[tuple[str, Alignment]], level: str = "phone") -> None:
    """The labels of one level, with those of the levels above beside them as HVite has it."""
    entries = (
        "\n".join([in_quotes(f"*/{key}.lab"), *label_lines(alignment, level), "."]) for key, alignment in alignments
    )
    write_lines(path, chain([HEADER], entries))


def label_lines(alignment: Alignment, level: str) -> list[str]:
    tier = alignment.tier(level)
    above = {"state": [alignment.phones, alignment.words], "phone": [alignment.words], "word": []}[level]
    lines = _names_and_scores(tier)
    if not tier.timed:
        return lines
    if tier.numbers is not None:
        pairs = zip(tier.labels, tier.numbers.tolist(), strict=True)
        lines = [f"s{n + 1}" if alignment.phones else quoted(f"{phone}[{n + 1}]") for phone, n in pairs]
    for higher in above:
        if not higher or not len(tier):
            break
        rows = np.searchsorted(tier.starts, higher.starts - 1e-6).clip(max=len(tier) - 1)
        for row, text, lasting in zip(
            rows.tolist(), _names_and_scores(higher), higher.ends > higher.starts, strict=True
        ):
            lines[row] += f" {text}" * bool(lasting)
    starts, ends = (_ticks(times, alignment.clock) for times in (tier.starts, tier.ends))
    return [f"{start} {end} {line}" for start, end, line in zip(starts, ends, lines, strict=True)]


def _names_and_scores(tier: Tier) -> list[str]:
    spelled = {label: quoted(label) for label in set(tier.labels)}
    if tier.scores is None:
        return [spelled[label] for label in tier.labels]
    return [f"{spelled[label]} {score:.6f}" for label, score in zip(tier.labels, tier.scores.tolist(), strict=True)]


def _ticks(seconds: Floats, clock: Clock | None) -> list[int]:
    """HTK puts frame t at t shifts, without the offset of its centre."""
    return np.rint(1e7 * (seconds if clock is None else clock.frames(seconds) * clock.shift)).astype(np.int64).tolist()
