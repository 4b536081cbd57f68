"""Writing an experiment folder that Kaldi's scripts take unedited."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Ints
from xlingual.corpus import Corpus
from xlingual.errors import FormatError, UtteranceError, XlingualError
from xlingual.formats.files.reading import PathLike, note_input
from xlingual.formats.files.writing import new_folder, write_lines
from xlingual.formats.kaldi.ali import IdWriter, with_states_of
from xlingual.formats.kaldi.config import (
    Pipeline,
    alike,
    conf_lines,
    find_mfcc_conf,
    mfcc_options,
    pipeline_files,
    pipeline_of,
    read_cepstra,
)
from xlingual.formats.kaldi.experiment import model_of, read_kaldi_alignments, read_system, shards, unadapted_file
from xlingual.formats.kaldi.fitting import to_system
from xlingual.formats.kaldi.lang import PAUSE_FILE, Lang, phone_names, symbol_lines, with_pause_named
from xlingual.formats.kaldi.objects import encode
from xlingual.formats.kaldi.system import System, model_files, to_model
from xlingual.formats.kaldi.tables import write_table
from xlingual.formats.kaldi.timing import USUAL_SHIFT
from xlingual.formats.kaldi.topology import topology_lines
from xlingual.formats.kaldi.tree import encode_tree
from xlingual.formats.lexicon import write_kaldi_lexicon
from xlingual.formats.native.front_end import FILE_NAME, write_front_end
from xlingual.formats.speakers import write_kaldi_transforms
from xlingual.frontend import FrontEnd, Transform
from xlingual.lang.lexicon import UNKNOWN, Lexicon, Pronunciation
from xlingual.lang.phones import SHORT_PAUSE, SILENCE, SPOKEN_NOISE, is_speech
from xlingual.model import AcousticModel
from xlingual.model.coverage import with_spoken_noise

_COPIED = ("tree", "final.mat", "full.mat", "cmvn_opts", "splice_opts", "delta_opts", FILE_NAME)
_FOREIGN = (
    "Kaldi cannot compute this model's features, so the folder applies nothing to feats.scp. In a copy of the data, "
    "make that with `xlingual features --model THIS_FOLDER --data DATA --out ark,scp:COPY/feats.ark,COPY/feats.scp`"
)

logger = logging.getLogger("xlingual")


def write_experiment(folder: Path, model: AcousticModel, lang: Lang | None, corpus: Corpus | None) -> None:
    """Fill a new folder. With a `corpus` it gets alignments, and without `lang` the makings of one."""
    system = to_system(model, lang)
    _write_system(folder, system)
    _write_pipeline(folder, model.front_end)
    # Read back, the model has the topology and the word positions that the alignments must have.
    fitted = to_model(system, model.front_end, folder)
    if lang is None:
        write_lines(folder / "topo", topology_lines(system.transitions.topology))
        _write_dictionary(folder / "dict", fitted, corpus.lexicon if corpus else None)
    if corpus is not None:
        from xlingual.aligner.forced import Aligner
        from xlingual.corpus.speech import Speech

        aligner = Aligner(fitted if fitted.spelling(SPOKEN_NOISE) else with_spoken_noise(fitted), corpus.lexicon)
        aligned = Speech(corpus, fitted.front_end).map(aligner, "aligning")
        _write_shard(folder, system, _ids_of(((u.id, alignment) for u, alignment in aligned), system, fitted))
        _write_transforms(folder, model, corpus)


def _write_transforms(folder: Path, model: AcousticModel, corpus: Corpus) -> None:
    """Kaldi's scripts stop at a speaker who has no transform."""
    if (sat := model.speaker_adaptive) and sat.transforms:
        none = Transform(np.eye(model.dimension, model.dimension + 1))
        speakers = {utterance.speaker or utterance.id for utterance in corpus.utterances}
        write_kaldi_transforms(f"ark:{folder}/trans.1", {name: sat.transforms.get(name, none) for name in speakers})


def check_recipe(lang: PathLike, front_end: FrontEnd) -> None:
    """MFCCs of the right size under other options would pass Kaldi's scripts, and only align badly."""
    if (conf := find_mfcc_conf(lang)) and front_end.stated and mfcc_options(front_end.cepstra):
        with suppress(FormatError):
            if alike(read_cepstra([conf]), front_end.cepstra):
                return
        own = f"conf/{front_end.cepstra.kind}.conf"
        logger.warning("the model does not fit the features of %s; make feats.scp with the model's own %s", conf, own)


def write_kaldi_alignments(
    out: PathLike, as_folder: bool, source: Path, alignments: Iterable[tuple[str, Alignment]], corpus: Corpus | None
) -> None:
    """The transition ids of the system in `source`: a table, or a folder as steps/align_si.sh leaves it."""
    system = read_system(source)
    model = model_of(system, source)
    pairs = _ids_of(_restored(alignments, source), system, model, corpus)
    if not as_folder:
        write_table(out, pairs)
        return
    with new_folder(out) as folder:
        home = source if source.is_dir() else source.parent
        for name, file in ({name: home / name for name in _COPIED} | {"final.mdl": unadapted_file(source)}).items():
            if file.is_file():
                shutil.copyfile(note_input(file), folder / name)
        _write_symbols(folder, system)
        if not (folder / FILE_NAME).is_file():
            _write_statics(folder, model.front_end)
        _write_shard(folder, system, pairs)


