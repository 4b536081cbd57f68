"""A folder of recordings with the TextGrids that a person has corrected."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from xlingual.alignment import Tier
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import FormatError
from xlingual.formats.annotations.alignments import read_alignments
from xlingual.formats.audio.recording import SUFFIXES, Recording
from xlingual.formats.files.reading import PathLike, note_input
from xlingual.lang.phones import is_speech

# In seconds.
_PIECE = 8.0
_PAUSE = 0.15
_LONG_PAUSE = 1.0
_MARGIN = 0.4


def read_corrected(folder: PathLike) -> tuple[Corpus, dict[str, Tier]]:
    """Short utterances whose transcripts are phones, and where the person put those phones in each."""
    if not note_input(folder).is_dir():
        raise FormatError(folder, "expected a folder of recordings with their corrected TextGrids")
    files = sorted(path for path in Path(folder).rglob("*") if not path.name.startswith("."))
    sounds = {path.with_suffix(""): path for path in files if path.suffix.lower() in SUFFIXES}
    utterances, tiers = [], {}
    for grid in (path for path in files if path.suffix.lower() in (".textgrid", ".eaf")):
        if (sound := sounds.get(grid.with_suffix(""))) is None:
            raise FormatError(grid, "its recording is not beside it")
        for name, alignment in read_alignments(grid).items():
            for start, end, phones in _pieces(alignment.phones) if alignment.phones else ():
                key = f"{grid.parent.relative_to(folder) / name}@{start:.2f}"
                utterances.append(Utterance(key, Recording(str(note_input(sound)), start, end), tuple(phones.labels)))
                tiers[key] = phones.shifted(-start)
    if not utterances:
        raise FormatError(folder, "found no TextGrid with a tier of phones")
    return Corpus(tuple(utterances)), tiers


def _pieces(tier: Tier) -> Iterator[tuple[float, float, Tier]]:
    """Runs of speech, with some of the pauses around them. A run ends at a long pause, or at any once it is long."""
    spoken = tier.select(np.flatnonzero(list(map(is_speech, tier.labels))))
    gaps = np.concatenate([2 * spoken.starts[:1], spoken.starts[1:] - spoken.ends[:-1], [np.inf]])
    cuts = [0]
    for row in range(1, len(spoken) + 1):
        is_long = spoken.ends[row - 1] - spoken.starts[cuts[-1]] > _PIECE
        if gaps[row] > (_PAUSE if is_long else _LONG_PAUSE):
            cuts.append(row)
    for first, end in pairwise(cuts):
        start = spoken.starts[first] - min(gaps[first] / 2, _MARGIN)
        stop = spoken.ends[end - 1] + min(gaps[end] / 2, _MARGIN)
        yield float(start), float(stop), spoken.select(np.arange(first, end))
