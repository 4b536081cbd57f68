"""Audio whose header gives a wrong length: written to a pipe, or cut short by a recorder or a copy."""

import mmap
import os
import re
from typing import IO, Any, NamedTuple

_UNKNOWN = 0xFFFFFFFF
_STREAMED_RIFF = (0, _UNKNOWN)  # the sizes that Kaldi's wave-reader.cc takes for a stream
_STREAMED_DATA = (0, _UNKNOWN, 0x7FFFF000)
_MOST_CHUNKS = 1000
_MOST_LITTER = 512  # bytes
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_SPHERE_COUNT = re.compile(rb"\nsample_count -i (\d{1,18})")
# libsndfile shortens the length to what is there, and says so only in its log.
_CORRECTED = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
_UNFINISHED_OGG = "lacks an end-of-stream bit"


class WavData(NamedTuple):
    """The samples of a WAV: where they begin, and how many bytes are `stated` and are `held`.

    It is `understated` if sound goes on past the stated end, as a recorder leaves it that was cut off.
    """

    offset: int
    stated: int
    held: int
    streamed: bool
    understated: bool
    rate: int


def wav_data(source: IO[bytes]) -> WavData | None:
    """None if this is no WAV."""
    length = source.seek(0, os.SEEK_END)
    source.seek(0)
    riff = source.read(12)
    if riff[:4] + riff[8:] != b"RIFFWAVE":
        return None
    rate = 0
    for _ in range(_MOST_CHUNKS):
        chunk = source.read(8)
        if len(chunk) < 8:
            break
        size = int.from_bytes(chunk[4:], "little")
        if chunk[:4] == b"data":
            streamed = size in _STREAMED_DATA or int.from_bytes(riff[4:8], "little") in _STREAMED_RIFF
            offset = source.tell()
            understated = not streamed and _is_sound(source, offset + size, length)
            return WavData(offset, size, length - offset, streamed, understated, rate)
        following = source.tell() + size + size % 2
        if chunk[:4] == b"fmt ":
            rate = int.from_bytes(source.read(8)[4:], "little")
        source.seek(following)
    return None


def _is_sound(source: IO[bytes], start: int, end: int) -> bool:
    """Whether what follows the stated samples is neither a chunk, nor a tag, nor padding."""
    if end - start <= _MOST_LITTER:
        return False
    source.seek(start)
    rest = source.read(_MOST_LITTER)
    chunk = rest.lstrip(b"\0")
    fits = int.from_bytes(chunk[4:8], "little") <= end - start
    if chunk.startswith((b"ID3", b"APETAGEX")) or (_CHUNK_NAME.match(chunk) and fits):
        return False
    source.seek((start + end) // 2)
    return bool(chunk or source.read(_MOST_LITTER).strip(b"\0"))


def for_libsndfile(source: IO[bytes], *, in_memory: bool) -> Any:
    """What libsndfile should open. In a streamed or understated WAV it is shown the true size."""
    data = wav_data(source)
    source.seek(0)
    if data and (data.streamed or data.understated):
        view: Any = source if in_memory else mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_COPY)
        view.seek(data.offset - 4)
        view.write(min(data.held, _UNKNOWN).to_bytes(4, "little"))
        view.seek(0)
        return view
    if in_memory:
        return source
    # libsndfile reads a descriptor itself, far faster than through a Python object.
    os.lseek(source.fileno(), 0, os.SEEK_SET)
    return source.fileno()


def promises_more(source: IO[bytes], file: Any) -> bool:
    """Whether the header of `source`, which libsndfile has open as `file`, counts samples that are not there."""
    if data := wav_data(source):
        return data.stated > data.held and not data.streamed
    if file.format == "NIST":
        source.seek(0)
        count = _SPHERE_COUNT.search(source.read(1024))
        # Some writers count the samples of all channels together.
        return count is not None and int(count[1]) > file.frames and int(count[1]) != file.frames * file.channels
    log = file.extra_info
    return _UNFINISHED_OGG in log or any(int(stated) > int(held) for stated, held in _CORRECTED.findall(log))
