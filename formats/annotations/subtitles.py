"""SubRip (.srt) and WebVTT (.vtt)."""

import html
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from xlingual.corpus.anchors import Row
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.annotations.document import Document, Layer, in_lanes
from xlingual.formats.annotations.placement import Part
from xlingual.formats.annotations.tiers import tier_name
from xlingual.formats.files.reading import PathLike, read_text
from xlingual.formats.files.writing import write_lines
from xlingual.lang.phones import is_silence
from xlingual.lang.spelling import bare

MAX_BYTES = 16 << 20
Cue = tuple[str, Row]  # with its speaker

_TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?"
_TIMES = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_NO_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s([^<>]*+)>")
_VTT_TAG = re.compile(r"<rt>[^<]*+|</?(?:[bicuv]|lang|ruby|rt)(?:[.\s][^<>]*+)?>|<[\d:.]++>")
_SRT_TAG = re.compile(r"</?(?:[biu]|font)(?:\s[^<>]*+)?>|\{\\[^{}]*+}", re.IGNORECASE)
# SubRip has no escapes. A word joiner, which does not show, keeps players from taking text for markup.
_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"[<{\\]|--(?=>)")
_MOST_AT_ONCE = 100
_LONGEST = 7.0  # seconds of a subtitle
_MOST_LETTERS = 84  # two lines


def read_subtitles(path: PathLike, audio: Path | None = None) -> Document:
    """A tier for each voice that WebVTT names. Styling is dropped."""
    lines = [line.strip().lstrip("\ufeff") for line in read_text(path, MAX_BYTES).split("\n")]
    is_vtt = next(filter(None, lines), "").startswith("WEBVTT")
    cues = [cue for start, end, text in _blocks(lines, is_vtt, path) for cue in _spoken(start, end, text, is_vtt)]
    starts = sorted(row.start for _, row in cues)
    ends = sorted(row.end for _, row in cues)
    if any(start < end for start, end in zip(starts[_MOST_AT_ONCE:], ends, strict=False)):
        raise FormatError(path, f"more than the limit of {_MOST_AT_ONCE} subtitles show at once")
    lanes = in_lanes(cues, lambda row: (row.start, row.end))
    layers = [Layer(tier_name(name, "text"), rows, speaker=speaker) for speaker, name, rows in lanes]
    return Document(layers, source=Path(path), audio=audio)


def _blocks(lines: Sequence[str], is_vtt: bool, path: PathLike) -> list[tuple[float, float, list[str]]]:
    cues: list[tuple[float, float, list[str]]] = []
    in_note = False
    for index, line in enumerate(lines):
        opens = index == 0 or not lines[index - 1]
        before_times = index + 1 < len(lines) and "-->" in lines[index + 1]
        if "-->" in line and (line[0].isdigit() or opens):
            cues.append((*_span(line, path, index + 1), []))
            in_note = False
        elif is_vtt and opens and _NO_CUE.match(line):
            in_note = True
        elif not line or in_note or (before_times and (line.isdigit() or (is_vtt and opens))):
            continue
        elif not cues or (opens and line.isdigit()) or re.match(rf"{_TIME}\s*[-–—]+>", line):
            raise FormatError(path, f"expected a subtitle's number and times, found {line[:60]!r}", index + 1)
        else:
            cues[-1][2].append(line)
    return cues


def _span(line: str, path: PathLike, number: int) -> tuple[float, float]:
    match = _TIMES.fullmatch(line)
    if not match or _seconds(*match.groups()[4:]) < _seconds(*match.groups()[:4]):
        problem = f"expected a start and a later end, as in 00:00:01,500 --> 00:00:03,000, found {line[:60]!r}"
        raise FormatError(path, problem, number)
    return _seconds(*match.groups()[:4]), _seconds(*match.groups()[4:])


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return round(3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}"), 3)


def _spoken(start: float, end: float, lines: Sequence[str], is_vtt: bool) -> Iterator[Cue]:
    parts = ["", *_VOICE.split(" ".join(lines))] if is_vtt else ["", " ".join(lines)]
    for speaker, marked in zip(parts[::2], parts[1::2], strict=True):
        text = html.unescape(_VTT_TAG.sub("", marked)) if is_vtt else _SRT_TAG.sub("", marked).replace(_JOINER, "")
        if words := text.split():
            yield html.unescape(speaker).strip(), Row(start, end, " ".join(words))


def cues_of(part: Part, level: str) -> Iterator[Cue]:
    """An utterance as it was typed, from its first word to its last. A long one is divided at its widest pauses."""
    tier = part.alignment.tier("phone") if part.alignment.words is None else part.alignment.words
    rows = map(Row, tier.starts.tolist(), tier.ends.tolist(), tier.labels, strict=True)
    spoken = [row for row in rows if tier is part.alignment.words or not is_silence(row.label)]
    if not tier.timed:
        raise XlingualError("the labels have no times, which subtitles need")
    waiting = [[row] for row in spoken] if level == "word" else [_as_typed(spoken, part.text)]
    while waiting:
        if not (own := waiting.pop()):
            continue
        text = " ".join(" ".join(row.label for row in own).split())
        if len(own) > 1 and (own[-1].end - own[0].start > _LONGEST or len(text) > _MOST_LETTERS):
            middle = range(max(len(own) // 4, 1), len(own) - len(own) // 4)
            cut = max(middle, key=lambda at: (round(own[at].start - own[at - 1].end, 2), -abs(2 * at - len(own))))
            waiting += [own[:cut], own[cut:]]
        elif text:
            yield part.speaker, Row(own[0].start, own[-1].end, text)


def _as_typed(rows: list[Row], text: str) -> list[Row]:
    """The rows with the text shared out among them, punctuation and all."""
    tokens = text.split()
    keys = [bare(row.label) for row in rows], list(map(bare, tokens))
    labels = [""] * len(rows)
    for _, first, last, begin, end in SequenceMatcher(None, *keys).get_opcodes() if rows else ():
        for index in range(begin, end):
            share = first + (index - begin) * (last - first) // (end - begin)
            labels[share if last > first else max(first - 1, 0)] += f" {tokens[index]}"
    return [row._replace(label=label) for row, label in zip(rows, labels, strict=True)]


def write_subtitles(path: PathLike, cues: Sequence[Cue], *, vtt: bool) -> None:
    """Only WebVTT can name speakers."""
    lines = ["WEBVTT", ""] if vtt else []
    for number, (speaker, row) in enumerate(sorted(cues, key=lambda cue: cue[1].start), 1):
        times = f"{_stamp(row.start)} --> {_stamp(row.end)}"
        text = " ".join(row.label.split())
        if vtt:
            voice = f"<v {html.escape(' '.join(speaker.split()), quote=False)}>" if speaker.strip() else ""
            lines += [times, voice + html.escape(text, quote=False), ""]
        else:
            lines += [str(number), times.replace(".", ","), _SRT_MARKUP.sub(rf"\g<0>{_JOINER}", text), ""]
    write_lines(path, lines)


def _stamp(time: float) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
