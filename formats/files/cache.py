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
    with suppress(OSError, zlib.error):  # its checksum also shows a note that others are still writing
        return zlib.decompress(note.read_bytes())
    content = make()
    with suppress(OSError):
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.write_bytes(zlib.compress(content))
    return content
