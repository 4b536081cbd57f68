"""Kaldi's three compressed matrices: CM (a byte a value, between each column's quartiles), CM2 and CM3."""

import struct
import threading
from typing import Any

import numpy as np

from xlingual.base.arrays import Floats, Floats32
from xlingual.errors import XlingualError
from xlingual.formats.kaldi.stream import Reader

HEADER = struct.Struct("<ffii")
_BYTE, _SHORT = np.dtype(np.uint8), np.dtype("<u2")
_KNOTS = np.array([0, 64, 192, 255])  # the codes of a column's minimum, quartiles and maximum
_SHARES = np.array([np.interp(np.arange(256), _KNOTS, row) for row in np.eye(4)], np.float32)
_MAX_COLUMNS = 1 << 16  # each takes a table of a kilobyte
_FEW_ROWS = 8  # up to here, the quartiles would take more room than they save


class _Workspace:
    """Arrays that serve one matrix after another. NumPy is quicker even with scalars of its own."""

    def __init__(self, rows: int, columns: int):
        self.rows, self.columns = rows, columns
        self.places = np.tile(np.arange(0, 256 * columns, 256, dtype="<i8"), (rows, 1))
        self.low_bytes = self.places.view(_BYTE)[:, ::8]
        self.knots, self.tables = np.empty((columns, 4), np.float32), np.empty((columns, 256), np.float32)
        self.scale, self.shift = np.zeros((), np.float32), np.zeros((), np.float32)


class _PerThread(threading.local):
    space = _Workspace(0, 0)


_kept = _PerThread()


def read_compressed(reader: Reader, token: bytes, header: bytes) -> Floats32:
    lowest, span, rows, columns = HEADER.unpack(header)
    if rows < 0 or not 0 <= columns <= _MAX_COLUMNS or not abs(lowest) + abs(span) < 3e38:
        raise reader.refuse(f"a compressed matrix declares {rows} rows of {columns} from {lowest:g} over {span:g}")
    if not columns:
        if reader.peek() == b"\0":  # Kaldi writes an empty matrix four bytes too long
            reader.take(4)
        return np.empty((0, 0), np.float32)
    if token != b"CM":
        dtype, top = (_SHORT, 65535) if token == b"CM2" else (_BYTE, 255)
        values = reader.array(rows * columns, dtype).astype(np.float32)
        values *= span / top
        values += lowest
        return values.reshape(rows, columns)
    return expanded(reader.array((8 + rows) * columns, _BYTE), 0, lowest, span, rows, columns)


def expanded(data: Any, start: int, lowest: float, span: float, rows: int, columns: int) -> Floats32:
    """The matrix of kind CM whose quartiles begin at `start` in the buffer `data`."""
    # A table of all 256 values for each column turns the piecewise line into one look-up. The codes are written
    # into the low bytes of indices that already point at their tables, which also transposes them.
    space = _kept.space
    if space.columns != columns or space.rows < rows:
        space = _Workspace(rows, columns)
        _kept.space = space if rows * columns < 1 << 20 else _kept.space
    space.low_bytes[:rows] = np.ndarray((rows, columns), _BYTE, data, start + 8 * columns, (1, rows))
    knots = space.knots
    knots[...] = np.ndarray((columns, 4), _SHORT, data, start)
    space.scale[()], space.shift[()] = span / 65535, lowest
    knots *= space.scale
    knots += space.shift
    return knots.dot(_SHARES, space.tables).take(space.places[:rows], None, None, "wrap")


def compressed(matrix: Floats) -> bytes:
    """As `copy-feats --compress=true` chooses: CM, or CM2 for a few rows."""
    matrix = matrix.astype(np.float32)
    (rows, columns), lowest, highest = matrix.shape, float(matrix.min()), float(matrix.max())
    span = float(np.float32(highest - lowest if highest > lowest else 1 + abs(lowest)))
    if not np.isfinite(span) or np.isnan(highest):
        raise XlingualError("a matrix with values that are not finite cannot be compressed")
    header = HEADER.pack(lowest, span, rows, columns)

    def shorts(values: Floats) -> Floats:
        return np.floor((values - lowest) / span * 65535 + 0.499).clip(0, 65535)

    if rows <= _FEW_ROWS:
        return b"CM2 " + header + shorts(matrix).astype(_SHORT).tobytes()
    by_column = np.ascontiguousarray(matrix.T)
    steps = np.arange(4, dtype=np.float32)
    quartiles = shorts(np.sort(by_column)[:, [0, rows // 4, 3 * (rows // 4), -1]])
    quartiles = np.maximum.accumulate(np.minimum(quartiles - steps, 65532), axis=1) + steps  # strictly rising
    knots = quartiles * np.float32(span / 65535) + np.float32(lowest)
    codes = np.full(by_column.shape, 0.5, np.float32)
    for piece, width in enumerate(np.diff(_KNOTS).tolist()):
        low, high = knots[:, piece, None], knots[:, piece + 1, None]
        codes += (by_column.clip(low, high) - low) * (width / np.maximum(high - low, 1e-30))
    return b"CM " + header + quartiles.astype(_SHORT).tobytes() + codes.astype(_BYTE).tobytes()
