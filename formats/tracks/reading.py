"""Any articulator tracks, by their path."""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from xlingual.corpus import Corpus
from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.audio.recording import SUFFIXES as AUDIO_SUFFIXES
from xlingual.formats.files.lazy import LazyTable
from xlingual.formats.files.reading import PathLike, decode, note_input, read_bytes, settings, under
from xlingual.formats.htk.parameters import parse_header, parse_parameters
from xlingual.formats.kaldi.tables import Table, is_specifier
from xlingual.formats.plugin import read_arrays
from xlingual.formats.tracks import carstens
from xlingual.formats.tracks.est import is_est, parse_est
from xlingual.formats.tracks.matlab import is_matlab
from xlingual.formats.tracks.mview import mview_corpus, parse_mat_track
from xlingual.formats.tracks.tables import MAX_CHANNELS, checked_track, parse_table
from xlingual.mpcca.tracks import Track

# In order of preference, since a corpus may keep its transcripts as .txt beside its .ema.
SUFFIXES = (".ema", ".est", ".track", ".pos", ".mat", ".htk", ".npy", ".tsv", ".csv", ".txt", ".dat")


def read_track(path: PathLike) -> Track:
    """A file of EST, Carstens, MATLAB, HTK or NumPy, or a table, told apart by content."""
    tracks = parse_tracks(read_bytes(path), path)
    if len(tracks) > 1:
        raise FormatError(path, f"expected the track of one utterance, found {len(tracks)}")
    return next(iter(tracks.values()))


def parse_tracks(data: bytes, path: PathLike) -> dict[str, Track]:
    """By utterance. The name is empty in all but tables that have a column for it."""
    if is_est(data):
        return {"": parse_est(data, path)}
    suffix = _plain(Path(path)).suffix.lower()
    if is_matlab(data) or (suffix == ".mat" and b"\0" in data[:20] and data[:2] not in (b"\xff\xfe", b"\xfe\xff")):
        return {"": parse_mat_track(data, path)}
    if data.startswith(carstens.MAGIC) or suffix == ".pos":
        return {"": carstens.parse_pos(data, path)}
    if data.startswith(npy.MAGIC_PREFIX):
        return {"": as_track(_array(data, path), path)}
    if parse_header(data[:12], len(data)):
        frames, _, shift = parse_parameters(data, path)
        track = as_track(frames, path)
        return {"": checked_track(track.values, track.channels, (np.arange(len(frames)) + 0.5) * shift, path)}
    return parse_table(decode(data, path), path)


def _array(data: bytes, path: PathLike) -> ArrayLike:
    """A view of the bytes that are there, so that the shape in the header allocates nothing."""
    file = io.BytesIO(data)
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
        return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape, order="F" if by_columns else "C")
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise FormatError(path, f"not a whole NumPy array of numbers ({error})", byte=file.tell()) from None


def as_track(array: ArrayLike, path: PathLike) -> Track:
    """A matrix with a row for each frame."""
    values = np.asarray(array)
    if values.ndim != 2 or values.dtype.kind not in "fiu" or values.shape[1] > MAX_CHANNELS:
        found = f"{values.dtype} of shape {values.shape}"
        raise FormatError(path, f"expected numbers in rows of at most {MAX_CHANNELS} channels, found {found}")
    with np.errstate(invalid="ignore", over="ignore"):
        return checked_track(values.astype(np.float64), Track.unnamed(values).channels, None, path)


def read_tracks(path: PathLike) -> Mapping[str, Track]:
    """A folder with a file for each utterance, a Kaldi table, an `.npz`, or a table with a column of utterances."""
    if is_specifier(path) or Path(path).suffix in (".ark", ".scp"):
        return _Lazy(Table(path, "matrix"), partial(as_track, path=path))
    path = note_input(path)
    if path.is_dir():
        return _Lazy(_files(path), read_track)
    if path.suffix.lower() == ".npz":
        return {key: as_track(array, f"{path}: {key}") for key, array in read_arrays(path).items()}
    return {key or _plain(path).stem: track for key, track in parse_tracks(read_bytes(path), path).items()}


def read_mview_corpus(path: PathLike) -> Corpus | None:
    """The audio of a folder of MVIEW's files. None if it has no such files, or has speech in another form."""
    suffixes = {file.suffix.lower() for file in Path(path).rglob("*")} if Path(path).is_dir() else set()
    if ".mat" not in suffixes or suffixes & {".scp", *AUDIO_SUFFIXES}:
        return None
    return mview_corpus(_files(note_input(path), [".mat"]))


def _plain(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _files(folder: Path, suffixes: Sequence[str] = SUFFIXES) -> dict[str, Path]:
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith(".") and path.is_file())
    chosen: dict[str, Path] = {}
    for suffix in suffixes:
        named: dict[str, Path] = {}
        for path in files:
            if _plain(path).suffix.lower() == suffix and (other := named.setdefault(_plain(path).stem, path)) != path:
                raise FormatError(path, f"{other} has the same name; give a folder with one track for each utterance")
        chosen = named | chosen
    if not chosen:
        raise FormatError(folder, f"holds no tracks: no file ends in {', '.join(SUFFIXES)}")
    return {key: note_input(path) for key, path in chosen.items()}


class _Lazy(LazyTable[Track]):
    """Reads each track when it is asked for, on any worker. A bad one costs only its utterance."""

    def __init__(self, entries: Mapping[str, Any], read: Callable[[Any], Track]):
        super().__init__(entries, read)
        self._settings = settings()

    def __getitem__(self, key: str) -> Track:
        try:
            with under(self._settings):
                return super().__getitem__(key)
        except FormatError as error:
            raise UtteranceError(str(error)) from None
