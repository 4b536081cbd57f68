"""HTK's parameter files, and the conversions that HTK makes on loading one."""

import struct
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.errors import FormatError, UtteranceError, XlingualError
from xlingual.formats.files.reading import PathLike, read_bytes
from xlingual.formats.files.writing import new_file
from xlingual.formats.htk.kind import USER, Kind, coding_of, front_end_for
from xlingual.frontend import Cepstra, Deltas, Drop, FrontEnd, Normalise, Transform

_HEADER_BYTES = 12
_MODULUS = 36897
_SCALING_ROWS = 4  # the two float vectors of a compressed file count as four frames


class Header(NamedTuple):
    rows: int
    period: int  # in units of 100 ns
    row_bytes: int
    kind: Kind
    byte_order: str

    @property
    def frames(self) -> int:
        return self.rows - _SCALING_ROWS * ("C" in self.kind)

    @property
    def dimension(self) -> int:
        return self.row_bytes // (2 if "C" in self.kind else 4)


class Parameters(NamedTuple):
    frames: Frames
    kind: Kind
    shift: float = 0.01


def parse_header(start: bytes, size: int) -> Header | None:
    """The header in whichever byte order accounts for the size of the file."""
    for order in "><" if len(start) >= _HEADER_BYTES else "":
        rows, period, row_bytes, code = struct.unpack_from(f"{order}iiHH", start)
        kind = Kind.from_code(code)
        if kind and period > 0 and row_bytes and size == _HEADER_BYTES + rows * row_bytes + 2 * ("K" in kind):
            header = Header(rows, period, row_bytes, kind, order)
            return header if header.frames >= 0 and row_bytes % 2 == 0 else None
    return None


def peek_header(path: PathLike) -> Header | None:
    with Path(path).open("rb") as file:
        return parse_header(file.read(_HEADER_BYTES), Path(path).stat().st_size)


def read_parameters(path: PathLike) -> Parameters:
    return parse_parameters(read_bytes(path), path)


def parse_parameters(data: bytes, path: PathLike) -> Parameters:
    header = parse_header(data, len(data))
    if header is None:
        raise FormatError(path, "not an HTK parameter file, or cut short: its header does not fit its size", byte=0)
    kind, order, width = header.kind, header.byte_order, header.dimension
    if kind.base in ("WAVEFORM", "DISCRETE", "IREFC") or "V" in kind or ("C" not in kind and header.row_bytes % 4):
        raise FormatError(path, f"{kind} files are not supported as features", byte=10)
    body = memoryview(data)[_HEADER_BYTES : _HEADER_BYTES + header.rows * header.row_bytes]
    if "K" in kind and order == ">" and _checksum(body) != int.from_bytes(data[-2:]):
        raise FormatError(path, "the checksum does not match: the file is damaged", byte=len(data) - 2)
    if "C" in kind:
        scale, bias = np.frombuffer(body, f"{order}f4", 2 * width).reshape(2, width).astype(np.float32)
        with np.errstate(all="ignore"):
            frames = (np.frombuffer(body, f"{order}i2", offset=8 * width).reshape(-1, width) + bias) / scale
    else:
        frames = np.frombuffer(body, f"{order}f4").reshape(-1, width).astype(np.float32)
    return Parameters(frames, kind.minus("CK"), header.period / 1e7)


def _checksum(body: bytes | memoryview) -> int:
    # HTK's running remainder is that of the whole body read as one number.
    return int.from_bytes(body) % _MODULUS


def encode_parameters(parameters: Parameters, *, compress: bool = False, checksum: bool = False) -> bytes:
    frames, kind, shift = parameters
    compress = compress and len(frames) > 0
    row_bytes = frames.shape[1] * (2 if compress else 4)
    if row_bytes > 32767:
        raise XlingualError(f"an HTK file cannot hold frames of {frames.shape[1]} numbers")
    if compress:
        high, low = frames.max(axis=0), frames.min(axis=0)
        spread = (high - low).astype(np.float64)
        flat = spread < 1e-30  # which no scale in float32 could stretch
        spread[flat] = 1
        scale = np.where(flat, 1, 65534 / spread).astype(np.float32)
        bias = np.where(flat, high, 32767 * (high + low).astype(np.float64) / spread).astype(np.float32)
        scaled = (frames * scale - bias).astype(np.float64)
        codes = np.trunc(scaled + np.copysign(0.5, scaled)).clip(-32767, 32767)
        body = np.array([scale, bias], ">f4").tobytes() + codes.astype(">i2").tobytes()
    else:
        body = frames.astype(">f4").tobytes()
    kind = kind.plus("C" * compress + "K" * checksum)
    header = struct.pack(">iiHH", len(frames) + _SCALING_ROWS * compress, round(shift * 1e7), row_bytes, kind.code)
    return header + body + (_checksum(body).to_bytes(2) if checksum else b"")


