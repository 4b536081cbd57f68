"""Encoding is the dear step, so its frames are kept: in memory, and past a bound in a file that has no name."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from threading import Lock

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.base.forking import forbid_forking

_MEMORY_BYTES = 32 << 20
_DISK_BYTES = 4 << 30  # ten hours or more; then the store starts afresh


class Store:
    """Frames are rounded to 16 bits whether they come from the store or not, so results never depend on it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115  (it lasts as long as the process)
        self._places: dict[Hashable, tuple[int, tuple[int, ...]]] = {}
        self._end = 0

    def get(self, key: Hashable, make: Callable[[], Frames]) -> Frames:
        forbid_forking()
        with self._lock:
            if place := self._places.get(key):
                start, shape = place
                kept = np.empty(shape, np.float16)
                self._file.seek(start)
                self._file.readinto(kept.data)
        if not place:
            kept = make().astype(np.float16)
            with self._lock, suppress(OSError):  # with a full disk, frames are only encoded again
                if self._end + kept.nbytes > _DISK_BYTES:
                    self._places.clear()
                    self._end = 0
                self._file.seek(self._end)
                self._file.write(kept.data)
                self._places[key] = self._end, kept.shape
                self._end += kept.nbytes
        return kept.astype(np.float32)


STORE = Store()
