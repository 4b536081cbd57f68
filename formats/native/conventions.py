"""`conventions.tsv`: what a person's corrections taught about where boundaries go."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from xlingual.aligner.cues import NAMES
from xlingual.base.arrays import Floats
from xlingual.errors import FormatError
from xlingual.formats.files.reading import to_number
from xlingual.formats.files.tables import read_table, write_table

FILE_NAME = "conventions.tsv"
_CUES = [name.replace(" ", "_") for name in NAMES]
_COLUMNS = ("before", "after", *_CUES)


def write_conventions(folder: Path, changes: Mapping[tuple[str, str], Floats]) -> None:
    if changes:
        rows = ((*pair, *weights.round(5).tolist()) for pair, weights in changes.items())
        write_table(folder / FILE_NAME, "conventions", _COLUMNS, rows)


def read_conventions(folder: Path) -> dict[tuple[str, str], Floats]:
    """The changes to the weights of the cues. Most folders have none."""
    path = folder / FILE_NAME
    if (rows := read_table(path, _COLUMNS) if path.is_file() else []) is None:
        raise FormatError(path, "expected a table of weights, as --corrected leaves it", 1)
    return {
        (cells["before"], cells["after"]): np.array([to_number(cells[name], name, path, line) for name in _CUES])
        for line, cells in rows
    }
