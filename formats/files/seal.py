"""Knowing a lone file again as a job's own, with no second file beside it.

The fraction of a second in its time of change is set to a checksum of the job and the file. Any edit sets a new time.
"""

import io
import os
import zlib
from contextlib import suppress

from xlingual.formats.files.reading import PathLike

_TICK = 100  # nanoseconds: the finest that NTFS keeps
_SPAN = 100_000_000  # the time moves back by less than this
_SAMPLE = 1 << 20


def _mismatch(path: PathLike, job: str) -> tuple[os.stat_result, int]:
    """The file's status, and the nanoseconds by which its time is past the one that would seal it."""
    with io.FileIO(path) as file:
        status = os.fstat(file.fileno())
        sample = file.read(min(status.st_size, _SAMPLE))
    checksum = zlib.crc32(os.fsencode(f"{job} {status.st_size} ") + sample) * _TICK
    return status, (status.st_mtime_ns - checksum) % _SPAN


def seal(path: PathLike, job: str) -> None:
    with suppress(PermissionError):  # some file systems let no one set a time
        status, back = _mismatch(path, job)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - back))


def is_sealed(path: PathLike, job: str) -> bool:
    return _mismatch(path, job)[1] == 0
