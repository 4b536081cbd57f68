"""Getting bytes and text from files, under the user's settings."""

import filecmp
import gzip
import io
import math
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import webencodings

from xlingual.errors import FormatError, XlingualError

PathLike = str | os.PathLike[str]
MAX_BYTES = 4 << 30  # for any file that is read whole, after unpacking
_CHUNK = 1 << 17  # characters
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@dataclass(frozen=True)
class Settings:
    encoding: str = "utf-8"
    allow_commands: bool = False
    overwrite: bool = False


_settings: ContextVar[Settings | None] = ContextVar("settings", default=None)
_inputs: ContextVar[dict[str, Path | None] | None] = ContextVar("inputs", default=None)
_piped: ContextVar[dict[str, bytes] | None] = ContextVar("piped", default=None)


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
    token = _inputs.set(dict(_inputs.get() or {}))
    try:
        with rereading():
            yield
    finally:
        _inputs.reset(token)


@contextmanager
def rereading() -> Iterator[None]:
    """Inside the block a pipe can be looked into and read again, as a file can."""
    piped = _piped.get()
    token = _piped.set({} if piped is None else piped)
    try:
        yield
    finally:
        _piped.reset(token)


def inputs() -> set[Path]:
    """What this job has read or will read, with links followed."""
    tracked = _inputs.get() or {}
    for name, real in list(tracked.items()):
        if real is None and "\0" not in name:
            tracked[name] = Path(os.path.realpath(name))
    return set(filter(None, tracked.values()))


def note_input(path: PathLike) -> Path:
    # Links are followed only when an output is found to exist, since a corpus may name a million files.
    if (tracked := _inputs.get()) is not None:
        tracked.setdefault(os.fspath(path))
    return Path(path)


def locate(name: str, listed_in: PathLike) -> Path:
    """A file that a list names. The toolkits look only in the working folder, which for them is the recipe's.

    We are run from anywhere, so the folders from the list's own up to the recipe's are tried too.
    """
    if os.path.isabs(name) and os.path.lexists(name):  # noqa: PTH117  (a list may name a million files)
        return note_input(name)
    spellings = dict.fromkeys([name, name.replace("\\", "/")])
    folders = [Path(), *Path(listed_in).absolute().parents[:3]]
    found = [path for folder in folders for spelling in spellings if os.path.lexists(path := folder / spelling)]
    if not found:
        return Path(name).absolute()
    first, *others = [path for path in found if path.exists()] or found[:1]
    for other in others:
        if not first.samefile(other) and not filecmp.cmp(first, other, shallow=False):
            raise XlingualError(f"{listed_in}: {name} could be {first.absolute()} or {other}; give its full path")
    return note_input(first)


def status_of(path: PathLike, *, follow: bool = True) -> os.stat_result | None:
    """None if there is no such file. It makes no Path, which would take longer than the asking."""
    try:
        return os.stat(path, follow_symlinks=follow)  # noqa: PTH116
    except OSError, ValueError:
        return None


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe or a device."""
    status = status_of(path)
    return status is not None and not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode)


def open_input(path: PathLike, buffer: int = io.DEFAULT_BUFFER_SIZE, *, again: bool = True) -> io.BufferedReader:
    """With `again` a pipe is read whole and remembered; without, it streams unless it has been read before."""
    piped = _piped.get()
    piped = {} if piped is None else piped
    name = os.fspath(path)
    if again and name not in piped and is_stream(path):
        with Path(path).open("rb") as pipe:
            piped[name] = _read_all(pipe, path)
    file: io.BufferedReader = io.BufferedReader(io.BytesIO(piped[name]) if name in piped else io.FileIO(name), buffer)
    if file.peek(1).startswith(_LFS_POINTER):
        file.close()
        raise FormatError(path, "a Git LFS pointer, not the file itself; run `git lfs pull` in its repository")
    return file


def check_content(path: PathLike) -> None:
    """Refuse a Git LFS pointer. For files that a library opens by itself."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            open_input(path).close()


def first_bytes(path: PathLike, count: int) -> bytes:
    with open_input(path) as file:
        return file.read(count)


def read_bytes(path: PathLike, limit: int | None = None) -> bytes:
    """The whole file, unpacked if it is gzipped. `limit` is for a format that may hold less than MAX_BYTES."""
    note_input(path)
    try:
        with open_input(path) as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                _check_size(path, Path(path).stat().st_size, limit)
                return file.read()
            with gzip.open(file) as unpacked:
                return _read_all(unpacked, path, limit)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise FormatError(path, getattr(error, "strerror", None) or str(error)) from None
    except MemoryError:
        raise FormatError(path, "out of memory in reading it") from None


def _read_all(file: io.BufferedIOBase, path: PathLike, limit: int | None = None) -> bytes:
    data = bytearray()
    while block := file.read(1 << 24):
        data += block
        _check_size(path, len(data), limit)
    return bytes(data)


def _check_size(path: PathLike, size: int, limit: int | None) -> None:
    if size > (limit or MAX_BYTES):
        raise FormatError(
            path, f"larger than the limit of {f'{limit >> 20} MiB' if limit else f'{MAX_BYTES >> 30} GiB'}"
        )


def decode(data: bytes, path: PathLike) -> str:
    encoding = settings().encoding
    try:
        return webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FormatError(path, f"not {encoding} text; name its encoding with --encoding", line) from None


def read_text(path: PathLike, limit: int | None = None) -> str:
    """The file's text, with every kind of line end as a newline."""
    text = decode(read_bytes(path, limit), path)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FormatError(path, "holds NUL bytes: a binary file, or UTF-16 that needs --encoding", line)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def chunks_of(text: str) -> Iterator[str]:
    """As many whole lines at a time as stay in cache."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHUNK) + 1 or len(text)
        yield text[start:end]
        start = end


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
