"""Reading HTK's master macro files as a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xlingual.arrays import Floats, offsets_of
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.htk.config import Config
from xlingual.formats.htk.kind import front_end_for, stream_columns
from xlingual.formats.htk.mmf_parser import Definitions, Pool, Row, State
from xlingual.formats.htk.transforms import Adaptation, adapted
from xlingual.formats.reading import PathLike
from xlingual.frontend import FrontEnd, Transform
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel, Hmm


def read_definitions(paths: Sequence[PathLike]) -> Definitions:
    definitions = Definitions()
    for path in paths:
        definitions.read(path)
    if not definitions.hmms:
        raise FormatError(paths[-1], "defines no HMM")
    return definitions


def read_mmf(*paths: PathLike) -> AcousticModel:
    """Every HMM in these files, read in turn as with several -H options."""
    return build_model(read_definitions(paths), paths[-1])


def read_transform(path: PathLike, folders: Sequence[PathLike] = ()) -> Adaptation:
    """An MLLR, CMLLR or semi-tied transform. Its base classes lie beside it or in one of `folders`."""
    definitions = Definitions()
    definitions.folders += map(Path, folders)
    definitions.read(path)
    found = [value for value in definitions.macros.values() if isinstance(value, Adaptation)]
    if not found:
        raise FormatError(path, "expected a transform, a ~a macro")
    return found[-1]


def build_model(
    definitions: Definitions,
    path: PathLike,
    listed: Mapping[str, str] | None = None,
    config: Config | None = None,
    transform: Adaptation | None = None,
) -> AcousticModel:
    """`listed` takes each logical name to a physical one. As in HTK, an HMM that it leaves out is left out."""
    try:
        model, states = _untransformed(definitions, listed, config or Config())
        numbers = np.array([number for state in states for number in state.densities[0].numbers])
        parent = definitions.parent and definitions.find("A", definitions.parent)
        if parent and transform:
            raise XlingualError("a transform on top of a semi-tied set is not supported")
        return adapted(model, chosen, numbers) if (chosen := parent or transform) else model
    except FormatError:
        raise
    except XlingualError as error:
        raise FormatError(path, str(error)) from None


def _untransformed(
    definitions: Definitions, listed: Mapping[str, str] | None, config: Config
) -> tuple[AcousticModel, list[State]]:
    physical = set(listed.values() if listed else definitions.hmms)
    if missing := physical - set(definitions.hmms):
        raise XlingualError(f"the list names HMMs that are not defined: {some(sorted(missing))}")
    chosen = {name: hmm for name, hmm in definitions.hmms.items() if name in physical}
    states = {state: None for hmm in chosen.values() for state in hmm.states}
    state_index = {state: i for i, state in enumerate(states)}
    matrices = {matrix: i for i, matrix in enumerate({hmm.transitions: None for hmm in chosen.values()})}
    names = {}
    for (letter, name), value in definitions.macros.items():
        if letter == "S" and value in state_index:
            names["state", state_index[value]] = name
        elif letter == "T" and value in matrices:
            names["transitions", matrices[value]] = name

    dimension = definitions.dimension or sum(definitions.widths or ())
    widths = definitions.widths or [dimension]
    if definitions.kind is None or not dimension:
        raise XlingualError("no ~o gives the vector size and the parameter kind; is the macros file missing?")
    for name, hmm in chosen.items():
        for state in hmm.states:
            if (found := [density.width for density in state.densities]) != widths or sum(found) != dimension:
                raise XlingualError(f'the options give {dimension} numbers as {widths}, but "{name}" has {found}')
    streams = [_stream(definitions, list(states), index) for index in range(len(widths))]
    if len(widths) > 1:
        columns = stream_columns(definitions.kind, widths)
        streams = [replace(stream, columns=own) for stream, own in zip(streams, columns, strict=True)]
    model = AcousticModel(
        _front_end(definitions, dimension, config),
        tuple(streams),
        tuple(transitions.matrix for transitions in matrices),
        {
            name: Hmm(tuple(map(state_index.__getitem__, hmm.states)), matrices[hmm.transitions])
            for name, hmm in chosen.items()
        },
        {logical: name for logical, name in (listed or {}).items() if logical != name},
        names=names,
    )
    return model, list(states)


def _front_end(definitions: Definitions, dimension: int, config: Config) -> FrontEnd:
    kind, given = definitions.kind, definitions.input_transform
    assert kind is not None
    transform = Transform(given.matrix) if given else None
    before_qualifiers = bool(given and given.before_qualifiers)
    return front_end_for(kind, dimension, config.cepstra(kind), config.windows, transform, before_qualifiers)


def _stream(definitions: Definitions, states: list[State], index: int) -> Mixtures:
    densities = [state.densities[index] for state in states]
    width = densities[0].width
    pool = definitions.pools[width]
    members = np.array([row for density in densities for row in density.gaussians])
    # In order of use, so that the Gaussians of a state lie together, which the scorer is faster for.
    used, firsts, members = np.unique(members, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    used, members = used[order], np.argsort(order)[members]

    mean_rows, means_of = np.unique(np.array(pool.mean_rows)[used], return_inverse=True)
    covariance_rows, covariances_of = np.unique(np.array(pool.covariance_rows)[used], return_inverse=True)
    covariances = _covariances(pool)
    names = {}
    for (letter, name), value in definitions.macros.items():
        if letter in "UVI" and value.width == width:
            what, rows = ("mean", mean_rows) if letter == "U" else ("covariance", covariance_rows)
            if (place := int(np.searchsorted(rows, value.row))) < len(rows) and rows[place] == value.row:
                names[what, place] = name
    means = np.concatenate(pool.means, dtype=np.float32)[mean_rows].astype(np.float64)

    floor: Row | None = definitions.macros.get(("V", f"varFloor{index + 1}"))
    floors = covariances[floor.row] if floor and floor.width == width else None
    exponents = np.array([1.0 if state.exponents is None else state.exponents[index] for state in states], float)
    return Mixtures(
        Gaussians(means, covariances[covariance_rows], means_of, covariances_of, names),
        offsets_of([len(density.weights) for density in densities]),
        members,
        np.array([weight for density in densities for weight in density.weights]),
        None if floors is None else floors.copy() if floors.ndim == 1 else floors.diagonal().copy(),
        exponents=None if (exponents == 1).all() else exponents,
    )


def _covariances(pool: Pool) -> Floats:
    """All full, if any is. Variances are rounded to float32 as in HTK, so that text and binary agree."""
    if all(block.ndim == 2 for block in pool.covariances):
        return np.concatenate(pool.covariances, dtype=np.float32).astype(np.float64)
    identity = np.eye(pool.covariances[0].shape[1])
    return np.concatenate([b if b.ndim == 3 else b[:, :, None] * identity for b in pool.covariances])
