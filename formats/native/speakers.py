"""`speakers.tsv`: who a model was made from, as digests, so that the folder names nobody."""

from collections.abc import Set
from pathlib import Path

from xlingual.formats.files.tables import read_table, write_table

FILE_NAME = "speakers.tsv"
_COLUMN = "speaker_digest"


def write_speakers(folder: Path, digests: Set[str]) -> None:
    if digests:
        write_table(folder / FILE_NAME, "speakers", [_COLUMN], ([digest] for digest in sorted(digests)))


def read_speakers(folder: Path) -> frozenset[str]:
    path = folder / FILE_NAME
    rows = read_table(path, [_COLUMN]) if path.is_file() else None
    return frozenset(cells[_COLUMN] for _, cells in rows or ())
