"""Tracks of the Edinburgh Speech Tools, in text or binary, as MOCHA-TIMIT and mngu0 ship articulography."""

import re

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, decode
from xlingual.formats.tracks.tables import MAX_CHANNELS, checked_track, numbers
from xlingual.mpcca.tracks import Track

_START = "EST_File"
_END = re.compile(rb"EST_Header_End[ \t]*(?:\r\n|\n|\r|\Z)")
_BINARY = re.compile(rb"^DataType[ \t]+binary", re.MULTILINE)
Header = dict[str, tuple[str, int]]  # a value and its line, by key


def is_est(data: bytes) -> bool:
    """Whatever encoding an editor has saved it in."""
    return data[:200].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(_START.encode())


def parse_est(data: bytes, path: PathLike) -> Track:
    """A row that is marked as a break has NaN in every channel."""
    end = _END.search(data)
    binary = end is not None and _BINARY.search(data, 0, end.start()) is not None
    lines = decode(data[: end.end()] if end and binary else data, path).splitlines()
    header, length = _header(lines, path)
    frames, channels = _count(header, "NumFrames", 2**31, path), _count(header, "NumChannels", MAX_CHANNELS, path)
    flagged = "BreaksPresent" in header  # EST looks for the key, not at its value
    width = 1 + flagged + channels
    if end and binary:
        table = _binary(data, end.end(), (frames, width), header, path)
    else:
        extra = _count(header, "NumAuxChannels", MAX_CHANNELS, path) if "NumAuxChannels" in header else 0
        table = _text(lines, length, (frames, width), extra, path)
    values = np.where(table[:, 1:2] == 0, np.nan, table[:, 2:]) if flagged else table[:, 1:]
    names = [header.get(f"Channel_{index}", (str(index + 1), 0))[0] for index in range(channels)]
    return checked_track(values, names, table[:, 0], path)


def _header(lines: list[str], path: PathLike) -> tuple[Header, int]:
    header: Header = {}
    for number, line in enumerate(lines, 1):
        key, *value = line.split(maxsplit=1) or [""]
        if key == "EST_Header_End":
            if (kind := header.get(_START, ("", 1)))[0].lower() != "track":
                raise FormatError(path, f"expected an EST file of type Track, found {kind[0][:40]!r}", kind[1])
            return header, number
        header[key] = "".join(value).strip(), number
    raise FormatError(path, "the file ends before EST_Header_End", len(lines))


def _count(header: Header, key: str, most: int, path: PathLike) -> int:
    if key not in header:
        raise FormatError(path, f"its header lacks {key}")
    text, line = header[key]
    if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) > most:
        raise FormatError(path, f"expected a whole number up to {most} for {key}, found {text[:40]!r}", line)
    return int(text)


def _binary(data: bytes, start: int, shape: tuple[int, int], header: Header, path: PathLike) -> Floats:
    if (size := 4 * shape[0] * shape[1]) != len(data) - start:
        problem = f"expected {size} bytes for {shape[0]} frames of {shape[1]} numbers, found {len(data) - start}"
        raise FormatError(path, problem, byte=start)
    order = "<" if header.get("ByteOrder", ("01", 0))[0] == "01" else ">"
    with np.errstate(invalid="ignore"):  # a dropout may be a signalling NaN
        return np.frombuffer(data, f"{order}f4", offset=start).reshape(shape).astype(np.float64)


def _text(lines: list[str], skipped: int, shape: tuple[int, int], extra: int, path: PathLike) -> Floats:
    """The `extra` columns at the end of each row are auxiliary channels, which may hold text."""
    rows = {
        n: cells for n, line in enumerate(lines[skipped:], skipped + 1) if (cells := line.partition(";")[0].split())
    }
    for number, cells in rows.items():
        if not shape[1] <= len(cells) <= shape[1] + extra:
            raise FormatError(path, f"expected {shape[1]} numbers, found {len(cells)}", number)
    if len(rows) != shape[0]:
        raise FormatError(path, f"expected {shape[0]} frames, found {len(rows)}", len(lines))
    return numbers({number: cells[: shape[1]] for number, cells in rows.items()}, path).reshape(shape)
