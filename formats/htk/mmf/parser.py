"""Parsing MMFs: the grammar's rules for macros, options and whole HMMs, and errors that say where they are."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import lark
import numpy as np
from lark import Lark, Token, UnexpectedToken
from lark.lexer import Lexer as LarkLexer

from xlingual.errors import FormatError, some
from xlingual.formats.files.cache import remembered
from xlingual.formats.files.reading import PathLike, decode, read_bytes
from xlingual.formats.htk.mmf.definitions import Definitions, Density, HmmDefinition
from xlingual.formats.htk.mmf.hmm_rules import HmmRules
from xlingual.formats.htk.mmf.lexer import Lexer, RuleError
from xlingual.formats.htk.mmf.transform_rules import TransformRules

_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_OPTIONS = {"PARMKIND": "kind", "VECSIZE": "dimension", "STREAMINFO": "widths"}
_IN_OWN_FILES = "ABJ"  # the macros that HTK's -J finds by name
_RUNS = {"GAUSSIANS": "<MEAN>", "TIED_HMM": "<BEGINHMM>"}  # tokens that stand for many, and how each begins
_SHOWN = {"PARMKIND": "a parameter kind", "COVKIND": "<DIAGC>", "DURKIND": "<NULLD>"} | _RUNS

_at_work: ContextVar[_Parser] = ContextVar("parser")


def parse_definitions(paths: Sequence[PathLike], folders: Sequence[PathLike] = ()) -> Definitions:
    """The files of one set in turn. Transforms and base classes may also lie beside them, or in `folders`."""
    parser = _Parser([*map(Path, folders), *(Path(path).parent for path in paths)])
    for path in paths:
        parser.read(path)
    return parser.definitions


class _Supplied(LarkLexer):
    """Hands lark the tokens that it is asked to parse."""

    def __init__(self, configuration: object):
        pass

    def lex(self, tokens: Any) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


class _Relay:
    """Passes each rule to the parser at work. Lark's tables take longer to build than a small model to read."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        method = getattr(_Parser, rule)
        return lambda items: method(_at_work.get(), items)


@cache
def _lark() -> Lark:
    grammar = files(__package__).joinpath("mmf.lark").read_text()

    def tables() -> bytes:
        saved = io.BytesIO()
        Lark(grammar, parser="lalr", lexer=_Supplied, transformer=_Relay()).save(saved)
        return saved.getvalue()

    # Lark's own cache would lie in the shared temporary folder, where anyone could put a pickle.
    return Lark.load(io.BytesIO(remembered("grammars", (grammar, __name__, lark.__version__, sys.version), tables)))


