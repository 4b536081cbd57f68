"""Which recording each result of a job comes from, so that an output folder can tell one batch from another."""

import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from xlingual.corpus import Corpus, Utterance
from xlingual.errors import XlingualError
from xlingual.formats.annotations.placement import audio_of
from xlingual.formats.corpus import read_corpus
from xlingual.formats.files.jobs import current_job
from xlingual.formats.files.manifest import Origin
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.features import StoredFeatures
from xlingual.lang.lexicon import Lexicon

_SAMPLE = 1 << 14

logger = logging.getLogger("xlingual")


def origins_of(data: PathLike | Corpus, words: bool) -> dict[str, Origin]:
    """By the name of each recording and of each utterance. `words` says whether the transcripts are words."""
    utterances = data.utterances if isinstance(data, Corpus) else _listed(data, words)
    origin_of = cache(_origin)
    origins = {}
    parts: dict[str, list[str]] = {}
    for utterance in utterances:
        if file := _file_of(utterance):
            origins[utterance.id] = origin_of(file)
            if utterance.recording and utterance.recording != utterance.id:
                parts.setdefault(utterance.recording, []).append(utterance.id)
    return origins | {name: origins[ids[0]]._replace(utterances=tuple(ids)) for name, ids in parts.items()}


def _listed(data: PathLike, words: bool) -> tuple[Utterance, ...]:
    """As the job has read them. If it has yet to, it will tell of their faults then."""
    with current_job() as job:
        if corpus := job.corpora.get(os.fspath(data)):
            return corpus.utterances

    def silent(_: logging.LogRecord) -> bool:
        return False

    logger.addFilter(silent)
    try:
        return read_corpus(data, Lexicon({}) if words else None).utterances
    except XlingualError:
        return ()
    finally:
        logger.removeFilter(silent)


def _file_of(utterance: Utterance) -> str | None:
    signal = audio_of(utterance) or utterance.signal
    return signal.entry.source if isinstance(signal, StoredFeatures) else getattr(signal, "path", None)


def _origin(file: str) -> Origin:
    """The fingerprint is of the size and the middle, since recordings are long and may begin alike."""
    sample = os.fsencode(file)  # of a command, or a file that is missing
    with suppress(OSError, ValueError):
        if Path(file).is_file():
            size = Path(file).stat().st_size
            with Path(file).open("rb") as recording:
                recording.seek(max(size - _SAMPLE, 0) // 2)
                sample = b"%d %s" % (size, recording.read(_SAMPLE))
            file = os.path.realpath(file)
    return Origin(file, hashlib.sha256(sample).hexdigest()[:12])
