"""Knowing a lone file again as a job's own, with no second file beside it.

The fraction of a second in its time of change is set to a checksum of the job and the file. Any edit sets a new time.
"""

import os
import zlib
from pathlib import Path

_TICK = 100  # nanoseconds: the finest that NTFS keeps
_SPAN = 100_000_000  # the time moves back by less than this
_SAMPLE = 1 << 20


def _checksum(path: Path, job: str) -> int:
    with path.open("rb") as file:
        return zlib.crc32(f"{job} {path.stat().st_size} ".encode() + file.read(_SAMPLE)) * _TICK % _SPAN


def seal(path: Path, job: str) -> None:
    status = path.stat()
    back = (status.st_mtime_ns - _checksum(path, job)) % _SPAN
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - back))


def is_sealed(path: Path, job: str) -> bool:
    return path.stat().st_mtime_ns % _SPAN == _checksum(path, job)
