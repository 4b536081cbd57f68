"""Finding the labels of a data file among the patterns of master label files, as HTK's -I does."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from xlingual.alignment import Alignment
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.labels import Entry, read_entries, read_label_file


class LabelSearch:
    def __init__(self, *paths: PathLike):
        self._entries = [entry for path in paths for entry in read_entries(path)]
        self._by_utterance: dict[str | None, list[int]] = {None: []}
        for index, entry in enumerate(self._entries):
            self._by_utterance.setdefault(entry.utterance, []).append(index)

    def find(self, data_file: str) -> Alignment | None:
        """The first match wins; failing that, the stem alone is enough."""
        given = PurePosixPath(data_file.replace("\\", "/"))
        wanted, named = given.parent / f"{given.stem}.lab", self._by_utterance.get(given.stem, [])
        for index in sorted(named + self._by_utterance[None]):
            entry = self._entries[index]
            if _matches(entry.pattern, str(wanted)) and (labels := _labels_of(entry, wanted)):
                return labels
        return self._entries[named[0]].labels if len(named) == 1 else None


def _matches(pattern: str, path: str) -> bool:
    if pattern == f"*/{path.rpartition('/')[2]}":  # the usual case, without compiling a pattern for each file
        return True
    pattern = re.sub(r"\.rec$", ".lab", pattern).replace("[", "[[]")
    return fnmatchcase(path, pattern) or fnmatchcase(f"/{path}", pattern)


def _labels_of(entry: Entry, wanted: PurePosixPath) -> Alignment | None:
    if entry.folder is None:
        return entry.labels
    parts = [part for part in wanted.parts if part not in ("/", "..")]
    places = (entry.folder.joinpath(*parts[-depth:]) for depth in range(1, len(parts) + 1 if entry.deep else 2))
    return next(map(read_label_file, filter(os.path.isfile, places)), None)
