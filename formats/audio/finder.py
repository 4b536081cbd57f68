"""Finding the recording that another file names, though it has been moved or converted since."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from xlingual.formats.audio.recording import SUFFIXES
from xlingual.lang.phones import canonical


class Finder:
    def __init__(self, sounds: Iterable[Path]):
        self._by_stem: dict[str, list[Path]] = {}
        for path in sounds:
            self._by_stem.setdefault(canonical(path.stem).casefold(), []).append(path)

    def find(self, names: Sequence[str], folder: Path) -> Path | None:
        """By a path from `folder`; or else by the end of the path, whatever the case and the kind of audio."""
        paths = [PurePath(name.replace("\\", "/")) for name in names]
        for path in paths:
            is_local = not str(path).startswith("//")  # Windows would ask another host
            if is_local and path.suffix.lower() in SUFFIXES and os.path.isfile(folder / path):  # noqa: PTH113
                return folder / path
        for path in paths:
            stem = canonical(path.stem if path.suffix.lower() in SUFFIXES else path.name).casefold()
            alike = self._by_stem.get(stem, [])
            alike = alike if len(alike) < 2 else [other for other in alike if other.parent.name == path.parent.name]
            if len(alike) == 1:
                return alike[0]
        return None
