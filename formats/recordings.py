"""A plain folder of recordings, each with its transcript beside it."""

from pathlib import Path

from xlingual.corpus import Utterance
from xlingual.errors import FormatError
from xlingual.formats.audio import SUFFIXES, Recording
from xlingual.formats.reading import read_text


def read_recordings(folder: Path) -> list[Utterance]:
    """A subfolder is a speaker."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    texts = {path.with_suffix(""): path for path in files if path.suffix.lower() in (".txt", ".lab")}
    utterances: dict[str, Utterance] = {}
    for path in files:
        if path.suffix.lower() in SUFFIXES:
            if path.stem in utterances:
                raise FormatError(path, f"another recording is also called {path.stem}")
            text = texts.get(path.with_suffix(""))
            words = tuple(read_text(text).split()) if text else None
            speaker = path.parent.name if path.parent != folder else ""
            utterances[path.stem] = Utterance(path.stem, Recording(str(path)), words, speaker, path.stem)
    return list(utterances.values())
