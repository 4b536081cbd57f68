"""Praat's TextGrids."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import le, lt
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.corpus.anchors import Row
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.annotations.ctm import MAX_SECONDS
from xlingual.formats.annotations.document import MARKS, Document, Layer, Marks, distinct, in_lanes
from xlingual.formats.annotations.textgrid_text import GridTier, Interval, textgrid_text
from xlingual.formats.annotations.tiers import LEVELS, Named, kind_and_speaker, tier_name
from xlingual.formats.annotations.voices import marked_voices
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike, first_bytes, read_text, to_number
from xlingual.formats.files.writing import new_file
from xlingual.formats.htk.labels import with_states_read
from xlingual.lang.phones import SILENCE, is_silence

_SHORTEST = 1e-3  # seconds
# To Praat the long form is the short one with comments: only strings, flags and free-standing numbers count.
_ITEM = re.compile(r'(?:\s++|![^\n]*+|[^\s"<\d+.-][^\s"=]*+=?)*+(?:"([^"]*+(?:""[^"]*+)*+)"|([^\s"]++))')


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


def read_document(path: PathLike, audio: Path | None = None) -> Document:
    if Path(path).is_file() and first_bytes(path, 12) == b"ooBinaryFile":
        raise FormatError(path, "binary TextGrids are not supported; save it from Praat as a text file")
    return replace(parse_document(read_text(path), path), source=Path(path), audio=audio)


def parse_document(text: str, path: PathLike) -> Document:
    """Empty intervals are kept, and so are points, as rows of no length."""
    items = _Items(text, path)
    layers = []
    marks = Marks()
    if not items.string("the file type").startswith("ooTextFile") or items.string("the class") != "TextGrid":
        raise items.refuse("not a TextGrid in Praat's long or short text form")
    duration = items.span()[1]
    if items.next(False, "<exists>") != "<exists>":
        raise items.refuse("expected <exists>, and then tiers")
    for _ in range(int(items.number("the number of tiers"))):
        if (kind := items.string("a tier's class")) not in ("IntervalTier", "TextTier"):
            raise items.refuse(f"expected IntervalTier or TextTier, found {kind[:40]!r}; is a size wrong?")
        name = items.string("a tier's name").strip()
        items.span()
        rows = []
        for _ in range(int(items.number("the tier's size"))):
            start, end = items.span() if kind == "IntervalTier" else [items.number("a time")] * 2
            rows.append(Row(max(start, 0), max(end, 0), items.string("a label")))
        rows.sort(key=lambda row: row.start)
        if kind == "TextTier" and name == MARKS:
            marks = Marks.parse("".join(row.label for row in rows), path)
        else:
            layers.append(Layer(name, rows, "intervals" if kind == "IntervalTier" else "points", title=name))
    if _ITEM.match(text, items.at):
        raise items.refuse("more follows the last interval; is a size wrong?")
    names = distinct([layer.name for layer in layers])
    return Document([layer._replace(name=name) for layer, name in zip(layers, names, strict=True)], marks, duration)


def _interval_tiers(document: Document) -> list[Named]:
    return [(layer.title or layer.name, layer.tier()) for layer in document.layers if layer.form != "points"]


def stem_of(path: Path) -> str:
    return id_of_file(re.sub(r"(?i)\.(?:textgrid|eaf|srt|vtt)(\.gz)?$", "", path.name))


def speakers_of(document: Document, tier: str | None = None, unnamed: str = "phone") -> dict[str, Alignment]:
    """`tier` names the only one to take. A lone tier whose name tells no level is of the level `unnamed`."""
    tiers = _interval_tiers(document)
    if tier is None and (voices := marked_voices(document)):
        tiers = []
        for voice, speaker in zip(voices, distinct([voice.speaker for voice in voices]), strict=True):
            states = tier_name(voice.phones.rpartition(" - ")[0], "states")
            own = {"words": voice.words, "phones": voice.phones, "states": states}
            layers = {level: document.by_name[name] for level, name in own.items() if name in document.by_name}
            tiers += [(tier_name(speaker, level), layer.tier()) for level, layer in layers.items()]
    return by_speaker(tiers, document.source or "", tier, unnamed)


def alignments_of(document: Document, tier: str | None = None, unnamed: str = "phone") -> dict[str, Alignment]:
    """Under the file's stem, or `stem-SPEAKER` for each of several speakers."""
    stem = stem_of(document.source or Path())
    speakers = speakers_of(document, tier, unnamed)
    return {f"{stem}-{speaker}" if speaker and len(speakers) > 1 else stem: a for speaker, a in speakers.items()}


