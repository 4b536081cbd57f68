"""Any alignments or transcripts, by their path."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.annotations.placement import Keyed, by_recording
from xlingual.formats.annotations.registry import FORMATS as FORMATS
from xlingual.formats.annotations.registry import (
    IN_FOLDERS,
    Format,
    Request,
    format_of,
    read_document,
    suffixes,
    without_positions,
)
from xlingual.formats.annotations.textgrid import alignments_of
from xlingual.formats.files.reading import PathLike, note_input, read_lines, rereading
from xlingual.formats.files.writing import check_output, file_name, new_folder
from xlingual.formats.htk.labels import (
    HEADER,
    with_states_read,
)
from xlingual.formats.kaldi.experiment import SHARD, Durations, is_experiment, read_kaldi_alignments, shards
from xlingual.formats.kaldi.lang import has_positions, plain_names, read_symbols
from xlingual.formats.kaldi.tables import Specifier, check_table_output, is_specifier
from xlingual.lang.phones import is_speech, split_context, without_position

NEEDS_SYMBOLS = "its labels are integers; put Kaldi's phones.txt beside it, or name that in `convert --symbols`"
_ID = re.compile(r"[1-9][0-9]{0,8}")
_SHORTEST_WORDS = 0.13  # mean seconds. Phones last about 0.08, and words about 0.3
_ENOUGH_LABELS = 20

logger = logging.getLogger("xlingual")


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
    """Kaldi's alignments, an MLF, a CTM, TextGrids, ELAN's files, label files, or lines of `id label label ...`.

    Labels of one level are taken for phones, unless `words`. `model` gives the meaning of transition ids that do
    not lie beside their own, and `durations` checks their times. `symbols` gives the meaning of a CTM's integer
    labels, and `tier` names the tier to take from TextGrids. Phones that a file gives by id lose their word
    positions, unless `positions`.

    >>> _ = Path("a.ctm").write_text("u1 1 0.0 0.5 d\\nu1 1 0.5 0.25 a\\n")
    >>> phones = read_alignments("a.ctm")["u1"].phones
    >>> phones.labels, phones.ends  # (phones,), in seconds
    (['d', 'a'], array([0.5 , 0.75]))
    """
    if format_by_name(path) == "kaldi" or SHARD.fullmatch(Path(path).name):
        beside = Path(Specifier.parse(path).target).parent
        return dict(read_kaldi_alignments([path], Path(model or beside), positions, durations))
    path = note_input(path)
    if path.is_dir() and (tables := shards(path)):
        return dict(read_kaldi_alignments(tables, Path(model or path), positions, durations))
    format, files = files_of(path)
    found: dict[str, Alignment] = {}
    for file in files:
        unnamed = "word" if words else "phone"
        own = format.read(file) if format.read else alignments_of(read_document(file), tier, unnamed)
        if format.name == "ctm":
            named = _named({key: a.tier("phone") for key, a in own.items()}, file, symbols, positions)
            own = {key: with_states_read(labels) for key, labels in named.items()}
        if not found.keys().isdisjoint(own):
            raise FormatError(file, f"another file is also called {file.stem}")
        found |= own
    if format.read_document:
        return found if positions else {key: _with_plain_states(alignment) for key, alignment in found.items()}
    return _as_words(found, path) if words else found


def files_of(path: Path) -> tuple[Format, list[Path]]:
    """The format of a file or of a folder's files, and those files."""
    if not path.is_dir():
        format = format_of(path)
        return format if format and format.name not in ("text", "tsv") else FORMATS[_recognise(path)], [path]
    files = sorted(file for file in path.rglob("*") if not file.name.startswith("."))
    for format in IN_FOLDERS:
        # HVite's results win over the transcripts beside them.
        if own := {file.with_suffix(""): file for file in files if format_of(file) is format}:
            return format, list(own.values())
    raise FormatError(path, f"holds no alignments: expected ali.1.gz, or files in {suffixes(IN_FOLDERS)}")


