"""Lists of HMMs: `logical [physical]` on each line."""

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, read_lines
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.names import quoted, split_names
from xlingual.model import AcousticModel


def read_hmm_list(path: PathLike) -> dict[str, str]:
    """The physical name behind each logical one."""
    listed = {}
    for number, line in read_lines(path):
        plain = "\\" not in line and '"' not in line and "'" not in line
        names = line.split() if plain else [name for name, _ in split_names(line, path, number)]
        if not 0 < len(names) < 3:
            raise FormatError(path, f"expected one or two names, found {line[:60]!r}", number)
        listed[names[0]] = names[-1]
    if not listed:
        raise FormatError(path, "the list of HMMs is empty")
    return listed


def write_hmm_list(path: PathLike, model: AcousticModel) -> None:
    physical = {name: quoted(name) for name in model.hmms}
    tied = (f"{quoted(logical)} {physical[name]}" for logical, name in model.aliases.items())
    write_lines(path, ["\n".join([*physical.values(), *tied])])
