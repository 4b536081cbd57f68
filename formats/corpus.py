"""Any corpus, by its path."""

import os
from collections.abc import Sequence
from dataclasses import replace

from xlingual.corpus import Corpus
from xlingual.corpus.utterances import Signal
from xlingual.errors import FormatError
from xlingual.formats.annotations import sheets
from xlingual.formats.annotations.registry import IN_FOLDERS, format_of
from xlingual.formats.audio.recording import SUFFIXES, Recording
from xlingual.formats.audio.survey import survey
from xlingual.formats.files.jobs import note_corpus
from xlingual.formats.files.reading import PathLike, note_input, rereading
from xlingual.formats.htk.script import read_script
from xlingual.formats.kaldi.data import is_data_folder, read_data_folder
from xlingual.formats.lexicon import read_lexicon
from xlingual.formats.recordings import read_recordings
from xlingual.formats.tracks.reading import read_mview_corpus
from xlingual.lang.lexicon import Lexicon


@rereading()
def read_corpus(
    data: PathLike,
    lexicon: PathLike | Lexicon | None = None,
    *,
    labels: Sequence[PathLike] = (),
    text: str = "text",
    tiers: Sequence[str] = (),
) -> Corpus:
    """`data` is a Kaldi data folder, a folder of recordings, a spreadsheet of transcripts, or an HTK script with
    `labels` as its MLFs.

    `text` names the file of transcripts in a Kaldi folder, and `tiers` their tiers in TextGrids and ELAN's files.

    >>> corpus = read_corpus("demo/russian/dev", "demo/russian/lexicon.txt")
    >>> len(corpus), corpus.utterances[0].id
    (8, 'ru_0268')
    """
    path, missing = note_input(data), dict[str, str]()
    if lexicon is not None and not isinstance(lexicon, Lexicon):
        lexicon = read_lexicon(lexicon)
    if path.suffix.lower() in SUFFIXES and path.is_file():
        raise FormatError(path, "this is one recording; give the folder that holds it and its transcript")
    if labels and (path.is_dir() or path.suffix.lower() in sheets.SUFFIXES):
        raise FormatError(path, "this has its own transcripts; -I goes with a script of files, given by -S")
    if path.suffix.lower() in sheets.SUFFIXES and path.is_file():
        utterances, missing = read_recordings(path.parent, lexicon=lexicon, sheet=path)
    elif format_of(path) in IN_FOLDERS and path.is_file():
        raise FormatError(path, "this is one transcript; give the folder that holds it")
    elif not path.is_dir():
        utterances = read_script(path, labels, words=lexicon is not None)
    elif is_data_folder(path):
        if tiers:
            raise FormatError(path, "a Kaldi data folder has no tiers; --tier is for TextGrids and ELAN's files")
        utterances, missing = read_data_folder(path, text)
    elif articulography := read_mview_corpus(path):
        utterances = list(articulography.utterances)
    else:
        utterances, missing = read_recordings(path, lexicon=lexicon, tiers=tiers)
    if not utterances:
        raise FormatError(path, "found no speech: expected wav.scp, feats.scp, recordings, or a script of files")
    survey(utterances)
    corpus = Corpus(tuple(utterances), lexicon, place=os.path.realpath(data))
    for key, reason in missing.items():
        corpus.skip(key, reason)
    note_corpus(data, corpus)
    return corpus


def excerpt(signal: Signal, start: float, end: float | None) -> Signal | None:
    """A part of a recording, in seconds from its start. Stored features and the output of a command stay whole."""
    if not isinstance(signal, Recording) or signal.command:
        return None
    end = signal.end if end is None else signal.start + end
    return replace(signal, start=signal.start + start, end=end, part_of=signal.part_of or signal)
