"""Writing a model, or a transform, as HTK's macros."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from xlingual.base.arrays import Floats, Ints
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import new_file, write_lines
from xlingual.formats.htk.kind import USER, coding_of, stream_columns
from xlingual.formats.htk.mmf.form import Form
from xlingual.formats.htk.mmf.lexer import MAX_COUNT
from xlingual.formats.htk.names import in_quotes
from xlingual.formats.htk.transforms import Adaptation, Linear
from xlingual.mixtures import MIN_WEIGHT, Mixtures
from xlingual.model import AcousticModel

_CODEBOOK_USERS = 8  # states that must share all their Gaussians for the set to be written as tied mixtures
# The number of components, and their text in pieces. A large model would be slow to copy at each step.
Density = tuple[int, Sequence[bytes]]


def _macro(letter: str, name: str) -> bytes:
    return f"~{letter} {in_quotes(name)}\n".encode()


def _tie(
    letter: str, bodies: list[bytes], users: Ints, names: Mapping[int, str], prefix: str, macros: list[bytes]
) -> list[bytes]:
    """What each user writes: the body itself, or a reference to a macro, which is added to `macros`."""
    taken = set(names.values())
    for index in sorted({*np.flatnonzero(users > 1).tolist(), *names}):
        name = names.get(index) or f"{prefix}{index + 1}"
        while index not in names and name in taken:
            name += "_"
        macros.append(_macro(letter, name) + bodies[index])
        bodies[index] = _macro(letter, name)
    return bodies


def _named(names: Mapping[tuple[str, int], str], what: str) -> dict[int, str]:
    return {index: name for (kind, index), name in names.items() if kind == what}


class MmfWriter:
    """`options`, `macros` and `hmms` are the three parts of an MMF, in order.

    A Gaussian with several users is written as shared ~u and ~v, never as a ~m: HERest miscomputes the
    weights of a ~m that is used twice.
    """

    def __init__(self, model: AcousticModel, binary: bool = False):
        if model.tree is not None or model.word_positions:
            raise XlingualError("HTK has no counterpart of a tree or of word positions inside a model")
        self.model, self.form = model, Form(binary)
        self.macros: list[bytes] = []
        self.options = b"".join(self._options())
        # Pieces are let go as they are joined, so that the text is in memory only once.
        densities = [deque(self._densities(stream, number)) for number, stream in enumerate(model.streams, 1)]
        states = [self._state(state, [stream.popleft() for stream in densities]) for state in range(model.state_count)]

        matrices = [self.form.matrix("TRANSP", _normalised(matrix)) for matrix in model.transitions]
        users = np.bincount([hmm.transitions for hmm in model.hmms.values()], minlength=len(matrices))
        matrices = _tie("t", matrices, users, _named(model.names, "transitions"), "T_", self.macros)
        users = np.bincount([s for hmm in model.hmms.values() for s in hmm.states], minlength=len(states))
        states = _tie("s", states, users, _named(model.names, "state"), "S_", self.macros)

        keyword = cache(self.form.keyword)
        self.hmms: list[bytes] = []
        for name, hmm in model.hmms.items():
            self.hmms += [_macro("h", name), keyword("BEGINHMM"), keyword("NUMSTATES", "h", len(hmm.states) + 2)]
            for number, state in enumerate(hmm.states, 2):
                self.hmms += [keyword("STATE", "h", number), states[state]]
            self.hmms += [matrices[hmm.transitions], keyword("ENDHMM")]

    def _options(self) -> Iterator[bytes]:
        model, form, coding = self.model, self.form, coding_of(self.model.front_end)
        kind = coding.kind if coding else USER
        widths = [stream.gaussians.dimension for stream in model.streams]
        for stream, columns in zip(model.streams, stream_columns(kind, widths), strict=True):
            if stream.columns is not None and not np.array_equal(stream.columns, columns):
                raise XlingualError(f"HTK would split {kind} into other streams than this model has")
        yield b"~o\n" + form.keyword("STREAMINFO", "h" * (1 + len(widths)), len(widths), *widths)
        yield form.keyword("VECSIZE", "h", model.dimension) + form.keyword("NULLD")
        yield f"<{kind}><{'FULLC' if model.streams[0].gaussians.full else 'DIAGC'}>\n".encode()
        if coding and coding.transform:
            matrix, taken = coding.transform.matrix, kind.minus("DATNZ") if coding.before_qualifiers else kind
            yield form.keyword("INPUTXFORM") + form.keyword("MMFIDMASK") + f" * <{taken}>\n".encode()
            yield form.keyword("PREQUAL") * coding.before_qualifiers + form.keyword("LINXFORM")
            yield form.linear(Linear(matrix, np.zeros(len(matrix))))
        for number, stream in enumerate(model.streams, 1):
            yield _macro("v", f"varFloor{number}") + form.vectors("VARIANCE", stream.floor()[None])[0]

    def _densities(self, stream: Mixtures, number: int) -> list[Density]:
        """The number of components and their text, for each state."""
        if np.diff(stream.offsets).max() >= MAX_COUNT:
            raise XlingualError(f"HTK takes fewer than {MAX_COUNT} components in a state")
        weights = np.maximum(stream.weights, 1.01 * MIN_WEIGHT)
        stream = replace(stream, weights=weights / np.add.reduceat(weights, stream.offsets[:-1])[stream.owners])
        states, gaussians = len(stream), len(stream.gaussians)
        mostly_shared = states >= _CODEBOOK_USERS and gaussians > 1 and 2 * len(stream.members) > states * gaussians
        return (self._tied_mixtures if mostly_shared else self._mixtures)(stream, number)

    def _mixtures(self, stream: Mixtures, number: int) -> list[Density]:
        gaussians = self._gaussians(stream, stream.members, number)
        numbers = np.arange(len(stream.members)) - stream.offsets[stream.owners] + 1
        heads = self.form.mixture_heads(numbers.tolist(), stream.weights.tolist())
        pieces = list(chain.from_iterable(zip(heads, *gaussians, strict=True)))
        step = 1 + len(gaussians)
        return [
            (end - start, pieces[start * step + (end - start == 1) : end * step])  # a lone component has no head
            for start, end in pairwise(stream.offsets.tolist())
        ]

    def _tied_mixtures(self, stream: Mixtures, number: int) -> list[Density]:
        """A codebook, and each state's weights over all of it. HERest is right about the ~m macros of a <TMIX>."""
        form, size, name = self.form, len(stream.gaussians), f"TM_{number}_"
        codebook = map(b"".join, zip(*self._gaussians(stream, np.arange(size), number), strict=True))
        self.macros += [_macro("m", f"{name}{i}") + body for i, body in enumerate(codebook, 1)]
        weights = np.zeros((len(stream), size))
        np.add.at(weights, (stream.owners, stream.members), stream.weights)
        head = form.keyword("TMIX") + in_quotes(name).encode() + b"\n" * (not form.binary)
        return [(size, [row]) for row in form.rows(weights, head)]

    def _gaussians(self, stream: Mixtures, members: Ints, number: int) -> tuple[list[bytes], ...]:
        """The mean, the covariance and the constant of each member."""
        form, pool = self.form, stream.gaussians
        mean_rows, covariance_rows = pool.mean_rows[members], pool.covariance_rows[members]
        if pool.full:
            rows, columns = np.triu_indices(pool.dimension)
            covariances = form.vectors("INVCOVAR", np.linalg.inv(pool.covariances)[:, rows, columns], pool.dimension)
        else:
            covariances = form.vectors("VARIANCE", pool.covariances)
        named = _named(pool.names, "mean")
        means = _tie("u", form.vectors("MEAN", pool.means), np.bincount(mean_rows), named, f"U{number}_", self.macros)
        named = {row: name for row, name in _named(pool.names, "covariance").items() if "varFloor" not in name}
        letter = "i" if pool.full else "v"
        covariances = _tie(letter, covariances, np.bincount(covariance_rows), named, f"V{number}_", self.macros)
        head = form.keyword("GCONST")[: None if form.binary else -1]
        constants = form.rows(pool.log_normalisers()[members, None], head)
        return (
            [means[row] for row in mean_rows.tolist()],
            [covariances[row] for row in covariance_rows.tolist()],
            constants,
        )

    def _state(self, state: int, densities: list[Density]) -> bytes:
        form, streams = self.form, self.model.streams
        sizes = [size for size, _ in densities]
        parts = [form.keyword("NUMMIXES", "h" * len(sizes), *sizes)] if max(sizes) > 1 else []
        if any(stream.exponents is not None for stream in streams):
            exponents = [1.0 if stream.exponents is None else stream.exponents[state] for stream in streams]
            parts += form.vectors("SWEIGHTS", np.array([exponents]))
        for number, (_, body) in enumerate(densities, 1):
            parts += [form.keyword("STREAM", "h", number) * (len(streams) > 1), *body]
        return b"".join(parts)


