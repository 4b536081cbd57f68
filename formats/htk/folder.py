"""Reading an HTK model from a folder. Its files are told apart by what they hold, not by what they are called."""

import re
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import webencodings

from xlingual.errors import FormatError, some
from xlingual.formats import front_end as front_ends
from xlingual.formats.htk.config import CODING_KEYS, Config, read_config
from xlingual.formats.htk.hmm_list import read_hmm_list
from xlingual.formats.htk.kind import USER, Kind
from xlingual.formats.htk.mmf import build_model, read_definitions, read_transform
from xlingual.formats.reading import PathLike, first_bytes, read_bytes
from xlingual.model import AcousticModel

_MACROS = re.compile(r"\s*(?:~[ohsmuvitwdxjOHSMUVITWDXJ]\s*[\s\"'<:]|#!MMF!#|<(?i:BEGINHMM)>|:\x00)")
_HMM_NAME = re.compile(rb'~[hH]\s*"?([^\s"]{1,99})"?\s*(?:<(?i:BEGINHMM)>|:\x00)')
_BACKUP = re.compile(r"\..*|.*(~|\.bak|\.orig|\.old)")
_NOT_A_LIST = re.compile(r"dict|lex|\.(mlf|tsv|scp|repl|html|json|npz|ctm)$|^(LICEN|COPY|README)", re.IGNORECASE)


def read_htk_model(
    paths: Sequence[PathLike],
    configs: Sequence[PathLike] = (),
    hmm_list: PathLike | None = None,
    transform: PathLike | None = None,
) -> AcousticModel:
    """`paths` is one folder, or MMFs in the order of -H options. Only a folder supplies a config and a list."""
    adaptation = read_transform(transform) if transform else None
    folder = Path(paths[0]) if Path(paths[0]).is_dir() else None
    starts = {path: _start(path) for path in sorted(folder.iterdir()) if _may_matter(path)} if folder else {}
    models = []
    for files in _alternatives(folder, starts) if folder else [list(paths)]:
        definitions = read_definitions(files)
        listed = read_hmm_list(hmm_list) if hmm_list else _find_list(starts, definitions.hmms)
        config = read_config(configs) if configs else _find_config(starts, definitions.kind)
        if configs and config.kind and definitions.kind and config.kind.base != definitions.kind.base:
            raise config["TARGETKIND"].refuse(f"the config makes {config.kind}; the model takes {definitions.kind}")
        models.append((files[-1], build_model(definitions, files[-1], listed, config, adaptation)))
    (first, model), *others = models
    for other, rival in others:
        if not _alike(model, rival):
            raise FormatError(first, f"{Path(other).name} defines the same HMMs differently; name one with -H")
    described = folder and folder / front_ends.FILE_NAME
    if described and described.is_file() and definitions.kind == USER:
        model = replace(model, front_end=front_ends.read_front_end(described))
        if model.front_end.dimension != model.dimension:
            raise FormatError(
                described, f"gives {model.front_end.dimension} numbers; the model takes {model.dimension}"
            )
    return model


def is_mmf(path: Path) -> bool:
    return _MACROS.match(_start(path)) is not None


def _may_matter(path: Path) -> bool:
    return path.is_file() and not _BACKUP.fullmatch(path.name)


def _start(path: Path) -> str:
    """Enough of a file's text to tell what it is."""
    start = first_bytes(path, 1 << 13)
    if start.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            start = zlib.decompressobj(31).decompress(start, 1 << 13)
    return webencodings.decode(start, "utf-8")[0]


def _alternatives(folder: Path, starts: dict[Path, str]) -> list[list[PathLike]]:
    """The files to read in turn; several such lists if more than one file defines the same HMMs."""
    files = [path for path, start in starts.items() if _MACROS.match(start)]
    if not files:
        raise FormatError(folder, "holds no model: expected HTK's definitions or Kaldi's final.mdl")
    names = {path: _hmm_names(path, starts[path], everything=len(files) > 2) for path in files}
    shared = sorted((path for path in files if not names[path]), key=lambda path: "~o" not in starts[path].lower())
    holders = [path for path in files if names[path]]
    holders = [path for path in holders if names[path] != {b"proto"}] or holders
    holders.sort(key=lambda path: ("~o" not in starts[path].lower(), "~h" in starts[path].lower()))
    if len(holders) > 1:
        names = {path: _hmm_names(path, starts[path], everything=True) for path in holders}
    if sum(len(names[path]) for path in holders) == len(set().union(*(names[path] for path in holders))):
        return [[*shared, *holders]]
    return [[*shared, path] for path in [path for path in holders if path.name == "hmmdefs"] or holders]


def _hmm_names(path: Path, start: str, everything: bool) -> set[bytes]:
    names = set(_HMM_NAME.findall(start.encode()))
    if everything or not names:
        names |= set(_HMM_NAME.findall(read_bytes(path)))
    return names or ({path.name.encode()} if re.search("(?i)<BEGINHMM>", start) else set())


def _alike(first: AcousticModel, second: AcousticModel) -> bool:
    """Whether two sets are the same, such as a text file and its binary twin."""
    if set(first.hmms) != set(second.hmms) or first.dimension != second.dimension:
        return False
    means = [m.streams[0].moments()[0][[s for n in first.hmms for s in m.hmms[n].states]] for m in (first, second)]
    return means[0].shape == means[1].shape and np.allclose(means[0], means[1], rtol=1e-4, atol=1e-4)


def _find_list(starts: dict[Path, str], defined: Collection[str]) -> dict[str, str] | None:
    """The longest list that names only HMMs that are defined."""
    lists, broken = [], None
    for path, start in starts.items():
        rows = [line.split() for line in start.splitlines()[:20] if line.strip()]
        known = sum(len(row) < 3 and row[-1].strip('"') in defined for row in rows)
        if 2 * known < max(len(rows), 1) or _NOT_A_LIST.search(path.name):
            continue
        with suppress(FormatError):
            listed = read_hmm_list(path)
            # People list X-SAMPA's backslashes without the escape that HTK would want.
            missing = {name for name in listed.values() if name not in defined and name[:-1] not in defined}
            if not missing:
                lists.append({k: v if v in defined else v[:-1] for k, v in listed.items()})
            elif "list" in path.name.lower():
                broken = FormatError(path, f"names HMMs that are not defined: {some(sorted(missing))}")
    if broken and not lists:
        raise broken
    return max(lists, key=len, default=None)


def _find_config(starts: dict[Path, str], kind: Kind | None) -> Config:
    """All that the folder's configs say of features of this kind. They must not disagree."""
    paths = [path for path, start in starts.items() if re.search(r"(?im)^\s*(\w+\s*:\s*)?TARGETKIND\s*=", start)]
    configs = [read_config([path]) for path in paths if path.suffix not in (".sh", ".md", ".py", ".log", ".pl")]
    configs = [config for config in configs if kind and config.kind and config.kind.base == kind.base]
    merged = Config()
    for config in sorted(configs, key=lambda config: config.kind == kind):
        for key in CODING_KEYS & merged.keys() & config.keys():
            if merged[key].value() != config[key].value():
                raise config[key].refuse(f"{key} differs from that in {merged[key].path}; name one config with -C")
        merged |= config
    return merged
