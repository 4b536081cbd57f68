"""Telling what a path holds."""

import re
from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.annotations import sheets
from xlingual.formats.annotations.registry import IN_FOLDERS, format_of
from xlingual.formats.audio.recording import SUFFIXES
from xlingual.formats.files.reading import PathLike, first_bytes
from xlingual.formats.files.tables import table_kind
from xlingual.formats.htk.folder import is_mmf
from xlingual.formats.htk.parameters import peek_header
from xlingual.formats.kaldi.data import is_data_folder
from xlingual.formats.kaldi.experiment import SHARD, has_gmms, is_experiment, shards
from xlingual.formats.kaldi.stream import BINARY
from xlingual.formats.kaldi.tables import is_specifier
from xlingual.formats.mfa import is_mfa

_BY_SUFFIX = dict.fromkeys(SUFFIXES, "audio") | {".mmf": "model", ".npz": "plugin", ".scp": "script"}
_MATRIX = re.compile(rb"\0B[FDC][MV]| \[\s")
# A key, then a binary object, the first line of a text matrix or vector, or a script's file and offset.
_TABLE = re.compile(rb"[^\0-\x20]+(?: \0B| +\[ *\r?\n|  \[ | [^\n=]+\.(?:ark|txt):[0-9]+(?:\[[0-9:,]+\])?\r?\n)")


def recognise(path: PathLike) -> str:
    """One of: model, corpus, audio, parameters, script, table, alignments, lexicon, mapping, confusion, plugin,
    tree, lang, matrix.
    """
    if is_specifier(path):
        return "table"
    path = Path(path)
    if not path.exists():
        raise FormatError(path, "no such file or folder")
    if kind := _of_kaldi(path):
        return kind
    if path.is_dir():
        return _folder(path)
    if kind := _BY_SUFFIX.get(path.suffix.lower()) or table_kind(path):
        return kind
    if path.suffix.lower() in sheets.SUFFIXES and sheets.read_sheet(path):
        return "corpus"
    if is_mmf(path):
        return "model"
    if path.is_file() and (header := peek_header(path)):
        return "audio" if header.kind.base == "WAVEFORM" else "parameters"
    if first_bytes(path, 4) in (b"RIFF", b"NIST", b"fLaC"):
        return "audio"
    if path.suffix.lower() in (".htk", ".mfc", ".plp", ".fea"):
        return "parameters"
    return "lexicon" if "dict" in path.name.lower() or "lex" in path.name.lower() else "alignments"


def _of_kaldi(path: Path) -> str | None:
    if SHARD.fullmatch(path.name) or (path.is_dir() and shards(path) and not has_gmms(path)):
        return "alignments"
    if is_experiment(path) or is_mfa(path):
        return "model"
    if path.is_dir():
        return "lang" if (path / "topo").is_file() and (path / "phones.txt").is_file() else None
    start = first_bytes(path, 4096)
    if start.removeprefix(BINARY).startswith(b"ContextDependency"):
        return "tree"
    if _MATRIX.match(start):
        return "matrix"
    return "table" if path.name.endswith((".ark", ".ark.gz")) or _TABLE.match(start) else None


def _folder(folder: Path) -> str:
    if is_data_folder(folder):
        return "corpus"
    suffixes = {path.suffix.lower() for path in folder.rglob("*")}
    if not suffixes.isdisjoint(SUFFIXES) and not (folder / "hmmdefs").is_file():
        return "corpus"
    return "alignments" if any(format_of(f"a{suffix}") in IN_FOLDERS for suffix in suffixes) else "model"
