"""MATLAB's files of level 5 (`save -v6` and `-v7`): numbers, text and structures. Objects are passed over unread.

SciPy's reader takes sizes and type codes on trust, so that a damaged file can end the process.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike

MAX_BYTES = 1 << 30  # after unpacking
MAX_ELEMENTS = 100_000
_HEADER = 128
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_NUMBERS = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
    17: "u2",
    18: "u4",
}
_STRUCTURE, _TEXT, _NUMERIC = 2, 4, range(6, 16)  # classes of arrays
_COMPLEX = 0x800


def is_matlab(data: bytes) -> bool:
    return data[126:128] in (b"IM", b"MI") and data[124:126] in (b"\0\1", b"\1\0", b"\0\2", b"\2\0")


def parse_matlab(data: bytes, path: PathLike) -> dict[str, Any]:
    """The variables: an array, a string, a list of dicts for a structure array, and None for anything else."""
    if not is_matlab(data) or 2 in data[124:126]:
        raise FormatError(path, "not a MATLAB file of version 5 to 7; in MATLAB, save it again with -v7")
    parser = _Parser("<" if data[126:128] == b"IM" else ">")
    try:
        return dict(parser.variables(memoryview(data)[_HEADER:]))
    except (ValueError, KeyError, IndexError, OverflowError, struct.error, zlib.error) as error:
        raise FormatError(path, f"not a whole MATLAB file ({error})") from None


class _Parser:
    def __init__(self, order: str):
        self.order = order
        self.room = MAX_BYTES
        self.count = 0

    def variables(self, data: memoryview) -> Iterator[tuple[str, Any]]:
        for kind, body in self.elements(data):
            for inner, matrix in self.elements(self.unpacked(body)) if kind == _COMPRESSED else [(kind, body)]:
                if inner == _MATRIX:
                    yield self.matrix(matrix, outermost=True)

    def unpacked(self, body: memoryview) -> memoryview:
        """The tag at the start says how much will follow, so too much is refused before it is unpacked."""
        _, size = struct.unpack(self.order + "II", zlib.decompressobj().decompress(body, 8))
        self.room -= size
        if self.room < 0:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
        # MATLAB leaves the stream unfinished where the data fills its last buffer exactly.
        return memoryview(zlib.decompressobj().decompress(body, size + 16))

    def elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        at = 0
        while at < len(data):
            self.count += 1
            if self.count > MAX_ELEMENTS:
                raise ValueError(f"it has more than the limit of {MAX_ELEMENTS} elements")
            kind, size = struct.unpack_from(self.order + "II", data, at)
            if kind >> 16:  # up to four bytes lie in the tag itself
                yield kind & 0xFFFF, data[at + 4 : at + 8][: kind >> 16]
                at += 8
                continue
            if at + 8 + size > len(data):
                raise ValueError("it ends inside a variable")
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)

    def numbers(self, element: tuple[int, memoryview]) -> Any:
        return np.frombuffer(element[1], self.order + _NUMBERS[element[0]])

    def matrix(self, data: memoryview, outermost: bool = False) -> tuple[str, Any]:
        parts = list(self.elements(data))
        flags = int(self.numbers(parts[0])[0]) if parts else 0
        kind = flags & 0xFF
        if kind not in (_TEXT, *_NUMERIC, *[_STRUCTURE] * outermost) or flags & _COMPLEX:
            return "", None
        shape = [int(size) for size in self.numbers(parts[1])[:32]]
        name = str(parts[2][1], "latin-1")
        if kind == _STRUCTURE:
            return name, self.structures(parts[3:], math.prod(shape))
        if kind != _TEXT:
            return name, self.numbers(parts[3]).reshape(shape, order="F")
        if parts[3][0] == _UTF8:
            return name, str(parts[3][1], "utf-8", "replace")
        return name, self.numbers(parts[3]).astype("<u4").tobytes().decode("utf-32-le", "replace")

    def structures(self, parts: list[tuple[int, memoryview]], count: int) -> list[dict[str, Any]]:
        length = max(int(self.numbers(parts[0])[0]), 1)
        names, cells = parts[1][1], parts[2:]
        width = len(names) // length
        if len(cells) != count * width:
            raise ValueError("a structure lacks some of its fields")
        if not cells:
            return []
        fields = [str(names[i * length :][:length], "latin-1").partition("\0")[0] for i in range(width)]
        values = [self.matrix(body)[1] for _, body in cells]
        return [dict(zip(fields, values[first : first + width], strict=True)) for first in range(0, len(cells), width)]
