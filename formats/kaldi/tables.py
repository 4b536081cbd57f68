"""Kaldi's tables, by its own specifiers: `ark:file`, `scp:file`, `ark,t:-`, `ark,scp:a.ark,a.scp`, `ark:command|`.

A bare name is a script if it ends in `.scp`, and otherwise an archive.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.lazy import LazyTable
from xlingual.formats.files.reading import PathLike, decode, locate, note_input, read_lines, settings
from xlingual.formats.files.writing import check_output
from xlingual.formats.kaldi.objects import USUAL, Holds, Value, encode, read_object, read_usual
from xlingual.formats.kaldi.sorting import write_sorted
from xlingual.formats.kaldi.stream import Reader, reading_from, shown, writing_to

_SPECIFIER = re.compile(r"((?:\w+,)*(?:ark|scp)(?:,\w+)*):(.*)", re.DOTALL)
_OPTIONS = {"ark", "scp", "t", "b", "f", "nf", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"}
_PLAIN_LINE = re.compile(r"([^ \t]++) ([^ \t:|]++):([0-9]{1,18})")
_PLACE = re.compile(r"(.+?)(?::([0-9]{1,18}))?(?:\[([^\[\]]*)\])?")
_USUAL_OBJECT, _USUAL_ENTRY = re.compile(USUAL), re.compile(rb"([!-~]++) " + USUAL)
_RANGE = re.compile(r"([0-9]{1,10}):([0-9]{1,10})|:")
_ROWS_OVER = 3  # Kaldi lets a range of rows overshoot so far, since segment times are rounded

logger = logging.getLogger("xlingual")


def is_specifier(name: PathLike) -> bool:
    return _SPECIFIER.fullmatch(os.fspath(name)) is not None


@dataclass(frozen=True)
class Specifier:
    options: frozenset[str]
    target: str

    @classmethod
    def parse(cls, specifier: PathLike) -> Specifier:
        text = os.fspath(specifier)
        if not (match := _SPECIFIER.fullmatch(text)):
            return cls(frozenset(["scp" if text.endswith(".scp") else "ark", "bare"]), text)
        options = frozenset(match[1].split(","))
        if not options <= _OPTIONS or not match[2].strip():
            raise XlingualError(f"expected a specifier such as ark:FILE, ark,t:- or scp:FILE, found {text!r}")
        return cls(options, match[2].strip())

    def open(self) -> AbstractContextManager[Reader]:
        # A command in a specifier is the user's own, unlike one in a data file.
        command = self.target.endswith("|") and "bare" not in self.options
        return reading_from(self.target[:-1] if command else self.target, command=command)

    def outputs(self) -> list[str]:
        """The archive, then the script if one is wanted."""
        names = self.target.split(",", 1) if "scp" in self.options else [self.target]
        if "ark" not in self.options or len(names) != 1 + ("scp" in self.options):
            raise XlingualError(f"cannot write a script alone to {self.target}; give ark,scp:FILE.ark,FILE.scp")
        if names[1:] and (names[0] in ("-", names[1]) or names[0].startswith("|") or names[0].endswith(".gz")):
            raise XlingualError(f"a script cannot point into {names[0]}; give the archive a plain file of its own")
        return names

    def is_command(self, output: str) -> bool:
        return output.startswith("|") and "bare" not in self.options


class Entry(NamedTuple):
    """Where a script says that an object is: in a file at an offset, or in what a command prints."""

    source: str
    offset: int = 0
    part: tuple[slice, ...] = ()
    command: bool = False

    def read(self, holds: Holds | None = None) -> Value:
        with reading_from(self.source, command=self.command) as reader:
            return self.read_from(reader, holds)[1]

    def read_from(self, reader: Reader, holds: Holds | None) -> tuple[Holds, Value]:
        kind: Holds
        if self.offset:
            reader.at = reader.file.seek(self.offset)
        if holds == "matrix" and (start := _USUAL_OBJECT.match(reader.file.peek(1))):
            kind, value = holds, read_usual(reader, start.end(), start[1], start[2])
        else:
            reader.begin()
            kind, value = read_object(reader, holds)
        if not self.part:
            return kind, value
        if kind not in ("matrix", "vector") or len(self.part) > value.ndim:
            raise reader.refuse(f"the script gives a range that an object of kind {kind} cannot have")
        for span, size, slack in zip(self.part, value.shape, (_ROWS_OVER, 0), strict=False):
            if span.stop and (span.start >= size or span.stop > size + slack):
                raise reader.refuse(f"the range {span.start}:{span.stop - 1} is outside an object of {value.shape}")
        return kind, value[self.part].copy()


def read_script(specifier: PathLike) -> Iterator[tuple[str, Entry]]:
    parsed = Specifier.parse(specifier)
    name = parsed.target
    if name == "-" or name.endswith("|"):
        with parsed.open() as reader:
            text = decode(reader.file.read(), reader.name)
        lines: Iterable[tuple[int, str]] = enumerate(text.splitlines(), 1)
    else:
        lines = read_lines(name)
    located = cache(lambda source: str(note_input(locate(source, name)).absolute()))
    for number, line in lines:
        if plain := _PLAIN_LINE.fullmatch(line):
            yield plain[1], Entry(located(plain[2]), int(plain[3]))
            continue
        if not (fields := line.strip().split(maxsplit=1)):
            continue
        if len(fields) < 2 or not (place := _PLACE.fullmatch(fields[1])):
            raise FormatError(name, f"expected a key and where its object is, found {line[:60]!r}", number)
        source, part = place[1], () if place[3] is None else _part(place[3], name, number)
        if not source.endswith("|"):
            yield fields[0], Entry(located(source), int(place[2] or 0), part)
        elif settings().allow_commands:
            yield fields[0], Entry(source[:-1], 0, part, command=True)
        else:
            raise FormatError(name, "this line is a command; pass --allow-commands to let it run", number)


def _part(text: str, path: str, line: int) -> tuple[slice, ...]:
    spans = [_RANGE.fullmatch(span.strip()) for span in text.split(",")]
    part = [slice(int(s[1]), int(s[2]) + 1) if s[1] else slice(None) for s in spans if s]
    if len(part) != len(spans) or len(part) > 2 or any(span.stop and span.stop <= span.start for span in part):
        raise FormatError(path, f"expected a range such as [0:9] or [0:9,0:12], found [{text[:40]}]", line)
    return tuple(part)


def read_table(specifier: PathLike, holds: Holds | None = None) -> Iterator[tuple[str, Value]]:
    """Each key with its object, one at a time: an array, or for a posterior a list of (id, weight) for each frame.

    `holds` says what the objects must be. With Kaldi's option `p`, what cannot be read is only warned of.
    """
    parsed = Specifier.parse(specifier)
    if {"ark", "scp"} <= parsed.options:
        raise XlingualError(f"give ark: or scp: to read from, not both as in {specifier}")
    if "scp" in parsed.options:
        yield from _scripted(read_script(specifier), holds, "p" in parsed.options)
        return
    try:
        with parsed.open() as reader:
            for key, _, value in archived(reader, holds):
                yield key, value
    except FormatError as error:
        if "p" not in parsed.options:
            raise
        logger.warning("%s", error)


def archived(reader: Reader, holds: Holds | None = None) -> Iterator[tuple[str, int, Value]]:
    """Each key, the offset of its object, and the object."""
    peek, usual = reader.file.peek, _USUAL_ENTRY.match
    while True:
        while holds == "matrix" and (start := usual(peek(1))):
            key, plain, packed = start.groups()
            yield key.decode(), reader.at + len(key) + 1, read_usual(reader, start.end(), plain, packed)
        if not (word := reader.word()):
            return
        if min(word) < 32:
            raise reader.refuse(f"not a Kaldi archive: expected a key, found {shown(word)}")
        offset = reader.at
        reader.begin()
        kind, value = read_object(reader, holds)
        if len(value):  # one kind to a table; an empty object may be of several
            holds = kind
        yield word.decode() if word.isascii() else decode(word, reader.name), offset, value


def _scripted(
    entries: Iterable[tuple[str, Entry]], holds: Holds | None, permissive: bool
) -> Iterator[tuple[str, Value]]:
    if permissive:
        for key, entry in entries:
            try:
                yield key, entry.read(holds)
            except XlingualError as error:
                logger.warning("skipped %s: %s", key, error)
        return
    # An archive stays open while the script keeps pointing into it.
    for source, run in groupby(entries, lambda pair: pair[1].source if pair[1].offset else None):
        if source is None:
            yield from ((key, entry.read(holds)) for key, entry in run)
            continue
        with reading_from(source) as reader:
            for key, entry in run:
                kind, value = entry.read_from(reader, holds)
                holds = kind if len(value) else holds
                yield key, value


class Table(LazyTable[Value]):
    """A table by key. It keeps only where each object is, unless it comes through a pipe or gzip.

    >>> import numpy as np
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     write_table(f"ark:{folder}/a.ark", {"u1": np.zeros((5, 3), np.float32)})  # (frames, dimension)
    ...     [key for key, frames in read_table(f"ark:{folder}/a.ark")], Table(f"ark:{folder}/a.ark")["u1"].shape
    1
    (['u1'], (5, 3))
    """

    def __init__(self, specifier: PathLike, holds: Holds | None = None):
        super().__init__(_entries(specifier, holds), partial(_fetch, holds))


def _entries(specifier: PathLike, holds: Holds | None) -> dict[str, Entry | Value]:
    parsed = Specifier.parse(specifier)
    if "scp" in parsed.options:
        return dict(read_script(specifier))
    with parsed.open() as reader:
        path = Path(parsed.target).absolute()
        plain = path.is_file() and hasattr(reader.file.raw, "closefd")
        return {key: Entry(str(path), at) if plain else value for key, at, value in archived(reader, holds)}


def _fetch(holds: Holds | None, entry: Entry | Value) -> Value:
    return entry.read(holds) if isinstance(entry, Entry) else entry


def check_table_output(specifier: PathLike) -> None:
    parsed = Specifier.parse(specifier)
    for name in parsed.outputs():
        if name != "-" and not parsed.is_command(name):
            check_output(name, folder=False)


def write_table(
    specifier: PathLike, pairs: Iterable[tuple[str, Value]] | Mapping[str, Value], *, compress: bool = False
) -> int:
    """Write arrays or posteriors, one at a time, and return how many. `compress` applies to binary matrices.

    They end in the C locale's order of their keys, which Kaldi's `s` and `cs` options rely on.
    """
    parsed = Specifier.parse(specifier)
    names = parsed.outputs()
    with ExitStack() as stack:
        # The script is opened first so that it is the last to appear.
        *scripts, archive = (
            stack.enter_context(writing_to(name[1:], command=True) if parsed.is_command(name) else writing_to(name))
            for name in reversed(names)
        )
        entries = (
            (_key(key), encode(value, text="t" in parsed.options, compress=compress))
            for key, value in (pairs.items() if isinstance(pairs, Mapping) else pairs)
        )
        places = write_sorted(archive, entries)
        source = os.fsencode(Path(names[0]).absolute())
        for script in scripts:
            script.writelines(b"%s %s:%d\n" % (key, source, offset) for key, offset in places)
        check_table_output(specifier)  # `pairs` may be lazy, and only now have named all that it reads
    return len(places)


def _key(key: str) -> bytes:
    name = key.encode()
    if not name or min(name) <= 32:
        raise XlingualError(f"a key of a Kaldi table cannot be empty or hold blanks, as {key!r} does")
    return name
