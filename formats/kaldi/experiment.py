"""Reading an experiment folder, such as `exp/tri1` or `exp/tri1_ali`."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from xlingual.alignment import Alignment
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, first_bytes, note_input
from xlingual.formats.kaldi.ali import read_ali
from xlingual.formats.kaldi.config import (
    Pipeline,
    described_cepstra,
    described_shift,
    find_mfcc_conf,
    read_cepstra,
    read_pipeline,
    stock_cepstra,
    stored_cepstra,
)
from xlingual.formats.kaldi.data import read_durations
from xlingual.formats.kaldi.lang import find_pause, phone_names, plain_names, read_symbols, with_pause_named
from xlingual.formats.kaldi.mdl import Transitions, read_gmms, read_transitions
from xlingual.formats.kaldi.objects import read_matrix
from xlingual.formats.kaldi.recipe import data_folders, logged, logged_data
from xlingual.formats.kaldi.stream import BINARY, Reader, reading_from
from xlingual.formats.kaldi.system import System, to_model
from xlingual.formats.kaldi.tables import read_script, read_table
from xlingual.formats.kaldi.timing import SAMPLES, checked_shift, number_in
from xlingual.formats.kaldi.topology import is_chain
from xlingual.formats.kaldi.tree import read_tree
from xlingual.formats.native import front_end as front_ends
from xlingual.frontend import Cepstra, FrontEnd, Normalise
from xlingual.lang.phones import is_silence
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel

SHARD = re.compile(r"ali\.([0-9]{1,6})\.gz")
_SUBSAMPLING = re.compile(r"--frame-subsampling-factor=([1-9][0-9]?)\b")

Durations = Callable[[str], float | None]  # the seconds of an utterance, if they are known

logger = logging.getLogger("xlingual")


def is_experiment(path: Path) -> bool:
    """A folder with a model of Kaldi's, or that model's file."""
    if path.is_file():
        return path.suffix == ".mdl" or first_bytes(path, 19).removeprefix(BINARY).startswith(b"<TransitionModel>")
    return os.path.lexists(path / "final.mdl")


def has_gmms(folder: Path) -> bool:
    """False for the folder of a chain or other neural system, of which we can use only the alignments."""
    with suppress(FormatError), reading_from(str(folder / "final.mdl")) as reader:
        reader.begin()
        return not is_chain(read_transitions(reader).topology) and reader.word() == b"<DIMENSION>"
    return False


def _model_file(path: Path) -> Path:
    return path / "final.mdl" if path.is_dir() else path


def _symbols_file(folder: Path) -> Path:
    """Older scripts leave no phones.txt beside the model; then a graph's or the recipe's will do."""
    recipes = (parent / "data" / "lang" for parent in folder.absolute().parents[:3])
    for place in (folder, *sorted(folder.glob("graph*")), *recipes):
        if (place / "phones.txt").is_file():
            return place / "phones.txt"
    raise FormatError(folder, "has no phones.txt; copy in that of the lang folder which it was trained with")


def unadapted_file(path: Path) -> Path:
    """The model's file; of a speaker-adapted system, the one for features that are not adapted."""
    file = _model_file(path)
    return twin if (twin := file.with_suffix(".alimdl")).is_file() else file


def read_system(path: Path) -> System:
    file = unadapted_file(path)
    if file.name == "final.mdl" and (file.parent / "trans.1").is_file():
        logger.warning("%s expects features adapted by fMLLR, and will get them unadapted", file)
    reader = Reader.of_file(file)
    transitions, mixtures = read_transitions(reader), read_gmms(reader)
    tree = read_tree(Reader.of_file(file.parent / "tree"))
    symbols = read_symbols(_symbols_file(file.parent))
    adapted = read_adapted(Reader.of_file(_model_file(path))) if file != _model_file(path) else None
    return System(symbols, transitions, tree, mixtures, find_pause(file.parent, symbols), adapted)