def by_speaker(
    tiers: Sequence[Named], path: PathLike, chosen: str | None = None, unnamed: str = "phone"
) -> dict[str, Alignment]:
    names = distinct([name for name, _ in tiers])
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
    lanes = list(in_lanes(parts, _spoken))
    written = []
    for _, lane, alignments in lanes:
        tiers = {f"{level}s": [getattr(a, f"{level}s") for a in alignments] for level in LEVELS[: 2 + states]}
        tiers["confidence"] = [confidence_tier(alignment.phones or alignment.words) for alignment in alignments]
        for title, own in tiers.items():
            if present := [tier for tier in own if tier is not None]:
                written.append(GridTier(tier_name(lane if len(lanes) > 1 else "", title), _intervals(present)))
    _write(path, written, max([duration, _SHORTEST, *(tier.rows[-1][1] for tier in written if tier.rows)]))


def _intervals(tiers: Sequence[Tier]) -> Sequence[Interval]:
    """Those of the tiers in turn, to the microsecond."""
    starts: list[float] = []
    ends: list[float] = []
    labels: list[str] = []
    for tier in tiers:
        starts += tier.starts.round(6).tolist()
        ends += tier.ends.round(6).tolist()
        labels += _labels(tier)
    if all(map(le, [0, *ends], starts, strict=False)) and all(map(lt, starts, ends, strict=True)):
        return list(zip(starts, ends, labels, strict=True))
    return without_overlaps(map(Row, starts, ends, labels, strict=True))


def write_document(path: PathLike, document: Document) -> None:
    end = max([document.duration, _SHORTEST, *(row.end for layer in document.layers for row in layer.rows)])
    tiers = []
    for layer in document.layers:
        name = layer.title or layer.name
        if layer.form == "points":
            tiers.append(GridTier(name, layer.rows, are_points=True))
            continue
        # ELAN lets annotations have no length, and other programs let them overlap. Praat takes neither.
        rows = [("", row if row.end > row.start else row._replace(end=row.start + _SHORTEST)) for row in layer.rows]
        lanes = [without_overlaps(lane) for _, _, lane in in_lanes(rows, lambda row: (row.start, row.end + 9e-4))]
        tiers += [GridTier(name, lane) for lane in lanes or [[Row(0, end, "")]]]
    if document.marks.voices:
        tiers.append(GridTier(MARKS, [(end, end, document.marks.text())], are_points=True))
    _write(path, tiers, end)


def _write(path: PathLike, tiers: Sequence[GridTier], duration: float) -> None:
    with new_file(path) as file:
        file.write(textgrid_text(tiers, duration).encode())


def confidence_tier(tier: Tier | None) -> Tier | None:
    if tier is None or tier.confidences is None:
        return None
    labelled = replace(tier, labels=[f"{value:.2f}" for value in tier.confidences.tolist()])
    return labelled.select(np.flatnonzero([not is_silence(label) for label in tier.labels]))


def _spoken(alignment: Alignment) -> tuple[float, float]:
    """From the first label that is no silence to the last."""
    tier = alignment.phones or alignment.words or alignment.states
    if not tier:
        return 0, 0
    if not tier.timed:
        raise XlingualError("the labels have no times, which a TextGrid needs; choose --format lab or mlf")
    rows = range(len(tier))
    first, last = (next((row for row in way if not is_silence(tier.labels[row])), 0) for way in (rows, rows[::-1]))
    return float(tier.starts[first]), float(tier.ends[last])


def tier_rows(tier: Tier | None) -> Iterator[Row]:
    if tier is not None:
        yield from map(Row, tier.starts.tolist(), tier.ends.tolist(), _labels(tier), strict=True)


def _labels(tier: Tier) -> Sequence[str]:
    """A state is labelled as in HTK, `a[2]` for the first."""
    if tier.numbers is None:
        return tier.labels
    numbered = zip(tier.labels, tier.numbers.tolist(), strict=True)
    return [f"{label}[{number + 1}]" if number else label for label, number in numbered]


def without_overlaps(given: Iterable[Row]) -> list[Row]:
    """Silence gives way first, and then the later row."""

    def is_pause(label: str) -> bool:
        return is_silence(label.partition("[")[0] or label)

    rows: list[Row] = []
    for start, end, label in given:
        while rows and rows[-1].end > start and is_pause(rows[-1].label) and not is_pause(label):
            pause = rows.pop()
            if pause.start < start:
                rows.append(pause._replace(end=start))
        if end > (start := max(start, rows[-1].end if rows else 0)):
            rows.append(Row(start, end, label))
    return rows
