"""ARPA files of back-off n-grams. Their logs are to base 10, and ours are natural."""

import io
import re
from array import array
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, read_text
from xlingual.formats.files.writing import write_lines
from xlingual.lang.backoff import IMPOSSIBLE, SENTENCE_END, SENTENCE_START, BackoffModel, Order, keys_of

_LN_10 = float(np.log(10))
_ROUNDING = 1e-3  # by which a tool may overshoot a probability of 1
_COUNT = re.compile(rb"ngram\s+(\d{1,3})\s*=\s*(\d{1,12})")
_EDGES = {"!ENTER": SENTENCE_START, "<S>": SENTENCE_START, "!EXIT": SENTENCE_END, "</S>": SENTENCE_END}


def read_arpa(path: PathLike) -> BackoffModel:
    r"""Of any order, and perhaps gzipped. Whatever stands before the line `\data\` is a comment."""
    return _Reader(path).model()


class _Reader:
    """Works on bytes, which split only at ASCII blanks: a word may hold any other."""

    def __init__(self, path: PathLike):
        self.path = path
        self.lines = enumerate(io.BytesIO(read_text(path).encode()), 1)
        self.number = 0
        self.line = b""
        self.index: dict[bytes, int] = {}

    def refuse(self, expected: str) -> NoReturn:
        found = repr(self.line.decode().strip()[:80]) if self.line else "the end of the file"
        raise FormatError(self.path, f"expected {expected}, found {found}", max(self.number, 1))

    def advance(self) -> bytes:
        """To the next line that is not blank."""
        self.number, self.line = next(((n, line) for n, line in self.lines if line.strip()), (self.number, b""))
        return self.line.strip()

    def model(self) -> BackoffModel:
        while self.advance() != b"\\data\\":
            if not self.line:
                self.refuse("an ARPA file, which has a line \\data\\")
        counts: list[int] = []
        while (match := _COUNT.fullmatch(self.advance())) and int(match[1]) == len(counts) + 1:
            counts.append(int(match[2]))
        if not counts or match:
            self.refuse(f"`ngram {len(counts) + 1}=COUNT`")
        orders = [self.order(length, count) for length, count in enumerate(counts, 1)]
        if self.line.strip() != b"\\end\\":
            self.refuse("\\end\\")
        words = [word.decode() for word in self.index]
        edges = {name: edge for name, edge in _EDGES.items() if edge.encode() not in self.index}
        return BackoffModel(tuple(edges.get(word, word) for word in words), tuple(orders)).with_histories()

    def order(self, length: int, count: int) -> Order:
        heading = f"\\{length}-grams:"
        if self.line.strip() == heading.encode():
            opening = self.number
            words, logs, numbers = self.entries(length)
        elif count:
            self.refuse(heading)
        else:
            return Order(np.empty((0, length), np.int32), np.empty(0), np.empty(0))
        if len(numbers) != count:
            ending = "" if self.line else ", and then the file ends"
            problem = f"the header promises {count} {length}-grams, but there are {len(numbers)}{ending}"
            raise FormatError(self.path, problem, opening if self.line else self.number)
        ngrams = np.array(words, np.int32).reshape(count, length)
        probabilities, backoffs = np.maximum(np.array(logs).reshape(count, 2).T * _LN_10, IMPOSSIBLE)
        if len(wrong := np.flatnonzero(~(probabilities < _ROUNDING) | ~np.isfinite(backoffs))):
            raise FormatError(self.path, "expected finite logs, and no probability above 1", numbers[wrong[0]])
        keys = keys_of(ngrams)
        if not np.diff(np.sort(keys)).all():
            again = np.setdiff1d(np.arange(count), np.unique(keys, return_index=True)[1])[0]
            raise FormatError(self.path, f"this {length}-gram is listed twice", numbers[again])
        return Order(ngrams, probabilities, backoffs)

    def entries(self, length: int) -> tuple[array[int], array[float], array[int]]:
        """Up to the next heading: the words, the two logs and the line number of each."""
        words, logs, numbers = array("i"), array("d"), array("q")
        index, end = self.index, length + 1
        number_of = index.__getitem__ if length > 1 else lambda word: index.setdefault(word, len(index))
        for number, line in self.lines:
            self.number, self.line = number, line
            if not (fields := line.split()):
                continue
            try:
                logs.append(float(fields[0]))
                (backoff,) = fields[end:] if len(fields) != end else (b"0",)
                logs.append(float(backoff))
                words.extend(map(number_of, fields[1:end]))
            except ValueError:
                if fields[0].startswith(b"\\"):
                    return words, logs, numbers
                self.refuse(f"a log probability, {length} word{'s' * (length > 1)} and perhaps a back-off weight")
            except KeyError as error:
                self.refuse(f"only words of the 1-grams, which lack {error.args[0].decode()!r}")
            numbers.append(number)
        self.line = b""
        return words, logs, numbers


def write_arpa(path: PathLike, model: BackoffModel) -> None:
    write_lines(path, _lines(model))


def _lines(model: BackoffModel) -> Iterator[str]:
    yield "\\data\\"
    yield from (f"ngram {length}={len(order.ngrams)}" for length, order in enumerate(model.orders, 1))
    words = ["_".join(word.split(" ")) for word in model.words]
    for length, order in enumerate(model.orders, 1):
        yield f"\n\\{length}-grams:"
        rows = np.lexsort(order.ngrams.T[::-1])  # HTK needs the n-grams of one history together
        for ngram, log_probability, backoff in zip(*(column[rows].tolist() for column in order), strict=True):
            line = f"{log_probability / _LN_10:.6f}\t{' '.join(words[word] for word in ngram)}"
            yield f"{line}\t{backoff / _LN_10:.6f}" if length < len(model.orders) else line
    yield "\n\\end\\"
