"""Compiled loops for the numbers of a large text MMF. Small files never load this module."""

import numpy as np
from numpy.typing import NDArray

from xlingual.arrays import Floats, Ints
from xlingual.compiled import compiled, inlined

Bytes = NDArray[np.uint8]
Run = tuple[Ints, Floats, Floats, Floats]  # component numbers, weights, means, variances

_POWERS = 10.0 ** np.arange(-64, 65)
_MIXTURE, _MEAN, _VARIANCE, _GCONST = (
    np.frombuffer(word, np.uint8) for word in (b"<MIXTURE>", b"<MEAN>", b"<VARIANCE>", b"<GCONST>")
)
_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _E, _NEWLINE, _OPEN, _TILDE = b" +-.0e\n<~"
_WIDTH = len(" -1.234567e+00")
_MAX_VALUES = 1 << 22


def read_gaussians(data: bytes, position: int, most: int) -> tuple[Run | None, int]:
    """The diagonal Gaussians of one state, and where they end. Anything unusual is left to the lexer."""
    numbers, weights, means, variances, end = _read(np.frombuffer(data, np.uint8), position, most)
    return ((numbers, weights, means, variances) if len(numbers) else None), end


@inlined
def _skip(data: Bytes, position: int) -> int:
    while position < len(data) and data[position] <= _SPACE:
        position += 1
    return position


@inlined
def _keyword(data: Bytes, position: int, word: Bytes) -> int:
    """Where the keyword ends, in either case; -1 if it is not next."""
    position = _skip(data, position)
    if position + len(word) > len(data):
        return -1
    for i in range(len(word)):
        if data[position + i] | 32 != word[i] | 32:
            return -1
    return position + len(word)


@inlined
def _digit(data: Bytes, position: int) -> int:
    return int(np.int64(data[np.uint64(position)]) - _ZERO)


@inlined
def _number(data: Bytes, position: int) -> tuple[float, int]:
    """A whole number, or one in the form of %e, and where it ends. NaN for anything else."""
    position = _skip(data, position)
    if position + _WIDTH + 2 > len(data):
        return np.nan, position
    negative = data[position] == _MINUS
    position += negative
    if data[position + 1] != _POINT:
        whole, end = 0, position
        while end < position + 6 and 0 <= _digit(data, end) <= 9:
            whole, end = 10 * whole + _digit(data, end), end + 1
        return (np.nan if negative or end == position or data[end] > _SPACE else whole), end
    mantissa, flaws = 0, 0
    for offset in (0, 2, 3, 4, 5, 6, 7):
        digit = _digit(data, position + offset)
        mantissa, flaws = 10 * mantissa + digit, flaws | digit | (9 - digit)
    tens, units, sign = _digit(data, position + 10), _digit(data, position + 11), data[position + 9]
    flaws |= tens | (3 - tens) | units | (9 - units)
    if flaws < 0 or data[position + 8] != _E or (sign != _PLUS and sign != _MINUS) or data[position + 12] > _SPACE:
        return np.nan, position
    exponent = (10 * tens + units) * (_PLUS + 1 - np.int64(sign))
    return (1 - 2 * negative) * mantissa * _POWERS[58 + exponent], position + 12


@compiled
def _vector(data: Bytes, position: int, word: Bytes, row: Floats) -> int:
    position = _keyword(data, position, word)
    if position < 0:
        return -1
    size, position = _number(data, position)
    if size != len(row):
        return -1
    for i in range(len(row)):
        row[i], position = _number(data, position)
        if np.isnan(row[i]):
            return -1
    return position


@compiled
def _read(data: Bytes, position: int, most: int) -> tuple[Ints, Floats, Floats, Floats, int]:
    ahead = _keyword(data, position, _MIXTURE)
    numbered = ahead >= 0
    ahead = _keyword(data, _number(data, _number(data, ahead)[1])[1] if numbered else position, _MEAN)
    size = _number(data, ahead)[0] if ahead >= 0 else 0.0
    most = most if most > 0 and size >= 1 and most * size <= _MAX_VALUES else 0
    numbers, weights = np.ones(most, np.int64), np.ones(most)
    means, variances = np.empty((most, int(size) if most else 0)), np.empty((most, int(size) if most else 0))
    count = 0
    while count < most and (numbered or count == 0):
        if numbered:
            if (ahead := _keyword(data, position, _MIXTURE)) < 0:
                break
            number, ahead = _number(data, ahead)
            weights[count], position = _number(data, ahead)
            numbers[count] = int(number) if number >= 1 else 0
        position = _vector(data, position, _MEAN, means[count])
        position = _vector(data, position, _VARIANCE, variances[count]) if position >= 0 else -1
        if position < 0 or np.isnan(weights[count]):
            count = 0
            break
        if (ahead := _keyword(data, position, _GCONST)) >= 0:
            position = ahead
            while position < len(data) and data[position] != _OPEN and data[position] != _TILDE:
                position += 1
        count += 1
    if count and _keyword(data, position, _MIXTURE) >= 0:
        count = 0
    return numbers[:count], weights[:count], means[:count], variances[:count], position


def format_rows(rows: Floats) -> list[bytes]:
    """Each row as C's " %e" writes its numbers, and a newline."""
    return _format(np.ascontiguousarray(rows, np.float32)).tobytes().splitlines(keepends=True)


@compiled
def _format(rows: NDArray[np.float32]) -> Bytes:
    text = np.empty(rows.size * _WIDTH + len(rows), np.uint8)
    position = 0
    for row in rows:
        for number in row:
            value = abs(np.float64(number))
            twos = (np.float32(value).view(np.int32) >> 23) - 127
            exponent = int((twos * 1233) >> 12) - 1 if value > 1e-37 else 0  # at or just below the true one
            while value >= _POWERS[65 + exponent] * (1 - 5e-8) and exponent < 40:
                exponent += 1
            mantissa = np.uint32(np.rint(value * _POWERS[70 - exponent]))
            text[position], text[position + 1] = _SPACE, _MINUS
            position += 1 + (number < 0)
            for offset in (7, 6, 5, 4, 3, 2, 0):
                text[np.uint64(position + offset)] = _ZERO + mantissa % np.uint32(10)
                mantissa //= np.uint32(10)
            text[position + 1], text[position + 8] = _POINT, _E
            text[position + 9] = _MINUS if exponent < 0 else _PLUS
            text[position + 10], text[position + 11] = _ZERO + abs(exponent) // 10, _ZERO + abs(exponent) % 10
            position += 12
        text[position] = _NEWLINE
        position += 1
    return text[:position]
