"""Getting bytes and text from files, under the user's settings."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import webencodings

from xlingual.errors import FormatError, XlingualError

PathLike = str | os.PathLike[str]
MAX_BYTES = 4 << 30  # for any file that is read whole, after unpacking


@dataclass(frozen=True)
class Settings:
    encoding: str = "utf-8"
    allow_commands: bool = False


_settings: ContextVar[Settings | None] = ContextVar("settings", default=None)
_inputs: ContextVar[set[str] | None] = ContextVar("inputs", default=None)


def settings() -> Settings:
    return _settings.get() or Settings()


@contextmanager
def under(new: Settings) -> Iterator[None]:
    if webencodings.lookup(new.encoding) is None:
        raise XlingualError(f"unknown encoding {new.encoding!r}; try a name such as windows-1251 or iso-8859-2")
    token = _settings.set(new)
    try:
        yield
    finally:
        _settings.reset(token)


@contextmanager
def tracking() -> Iterator[None]:
    """Remember what is read inside the block, so that no output takes its place."""
    token = _inputs.set(set(_inputs.get() or ()))
    try:
        yield
    finally:
        _inputs.reset(token)


def inputs() -> set[Path]:
    """What this job has read or will read, with links followed."""
    return {Path(os.path.realpath(name)) for name in _inputs.get() or () if "\0" not in name}


def note_input(path: PathLike) -> Path:
    # Links are followed only when an output is found to exist, since a corpus may name a million files.
    if (tracked := _inputs.get()) is not None:
        tracked.add(os.fspath(path))
    return Path(path)


def locate(name: str, listed_in: PathLike) -> Path:
    """A file that a list names. The toolkits look only in the working folder, which for them is the recipe's.

    We are run from anywhere, so the folders from the list's own up to the recipe's are tried next.
    """
    if os.path.lexists(name):
        return note_input(name)
    spellings = dict.fromkeys([name, name.replace("\\", "/")])
    folders = [Path(), *Path(listed_in).absolute().parents[:3]]
    found = next(filter(os.path.lexists, (folder / spelling for folder in folders for spelling in spellings)), None)
    return Path(name).absolute() if found is None else note_input(found)


def first_bytes(path: PathLike, count: int) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(count)


def read_bytes(path: PathLike) -> bytes:
    """The whole file, unpacked if it is gzipped."""
    try:
        with note_input(path).open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                _check_size(path, os.fstat(file.fileno()).st_size)
                return file.read()
            with gzip.open(file) as unpacked:
                data = bytearray()
                while block := unpacked.read(1 << 24):
                    data += block
                    _check_size(path, len(data))
                return bytes(data)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise FormatError(path, getattr(error, "strerror", None) or str(error)) from None


def _check_size(path: PathLike, size: int) -> None:
    if size > MAX_BYTES:
        raise FormatError(path, f"larger than the limit of {MAX_BYTES >> 30} GiB")


def decode(data: bytes, path: PathLike) -> str:
    encoding = settings().encoding
    try:
        return webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FormatError(path, f"not {encoding} text; name its encoding with --encoding", line) from None


def read_text(path: PathLike) -> str:
    """The file's text, with every kind of line end as a newline."""
    text = decode(read_bytes(path), path)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FormatError(path, "holds NUL bytes: a binary file, or UTF-16 that needs --encoding", line)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, trimmed, with their numbers."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        # Files that were joined keep a byte-order mark at the start of each part.
        if line := line.strip().lstrip("\ufeff"):
            yield number, line


def to_number(text: str, what: str, path: PathLike, line: int | None) -> float:
    """A finite number, with a point or a comma before its decimals."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise FormatError(path, f"expected a number for {what}, found {text[:40]!r}", line)
    return value
