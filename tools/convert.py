"""xlingual convert"""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import click

from xlingual.base.arrays import Frames
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats import models
from xlingual.formats.annotations import alignments
from xlingual.formats.annotations.converting import convert_documents
from xlingual.formats.annotations.placement import by_utterance, durations_of
from xlingual.formats.annotations.registry import FORMATS
from xlingual.formats.features import FeatureOutput
from xlingual.formats.files.ids import id_of_file
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.parameters import ParameterFile, read_parameters, write_parameters
from xlingual.formats.kaldi.data import read_placements
from xlingual.formats.kaldi.experiment import SHARD, is_experiment
from xlingual.formats.kaldi.objects import Holds, Value
from xlingual.formats.kaldi.tables import is_specifier, read_table, write_table
from xlingual.formats.lexicon import read_lexicon, write_htk_dictionary, write_kaldi_lexicon
from xlingual.formats.recognise import recognise
from xlingual.tools.common.running import command_line, job, logger, note_unused
from xlingual.tools.inputs import DataLike, as_corpus


@job
def convert(
    source: PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    level: str = "phone",
    binary: bool = False,
    compress: bool = False,
    lang: PathLike | None = None,
    config: PathLike | None = None,
    model: PathLike | None = None,
    data: DataLike | None = None,
    segments: PathLike | None = None,
    symbols: PathLike | None = None,
    tier: str | None = None,
    recording_times: bool = False,
) -> str:
    """Write what `source` holds in the format that the name `out`, or `format`, calls for. Returns a summary.

    An experiment folder gives its alignments if the output can only be those, and otherwise its model.

    >>> convert("demo/russian/dev/ref.ctm", "textgrids")
    'wrote 8 utterances'
    """
    kind, wanted = recognise(source), format or alignments.format_by_name(out)
    # "kaldi" could also mean a model or a table of anything.
    only_labels = wanted in FORMATS and bool(wanted != "kaldi" or model or (kind == "model" and not format))
    for_models = {"--binary": binary, "--lang": lang, "--config": config}
    for_labels = {"--data": data is not None, "--segments": segments, "--symbols": symbols, "--tier": tier}
    if kind == "alignments" or (only_labels and kind in ("model", "table", "corpus")):
        note_unused(for_models | {"--compress": compress}, "on alignments")
        # Ids that lie beside a model are that model's, so `model` is then only for those that are written.
        folder = Path(source).parent if SHARD.fullmatch(Path(source).name) else Path(source)
        own = folder if not is_specifier(source) and is_experiment(folder) else None
        are_transition_ids = own is not None or kind == "table"
        output = alignments.AlignmentOutput(out, format, level, model or own, recording_times)
        if not (data or segments or tier) and (written := convert_documents(source, output)):
            return f"wrote {written} recordings"
        corpus = as_corpus(data) if data else read_placements(segments) if segments else None
        found = alignments.read_alignments(
            source,
            model=None if own else model,
            symbols=symbols,
            tier=tier,
            positions=output.kind == "kaldi" or (output.kind == "textgrid" and are_transition_ids),
            words=level == "word",
            durations=durations_of(corpus) if corpus else None,
        )
        if not found:
            raise FormatError(source, "holds no alignments")
        found = by_utterance(found, corpus) if corpus else found
        output.write(found.items(), corpus)
        return f"wrote {len(found)} utterances"
    if kind == "model":
        note_unused(for_labels | {"--compress": compress}, "on a model")
        return _convert_model(source, config, models.ModelOutput.named(out, format, binary, lang))
    if kind in ("table", "parameters", "script"):
        note_unused(for_labels | for_models, "on features")
        return _convert_features(source, kind, FeatureOutput(out, compress))
    if kind == "lexicon":
        note_unused(for_labels | for_models | {"--compress": compress}, "on a lexicon")
        lexicon = read_lexicon(source)
        for_htk = format == "htk" or (format is None and "dict" in Path(out).name)
        (write_htk_dictionary if for_htk else write_kaldi_lexicon)(out, lexicon)
        return f"wrote {len(lexicon.entries)} words"
    raise XlingualError(f"{source} is {kind}; models, features, alignments and lexicons can be converted")


def _convert_model(source: PathLike, config: PathLike | None, output: models.ModelOutput) -> str:
    top, *inner = models.model_folders(source)
    model = models.read_model(top, config=config or (), context=False)
    summary = f"wrote a model of {len(model.phones)} phones"
    if inner and output.format == "htk" and not output.is_file:
        *between, best = (models.read_model(folder, context=folder == inner[-1]) for folder in inner)
        output.write(best, simpler=[model, *between])
        return f"{summary}, and its {some(folder.relative_to(top) for folder in inner)}"
    output.write(model)
    if inner:
        logger.warning("%s holds only the monophones; %s are left out", output.path, some(inner))
    return summary


