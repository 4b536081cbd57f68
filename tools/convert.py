"""xlingual convert"""

from pathlib import Path
from typing import Any

import click

from xlingual.errors import XlingualError
from xlingual.formats import alignments, models
from xlingual.formats.htk.parameters import read_parameters, write_parameters
from xlingual.formats.lexicon import read_lexicon, write_htk_dictionary, write_kaldi_lexicon
from xlingual.formats.reading import PathLike
from xlingual.formats.recognise import recognise
from xlingual.tools.running import command_line, job


@job
def convert(
    source: PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    level: str = "phone",
    binary: bool = False,
    compress: bool = False,
) -> str:
    """Write what `source` holds in the format that the name `out`, or `format`, calls for. Returns a summary."""
    kind = recognise(source)
    if kind == "model":
        model = models.read_model(source, context=False)
        models.ModelOutput(out, format or "htk", binary).write(model)
        return f"wrote {len(model.hmms)} HMMs"
    if kind == "alignments":
        found = alignments.read_alignments(source)
        alignments.AlignmentOutput(out, format, level).write(found.items())
        return f"wrote {len(found)} utterances"
    if kind == "parameters":
        parameters = read_parameters(source)
        write_parameters(out, parameters, compress=compress)
        return f"wrote {len(parameters.frames)} frames"
    if kind == "lexicon":
        lexicon = read_lexicon(source)
        for_htk = format == "htk" or (format is None and "dict" in Path(out).name)
        (write_htk_dictionary if for_htk else write_kaldi_lexicon)(out, lexicon)
        return f"wrote {len(lexicon.entries)} words"
    raise XlingualError(f"{source} is {kind}; models, features, alignments and lexicons can be converted")


@command_line("convert")
@click.argument("source", metavar="IN")
@click.argument("out")
@click.option("--format", type=click.Choice([*models.FORMATS, *alignments.FORMATS]), help="[default: by the name]")
@click.option("--level", type=click.Choice(["phone", "word", "state"]), default="phone", show_default=True)
@click.option("--binary", is_flag=True, help="Write a model in HTK's binary form.")
@click.option("--compress", is_flag=True, help="Compress features.")
def command(**arguments: Any) -> object:
    """Convert a model, features or alignments to another format."""
    return convert(**arguments)
