"""HTK's linear transforms (MLLR, CMLLR, semi-tied), and how they change a model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, Ints
from xlingual.errors import XlingualError
from xlingual.formats.htk.names import unescaped
from xlingual.frontend import Transform
from xlingual.mixtures import Gaussians
from xlingual.model import AcousticModel

KINDS = ("MLLRMEAN", "CMLLR", "SEMIT")
_ITEM = re.compile(
    r"""\s*\(?(\([^()]*\)|"(?:[^"\\]|\\.)*"|[^,()]+?)\.state\[([^\]]*)\](?:\.stream\[[^\]]*\])?"""
    r"(?:\.mix\[([^\]]*)\])?\)?\s*(?:,|$)",
    re.IGNORECASE,
)


class Linear(NamedTuple):
    matrix: Floats
    bias: Floats
    variance_floor: Floats | None = None


class InputTransform(NamedTuple):
    matrix: Floats
    before_qualifiers: bool


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Base class c is the components that the item list `classes[c]` names.

    It takes `transforms[chosen[c] - 1]`, or none for 0.
    """

    kind: str
    classes: Sequence[str]
    transforms: Sequence[Linear]
    chosen: Sequence[int]


def adapted(model: AcousticModel, adaptation: Adaptation, numbers: Ints | None = None) -> AcousticModel:
    """A model that scores as HTK does with the transform. `numbers` are the <MIXTURE> numbers of its components."""
    if adaptation.kind not in KINDS:
        raise XlingualError(f"{adaptation.kind} transforms are not supported, only {', '.join(KINDS)}")
    size = model.mixtures.gaussians.dimension
    if any(linear.matrix.shape != (size, size) for linear in adaptation.transforms):
        raise XlingualError(f"the transform is not for a model of {size} dimensions")
    if adaptation.kind != "MLLRMEAN" and any(np.linalg.cond(t.matrix) > 1e10 for t in adaptation.transforms):
        raise XlingualError("the transform is singular")
    choices = _choices(model, adaptation, numbers)
    if adaptation.kind != "MLLRMEAN" and choices.min() == choices.max() > 0:
        return _with_feature_transform(model, adaptation.transforms[choices[0] - 1])

    stream = model.mixtures
    means, covariances = (stream.gaussians if adaptation.kind == "MLLRMEAN" else stream.gaussians.as_full()).each()
    for number, (matrix, bias, _) in enumerate(adaptation.transforms, 1):
        rows = choices == number
        if adaptation.kind == "MLLRMEAN":
            means[rows] = means[rows] @ matrix.T + bias
        else:  # |A| N(Ax + b; m, S) is a Gaussian in x
            inverse = np.linalg.inv(matrix)
            means[rows] = (means[rows] - bias) @ inverse.T
            covariances[rows] = inverse @ covariances[rows] @ inverse.T
    return model.with_mixtures(replace(stream, gaussians=Gaussians.untied(means, covariances)))


def _with_feature_transform(model: AcousticModel, linear: Linear) -> AcousticModel:
    """Scaled to a determinant of 1, the transform needs no Jacobian, and so can join the front end."""
    stream, pool = model.mixtures, model.mixtures.gaussians
    scale = np.exp(np.linalg.slogdet(linear.matrix)[1] / len(linear.matrix))
    floor = stream.variance_floor if linear.variance_floor is None else linear.variance_floor
    pool = replace(pool, means=(pool.means - linear.bias) / scale, covariances=pool.covariances / scale**2)
    stream = replace(stream, gaussians=pool, variance_floor=None if floor is None else floor / scale**2)
    return replace(model, front_end=model.front_end.then(Transform(linear.matrix / scale)), streams=(stream,))


def _choices(model: AcousticModel, adaptation: Adaptation, numbers: Ints | None) -> Ints:
    """The number of the transform for each Gaussian."""
    stream = model.mixtures
    choices = np.zeros(len(stream.gaussians), np.int64)
    if len(adaptation.classes) == 1:  # HTK gives a lone class every component, whatever its list says
        return choices + adaptation.chosen[0]
    if numbers is None:
        numbers = np.arange(len(stream.members)) - stream.offsets[stream.owners] + 1
    for items, choice in zip(adaptation.classes, adaptation.chosen, strict=True):
        for component in _components(model, items, numbers):
            choices[stream.members[component]] = choice
    return choices


def _components(model: AcousticModel, items: str, numbers: Ints) -> Iterator[int]:
    """Those that an item list such as `a.state[2-4].mix[1,3]` names."""
    items, position = items.strip(), 0
    while position < len(items):
        if (match := _ITEM.match(items, position)) is None:
            raise XlingualError(f"cannot read the base class {{{items[position : position + 60]}}}")
        (patterns, positions, mixes), position = match.groups(), match.end()
        hmms = (model.hmms[name] for name in _named(model, patterns))
        for state in {state for hmm in hmms for n, state in enumerate(hmm.states, 2) if _among(n, positions)}:
            components = range(*model.mixtures.offsets[state : state + 2])
            yield from (k for k in components if mixes is None or _among(numbers[k], mixes))


def _named(model: AcousticModel, patterns: str) -> list[str]:
    names = []
    for written in patterns.strip("()").split(","):
        pattern = unescaped(written.strip().strip('"').encode(), "a base class")
        if pattern in model.hmms:
            names.append(pattern)
        else:
            matching = (n for n in (*model.hmms, *model.aliases) if fnmatchcase(n, pattern.replace("[", "[[]")))
            names += [model.aliases.get(name, name) for name in matching]
    return names


def _among(number: int, listed: str) -> bool:
    spans = re.findall(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?", listed)
    return any(int(low) <= number <= int(high or low) for low, high in spans)
