"""Any model, by its path."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError
from xlingual.formats import mfa
from xlingual.formats.files.reading import PathLike, note_input
from xlingual.formats.files.writing import check_output, new_folder
from xlingual.formats.htk.adapted import with_adapted
from xlingual.formats.htk.config import read_config
from xlingual.formats.htk.folder import read_htk_model
from xlingual.formats.htk.folder_writer import with_tied_list, write_htk_folder
from xlingual.formats.htk.mmf.writer import write_mmf
from xlingual.formats.kaldi.config import STOCK_STAGES, find_mfcc_conf, is_kaldi_config, read_cepstra, stock_cepstra
from xlingual.formats.kaldi.experiment import is_experiment, model_of, read_system
from xlingual.formats.kaldi.experiment_writer import check_recipe, write_experiment
from xlingual.formats.kaldi.lang import read_lang
from xlingual.formats.kaldi.system import without_positions
from xlingual.formats.native import front_end as front_ends
from xlingual.formats.native.conventions import read_conventions, write_conventions
from xlingual.formats.native.speakers import read_speakers, write_speakers
from xlingual.formats.native.texts import read_texts, write_texts
from xlingual.frontend import FrontEnd
from xlingual.model import AcousticModel
from xlingual.model.texts import texts_of

CONTEXT_FOLDER = "triphones"
ENCODER_FOLDER = "encoder"
FORMATS = ("htk", "kaldi", "mfa")

logger = logging.getLogger("xlingual")


def read_model(
    path: PathLike | Sequence[PathLike],
    *,
    config: PathLike | Sequence[PathLike] = (),
    sample_rate: float | None = None,
    hmm_list: PathLike | None = None,
    transform: PathLike | None = None,
    context: bool = True,
) -> AcousticModel:
    """A folder of HTK's or Kaldi's, a zip of MFA's, an MMF, or several MMFs in the order of HTK's -H options.

    `config` and `sample_rate` supply or replace what the model's own files say of its features. A folder of
    ours gives its best model, which has an encoder or contexts if any does, or with `context` false that at its top.

    >>> read_model("demo/sources/spanish").dimension
    39
    """
    paths = [note_input(part) for part in _listed(path)]
    for part in paths:
        if not part.exists():
            raise FormatError(part, "no such file or folder")
    if context and not paths[1:]:
        paths = [model_folders(paths[0])[-1]]
    model = _read_hmms(paths, config, sample_rate, hmm_list, transform)
    if context and not (hmm_list or transform):
        model = with_adapted(model, paths[0])
    top = _top_folder(paths[0])
    return replace(model, texts=read_texts(top), speakers=read_speakers(top), conventions=read_conventions(top))


def _top_folder(path: Path) -> Path:
    while path.name in (CONTEXT_FOLDER, ENCODER_FOLDER) and (path.parent / "hmmdefs").is_file():
        path = path.parent
    return path


def _read_hmms(
    paths: Sequence[Path],
    config: PathLike | Sequence[PathLike],
    sample_rate: float | None,
    hmm_list: PathLike | None,
    transform: PathLike | None,
) -> AcousticModel:
    if mfa.is_mfa(paths[0]) or is_experiment(paths[0]):
        if hmm_list or transform or paths[1:]:
            raise XlingualError(f"{paths[0]} is a Kaldi system, which takes no HMM list, transform or second file")
        if not mfa.is_mfa(paths[0]):
            return model_of(read_system(paths[0]), paths[0], _listed(config), sample_rate)
        if config or sample_rate:
            raise XlingualError(f"{paths[0]} states its own features; leave out the config and the sample rate")
        return mfa.read_mfa(paths[0])
    model = read_htk_model(paths, _listed(config), hmm_list, transform)
    return replace(model, front_end=model.front_end.at_rate(sample_rate)) if sample_rate else model


def model_folders(path: PathLike) -> list[Path]:
    """The path itself, and then the ever better models that a folder of ours holds in subfolders."""
    top = Path(path)
    inner = top / CONTEXT_FOLDER, top / ENCODER_FOLDER, top / ENCODER_FOLDER / CONTEXT_FOLDER
    return [top, *(folder for folder in inner if (folder / "hmmdefs").is_file())]


def read_front_end(config: PathLike | Sequence[PathLike], sample_rate: float | None = None) -> FrontEnd:
    """The features that a config describes. As for compute-mfcc-feats, those of Kaldi's are only the statics."""
    paths = _listed(config)
    if Path(paths[-1]).suffix == ".json":
        front_end = front_ends.read_front_end(paths[-1])
    elif is_kaldi_config(paths[-1]):
        return FrontEnd(read_cepstra(paths, sample_rate))
    else:
        front_end = read_config(paths).front_end()
    return front_end.at_rate(sample_rate) if sample_rate else front_end