def _restored(alignments: Iterable[tuple[str, Alignment]], source: Path) -> Iterator[tuple[str, Alignment]]:
    """With what the system's own alignments know of the same utterances. Those are read only if they are needed."""
    originals: dict[str, Alignment] | None = None
    for key, alignment in alignments:
        if alignment.states or alignment.words:
            yield key, alignment
            continue
        if originals is None:
            originals = {}
            with suppress(FormatError):  # as when they are those of an earlier pass, with another model
                originals = dict(read_kaldi_alignments(shards(source), source, positions=True))
        yield key, with_states_of(originals.get(key), alignment)


def _write_system(folder: Path, system: System) -> None:
    for name, data in model_files(system).items():
        (folder / name).write_bytes(data)
    (folder / "tree").write_bytes(encode_tree(system.tree))
    _write_symbols(folder, system)


def _write_symbols(folder: Path, system: System) -> None:
    write_lines(folder / "phones.txt", symbol_lines(system.symbols))
    if system.pause and system.pause != SILENCE:
        write_lines(folder / PAUSE_FILE, [system.pause])


def _write_statics(folder: Path, front_end: FrontEnd) -> None:
    """The options of `feats.scp`, or else as much as the times of alignments need."""
    cepstra = front_end.cepstra
    if front_end.stated and (options := mfcc_options(cepstra)):
        write_lines(folder / "conf" / f"{cepstra.kind}.conf", conf_lines(options))
    elif cepstra.shift != USUAL_SHIFT:
        write_lines(folder / "frame_shift", [f"{cepstra.shift:g}"])


def _write_pipeline(folder: Path, front_end: FrontEnd) -> None:
    """Features that Kaldi cannot compute are taken finished, so that MFCCs in their place fail on their size."""
    options, pipeline = mfcc_options(front_end.cepstra), pipeline_of(front_end)
    if pipeline is None or front_end.cepstra.recipe != "kaldi" or (options is None and front_end.stated):
        logger.warning("%s", _FOREIGN)
        write_lines(folder / "README", [_FOREIGN])
        write_front_end(folder, front_end)
        pipeline = Pipeline(None)
    else:
        _write_statics(folder, front_end)
    if pipeline.normalise and pipeline.normalise.per == "utterance":
        logger.warning("the model removes each utterance's mean; in Kaldi, let utt2spk make each its own speaker")
    for name, text in pipeline_files(pipeline).items():
        write_lines(folder / name, [text])
    if pipeline.matrix is not None:
        for name in ("final.mat", "full.mat"):  # the scripts copy both
            (folder / name).write_bytes(encode(pipeline.matrix.astype(np.float32)))


def _write_dictionary(folder: Path, model: AcousticModel, lexicon: Lexicon | None) -> None:
    """The input of utils/prepare_lang.sh. Without a lexicon, each phone is a word."""
    words = lexicon.entries if lexicon and lexicon.entries else {p: (Pronunciation((p,)),) for p in model.phones}
    rows = (
        (word, Pronunciation(tuple(filter(None, phones))))
        for word, ways in {"<unk>": UNKNOWN, **words}.items()
        for way in ways
        if (phones := [model.spelling(phone) for phone in way.phones if phone != SHORT_PAUSE]) and all(phones)
    )
    write_kaldi_lexicon(folder / "lexicon.txt", Lexicon.collect(rows))
    write_lines(folder / "silence_phones.txt", (phone for phone in model.phones if not is_speech(phone)))
    write_lines(folder / "nonsilence_phones.txt", filter(is_speech, model.phones))
    write_lines(folder / "optional_silence.txt", filter(None, [model.silence]))
    write_lines(folder / "extra_questions.txt", [])


def _ids_of(
    alignments: Iterable[tuple[str, Alignment]], system: System, model: AcousticModel, corpus: Corpus | None = None
) -> Iterator[tuple[str, Ints]]:
    """Kaldi needs exactly an id for each frame of the features, which only `corpus` can tell for others' labels."""
    names = with_pause_named(phone_names(system.symbols, system.transitions.topology, "phones.txt"), system.pause)
    convert, problem, done = IdWriter(model, system.transitions, names), "there are none", Counter[bool]()
    signals = {utterance.id: utterance.signal for utterance in corpus.utterances} if corpus else {}
    for key, alignment in alignments:
        try:
            counted = key in signals and alignment.clock != model.front_end.clock
            yield key, convert(alignment, len(signals[key].read(model.front_end)[0]) if counted else None)
            done[True] += 1
        except UtteranceError as error:
            logger.warning("skipped %s: %s", key, problem := str(error))
            done[False] += 1
    if not done[True]:
        raise XlingualError(f"no alignment could be written: {problem}")
    if convert.guessed:
        problem = "%d utterances have no words, so the speech between two pauses takes the word positions of one"
        logger.warning(problem, convert.guessed)
    if done[False]:
        logger.warning("%d of %d utterances were left out", done[False], done.total())


def _write_shard(folder: Path, system: System, pairs: Iterable[tuple[str, Ints]]) -> None:
    occupancy = np.zeros(len(system.mixtures), np.float32)

    def counted() -> Iterator[tuple[str, Ints]]:
        for key, ids in pairs:
            np.add.at(occupancy, system.transitions.pdfs[ids - 1], 1)
            yield key, ids

    write_table(folder / "ali.1.gz", counted())
    write_lines(folder / "num_jobs", ["1"])
    (folder / "final.occs").write_bytes(encode(occupancy))
