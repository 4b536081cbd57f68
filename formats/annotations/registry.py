"""The formats of transcripts and alignments, a row each. Readers, writers, `info` and messages all go by this table."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus
from xlingual.formats.annotations import textgrid
from xlingual.formats.annotations.ctm import read_ctm, write_ctm
from xlingual.formats.annotations.document import Document
from xlingual.formats.annotations.eaf import read_eaf
from xlingual.formats.annotations.eaf_writer import write_eaf
from xlingual.formats.annotations.layering import Style, with_alignments
from xlingual.formats.annotations.placement import Annotated, Keyed, Part, Placed, audio_of, by_recording, sides_of
from xlingual.formats.annotations.segment_table import read_segment_table, write_segment_table
from xlingual.formats.annotations.subtitles import cues_of, read_subtitles, write_subtitles
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.labels import label_lines, read_label_file, read_mlf, write_mlf
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.formats.kaldi.experiment_writer import write_kaldi_alignments
from xlingual.formats.kaldi.lang import has_positions
from xlingual.lang.phones import without_position


class Request(NamedTuple):
    """What a writer may need beyond the alignments. `AlignmentOutput` explains each."""

    level: str
    corpus: Corpus | None
    recording_times: bool
    model: PathLike | None
    is_folder: bool


class Format(NamedTuple):
    """A file holds a `whole` corpus, recording or utterance, which `write` gets as Keyed, Placed or an Alignment.

    It is read as alignments, or with all its tiers. People read those that are `for_people`, and want confidences.
    """

    name: str
    suffixes: Sequence[str]
    whole: str
    write: Callable[[PathLike, Any, Request], None]
    read: Callable[[Path], dict[str, Alignment]] | None = None
    read_document: Callable[[PathLike, Path | None], Document] | None = None
    for_people: bool = False


def without_positions(tier: Tier | None) -> Tier | None:
    if tier is None or not has_positions(tier.labels):
        return tier
    return replace(tier, labels=list(map(without_position, tier.labels)))


def _layered(recording: Placed, style: Style) -> Document:
    source = recording.source
    document = read_document(source, recording.audio) if source else Document([], audio=recording.audio)
    document = replace(document, duration=max(document.duration, recording.duration))
    return with_alignments(document, recording.parts, style)


def _write_textgrid(path: PathLike, recording: Placed, request: Request) -> None:
    """Tiers that the user had stay, and what was recognised gets a tier of utterances.

    Transition ids can be made again only from their states, so those always get their tier.
    """
    parts = [(part.speaker, part.alignment) for part in recording.parts]
    if any(alignment.from_ids for _, alignment in parts):
        parts = [(speaker, replace(a, phones=without_positions(a.phones))) for speaker, a in parts]
        textgrid.write_textgrid(path, parts, recording.duration, states=True)
    elif recording.source or any(map(_wants_tier, recording.parts)):
        textgrid.write_document(path, _layered(recording, Style(6, pauses=True, level=request.level)))
    else:
        textgrid.write_textgrid(path, parts, recording.duration, states=request.level == "state")


def _wants_tier(part: Part) -> bool:
    """Whether its text is in no file beside the recording: it is from a spreadsheet, or was recognised just now."""
    if part.utterance is None or audio_of(part.utterance) is None:
        return False
    if part.utterance.words:
        return isinstance(part.utterance, Annotated)
    tiers = (part.alignment.phones, part.alignment.words)
    return any(tier and (tier.scores is not None or tier.confidences is not None) for tier in tiers)


def _write_eaf(path: PathLike, recording: Placed, request: Request) -> None:
    write_eaf(path, _layered(recording, Style(3, pauses=False, level=request.level)))


def _write_subtitles(path: PathLike, recording: Placed, request: Request, vtt: bool) -> None:
    write_subtitles(path, [cue for part in recording.parts for cue in cues_of(part, request.level)], vtt=vtt)


def _write_table(path: PathLike, alignments: Keyed, request: Request, kind: str) -> None:
    write_segment_table(path, by_recording(alignments, request.corpus), request.level, kind)


def _write_ctm(path: PathLike, alignments: Keyed, request: Request) -> None:
    sides = None
    if request.recording_times:
        alignments = ((name, p.alignment) for name, own in by_recording(alignments, request.corpus) for p in own.parts)
        sides = sides_of(request.corpus)
    write_ctm(path, ((key, alignment.tier(request.level)) for key, alignment in alignments), sides)


def _write_kaldi(path: PathLike, alignments: Keyed, request: Request) -> None:
    write_kaldi_alignments(path, request.is_folder, Path(request.model or ""), alignments, request.corpus)


def _read_ctm(path: Path) -> dict[str, Alignment]:
    return {key: Alignment(tier) for key, tier in read_ctm(path).items()}


def _read_text(path: Path) -> dict[str, Alignment]:
    return {key: Alignment(Tier.untimed(labels)) for key, labels in read_transcripts(path).items()}


def _write_text(path: PathLike, alignments: Keyed, request: Request) -> None:
    lines = (" ".join([key, *alignment.tier(request.level).labels]) for key, alignment in alignments)
    write_lines(path, sorted(lines))  # as Kaldi needs its `text`


def _read_lab(path: Path) -> dict[str, Alignment]:
    return {id_of_file(path.stem): read_label_file(path)}


def _write_lab(path: PathLike, alignment: Alignment, request: Request) -> None:
    write_lines(path, label_lines(alignment, request.level))


_ROWS = (
    Format("ctm", [".ctm"], "corpus", _write_ctm, _read_ctm),
    Format("mlf", [".mlf"], "corpus", lambda path, keyed, how: write_mlf(path, keyed, how.level), read_mlf),
    Format("textgrid", [".TextGrid"], "recording", _write_textgrid, None, textgrid.read_document, True),
    Format("eaf", [".eaf"], "recording", _write_eaf, None, read_eaf, True),
    Format("srt", [".srt"], "recording", partial(_write_subtitles, vtt=False), None, read_subtitles),
    Format("vtt", [".vtt"], "recording", partial(_write_subtitles, vtt=True), None, read_subtitles),
    Format("csv", [".csv"], "corpus", partial(_write_table, kind="csv"), read_segment_table, None, True),
    Format("tsv", [".tsv"], "corpus", partial(_write_table, kind="tsv"), read_segment_table, None, True),
    Format("xlsx", [".xlsx"], "corpus", partial(_write_table, kind="xlsx"), read_segment_table, None, True),
    Format(
        "lab",
        [".lab", ".rec"],
        "utterance",
        _write_lab,
        _read_lab,
    ),
    Format("text", [".txt"], "corpus", _write_text, _read_text),
    Format("kaldi", [".ark"], "corpus", _write_kaldi),  # read with their model
)
IN_FOLDERS = [row for row in _ROWS if row.whole != "corpus"]
FORMATS = {row.name: row for row in _ROWS}
_BY_SUFFIX = {suffix.lower(): row for row in _ROWS for suffix in row.suffixes}


def format_of(path: PathLike) -> Format | None:
    """By the name alone."""
    return _BY_SUFFIX.get(Path(os.fspath(path).lower().removesuffix(".gz")).suffix)


def read_document(path: PathLike, audio: Path | None = None) -> Document:
    """All the tiers of a TextGrid, an ELAN file or subtitles, at their times in `audio`."""
    format = format_of(path)
    return (format.read_document if format and format.read_document else textgrid.read_document)(path, audio)


def suffixes(formats: Iterable[Format]) -> str:
    return ", ".join(format.suffixes[0] for format in formats)