def _convert_features(source: PathLike, kind: str, output: FeatureOutput) -> str:
    if kind == "table" and not output.is_htk:
        return f"wrote {write_table(output.path, _filled(source), compress=output.compress)} entries"
    if kind == "parameters" and output.is_htk:
        parameters = read_parameters(source)
        write_parameters(output.path, parameters, compress=output.compress)
        return f"wrote {len(parameters.frames)} frames"
    if kind == "script" and output.is_htk:
        raise XlingualError(f"{source} lists HTK's files already; give a Kaldi table such as ark:FILE to write")
    written = count()
    output.write(pair for pair, _ in zip(_frames(source, kind), written, strict=False))
    return f"wrote {next(written)} utterances"


def _filled(table: PathLike, holds: Holds | None = None) -> Iterator[tuple[str, Value]]:
    """An empty table is what a program leaves that failed earlier in a pipe."""
    pairs = read_table(table, holds)
    if (first := next(pairs, None)) is None:
        raise FormatError(table, "the table is empty")
    yield first
    yield from pairs


def _frames(source: PathLike, kind: str) -> Iterator[tuple[str, Frames]]:
    if kind == "table":
        yield from _filled(source, "matrix")
    elif kind == "parameters":
        yield id_of_file(Path(source).stem), read_parameters(source).frames
    else:
        for utterance in as_corpus(source).utterances:
            if not isinstance(file := utterance.signal, ParameterFile):
                raise FormatError(source, "lists recordings; `xlingual features` makes features of those")
            yield utterance.id, read_parameters(file.path).frames[file.first : file.end]


@command_line("convert")
@click.argument("source", metavar="IN")
@click.argument("out")
@click.option(
    "--format",
    type=click.Choice([*dict.fromkeys([*models.FORMATS, *FORMATS])]),
    help="The format to write: htk, kaldi or mfa for a model, htk or kaldi for a lexicon, and any but htk and "
    "mfa for alignments.  [default: by the name of OUT; a folder gets an HTK model or TextGrids]",
)
@click.option(
    "--level",
    type=click.Choice(["phone", "word", "state"]),
    default="phone",
    show_default=True,
    help="For alignments, whether to write phones, words or HMM states. With `word`, a file of one level is "
    "read as words.",
)
@click.option("--binary", is_flag=True, help="For an HTK model, write its binary form and not text.")
@click.option(
    "--compress", is_flag=True, help="For features, write HTK's or Kaldi's compressed form, which loses precision."
)
@click.option(
    "--lang",
    metavar="DIR",
    help="For a model, write a Kaldi system with the phone ids and the topology of this lang folder.",
)
@click.option(
    "-C",
    "--config",
    metavar="FILE",
    help="For a model, an HTK config or Kaldi's mfcc.conf that says how its features are computed.  "
    "[default: what the model's files say]",
)
@click.option(
    "--model",
    metavar="DIR",
    help="For Kaldi's alignments, the system whose transition ids are read or written.  "
    "[default: the one in the folder of IN]",
)
@click.option(
    "--data",
    metavar="DIR",
    help="For alignments, the speech that they belong to. It tells where each utterance lies in its "
    "recording, who speaks, and how long it is.",
)
@click.option(
    "--segments",
    metavar="FILE",
    help="For alignments, Kaldi's segments file, which tells where each utterance lies in its recording, in "
    "place of --data.",
)
@click.option(
    "--symbols",
    metavar="FILE",
    help="For a CTM whose labels are integers, the phones.txt or words.txt that names them.  "
    "[default: a phones.txt beside the file or in the folder above]",
)
@click.option(
    "--tier",
    metavar="NAME",
    help="For TextGrids and ELAN's files, the tier to read; NAME#2 is the second of that name.  "
    "[default: those of phones and words]",
)
@click.option(
    "--recording-times",
    is_flag=True,
    help="For a CTM that is written, count times from the start of each recording, which --data or --segments gives.",
)
def command(**arguments: Any) -> object:
    """Convert a model, features or alignments to another format.

    IN may also be a lexicon. What it holds is found from its content, and the format of OUT from its name: a folder, a
    file such as a .mmf, .ctm or .csv, or a Kaldi table such as ark:FILE.

    \b
    Example, after `xlingual demo demo`:
      xlingual convert demo/russian/dev/ref.ctm textgrids
      xlingual convert demo/sources/spanish spanish.mmf
    """
    return convert(**arguments)
