"""xlingual mpcca export"""

from typing import Any

import click

from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.tools.common.running import command_line, job
from xlingual.tools.mpcca.common import MpccaLike, as_mpcca, model_option


@job
def mpcca_export(model: MpccaLike, out: PathLike | ModelOutput) -> None:
    """Write the joint mixture as a full-covariance HTK model of one state."""
    model = as_mpcca(model)
    if output := ModelOutput.of(out):
        output.write(model.joint_model())


@command_line("export")
@model_option
@click.option(
    "--out",
    required=True,
    metavar="PATH",
    help="Where to write the HTK model: one file that ends in .mmf, or a folder.",
)
def command(**arguments: Any) -> None:
    """Write the joint mixture as a full-covariance MMF.

    It has one state, over the standardised inputs and targets of a frame.

    \b
    Example, after that of `xlingual mpcca train`:
      xlingual mpcca export --model phonology.npz --out joint.mmf
    """
    mpcca_export(**arguments)
