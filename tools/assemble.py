"""xlingual assemble"""

from typing import Any

import click

from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.formats.native.mapping import FILE_NAME, read_mapping, write_mapping
from xlingual.mapping import UnitMap
from xlingual.model import AcousticModel
from xlingual.tools.common import builtin, options
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import SourcesLike, as_sources
from xlingual.transfer import assembly


@job
def assemble(
    mapping: PathLike | UnitMap, sources: SourcesLike = (), *, out: PathLike | ModelOutput | None = None
) -> AcousticModel:
    """Build each target state as the weighted mixture of the source states that the mapping gives it.

    Without `sources`, they are the built-in ones that the mapping names.
    """
    links = mapping if isinstance(mapping, UnitMap) else read_mapping(mapping)
    model = assembly.assemble(links, as_sources(sources) or _built_in(links))
    if output := ModelOutput.of(out):
        output.write(model, extras=lambda folder: write_mapping(folder / FILE_NAME, links))
    return model


def _built_in(mapping: UnitMap) -> dict[str, AcousticModel]:
    named = {link.source.source for link in mapping.links}
    for sources in (builtin.encoder_sources(builtin.default_encoder()), builtin.cepstral_sources()):
        if named <= sources.keys():
            return sources
    raise XlingualError("the mapping does not name built-in sources; give its sources with --source")


@command_line("assemble")
@click.option(
    "--mapping",
    required=True,
    metavar="FILE",
    help="Which source units make up each target unit: a table from `map` or `transfer`, or lines of a target "
    "phone and a source phone.",
)
@options.sources
@options.model_out
def command(**arguments: Any) -> object:
    """Build a model from a mapping and its sources.

    This is the last step of the published method: each target state is a weighted mixture of source states. Without
    --source, the mapping must name built-in sources.

    \b
    Example, after that of `xlingual map`:
      xlingual assemble --mapping mapping.tsv --source demo/sources/spanish \\
          --out assembled
    """
    model = assemble(**arguments)
    return f"assembled {len(model.hmms)} HMMs from {model.gaussian_count} Gaussians"
