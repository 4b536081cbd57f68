"""Any alignments or transcripts, by their path."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.annotations.ctm import read_ctm, write_ctm
from xlingual.formats.annotations.placement import by_recording, sides_of
from xlingual.formats.annotations.textgrid import SUFFIX, read_textgrid, write_textgrid
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike, note_input, read_lines, rereading
from xlingual.formats.files.writing import check_output, file_name, new_folder, write_lines
from xlingual.formats.htk.labels import (
    HEADER,
    label_lines,
    read_label_file,
    read_mlf,
    with_states_read,
    write_mlf,
)
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.formats.kaldi.experiment import SHARD, Durations, is_experiment, read_kaldi_alignments, shards
from xlingual.formats.kaldi.experiment_writer import write_kaldi_alignments
from xlingual.formats.kaldi.lang import has_positions, plain_names, read_symbols
from xlingual.formats.kaldi.tables import Specifier, check_table_output, is_specifier
from xlingual.lang.phones import is_speech, split_context, without_position

FORMATS = ("ctm", "mlf", "textgrid", "lab", "text", "kaldi")
_BY_NAME = {".ctm": "ctm", ".mlf": "mlf", ".textgrid": "textgrid", ".txt": "text"}
_LABEL_SUFFIXES = (".lab", ".rec")
NEEDS_SYMBOLS = "its labels are integers; put Kaldi's phones.txt beside it, or name that in `convert --symbols`"
_ID = re.compile(r"[1-9][0-9]{0,8}")
_SHORTEST_WORDS = 0.13  # mean seconds. Phones last about 0.08, and words about 0.3
_ENOUGH_LABELS = 20

logger = logging.getLogger("xlingual")


def _suffix(path: PathLike) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


@rereading()
def read_alignments(
    path: PathLike,
    *,
    model: PathLike | None = None,
    symbols: PathLike | None = None,
    tier: str | None = None,
    positions: bool = False,
    words: bool = False,
    durations: Durations | None = None,
) -> dict[str, Alignment]:
    """Kaldi's alignments, an MLF, a CTM, TextGrids, label files, or lines of `id label label ...`.

    Labels of one level are taken for phones, unless `words`. `model` gives the meaning of transition ids that do
    not lie beside their own, and `durations` checks their times. `symbols` gives the meaning of a CTM's integer
    labels, and `tier` names the tier to take from TextGrids. Phones that a file gives by id lose their word
    positions, unless `positions`.
    """
    if is_specifier(path) or _suffix(path) == ".ark" or SHARD.fullmatch(Path(path).name):
        beside = Path(Specifier.parse(path).target).parent
        return dict(read_kaldi_alignments([path], Path(model or beside), positions, durations))
    path = note_input(path)
    if path.is_dir() and (tables := shards(path)):
        return dict(read_kaldi_alignments(tables, Path(model or path), positions, durations))
    kind, files = _files(path)
    found: dict[str, Alignment] = {}
    for file in files:
        if kind == "textgrid":
            own = read_textgrid(file, tier, "word" if words else "phone")
        else:
            own = _read_labels(file, kind, symbols, positions)
        if not found.keys().isdisjoint(own):
            raise FormatError(file, f"another file is also called {file.stem}")
        found |= own
    if kind == "textgrid":
        return found if positions else {key: _with_plain_states(alignment) for key, alignment in found.items()}
    return _as_words(found, path) if words else found


def _files(path: Path) -> tuple[str, list[Path]]:
    """The format of a file or of a folder's files, and those files."""
    if not path.is_dir():
        if _suffix(path) in _LABEL_SUFFIXES:
            return "lab", [path]
        return _suffix(path)[1:] if _suffix(path) in (".mlf", ".ctm", ".textgrid") else _recognise(path), [path]
    files = sorted(file for file in path.rglob("*") if not file.name.startswith("."))
    if grids := [file for file in files if _suffix(file) == ".textgrid"]:
        return "textgrid", grids
    # HVite's results win over the transcripts beside them.
    labels = {file.with_suffix(""): file for file in files if file.suffix.lower() in _LABEL_SUFFIXES}
    if not labels:
        raise FormatError(path, "holds no alignments: expected ali.1.gz, TextGrids or label files")
    return "lab", list(labels.values())


def _read_labels(path: Path, kind: str, symbols: PathLike | None, positions: bool) -> dict[str, Alignment]:
    if kind == "lab":
        return {id_of_file(path.stem): read_label_file(path)}
    if kind == "mlf":
        return read_mlf(path)
    if kind == "ctm":
        return {key: with_states_read(own) for key, own in _named(read_ctm(path), path, symbols, positions).items()}
    return {key: Alignment(Tier.untimed(labels)) for key, labels in read_transcripts(path).items()}


