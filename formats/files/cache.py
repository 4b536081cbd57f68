"""Small results that are slow to make, kept between runs in the user's own cache folder."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def remembered(kind: str, key: object, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for a key with this `repr`. With no cache to write to, each process makes its own."""
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    except RuntimeError:  # a user without a home, as in some containers
        return make()
    note = cache / "xlingual" / kind / hashlib.sha256(repr(key).encode()).hexdigest()
    # The checksum also shows a note that another run is still writing.
    with suppress(OSError, zlib.error), note.open("rb") as file:
        if _is_ours(os.fstat(file.fileno())):
            return zlib.decompress(file.read())
    content = make()
    with suppress(OSError):
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.unlink(missing_ok=True)
        note.touch(0o600, exist_ok=False)
        note.write_bytes(zlib.compress(content))
    return content


def _is_ours(status: os.stat_result) -> bool:
    """On a cluster the cache may lie in a shared folder, where others could leave a note."""
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
