"""The tokens of an MMF, text or binary. HTK chooses between the two forms keyword by keyword."""

import re
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.kind import Kind
from xlingual.formats.htk.mmf.records import Run, read_records
from xlingual.formats.htk.mmf.text_runs import read_rows
from xlingual.formats.htk.names import MAX_NAME_BYTES, STRING, unescaped

if TYPE_CHECKING:
    from lark import Token

LARGE = 3 << 20  # bytes of text from which a compiled loop repays its start-up
MAX_COUNT = 32767  # HTK holds sizes in 16 bits

_NAMES = {
    0: "BEGINHMM USE ENDHMM NUMMIXES NUMSTATES STREAMINFO VECSIZE NULLD POISSOND GAMMAD RELD GEND DIAGC FULLC "
    "XFORMC STATE TMIX MIXTURE STREAM SWEIGHTS MEAN VARIANCE INVCOVAR XFORM GCONST DURATION INVDIAGC TRANSP "
    "DPROB LLTC LLTCOVAR PROJSIZE",
    90: "XFORMKIND PARENTXFORM NUMXFORMS XFORMSET LINXFORM OFFSET BIAS LOGDET BLOCKINFO BLOCK BASECLASS CLASS "
    "XFORMWGTSET CLASSXFORM MMFIDMASK PARAMETERS NUMCLASSES ADAPTKIND PREQUAL INPUTXFORM RCLASS REGTREE NODE TNODE",
    119: "HMMSETID",
}
CODES = {name: first + i for first, names in _NAMES.items() for i, name in enumerate(names.split())}
_KEYWORDS = {code: name for name, code in CODES.items()}

_UNSUPPORTED = {
    "DPROB": "discrete models", "LLTCOVAR": "Cholesky covariances", "LLTC": "Cholesky covariances",
    "XFORMC": "transform covariances", "USE": "version 1 inheritance", "MSDINFO": "HTS multi-space streams",
    "RCLASS": "regression classes inside states", "REGTREE": "regression trees",
}  # fmt: skip
_CLASSES = dict.fromkeys(("DIAGC", "FULLC", "INVDIAGC"), "COVKIND") | dict.fromkeys(
    ("NULLD", "POISSOND", "GAMMAD", "RELD", "GEND"), "DURKIND"
)
_STRINGS = {"HMMSETID", "MMFIDMASK", "PARAMETERS", "ADAPTKIND", "XFORMKIND"}
# The numbers after a keyword, as struct's letters.
_SCALARS = dict.fromkeys(("NUMSTATES", "STATE", "STREAM", "VECSIZE", "PROJSIZE"), "h") | {
    "MIXTURE": "hf", "GCONST": "f", "LOGDET": "f", "BLOCK": "i", "NUMXFORMS": "i", "NUMCLASSES": "i",
    "CLASSXFORM": "ii",
}  # fmt: skip
_ARRAYS = {"MEAN", "VARIANCE", "SWEIGHTS", "DURATION", "BIAS", "INVCOVAR", "TRANSP", "XFORM"}

# Files that were joined keep a byte-order mark at the start of each part. Version 1 wrote ~h as #!MMF!# or a full stop.
_TOKEN = re.compile(
    rb"\s*(?:\xef\xbb\xbf\s*)?(?:<(?P<text>[^<>\s]{1,40})>|:(?P<binary>.)|~(?P<macro>[A-Za-z])"
    rb"|(?P<end>(?:\.\s*)?\Z)|(?P<old>#!MMF!#|\.(?=\s)))",
    re.DOTALL,
)
_STRING = re.compile(rb"\s*(?:" + STRING.encode() + rb")", re.DOTALL)
_UNESCAPED = re.compile(rb'[ \t]*"([^"\\\s]+\\)"(?=[ \t]*\r?\n)')  # X-SAMPA's "r\", as some published sets have it
_NUMBERS = re.compile(rb"[^<~:{\xef]*")
_TIED_HMM = re.compile(rb'\s*<NUMSTATES> (\d\d?)((?:\s*<STATE> \d\d?\s*~s "[^"\\]++")++)\s*~t "([^"\\]++)"\s*<ENDHMM>')
_TIED_STATE = re.compile(rb'<STATE> (\d+)\s*~s "([^"]+)"')
_ITEMS = re.compile(rb"\s*\{([^}]*)\}")


class RuleError(Exception):
    """A rule of the grammar refuses its items. The arguments are the problem, and the token to point at if any."""