def read_adapted(reader: Reader) -> Mixtures:
    """The Gaussians of `final.mdl`, whose transitions are those of `final.alimdl`."""
    read_transitions(reader)
    return read_gmms(reader)


def model_of(
    system: System, path: Path, configs: Sequence[PathLike] = (), sample_rate: float | None = None
) -> AcousticModel:
    """The system that was read from `path`, with the front end that the files around it describe."""
    folder = _model_file(path).parent
    front_end, rivals = _front_end(folder, system.mixtures.gaussians.dimension, configs, sample_rate)
    return replace(to_model(system, front_end, folder), rivals=rivals)


def _front_end(
    folder: Path, dimension: int, configs: Sequence[PathLike], sample_rate: float | None
) -> tuple[FrontEnd, tuple[Cepstra, ...]]:
    """The front end, and the static features between which the recipe leaves the choice open."""
    described = Path(configs[-1]) if configs else folder / front_ends.FILE_NAME
    if described.suffix == ".json" and described.is_file():
        if (front_end := front_ends.read_front_end(described)).dimension != dimension:
            raise FormatError(described, f"gives {front_end.dimension} numbers; the model takes {dimension}")
        return front_end, ()
    matrix = read_matrix(Reader.of_file(folder / "final.mat")) if (folder / "final.mat").is_file() else None
    try:
        pipeline = read_pipeline(folder, matrix)
        width = stored_width(pipeline, dimension)
        stages = pipeline._replace(normalise=_as_trained(pipeline.normalise, folder)).stages()
    except FormatError:
        raise
    except XlingualError as error:
        raise FormatError(folder, str(error)) from None
    if configs:
        if (cepstra := read_cepstra(configs, sample_rate)).dimension != width:
            raise FormatError(configs[-1], f"gives {cepstra.dimension} numbers a frame; {folder} takes {width}")
        return FrontEnd(cepstra, stages), ()
    confs = described_cepstra(folder, width, sample_rate)
    if len(confs) > 1:
        return FrontEnd(next(iter(confs)), stages, stated=False), tuple(confs)
    if confs:
        ((cepstra, conf),) = confs.items()
        if conf.parent.parent != folder.absolute():
            logger.info("%s takes its %s options from %s", folder, cepstra.kind.upper(), conf)
        return FrontEnd(cepstra, stages), ()
    return FrontEnd(_placeholder(folder, width, sample_rate), stages, stated=False), ()


def _placeholder(folder: Path, width: int, sample_rate: float | None) -> Cepstra:
    """For a system whose options no file gives."""
    shift = described_shift(folder)
    usual = replace(stock_cepstra(), sample_rate=sample_rate, shift=shift)
    conf = find_mfcc_conf(folder)
    if conf is None and usual.dimension == width:
        return usual
    logger.warning(
        "%s takes %d numbers a frame, unlike %s; give its config, or features in feats.scp",
        folder, width, conf or "the usual MFCCs",
    )  # fmt: skip
    return stored_cepstra(width, shift)


def _as_trained(normalise: Normalise | None, folder: Path) -> Normalise | None:
    """compute_cmvn_stats.sh turns normalisation off through the statistics, with --fake or --fake-dims."""
    data = logged_data(folder)
    if normalise is None or data is None:
        return normalise
    try:
        stats = next(entry.read("matrix") for _, entry in read_script(data / "cmvn.scp"))
    except XlingualError, StopIteration:
        return normalise
    if len(stats) != 2:
        return normalise
    real = (stats[0, :-1] != 0) | (stats[1, :-1] != stats[0, -1:])
    columns = int(real.sum())
    if not real[:columns].all():
        raise FormatError(data / "cmvn.scp", "--fake-dims is supported only for the last dimensions")
    if real.all():
        return normalise
    return replace(normalise, columns=columns) if columns else None


