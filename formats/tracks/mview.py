"""Articulography in MATLAB's files: one matrix, or MVIEW's array of NAME, SRATE and SIGNAL, with its audio."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import FormatError, UtteranceError, some
from xlingual.formats.audio.recording import RATES, Recording, _Sound
from xlingual.formats.files.reading import PathLike, read_bytes
from xlingual.formats.tracks.matlab import parse_matlab
from xlingual.formats.tracks.tables import MAX_CHANNELS, checked_track
from xlingual.mpcca.tracks import POSITIONS, Track

_AUDIO_RATE = 4000  # Hz: no articulograph is as fast


class _Signal(NamedTuple):
    name: str
    rate: float
    values: Floats  # (rows, columns)


def parse_mat_track(data: bytes, path: PathLike) -> Track:
    """A plain matrix has no times, and its longer side is time."""
    variables = parse_matlab(data, path)
    if signals := _signals(variables, path):
        return _sensors([signal for signal in signals if signal.rate < _AUDIO_RATE], path)
    matrices = {name: value for name, value in variables.items() if _is_matrix(value) and min(value.shape) > 1}
    if len(matrices) != 1:
        found = f"{len(matrices)} among the variables {some(filter(None, variables)) or '(none)'}"
        raise FormatError(path, f"expected MVIEW's structure or one matrix of tracks, found {found}")
    values = _upright(*matrices.values())
    if values.shape[1] > MAX_CHANNELS:
        raise FormatError(path, f"expected at most {MAX_CHANNELS} channels, found {values.shape[1]}")
    return checked_track(values, Track.unnamed(values).channels, None, path)


def _is_matrix(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.size > 0


def _upright(matrix: Any) -> Floats:
    with np.errstate(invalid="ignore"):  # a dropout may be a signalling NaN
        return (matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T).astype(np.float64)


def _signals(variables: dict[str, Any], path: PathLike) -> list[_Signal]:
    arrays = [v for v in variables.values() if isinstance(v, list) and v and {"NAME", "SRATE", "SIGNAL"} <= v[0].keys()]
    if len(arrays) > 1:
        raise FormatError(path, f"expected one of MVIEW's structures, found {len(arrays)}")
    signals = []
    for entry in arrays[0] if arrays else ():
        name, rate = entry["NAME"], entry["SRATE"]
        if not _is_matrix(entry["SIGNAL"]):
            continue
        if not isinstance(name, str) or not _is_matrix(rate) or not 1 <= rate.flat[0] <= RATES[-1]:
            raise FormatError(path, f"expected a NAME and an SRATE from 1 to {RATES[-1]} Hz for each SIGNAL")
        signals.append(_Signal(name.strip(), float(rate.flat[0]), _upright(entry["SIGNAL"])))
    return signals


def _sensors(signals: list[_Signal], path: PathLike) -> Track:
    """Those at the rate of the first. Columns after a sensor's position, and signals of one column, are extras."""
    if not signals:
        raise FormatError(path, "it holds audio, but no sensor")
    rate = max(signals, key=lambda signal: min(signal.values.shape[1], 2)).rate
    signals = [signal for signal in signals if signal.rate == rate]
    if (width := sum(signal.values.shape[1] for signal in signals)) > MAX_CHANNELS:
        raise FormatError(path, f"expected at most {MAX_CHANNELS} channels, found {width}")
    names, positions = [], []
    for name, _, values in signals:
        axes = [*POSITIONS, *range(4, values.shape[1] + 1)][: values.shape[1]]
        own = [f"{name}_{axis}" for axis in axes] if len(axes) > 1 else [name]
        names += own
        positions += own[: len(POSITIONS)] if len(own) > 1 else []
    length = min(len(signal.values) for signal in signals)
    track = checked_track(np.hstack([s.values[:length] for s in signals]), names, np.arange(length) / rate, path)
    return replace(track, extras=frozenset(names) - set(positions or names))


@dataclass(frozen=True)
class MviewRecording(Recording):
    """The audio in one of MVIEW's files."""

    @contextmanager
    def _open(self) -> Iterator[_Sound]:
        import soundfile

        try:
            signals = _signals(parse_matlab(read_bytes(self.path), self.path), self.path)
        except FormatError as error:
            raise UtteranceError(str(error)) from None
        audio = next((signal for signal in signals if signal.rate >= _AUDIO_RATE), None)
        if audio is None:
            raise UtteranceError(f"{self.path}: it holds no audio; give the recordings as --data, and it as --targets")
        samples = audio.values[:, 0]
        scale = 32768 if np.abs(samples).max() > 2 else 1  # some labs keep whole numbers
        source = io.BytesIO()
        soundfile.write(source, samples / scale, round(audio.rate), "FLOAT", format="WAV")
        source.seek(0)
        with soundfile.SoundFile(source) as file:
            yield _Sound(source, file, file.frames)


def mview_corpus(files: dict[str, Path]) -> Corpus:
    return Corpus(
        tuple(Utterance(key, MviewRecording(str(path.absolute())), recording=key) for key, path in files.items())
    )