class _Parser(HmmRules, TransformRules):
    """Each public method after `read` is the rule of its name in mmf.lark."""

    def __init__(self, folders: list[Path], wanted: tuple[str, ...] = ()):
        self.definitions = Definitions()
        self._folders = folders
        self._wanted = wanted  # the files whose reading led here, so that none can ask for itself
        self._hmm_name: str | None = None
        self._lexer = Lexer()

    def read(self, path: PathLike) -> None:
        data = read_bytes(path)
        if data.startswith(_BYTE_ORDER_MARKS):
            data = decode(data, path).encode()
        earlier = _at_work.set(self)
        try:
            with np.errstate(all="ignore"):
                _lark().parse(self._noting_hmms(self._lexer.tokens(data, path)))
        except RuleError as error:
            raise self._located(*error.args) from None
        except UnexpectedToken as error:
            found = "the end of the file" if error.token.type == "$END" else _shown(error.token.type)
            expected = sorted(_shown(name) for name in error.expected if name not in ("$END", *_RUNS))
            raise self._located(f"expected {some(expected, 6)}; found {found}") from None
        finally:
            _at_work.reset(earlier)

    def _noting_hmms(self, tokens: Iterator[Token]) -> Iterator[Token]:
        for token in tokens:
            yield token
            if token.type == "H":  # only now, since it is this token that closes the HMM before
                self._hmm_name = token.value

    def _located(self, problem: str, token: Token | None = None) -> FormatError:
        inside = "" if self._hmm_name is None else f', in the HMM "{self._hmm_name}"'
        return self._lexer.error(problem + inside, None if token is None else token.start_pos)

    def _find(self, letter: str, name: str, user: Token) -> Any:
        macros = self.definitions.macros
        if (letter, name) not in macros and letter in _IN_OWN_FILES:
            self._load_own_file(letter, name)
        if (letter, name) not in macros:
            raise RuleError(f'~{letter.lower()} "{name}" is used but not defined before', user)
        return macros[letter, name]

    def _load_own_file(self, letter: str, name: str) -> None:
        path = next(filter(os.path.isfile, (folder / name for folder in self._folders)), None)
        if path and path.name == name and name not in self._wanted:
            other = _Parser(self._folders, (*self._wanted, name))
            other.read(path)
            macros = other.definitions.macros
            if found := [value for (kind, _), value in macros.items() if kind == letter]:
                self.definitions.macros[letter, name] = macros.get((letter, name), found[-1])

    def start(self, _: list[Any]) -> None:
        pass

    def reference(self, items: list[Token]) -> Any:
        return self._find(items[0].type, items[0].value, items[0])

    def macro(self, items: list[Any]) -> None:
        head, body = items
        # HCompV's vFloors often lies beside the macros that repeat it.
        is_floor = head.type == "V" and head.value.startswith("varFloor")
        if (head.type, head.value) in self.definitions.macros and not is_floor:
            raise RuleError(f'~{head.type.lower()} "{head.value}" is defined twice', head)
        self.definitions.macros[head.type, head.value] = body

    def options(self, items: list[Token | None]) -> None:
        for token in (item for item in items if item is not None):
            if token.type in _OPTIONS:
                value = token.value.minus("CK") if token.type == "PARMKIND" else token.value
                if (earlier := getattr(self.definitions, _OPTIONS[token.type])) not in (None, value):
                    raise RuleError(f"the options give {value} after {earlier}: these are different sets", token)
                setattr(self.definitions, _OPTIONS[token.type], value)
            elif token.type == "COVKIND":
                self.definitions.covariance_kind = token.value
            elif token.type == "PROJSIZE" and token.value:
                raise RuleError("<PROJSIZE> is not supported: an HLDA set with its nuisance dimensions", token)

    def input_option(self, items: list[Any]) -> None:
        self.definitions.input_transform = items[1]

    def parent_option(self, items: list[Token]) -> None:
        self.definitions.semi_tied = self.reference(items[1:])

    def hmm_macro(self, items: list[Any]) -> None:
        self.definitions.hmms[items[0].value] = items[1]
        self._hmm_name = None

    def bare_hmm(self, items: list[Any]) -> None:
        self.definitions.hmms[Path(self._lexer.path).name] = items[0]

    def hmm_options(self, items: list[Token | None]) -> int:
        """Returns the number of states, with entry and exit."""
        self.options(items)
        return next((token.value for token in items if token is not None and token.type == "NUMSTATES"), 0)

    def hmm(self, items: list[Any]) -> HmmDefinition:
        begin, size, *numbered, transitions, _, _ = items
        numbers = sorted(number for number, _ in numbered)
        if size != len(transitions.matrix) or numbers != list(range(2, size)):
            found = f"found states {some(numbers)} and <TRANSP> {len(transitions.matrix)}"
            raise RuleError(f"<NUMSTATES> {size} calls for states 2 to {size - 1}; {found}", begin)
        return HmmDefinition(list(map(dict(numbered).__getitem__, numbers)), transitions)

    def tied_hmm(self, items: list[Token]) -> HmmDefinition:
        (token,) = items
        states, transitions = token.value
        numbered = [(number, self._find("S", name, token)) for number, name in enumerate(states, 2)]
        return self.hmm([token, len(states) + 2, *numbered, self._find("T", transitions, token), None, None])

    def tied_mixture(self, items: list[Token]) -> Density:
        name, weights = items[0].value
        return self.mixture([(n, w, self._find("M", f"{name}{n}", items[0])) for n, w in enumerate(weights, 1)])


def _shown(terminal: str) -> str:
    return _SHOWN.get(terminal) or (f"~{terminal.lower()}" if len(terminal) == 1 else f"<{terminal}>")
