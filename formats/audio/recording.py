"""Recordings in any format that libsndfile or PyAV knows, brought to one channel on the 16-bit scale."""

import io
import subprocess
import wave
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.audio import media
from xlingual.formats.audio.channels import channel_to_hear, loudness, step_size
from xlingual.formats.audio.headers import for_libsndfile, promises_more
from xlingual.formats.files.reading import PathLike, check_content
from xlingual.formats.files.writing import new_file
from xlingual.frontend import Cepstra, FrontEnd

SUFFIXES = (
    ".wav",
    ".flac",
    ".sph",
    ".ogg",
    ".opus",
    ".oga",
    ".mp3",
    ".aif",
    ".aiff",
    ".au",
    ".caf",
    ".w64",
    *media.SUFFIXES,
)
MAX_SECONDS = media.MAX_SECONDS
RATES = range(1000, 384001)
_BLOCK = 1 << 20  # samples read at a time, so that a long recording is held only at the rate that is needed
_PACKED = ("FLAC", "MP3")  # whose length libsndfile takes on trust
_NO_LENGTH = 1 << 62
_DITHER = 2  # from the lowest sample to the highest, in the silence that an audio editor saves


class Header(NamedTuple):
    rate: float
    channels: int
    truncated: bool


@dataclass(frozen=True)
class Recording:
    """A file, or the output of a shell `command`, from `start` to `end` in seconds.

    `channel` counts from 0. Without one, it is that of the front end or its toolkit, unless the speech is on another.
    A piece that is `part_of` a longer utterance may be silent, if the whole is not.
    """

    path: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    command: bool = False
    part_of: Recording | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.path

    def _source(self) -> IO[bytes]:
        if self.command:
            return io.BytesIO(_output_of(self.path))
        return media.open_decoded(self.path) if media.is_media(self.path) else open(self.path, "rb")  # noqa: PTH123

    @contextmanager
    def _open(self) -> Iterator[_Sound]:
        import soundfile

        try:
            with self._source() as source:
                with _decoder(source) as file:
                    if file.samplerate not in RATES:
                        raise UtteranceError(f"{self.path}: its header gives a sample rate of {file.samplerate} Hz")
                    if file.format not in _PACKED or _reaches(file, file.frames):
                        yield _Sound(source, file, file.frames)
                        return
                    stated = min(file.frames, 2 * MAX_SECONDS * file.samplerate)
                frames = _decodable(source, stated)
                with _decoder(source) as file:
                    yield _Sound(source, file, frames)
        except soundfile.LibsndfileError as error:
            try:
                check_content(self.path)
            except FormatError as cause:
                raise UtteranceError(str(cause)) from None
            raise UtteranceError(f"{self.path}: not audio that can be read ({error.error_string})") from None
        except (OSError, ValueError) as error:
            raise UtteranceError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from None

    def _span(self, sound: _Sound) -> tuple[int, int]:
        rate = sound.file.samplerate
        first = int(self.start * rate + 1e-6)
        last = sound.frames if self.end is None else min(int(self.end * rate + 1e-6), sound.frames)
        if first >= last:
            raise UtteranceError(f"{self.path}: it has no sound from {self.start:g} s on")
        if last - first > MAX_SECONDS * rate:
            raise UtteranceError(f"{self.path}: longer than the limit of {MAX_SECONDS // 3600} hours")
        return first, last

    def duration(self) -> float:
        with self._open() as sound:
            first, last = self._span(sound)
            return float((last - first) / sound.file.samplerate)

    def sample_rate(self) -> float:
        with self._open() as sound:
            return float(sound.file.samplerate)

    def header(self) -> Header:
        with self._open() as (source, file, frames):
            # The length of an MP3 may be only an estimate, and a FLAC from a pipe states none.
            slack = file.frames // 100 if file.format == "MP3" else 0
            short = frames + slack < file.frames < _NO_LENGTH
            return Header(float(file.samplerate), file.channels, short or promises_more(source, file))

    def truncated(self) -> bool:
        """Whether the file is shorter than its header says. We use the sound that is there; HTK stops."""
        return self.header().truncated

    def own_front_end(self) -> None:
        return None

    def samples(self, rate: float | None = None, cepstra: Cepstra | None = None) -> tuple[Floats32, float]:
        """The samples at `rate` (by default the file's own), and that rate. `cepstra` chooses among channels."""
        with self._open() as sound:
            rate = rate or sound.file.samplerate
            return _joined(self._heard(sound, cepstra or Cepstra()), sound.file.samplerate, rate), rate

    def loudness(self) -> Floats:
        """(steps, channels + 1), as `audio_channels.loudness` gives it."""
        with self._open() as sound:
            return loudness(self._blocks(sound), sound.file.samplerate)

    def read(self, front_end: FrontEnd) -> tuple[Frames, int]:
        if front_end.encoder:
            from xlingual.formats.audio.encoding import encoded

            return encoded(self, front_end.encoder, front_end)
        return front_end.cepstra(*self.sound(front_end.cepstra)), 0

    def sound(self, cepstra: Cepstra) -> tuple[Floats32, float]:
        """The samples for these features, and their rate. Digital silence is refused."""
        with self._open() as sound:
            rate = cepstra.sample_rate or sound.file.samplerate
            sounding: list[bool] = []
            samples = _joined(_noting_sound(self._heard(sound, cepstra), sounding), sound.file.samplerate, rate)
        if not any(sounding) and not (self.part_of and self.part_of._has_sound(cepstra)):
            what = "it" if self.channel is None else f"its channel {self.channel + 1}"
            raise UtteranceError(f"{self.path}: {what} is digital silence")
        return samples, rate

    def _has_sound(self, cepstra: Cepstra) -> bool:
        with self._open() as sound:
            # Whichever channel has sound would be heard, so there is no need to weigh them all first.
            blocks = self._blocks(sound) if self.channel is None else self._heard(sound, cepstra)
            return any(map(_sounds, blocks))

    def _heard(self, sound: _Sound, cepstra: Cepstra) -> Iterator[Floats32]:
        """Blocks of one channel."""
        file, channel = sound.file, self.channel
        if channel is None and file.channels == 1:
            channel = 0
        named = cepstra.audio_channel if channel is None else channel
        if named is not None and named >= file.channels:
            raise UtteranceError(f"{self.path}: it has no channel {named + 1}")
        if channel is None:
            channel = channel_to_hear(loudness(self._blocks(sound), file.samplerate), cepstra)
        for block in self._blocks(sound):
            if channel is not None:
                yield np.ascontiguousarray(block[:, channel])
            elif file.subtype == "PCM_16":
                yield np.trunc(block.mean(axis=1))  # HTK divides whole numbers
            else:
                yield block.mean(axis=1)

    def _blocks(self, sound: _Sound) -> Iterator[Floats32]:
        """Blocks of (samples, channels), each a whole number of the steps in which loudness is measured."""
        file = sound.file
        first, last = self._span(sound)
        if file.tell() != first:
            file.seek(first)
        whole = file.subtype == "PCM_16"
        step = step_size(file.samplerate)
        size = max(_BLOCK // file.channels // step, 1) * step
        for start in range(first, last, size):
            block = file.read(min(size, last - start), "int16" if whole else "float32", always_2d=True)
            if not len(block):
                return
            yield block.astype(np.float32) if whole else block * np.float32(32768)


class _Sound(NamedTuple):
    """`file` is libsndfile's view of `source`, and `frames` the number of samples that it can really give."""

    source: IO[bytes]
    file: Any
    frames: int


def _decoder(source: IO[bytes]) -> Any:
    import soundfile

    return soundfile.SoundFile(for_libsndfile(source, in_memory=isinstance(source, io.BytesIO)), closefd=False)


def _reaches(file: Any, frames: int) -> bool:
    import soundfile

    try:
        file.seek(max(frames - 1, 0))
        return len(file.read(1)) == 1
    except soundfile.LibsndfileError:
        return False


def _decodable(source: IO[bytes], most: int) -> int:
    """The samples before the point where a packed file breaks off."""

    def fails(frames: int) -> bool:
        with _decoder(source) as file:  # a decoder that has failed once is of no more use
            return not _reaches(file, frames)

    return bisect_left(range(1, most + 1), True, key=fails)


def _sounds(block: Floats32) -> bool:
    return not np.ptp(block, axis=0).max() <= _DITHER  # NaN is no silence, and gets its own message


def _noting_sound(blocks: Iterator[Floats32], sounding: list[bool]) -> Iterator[Floats32]:
    """Sound is looked for before resampling, which makes a constant ring at its ends."""
    for block in blocks:
        sounding.append(_sounds(block))
        yield block


def _joined(blocks: Iterator[Floats32], rate: float, new_rate: float) -> Floats32:
    parts = list(blocks if rate == new_rate else _resampled(blocks, rate, new_rate))
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.float32), *parts])


def write_wav(path: PathLike, samples: Floats32, rate: float) -> None:
    """One channel of 16-bit samples, which is what both toolkits read."""
    with new_file(path) as file, wave.open(file, "wb") as audio:
        audio.setparams((1, 2, round(rate), len(samples), "NONE", ""))
        audio.writeframes(np.rint(samples).clip(-32768, 32767).astype(np.int16).tobytes())


def _resampled(blocks: Iterator[Floats32], rate: float, new_rate: float) -> Iterator[Floats32]:
    import soxr

    stream = soxr.ResampleStream(rate, new_rate, 1, dtype="float32")
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)


def _output_of(command: str) -> bytes:
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise UtteranceError(f"`{command}` failed: {done.stderr.decode(errors='replace').strip()[-200:]}")
    return done.stdout
