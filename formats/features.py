"""Any table of features, by its name."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output, file_name, new_folder, write_lines
from xlingual.formats.htk.kind import USER, Kind
from xlingual.formats.htk.parameters import Parameters, encode_parameters
from xlingual.formats.kaldi.tables import check_table_output, is_specifier, write_table

SCRIPT = "features.scp"


@dataclass(frozen=True)
class FeatureOutput:
    """A Kaldi table, by its specifier or a name in `.ark`; or else a folder of HTK's files with a script."""

    path: PathLike
    compress: bool = False

    @property
    def is_htk(self) -> bool:
        return not (is_specifier(self.path) or os.fspath(self.path).endswith((".ark", ".ark.gz")) or self.path == "-")

    @classmethod
    def of(cls, out: PathLike | FeatureOutput | None) -> FeatureOutput | None:
        """The output that a tool was given, already checked."""
        output = out if out is None or isinstance(out, FeatureOutput) else cls(out)
        if output and output.is_htk:
            check_output(output.path, folder=True)
        elif output:
            check_table_output(output.path)
        return output

    def write(self, features: Iterable[tuple[str, Frames]], kind: Kind = USER, shift: float = 0.01) -> None:
        """Takes the utterances one at a time. Only HTK's files record `kind` and `shift`."""
        if not self.is_htk:
            singles = ((key, frames.astype(np.float32, copy=False)) for key, frames in features)
            write_table(self.path, singles, compress=self.compress)
            return
        final, names = Path(self.path).absolute(), []
        with new_folder(self.path) as folder:
            for key, frames in features:
                names.append(f"{file_name(key)}.htk")
                encoded = encode_parameters(Parameters(frames, kind, shift), compress=self.compress)
                (folder / names[-1]).write_bytes(encoded)
            paths = (str(final / name) for name in names)
            write_lines(folder / SCRIPT, (f'"{path}"' if " " in path else path for path in paths))
