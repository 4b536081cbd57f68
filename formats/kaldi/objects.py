"""What a table holds under one key: a matrix, a vector, integers or a posterior."""

import struct
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from xlingual.errors import XlingualError
from xlingual.formats.kaldi.compression import HEADER, compressed, expanded, read_compressed
from xlingual.formats.kaldi.stream import BINARY, Reader, shown, sized, sized_all

Posterior = Sequence[Sequence[tuple[int, float]]]  # for each frame, pairs of an id and its weight
Value = Any  # an array, or a Posterior
Holds = Literal["matrix", "vector", "integer", "integers", "posterior"]

USUAL = rb"(?s:\0B(?:FM (.{10})|CM (.{16})))"
_SHAPE = struct.Struct("<bibi")
_FLOATS: dict[bytes, np.dtype[Any]] = {b"F": np.dtype("<f4"), b"D": np.dtype("<f8")}


def read_object(reader: Reader, holds: Holds | None = None) -> tuple[Holds, Value]:
    """The object and its kind, which must be `holds` if that is given. A lone integer comes as an array of one.

    Kaldi's programs know what they are reading, so the files do not say: without `holds`, the layout decides.
    """
    kind: Holds
    if not reader.binary:
        kind, value = _read_text(reader, holds)
    elif reader.peek() == b"\4":
        kind, value = _read_cells(reader, holds)
    else:
        value = _read_floats(reader)
        kind = "matrix" if value.ndim == 2 else "vector"
    if holds and kind != holds:
        raise reader.refuse(f"expected an object of kind {holds}, found {kind}")
    return kind, value


def _read_floats(reader: Reader) -> NDArray[Any]:
    token = reader.word()
    if token in (b"FM", b"DM"):
        return _read_plain(reader, token, reader.take(_SHAPE.size))
    if token in (b"FV", b"DV"):
        return reader.array(reader.integer(), _FLOATS[token[:1]])
    if token in (b"CM", b"CM2", b"CM3"):
        return read_compressed(reader, token, reader.take(HEADER.size))
    raise reader.refuse(f"expected a matrix, a vector, integers or a posterior, found {shown(token)}")


def _read_plain(reader: Reader, token: bytes, header: bytes) -> NDArray[Any]:
    first, rows, second, columns = _SHAPE.unpack(header)
    if first != 4 or second != 4 or rows < 0 or columns < 0 or (rows and not columns):
        raise reader.refuse("expected the numbers of rows and columns")
    return reader.array(rows * columns, _FLOATS[token[:1]], (rows, columns))


def read_usual(reader: Reader, end: int, plain: bytes | None, packed: bytes) -> NDArray[Any]:
    """The short cut for features: a matrix whose start the caller has seen ahead, up to `end`, as USUAL's groups."""
    if plain:
        reader.take(end)
        return _read_plain(reader, b"FM", plain)
    lowest, span, rows, columns = HEADER.unpack(packed)
    if 0 < rows < 1 << 14 and 0 < columns < 1 << 10 and -1e30 < lowest < 1e30 and 0.0 < span < 1e30:
        return expanded(reader.take(end + (8 + rows) * columns), end, lowest, span, rows, columns)
    reader.take(end)
    return read_compressed(reader, b"CM", packed)


def _read_cells(reader: Reader, holds: Holds | None) -> tuple[Holds, Value]:
    """Objects that are runs of sized numbers. No key starts with their size byte, which shows where they end."""
    count = reader.integer(-(2**31))
    if holds == "integer" or (not holds and count and reader.peek() != b"\4"):
        return "integer", np.array([count], np.int32)
    if count < 0:
        raise reader.refuse(f"expected a length, found {count}")
    cells = reader.cells(count)
    if holds != "posterior" and reader.peek() != b"\4":
        return "integers", cells
    frames: list[list[tuple[int, float]]] = []
    ids, weights, at = cells.tolist(), cells.view(np.float32).tolist(), 0
    for later in reversed(range(count)):
        if (pairs := ids[at]) < 0:
            raise reader.refuse(f"expected a number of pairs, found {pairs}")
        end = at + 1 + 2 * pairs
        if end + bool(later) > len(ids):  # each later frame has at least its count, so this cannot read too far
            cells = reader.cells(end + later - len(ids))
            ids += cells.tolist()
            weights += cells.view(np.float32).tolist()
        frames.append(list(zip(ids[at + 1 : end : 2], weights[at + 2 : end : 2], strict=True)))
        at = end
    return "posterior", frames


