"""The statistics of a pass on disk: a NumPy archive of plain arrays, which says what they were gathered from."""

import json
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import new_file
from xlingual.formats.plugin import read_arrays
from xlingual.model import AcousticModel
from xlingual.training.statistics import Moments, Statistics

VERSION = 2
_HEADER = "xlingual.statistics"
_ADAPTED = "adapted_"


class Shard(NamedTuple):
    """Part `number`, counted from 1, of `total` parts of the corpus that has this digest."""

    corpus: str
    number: int
    total: int


class Gathered(NamedTuple):
    statistics: Statistics
    model: str  # its digest
    shards: tuple[Shard, ...]
    skipped: dict[str, str]
    adapted: Statistics | None = None  # for the second Gaussians of a speaker-adaptive model; not in version 1

    @property
    def shapes(self) -> list[list[tuple[int, ...]]]:
        return [statistics.shapes for statistics in (self.statistics, self.adapted) if statistics]

    def __str__(self) -> str:
        found = self.statistics
        fit = f"; log-likelihood per frame {found.log_likelihood_per_frame:.4f}" if found.frames else ""
        return f"gathered {found.utterances} utterances ({found.frames} frames), skipped {len(self.skipped)}{fit}"


def model_digest(model: AcousticModel) -> str:
    """Of the numbers in single precision, so that machines whose logarithms differ in the last bit agree."""
    arrays = [array for s in model.streams for array in (s.offsets, s.members, s.weights, s.gaussians.means)]
    return sha256(b"".join(a.astype("<f4").tobytes() for a in (*arrays, *model.transitions))).hexdigest()


def write_statistics(path: PathLike, gathered: Gathered) -> None:
    header = {"version": VERSION, "model": gathered.model, "shards": gathered.shards, "skipped": gathered.skipped}
    arrays: dict[str, Floats] = {}
    for prefix, statistics in {"": gathered.statistics, _ADAPTED: gathered.adapted}.items():
        if statistics:
            header[f"{prefix}streams"] = [(moments.dimension, moments.full) for moments in statistics.streams]
            header[f"{prefix}totals"] = (statistics.log_likelihood, statistics.frames, statistics.utterances)
            arrays[f"{prefix}transitions"] = statistics.transitions
            arrays |= {f"{prefix}stream{index}": moments.table for index, moments in enumerate(statistics.streams)}
    with new_file(path) as file:
        np.savez(file, **{_HEADER: np.array(json.dumps(header))}, **arrays)  # type: ignore[arg-type]


def read_statistics(path: PathLike) -> Gathered:
    arrays = read_arrays(path)
    try:
        header = json.loads(str(arrays.pop(_HEADER)))
        if header["version"] > VERSION:
            raise FormatError(path, f"version {header['version']} of a statistics file needs a newer xlingual")
        if not all(array.dtype == np.float64 and np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds something other than finite numbers")
        shards = tuple(Shard(str(corpus), int(number), int(total)) for corpus, number, total in header["shards"])
        adapted = _statistics(header, arrays, _ADAPTED) if f"{_ADAPTED}streams" in header else None
        return Gathered(_statistics(header, arrays), str(header["model"]), shards, dict(header["skipped"]), adapted)
    except (KeyError, ValueError, TypeError, OverflowError) as error:
        raise FormatError(path, f"not statistics from `xlingual accumulate` ({error})") from None


def _statistics(header: dict[str, Any], arrays: dict[str, Floats], prefix: str = "") -> Statistics:
    shapes = enumerate(header[f"{prefix}streams"])
    streams = [Moments(arrays[f"{prefix}stream{index}"], int(size), bool(full)) for index, (size, full) in shapes]
    log_likelihood, frames, utterances = header[f"{prefix}totals"]
    return Statistics(streams, arrays[f"{prefix}transitions"], float(log_likelihood), int(frames), int(utterances))
