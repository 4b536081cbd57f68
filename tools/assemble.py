"""xlingual assemble"""

from typing import Any

import click

from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.formats.native.mapping import FILE_NAME, read_mapping, write_mapping
from xlingual.mapping import UnitMap
from xlingual.model import AcousticModel
from xlingual.tools.common import options
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import SourcesLike, as_sources
from xlingual.transfer import assembly


@job
def assemble(
    mapping: PathLike | UnitMap, sources: SourcesLike, *, out: PathLike | ModelOutput | None = None
) -> AcousticModel:
    """Build each target state as the weighted mixture of the source states that the mapping gives it."""
    links = mapping if isinstance(mapping, UnitMap) else read_mapping(mapping)
    model = assembly.assemble(links, as_sources(sources))
    if output := ModelOutput.of(out):
        output.write(model, extras=lambda folder: write_mapping(folder / FILE_NAME, links))
    return model


@command_line("assemble")
@click.option("--mapping", required=True, metavar="FILE", help="A mapping.tsv, or lines of `target source`.")
@options.sources
@options.model_out
def command(**arguments: Any) -> object:
    """Build a model from a mapping and its sources."""
    model = assemble(**arguments)
    return f"assembled {len(model.hmms)} HMMs from {model.gaussian_count} Gaussians"
