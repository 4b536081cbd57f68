"""HTK's strings: bare or quoted, with backslash escapes and bytes as three octal digits."""

import re

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, decode, settings

MAX_NAME_BYTES = 1023
STRING = r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\S+)"""
_FIELD = re.compile(rf"(?:{STRING})(?=\s|$)")
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|(.))", re.DOTALL)
_PLAIN = re.compile(r"[!#-&(-\[\]-~]+")
_SPELLINGS = [f"\\{chr(b)}" if b in b'"\\' else chr(b) if 32 <= b < 127 else f"\\{b:03o}" for b in range(256)]
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


def unescaped(raw: bytes, path: PathLike, line: int | None = None) -> str:
    """A backslash at the very end escapes nothing, and is kept: X-SAMPA's `r\\` is often typed so."""
    if b"\\" in raw:
        raw = _ESCAPE.sub(lambda match: bytes([int(match[1], 8)]) if match[1] else match[2], raw)
    encoding = settings().encoding
    try:
        return raw.decode() if encoding.lower().startswith("utf") else decode(raw, path)
    except UnicodeError:
        raise FormatError(
            path, f"the name {raw[:40]!r} is not UTF-8; name its encoding with --encoding", line
        ) from None


def split_names(text: str, path: PathLike, line: int) -> list[tuple[str, bool]]:
    """The fields of a line, each with whether it could be a number. A quote that never closes is a letter."""
    if not any(mark in text for mark in "\"'\\"):
        return [(field, is_number(field)) for field in text.split()]
    fields = []
    for match in _FIELD.finditer(text):
        field = match[match.lastindex or 0]
        number = match[3] is not None and is_number(field)
        if "\\" in field:
            runs = re.split(r"([^\0-\x7f]+)", field)  # letters beyond ASCII are already decoded
            field = "".join(run if i % 2 else unescaped(run.encode(), path, line) for i, run in enumerate(runs))
        fields.append((field, number))
    return fields


def is_number(field: str) -> bool:
    return field[0] in "0123456789-+." and _NUMBER.fullmatch(field) is not None


def in_quotes(name: str) -> str:
    """As in an MMF: always quoted, and in ASCII."""
    if len(name) <= MAX_NAME_BYTES and _PLAIN.fullmatch(name):
        return f'"{name}"'
    raw = name.encode()
    if len(raw) > MAX_NAME_BYTES:
        raise XlingualError(f"HTK takes names of at most {MAX_NAME_BYTES} bytes, and {name[:40]!r}... is longer")
    return f'"{raw.decode("latin-1").translate(_SPELLINGS)}"'


def quoted(name: str) -> str:
    """Bare where HTK reads that back as the same name, and otherwise in quotes."""
    bare = len(name) <= MAX_NAME_BYTES and _PLAIN.fullmatch(name) and name[0] not in "0123456789-+./["
    return name if bare else in_quotes(name)
