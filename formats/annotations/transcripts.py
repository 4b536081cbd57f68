"""The transcript that lies beside a recording: plain text, a label file, or a file with tiers."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlingual.alignment import Tier
from xlingual.corpus.anchors import Anchor, Plan
from xlingual.errors import FormatError
from xlingual.formats.annotations.corrections import Corrections
from xlingual.formats.annotations.document import Document, Voice
from xlingual.formats.annotations.registry import format_of, read_document
from xlingual.formats.annotations.tiers import LEVELS, kind_and_speaker
from xlingual.formats.annotations.voices import voices_of
from xlingual.formats.files.reading import read_lines
from xlingual.formats.files.tables import delimiter_of, split_cells
from xlingual.formats.htk.labels import read_label_file
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import is_silence
from xlingual.lang.spelling import WORD_BREAK, visible

SUFFIXES = (".eaf", ".textgrid", ".txt", ".lab", ".vtt", ".srt")  # the first that is there is taken
_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_TIMED = re.compile(rf"({_NUMBER})\s+({_NUMBER})(?:\s+(.*))?")
_HEADER = re.compile(r"\W*(?:start|begin|tmin)\W", re.IGNORECASE)
_TIME = re.compile(r"(?:^|\t)(?:\d+:)*\d+[.,]\d+(?=\t)")  # a cell of its own
_XWAVES = re.compile(rf"{_NUMBER}\s+-?\d+\s+(.*)")
_SUBTITLE = re.compile(r"\d\d:\d\d[.,]\d+ +--> ")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u00ad\u200e\u200f\u2060\x1a"))
# Seconds, for a tier of single words or phones.
_TURN_GAP = 1.0  # without a label, at which it is divided even in silence
_TOUCHING = 0.05  # without a label, at which it is not divided even in speech
_QUIET_MARGIN = 0.25
_TIGHT_MARGIN = 0.02  # the part of a window that reaches past its frame

Quiet = Callable[[float, float], bool]  # whether nobody speaks from one time to another


class Turn(NamedTuple):
    """What one speaker says from `start` to `end`, which is None for the end of the recording."""

    words: tuple[str, ...]
    start: float = 0.0
    end: float | None = None
    speaker: str = ""
    text: str = ""  # as it was typed
    voice: Voice | None = None
    plan: Plan = ()


def read_turns(
    path: Path,
    lexicon: Lexicon | None,
    tiers: Sequence[str] = (),
    quiet: Quiet = lambda start, end: True,
    audio: Path | None = None,
) -> list[Turn]:
    """With a `lexicon` words are wanted, and else phones, where a file has both. `tiers` names those to read."""
    if has_tiers(path):
        document = read_document(path, audio)
        voices = voices_of(document, lexicon is not None, tiers)
        return [turn for voice in voices for turn in _voice_turns(document, voice, lexicon, quiet)]
    found = _read_text(path, lexicon)
    turns = [turn._replace(text="") for turn in _turns(found, lexicon, quiet)] if isinstance(found, Tier) else found
    return turns if lexicon else [turn._replace(words=_phones(turn.words)) for turn in turns]


def has_tiers(path: Path) -> bool:
    format = format_of(path)
    return format is not None and format.read_document is not None


def words_of(text: str, lexicon: Lexicon | None) -> tuple[str, ...]:
    return _tokens(text) if lexicon else _phones(_tokens(text))


def _voice_turns(document: Document, voice: Voice, lexicon: Lexicon | None, quiet: Quiet) -> Iterator[Turn]:
    layer = document.by_name[voice.phones if lexicon is None and voice.words and voice.phones else voice.text]
    # Each annotation of ELAN and each subtitle is meant as a whole, and is the parent of what we add.
    is_whole = not layer.title or voice in document.marks.voices
    is_whole = is_whole and kind_and_speaker(layer.name)[0] not in LEVELS and layer.name != voice.phones
    corrections = Corrections(document, voice, lexicon)
    for turn in _turns(layer.tier(), lexicon, quiet, is_whole):
        words = turn.words if lexicon else _phones(turn.words)
        turn = turn._replace(words=words, speaker=voice.speaker, voice=voice)
        if plan := corrections.plan(words, turn.start, turn.end or 0):
            anchors = [step for step in plan if isinstance(step, Anchor)]
            turn = turn._replace(
                words=words_of(" ".join(step if isinstance(step, str) else step.head.label for step in plan), lexicon),
                start=min([turn.start, *(anchor.start for anchor in anchors)]),
                end=max([turn.end or 0, *(anchor.end for anchor in anchors)]),
                plan=plan,
            )
        yield turn


def _phones(tokens: Sequence[str]) -> tuple[str, ...]:
    """Without a lexicon to say otherwise, a space of no width is a space."""
    parts = (visible(part) for token in tokens for part in token.split(WORD_BREAK))
    return tuple(sys.intern(part) for part in parts if part)


def _read_text(path: Path, lexicon: Lexicon | None) -> list[Turn] | Tier:
    """A tier, if the lines have times in seconds."""
    numbered = _without_delimiters(list(read_lines(path)))
    lines = [line for _, line in numbered]
    if lines and lines[0].startswith(("{\\rtf", "File type =", "#!MLF!#")):
        raise FormatError(path, f"expected plain text, found {lines[0][:30]!r}; save it as plain text", numbered[0][0])
    if cue := next((number for number, line in numbered if _SUBTITLE.search(line)), None):
        raise FormatError(path, "these are subtitles; let the name of the file end in .srt or .vtt", cue)
    if "#" in lines[:12] and (ends := _all_match(_XWAVES, lines[lines.index("#") + 1 :])):
        return [Turn(_tokens(" ".join(match[1] for match in ends if not (lexicon and lexicon.is_pause(match[1])))))]
    if len(lines) > 1 and _HEADER.match(lines[0]) and _TIMED.fullmatch(lines[1]):
        numbered, lines = numbered[1:], lines[1:]
    timed = [(number, match) for number, line in numbered if (match := _TIMED.fullmatch(line))]
    if 2 * len(timed) <= len(lines) or (len(lines) == 1 and not _is_span(timed[0][1])):
        if 2 * sum(len(_TIME.findall(line)) > 1 for line in lines) > len(lines):
            problem = f"expected words alone, or `start end words` in seconds, found {lines[-1][:60]!r}"
            raise FormatError(path, problem, numbered[-1][0])
        return [Turn(_tokens(" ".join(lines)))]
    if path.suffix.lower() == ".lab" and all(match[1].isdigit() and match[2].isdigit() for _, match in timed):
        labels = read_label_file(path)
        tier = labels.words if lexicon and labels.words else labels.tier("phone")
        return [Turn(tuple(label for label in tier.labels if not (lexicon and lexicon.is_pause(label))))]
    return _read_timed(path, numbered)


def _without_delimiters(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Timed lines that went through a spreadsheet, as if they had blanks between their cells."""
    last = [line for _, line in lines[-1:]]
    delimiter = delimiter_of(last, lambda cells: cells[2:] and all(re.fullmatch(_NUMBER, cell) for cell in cells[:2]))
    return [(number, " ".join(split_cells(line, delimiter))) for number, line in lines] if delimiter else lines


