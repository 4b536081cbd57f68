"""A table that gives the IPA of phones with private names: a name, its IPA, and any further columns."""

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, read_lines
from xlingual.formats.files.tables import delimiter_of, split_cells


def read_spellings(path: PathLike) -> dict[str, str]:
    """A header or a title does no harm, since no phone has such a name."""
    spellings: dict[str, str] = {}
    for number, line in read_lines(path):
        name, ipa, *_ = [*split_cells(line, delimiter_of([line], lambda cells: cells[0])), ""]
        if name and ipa and not line.startswith("# ") and spellings.setdefault(name, ipa) != ipa:
            raise FormatError(path, f"{name} is spelled both {spellings[name]} and {ipa}", number)
    if not spellings:
        raise FormatError(path, "expected lines of a phone and its IPA, found none")
    return spellings
