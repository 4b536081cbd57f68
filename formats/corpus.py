"""Any corpus, by its path."""

from collections.abc import Sequence

from xlingual.corpus import Corpus
from xlingual.errors import FormatError
from xlingual.formats.htk.script import read_script
from xlingual.formats.kaldi.data import is_data_folder, read_data_folder
from xlingual.formats.lexicon import read_lexicon
from xlingual.formats.reading import PathLike, note_input
from xlingual.formats.recordings import read_recordings
from xlingual.lexicon import Lexicon


def read_corpus(
    data: PathLike,
    lexicon: PathLike | Lexicon | None = None,
    *,
    labels: Sequence[PathLike] = (),
    text: str = "text",
) -> Corpus:
    """`data` is a Kaldi data folder, a folder of recordings, or an HTK script with `labels` as its MLFs.

    `text` names the file of transcripts in a Kaldi folder.
    """
    path, missing = note_input(data), dict[str, str]()
    if lexicon is not None and not isinstance(lexicon, Lexicon):
        lexicon = read_lexicon(lexicon)
    if not path.is_dir():
        utterances = read_script(path, labels, words=lexicon is not None)
    elif is_data_folder(path):
        utterances, missing = read_data_folder(path, text)
    else:
        utterances = read_recordings(path)
    if not utterances:
        raise FormatError(path, "found no speech: expected wav.scp, feats.scp, recordings, or a script of files")
    corpus = Corpus(tuple(utterances), lexicon)
    for key, reason in missing.items():
        corpus.skip(key, reason)
    return corpus