def _as_words(alignments: dict[str, Alignment], path: Path) -> dict[str, Alignment]:
    """A file of one level does not say what it holds. The user's word is taken, unless the labels belie it."""
    lone = {key: a.tier("phone") for key, a in alignments.items() if a.words is None and a.states is None}
    rows = (row for tier in lone.values() for row in zip(tier.labels, tier.ends - tier.starts, strict=True))
    spoken = [(label, seconds) for label, seconds in islice(rows, 100 * _ENOUGH_LABELS) if is_speech(label)]
    brief = len(spoken) >= _ENOUGH_LABELS and np.mean([seconds for _, seconds in spoken]) < _SHORTEST_WORDS
    if brief or has_positions(label for label, _ in spoken):
        raise FormatError(path, "holds phones and no words, to judge by its labels; leave out --level word")
    return alignments | {key: Alignment(words=tier) for key, tier in lone.items()}


def _without_positions(tier: Tier | None) -> Tier | None:
    if tier is None or not has_positions(tier.labels):
        return tier
    return replace(tier, labels=list(map(without_position, tier.labels)))


def _with_plain_states(alignment: Alignment) -> Alignment:
    """In TextGrids of transition ids, only the states keep the word positions."""
    if alignment.phones and has_positions(alignment.phones.labels):
        return alignment
    return replace(alignment, states=_without_positions(alignment.states))


def are_ids(tiers: Iterable[Tier | None]) -> bool:
    """Whether all labels are integers, as in the CTMs of Kaldi's programs."""
    filled = [tier for tier in tiers if tier]
    return bool(filled) and all(tier.timed and all(map(_ID.fullmatch, tier.labels)) for tier in filled)


def _named(tiers: dict[str, Tier], path: Path, table: PathLike | None, positions: bool) -> dict[str, Tier]:
    if not are_ids(tiers.values()):
        return tiers
    if table is None:
        near = (folder / "phones.txt" for folder in path.absolute().parents[:2])
        if (table := next((file for file in near if file.is_file()), None)) is None:
            logger.warning("%s: %s", path, NEEDS_SYMBOLS)
            return tiers
        logger.info("the integer labels of %s are read through %s", path, table)
    symbols = read_symbols(table)
    names = {str(id_): name for id_, name in (symbols if positions else plain_names(symbols)).items()}
    if missing := {label for tier in tiers.values() for label in tier.labels} - names.keys():
        raise FormatError(path, f"{table} has no symbols for the labels {some(sorted(missing))}")
    return {key: replace(tier, labels=[names[label] for label in tier.labels]) for key, tier in tiers.items()}


def _recognise(path: Path) -> str:
    line = next((line for _, line in read_lines(path) if not line.startswith(";;")), "")
    if "ooTextFile" in line:
        return "textgrid"
    times = line.split()[2:4]
    timed = len(times) == 2 and all(time.replace(".", "", 1).isdigit() for time in times) and "." in times[1]
    return "mlf" if line == HEADER else "ctm" if timed else "text"


def plain_phones(alignments: Mapping[str, Alignment]) -> dict[str, Alignment]:
    """Phones without the contexts of HTK (`a-b+c`) or the word positions of Kaldi (`b_I`), where a file has them."""
    labels = {label for alignment in alignments.values() if alignment.phones for label in alignment.phones.labels}
    if any(None not in split_context(label) for label in labels):
        plain = {label: split_context(label)[1] for label in labels}
    elif has_positions(labels):
        plain = {label: without_position(label) for label in labels}
    else:
        return dict(alignments)

    def renamed(tier: Tier | None) -> Tier | None:
        return tier and replace(tier, labels=[plain.get(label, label) for label in tier.labels])

    return {key: replace(a, phones=renamed(a.phones), states=renamed(a.states)) for key, a in alignments.items()}


def format_by_name(path: PathLike) -> str | None:
    """The format that an output's name calls for. A plain folder could hold many things, so it gives None."""
    if is_specifier(path) or _suffix(path) == ".ark":
        return "kaldi"
    return "ctm" if os.fspath(path) == "-" else _BY_NAME.get(Path(path).suffix.lower())