def write_parameters(path: PathLike, parameters: Parameters, *, compress: bool = False, checksum: bool = False) -> None:
    with new_file(path) as file:
        file.write(encode_parameters(parameters, compress=compress, checksum=checksum))


def storable(front_end: FrontEnd) -> tuple[FrontEnd, Kind]:
    """The features to keep in files for this front end, and their kind. HTK applies the rest on loading."""
    if (coding := coding_of(front_end)) is None:
        return front_end, USER
    if coding.before_qualifiers:
        return replace(front_end, stages=()), coding.kind.minus("DATNZ")
    stages = tuple(stage for stage in front_end.stages if not isinstance(stage, Drop | Transform))
    return replace(front_end, stages=stages), coding.kind.minus("N")


@dataclass(frozen=True)
class ParameterFile:
    """Stored features as the signal of an utterance: frames `first` to `end` (excluded) of a file."""

    path: str
    first: int = 0
    end: int | None = None

    def _header(self) -> Header:
        try:
            header = peek_header(self.path)
        except OSError as error:
            raise UtteranceError(f"{self.path}: {error.strerror}") from None
        if header is None:
            raise UtteranceError(f"{self.path}: not an HTK parameter file, or cut short")
        return header

    def duration(self) -> float:
        header = self._header()
        return len(range(header.frames)[self.first : self.end]) * header.period / 1e7

    def sample_rate(self) -> None:
        return None

    def own_front_end(self) -> FrontEnd:
        header = self._header()
        described = front_end_for(header.kind.minus("CK"), header.dimension, Cepstra(shift=header.period / 1e7))
        return replace(described, stated=False)

    def read(self, front_end: FrontEnd) -> tuple[Frames, int]:
        try:
            stored = parse_parameters(Path(self.path).read_bytes(), self.path)
        except OSError as error:
            raise UtteranceError(f"{self.path}: {error.strerror}") from None
        except FormatError as error:
            raise UtteranceError(str(error)) from None
        if self.end is not None and self.end > len(stored.frames):
            raise UtteranceError(f"{self.path} has {len(stored.frames)} frames, and no frame {self.end - 1}")
        if abs(stored.shift / front_end.cepstra.shift - 1) > 0.02:
            raise UtteranceError(f"{self.path} has a frame every {stored.shift * 1000:g} ms; wanted: {front_end}")
        if (found := _convert(stored.frames[self.first : self.end], stored.kind, front_end)) is None:
            raise UtteranceError(f"{self.path} holds {stored.frames.shape[1]} {stored.kind}; wanted: {front_end}")
        return found


def _convert(frames: Frames, kind: Kind, front_end: FrontEnd) -> tuple[Frames, int] | None:
    """The columns that the front end needs, and how many of its stages they have been through."""
    coding, width = _coding(front_end), frames.shape[1]
    if coding is None:
        stages = {front_end.cepstra.dimension: 0, front_end.dimension: len(front_end.stages)}
        return (frames, stages[width]) if kind == USER and width in stages else None
    wanted, statics = coding.kind, width // kind.orders
    count = front_end.cepstra.dimension - wanted.energies
    if not _derivable(wanted, kind) or count != statics - kind.energies:
        return None
    columns = [*range(count), *[count] * ("0" in wanted), *[statics - 1] * ("E" in wanted)]
    if not 1 < wanted.orders <= kind.orders or coding.before_qualifiers:
        return frames[:, columns], 0
    # The file has all the differences that are wanted. As in HTK, they are used rather than made anew.
    if len(columns) * wanted.orders < width:
        frames = frames[:, [order * statics + column for order in range(wanted.orders) for column in columns]]
    first = front_end.stages[0]
    if isinstance(first, Normalise) and "Z" not in kind:
        frames = first(frames)
    return frames, 1 + next(i for i, stage in enumerate(front_end.stages) if isinstance(stage, Deltas))


def _derivable(wanted: Kind, stored: Kind) -> bool:
    """A mean that was removed, or an energy that was never kept, cannot be brought back."""
    lost = ("Z" in stored and "Z" not in wanted) or "N" in stored or any(q in wanted and q not in stored for q in "0E")
    return wanted.base == stored.base and not lost


_coding = lru_cache(maxsize=16)(coding_of)
