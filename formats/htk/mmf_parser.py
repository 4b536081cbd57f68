"""The grammar's actions: from the tokens of MMFs to checked definitions, with every macro resolved."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lark import Lark, Token, UnexpectedToken
from lark.lexer import Lexer as LarkLexer
from lark.visitors import Transformer

from xlingual.arrays import Floats
from xlingual.errors import FormatError, some
from xlingual.formats.htk.kind import Kind
from xlingual.formats.htk.mmf_lexer import MAX_COUNT, Lexer
from xlingual.formats.htk.transforms import Adaptation, InputTransform, Linear
from xlingual.formats.reading import PathLike, decode, read_bytes
from xlingual.mixtures import MIN_WEIGHT

_SUM_TOLERANCE = 0.01 + 1e-6  # as in HTK
_TINY, _HUGE = 1e-30, 1e30  # beyond these, scores overflow in float32


@dataclass
class Pool:
    """Every mean, covariance and Gaussian of one width, in blocks of rows."""

    means: list[Floats] = field(default_factory=list)
    covariances: list[Floats] = field(default_factory=list)
    mean_rows: list[int] = field(default_factory=list)
    covariance_rows: list[int] = field(default_factory=list)
    mean_count: int = 0
    covariance_count: int = 0


class Row(NamedTuple):
    """A mean, covariance or Gaussian, by its place in the pool of its width."""

    width: int
    row: int


class Density(NamedTuple):
    width: int
    numbers: list[int]
    weights: list[float]
    gaussians: list[int]


@dataclass(eq=False)
class State:
    densities: list[Density]
    exponents: Floats | None


@dataclass(eq=False)
class Transitions:
    matrix: Floats


class HmmDefinition(NamedTuple):
    states: list[State]
    transitions: Transitions


class _Supplied(LarkLexer):
    """Hands lark the tokens that it is asked to parse."""

    def __init__(self, configuration: object):
        pass

    def lex(self, tokens: Any) -> Iterator[Token]:  # type: ignore[override]
        return iter(tokens)


@cache
def _grammar() -> str:
    return files(__package__).joinpath("mmf.lark").read_text()


class Definitions(Transformer[Token, None]):
    """Reads the files of one model set in turn. Each method below `read` is a rule of the grammar.

    Transforms and base classes that are not yet defined are looked for in files of their names in `folders`.
    """

    def __init__(self) -> None:
        super().__init__(visit_tokens=False)
        self.kind: Kind | None = None
        self.dimension: int | None = None
        self.widths: list[int] | None = None
        self.covariance_kind: str | None = None
        self.input_transform: InputTransform | None = None
        self.parent: str | None = None
        self.hmms: dict[str, HmmDefinition] = {}
        self.macros: dict[tuple[str, str], Any] = {}
        self.pools: dict[int, Pool] = {}
        self.folders: list[Path] = []
        self._lexer = Lexer()
        self._user = ""
        self._parser = Lark(_grammar(), parser="lalr", lexer=_Supplied, transformer=self)

    def read(self, path: PathLike) -> None:
        data = read_bytes(path)
        if data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
            data = decode(data, path).encode()
        self.folders.append(Path(path).parent)
        try:
            with np.errstate(all="ignore"):
                self._parser.parse(self._watched(self._lexer.tokens(data, path)))
        except UnexpectedToken as error:
            found = "the end of the file" if error.token.type == "$END" else _shown(error.token.type)
            expected = sorted(_shown(name) for name in error.expected if name not in ("$END", "GAUSSIANS"))
            raise self._error(f"expected {some(expected, 6)}; found {found}") from None

    def _watched(self, tokens: Iterator[Token]) -> Iterator[Token]:
        for token in tokens:
            yield token
            if token.type == "H":
                self._user = f' in the HMM "{token.value}"'

    def _error(self, problem: str, token: Token | None = None) -> FormatError:
        return self._lexer.error(problem + self._user, token.start_pos if token is not None else None)

    def find(self, letter: str, name: str, token: Token | None = None) -> Any:
        if (letter, name) not in self.macros and letter in "ABJ":
            self._load_beside(letter, name)
        if (letter, name) not in self.macros:
            raise self._error(f'~{letter.lower()} "{name}" is used but not defined before', token)
        return self.macros[letter, name]

    def _load_beside(self, letter: str, name: str) -> None:
        paths = [folder / name for folder in self.folders if Path(name).name == name and len(name) < 200]
        if (path := next(filter(os.path.isfile, paths), None)) and len(self.folders) < 64:
            other = Definitions()
            other.folders = list(self.folders)
            other.read(path)
            if found := [value for (kind, _), value in other.macros.items() if kind == letter]:
                self.macros[letter, name] = other.macros.get((letter, name), found[-1])

    def start(self, _: list[Any]) -> None:
        pass

    def reference(self, items: list[Token]) -> Any:
        return self.find(items[0].type, items[0].value, items[0])

    def macro(self, items: list[Any]) -> None:
        head, body = items
        key = (head.type, head.value)
        # HCompV's vFloors often lies beside the macros that repeat it.
        if key in self.macros and not (head.type == "V" and head.value.startswith("varFloor")):
            raise self._error(f'~{head.type.lower()} "{head.value}" is defined twice', head)
        self.macros[key] = body

    def options(self, items: list[Any]) -> None:
        settings = {
            "PARMKIND": "kind",
            "VECSIZE": "dimension",
            "STREAMINFO": "widths",
            "COVKIND": "covariance_kind",
        }
        for token in items:
            if isinstance(token, Token) and token.type in settings:
                value = token.value.minus("CK") if token.type == "PARMKIND" else token.value
                earlier = getattr(self, settings[token.type])
                if earlier not in (None, value) and token.type != "COVKIND":
                    raise self._error(f"the options give {value} after {earlier}: these are different sets", token)
                setattr(self, settings[token.type], value)
            elif isinstance(token, Token) and token.type == "PROJSIZE" and token.value:
                raise self._error("<PROJSIZE> is not supported: an HLDA set with its nuisance dimensions", token)

    def input_option(self, items: list[Any]) -> None:
        self.input_transform = items[1]

    def parent_option(self, items: list[Token]) -> None:
        self.parent = items[1].value

    def hmm_macro(self, items: list[Any]) -> None:
        self.hmms[items[0].value] = items[1]
        self._user = ""

    def bare_hmm(self, items: list[Any]) -> None:
        self.hmms[Path(self._lexer.path).name] = items[0]

    def hmm(self, items: list[Any]) -> HmmDefinition:
        head = [item for item in items[:-3] if isinstance(item, Token)]
        states: dict[int, State] = dict(item for item in items if type(item) is tuple)
        transitions = items[-3]
        if len(head) > 2:
            self.options(head)
        size = next((token.value for token in head if token.type == "NUMSTATES"), 0)
        if size != len(transitions.matrix) or sorted(states) != list(range(2, size)):
            found = f"found states {some(sorted(states))} and <TRANSP> {len(transitions.matrix)}"
            raise self._error(f"<NUMSTATES> {size} calls for states 2 to {size - 1}; {found}", items[0])
        return HmmDefinition([states[number] for number in range(2, size)], transitions)

    def numbered_state(self, items: list[Any]) -> tuple[int, State]:
        return items[0].value, items[1]

    def own_state(self, items: list[Any]) -> State:
        counts, exponents, densities, _ = items
        sizes = [1] * len(densities) if counts is None else counts.value
        if len(densities) != len(sizes) or (exponents is not None and len(exponents.value) != len(sizes)):
            raise self._error(f"expected {len(sizes)} streams and as many stream weights", counts)
        if exponents is not None and not (np.isfinite(exponents.value).all() and exponents.value.min() >= 0):
            raise self._error("expected stream weights of 0 or more", exponents)
        checked = [self._checked(density, size, counts) for density, size in zip(densities, sizes, strict=True)]
        return State(checked, None if exponents is None else exponents.value)

    def _checked(self, density: Density, size: int, token: Token | None) -> Density:
        width, numbers, weights, gaussians = density
        if size == 1 and numbers == [1]:
            return Density(width, numbers, [1.0], gaussians)  # HTK ignores the weight of a lone component
        if len(set(numbers)) < len(numbers) or min(numbers) < 1 or not max(numbers) <= size <= MAX_COUNT:
            raise self._error(f"<NUMMIXES> {size} does not allow the components {some(numbers)}", token)
        if not abs(sum(weights) - 1) <= _SUM_TOLERANCE or min(weights) < 0:
            raise self._error(f"expected mixture weights that add up to 1, found {some(weights, 4)}", token)
        if min(weights) > MIN_WEIGHT and numbers == sorted(numbers):
            return density
        kept = sorted(row for row in zip(numbers, weights, gaussians, strict=True) if row[1] > MIN_WEIGHT)
        return Density(width, *map(list, zip(*kept, strict=True)))

    def streams(self, items: list[Any]) -> list[Density]:
        if isinstance(items[0], Density):
            return items
        if sorted(number for number, _ in items) != list(range(1, len(items) + 1)):
            raise self._error(f"expected streams 1 to {len(items)}")
        return [density for _, density in sorted(items)]

    def numbered_stream(self, items: list[Any]) -> tuple[int, Density]:
        return items[0].value, items[1]

    def component(self, items: list[Any]) -> tuple[int, float, Row]:
        return *items[0].value, items[1]

    def mixture(self, items: list[tuple[int, float, Row]]) -> Density:
        numbers, weights, rows = map(list, zip(*items, strict=True))
        if len({row.width for row in rows}) > 1:
            raise self._error("the components of a state differ in size")
        return Density(rows[0].width, numbers, weights, [row.row for row in rows])

    def lone_gaussian(self, items: list[Row]) -> Density:
        return self.mixture([(1, 1.0, items[0])])

    def tied_mixture(self, items: list[Token]) -> Density:
        name, weights = items[0].value
        return self.mixture([(n, w, self.find("M", f"{name}{n}", items[0])) for n, w in enumerate(weights.tolist(), 1)])

    def gaussian_run(self, items: list[Token]) -> Density:
        numbers, weights, means, variances = items[0].value
        count = len(numbers)
        width, mean = self._add_means(means, items[0])
        covariance = self._add_variances(variances, items[0]).row
        pool = self.pools[width]
        first = len(pool.mean_rows)
        pool.mean_rows += range(mean, mean + count)
        pool.covariance_rows += range(covariance, covariance + count)
        return Density(width, numbers.tolist(), weights.tolist(), list(range(first, first + count)))

    def own_gaussian(self, items: list[Any]) -> Row:
        mean, covariance, _ = items  # GCONST follows from the covariance, and a stale one would spoil every score
        if mean.width != covariance.width:
            raise self._error(f"a mean of {mean.width} numbers has a covariance of {covariance.width}")
        pool = self.pools[mean.width]
        pool.mean_rows.append(mean.row)
        pool.covariance_rows.append(covariance.row)
        return Row(mean.width, len(pool.mean_rows) - 1)

    def own_mean(self, items: list[Token]) -> Row:
        return self._add_means(items[0].value[None], items[0])

    def own_variance(self, items: list[Token]) -> Row:
        return self._add_variances(items[0].value[None], items[0])

    def own_inverse(self, items: list[Token]) -> Row:
        if self.covariance_kind == "DIAGC":
            raise self._error("<INVCOVAR> cannot be in a set whose options say <DIAGC>", items[0])
        triangle = items[0].value
        width = int((2 * len(triangle)) ** 0.5)
        rows, columns = np.triu_indices(width)
        precision = np.empty((width, width))
        precision[rows, columns] = precision[columns, rows] = triangle
        if not np.abs(triangle).max() < _HUGE or np.linalg.eigvalsh(precision)[0] < _TINY:
            raise self._error("<INVCOVAR> is not positive definite", items[0])
        return self._add_covariances(np.linalg.inv(precision)[None])

    def _add_means(self, means: Floats, token: Token) -> Row:
        if not np.abs(means).max() < _HUGE:
            raise self._error("<MEAN> holds a value that is not a finite number", token)
        pool = self.pools.setdefault(means.shape[1], Pool())
        pool.means.append(means)
        pool.mean_count += len(means)
        return Row(means.shape[1], pool.mean_count - len(means))

    def _add_variances(self, variances: Floats, token: Token) -> Row:
        if not _TINY < variances.min() <= variances.max() < _HUGE:
            raise self._error("<VARIANCE> holds a value that is not a positive number", token)
        return self._add_covariances(variances)

    def _add_covariances(self, covariances: Floats) -> Row:
        pool = self.pools.setdefault(covariances.shape[1], Pool())
        pool.covariances.append(covariances)
        pool.covariance_count += len(covariances)
        return Row(covariances.shape[1], pool.covariance_count - len(covariances))

    def own_transitions(self, items: list[Token]) -> Transitions:
        matrix = items[0].value.astype(np.float32).astype(np.float64)
        rows = matrix[:-1].tolist()
        for number, row in enumerate(rows, 1):
            if not abs(sum(row) - 1) <= _SUM_TOLERANCE or min(row) < 0 or row[0] > 0:
                problem = f"row {number} of <TRANSP> must be probabilities that add up to 1, with none for the entry"
                raise self._error(f"{problem}; found {some(f'{p:g}' for p in row)}", items[0])
        reached = [0]
        for state in reached:
            reached += [to for to, p in enumerate(rows[state] if state < len(rows) else ()) if p and to not in reached]
        if len(rows) < 2 or len(rows) not in reached:
            raise self._error("<TRANSP> gives no way from the entry to the exit", items[0])
        matrix[-1] = 0
        return Transitions(matrix)

    def block(self, items: list[Token]) -> Floats:
        return items[1].value.astype(np.float64)

    def own_linear(self, items: list[Any]) -> Linear:
        size, _, bias, _, _, *blocks, floor = items
        shape = np.sum([block.shape for block in blocks], axis=0)
        if shape[0] != size.value or (bias is not None and len(bias.value) != size.value) or shape.max() > 4096:
            raise self._error(f"the parts of a transform do not fit <VECSIZE> {size.value}", size)
        matrix, (row, column) = np.zeros(shape), (0, 0)
        for block in blocks:
            matrix[row : row + block.shape[0], column : column + block.shape[1]] = block
            row, column = row + block.shape[0], column + block.shape[1]
        offset = np.zeros(len(matrix)) if bias is None else bias.value.astype(np.float64)
        if not np.isfinite(matrix).all() or not np.isfinite(offset).all():
            raise self._error("a transform holds a value that is not a finite number", size)
        return Linear(matrix, offset, None if floor is None else floor.value.astype(np.float64))

    def own_input(self, items: list[Any]) -> InputTransform:
        _, _, before_qualifiers, keyword, linear = items
        if linear.bias.any():
            raise self._error("an input transform with a <BIAS> is not supported", keyword)
        return InputTransform(linear.matrix, before_qualifiers is not None)

    def numbered_linear(self, items: list[Any]) -> Linear:
        return items[1]

    def own_set(self, items: list[Any]) -> tuple[str, list[Linear]]:
        return items[0].value.upper(), items[2:]

    def own_classes(self, items: list[Any]) -> list[str]:
        if items[1].value.upper() != "MIXBASE":
            raise self._error(f"base classes of kind {items[1].value} are not supported", items[1])
        return [token.value[1] for token in items[4:]]

    def own_adaptation(self, items: list[Any]) -> Adaptation:
        head, _, classes, _, parent, _, (kind, transforms), _, *assignments = items
        chosen = [token.value[1] for token in assignments]
        if len(chosen) != len(classes) or not all(0 <= number <= len(transforms) for number in chosen):
            raise self._error(f"expected one of {len(transforms)} transforms for each of {len(classes)} classes", head)
        return Adaptation(kind, classes, transforms, chosen, None if parent is None else self.reference([parent]))


def _shown(terminal: str) -> str:
    names = {
        "PARMKIND": "a parameter kind",
        "COVKIND": "<DIAGC>",
        "DURKIND": "<NULLD>",
        "GAUSSIANS": "<MEAN>",
    }
    return names.get(terminal) or (f"~{terminal.lower()}" if len(terminal) == 1 else f"<{terminal}>")
