"""Kaldi's data folders."""

import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from xlingual.corpus import Corpus, Utterance
from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.audio.recording import Recording
from xlingual.formats.files.reading import PathLike, locate, read_lines, settings, to_number
from xlingual.formats.kaldi.features import Sample, Store, StoredFeatures
from xlingual.formats.kaldi.tables import Entry, read_script
from xlingual.formats.kaldi.timing import SAMPLES

logger = logging.getLogger("xlingual")


class Segment(NamedTuple):
    recording: str
    start: float
    end: float | None  # None: to the end of the recording
    channel: int | None = None  # from 0


@dataclass(frozen=True)
class SideUtterance(Utterance):
    """An utterance whose recording is, by `reco2file_and_channel`, the channel `side` of `file`."""

    file: str = ""
    side: str = ""


def is_data_folder(folder: Path) -> bool:
    return (folder / "wav.scp").is_file() or (folder / "feats.scp").is_file()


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
        channel = fields[3] if fields[3:] else None
        if channel and not (channel.isdecimal() and len(channel) < 5):
            raise FormatError(path, f"expected a channel, 0 for the left, found {channel[:40]!r}", number)
        segments[key] = Segment(fields[0], start, None if end == -1 else end, int(channel) if channel else None)
    return segments


def _read_optional(path: Path) -> Iterator[tuple[int, str, str]]:
    return read_keyed(path) if path.is_file() else iter(())


def _read_numbers(path: Path) -> dict[str, float]:
    return {key: to_number(value, key, path, number) for number, key, value in _read_optional(path)}


def read_durations(folder: Path, segments: Mapping[str, Segment] | None = None) -> dict[str, float]:
    """The seconds that `segments` or else `utt2dur` give each utterance."""
    if segments is None:
        segments = read_segments(folder / "segments") if (folder / "segments").is_file() else {}
    spans = {key: segment.end - segment.start for key, segment in segments.items() if segment.end is not None}
    return _read_numbers(folder / "utt2dur") | spans


def _with_sides(utterances: Iterable[Utterance], folder: Path) -> list[Utterance]:
    path = folder / "reco2file_and_channel"
    sides = {}
    for number, recording, value in _read_optional(path):
        sides[recording] = value.split()
        if len(sides[recording]) != 2:
            raise FormatError(path, f"expected a recording, a file and a channel, found {value[:60]!r}", number)
    return [
        SideUtterance(**vars(utterance), file=side[0], side=side[1])
        if (side := sides.get(utterance.recording))
        else utterance
        for utterance in utterances
    ]


def _warps(folder: Path) -> Path | None:
    """The file of VTLN factors that Kaldi's scripts would use, if it warps anything."""
    path = folder / ("spk2warp" if (folder / "spk2warp").is_file() else "utt2warp")
    return path if set(_read_numbers(path).values()) - {1.0} else None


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


def _read_signals(folder: Path) -> tuple[dict[str, Recording], dict[str, Entry]]:
    """The recordings and the stored features. Either makes up for the other, but one must be usable."""
    if warps := _warps(folder):
        problem = "VTLN cannot be computed from the audio"
        if not (folder / "feats.scp").is_file():
            raise FormatError(warps, f"{problem}; make feats.scp with Kaldi, or move this file away")
        logger.warning("%s: %s; only feats.scp is used", warps, problem)
        return {}, dict(read_script(folder / "feats.scp"))
    if not (folder / "feats.scp").is_file():
        return _read_recordings(folder / "wav.scp"), {}
    recordings: dict[str, Recording] = {}
    try:
        if (folder / "wav.scp").is_file():
            recordings = _read_recordings(folder / "wav.scp")
        if recordings and not any(map(_is_readable, islice(recordings.values(), SAMPLES))):
            raise FormatError(folder / "wav.scp", "its first recordings cannot be read")
    except FormatError as error:
        logger.warning("%s; only feats.scp is used", error)
        recordings = {}
    try:
        return recordings, dict(read_script(folder / "feats.scp"))
    except FormatError as error:
        if not recordings:
            raise
        logger.warning("%s; only the audio is used", error)
        return recordings, {}


def _is_readable(recording: Recording) -> bool:
    with suppress(UtteranceError):
        return recording.sample_rate() > 0
    return False


def read_data_folder(folder: Path, text: str = "text") -> tuple[list[Utterance], dict[str, str]]:
    """The utterances, and the reason why each other id in the folder is not among them."""
    recordings, entries = _read_signals(folder)
    transcripts = read_transcripts(folder / text) if (folder / text).is_file() else {}
    whole = {key: Segment(key, 0.0, None) for key in [*recordings, *entries]}
    segments = read_segments(folder / "segments") if (folder / "segments").is_file() else whole
    if segments.keys().isdisjoint(transcripts) and not recordings.keys().isdisjoint(transcripts):
        logger.warning("%s is ignored: the transcripts are of whole recordings", folder / "segments")
        segments = whole
    speakers = {key: speaker for _, key, speaker in _read_optional(folder / "utt2spk")}
    audio = {
        key: replace(recordings[name], start=start, end=end, channel=channel)
        for key, (name, start, end, channel) in segments.items()
        if name in recordings
    }
    seconds = read_durations(folder, segments) if entries else {}
    samples = (Sample(entry, audio.get(key), seconds.get(key)) for key, entry in islice(entries.items(), SAMPLES))
    store = Store(folder, tuple(samples))

    utterances = []
    missing = {key: "it has a transcript but no audio" for key in transcripts if key not in segments}
    for key, (name, start, _, _) in segments.items():
        stored = StoredFeatures(entries[key], store, audio.get(key), seconds.get(key)) if key in entries else None
        if signal := stored or audio.get(key):
            utterances.append(Utterance(key, signal, transcripts.get(key), speakers.get(key, ""), name, start))
        else:
            missing[key] = f"its recording {name} is not in wav.scp" if recordings else "it is not in feats.scp"
    return _with_sides(utterances, folder), missing


def read_placements(segments: PathLike) -> Corpus:
    """A corpus that only says where utterances lie: from `segments`, and the files beside it."""
    folder = Path(segments).parent
    speakers = {key: speaker for _, key, speaker in _read_optional(folder / "utt2spk")}
    utterances = (
        Utterance(key, Recording("", start, end), None, speakers.get(key, ""), name, start)
        for key, (name, start, end, _) in read_segments(segments).items()
    )
    return Corpus(tuple(_with_sides(utterances, folder)))