def _as_words(alignments: dict[str, Alignment], path: Path) -> dict[str, Alignment]:
    """A file of one level does not say what it holds. The user's word is taken, unless the labels belie it."""
    lone = {key: a.tier("phone") for key, a in alignments.items() if a.words is None and a.states is None}
    rows = (row for tier in lone.values() for row in zip(tier.labels, tier.ends - tier.starts, strict=True))
    spoken = [(label, seconds) for label, seconds in islice(rows, 100 * _ENOUGH_LABELS) if is_speech(label)]
    brief = len(spoken) >= _ENOUGH_LABELS and np.mean([seconds for _, seconds in spoken]) < _SHORTEST_WORDS
    if brief or has_positions(label for label, _ in spoken):
        raise FormatError(path, "holds phones and no words, to judge by its labels; leave out --level word")
    return alignments | {key: Alignment(words=tier) for key, tier in lone.items()}


def _with_plain_states(alignment: Alignment) -> Alignment:
    """In TextGrids of transition ids, only the states keep the word positions."""
    if alignment.phones and has_positions(alignment.phones.labels):
        return alignment
    return replace(alignment, states=without_positions(alignment.states))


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
    if line.split("\t")[:2] == ["file", "speaker"]:
        return "tsv"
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
    if is_specifier(path):
        return "kaldi"
    format = FORMATS["ctm"] if os.fspath(path) == "-" else format_of(path)
    packed = os.fspath(path).lower().endswith(".gz")
    return format.name if format and format.whole != "utterance" and (format.name == "kaldi" or not packed) else None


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
        has_parts = FORMATS[self.kind].whole != "corpus" or self.kind == "kaldi"
        return has_parts and format_by_name(self.path) != self.kind

    @property
    def is_for_people(self) -> bool:
        """Whether it holds fine times and confidences unless told otherwise."""
        return FORMATS[self.kind].for_people

    @classmethod
    def of(cls, out: PathLike | AlignmentOutput | None) -> AlignmentOutput | None:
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

    def write(self, alignments: Keyed, corpus: Corpus | None = None) -> None:
        """Takes the alignments one at a time. `corpus` says where each utterance lies in its recording."""
        self.of(self)
        format = FORMATS[self.kind]
        request = Request(self.level, corpus, self.recording_times, self.model, self.is_folder)
        alignments = self._with_level(alignments)
        files = by_recording(alignments, corpus) if format.whole == "recording" else alignments
        if format.whole == "corpus":
            format.write(self.path, alignments, request)
        elif self.is_folder:
            with new_folder(self.path) as folder:
                for name, content in files:
                    format.write(f"{folder}{os.sep}{file_name(name)}{format.suffixes[0]}", content, request)
        elif len(first := list(islice(files, 2))) == 1:
            format.write(self.path, first[0][1], request)
        else:
            raise self.needs_folder()

    def needs_folder(self) -> XlingualError:
        return XlingualError(f"{self.path} can hold exactly one recording; give a folder, and --format {self.kind}")

    def _with_level(self, alignments: Keyed) -> Iterator[tuple[str, Alignment]]:
        for key, alignment in alignments:
            if self.level == "word" and alignment.words is None:
                advice = "`align` with a lexicon finds them; leave out --level word for phones"
                raise XlingualError(f"the alignment of {key} has no words: {advice}")
            if self.level == "state" and alignment.states is None:
                raise XlingualError(f"the alignment of {key} has no states; leave out --level state")
            yield key, alignment


def write_alignments(
    path: PathLike, alignments: Mapping[str, Alignment], *, format: str | None = None, level: str = "phone"
) -> None:
    """Write alignments, by the ids of their utterances, in the format that the name or `format` calls for.

    >>> write_alignments("b.ctm", {"u1": Alignment(Tier(["a"], np.array([0.0]), np.array([0.5])))})
    >>> Path("b.ctm").read_text()
    'u1 1 0.0000 0.5000 a\\n'
    """
    AlignmentOutput(path, format, level).write(alignments.items())
