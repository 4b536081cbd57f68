"""Files with tiers to other formats, with no recording at hand."""

from pathlib import Path

from xlingual.errors import XlingualError
from xlingual.formats.annotations import segment_table, textgrid
from xlingual.formats.annotations.alignments import AlignmentOutput, files_of
from xlingual.formats.annotations.document import Document
from xlingual.formats.annotations.eaf_writer import write_eaf
from xlingual.formats.annotations.placement import Part, Placed
from xlingual.formats.annotations.registry import FORMATS, read_document
from xlingual.formats.annotations.subtitles import write_subtitles
from xlingual.formats.annotations.voices import voices_of
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import new_folder
from xlingual.formats.kaldi.experiment import SHARD, shards
from xlingual.formats.kaldi.tables import is_specifier


def convert_documents(source: PathLike, output: AlignmentOutput) -> int:
    """The number of files that were converted; 0 if this is a job for `read_alignments`.

    ELAN's files and TextGrids get every tier, subtitles the transcripts, and a table the phones of each speaker.
    """
    path = Path(source)
    if is_specifier(source) or SHARD.fullmatch(path.name) or (path.is_dir() and shards(path)):
        return 0
    is_table = output.kind in segment_table.KINDS
    if not (is_table or FORMATS[output.kind].whole == "recording"):
        return 0
    format, files = files_of(path)
    if format.read_document is None or format.name == output.kind == "textgrid":
        return 0
    AlignmentOutput.of(output)
    if is_table:
        recordings = ((textgrid.stem_of(file), _placed(read_document(file), output.level)) for file in files)
        segment_table.write_segment_table(output.path, recordings, output.level, output.kind)
    elif output.is_folder:
        with new_folder(output.path) as folder:
            for file in files:
                name = file.relative_to(path) if path.is_dir() else Path(file.name)
                _write(folder / name.with_suffix(FORMATS[output.kind].suffixes[0]), read_document(file), output.kind)
    elif len(files) == 1:
        _write(output.path, read_document(files[0]), output.kind)
    else:
        raise output.needs_folder()
    return len(files)


def _placed(document: Document, level: str) -> Placed:
    speakers = textgrid.speakers_of(document, unnamed=level)
    if not any(getattr(alignment, f"{level}s") is not None for alignment in speakers.values()):
        raise XlingualError(f"{document.source} has no tier of {level}s; `align` makes one")
    own = [Part(alignment, speaker) for speaker, alignment in speakers.items() if getattr(alignment, f"{level}s")]
    return Placed(own, document.duration)


def _write(path: PathLike, document: Document, kind: str) -> None:
    if kind == "textgrid":
        textgrid.write_document(path, document)
    elif kind == "eaf":
        write_eaf(path, document)
    else:
        voices = voices_of(document, words=True)
        cues = [(voice.speaker, row) for voice in voices for row in document.by_name[voice.text].filled]
        write_subtitles(path, cues, vtt=kind == "vtt")
