"""The speakers' fMLLR transforms, as Kaldi's table of matrices or as a folder of HTK's CMLLR files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output, file_name, new_folder
from xlingual.formats.htk.mmf.writer import write_transform
from xlingual.formats.htk.transforms import Adaptation, Linear
from xlingual.formats.kaldi.tables import check_table_output, is_specifier, write_table
from xlingual.frontend import Transform

CMLLR_SUFFIX = ".cmllr"
_EVERY_GAUSSIAN = "*.state[2-100].mix[1-10000]"


def _is_table(path: PathLike) -> bool:
    return is_specifier(path) or Path(path).suffix == ".ark"


def check_transforms_output(path: PathLike, adapting: bool) -> None:
    if not adapting:
        raise XlingualError("--transforms-out does not go with --no-adapt")
    if _is_table(path):
        check_table_output(path)
    else:
        check_output(path, folder=True)


def write_transforms(path: PathLike, transforms: Mapping[str, Transform]) -> None:
    if _is_table(path):
        write_kaldi_transforms(path, transforms)
    else:
        with new_folder(path) as folder:
            write_htk_transforms(folder, transforms)


def write_kaldi_transforms(path: PathLike, transforms: Mapping[str, Transform]) -> None:
    write_table(path, ((speaker, transforms[speaker].matrix.astype(np.float32)) for speaker in sorted(transforms)))


def write_htk_transforms(folder: Path, transforms: Mapping[str, Transform]) -> None:
    for speaker, transform in transforms.items():
        linear = Linear(transform.matrix[:, :-1], transform.matrix[:, -1])
        adaptation = Adaptation("CMLLR", [_EVERY_GAUSSIAN], [linear], [1])
        write_transform(folder / f"{file_name(speaker)}{CMLLR_SUFFIX}", adaptation)
