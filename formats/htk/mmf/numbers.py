"""Compiled loops for the numbers of a large text MMF. Small files never load this module."""

import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Floats, Floats32
from xlingual.base.compiled import compiled, inlined
from xlingual.formats.htk.mmf.records import Run

Bytes = NDArray[np.uint8]

_START = re.compile(rb"(<MIXTURE>[^<~]*)?<MEAN>\s*([1-9]\d{0,3})\s", re.IGNORECASE)
_MIXTURE, _MEAN, _VARIANCE, _GCONST = (
    np.frombuffer(word, np.uint8) for word in (b"<MIXTURE>", b"<MEAN>", b"<VARIANCE>", b"<GCONST>")
)
_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _NEWLINE, _COLON = b" +-.09e\n:"
_WIDTH = len(" -1.234567e+00")
_DECIMALS = 6
_ONE = 64  # the place of 10 ** 0 among the powers
_POWERS = np.array([float(f"1e{exponent}") for exponent in range(-_ONE, _ONE + 1)])
_ROUNDS_TO = _POWERS * (1 - 5e-8)  # the least number that is written as each
_DIGITS = (np.indices((10, 10, 10, 10), np.uint8) + _ZERO).reshape(4, -1).T.copy()  # of the numbers below 10,000
_MAX_VALUES = 1 << 22
_ABSENT = -1  # in place of a position


def read_gaussians(data: bytes, position: int, most: int) -> tuple[Run | None, int]:
    """The diagonal Gaussians of one state, and where they end. Anything unusual is left to the lexer."""
    if (start := _START.match(data, position)) is None:
        return None, position
    numbered, width = start[1] is not None, int(start[2])
    room = most if numbered else 1
    if not 0 < room * width <= _MAX_VALUES:
        return None, position
    table = np.ones((room, 2 + 2 * width))
    count, end = _read_state(np.frombuffer(data, np.uint8), position, numbered, table)
    if not count:
        return None, position
    rows = table[:count]
    return (rows[:, 0].astype(np.int64), rows[:, 1], rows[:, 2 : 2 + width], rows[:, 2 + width :]), end


@compiled
def _read_state(data: Bytes, position: int, numbered: bool, table: Floats) -> tuple[int, int]:
    """Fill a row for each component: its number, weight, mean and variance. Returns how many, and their end."""
    width = table.shape[1] // 2 - 1
    for index in range(len(table)):
        row = table[index]
        if numbered:
            position = _numbers(data, _keyword(data, position, _MIXTURE), row[:2])
        position = _vector(data, _keyword(data, position, _MEAN), row[2 : 2 + width])
        position = _vector(data, _keyword(data, position, _VARIANCE), row[2 + width :])
        if position == _ABSENT or row[0] % 1:
            break
        constant = _keyword(data, position, _GCONST)
        if constant != _ABSENT:
            position = _skip(data, constant)
            while position < len(data) and (_SPACE < data[position] < _COLON or data[position] == _E):
                position += 1
        if _keyword(data, position, _MIXTURE) == _ABSENT:
            return index + 1, position
    return 0, _ABSENT


@inlined
def _skip(data: Bytes, position: int) -> int:
    while position < len(data) and data[np.uint64(position)] <= _SPACE:
        position += 1
    return position


@compiled
def _keyword(data: Bytes, position: int, word: Bytes) -> int:
    """Where the keyword ends, if it is next, in either case."""
    if position == _ABSENT:
        return _ABSENT
    position = _skip(data, position)
    if position + len(word) > len(data):
        return _ABSENT
    for i in range(len(word)):
        if data[position + i] | 32 != word[i] | 32:
            return _ABSENT
    return position + len(word)


@compiled
def _vector(data: Bytes, position: int, row: Floats) -> int:
    """A size, which must be that of `row`, and as many numbers."""
    position = _numbers(data, position, row[:1])
    return _numbers(data, position, row) if row[0] == len(row) else _ABSENT


