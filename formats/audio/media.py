"""The sound of phones and cameras, through PyAV.

A packed stream cannot be entered at an exact sample, so each file is decoded whole, into a private temporary folder.
"""

import atexit
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from xlingual.base.forking import forbid_forking
from xlingual.errors import UtteranceError

SUFFIXES = (".m4a", ".aac", ".wma", ".amr", ".3gp", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".mpg")
MAX_SECONDS = 12 * 3600
_ROOM = 4 << 30  # bytes of decoded sound that are kept, beyond those of the last file
_CONTAINERS = "mov,aac,asf,amr,matroska,avi,mpegts,mpeg,ogg,mp3,wav"  # no playlists, which name other files and hosts
_GAP = 0.1  # seconds by which sound may come late, before silence is put in its place
_BLOCK = 1 << 16

_decoded: dict[tuple[int, ...], Path] = {}  # the most recently used last
_lock = threading.Lock()
_numbers = count()


def is_media(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def open_decoded(path: str) -> IO[bytes]:
    """The first sound track, as a file that libsndfile reads."""
    forbid_forking()
    status = Path(path).stat()
    key = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    with _lock:
        _decoded[key] = file = _decoded.pop(key, None) or _decode(path)
        while sum(earlier.stat().st_size for earlier in list(_decoded.values())[:-1]) > _ROOM:
            with suppress(PermissionError):  # Windows keeps a file that is being read
                _decoded.pop(next(iter(_decoded))).unlink()
        return file.open("rb")


@cache
def _folder(process: int) -> Path:
    folder = tempfile.mkdtemp(prefix=f"xlingual-{process}-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _decode(path: str) -> Path:
    import soundfile

    try:
        import av
    except ImportError:
        raise UtteranceError(f"{path}: reading it needs PyAV: pip install 'xlingual[media]'") from None
    target = _folder(os.getpid()) / f"{next(_numbers)}.w64"
    try:
        with Path(path).open("rb") as file, av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
            frames = container.decode(audio=0) if container.streams.audio else iter(())
            if (first := next(frames, None)) is None:
                raise UtteranceError(f"{path}: it has no sound track")
            origin = max(container.start_time or 0, 0) / av.time_base
            with soundfile.SoundFile(target, "w", first.rate, first.layout.nb_channels, "PCM_16") as sound:
                for block in _blocks(first, frames, origin, path):
                    sound.write(block)
    except (av.FFmpegError, ValueError, UtteranceError) as error:
        target.unlink(missing_ok=True)
        if isinstance(error, UtteranceError):
            raise
        raise UtteranceError(f"{path}: not audio that can be read ({getattr(error, 'strerror', error)})") from None
    return target


def _blocks(first: Any, rest: Iterator[Any], origin: float, path: str) -> Iterator[NDArray[np.int16]]:
    """(samples, channels), with silence where the stream has gaps. Times count from `origin`, as in a player."""
    import av

    channels = first.layout.nb_channels
    resampler = av.AudioResampler("s16", first.layout, first.rate)
    heard = 0.0
    for frame in chain([first], rest):
        late = 0.0 if frame.time is None else frame.time - origin - heard
        late = late if late > (_GAP if heard else 0.001) else 0.0
        heard += late + frame.samples / frame.rate
        if heard > MAX_SECONDS:
            raise UtteranceError(f"{path}: longer than the limit of {MAX_SECONDS // 3600} hours")
        silent = round(late * first.rate)
        for start in range(0, silent, _BLOCK):
            yield np.zeros((min(silent - start, _BLOCK), channels), np.int16)
        for converted in resampler.resample(frame):
            yield converted.to_ndarray().reshape(-1, channels).astype(np.int16, copy=False)
