"""xlingual gpdm train | classify | rescore"""

import click

from xlingual.tools.gpdm import classify, rescore, train
from xlingual.tools.gpdm.classify import gpdm_classify
from xlingual.tools.gpdm.rescore import gpdm_rescore
from xlingual.tools.gpdm.train import gpdm_train

__all__ = ["command", "gpdm_classify", "gpdm_rescore", "gpdm_train"]

command = click.Group(
    "gpdm",
    [train.command, classify.command, rescore.command],
    help="""Classify and rescore phone segments.

    `train` makes a scorer, which the others use. The --help of each has an example.
    """,
)
