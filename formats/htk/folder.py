"""Reading an HTK model from a folder, or from the files that HTK's options would name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.config import Config, read_config
from xlingual.formats.htk.hmm_list import read_hmm_list
from xlingual.formats.htk.kind import USER, Kind
from xlingual.formats.htk.listing import Listing, opening, opens_an_mmf
from xlingual.formats.htk.mmf.reader import build_model, read_definitions, read_transform
from xlingual.formats.native import front_end as front_ends
from xlingual.model import AcousticModel


def is_mmf(path: Path) -> bool:
    return opens_an_mmf(opening(path))


def read_htk_model(
    paths: Sequence[PathLike],
    configs: Sequence[PathLike] = (),
    hmm_list: PathLike | None = None,
    transform: PathLike | None = None,
) -> AcousticModel:
    """`paths` is one folder, or MMFs in the order of -H options. Only a folder supplies a config and a list."""
    listing = Listing(Path(paths[0])) if Path(paths[0]).is_dir() else None
    if listing is None:
        _refuse_lists(paths)
    adaptation = read_transform(transform) if transform else None

    def read(files: Sequence[PathLike]) -> AcousticModel:
        definitions = read_definitions(files)
        listed = read_hmm_list(hmm_list) if hmm_list else listing.hmm_list(definitions.hmms) if listing else None
        config = listing.config(definitions.kind) if listing and not configs else _given(configs, definitions.kind)
        model = build_model(definitions, files[-1], listed, config, adaptation)
        return _with_described_features(model, listing.folder) if listing and definitions.kind == USER else model

    if listing is None:
        return read(paths)
    files, *rivals = listing.model_sets()
    model = read(files)
    if rival := next((rival for rival in rivals if not _alike(model, read(rival))), None):
        raise FormatError(files[-1], f"{rival[-1].name} defines the same HMMs differently; name one with -H")
    return model


def _refuse_lists(paths: Sequence[PathLike]) -> None:
    """HTK's commands end with the list of HMMs, so it is easily taken for the model."""
    for path in map(Path, paths):
        text = opening(path) if path.is_file() else ""
        rows = [fields for line in text.splitlines() if (fields := line.split())]
        if rows and not opens_an_mmf(text) and not re.search(r"[<=\0\ufffd]|~\w ", text) and max(map(len, rows)) < 3:
            raise FormatError(path, "looks like a list of HMMs; give their definitions, or the folder that holds both")


def _given(configs: Sequence[PathLike], kind: Kind | None) -> Config:
    config = read_config(configs)
    if config.kind and kind and config.kind.base != kind.base:
        raise config["TARGETKIND"].refuse(f"the config makes {config.kind}; the model takes {kind}")
    return config


def _with_described_features(model: AcousticModel, folder: Path) -> AcousticModel:
    """Features that HTK cannot compute are USER to it. A folder of ours says what they are."""
    if not (path := folder / front_ends.FILE_NAME).is_file():
        return model
    front_end = front_ends.read_front_end(path)
    if front_end.dimension != model.dimension:
        raise FormatError(path, f"gives {front_end.dimension} numbers; the model takes {model.dimension}")
    return replace(model, front_end=front_end)


def _alike(first: AcousticModel, second: AcousticModel) -> bool:
    """Whether two sets are the same, such as a text file and its binary twin."""
    if set(first.hmms) != set(second.hmms) or first.dimension != second.dimension:
        return False
    means = [m.streams[0].moments()[0][[s for n in first.hmms for s in m.hmms[n].states]] for m in (first, second)]
    return means[0].shape == means[1].shape and np.allclose(means[0], means[1], rtol=1e-4, atol=1e-4)