@compiled
def _numbers(data: Bytes, position: int, row: Floats) -> int:
    """Fill `row` with numbers that are whole or in the form of %e, and return where they end."""
    if position == _ABSENT:
        return _ABSENT
    for i in range(len(row)):
        position = _skip(data, position)
        if position + _WIDTH > len(data):
            return _ABSENT
        sign = 1 - 2 * (data[position] == _MINUS)
        position += sign < 0
        mantissa = exponent = flaws = 0  # `flaws` turns negative at any character that is out of place
        if data[position + 1] == _POINT:
            for offset in (0, 2, 3, 4, 5, 6, 7):
                digit = data[np.uint64(position + offset)] - _ZERO
                mantissa, flaws = 10 * mantissa + digit, flaws | digit | (9 - digit)
            mark, tens, units = data[position + 9], data[position + 10] - _ZERO, data[position + 11] - _ZERO
            flaws |= tens | (4 - tens) | units | (9 - units)
            flaws |= -1 if data[position + 8] != _E or (mark != _PLUS and mark != _MINUS) else 0
            exponent = (10 * tens + units) * (1 if mark == _PLUS else -1) - _DECIMALS
            position += 12
        else:
            first = position
            while position < first + _DECIMALS and _ZERO <= data[position] <= _NINE:
                mantissa, position = 10 * mantissa + data[position] - _ZERO, position + 1
            flaws = position - first - 1
        if flaws < 0 or data[position] > _SPACE:
            return _ABSENT
        row[i] = sign * mantissa * _POWERS[_ONE + exponent]
    return position


def format_rows(rows: Floats) -> list[bytes]:
    """Each row of finite numbers as C's " %e" writes them, and a newline."""
    numbers = np.ascontiguousarray(rows, np.float32)
    return io.BytesIO(_format(numbers, numbers.view(np.int32)).data).readlines()


@inlined
def _scientific(value: float, bits: int) -> tuple[int, int]:
    """The seven digits and the decimal exponent of a magnitude."""
    if value == 0:
        return 0, 0
    twos = ((bits >> 23) & 255) - 127
    exponent = twos * 1233 >> 12 if twos > -127 else -46  # 1233 / 4096 is log10(2)
    exponent += value >= _ROUNDS_TO[_ONE + exponent + 1]  # as often as not, which a branch would be slow at
    while value >= _ROUNDS_TO[_ONE + exponent + 1]:
        exponent += 1
    shift = _DECIMALS - exponent
    # Only whole powers are exact, which a number halfway between two spellings needs.
    return int(np.rint(value * _POWERS[_ONE + shift] if shift >= 0 else value / _POWERS[_ONE - shift])), exponent


@compiled
def _put(text: Bytes, position: int, characters: tuple[Any, ...]) -> None:
    for offset in range(len(characters)):
        text[np.uint64(position + offset)] = characters[offset]


@compiled
def _format(rows: Floats32, bits: NDArray[np.int32]) -> Bytes:
    text = np.empty(rows.size * _WIDTH + len(rows), np.uint8)
    position = 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            digits, exponent = _scientific(abs(np.float64(rows[row, column])), bits[row, column])
            high, low = divmod(np.uint64(digits), np.uint64(len(_DIGITS)))
            power = np.uint64(abs(exponent))
            _put(text, position, (_SPACE, _MINUS))
            position += 1 + (bits[row, column] < 0)
            _put(text, position, (_DIGITS[high, 1], np.uint8(_POINT), _DIGITS[high, 2], _DIGITS[high, 3]))
            _put(text, position + 4, (_DIGITS[low, 0], _DIGITS[low, 1], _DIGITS[low, 2], _DIGITS[low, 3]))
            _put(text, position + 8, (_E, _MINUS if exponent < 0 else _PLUS))
            _put(text, position + 10, (_DIGITS[power, 2], _DIGITS[power, 3]))
            position += 12
        text[position] = _NEWLINE
        position += 1
    return text[:position]
