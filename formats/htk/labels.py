"""HTK's label files and master label files. Times in them are in units of 100 ns."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats
from xlingual.base.clock import Clock
from xlingual.errors import FormatError
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike, locate, read_lines
from xlingual.formats.files.writing import file_name, write_lines
from xlingual.formats.htk.names import in_quotes, quoted, split_names
from xlingual.lang.phones import SILENCE, is_silence

HEADER = "#!MLF!#"
_NUMBERED = re.compile(r"(.+)\[(\d{1,4})\]")
_STATE = re.compile(r"s(\d{1,4})")
_BACKSLASH_IN_PATH = re.compile(r"(?<!\\)\\(?=[A-Za-z*])")
_SPECIAL = re.compile(r"[*?/\\]")
_BARE_NAMES = re.compile(r"""(?:[^\s"'\\/]++\n)++""")
_PLAIN = re.compile(r"(?:\d{1,14} \d{1,14} \S+\n)+|(?P<scored>(?:\d{1,14} \d{1,14} \S+ -?\d+\.\d+\n)+)")
_TICKS = 1e7  # in a second
_MAX_TIME = 1e14


class _Label(NamedTuple):
    start: float
    end: float
    levels: list[tuple[str, float]]  # a name and its score for each level


@dataclass(frozen=True)
class Entry:
    """A pattern with its labels, or with the folder in which to look for them."""

    pattern: str
    line: int
    labels: Alignment | None = None
    folder: Path | None = None  # for `->` and `=>`
    deep: bool = False

    @property
    def utterance(self) -> str | None:
        """The id, if these are the labels of just one utterance."""
        stem = PurePosixPath(self.pattern.replace("\\", "/")).stem
        return None if self.labels is None or "*" in stem or "?" in stem else stem


def read_entries(path: PathLike) -> Iterator[Entry]:
    lines = read_lines(path)
    number, line = next(lines, (1, ""))
    if line != HEADER:
        raise FormatError(path, f"expected {HEADER}, found {line[:40]!r}", number)
    for number, line in lines:
        if line == HEADER:  # files that were joined
            continue
        # Windows paths are typed with single backslashes, which HTK would take for escapes.
        fields = [name for name, _ in split_names(_BACKSLASH_IN_PATH.sub("/", line), path, number)]
        if len(fields) == 3 and fields[1] in ("->", "=>"):
            yield Entry(fields[0], number, folder=locate(fields[2], path), deep=fields[1] == "=>")
        elif len(fields) == 1:
            yield Entry(fields[0], number, _parse_labels(_body(lines, path, fields[0], number), path))
        else:
            raise FormatError(path, f'expected a pattern such as "*/name.lab", found {line[:60]!r}', number)


def _body(lines: Iterator[tuple[int, str]], path: PathLike, pattern: str, start: int) -> list[tuple[int, str]]:
    """The lines up to the next full stop."""
    body: list[tuple[int, str]] = []
    for number, line in lines:
        if line == ".":
            return body
        if line.endswith(('.lab"', '.rec"')):
            raise FormatError(path, f"expected a line with a full stop to end {pattern}", number)
        body.append((number, line))
    raise FormatError(path, f"the file ends before the full stop that closes {pattern}", start)


def read_mlf(path: PathLike) -> dict[str, Alignment]:
    """The entries that each name one utterance. As in HTK, the first of two with one pattern wins."""
    entries: dict[str, Entry] = {}
    for entry in read_entries(path):
        if (key := entry.utterance) is not None and entries.setdefault(key, entry).pattern != entry.pattern:
            problem = f"{entries[key].pattern} and {entry.pattern} would both be the utterance {key}"
            raise FormatError(path, problem, entry.line)
    return {id_of_file(key): entry.labels for key, entry in entries.items() if entry.labels}


def read_label_file(path: PathLike) -> Alignment:
    return _parse_labels(list(read_lines(path)), path)


def _parse_labels(lines: Sequence[tuple[int, str]], path: PathLike) -> Alignment:
    """The first alternative. Its levels are states, phones and words, as HVite's -f and -m write them."""
    if tier := _plain_tier(lines, path):
        return with_states_read(tier)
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


def _plain_tier(lines: Sequence[tuple[int, str]], path: PathLike) -> Tier | None:
    """A column at a time, if each line is just a name, two times and a name, or those and a score."""
    text = "".join([f"{line}\n" for _, line in lines])
    if _BARE_NAMES.fullmatch(text):
        return Tier.untimed(text.split())
    if (plain := _PLAIN.fullmatch(text)) is None:
        return None
    fields, width = plain[0].split(), 4 if plain["scored"] else 3
    starts, ends = (np.array(list(map(float, fields[column::width]))) / _TICKS for column in (0, 1))
    if (starts > ends).any():
        return None
    written = fields[2::width]
    rows = {name: row for row, name in enumerate(written)}
    names = {name: split_names(name, path, lines[row][0])[0][0] for name, row in rows.items()}
    scores = np.array(list(map(float, fields[3::width]))) if plain["scored"] else None
    return Tier([names[name] for name in written], starts, ends, scores)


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
        if is_number and levels and math.isnan(levels[-1][1]):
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
    unit = 1 if np.nanmax(ends, initial=0) < 1e5 and (np.nan_to_num(ends) % 1).any() else _TICKS
    scores = np.array([labels[row].levels[level][1] for row in rows])
    names = [labels[row].levels[level][0] for row in rows]
    return Tier(names, starts[rows] / unit, ends[lasts] / unit, None if np.isnan(scores).any() else scores)


def write_mlf(path: PathLike, alignments: Iterable[tuple[str, Alignment]], level: str = "phone") -> None:
    """The labels of one level, with those of the levels above beside them as HVite has it."""
    entries = ("\n".join([_pattern(key), *label_lines(alignment, level), "."]) for key, alignment in alignments)
    write_lines(path, chain([HEADER], entries))


def _pattern(key: str) -> str:
    """An id that would be read as a path or a wildcard is spelled as its feature file is."""
    is_misread = _SPECIAL.search(key) or id_of_file(key) != key
    return in_quotes(f"*/{file_name(key) if is_misread else key}.lab")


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
        texts = _names_and_scores(higher)
        for index in np.flatnonzero(higher.ends > higher.starts).tolist():
            lines[rows[index]] += f" {texts[index]}"
    starts, ends = (_ticks(times, alignment.clock) for times in (tier.starts, tier.ends))
    return [f"{start} {end} {line}" for start, end, line in zip(starts, ends, lines, strict=True)]


def _names_and_scores(tier: Tier) -> list[str]:
    spelled = {label: quoted(label) for label in set(tier.labels)}
    if tier.scores is None:
        return [spelled[label] for label in tier.labels]
    return [f"{spelled[label]} {score:.6f}" for label, score in zip(tier.labels, tier.scores.tolist(), strict=True)]


def _ticks(seconds: Floats, clock: Clock | None) -> list[int]:
    """HTK puts frame t at t shifts, without the offset of its centre."""
    return (
        np.rint(_TICKS * (seconds if clock is None else clock.frames(seconds) * clock.shift)).astype(np.int64).tolist()
    )
