"""Kaldi's data folders."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlingual.corpus import Utterance
from xlingual.errors import FormatError
from xlingual.formats.audio import Recording
from xlingual.formats.reading import PathLike, locate, read_lines, settings, to_number


class Segment(NamedTuple):
    recording: str
    start: float
    end: float | None  # None: to the end of the recording


def is_data_folder(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def read_keyed(path: PathLike) -> Iterator[tuple[int, str, str]]:
    """The line number, the key and the rest of each line. A key may be repeated only with the same value."""
    seen: dict[str, str] = {}
    for number, line in read_lines(path):
        key, value = [*line.split(maxsplit=1), ""][:2]
        if key not in seen:
            seen[key] = value
            yield number, key, value
        elif seen[key] != value:
            raise FormatError(path, f"{key} was given before, with something else", number)


def read_transcripts(path: PathLike) -> dict[str, tuple[str, ...]]:
    return {key: tuple(map(sys.intern, text.split())) for _, key, text in read_keyed(path)}


def read_segments(path: PathLike) -> dict[str, Segment]:
    segments = {}
    for number, key, value in read_keyed(path):
        fields = value.split()
        if len(fields) not in (3, 4):
            raise FormatError(path, f"expected utterance, recording, start and end, found {value[:60]!r}", number)
        start, end = (to_number(text, "a time", path, number) for text in fields[1:3])
        if start < 0 or (end <= start and end != -1):
            raise FormatError(path, f"expected a start of 0 or more and a later end, found {start:g} {end:g}", number)
        segments[key] = Segment(fields[0], start, None if end == -1 else end)
    return segments


def _read_recordings(path: Path) -> dict[str, Recording]:
    recordings = {}
    for number, key, value in read_keyed(path):
        if not value:
            raise FormatError(path, f"expected a file after {key}", number)
        if not value.endswith("|"):
            recordings[key] = Recording(str(locate(value.strip("\"'"), path)))
        elif settings().allow_commands:
            recordings[key] = Recording(value[:-1], command=True)
        else:
            raise FormatError(path, "this line is a command; pass --allow-commands to let it run", number)
    return recordings


def read_data_folder(folder: Path, text: str = "text") -> tuple[list[Utterance], dict[str, str]]:
    """The utterances, and the reason why each other id in the folder is not among them."""
    recordings = _read_recordings(folder / "wav.scp")
    if (folder / "segments").is_file():
        segments = read_segments(folder / "segments")
    else:
        segments = {key: Segment(key, 0.0, None) for key in recordings}
    transcripts = read_transcripts(folder / text) if (folder / text).is_file() else {}
    speakers = {k: v for _, k, v in read_keyed(folder / "utt2spk")} if (folder / "utt2spk").is_file() else {}

    utterances, missing = (
        [],
        {key: "it has a transcript but no audio" for key in transcripts if key not in segments},
    )
    for key, (name, start, end) in segments.items():
        if name in recordings:
            signal = replace(recordings[name], start=start, end=end)
            utterances.append(Utterance(key, signal, transcripts.get(key), speakers.get(key, ""), name, start))
        else:
            missing[key] = f"its recording {name} is not in wav.scp"
    return utterances, missing
