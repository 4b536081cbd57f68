"""The arguments that the tools share. Each is a path, or the record that would be read from it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlingual.alignment import Alignment
from xlingual.corpus import Corpus
from xlingual.errors import FormatError, UtteranceError, XlingualError
from xlingual.formats.annotations.alignments import NEEDS_SYMBOLS, are_ids, plain_phones, read_alignments
from xlingual.formats.annotations.placement import by_utterance
from xlingual.formats.corpus import read_corpus
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.config import with_stock_stages
from xlingual.formats.lexicon import read_lexicon
from xlingual.formats.models import ENCODER_FOLDER, model_folders, read_model
from xlingual.frontend import Encoder, FrontEnd, standard_front_end
from xlingual.lang.lexicon import Lexicon
from xlingual.model import AcousticModel


class ModelFiles(NamedTuple):
    """A model as a command's options name it."""

    paths: PathLike | Sequence[PathLike]
    config: Sequence[PathLike] = ()
    sample_rate: float | None = None
    hmm_list: PathLike | None = None
    transform: PathLike | None = None

    def read(self, *, context: bool = True) -> AcousticModel:
        options = self._asdict()
        return read_model(options.pop("paths"), **options, context=context)


ModelLike = PathLike | ModelFiles | AcousticModel
DataLike = PathLike | Corpus
LexiconLike = PathLike | Lexicon | None
AlignmentsLike = PathLike | Mapping[str, Alignment]
SourcesLike = Sequence[PathLike] | Mapping[str, ModelLike]


def as_model(model: ModelLike | FrontEnd) -> AcousticModel:
    if isinstance(model, FrontEnd):
        raise XlingualError("a config alone is no model; give --model or -H")
    return model if isinstance(model, AcousticModel) else _files(model).read()


def models_beside(model: ModelLike | FrontEnd | None) -> list[AcousticModel]:
    """The simpler models that a folder of ours holds beside its best. A command that changes one must keep all."""
    if model is None or isinstance(model, AcousticModel | FrontEnd):
        return []
    files = _files(model)
    folders = model_folders(files.paths)[:-1] if isinstance(files.paths, str | os.PathLike) else []
    return [files._replace(paths=folder).read(context=False) for folder in folders]


def _files(model: PathLike | ModelFiles) -> ModelFiles:
    return model if isinstance(model, ModelFiles) else ModelFiles(model)


def as_front_end(given: ModelLike | FrontEnd | None, corpus: Corpus) -> FrontEnd:
    """That of a model or a config. Without one: what stored features are, or standard MFCCs from audio."""
    from xlingual.recognition.identify import identified, recorded_rate

    if given is not None and not isinstance(given, FrontEnd):
        return identified(as_model(given), corpus).front_end
    if (rate := recorded_rate(corpus)) is None:
        return given or with_stock_stages(stored_front_end(corpus))
    if given is None:
        return standard_front_end(min(rate, 16000))
    return given if given.cepstra.sample_rate else given.at_rate(rate)


def stored_front_end(corpus: Corpus) -> FrontEnd:
    for utterance in corpus.utterances:
        with suppress(UtteranceError):
            if front_end := utterance.signal.own_front_end():
                return front_end
    raise XlingualError("no features could be read")


def as_lexicon(lexicon: PathLike | Lexicon) -> Lexicon:
    return lexicon if isinstance(lexicon, Lexicon) else read_lexicon(lexicon)


def as_corpus(data: DataLike, lexicon: LexiconLike = None) -> Corpus:
    if not isinstance(data, Corpus):
        return read_corpus(data, lexicon)
    return replace(data, lexicon=data.lexicon if lexicon is None else as_lexicon(lexicon), skipped=dict(data.skipped))


def as_tuning_corpus(data: DataLike, corpus: Corpus) -> Corpus:
    """Without a lexicon, a Kaldi folder's `phone_text` serves in place of its words."""
    if not isinstance(data, Corpus) and corpus.lexicon is None and (Path(data) / "phone_text").is_file():
        return read_corpus(data, text="phone_text")
    return as_corpus(data, corpus.lexicon)


def as_alignments(alignments: AlignmentsLike, corpus: Corpus | None = None) -> dict[str, Alignment]:
    """In plain phones. Those of whole recordings are cut into the utterances of `corpus`."""
    if not isinstance(alignments, Mapping):
        path, alignments = alignments, read_alignments(alignments)
        if are_ids(alignment.phones for alignment in alignments.values()):
            raise FormatError(path, NEEDS_SYMBOLS)
    return plain_phones(by_utterance(alignments, corpus) if corpus else alignments)


def as_sources(sources: SourcesLike, encoder: Encoder | None = None) -> dict[str, AcousticModel]:
    """A folder of ours lends its monophones, whose states a mapping can name: with an `encoder`, those on that."""
    named = sources if isinstance(sources, Mapping) else source_names(sources)
    return {name: _as_source(source, encoder) for name, source in named.items()}


def _as_source(source: ModelLike, encoder: Encoder | None) -> AcousticModel:
    if isinstance(source, AcousticModel):
        return source
    files = _files(source)
    if encoder and isinstance(files.paths, str | os.PathLike):
        folder = Path(files.paths, ENCODER_FOLDER)
        if folder in model_folders(files.paths):
            model = read_model(folder, context=False)
            if (own := model.front_end.encoder) and own.digest == encoder.digest:
                return model
    return files.read(context=False)


def read_source(path: PathLike, config: PathLike | None = None, sample_rate: float | None = None) -> ModelFiles:
    """It is read once the job knows which of the folder's models it wants."""
    return ModelFiles(path, [config] if config else (), sample_rate)


def source_names(paths: Sequence[PathLike]) -> dict[str, PathLike]:
    """Each source is called by the end of its path, with as much of the rest as tells it from the others."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100  (a link keeps its own name)
    depths = [1] * len(parts)
    for _ in range(max(map(len, parts), default=0)):
        names = ["/".join(path[-depth:]) for path, depth in zip(parts, depths, strict=True)]
        counts = Counter(names)
        if max(counts.values()) == 1:
            return dict(zip(names, paths, strict=True))
        depths = [depth + (counts[name] > 1) for depth, name in zip(depths, names, strict=True)]
    if parts:
        raise XlingualError("the same source is given twice")
    return {}
