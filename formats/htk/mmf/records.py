"""The components of a state in a binary MMF are records of one size, which NumPy can read all at once."""

import re
from functools import cache

import numpy as np

from xlingual.base.arrays import Floats, Ints

Run = tuple[Ints, Floats, Floats, Floats]  # component numbers, weights, means, variances

_MIXTURE, _MEAN, _VARIANCE, _GCONST = b":\x11", b":\x14", b":\x15", b":\x18"
_START = re.compile(_MIXTURE + b".{6}" + _MEAN + rb"([\x00-\x0f].)", re.DOTALL)
_MORE = re.compile(rb"\s*(?:%b|%b|<MIXTURE>|<GCONST>)" % (_MIXTURE, _GCONST), re.IGNORECASE)


def read_records(data: bytes, position: int, most: int) -> tuple[Run | None, int]:
    """The diagonal Gaussians of one state, and where they end. Anything unusual is left to the lexer."""
    if (start := _START.match(data, position)) is None or not (width := int.from_bytes(start[1])):
        return None, position
    record, fixed, expected = _layout(width)
    room = min(most, (len(data) - position) // record.itemsize)
    if room < 1:
        return None, position
    raw = np.frombuffer(data, np.uint8, room * record.itemsize, position).reshape(room, -1)
    fitting = (raw[:, fixed] == expected).all(axis=1)
    count = room if fitting.all() else int(fitting.argmin())  # HTK leaves out the lightest components
    end = position + count * record.itemsize
    if _MORE.match(data, end):
        return None, position
    rows = np.frombuffer(data, record, count, position)
    return (rows["number"], rows["weight"], rows["mean"], rows["variance"]), end


@cache
def _layout(width: int) -> tuple[np.dtype[np.void], Ints, Ints]:
    """A component's record, the places of the bytes that are the same in all, and those bytes."""
    size = width.to_bytes(2)
    heads = {"number": _MIXTURE, "weight": b"", "mean": _MEAN + size, "variance": _VARIANCE + size, "gconst": _GCONST}
    types = [">i2", ">f4", f"({width},)>f4", f"({width},)>f4", ">f4"]
    offsets, fixed, position = [], list[int](), 0
    for head, kind in zip(heads.values(), types, strict=True):
        fixed += range(position, position + len(head))
        offsets.append(position + len(head))
        position = offsets[-1] + np.dtype(kind).itemsize
    record = np.dtype({"names": list(heads), "formats": types, "offsets": offsets})
    return record, np.array(fixed), np.array(list(b"".join(heads.values())))
