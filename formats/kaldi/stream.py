"""The tokens, scalars and arrays that all of Kaldi's files are made of, in text and in binary."""

import gzip
import io
import re
import struct
import subprocess
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import MAX_BYTES, PathLike, note_input, open_input, read_bytes
from xlingual.formats.files.writing import new_file

BINARY = b"\0B"
MAX_WORD = 4096
MAX_LINE = 1 << 28
_BUFFER = 1 << 14  # a larger one saves system calls, but each look ahead copies it
_TRUSTED = 1 << 24  # bytes that we allocate on a header's word; more must first arrive
_WORD = re.compile(rb"\s*(\S+)(\s)")
_BOM = b"\xef\xbb\xbf"
_SIZED_INT = struct.Struct("<bi")
_CELL = np.dtype([("size", "u1"), ("value", "<i4")])


class Reader:
    """Reads forwards only, so that it works on pipes. `binary` holds for the current object."""

    def __init__(self, file: Any, name: PathLike):
        self.file, self.name, self.at, self.binary = file, name, 0, False

    @classmethod
    def of_bytes(cls, data: bytes, name: PathLike) -> Reader:
        """A file that holds one object."""
        reader = cls(io.BufferedReader(io.BytesIO(data.removeprefix(_BOM))), name)
        reader.begin()
        return reader

    @classmethod
    def of_file(cls, path: PathLike) -> Reader:
        return cls.of_bytes(read_bytes(path), path)

    def refuse(self, problem: str) -> FormatError:
        return FormatError(self.name, problem, byte=self.at)

    def peek(self) -> bytes:
        """The next byte; none at the end."""
        return self.file.peek(1)[:1]

    def take(self, count: int) -> bytes:
        data = self.file.read(count)
        self.at += len(data)
        if len(data) < count:
            raise self.refuse("the file is cut short")
        return data

    def line(self) -> bytes:
        line = self.file.readline(MAX_LINE)
        self.at += len(line)
        if len(line) == MAX_LINE:
            raise self.refuse(f"a line is longer than the limit of {MAX_LINE >> 20} MiB")
        return line

    def begin(self) -> None:
        """Learn whether the object that starts here is binary."""
        self.binary = self.peek() == b"\0"
        if self.binary and self.take(2) != BINARY:
            raise self.refuse("not a file of Kaldi's: expected text, or the mark of a binary object")

    def word(self) -> bytes:
        """The next word and the blank after it, unless that ends a line. Empty at the end of the file."""
        if found := _WORD.match(self.file.peek(1), 0, MAX_WORD):
            self.take(found.end() - (found[2] == b"\n"))
            return found[1]
        word = b""
        while (byte := self.peek()) and not (word and byte == b"\n"):
            self.take(1)
            if not byte.isspace():
                word += byte
            elif word:
                break
            if len(word) > MAX_WORD:
                raise self.refuse(f"expected a name, found {shown(word)}")
        return word

    def expect(self, *tokens: str) -> str:
        """Whichever of the tokens comes next."""
        word = self.word()
        if (token := word.decode("latin-1")) not in tokens:
            raise self.refuse(f"expected {' or '.join(tokens)}, found {shown(word)}")
        return token

    def integer(self, lowest: int = 0, highest: int = 2**31 - 1) -> int:
        if self.binary:
            size, value = _SIZED_INT.unpack(self.take(5))
            if abs(size) != 4:  # unsigned integers have the size -4
                raise self.refuse("expected an integer of four bytes")
        else:
            value = self.parsed([self.word()], np.int32).item()
        if not lowest <= value <= highest:
            raise self.refuse(f"expected a number from {lowest} to {highest}, found {value}")
        return value

    def real(self) -> float:
        if not self.binary:
            return self.parsed([self.word()], np.float64).item()
        if (size := self.take(1)[0]) not in (4, 8):
            raise self.refuse("expected a number of four or eight bytes")
        return struct.unpack("<f" if size == 4 else "<d", self.take(size))[0]

    def integers(self) -> NDArray[np.int32]:
        """A list inside a model or a tree. Those in tables are laid out otherwise."""
        if self.binary:
            return self.array(self.integer(), np.dtype(np.int32))
        self.expect("[")
        return self.parsed(self.words_until(b"]"), np.int32)

    def cells(self, count: int) -> NDArray[np.int32]:
        """So many integers in a row, each as `integer` would read it."""
        if not self.binary:
            return self.parsed([self.word() or self.take(1) for _ in range(count)], np.int32)
        cells = self.array(count, _CELL)
        if (cells["size"] != 4).any():
            raise self.refuse("expected numbers of four bytes")
        return cells["value"].copy()

    def words_until(self, last: bytes) -> list[bytes]:
        words = []
        while (word := self.word()) != last:
            if not word:
                raise self.refuse(f"the file is cut short: expected {last.decode()}")
            words.append(word)
        return words

    def parsed[Scalar: np.generic](self, words: list[bytes], dtype: type[Scalar]) -> NDArray[Scalar]:
        convert = int if issubclass(dtype, np.integer) else float
        numbers = iter(words)
        try:
            with np.errstate(over="ignore"):
                return np.fromiter(map(convert, numbers), dtype, len(words))
        except ValueError, OverflowError:
            wrong = words[-1 - len(list(numbers))]
            raise self.refuse(
                f"expected {'an integer' if convert is int else 'a number'}, found {shown(wrong)}"
            ) from None

    def array(self, count: int, dtype: np.dtype[Any], shape: tuple[int, int] | None = None) -> NDArray[Any]:
        size = count * dtype.itemsize
        if size > MAX_BYTES:
            raise self.refuse(f"an object declares {size} bytes; the limit is {MAX_BYTES >> 30} GiB")
        if size > _TRUSTED:
            data = bytearray()
            while len(data) < size:
                data += self.take(min(size - len(data), _TRUSTED))
            return np.frombuffer(data, dtype).reshape(shape or count)
        array = np.empty(shape or count, dtype)
        self.at += (arrived := self.file.readinto(array) if size else 0)
        if arrived < size:
            raise self.refuse("the file is cut short")
        return array


