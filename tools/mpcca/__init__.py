"""xlingual mpcca train | extract | evaluate | export"""

import click

from xlingual.tools.mpcca import evaluate, export, extract, train
from xlingual.tools.mpcca.evaluate import mpcca_evaluate
from xlingual.tools.mpcca.export import mpcca_export
from xlingual.tools.mpcca.extract import mpcca_extract
from xlingual.tools.mpcca.train import mpcca_train

__all__ = ["command", "mpcca_evaluate", "mpcca_export", "mpcca_extract", "mpcca_train"]

command = click.Group(
    "mpcca",
    [train.command, extract.command, evaluate.command, export.command],
    help="""Estimate articulatory or phonological features from speech.

    `train` makes a model, which the others use. The --help of each has an example.
    """,
)
