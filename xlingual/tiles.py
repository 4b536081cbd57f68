"""The scorer's matrix product, a small tile at a time.

A state has a dozen Gaussians, too few for BLAS to earn back the cost of calling it, and loading SciPy's BLAS is a
sixth of a short command's time. numba does not keep sums in vector registers by itself, so the one loop that
needs it is spelled out for LLVM here.
"""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from xlingual.arrays import Floats32
from xlingual.compiled import compiled

BLOCK = 32  # frames in a tile
ROWS = 4  # Gaussians in a tile: enough sums in flight to hide the delay of each
_LINE = 16  # floats in a cache line


@compiled
def new_block(rows: int) -> Floats32:
    """An empty (rows, BLOCK) array that begins on a cache line."""
    spare = np.empty(rows * BLOCK + _LINE, np.float32)
    skip = -np.int64(spare.ctypes.data // 4) % _LINE
    return spare[skip : skip + rows * BLOCK].reshape(rows, BLOCK)


def _multiply_tile(_: Any, left: Any, row: Any, right: Any, out: Any, out_row: Any) -> Any:
    """out[out_row : out_row + ROWS] = left[row : row + ROWS] @ right, where `right` and `out` are blocks."""
    matrix = types.Array(types.float32, 2, "C")
    return types.void(matrix, types.intp, matrix, matrix, types.intp), _emit_tile


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    left, right, out = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 3))
    row, out_row, depth = arguments[1], arguments[4], builder.extract_value(left.shape, 1)
    lanes = BLOCK if "+avx512f" in context.codegen().magic_tuple()[2] else BLOCK // 2  # as the registers allow
    vector, index = ir.VectorType(ir.FloatType(), lanes), cgutils.intp_t
    from_first_lane = ir.VectorType(cgutils.int32_t, lanes)(None)

    def cell(array: Any, width: Any, first: Any, down: int, column: Any, holds: Any = vector) -> Any:
        offset = builder.add(builder.mul(builder.add(first, index(down)), width), column)
        return builder.bitcast(builder.gep(array.data, [offset]), holds.as_pointer())

    columns = range(0, BLOCK, lanes)
    sums = {place: cgutils.alloca_once_value(builder, vector(None)) for place in product(range(ROWS), columns)}
    for column in columns:
        with cgutils.for_range(builder, depth) as loop:
            terms = builder.load(cell(right, index(BLOCK), loop.index, 0, index(column)), align=4)
            for down in range(ROWS):
                factor = builder.load(cell(left, depth, row, down, loop.index, vector.element))
                factors = builder.insert_element(vector(None), factor, index(0))
                factors = builder.shuffle_vector(factors, factors, from_first_lane)
                step = builder.fmul(factors, terms, flags=["contract"])
                total = sums[down, column]
                builder.store(builder.fadd(builder.load(total), step, flags=["contract"]), total)
        for down in range(ROWS):
            place = cell(out, index(BLOCK), out_row, down, index(column))
            builder.store(builder.load(sums[down, column]), place, align=4)


multiply_tile = intrinsic(_multiply_tile)