def _all_match(pattern: re.Pattern[str], lines: Sequence[str]) -> list[re.Match[str]]:
    matches = [match for line in lines if (match := pattern.fullmatch(line))]
    return matches if len(matches) == len(lines) else []


def _is_span(match: re.Match[str]) -> bool:
    """Whether a lone line begins with times, and not with two numbers that were spoken."""
    return match[1] == "0" or not (match[1] + match[2]).isdigit()


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(map(sys.intern, text.translate(_INVISIBLE).split()))


def _read_timed(path: Path, lines: Sequence[tuple[int, str]]) -> list[Turn] | Tier:
    """Lines of `start end text` in seconds, as Audacity and ELAN export them."""
    rows = []
    for number, line in lines:
        if line.startswith("\\"):  # Audacity's frequencies of the label above
            continue
        match = _TIMED.fullmatch(line)
        start, end = (float(time.replace(",", ".")) for time in match.groups()[:2]) if match else (1, 0)
        if not match or end < start:
            raise FormatError(path, f"expected a start, a later end and then text, found {line[:60]!r}", number)
        rows.append((start, end, match[3] or ""))
    starts, ends, labels = zip(*sorted(rows), strict=True)
    if all(time % 1 == 0 for time in starts + ends) and max(ends) > 5000:  # samples, as in TIMIT, or HTK's units
        return [Turn(_tokens(" ".join(labels)))]
    return Tier(labels, np.array(starts), np.array(ends))


def _turns(tier: Tier, lexicon: Lexicon | None, quiet: Quiet, is_whole: bool = False) -> list[Turn]:
    """An interval of several words is a turn, and so is any in a tier that `is_whole`.

    Single words and phones are run together, but never across speech that has no label.
    """
    is_pause = lexicon.is_pause if lexicon else is_silence
    rows = zip(tier.starts.tolist(), tier.ends.tolist(), tier.labels, strict=True)
    every = (Turn(_tokens(label), start, end, text=label) for start, end, label in rows)
    turns = [turn for turn in every if not all(map(is_pause, turn.words))]
    if is_whole or sum(len(_phones(turn.words)) > 1 for turn in turns) > len(turns) / 5:
        return turns
    runs: list[list[Turn]] = []
    for turn in turns:
        before = (runs[-1][-1].end or 0) if runs else -_TURN_GAP
        gap = turn.start - before
        if gap >= _TURN_GAP or (gap > _TOUCHING and not quiet(before, turn.start)):
            runs.append([])
        runs[-1].append(turn)
    return [_as_one(run, quiet) for run in runs]


def _as_one(run: Sequence[Turn], quiet: Quiet) -> Turn:
    start = run[0].start
    end = max(turn.end or 0 for turn in run)
    # Twice the margin is listened to, so that two turns never claim the same silence.
    start -= _QUIET_MARGIN if quiet(start - 2 * _QUIET_MARGIN, start) else _TIGHT_MARGIN
    end += _QUIET_MARGIN if quiet(end, end + 2 * _QUIET_MARGIN) else _TIGHT_MARGIN
    return Turn(tuple(word for turn in run for word in turn.words), max(start, 0), end)
