"""Reading an experiment folder, such as `exp/tri1` or `exp/tri1_ali`."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xlingual.alignment import Alignment
from xlingual.errors import FormatError, XlingualError
from xlingual.formats import front_end as front_ends
from xlingual.formats.kaldi.ali import read_ali
from xlingual.formats.kaldi.config import (
    Pipeline,
    find_mfcc_conf,
    read_cepstra,
    read_pipeline,
    stock_cepstra,
    stored_cepstra,
)
from xlingual.formats.kaldi.lang import phone_names, plain_names, read_symbols
from xlingual.formats.kaldi.mdl import Transitions, read_gmms, read_transitions
from xlingual.formats.kaldi.objects import read_matrix
from xlingual.formats.kaldi.stream import BINARY, Reader, reading_from
from xlingual.formats.kaldi.system import System, to_model
from xlingual.formats.kaldi.topology import is_chain
from xlingual.formats.kaldi.tree import read_tree
from xlingual.formats.reading import PathLike, first_bytes, note_input, read_text, to_number
from xlingual.frontend import FrontEnd
from xlingual.model import AcousticModel

SHARD = re.compile(r"ali\.([0-9]{1,6})\.gz")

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
    return path / "final.alimdl" if (path / "final.alimdl").is_file() else _model_file(path)


def read_system(path: Path) -> System:
    file = unadapted_file(path)
    if file.name == "final.mdl" and (file.parent / "trans.1").is_file():
        logger.warning("%s expects features adapted by fMLLR, and will get them unadapted", file)
    reader = Reader.of_file(file)
    transitions, mixtures = read_transitions(reader), read_gmms(reader)
    tree = read_tree(Reader.of_file(file.parent / "tree"))
    return System(read_symbols(_symbols_file(file.parent)), transitions, tree, mixtures)


def model_of(
    system: System, path: Path, configs: Sequence[PathLike] = (), sample_rate: float | None = None
) -> AcousticModel:
    """The system that was read from `path`, with the front end that the files around it describe."""
    folder = _model_file(path).parent
    front_end = _front_end(folder, system.mixtures.gaussians.dimension, configs, sample_rate)
    return to_model(system, front_end, folder)


def _front_end(folder: Path, dimension: int, configs: Sequence[PathLike], sample_rate: float | None) -> FrontEnd:
    described = Path(configs[-1]) if configs else folder / front_ends.FILE_NAME
    if described.suffix == ".json" and described.is_file():
        if (front_end := front_ends.read_front_end(described)).dimension != dimension:
            raise FormatError(described, f"gives {front_end.dimension} numbers; the model takes {dimension}")
        return front_end
    matrix = read_matrix(Reader.of_file(folder / "final.mat")) if (folder / "final.mat").is_file() else None
    try:
        pipeline = read_pipeline(folder, matrix)
        stages, width = pipeline.stages(), stored_width(pipeline, dimension)
    except FormatError:
        raise
    except XlingualError as error:
        raise FormatError(folder, str(error)) from None
    if configs:
        if (cepstra := read_cepstra(configs, sample_rate)).dimension != width:
            raise FormatError(configs[-1], f"gives {cepstra.dimension} numbers a frame; {folder} takes {width}")
        return FrontEnd(cepstra, stages)
    conf = find_mfcc_conf(folder)
    cepstra = read_cepstra([conf], sample_rate) if conf else replace(stock_cepstra(), sample_rate=sample_rate)
    if cepstra.dimension != width:
        logger.warning(
            "%s takes %d numbers a frame, not the %d of %s; give its config, or features in feats.scp",
            folder, width, cepstra.dimension, conf or "the usual MFCCs",
        )  # fmt: skip
        return FrontEnd(stored_cepstra(width), stages, stated=False)
    if conf and conf.parent.parent != folder.absolute():
        logger.info("%s takes its MFCC options from %s", folder, conf)
    return FrontEnd(cepstra, stages, stated=conf is not None)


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
    count = _number_in(folder / "num_jobs")
    if len(paths := [path for job, path in found if 1 <= job <= count]) < count:
        raise FormatError(folder, f"num_jobs says {count:g}, and only {len(paths)} of the ali.N.gz are here")
    return paths


def _number_in(path: Path) -> float:
    if not 0 < (value := to_number(read_text(path).strip(), path.name, path, 1)) < 1e6:
        raise FormatError(path, f"expected a positive number, found {value:g}", 1)
    return value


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
    tables: Sequence[PathLike], model: Path, positions: bool = False
) -> Iterator[tuple[str, Alignment]]:
    transitions, names = read_ids(model)
    folder, shift = _model_file(model).parent, 0.01
    if conf := find_mfcc_conf(folder):
        with suppress(FormatError):  # features that we cannot compute are no obstacle here
            shift = read_cepstra([conf]).clock.shift
    if (folder / front_ends.FILE_NAME).is_file():
        shift = front_ends.read_front_end(folder / front_ends.FILE_NAME).clock.shift
    if (folder / "frame_subsampling_factor").is_file():
        shift *= _number_in(folder / "frame_subsampling_factor")
    for table in tables:
        yield from read_ali(table, transitions, names if positions else plain_names(names), shift)
