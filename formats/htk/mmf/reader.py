"""Reading HTK's master macro files as a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from xlingual.base.arrays import Floats, Ints, offsets_of
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.config import Config
from xlingual.formats.htk.kind import Kind, front_end_for, stream_columns
from xlingual.formats.htk.mmf.definitions import Definitions, HmmDefinition, Pool, Row, State
from xlingual.formats.htk.transforms import Adaptation, adapted
from xlingual.frontend import Transform
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm


def _parse(paths: Sequence[PathLike], folders: Sequence[PathLike] = ()) -> Definitions:
    from xlingual.formats.htk.mmf.parser import parse_definitions

    return parse_definitions(paths, folders)


def read_definitions(paths: Sequence[PathLike]) -> Definitions:
    definitions = _parse(paths)
    if not definitions.hmms:
        raise FormatError(paths[-1], "defines no HMM")
    return definitions


def read_mmf(*paths: PathLike) -> AcousticModel:
    """Every HMM in these files, read in turn as with several -H options."""
    return build_model(read_definitions(paths), paths[-1])


def read_transform(path: PathLike, folders: Sequence[PathLike] = ()) -> Adaptation:
    """An MLLR, CMLLR or semi-tied transform. Its base classes lie beside it or in one of `folders`."""
    found = [value for value in _parse([path], folders).macros.values() if isinstance(value, Adaptation)]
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
        if definitions.semi_tied and transform:
            raise XlingualError("a transform on top of a semi-tied set is not supported")
        hmms = _listed_hmms(definitions, listed)
        states = list({state: None for hmm in hmms.values() for state in hmm.states})
        model = _gathered(definitions, hmms, states, config or Config())
        model = replace(model, aliases={logical: name for logical, name in (listed or {}).items() if logical != name})
        if (transform := transform or definitions.semi_tied) is None:
            return model
        return adapted(model, transform, np.concatenate([state.densities[0].numbers for state in states]))
    except FormatError:
        raise
    except XlingualError as error:
        raise FormatError(path, str(error)) from None


def _listed_hmms(definitions: Definitions, listed: Mapping[str, str] | None) -> dict[str, HmmDefinition]:
    physical = set(listed.values() if listed else definitions.hmms)
    if missing := physical - set(definitions.hmms):
        raise XlingualError(f"the list names HMMs that are not defined: {some(sorted(missing))}")
    return {name: hmm for name, hmm in definitions.hmms.items() if name in physical}


def _gathered(
    definitions: Definitions, hmms: Mapping[str, HmmDefinition], states: list[State], config: Config
) -> AcousticModel:
    kind, widths = _kind_and_widths(definitions, hmms)
    streams = [_stream(definitions, states, index) for index in range(len(widths))]
    if len(widths) > 1:
        columns = stream_columns(kind, widths)
        streams = [replace(stream, columns=own) for stream, own in zip(streams, columns, strict=True)]
    given = definitions.input_transform
    transform, before_qualifiers = (Transform(given.matrix), given.before_qualifiers) if given else (None, False)
    front_end = front_end_for(kind, sum(widths), config.cepstra(kind), config.windows, transform, before_qualifiers)
    config.check_size(front_end.cepstra)

    state_index = {state: i for i, state in enumerate(states)}
    matrix_index = {matrix: i for i, matrix in enumerate({hmm.transitions: None for hmm in hmms.values()})}
    names = {}
    for (letter, name), value in definitions.macros.items():
        if letter == "S" and value in state_index:
            names["state", state_index[value]] = name
        elif letter == "T" and value in matrix_index:
            names["transitions", matrix_index[value]] = name
    indexed = {
        name: Hmm(tuple(state_index[state] for state in hmm.states), matrix_index[hmm.transitions])
        for name, hmm in hmms.items()
    }
    return AcousticModel(front_end, tuple(streams), tuple(each.matrix for each in matrix_index), indexed, names=names)


def _kind_and_widths(definitions: Definitions, hmms: Mapping[str, HmmDefinition]) -> tuple[Kind, list[int]]:
    """What the options say of the features, which every state must agree with."""
    dimension = definitions.dimension or sum(definitions.widths or ())
    widths = definitions.widths or [dimension]
    if definitions.kind is None or not dimension:
        raise XlingualError("no ~o gives the vector size and the parameter kind; is the macros file missing?")
    for name, hmm in hmms.items():
        for state in hmm.states:
            if (found := [density.width for density in state.densities]) != widths or sum(found) != dimension:
                raise XlingualError(f'the options give {dimension} numbers as {widths}, but "{name}" has {found}')
    return definitions.kind, widths


def _stream(definitions: Definitions, states: list[State], index: int) -> Mixtures:
    densities = [state.densities[index] for state in states]
    width = densities[0].width
    members = np.array([row for density in densities for row in density.gaussians])
    # In order of use, so that the Gaussians of a state lie together, which the scorer is faster for.
    used, firsts, members = np.unique(members, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    covariances = _covariances(definitions.pool(width))
    floor: Row | None = definitions.macros.get(("V", f"varFloor{index + 1}"))
    floors = covariances[floor.row] if floor and floor.width == width else None
    exponents = np.array([1.0 if state.exponents is None else state.exponents[index] for state in states], float)
    return Mixtures(
        _gaussians(definitions, covariances, used[order]),
        offsets_of([len(density.weights) for density in densities]),
        np.argsort(order)[members],
        np.array([weight for density in densities for weight in density.weights]),
        None if floors is None else np.array(floors if floors.ndim == 1 else floors.diagonal(), np.float64),
        exponents=None if (exponents == 1).all() else exponents,
    )


def _gaussians(definitions: Definitions, covariances: Floats, used: Ints) -> Gaussians:
    """These rows of the pool, with only the means and covariances that they use, and the names of those."""
    width = covariances.shape[1]
    pool = definitions.pool(width)
    mean_rows, means_of = np.unique(np.array(pool.mean_rows)[used], return_inverse=True)
    covariance_rows, covariances_of = np.unique(np.array(pool.covariance_rows)[used], return_inverse=True)
    names = {}
    for (letter, name), value in definitions.macros.items():
        if letter in "UVI" and value.width == width:
            what, rows = ("mean", mean_rows) if letter == "U" else ("covariance", covariance_rows)
            if (place := int(np.searchsorted(rows, value.row))) < len(rows) and rows[place] == value.row:
                names[what, place] = name
    means = np.concatenate(pool.means.blocks, dtype=np.float32)[mean_rows].astype(np.float64)
    return Gaussians(means, covariances[covariance_rows].astype(np.float64), means_of, covariances_of, names)


def _covariances(pool: Pool) -> Floats:
    """All full, if any is. Variances are rounded to float32 as in HTK, so that text and binary agree."""
    blocks = pool.covariances.blocks
    if all(block.ndim == 2 for block in blocks):
        return np.concatenate(blocks, dtype=np.float32)
    identity = np.eye(blocks[0].shape[1])
    return np.concatenate([block if block.ndim == 3 else block[:, :, None] * identity for block in blocks])
