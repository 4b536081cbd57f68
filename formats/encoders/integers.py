"""Matrix products in 8-bit integers, which AVX2 does over twice as fast as in floats.

Inputs and weights are rounded in blocks of 64 numbers, each with its own scale, so an outlier blunts only its block.
One instruction multiplies 32 bytes by 32 and adds them in pairs. The speed comes from adding those up in 16 bits for
a whole block, in two halves: one of the pairs at even places, and one of those at odd places. No half can overflow,
since the scales limit the lengths of its two vectors, and so by Cauchy and Schwarz their product.
"""

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Floats32, Ints32
from xlingual.base.compiled import compiled, inlined
from xlingual.formats.encoders.integer_tile import BLOCK, COLUMNS, ROWS, STEP, has_instructions, multiply_tile

_BAND = 16 * ROWS  # rows of inputs that stay in cache while the weights pass
_WIDTHS = range(256, 513)  # narrower networks gain nothing, and wider ones have larger outliers, so they lose more
_OFFSET = 128  # the instruction takes its inputs without a sign
# Rounding lengthens a half by less than 3, and (189 + 3) * (167 + 3) is below 2 ** 15.
_INPUT_LENGTH = np.float32(189)
_WEIGHT_LENGTH = np.float32(167)
_LARGEST = np.float32(127)
_TINY = np.float32(1e-30)
_IS_ODD = (np.arange(BLOCK) // 2 % 2).astype(np.float32)


def suits(weight: Floats32) -> bool:
    """Whether a matrix of (outputs, inputs) is made of whole tiles, and this processor would gain by rounding it."""
    outputs, inputs = weight.shape
    is_tiled = outputs % COLUMNS == 0 and inputs % BLOCK == 0
    return is_tiled and min(outputs, inputs) in _WIDTHS and has_instructions()


class IntegerMatrix:
    """Weights of (outputs, inputs), as panels of COLUMNS outputs in the order in which a tile reads them."""

    def __init__(self, weight: Floats32):
        panels = len(weight) // COLUMNS
        whole, sums, scales = _round_weights(weight.reshape(-1, BLOCK))
        steps = whole.view(np.int32).reshape(panels, COLUMNS, -1, BLOCK // STEP)
        self._weights = steps.transpose(0, 2, 3, 1).copy()
        # Sums start here, to cancel the inputs' offset. They may wrap round on the way, and still end right.
        starts = (-_OFFSET * sums).astype(np.int16)
        self._starts = starts.reshape(panels, COLUMNS, -1, 2).transpose(0, 2, 1, 3).copy()
        self._scales = scales.reshape(panels, COLUMNS, -1).transpose(0, 2, 1).copy()

    def __call__(self, inputs: Floats32) -> Floats32:
        """`inputs @ weight.T`: (rows, inputs) gives (rows, outputs)."""
        return _multiply(inputs, self._weights, self._starts, self._scales)


@inlined
def _longer_half(values: Floats32) -> np.float32:
    both = _TINY
    odd = _TINY
    for at in range(BLOCK):
        both += values[at] * values[at]
        odd += values[at] * values[at] * _IS_ODD[at]
    return np.sqrt(max(odd, both - odd))


@inlined
def _peak(values: Floats32) -> np.float32:
    """No less than the largest size. Unlike a maximum, a sum of powers vectorises."""
    total = _TINY
    for at in range(BLOCK):
        square = values[at] * values[at]
        total += square * square
    return np.sqrt(np.sqrt(total))


@compiled
def _round_weights(blocks: Floats32) -> tuple[NDArray[np.int8], Ints32, Floats32]:
    """Whole numbers, (blocks, BLOCK), the sums of their halves, (blocks, 2), and their scales, (blocks,)."""
    whole = np.empty(blocks.shape, np.int8)
    sums = np.zeros((len(blocks), 2), np.int32)
    scales = np.empty(len(blocks), np.float32)
    for block, values in enumerate(blocks):
        peak = _TINY  # of pairs too: the instruction clips their sums, and inputs reach 255
        for at in range(0, BLOCK, 2):
            peak = max(peak, max(abs(values[at]), abs(values[at + 1]), abs(values[at] + values[at + 1])))
        scale = max(_longer_half(values) / _WEIGHT_LENGTH, peak / _LARGEST)
        scales[block] = scale
        for at in range(BLOCK):
            whole[block, at] = np.int32(np.rint(values[at] / scale))
        for at in range(0, BLOCK, STEP):
            sums[block, 0] += whole[block, at] + whole[block, at + 1]
            sums[block, 1] += whole[block, at + 2] + whole[block, at + 3]
    return whole, sums, scales


@compiled
def _round_inputs(inputs: Floats32, whole: NDArray[np.uint8], scales: Floats32) -> None:
    """Fill `whole`, (tiles, blocks, ROWS, BLOCK), and `scales`, (tiles, blocks, ROWS)."""
    for row in range(len(inputs)):
        tile, place = divmod(row, ROWS)
        for block in range(whole.shape[1]):
            values = inputs[row, block * BLOCK :]
            scale = max(_longer_half(values) / _INPUT_LENGTH, _peak(values) / _LARGEST)
            scales[tile, block, place] = scale
            rounded = whole[tile, block, place]
            for at in range(BLOCK):
                rounded[at] = np.int32(values[at] / scale + np.float32(_OFFSET + 0.5))


@compiled
def _multiply(inputs: Floats32, weights: Ints32, starts: NDArray[np.int16], weight_scales: Floats32) -> Floats32:
    panels, blocks, _ = weight_scales.shape
    outputs = np.empty((len(inputs) + ROWS, panels * COLUMNS), np.float32)  # the last tile may overhang
    whole = np.zeros((_BAND // ROWS, blocks, ROWS, BLOCK), np.uint8)
    scales = np.zeros((_BAND // ROWS, blocks, ROWS), np.float32)
    for first in range(0, len(inputs), _BAND):
        band = inputs[first : first + _BAND]
        _round_inputs(band, whole, scales)
        for panel in range(panels):
            for tile in range(-(-len(band) // ROWS)):
                out = outputs[first + tile * ROWS :, panel * COLUMNS :]
                multiply_tile(whole[tile], scales[tile], weights[panel], starts[panel], weight_scales[panel], out)
    return outputs[: len(inputs)]