class Lexer:
    """Binary keywords leave out counts that earlier ones imply, so one lexer serves all the files of a set."""

    def __init__(self) -> None:
        self.streams = 1
        self.mixes: list[int] = []
        self.stream = 1
        self.path: PathLike = ""
        self.data = b""
        self.start = self.position = 0
        self.binary = False
        self._met: dict[str, dict[bytes, str]] = {"S": {}, "T": {}}  # the names of these macros so far

    def error(self, problem: str, position: int | None = None) -> FormatError:
        position = self.start if position is None else position
        if self.binary:
            return FormatError(self.path, problem, byte=position)
        return FormatError(self.path, problem, self.data.count(b"\n", 0, position) + 1)

    def tokens(self, data: bytes, path: PathLike) -> Iterator[Token]:
        from lark import Token

        self.data, self.path, self.position, self.binary = data, path, 0, False
        kind = ""
        while (match := self._next()).lastgroup != "end":
            kind, value = self._token(match, kind)
            token = Token(kind, "", self.start)
            token.value = value
            yield token

    def _next(self) -> re.Match[bytes]:
        if (match := _TOKEN.match(self.data, self.position)) is None:
            self.start = len(self.data) - len(self.data[self.position :].lstrip())
            found = self.data[self.start : self.start + 30].split(b"\n")[0].decode(errors="replace")
            raise self.error(f"expected a <KEYWORD> or a ~macro, found {found!r}")
        self.start, self.position = match.start(match.lastindex or 0), match.end()
        return match

    def _token(self, match: re.Match[bytes], previous: str) -> tuple[str, Any]:
        """The terminal of the grammar, and the numbers or the name that follow it."""
        if match.lastgroup in ("macro", "old"):
            letter = (match["macro"] or b"h").decode().upper()
            called = None if letter == "O" else self._string()
            if called and letter in self._met:
                self._met[letter][called.encode()] = called
            return letter, called
        binary = match.lastgroup == "binary"
        self.binary |= binary
        name = _KEYWORDS.get(match["binary"][0], "?") if binary else match["text"].decode("latin-1").upper()
        if name in ("MIXTURE", "MEAN") and previous in ("NUMMIXES", "STATE", "S"):
            run, end = self._run(binary, self.mixes[0] if previous == "NUMMIXES" else 1)
            if run:
                self.position = end
                return "GAUSSIANS", run
        if name == "BEGINHMM" and (tied := self._tied_hmm()):
            return "TIED_HMM", tied
        return self._keyword(name, binary, previous)

    def _tied_hmm(self) -> tuple[list[str], str] | None:
        """An HMM that only names known states and transitions, as thousands of triphones do, is one token."""
        if (match := _TIED_HMM.match(self.data, self.position)) is None:
            return None
        numbers, names = zip(*_TIED_STATE.findall(match[2]), strict=True)
        if list(map(int, numbers)) != list(range(2, int(match[1]))):
            return None
        try:
            tied = [self._met["S"][name] for name in names], self._met["T"][match[3]]
        except KeyError:
            return None
        self.position = match.end()
        return tied

    def _run(self, binary: bool, most: int) -> tuple[Run | None, int]:
        """All the Gaussians of a state as one token, if they are plain and that is faster."""
        if binary:
            return read_records(self.data, self.start - 1, most)
        if len(self.data) <= LARGE:
            return read_rows(self.data, self.start - 1)
        from xlingual.formats.htk.mmf.numbers import read_gaussians

        return read_gaussians(self.data, self.start - 1, most)

    def _keyword(self, name: str, binary: bool, previous: str) -> tuple[str, Any]:
        if name in _ARRAYS:
            return name, self._array(name, binary)
        if name in _SCALARS:
            wide = name == "VECSIZE" and previous in ("LINXFORM", "F")
            numbers = self._scalars(name, "i" if wide else _SCALARS[name], binary)
            if name in ("STREAM", "STATE"):
                self.stream = numbers[0] if name == "STREAM" else 1
            return name, numbers[0] if len(numbers) == 1 else numbers
        if name == "NUMMIXES":
            self.mixes, self.stream = self._scalars(name, "h" * self.streams, binary), 1
            return name, self.mixes
        if name in ("STREAMINFO", "BLOCKINFO"):
            sizes = self._list(name, "i" if name == "BLOCKINFO" or previous == "PARAMETERS" else "h", binary)
            self.streams = len(sizes) if name == "STREAMINFO" else self.streams
            return name, sizes
        if name == "LINXFORM":
            return name, None if previous in ("PARMKIND", "PREQUAL") else self._scalars(name, "i", binary)[0]
        if name == "CLASS":
            return name, (self._scalars(name, "i", binary)[0], self._items())
        if name == "TMIX":
            return name, (self._string(), self._tied_weights(binary))
        if name in _STRINGS:
            return name, self._string()
        if name in _UNSUPPORTED:
            raise self.error(f"<{name}> is not supported: {_UNSUPPORTED[name]}")
        if name in CODES:
            return _CLASSES.get(name, name), name
        if (kind := Kind.parse(name)) is None:
            raise self.error(f"<{name}> is not a keyword of HTK")
        return "PARMKIND", kind

    def _string(self) -> str:
        match = _UNESCAPED.match(self.data, self.position) or _STRING.match(self.data, self.position)
        if match is None or len(raw := match[match.lastindex or 0]) > 4 * MAX_NAME_BYTES:
            raise self.error(f"expected a name of at most {MAX_NAME_BYTES} bytes")
        self.position = match.end()
        try:
            name = unescaped(raw, self.path)
        except FormatError as error:
            raise self.error(error.args[1]) from None
        if len(raw) > MAX_NAME_BYTES and len(name.encode()) > MAX_NAME_BYTES:
            raise self.error(f"expected a name of at most {MAX_NAME_BYTES} bytes")
        return name

    def _items(self) -> str:
        if (match := _ITEMS.match(self.data, self.position)) is None:
            raise self.error("expected a list of items in braces after <CLASS>")
        self.position = match.end()
        return match[1].decode(errors="replace")

    def _fields(self) -> list[bytes]:
        match = _NUMBERS.match(self.data, self.position)
        assert match is not None
        self.position = match.end()
        return match[0].split()

    def _take(self, name: str, size: int) -> bytes:
        if self.position + size > len(self.data):
            raise self.error(f"the file ends inside <{name}>")
        self.position += size
        return self.data[self.position - size : self.position]

    def _numbers(self, name: str, fields: list[bytes], letters: str) -> list[Any]:
        try:
            return [(float if c == "f" else int)(field) for field, c in zip(fields, letters, strict=True)]
        except ValueError:
            found = b" ".join(fields[:6]).decode(errors="replace")
            raise self.error(f"expected {len(letters)} number(s) after <{name}>, found {found!r}") from None

    def _scalars(self, name: str, letters: str, binary: bool) -> list[Any]:
        if binary:
            return list(struct.unpack(f">{letters}", self._take(name, struct.calcsize(f">{letters}"))))
        return self._numbers(name, self._fields(), letters)

    def _sizes(self, name: str, letters: str, binary: bool) -> tuple[list[int], list[bytes]]:
        """The sizes that lead an array, and in text the fields after them."""
        fields = [] if binary else self._fields()
        count = len(letters)
        sizes = self._scalars(name, letters, True) if binary else self._numbers(name, fields[:count], letters)
        if not all(0 < size <= MAX_COUNT for size in sizes):
            raise self.error(f"expected sizes from 1 to {MAX_COUNT} after <{name}>, found {sizes}")
        return sizes, fields[count:]

    def _list(self, name: str, letter: str, binary: bool) -> list[int]:
        (count,), fields = self._sizes(name, letter, binary)
        return self._scalars(name, letter * count, True) if binary else self._numbers(name, fields, letter * count)

    def _array(self, name: str, binary: bool) -> Floats:
        sizes, fields = self._sizes(name, "hh" if name == "XFORM" else "h", binary)
        shape = sizes * 2 if name == "TRANSP" else [sizes[0] * (sizes[0] + 1) // 2] if name == "INVCOVAR" else sizes
        count = shape[0] * shape[-1] if len(shape) == 2 else shape[0]
        if binary:
            return np.frombuffer(self._take(name, 4 * count), ">f4").reshape(shape)
        if len(fields) != count:
            raise self.error(f"expected {count} numbers after <{name}> {sizes[0]}, found {len(fields)}")
        try:
            return np.array(list(map(float, fields))).reshape(shape)
        except ValueError as error:
            raise self.error(f"expected only numbers after <{name}>: {str(error)[:80]}") from None

    def _tied_weights(self, binary: bool) -> list[float]:
        """Runs are `weight*count` in text; in binary, the weight less 2 and then a byte."""
        count = self.mixes[self.stream - 1] if 0 < self.stream <= len(self.mixes) else 1
        fields = iter([] if binary else self._fields())
        weights: list[float] = []
        while len(weights) < min(count, MAX_COUNT):
            if binary:
                (weight,) = self._scalars("TMIX", "f", True)
                weight, repeats = (weight + 2, self._take("TMIX", 1)[0]) if weight < 0 else (weight, 1)
            else:
                weight, repeats = self._numbers("TMIX", [*next(fields, b"").split(b"*"), b"1"][:2], "fh")
            weights += [weight] * min(max(repeats, 1), MAX_COUNT)
        if len(weights) != count or next(fields, None):
            raise self.error(f"expected {count} weights after <TMIX>")
        return weights