def stored_width(pipeline: Pipeline, dimension: int) -> int:
    """How many numbers a frame must have for the pipeline to give `dimension`."""
    if pipeline.matrix is None or pipeline.splice is None:
        width, rest = divmod(dimension, 1 + len(pipeline.windows))
        if rest:
            raise XlingualError(f"deltas cannot give the model's {dimension} dimensions; is final.mat missing?")
        return width
    width, rest = divmod(pipeline.matrix.shape[1], pipeline.splice.width(1))
    if len(pipeline.matrix) != dimension or rest > 1 or not width or not abs(pipeline.matrix).max() < 1e30:
        raise XlingualError(f"a matrix of {pipeline.matrix.shape} does not fit the splicing and {dimension} dimensions")
    return width


def shards(folder: Path) -> list[Path]:
    """`num_jobs` says how many there are: any beyond it are left from an earlier run."""
    found = sorted((int(match[1]), path) for path in folder.glob("ali.*.gz") if (match := SHARD.fullmatch(path.name)))
    if not found or not (folder / "num_jobs").is_file():
        return [path for _, path in found]
    count = number_in(folder / "num_jobs", 1)
    if len(paths := [path for job, path in found if 1 <= job <= count]) < count:
        raise FormatError(folder, f"num_jobs says {count:g}, and only {len(paths)} of the ali.N.gz are here")
    return paths


def read_ids(model: Path) -> tuple[Transitions, dict[int, str]]:
    """What gives transition ids their meaning. A network after the transitions is not read."""
    file = _model_file(note_input(model))
    if not file.is_file():
        raise FormatError(file, "no such file; transition ids mean nothing without their model")
    with reading_from(str(file)) as reader:
        reader.begin()
        transitions = read_transitions(reader)
    symbols = _symbols_file(file.parent)
    return transitions, phone_names(read_symbols(symbols), transitions.topology, symbols)


def read_kaldi_alignments(
    tables: Sequence[PathLike], model: Path, positions: bool = False, durations: Durations | None = None
) -> Iterator[tuple[str, Alignment]]:
    transitions, names = read_ids(model)
    folder = _model_file(model).parent
    pause = find_pause(folder, names)
    labels = names if is_silence(pause or "") else with_pause_named(names, pause)
    entries = ((table, key, ids) for table in tables for key, ids in read_table(table, "integers") if len(ids))
    first = list(islice(entries, SAMPLES))
    if not first:
        return
    lengths = _lengths({key: len(ids) for _, key, ids in first}, folder, durations)
    claimed = _ali_shift(folder, is_chain(transitions.topology) and not lengths)
    shift = checked_shift(claimed, lengths, tables[0])
    if shift != claimed:
        logger.warning("by the durations of its utterances, %s has a frame every %g ms", tables[0], shift * 1000)
    yield from read_ali(chain(first, entries), transitions, labels if positions else plain_names(labels), shift)


def _lengths(counts: dict[str, int], folder: Path, given: Durations | None) -> list[tuple[int, float]]:
    """The frames and seconds of those utterances whose duration is given, or else known to the recipe."""
    listed: Iterator[Durations] = (read_durations(data).get for data in data_folders(folder))
    for durations in chain([given] if given else [], listed):
        if lengths := [(count, seconds) for key, count in counts.items() if (seconds := durations(key))]:
            return lengths
    return []


def _ali_shift(folder: Path, needs_factor: bool) -> float:
    """Seconds between transition ids, as the folder has it. steps/nnet3/chain/build_tree.sh only logs its factor."""
    described = folder / front_ends.FILE_NAME
    shift = front_ends.read_front_end(described).clock.shift if described.is_file() else described_shift(folder)
    file = folder / "frame_subsampling_factor"
    factor = number_in(file, int(next(logged(folder, "convert.*.log", _SUBSAMPLING), 0)))
    if needs_factor and not factor:
        advice = "write the factor there, usually 3, or give `convert` the --data"
        raise FormatError(file, f"no such file, so the times of this chain model's frames are unknown; {advice}")
    return shift * (factor or 1)