@dataclass(frozen=True)
class AlignmentOutput:
    """Where and how to write alignments. Without a `format` the name decides, and a folder gets TextGrids.

    `model` is the Kaldi system whose transition ids the format `kaldi` writes. With `recording_times`, a CTM
    counts from the start of each recording, as TextGrids always do.
    """

    path: PathLike
    format: str | None = None
    level: str = "phone"
    model: PathLike | None = None
    recording_times: bool = False

    @property
    def kind(self) -> str:
        plain = not Path(self.path).suffix or Path(self.path).is_dir()
        kind = self.format or format_by_name(self.path) or ("textgrid" if plain else None)
        if kind not in FORMATS:
            raise XlingualError(f"cannot tell what to write to {self.path}; give --format, one of {', '.join(FORMATS)}")
        return kind

    @property
    def is_folder(self) -> bool:
        return self.kind == "lab" or (self.kind in ("textgrid", "kaldi") and format_by_name(self.path) != self.kind)

    @classmethod
    def of(cls, out: "PathLike | AlignmentOutput | None") -> "AlignmentOutput | None":
        """The output that a tool was given, already checked."""
        output = out if out is None or isinstance(out, AlignmentOutput) else cls(out)
        if output and output.kind == "kaldi" and not (output.model and is_experiment(Path(output.model))):
            raise XlingualError("Kaldi's alignments are transition ids; give the Kaldi system for them as --model")
        if output and output.kind == "kaldi" and output.level == "word":
            raise XlingualError("Kaldi's alignments hold no words; leave out --level word, or write a CTM")
        if output and output.kind == "kaldi" and not output.is_folder:
            check_table_output(output.path)
        elif output:
            check_output(output.path, folder=output.is_folder)
        return output

    def write(self, alignments: Iterable[tuple[str, Alignment]], corpus: Corpus | None = None) -> None:
        """Takes the alignments one at a time. `corpus` says where each utterance lies in its recording."""
        self.of(self)
        kind, level = self.kind, self.level
        alignments = self._with_level(alignments)
        if kind == "mlf":
            write_mlf(self.path, alignments, level)
        elif kind == "ctm":
            if self.recording_times:
                alignments = ((name, a) for name, parts, _ in by_recording(alignments, corpus) for _, a in parts)
            sides = sides_of(corpus) if self.recording_times else None
            write_ctm(self.path, ((key, alignment.tier(level)) for key, alignment in alignments), sides)
        elif kind == "text":
            lines = (" ".join([key, *alignment.tier(level).labels]) for key, alignment in alignments)
            write_lines(self.path, sorted(lines))  # as Kaldi needs its `text`
        elif kind == "textgrid":
            self._write_textgrids(alignments, corpus)
        elif kind == "kaldi":
            write_kaldi_alignments(self.path, self.is_folder, Path(self.model or ""), alignments, corpus)
        else:
            with new_folder(self.path) as folder:
                for key, alignment in alignments:
                    write_lines(folder / f"{file_name(key)}.lab", label_lines(alignment, level))

    def _with_level(self, alignments: Iterable[tuple[str, Alignment]]) -> Iterator[tuple[str, Alignment]]:
        for key, alignment in alignments:
            if self.level == "word" and alignment.words is None:
                advice = "`align` with a lexicon finds them; leave out --level word for phones"
                raise XlingualError(f"the alignment of {key} has no words: {advice}")
            if self.level == "state" and alignment.states is None:
                raise XlingualError(f"the alignment of {key} has no states; leave out --level state")
            yield key, alignment

    def _write_textgrid(self, path: PathLike, parts: Sequence[tuple[str, Alignment]], duration: float) -> None:
        """Transition ids can be made again only from their states, so those always get their tier."""
        from_ids = any(alignment.from_ids for _, alignment in parts)
        if from_ids:
            parts = [(speaker, replace(a, phones=_without_positions(a.phones))) for speaker, a in parts]
        write_textgrid(path, parts, duration, states=from_ids or self.level == "state")

    def _write_textgrids(self, alignments: Iterable[tuple[str, Alignment]], corpus: Corpus | None) -> None:
        recordings = by_recording(alignments, corpus)
        if self.is_folder:
            with new_folder(self.path) as folder:
                for name, parts, duration in recordings:
                    self._write_textgrid(folder / f"{file_name(name)}{SUFFIX}", parts, duration)
        elif len(first := list(islice(recordings, 2))) == 1:
            self._write_textgrid(self.path, *first[0][1:])
        else:
            raise XlingualError(f"a TextGrid holds exactly one recording; give a folder in place of {self.path}")


def write_alignments(
    path: PathLike, alignments: Mapping[str, Alignment], *, format: str | None = None, level: str = "phone"
) -> None:
    AlignmentOutput(path, format, level).write(alignments.items())
