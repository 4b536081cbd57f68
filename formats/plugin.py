"""A trained plug-in on disk: a NumPy archive of plain arrays. Nothing in it is unpickled or run."""

import json
import math
import zipfile
import zlib
from dataclasses import replace
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from xlingual.errors import FormatError
from xlingual.formats.files.reading import MAX_BYTES, PathLike, note_input, open_input
from xlingual.formats.files.writing import new_file
from xlingual.formats.native import front_end as front_ends
from xlingual.frontend import Extract, FrontEnd
from xlingual.frontend.beside import Beside
from xlingual.plugins import EXTRACTORS, SCORERS, FeatureExtractor, Plugin, SegmentScorer, find_plugin

VERSION = 2  # 1 has no second source of frames
_BESIDE = "xlingual.beside"
_HEADER, _FRONT_END = "xlingual.header", "xlingual.front_end"
# What zipfile raises on a damaged archive, and NumPy on a damaged header, which it reads as a Python literal.
_DAMAGE = (OSError, EOFError, ValueError, TypeError, RuntimeError, SyntaxError, TokenError, BadZipFile, zlib.error)


def write_plugin(path: PathLike, plugin: Plugin) -> None:
    """Store an extractor or a scorer, for `read_extractor` or `read_scorer`.

    >>> from tempfile import TemporaryDirectory
    >>> from xlingual.gpdm import Examples, HmmScorer
    >>> segments = np.random.default_rng(0).normal(size=(4, 6, 13)).astype(np.float32)
    >>> with TemporaryDirectory() as folder:
    ...     write_plugin(f"{folder}/hmm.npz", HmmScorer.train(Examples.of(zip("aaii", segments), FrontEnd())))
    ...     read_scorer(f"{folder}/hmm.npz").phones
    ('a', 'i')
    """
    group = EXTRACTORS if isinstance(plugin, FeatureExtractor) else SCORERS
    header = json.dumps({"version": VERSION, "group": group, "plugin": plugin.plugin})
    own = {_HEADER: np.array(header), **_describe(plugin.front_end)}
    with new_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in (own | dict(plugin.to_arrays())).items():
            # An entry without a date, so that equal models give equal files.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                npy.write_array(entry, np.asarray(array), allow_pickle=False)


def _describe(front_end: FrontEnd) -> dict[str, NDArray[Any]]:
    last = front_end.stages[-1] if front_end.stages else None
    if isinstance(last, Extract) and isinstance(last.extractor, Beside):
        beside = np.array(front_ends.describe(last.extractor.front_end))
        return {_BESIDE: beside, **_describe(replace(front_end, stages=front_end.stages[:-1]))}
    return {_FRONT_END: np.array(front_ends.describe(front_end))}


def read_plugin(path: PathLike) -> Plugin:
    try:
        arrays = read_arrays(path)
        header = json.loads(str(arrays.pop(_HEADER)))
        if header["version"] > VERSION:
            raise FormatError(path, f"version {header['version']} of a plug-in's file needs a newer xlingual")
        if header["group"] not in (EXTRACTORS, SCORERS):
            raise ValueError(f"unknown group {header['group']!r}")
        front_end = front_ends.parse(str(arrays.pop(_FRONT_END)), path)
        if _BESIDE in arrays:
            front_end = front_end.then(Extract(Beside(front_ends.parse(str(arrays.pop(_BESIDE)), path))))
        return find_plugin(header["group"], header["plugin"]).from_arrays(arrays, front_end)
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise FormatError(path, f"not a whole model of a plug-in ({error})") from None


def read_extractor(path: PathLike) -> FeatureExtractor:
    if not isinstance(plugin := read_plugin(path), FeatureExtractor):
        raise FormatError(path, f"expected a feature extractor, found a {plugin.plugin} model")
    return plugin


def read_scorer(path: PathLike) -> SegmentScorer:
    if not isinstance(plugin := read_plugin(path), SegmentScorer):
        raise FormatError(path, f"expected a segment scorer, found a {plugin.plugin} model")
    return plugin


def read_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    """An `.npz` file. Each size that it declares is checked before any memory is taken for it."""
    try:
        with open_input(note_input(path)) as file, zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise FormatError(path, f"larger than the limit of {MAX_BYTES >> 30} GiB")
            return {entry.filename.removesuffix(".npy"): _array(archive, entry) for entry in archive.infolist()}
    except _DAMAGE as error:
        raise FormatError(path, f"not a NumPy archive ({getattr(error, 'strerror', None) or error})") from None


def _array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(entry) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if math.prod(shape) * dtype.itemsize > entry.file_size:
            raise ValueError(f"{entry.filename} declares more numbers than it holds")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
