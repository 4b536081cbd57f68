"""The keywords and numbers of an MMF, spelled as text or as binary."""

import struct
import sys

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import XlingualError
from xlingual.formats.htk.mmf.lexer import CODES
from xlingual.formats.htk.transforms import Linear

_MANY_NUMBERS = 1 << 20  # from which a compiled loop repays its start-up
_BLOCK = 1 << 14  # numbers whose text stays in cache
_LARGEST = float(np.finfo(np.float32).max)


class Form:
    """`letters` are those of `struct`: how each number after a keyword is held in binary."""

    def __init__(self, binary: bool):
        self.binary = binary

    def keyword(self, name: str, letters: str = "", *numbers: float) -> bytes:
        if self.binary:
            return struct.pack(f">cB{letters}", b":", CODES[name], *numbers)
        fields = (f" {n:e}" if letter == "f" else f" {n}" for letter, n in zip(letters, numbers, strict=True))
        return f"<{name}>{''.join(fields)}\n".encode()

    def mixture_heads(self, numbers: list[int], weights: list[float]) -> list[bytes]:
        pairs = zip(numbers, weights, strict=True)
        if self.binary:
            return [struct.pack(">cBhf", b":", CODES["MIXTURE"], *pair) for pair in pairs]
        return [b"<MIXTURE> %d %e\n" % pair for pair in pairs]

    def rows(self, rows: Floats, head: bytes = b"") -> list[bytes]:
        """Each after the `head`."""
        if rows.size and not -_LARGEST <= rows.min() <= rows.max() <= _LARGEST:
            raise XlingualError("the model holds numbers that are not finite")
        if self.binary:
            return [head + row.tobytes() for row in rows.astype(">f4")]
        if rows.size > _MANY_NUMBERS or (rows.size > _MANY_NUMBERS // 64 and "numba" in sys.modules):
            from xlingual.formats.htk.mmf.numbers import format_rows

            blocks = np.array_split(rows, 1 + rows.size // _BLOCK)
            return [head + row for block in blocks for row in format_rows(block)]
        layout = b" %e" * rows.shape[1] + b"\n"
        return [head + layout % tuple(row) for row in rows.astype(np.float32).tolist()]

    def vectors(self, name: str, rows: Floats, size: int | None = None) -> list[bytes]:
        return self.rows(rows, self.keyword(name, "h", size or rows.shape[1]))

    def matrix(self, name: str, matrix: Floats) -> bytes:
        shape = matrix.shape if name == "XFORM" else matrix.shape[:1]
        return self.keyword(name, "h" * len(shape), *shape) + b"".join(self.rows(matrix))

    def linear(self, linear: Linear, log_det: bool = False) -> bytes:
        size = len(linear.matrix)
        parts = [self.keyword("VECSIZE", "i", size)]
        if linear.bias.any():
            parts += [self.keyword("OFFSET"), *self.vectors("BIAS", linear.bias[None])]
        if log_det:
            parts.append(self.keyword("LOGDET", "f", 2 * np.linalg.slogdet(linear.matrix)[1]))
        parts += [self.keyword("BLOCKINFO", "ii", 1, size), self.keyword("BLOCK", "i", 1)]
        floor = [] if linear.variance_floor is None else self.vectors("VARIANCE", linear.variance_floor[None])
        return b"".join([*parts, self.matrix("XFORM", linear.matrix), *floor])
