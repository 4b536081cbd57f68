"""HTK's script files: a data file on each line, or `name=path[first,last]` for a part of one."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from xlingual.corpus import Utterance
from xlingual.corpus.utterances import Signal
from xlingual.errors import FormatError
from xlingual.formats.audio.recording import SUFFIXES, Recording
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike, first_bytes, locate, read_lines
from xlingual.formats.htk.label_search import LabelSearch
from xlingual.formats.htk.labels import read_label_file
from xlingual.formats.htk.parameters import ParameterFile, peek_header

_LINE = re.compile(r"(?:([^=\[\]]+)=)?(.+?)(?:\[(\d{1,12}),\s*(\d{1,12})\])?")


def read_script(path: PathLike, label_files: Sequence[PathLike] = (), words: bool = False) -> list[Utterance]:
    """Transcripts come from the master label files, or else from a `.lab` beside each data file.

    With `words`, labels that have a level of words give that level.
    """
    search = LabelSearch(*label_files)
    utterances: dict[str, Utterance] = {}
    for number, line in read_lines(path):
        name, file, signal = _parse_line(line, path, number)
        logical = PurePosixPath(name.replace("\\", "/"))
        key = id_of_file(logical.stem)
        if key in utterances:
            if utterances[key].signal == signal:
                continue
            raise FormatError(path, f"two different files would both be the utterance {key}", number)
        labels = search.find(name)
        if labels is None and key != logical.stem:  # an MLF spells out what a file's name cannot hold
            labels = search.find(f"{logical.parent}/{key}.lab")
        if not label_files and os.path.lexists(beside := file.parent / f"{file.stem}.lab"):
            labels = read_label_file(beside)
        tier = None if labels is None else labels.words if words and labels.words else labels.phones
        utterances[key] = Utterance(key, signal, None if tier is None else tuple(tier.labels))
    return list(utterances.values())


def _parse_line(line: str, path: PathLike, number: int) -> tuple[str, Path, Signal]:
    if line[0] in "\"'" and line[0] in line[1:]:
        line = line[1 : line.index(line[0], 1)]
    elif len(fields := line.split()) == 2 and not _exists(line, path):
        line = fields[0]  # HCopy's scripts name a source and a target
    match = _LINE.fullmatch(line)
    if match is None or not Path(match[2]).name or "\0" in line:
        raise FormatError(path, f"expected the name of a data file, found {line[:60]!r}", number)
    name, written, first, last = match.groups()
    if name and _exists(line, path):  # a file with = in its name
        name, written = None, line
    file = locate(written, path)
    if _is_audio(file):
        if first is None:
            return name or written, file, Recording(str(file))
        rate = Recording(str(file)).sample_rate()  # a part of a waveform is counted in samples
        return name or written, file, Recording(str(file), int(first) / rate, (int(last) + 1) / rate)
    return name or written, file, ParameterFile(str(file), int(first or 0), int(last) + 1 if last else None)


def _exists(name: str, script: PathLike) -> bool:
    return os.path.lexists(locate(name, script))


def _is_audio(file: Path) -> bool:
    if file.suffix.lower() in SUFFIXES:
        return True
    try:
        header = peek_header(file)
        return header.kind.base == "WAVEFORM" if header else first_bytes(file, 4) in (b"RIFF", b"NIST", b"fLaC")
    except OSError:
        return False
