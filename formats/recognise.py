"""Telling what a path holds."""

from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.audio import SUFFIXES
from xlingual.formats.htk.folder import is_mmf
from xlingual.formats.htk.parameters import peek_header
from xlingual.formats.kaldi.data import is_data_folder
from xlingual.formats.reading import PathLike, first_bytes
from xlingual.formats.tables import table_kind

_BY_SUFFIX = dict.fromkeys(SUFFIXES, "audio") | {".mmf": "model", ".npz": "plugin", ".scp": "script"}


def recognise(path: PathLike) -> str:
    """One of: model, corpus, audio, parameters, script, alignments, lexicon, mapping, confusion, plugin."""
    path = Path(path)
    if not path.exists():
        raise FormatError(path, "no such file or folder")
    if path.is_dir():
        return _folder(path)
    if kind := _BY_SUFFIX.get(path.suffix.lower()) or table_kind(path):
        return kind
    if is_mmf(path):
        return "model"
    if header := peek_header(path):
        return "audio" if header.kind.base == "WAVEFORM" else "parameters"
    if first_bytes(path, 4) in (b"RIFF", b"NIST", b"fLaC"):
        return "audio"
    if path.suffix.lower() in (".htk", ".mfc", ".plp", ".fea"):
        return "parameters"
    return "lexicon" if "dict" in path.name.lower() or "lex" in path.name.lower() else "alignments"


def _folder(folder: Path) -> str:
    if is_data_folder(folder):
        return "corpus"
    suffixes = {path.suffix.lower() for path in folder.rglob("*")}
    if not suffixes.isdisjoint(SUFFIXES) and not (folder / "hmmdefs").is_file():
        return "corpus"
    return "alignments" if suffixes & {".lab", ".rec"} else "model"
