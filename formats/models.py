"""Any model, by its path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError
from xlingual.formats import front_end as front_ends
from xlingual.formats import mfa
from xlingual.formats.htk.config import read_config
from xlingual.formats.htk.folder import read_htk_model
from xlingual.formats.htk.folder_writer import with_tied_list, write_htk_folder
from xlingual.formats.htk.mmf_writer import write_mmf
from xlingual.formats.kaldi.config import STOCK_STAGES, find_mfcc_conf, read_cepstra, stock_cepstra
from xlingual.formats.reading import PathLike, note_input
from xlingual.formats.writing import check_output, new_folder
from xlingual.frontend import FrontEnd
from xlingual.model import AcousticModel

CONTEXT_FOLDER = "triphones"
FORMATS = ("htk",)


def read_model(
    path: PathLike | Sequence[PathLike],
    *,
    config: PathLike | Sequence[PathLike] = (),
    sample_rate: float | None = None,
    hmm_list: PathLike | None = None,
    transform: PathLike | None = None,
    context: bool = True,
) -> AcousticModel:
    """A folder, an MMF, or several MMFs in the order of HTK's -H options.

    `config` and `sample_rate` supply or replace what the model's own files say of its features. A folder of
    ours gives its context-dependent model where it has one, unless `context` is false.
    """
    paths = [note_input(part) for part in _listed(path)]
    for part in paths:
        if not part.exists():
            raise FormatError(part, "no such file or folder")
    if context and (paths[0] / CONTEXT_FOLDER / "hmmdefs").is_file():
        paths = [paths[0] / CONTEXT_FOLDER]
    model = read_htk_model(paths, _listed(config), hmm_list, transform)
    return replace(model, front_end=model.front_end.at_rate(sample_rate)) if sample_rate else model


def read_front_end(config: PathLike | Sequence[PathLike], sample_rate: float | None = None) -> FrontEnd:
    """The features that a config describes."""
    paths = _listed(config)
    if Path(paths[-1]).suffix == ".json":
        front_end = front_ends.read_front_end(paths[-1])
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
    """Where and how to write a model. A name that ends in `.mmf` is one file; any other is a folder."""

    path: PathLike
    format: str = "htk"
    binary: bool = False
    lang: PathLike | None = None

    @property
    def is_file(self) -> bool:
        return Path(self.path).suffix.lower() == ".mmf"

    @classmethod
    def of(cls, out: "PathLike | ModelOutput | None") -> "ModelOutput | None":
        """The output that a tool was given, already checked."""
        output = out if out is None or isinstance(out, ModelOutput) else cls(out)
        if output:
            output.check()
        return output

    def check(self) -> None:
        """Refuse the destination now, before the model is made."""
        if self.format not in FORMATS:
            raise XlingualError(f"the format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        check_output(self.path, folder=not self.is_file)

    def write(
        self,
        model: AcousticModel,
        corpus: Corpus | None = None,
        monophones: AcousticModel | None = None,
        extras: Callable[[Path], None] | None = None,
    ) -> None:
        """`corpus` is what the model was trained on, and `extras` adds files of its own to a folder.

        With `monophones`, those are the folder's model, and `model` goes in a subfolder beside them.
        """
        self.check()
        if self.is_file:
            write_mmf(self.path, with_tied_list(monophones or model), binary=self.binary)
            return
        lexicon = corpus.lexicon if corpus else None
        with new_folder(self.path) as folder:
            write_htk_folder(folder, monophones or model, lexicon, self.binary)
            if monophones is not None and monophones is not model:
                (folder / CONTEXT_FOLDER).mkdir()
                write_htk_folder(folder / CONTEXT_FOLDER, model, lexicon, self.binary)
            if extras:
                extras(folder)


def write_model(path: PathLike, model: AcousticModel, *, format: str = "htk", binary: bool = False) -> None:
    ModelOutput(path, format, binary).write(model)
