"""Recordings in any format that libsndfile knows by content, brought to one channel on the 16-bit scale."""

import io
import logging
import subprocess
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from xlingual.arrays import Floats32, Frames
from xlingual.errors import UtteranceError
from xlingual.formats.reading import PathLike
from xlingual.formats.writing import new_file
from xlingual.frontend import FrontEnd

SUFFIXES = (".wav", ".flac", ".sph", ".ogg", ".opus", ".oga", ".mp3", ".aif", ".aiff", ".au", ".caf", ".w64")
MAX_SECONDS = 12 * 3600
RATES = range(1000, 384001)
_BLOCK = 1 << 20  # samples read at a time, so that a long recording is held only at the rate that is needed

logger = logging.getLogger("xlingual")


@dataclass(frozen=True)
class Recording:
    """A file, or the output of a shell `command`, from `start` to `end` in seconds.

    Without a `channel` (counted from 0), the channels are averaged.
    """

    path: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    command: bool = False

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import soundfile

        try:
            source = io.BytesIO(_output_of(self.path)) if self.command else open(self.path, "rb")  # noqa: PTH123, SIM115
            # libsndfile reads a descriptor itself, far faster than through a Python object.
            handle = source if self.command else source.fileno()
            with source, soundfile.SoundFile(handle, closefd=False) as file:
                if file.samplerate not in RATES:
                    raise UtteranceError(f"{self.path}: its header gives a sample rate of {file.samplerate} Hz")
                yield file
        except soundfile.LibsndfileError as error:
            raise UtteranceError(f"{self.path}: not audio that can be read ({error.error_string})") from None
        except (OSError, ValueError) as error:
            raise UtteranceError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from None

    def _span(self, file: Any) -> tuple[int, int]:
        first = int(self.start * file.samplerate + 1e-6)
        last = file.frames if self.end is None else min(int(self.end * file.samplerate + 1e-6), file.frames)
        if first >= last:
            raise UtteranceError(f"{self.path}: it has no sound from {self.start:g} s on")
        if last - first > MAX_SECONDS * file.samplerate:
            raise UtteranceError(f"{self.path}: longer than the limit of {MAX_SECONDS // 3600} hours")
        return first, last

    def duration(self) -> float:
        with self._open() as file:
            first, last = self._span(file)
            return float((last - first) / file.samplerate)

    def sample_rate(self) -> float:
        with self._open() as file:
            return float(file.samplerate)

    def own_front_end(self) -> None:
        return None

    def samples(self, rate: float | None = None) -> tuple[Floats32, float]:
        """The samples at `rate` (by default the file's own), and that rate."""
        with self._open() as file:
            rate = rate or file.samplerate
            blocks = self._blocks(file)
            if rate != file.samplerate:
                blocks = _resampled(blocks, file.samplerate, rate)
            parts = list(blocks)
        return (parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.float32), *parts])), rate

    def _blocks(self, file: Any) -> Iterator[Floats32]:
        first, last = self._span(file)
        if first:
            file.seek(first)
        if self.channel is not None and self.channel >= file.channels:
            raise UtteranceError(f"{self.path}: it has no channel {self.channel + 1}")
        if file.channels > 1 and self.channel is None:
            _note_once(logging.INFO, "recordings with several channels are mixed to one")
        whole = file.subtype == "PCM_16"
        size = max(_BLOCK // file.channels, 1)
        for start in range(first, last, size):
            block = file.read(min(size, last - start), "int16" if whole else "float32", always_2d=True)
            if not len(block):
                return
            mixed = file.channels > 1 and self.channel is None
            mono = block.mean(axis=1, dtype=np.float32) if mixed else block[:, self.channel or 0]
            yield mono.astype(np.float32) if whole else mono * np.float32(32768)

    def read(self, front_end: FrontEnd) -> tuple[Frames, int]:
        return front_end.cepstra(*self.samples(front_end.cepstra.sample_rate)), 0


def write_wav(path: PathLike, samples: Floats32, rate: float) -> None:
    """One channel of 16-bit samples, which is what both toolkits read."""
    with new_file(path) as file, wave.open(file, "wb") as audio:
        audio.setparams((1, 2, round(rate), len(samples), "NONE", ""))
        audio.writeframes(np.rint(samples).clip(-32768, 32767).astype(np.int16).tobytes())


def _resampled(blocks: Iterator[Floats32], rate: float, new_rate: float) -> Iterator[Floats32]:
    import soxr

    if rate < new_rate:
        _note_once(logging.WARNING, f"audio at {rate:g} Hz lacks the upper band of features for {new_rate:g} Hz")
    else:
        _note_once(logging.INFO, f"audio at {rate:g} Hz is resampled to {new_rate:g} Hz")
    stream = soxr.ResampleStream(rate, new_rate, 1, dtype="float32")
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)


@cache
def _note_once(level: int, message: str) -> None:
    logger.log(level, message)


def _output_of(command: str) -> bytes:
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise UtteranceError(f"`{command}` failed: {done.stderr.decode(errors='replace').strip()[-200:]}")
    return done.stdout
