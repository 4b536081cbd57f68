"""The statistics of a pass on disk: a NumPy archive of plain arrays, which says what they were gathered from."""

import json
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import new_file
from xlingual.formats.plugin import read_arrays
from xlingual.model import AcousticModel
from xlingual.training.statistics import Moments, Statistics

VERSION = 1
_HEADER = "xlingual.statistics"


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

    def __str__(self) -> str:
        found = self.statistics
        fit = f"; log-likelihood per frame {found.log_likelihood_per_frame:.4f}" if found.frames else ""
        return f"gathered {found.utterances} utterances ({found.frames} frames), skipped {len(self.skipped)}{fit}"


def model_digest(model: AcousticModel) -> str:
    """Of the numbers in single precision, so that machines whose logarithms differ in the last bit agree."""
    arrays = [array for s in model.streams for array in (s.offsets, s.members, s.weights, s.gaussians.means)]
    return sha256(b"".join(a.astype("<f4").tobytes() for a in (*arrays, *model.transitions))).hexdigest()


def write_statistics(path: PathLike, gathered: Gathered) -> None:
    statistics = gathered.statistics
    header = {
        "version": VERSION,
        "model": gathered.model,
        "shards": gathered.shards,
        "skipped": gathered.skipped,
        "streams": [(moments.dimension, moments.full) for moments in statistics.streams],
        "totals": (statistics.log_likelihood, statistics.frames, statistics.utterances),
    }
    arrays = {_HEADER: np.array(json.dumps(header)), "transitions": statistics.transitions}
    arrays |= {f"stream{index}": moments.table for index, moments in enumerate(statistics.streams)}
    with new_file(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_statistics(path: PathLike) -> Gathered:
    arrays = read_arrays(path)
    try:
        header = json.loads(str(arrays.pop(_HEADER)))
        if header["version"] > VERSION:
            raise FormatError(path, f"version {header['version']} of a statistics file needs a newer xlingual")
        if not all(array.dtype == np.float64 and np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds something other than finite numbers")
        streams = [Moments(arrays[f"stream{i}"], int(n), bool(full)) for i, (n, full) in enumerate(header["streams"])]
        log_likelihood, frames, utterances = header["totals"]
        statistics = Statistics(streams, arrays["transitions"], float(log_likelihood), int(frames), int(utterances))
        shards = tuple(Shard(str(corpus), int(number), int(total)) for corpus, number, total in header["shards"])
        return Gathered(statistics, str(header["model"]), shards, dict(header["skipped"]))
    except (KeyError, ValueError, TypeError, OverflowError) as error:
        raise FormatError(path, f"not statistics from `xlingual accumulate` ({error})") from None
