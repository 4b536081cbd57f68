"""The scorer's matrix product, a small tile at a time.

A state has a dozen Gaussians, too few for BLAS to earn back the cost of calling it, and loading SciPy's BLAS is a
sixth of a short command's time. numba does not keep sums in vector registers by itself, so the two steps that
need it are spelled out for LLVM here.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from xlingual.base.arrays import Floats32
from xlingual.base.compiled import compiled

BLOCK = 32  # frames in a tile
ROWS = 4  # Gaussians in a tile: enough sums in flight to hide the delay of each
_LINE = 16  # floats in a cache line
_MATRIX = types.Array(types.float32, 2, "C")


@compiled
def new_block(rows: int) -> Floats32:
    """An empty (rows, BLOCK) array that begins on a cache line."""
    spare = np.empty(rows * BLOCK + _LINE, np.float32)
    skip = -np.int64(spare.ctypes.data // 4) % _LINE
    return spare[skip : skip + rows * BLOCK].reshape(rows, BLOCK)


def _multiply_tile(_: Any, left: Any, row: Any, right: Any, out: Any, out_row: Any) -> Any:
    """out[out_row : out_row + ROWS] = left[row : row + ROWS] @ right, where `right` and `out` are blocks."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        left, row, right, out, out_row = arguments
        lanes = BLOCK if "+avx512f" in context.codegen().magic_tuple()[2] else BLOCK // 2  # as the registers allow
        code, index = _Code(context, builder, lanes), cgutils.intp_t
        for column in map(index, range(0, BLOCK, lanes)):
            sums = [cgutils.alloca_once_value(builder, code.vector(None)) for _ in range(ROWS)]
            with cgutils.for_range(builder, code.width(left)) as loop:
                terms = code.load(right, loop.index, column)
                for down, total in enumerate(sums):
                    factor = code.spread(builder.load(code.cell(left, builder.add(row, index(down)), loop.index)))
                    step = builder.fmul(factor, terms, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), step, flags=["contract"]), total)
            for down, total in enumerate(sums):
                code.store(builder.load(total), out, builder.add(out_row, index(down)), column)

    return types.void(_MATRIX, types.intp, _MATRIX, _MATRIX, types.intp), emit


def _keep_larger(_: Any, out: Any, out_row: Any, block: Any, row: Any, gain: Any) -> Any:
    """out[out_row] = maximum(out[out_row], block[row] + gain)"""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        out, out_row, block, row, gain = arguments
        code, first = _Code(context, builder, BLOCK), cgutils.intp_t(0)
        held, offer = code.load(out, out_row, first), builder.fadd(code.load(block, row, first), code.spread(gain))
        code.store(builder.select(builder.fcmp_ordered(">", offer, held), offer, held), out, out_row, first)

    return types.void(_MATRIX, types.intp, _MATRIX, types.intp, types.float32), emit


multiply_tile, keep_larger = intrinsic(_multiply_tile), intrinsic(_keep_larger)


class _Code:
    """Writes LLVM's instructions for vectors of `lanes` floats that lie along the rows of matrices."""

    def __init__(self, context: Any, builder: Any, lanes: int):
        self.builder, self.vector = builder, ir.VectorType(ir.FloatType(), lanes)
        self._fields = partial(context.make_array(_MATRIX), context, builder)

    def width(self, matrix: Any) -> Any:
        return self.builder.extract_value(self._fields(matrix).shape, 1)

    def cell(self, matrix: Any, row: Any, column: Any) -> Any:
        offset = self.builder.add(self.builder.mul(row, self.width(matrix)), column)
        return self.builder.gep(self._fields(matrix).data, [offset])

    def load(self, *place: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.cell(*place), self.vector.as_pointer()), align=4)

    def store(self, vector: Any, *place: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(self.cell(*place), self.vector.as_pointer()), align=4)

    def spread(self, number: Any) -> Any:
        """The number in every lane."""
        alone = self.builder.insert_element(self.vector(None), number, cgutils.int32_t(0))
        return self.builder.shuffle_vector(alone, alone, ir.VectorType(cgutils.int32_t, self.vector.count)(None))