def default_front_end(format: str, sample_rate: float | None, lang: PathLike | None = None) -> FrontEnd | None:
    """The features to train in so that the toolkit behind `format` can compute them; None if any will do.

    For Kaldi, the `conf/mfcc.conf` of the recipe around `lang` holds if there is one. Stored features, which
    have no `sample_rate`, leave no choice, so they too give None.
    """
    if format == "htk" or sample_rate is None:
        return None
    if format == "mfa":
        return mfa.FRONT_END
    if conf := lang and find_mfcc_conf(lang):
        return FrontEnd(read_cepstra([conf]), STOCK_STAGES)
    return FrontEnd(stock_cepstra(min(sample_rate, 16000.0)), STOCK_STAGES)


def _listed(paths: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return list(paths) if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]


@dataclass(frozen=True)
class ModelOutput:
    """Where and how to write a model: a folder, one `.mmf` file, or for MFA a zip.

    A Kaldi system takes its phone ids and its topology from the folder `lang`.
    """

    path: PathLike
    format: str = "htk"
    binary: bool = False
    lang: PathLike | None = None

    @classmethod
    def named(
        cls, path: PathLike, format: str | None = None, binary: bool = False, lang: PathLike | None = None
    ) -> ModelOutput:
        """Without a `format`, a zip is for MFA, a `lang` folder means Kaldi, and all else is for HTK."""
        implied = "mfa" if Path(path).suffix.lower() == ".zip" else "kaldi" if lang else "htk"
        return cls(path, format or implied, binary, lang)

    @property
    def is_file(self) -> bool:
        return Path(self.path).suffix.lower() in (".mmf", ".zip")

    @classmethod
    def of(cls, out: PathLike | ModelOutput | None) -> ModelOutput | None:
        """The output that a tool was given, already checked."""
        output = out if out is None or isinstance(out, ModelOutput) else cls.named(out)
        if output:
            output.check()
        return output

    def check(self) -> None:
        """Refuse the destination now, before the model is made."""
        if self.format not in FORMATS:
            raise XlingualError(f"the format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.is_file and self.format != {".mmf": "htk", ".zip": "mfa"}[Path(self.path).suffix.lower()]:
            raise XlingualError(f"{self.path} is no name for a model in the format {self.format}")
        if self.lang and self.format != "kaldi":
            raise XlingualError("a lang folder is only for the format kaldi")
        if self.lang:
            read_lang(self.lang)
        check_output(self.path, folder=not self.is_file)

    def write(
        self,
        model: AcousticModel,
        corpus: Corpus | None = None,
        simpler: Sequence[AcousticModel] = (),
        extras: Callable[[Path], None] | None = None,
    ) -> None:
        """`corpus` is what the model was trained on, and `extras` adds files of its own to a folder.

        HTK's tools take plain labels only with monophones, and audio only without an encoder. So there the first of
        the `simpler` models is the folder's own, and the others go in subfolders. Kaldi and MFA get only `model`.
        """
        self.check()
        if self.is_file and self.format == "mfa":
            mfa.write_mfa(self.path, model)
        elif self.is_file:
            write_mmf(self.path, with_tied_list(_for_htk([*simpler, model][0])), binary=self.binary)
        else:
            with new_folder(self.path) as folder:
                self._fill(folder, model, corpus, [other for other in simpler if other is not model])
                if texts := model.texts or (texts_of(corpus, model) if corpus else None):
                    write_texts(folder, texts)
                write_speakers(folder, model.speakers | (corpus.speaker_digests if corpus else set()))
                write_conventions(folder, model.conventions)
                if extras:
                    extras(folder)

    def _fill(
        self, folder: Path, model: AcousticModel, corpus: Corpus | None, simpler: Sequence[AcousticModel]
    ) -> None:
        if self.format == "mfa":
            mfa.write_mfa(folder / mfa.ZIP_NAME, model)
        elif self.format == "kaldi":
            if self.lang:
                check_recipe(self.lang, model.front_end)
            write_experiment(folder, model, read_lang(self.lang) if self.lang else None, corpus)
        else:
            top, *better = *simpler, model
            write_htk_folder(folder, _for_htk(top), corpus, self.binary)
            for other in better:
                inner = folder / ENCODER_FOLDER if other.front_end.encoder and not top.front_end.encoder else folder
                inner = inner / CONTEXT_FOLDER if (inner / "hmmdefs").exists() else inner
                inner.mkdir()
                write_htk_folder(inner, _for_htk(other), corpus, self.binary)


def _for_htk(model: AcousticModel) -> AcousticModel:
    if model.word_positions:
        logger.warning("HTK has no word positions; each phone takes the HMM that it has inside a word")
    if model.tree and model.tree.leaving:
        logger.warning("HTK has no transitions for each tied state; a phone takes the mean of its own")
    if model.front_end.cepstra.recipe == "kaldi":
        logger.warning("HTK cannot compute Kaldi's features; make its USER files with `xlingual features --model`")
    return without_positions(model)


def write_model(
    path: PathLike,
    model: AcousticModel,
    *,
    format: str | None = None,
    binary: bool = False,
    lang: PathLike | None = None,
) -> None:
    ModelOutput.named(path, format, binary, lang).write(model)
