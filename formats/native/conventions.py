"""`conventions.tsv`: what a person's corrections taught about where boundaries go."""

from pathlib import Path

import numpy as np

from xlingual.aligner.conventions import Conventions
from xlingual.aligner.cues import NAMES
from xlingual.errors import FormatError
from xlingual.formats.files.reading import to_number
from xlingual.formats.files.tables import read_table, write_table

FILE_NAME = "conventions.tsv"
_COLUMNS = ("before", "after", *NAMES)


def write_conventions(folder: Path, conventions: Conventions) -> None:
    if conventions.changes:
        rows = ((*pair, *weights.round(5).tolist()) for pair, weights in conventions.changes.items())
        write_table(folder / FILE_NAME, "conventions", _COLUMNS, rows)


def read_conventions(folder: Path) -> Conventions:
    """The usual ones, if the folder has none."""
    path = folder / FILE_NAME
    if (rows := read_table(path, _COLUMNS) if path.is_file() else []) is None:
        raise FormatError(path, "expected a table of weights, as --corrected leaves it", 1)
    changes = {
        (cells["before"], cells["after"]): np.array([to_number(cells[name], name, path, line) for name in NAMES])
        for line, cells in rows
    }
    return Conventions(changes)
