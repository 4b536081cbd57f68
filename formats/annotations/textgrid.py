"""Praat's TextGrids."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.annotations.ctm import MAX_SECONDS
from xlingual.formats.annotations.tiers import LEVELS, Named, kind_and_speaker, tier_name
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike, first_bytes, read_text, to_number
from xlingual.formats.files.writing import new_file
from xlingual.formats.htk.labels import with_states_read
from xlingual.lang.phones import SILENCE, is_silence

# To Praat the long form is the short one with comments: only strings, flags and free-standing numbers count.
_ITEM = re.compile(r'(?:\s++|![^\n]*+|[^\s"<\d+.-][^\s"=]*+=?)*+(?:"([^"]*+(?:""[^"]*+)*+)"|([^\s"]++))')
_OVERLAP = 1e-3  # seconds that two utterances may share through rounding

Row = tuple[float, float, str]


class _Items:
    def __init__(self, text: str, path: PathLike):
        self.text, self.path, self.at = text, path, 0

    def refuse(self, problem: str) -> FormatError:
        return FormatError(self.path, problem, self.text.count("\n", 0, self.at) + 1)

    def next(self, quoted: bool, what: str) -> str:
        if not (match := _ITEM.match(self.text, self.at)):
            raise self.refuse(f"the file is cut short: expected {what}")
        self.at = match.end()
        if (item := match[1 if quoted else 2]) is None:
            raise self.refuse(f"expected {what}, found {match[match.lastindex or 0][:40]!r}")
        return item

    def string(self, what: str) -> str:
        return self.next(True, f"{what} in quotes").replace('""', '"')

    def number(self, what: str) -> float:
        text = self.next(False, what)
        try:
            value = to_number(text, what, self.path, None)
        except FormatError:
            value = MAX_SECONDS
        if abs(value) >= MAX_SECONDS:
            raise self.refuse(f"expected {what} below {MAX_SECONDS:.0f}, found {text[:40]!r}")
        return value

    def span(self) -> tuple[float, float]:
        start, end = self.number("a start time"), self.number("an end time")
        if end < start:
            raise self.refuse(f"the end at {end:g} is before its start at {start:g}")
        return start, end


def read_tiers(path: PathLike) -> list[Named]:
    """The interval tiers with their names, empty intervals included. Point tiers have no stretches to give."""
    if Path(path).is_file() and first_bytes(path, 12) == b"ooBinaryFile":
        raise FormatError(path, "binary TextGrids are not supported; save it from Praat as a text file")
    return parse_tiers(read_text(path), path)


def parse_tiers(text: str, path: PathLike) -> list[Named]:
    items, tiers = _Items(text, path), []
    if not items.string("the file type").startswith("ooTextFile") or items.string("the class") != "TextGrid":
        raise items.refuse("not a TextGrid in Praat's long or short text form")
    items.span()
    if items.next(False, "<exists>") != "<exists>":
        raise items.refuse("expected <exists>, and then tiers")
    for _ in range(int(items.number("the number of tiers"))):
        if (kind := items.string("a tier's class")) not in ("IntervalTier", "TextTier"):
            raise items.refuse(f"expected IntervalTier or TextTier, found {kind[:40]!r}; is a size wrong?")
        name, rows = items.string("a tier's name").strip(), []
        items.span()
        for _ in range(int(items.number("the tier's size"))):
            start, end = items.span() if kind == "IntervalTier" else (items.number("a time"), 0)
            rows.append((max(start, 0), max(end, 0), " ".join(items.string("a label").split())))
        if kind == "IntervalTier":
            tiers.append((name, _tier(sorted(rows, key=lambda row: row[0]))))
    if _ITEM.match(text, items.at):
        raise items.refuse("more follows the last interval; is a size wrong?")
    return tiers


def _tier(rows: Sequence[Row]) -> Tier:
    return Tier([row[2] for row in rows], np.array([row[0] for row in rows]), np.array([row[1] for row in rows]))


def read_textgrid(path: PathLike, tier: str | None = None, unnamed: str = "phone") -> dict[str, Alignment]:
    """Under the file's stem, or `stem-SPEAKER` for each of several speakers.

    `tier` names the only one to take. A lone tier whose name tells no level is of the level `unnamed`.
    """
    stem = id_of_file(re.sub(r"(?i)\.textgrid(\.gz)?$", "", Path(path).name))
    speakers = by_speaker(read_tiers(path), path, tier, unnamed)
    return {f"{stem}-{speaker}" if speaker and len(speakers) > 1 else stem: a for speaker, a in speakers.items()}


def _distinct(names: Sequence[str]) -> list[str]:
    """Praat lets tiers share a name. Those are told apart as `name#1`, `name#2`."""
    counts = Counter(names)
    seen = Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name}#{seen[name]}" if counts[name] > 1 else name)
    return distinct


def by_speaker(
    tiers: Sequence[Named], path: PathLike, chosen: str | None = None, unnamed: str = "phone"
) -> dict[str, Alignment]:
    names = _distinct([name for name, _ in tiers])
    advice = f"choose with `convert --tier` among its interval tiers: {some(map(repr, names), 20) or 'none'}"
    if chosen in names:
        tiers = [tiers[names.index(chosen)]]
    elif chosen is not None:
        count = sum(name == chosen for name, _ in tiers)
        raise FormatError(path, f"{count or 'no'} tiers are called {chosen!r}; {advice}")
    speakers: dict[str, dict[str, Tier]] = {}
    for name, tier in tiers:
        level, speaker = kind_and_speaker(name, LEVELS)
        if level:
            own = speakers.setdefault(speaker, {})
            if own.setdefault(level, tier) is not tier:
                raise FormatError(path, f"two tiers hold the same speaker's {level}s; {advice}")
    if not speakers and len(tiers) != 1:
        raise FormatError(path, f"cannot tell which tier to take; call one `phones`, or {advice}")
    return {speaker: _alignment(own) for speaker, own in (speakers or {"": {unnamed: tiers[0][1]}}).items()}


def _alignment(tiers: Mapping[str, Tier]) -> Alignment:
    """Empty text is silence among phones, and nothing among words and states."""
    phones = tiers.get("phone")
    words, states = (
        None if (tier := tiers.get(level)) is None else tier.select(np.flatnonzero(list(map(bool, tier.labels))))
        for level in ("word", "state")
    )
    numbered = with_states_read(states) if states else Alignment()
    if phones is None:
        return replace(numbered, words=words)
    return Alignment(replace(phones, labels=[label or SILENCE for label in phones.labels]), words, numbered.states)


def write_textgrid(
    path: PathLike, parts: Sequence[tuple[str, Alignment]], duration: float = 0.0, states: bool = False
) -> None:
    """`parts` are a recording's utterances with their speakers, already at their times in it.

    A speaker whose utterances overlap gets further tiers, since the intervals of one cannot.
    """
    from praatio.utilities.textgrid_io import getTextgridAsStr

    lanes = dict(_lanes(parts))
    tiers = {}
    for speaker, alignments in lanes.items():
        prefix = speaker if len(lanes) > 1 else ""
        for level in LEVELS[: 2 + states]:
            if own := [tier for a in alignments if (tier := getattr(a, f"{level}s")) is not None]:
                tiers[tier_name(prefix, f"{level}s")] = _rows(own)
        if own := [_confidences(a.phones) for a in alignments if a.phones and a.phones.confidences is not None]:
            tiers[tier_name(prefix, "confidence")] = _rows(own)
    end = max([duration, 0.001, *(rows[-1][1] for rows in tiers.values() if rows)])
    listed = [
        {"class": "IntervalTier", "name": name, "xmin": 0, "xmax": end, "entries": rows or [(0, end, "")]}
        for name, rows in tiers.items()
    ]
    text = getTextgridAsStr(
        {"xmin": 0, "xmax": end, "tiers": listed}, "long_textgrid", True, minimumIntervalLength=None
    )
    with new_file(path) as file:
        file.write(text.encode())


def _confidences(phones: Tier) -> Tier:
    spoken = phones.select(np.flatnonzero([not is_silence(label) for label in phones.labels]))
    assert spoken.confidences is not None
    return replace(spoken, labels=[f"{value:.2f}" for value in spoken.confidences.tolist()])


def _lanes(parts: Sequence[tuple[str, Alignment]]) -> Iterator[tuple[str, list[Alignment]]]:
    """Speakers keep the order in which `parts` first name them."""
    speakers: dict[str, list[tuple[float, list[Alignment]]]] = {speaker: [] for speaker, _ in parts}
    for (start, end), speaker, alignment in sorted(((_spoken(a), s, a) for s, a in parts), key=lambda part: part[:2]):
        lanes = speakers.setdefault(speaker, [])
        free = next((i for i, (busy, _) in enumerate(lanes) if busy <= start + _OVERLAP), len(lanes))
        lanes += [(end, [])] * (free == len(lanes))
        lanes[free][1].append(alignment)
        lanes[free] = (end, lanes[free][1])
    for speaker, lanes in speakers.items():
        for index, (_, alignments) in enumerate(lanes):
            yield f"{speaker} ({index + 1})".strip() if index else speaker, alignments


def _spoken(alignment: Alignment) -> tuple[float, float]:
    """From the first label that is no silence to the last."""
    tier = alignment.phones or alignment.words or alignment.states
    if not tier:
        return 0, 0
    if not tier.timed:
        raise XlingualError("the labels have no times, which a TextGrid needs; choose --format lab or mlf")
    rows = [row for row, label in enumerate(tier.labels) if not is_silence(label)] or [0]
    return float(tier.starts[rows[0]]), float(tier.ends[rows[-1]])


def _rows(tiers: Sequence[Tier]) -> list[Row]:
    """Intervals that do not overlap. Silence gives way first."""
    rows: list[Row] = []
    for tier in tiers:
        numbers = [0] * len(tier) if tier.numbers is None else tier.numbers.tolist()
        times = tier.starts.round(6).tolist(), tier.ends.round(6).tolist()
        for start, end, label, number in zip(*times, tier.labels, numbers, strict=True):
            while rows and rows[-1][1] > start and is_silence(rows[-1][2].partition("[")[0]) and not is_silence(label):
                first, _, text = rows.pop()
                rows += [(first, start, text)] * (first < start)
            if end > (start := max(start, rows[-1][1] if rows else 0)):
                rows.append((start, end, f"{label}[{number + 1}]" if number else label))
    return rows
