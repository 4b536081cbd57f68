"""Any alignments or transcripts, by their path."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.ctm import read_ctm, write_ctm
from xlingual.formats.htk.labels import (
    HEADER,
    label_lines,
    read_label_file,
    read_mlf,
    with_states_read,
    write_mlf,
)
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.formats.reading import PathLike, note_input, read_lines
from xlingual.formats.writing import check_output, file_name, new_folder, write_lines
from xlingual.phones import is_speech, split_context, without_position

FORMATS = ("ctm", "mlf", "lab", "text")
_LABEL_SUFFIXES = (".lab", ".rec")
_FOLDERS = ("lab",)


def _suffix(path: PathLike) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def read_alignments(path: PathLike) -> dict[str, Alignment]:
    """An MLF, a CTM, label files, or lines of `id label label ...`. Labels of one level are taken for phones."""
    path = note_input(path)
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.suffix.lower() in _LABEL_SUFFIXES)
        if not files:
            raise FormatError(path, "holds no alignments")
        return {file.stem: read_label_file(file) for file in files}
    if _suffix(path) in _LABEL_SUFFIXES:
        return {path.stem: read_label_file(path)}
    kind = _suffix(path)[1:] if _suffix(path) in (".mlf", ".ctm") else _recognise(path)
    if kind == "mlf":
        return read_mlf(path)
    if kind == "ctm":
        return {key: with_states_read(tier) for key, tier in read_ctm(path).items()}
    return {key: Alignment(Tier.untimed(labels)) for key, labels in read_transcripts(path).items()}


def _recognise(path: Path) -> str:
    line = next((line for _, line in read_lines(path) if not line.startswith(";;")), "")
    times = line.split()[2:4]
    timed = len(times) == 2 and all(time.replace(".", "", 1).isdigit() for time in times) and "." in times[1]
    return "mlf" if line == HEADER else "ctm" if timed else "text"


def plain_phones(alignments: Mapping[str, Alignment]) -> dict[str, Alignment]:
    """Phones without the contexts of HTK (`a-b+c`) or the word positions of Kaldi (`b_I`), where a file has them."""
    labels = {label for alignment in alignments.values() if alignment.phones for label in alignment.phones.labels}
    speech = list(filter(is_speech, labels))
    if any(None not in split_context(label) for label in labels):
        plain = {label: split_context(label)[1] for label in labels}
    elif 2 * sum(without_position(label) != label for label in speech) > len(speech):
        plain = {label: without_position(label) for label in labels}
    else:
        return dict(alignments)

    def renamed(tier: Tier | None) -> Tier | None:
        return tier and replace(tier, labels=[plain.get(label, label) for label in tier.labels])

    return {key: replace(a, phones=renamed(a.phones), states=renamed(a.states)) for key, a in alignments.items()}


@dataclass(frozen=True)
class AlignmentOutput:
    """Where and how to write alignments. Without a `format`, the name decides; `-` is a CTM on standard output."""

    path: PathLike
    format: str | None = None
    level: str = "phone"

    @property
    def kind(self) -> str:
        by_name = {".ctm": "ctm", ".mlf": "mlf", ".txt": "text", "": "lab"}
        kind = self.format or ("ctm" if os.fspath(self.path) == "-" else by_name.get(Path(self.path).suffix.lower()))
        if kind not in FORMATS:
            raise XlingualError(f"cannot tell what to write to {self.path}; give --format, one of {', '.join(FORMATS)}")
        return kind

    @classmethod
    def of(cls, out: "PathLike | AlignmentOutput | None") -> "AlignmentOutput | None":
        """The output that a tool was given, already checked."""
        output = out if out is None or isinstance(out, AlignmentOutput) else cls(out)
        if output:
            check_output(output.path, folder=output.kind in _FOLDERS)
        return output

    def write(self, alignments: Iterable[tuple[str, Alignment]], corpus: Corpus | None = None) -> None:
        """Takes the alignments one at a time. `corpus` says where each utterance lies in its recording."""
        kind, level = self.kind, self.level
        if kind == "mlf":
            write_mlf(self.path, alignments, level)
        elif kind == "ctm":
            write_ctm(self.path, ((key, alignment.tier(level)) for key, alignment in alignments))
        elif kind == "text":
            write_lines(self.path, (" ".join([key, *alignment.tier(level).labels]) for key, alignment in alignments))
        else:
            with new_folder(self.path) as folder:
                for key, alignment in alignments:
                    write_lines(folder / f"{file_name(key)}.lab", label_lines(alignment, level))


def write_alignments(
    path: PathLike, alignments: Mapping[str, Alignment], *, format: str | None = None, level: str = "phone"
) -> None:
    AlignmentOutput(path, format, level).write(alignments.items())
