"""The innermost loop of `integers`, spelled out for LLVM: numba finds neither its instructions nor its registers."""

from itertools import product
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

BLOCK = 64  # numbers that share a scale
STEP = 4  # of them, that a column takes in one instruction
ROWS = 6  # of inputs in a tile, and
COLUMNS = 16  # of outputs: twelve registers of sums, which leaves four for the factors

_LANES = 8  # columns in a register
_INT = ir.IntType(32)
_FLOAT = ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, _LANES)
_INTS = ir.VectorType(_INT, _LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * _LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * _LANES)
_CELLS = list(product(range(ROWS), range(0, COLUMNS, _LANES)))


def has_instructions() -> bool:
    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2]


def _multiply_tile(_: Any, inputs: Any, scales: Any, weights: Any, starts: Any, weight_scales: Any, out: Any) -> Any:
    """Fill `out[:ROWS, :COLUMNS]`.

    `inputs` are bytes, (blocks, ROWS, BLOCK), with `scales`, (blocks, ROWS). `weights` are STEP bytes each,
    (blocks, steps, COLUMNS), with the `starts` of their halves, (blocks, COLUMNS, 2), and `weight_scales`,
    (blocks, COLUMNS).
    """
    return types.void(inputs, scales, weights, starts, weight_scales, out), _emit


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    arrays = (_Array(context, builder, *argument) for argument in zip(signature.args, arguments, strict=True))
    inputs, scales, weights, starts, weight_scales, out = arrays
    inputs.assume_shape(ROWS, BLOCK)
    weights.assume_shape(BLOCK // STEP, COLUMNS)
    totals = {cell: cgutils.alloca_once_value(builder, _FLOATS(None)) for cell in _CELLS}
    sums = {cell: cgutils.alloca_once(builder, _SHORTS) for cell in _CELLS}
    with cgutils.for_range(builder, scales.length) as (block, _):
        for row, column in _CELLS:
            builder.store(starts.load(_SHORTS, block, column, 0), sums[row, column])
        with cgutils.for_range(builder, _index(BLOCK // STEP)) as (step, _):
            for row, column in _CELLS:
                factors = builder.bitcast(inputs.spread(_INT, block, row, builder.mul(step, _index(STEP))), _BYTES)
                pairs = _call(builder, "pmadd.ub.sw", _SHORTS, factors, weights.load(_BYTES, block, step, column))
                builder.store(builder.add(builder.load(sums[row, column]), pairs), sums[row, column])
        for row, column in _CELLS:
            halves = builder.load(sums[row, column])
            whole = builder.sitofp(_call(builder, "pmadd.wd", _INTS, halves, _SHORTS([1] * _SHORTS.count)), _FLOATS)
            weighted = builder.fmul(whole, weight_scales.load(_FLOATS, block, column))
            term = builder.fmul(weighted, scales.spread(_FLOAT, block, row), flags=["contract"])
            total = builder.fadd(builder.load(totals[row, column]), term, flags=["contract"])
            builder.store(total, totals[row, column])
    for cell, total in totals.items():
        builder.store(builder.load(total), out.pointer(_FLOATS, *cell), align=4)


multiply_tile = intrinsic(_multiply_tile)
_index = cgutils.intp_t


def _call(builder: Any, instruction: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx2.{instruction}"), operands)


class _Array:
    """Reads what lies at a place in an array, as a value of any `kind`."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any):
        self._context = context
        self._builder = builder
        self._type = array_type
        self._fields = context.make_array(array_type)(context, builder, array)
        self.length = builder.extract_value(self._fields.shape, 0)

    def assume_shape(self, *sizes: int) -> None:
        """Those after the first. As constants they become part of the instructions, and need no registers."""
        self._fields.shape = cgutils.pack_array(self._builder, [self.length, *map(_index, sizes)])

    def pointer(self, kind: Any, *place: Any) -> Any:
        indices = [_index(at) if isinstance(at, int) else at for at in place]
        item = cgutils.get_item_pointer(self._context, self._builder, self._type, self._fields, indices)
        return self._builder.bitcast(item, kind.as_pointer())

    def load(self, kind: Any, *place: Any) -> Any:
        return self._builder.load(self.pointer(kind, *place), align=4)

    def spread(self, kind: Any, *place: Any) -> Any:
        """In every lane."""
        alone = self._builder.insert_element(ir.VectorType(kind, _LANES)(None), self.load(kind, *place), _INT(0))
        return self._builder.shuffle_vector(alone, alone, _INTS(None))
