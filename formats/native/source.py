"""Sources on an encoder's frames, as they ship: a mean for each state under a projection of each of some layers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import new_file
from xlingual.formats.plugin import read_arrays
from xlingual.frontend import Encoder, FrontEnd, Transform
from xlingual.model import AcousticModel
from xlingual.model.hmm import single_gaussians

VERSION = 1
_HEADER = "xlingual.source"
_VARIANCE = 2.0  # twice the true spread, which gives scores the scale of cepstral models'


@dataclass(frozen=True, eq=False)
class Language:
    """Three states for each of `phones`, with their probabilities of staying, and their means by layer."""

    phones: Sequence[str]
    stay: Floats
    means: Mapping[int, Floats]


@dataclass(frozen=True, eq=False)
class SourceSet:
    """`projections[layer]` is the matrix of a Transform, (dimension, encoder.width + 1)."""

    encoder: Encoder
    projections: Mapping[int, Floats]
    languages: Mapping[str, Language]

    def models(self, encoder: Encoder, layer: int) -> dict[str, AcousticModel]:
        """On one of the layers that `encoder` gives, which must have the set's own weights."""
        projection = self.projections[layer]
        chosen = np.array([own == layer for own in encoder.layers])
        matrix = np.hstack([np.kron(chosen, projection[:, :-1]), projection[:, -1:]])
        front_end = FrontEnd(encoder, (Transform(matrix),))
        return {
            name: single_gaussians(front_end, language.phones, language.means[layer], _VARIANCE, language.stay)
            for name, language in self.languages.items()
        }


def write_sources(path: PathLike, sources: SourceSet) -> None:
    phones = {name: list(language.phones) for name, language in sources.languages.items()}
    header = {"version": VERSION, "encoder": asdict(sources.encoder), "phones": phones}
    arrays: dict[str, NDArray[Any]] = {f"projection {n}": p.astype(np.float32) for n, p in sources.projections.items()}
    for name, language in sources.languages.items():
        arrays[f"{name} stay"] = language.stay.astype(np.float16)
        arrays |= {f"{name} {layer}": means.astype(np.float16) for layer, means in language.means.items()}
    with new_file(path) as file:
        np.savez_compressed(file, **{_HEADER: np.array(json.dumps(header))}, **arrays)  # type: ignore[arg-type]


def read_sources(paths: Sequence[PathLike]) -> SourceSet:
    """The languages of all the files, under the projections of whichever has them."""
    first, *others = map(_read, paths)
    for other in others:
        projections = {**first.projections, **other.projections}
        first = replace(first, projections=projections, languages={**first.languages, **other.languages})
    return first


def _read(path: PathLike) -> SourceSet:
    stored = read_arrays(path)
    header = json.loads(str(stored.pop(_HEADER)))
    if header["version"] > VERSION:
        raise FormatError(path, f"version {header['version']} of a source needs a newer xlingual")
    arrays = {name: array.astype(np.float64) for name, array in stored.items()}
    encoder = Encoder(**header["encoder"])
    projections = {n: arrays[f"projection {n}"] for n in encoder.layers if f"projection {n}" in arrays}
    languages = {
        name: Language(phones, arrays[f"{name} stay"], {layer: arrays[f"{name} {layer}"] for layer in encoder.layers})
        for name, phones in header["phones"].items()
    }
    return SourceSet(encoder, projections, languages)