def _read_text(reader: Reader, holds: Holds | None) -> tuple[Holds, Value]:
    line = reader.line()
    while holds in ("matrix", "vector") and line.isspace():
        line = reader.line()
    text = line.strip()
    posterior = holds == "posterior" or (not holds and text.count(b"[") > 1)
    if posterior or not text.startswith(b"["):
        if not line.endswith(b"\n"):  # nothing else shows that these two are whole
            raise reader.refuse("the file is cut short: its last line has no end")
        if posterior:
            return "posterior", _text_posterior(reader, text)
        return "integers", reader.parsed(text.split(), np.int32)
    lines = [text[1:]]
    while not lines[-1].endswith(b"]"):
        if not (line := reader.line()):
            raise reader.refuse("the file is cut short: expected ]")
        lines.append(line.strip())
    lines[-1] = lines[-1][:-1]
    rows = [reader.parsed(words, np.float32) for line in lines if (words := line.split())]
    if holds == "vector" or (not holds and len(lines) == 1 and rows):
        return "vector", np.concatenate([np.empty(0, np.float32), *rows])
    if len({len(row) for row in rows}) > 1:
        raise reader.refuse("the rows of a matrix differ in length")
    return "matrix", np.array(rows) if rows else np.empty((0, 0), np.float32)


def _text_posterior(reader: Reader, text: bytes) -> Posterior:
    *groups, rest = text.split(b"]")
    frames = [group.split() for group in groups]
    if rest or any(words[:1] != [b"["] or len(words) % 2 == 0 for words in frames):
        raise reader.refuse("expected [ id weight ... ] for each frame")
    ids = iter(reader.parsed([word for words in frames for word in words[1::2]], np.int32).tolist())
    weights = iter(reader.parsed([word for words in frames for word in words[2::2]], np.float32).tolist())
    return [[(next(ids), next(weights)) for _ in range(len(words) // 2)] for words in frames]


def read_matrix(reader: Reader) -> NDArray[Any]:
    return read_object(reader, "matrix")[1]


def read_vector(reader: Reader) -> NDArray[Any]:
    return read_object(reader, "vector")[1]


def encode(value: Value, *, text: bool = False, compress: bool = False) -> bytes:
    """An object as it follows a key, or as a file of its own. Doubles stay doubles."""
    if not isinstance(value, np.ndarray) and all(isinstance(frame, Sequence) for frame in value):
        return _posterior_text(value) if text else BINARY + _posterior_cells(value)
    array = np.asarray(value)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise XlingualError(f"a Kaldi table cannot hold an array of {array.dtype} with {array.ndim} axes")
    if array.ndim == 1 and array.dtype.kind != "f":
        return _integers(array, text)
    if text:
        form = "%.9g " if array.dtype.itemsize <= 4 else "%.17g "
        row = "\n  " * (array.ndim == 2) + form * array.shape[-1]
        rows = row * (len(array) if array.ndim == 2 else 1) % tuple(array.ravel().tolist())
        return f" [{' ' * (array.ndim == 1 or not array.size)}{rows}]\n".encode()
    return BINARY + (compressed(array) if compress and array.ndim == 2 and array.size else floats(array))


def floats(array: NDArray[Any]) -> bytes:
    """A binary matrix or vector, without the mark that opens a file."""
    letter = b"D" if array.dtype == np.float64 else b"F"
    shape = array.shape if array.size else (0,) * array.ndim  # Kaldi has no matrix with only rows or only columns
    header = letter + (b"M " if array.ndim == 2 else b"V ") + b"".join(map(sized, shape))
    return header + array.astype(_FLOATS[letter], copy=False).tobytes()


def _integers(array: NDArray[Any], text: bool) -> bytes:
    if text:
        return ("%d " * len(array) % tuple(array.tolist()) + "\n").encode()
    return BINARY + sized(len(array)) + sized_all(array)


def _posterior_text(frames: Posterior) -> bytes:
    groups = ("[ " + "".join(f"{id_:d} {weight:.9g} " for id_, weight in frame) + "] " for frame in frames)
    return f"{''.join(groups)}\n".encode()


def _posterior_cells(frames: Posterior) -> bytes:
    pair = struct.Struct("<bibf").pack
    parts = (sized(len(frame)) + b"".join(pair(4, id_, 4, weight) for id_, weight in frame) for frame in frames)
    return sized(len(frames)) + b"".join(parts)
