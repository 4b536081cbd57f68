"""Putting an archive in order. Its objects wait on disk, and only their keys in memory."""

import io
import shutil
import tempfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import IO, BinaryIO

from xlingual.formats.files.jobs import is_unfinished

_Span = tuple[bytes, int, int]  # a key, and the offset and size of its entry


def write_sorted(archive: BinaryIO, entries: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, int]]:
    """Write each key with its object, in the order of the keys' bytes. Returns the keys and their objects' offsets."""
    name = getattr(getattr(archive, "fileobj", archive), "name", None)
    # Beside the output, since the system's temporary folder is often small, or is memory.
    folder = Path(name).parent if isinstance(name, str) and is_unfinished(Path(name)) else None
    with tempfile.TemporaryFile(dir=folder) as spool:
        if folder and isinstance(archive, io.BufferedRandom):
            spans = _append(archive, entries)
            if all(first[0] <= second[0] for first, second in pairwise(spans)):  # as is usual, so nothing is copied
                return [(key, offset + len(key) + 1) for key, offset, _ in spans]
            archive.seek(0)
            shutil.copyfileobj(archive, spool)
            archive.seek(0)
        else:
            spans = _append(spool, entries)
        places = []
        end = 0
        for key, offset, size in sorted(spans):
            spool.seek(offset)
            places.append((key, end + len(key) + 1))
            end += archive.write(spool.read(size))
        return places


def _append(file: IO[bytes], entries: Iterable[tuple[bytes, bytes]]) -> list[_Span]:
    spans = []
    offset = 0
    for key, encoded in entries:
        size = file.write(key + b" ") + file.write(encoded)
        spans.append((key, offset, size))
        offset += size
    return spans