def _normalised(matrix: Floats) -> Floats:
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-30)


def write_mmf(path: PathLike, model: AcousticModel, *, binary: bool = False) -> None:
    writer = MmfWriter(model, binary)
    with new_file(path) as file:
        file.writelines([writer.options, *writer.macros, *writer.hmms])


def write_transform(path: PathLike, adaptation: Adaptation) -> None:
    """A transform with its base classes inside it. HTK finds it by its file name, which the macro repeats."""
    form, classes = Form(binary=False), adaptation.classes
    lines = [f"~a {in_quotes(Path(path).name)}", "<ADAPTKIND>BASE", "<BASECLASS>", "<MMFIDMASK> *"]
    lines += ["<PARAMETERS> MIXBASE", f"<NUMCLASSES> {len(classes)}"]
    lines += [f"<CLASS> {number} {{{items}}}" for number, items in enumerate(classes, 1)]
    lines += ["<XFORMSET>", f"<XFORMKIND>{adaptation.kind}", f"<NUMXFORMS> {len(adaptation.transforms)}"]
    for number, linear in enumerate(adaptation.transforms, 1):
        lines += [f"<LINXFORM> {number}", form.linear(linear, adaptation.kind != "MLLRMEAN").decode().rstrip()]
    lines += ["<XFORMWGTSET>", *(f"<CLASSXFORM> {c} {k}" for c, k in enumerate(adaptation.chosen, 1))]
    write_lines(path, lines)