def shown(word: bytes) -> str:
    return repr(word[:30].decode(errors="replace")) if word else "the end of the file"


def sized(value: int) -> bytes:
    return _SIZED_INT.pack(4, value)


def sized_all(values: NDArray[Any]) -> bytes:
    """What `Reader.cells` reads."""
    cells = np.full(values.size, 4, _CELL)
    cells["value"] = values.ravel()
    if (cells["value"] != values.ravel()).any():
        raise XlingualError("the integers in Kaldi's files must fit in 32 bits")
    return cells.tobytes()


def sized_real(value: float) -> bytes:
    return struct.pack("<bf", 4, value)


def int_list(values: Iterable[int]) -> bytes:
    """What `Reader.integers` reads."""
    array = np.fromiter(values, "<i4")
    return sized(len(array)) + array.tobytes()


@contextmanager
def reading_from(name: str, *, command: bool = False) -> Iterator[Reader]:
    """A file, `-` for standard input, or what a shell `command` prints. Any of them may be gzipped."""
    try:
        with ExitStack() as stack:
            file: Any
            if command:
                file = stack.enter_context(_running(name, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)).stdout
            elif name == "-":
                file = sys.stdin.buffer if hasattr(sys.stdin.buffer, "peek") else io.BufferedReader(sys.stdin.buffer)
            else:
                file = stack.enter_context(open_input(note_input(name), _BUFFER, again=False))
            if file.peek(2)[:2] == b"\x1f\x8b":
                file = io.BufferedReader(gzip.GzipFile(fileobj=file))
            reader = Reader(file, "standard input" if name == "-" else name)
            if file.peek(3)[:3] == _BOM:
                reader.take(3)
            yield reader
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise FormatError(name, getattr(error, "strerror", None) or str(error)) from None


@contextmanager
def writing_to(name: PathLike, *, command: bool = False) -> Iterator[BinaryIO]:
    """A file, `-` for standard output, or the input of a shell `command`. A name in `.gz` is gzipped."""
    with ExitStack() as stack:
        file: Any
        if command:
            file = stack.enter_context(_running(str(name), stdin=subprocess.PIPE)).stdin
        else:
            file = stack.enter_context(new_file(name))
            if str(name).endswith(".gz"):
                file = stack.enter_context(gzip.GzipFile("", "wb", 4, file, mtime=0))
        yield file


@contextmanager
def _running(command: str, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, shell=True, **pipes) as process:
        yield process
    if process.returncode:
        raise XlingualError(f"`{command.strip()}` failed with status {process.returncode}")
