"""xlingual likelihoods"""

from functools import partial
from typing import Any

import click

from xlingual.arrays import Floats32
from xlingual.formats.kaldi.tables import check_table_output, write_table
from xlingual.formats.reading import PathLike
from xlingual.scorer import Scorer
from xlingual.speech import Speech
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, ModelLike, as_corpus, as_model
from xlingual.tools.outcome import Outcome
from xlingual.tools.preparing import for_listening
from xlingual.tools.running import command_line, job


@job
def likelihoods(model: ModelLike, data: DataLike, *, out: PathLike | None = None) -> Outcome[Floats32]:
    """The log-likelihood of each state at each frame, (frames, states). A Kaldi system's states are its pdf ids."""
    corpus, model = as_corpus(data), as_model(model)
    if out:
        check_table_output(out)
    model = for_listening(model, corpus)
    scorer = Scorer(model)
    scored = Speech(corpus, model.front_end, exact=True).map(lambda _, frames: scorer(frames), "scoring", bulky=True)
    return Outcome[Floats32]("scored", corpus).gather(scored, partial(write_table, out) if out else None)


@command_line("likelihoods")
@options.model
@options.data
@click.option("--out", required=True, metavar="SPEC", help="ark:FILE, ark,scp:A,B, or ark:- for a pipe.")
def command(**arguments: Any) -> object:
    """Write the log-likelihood of each state at each frame."""
    return likelihoods(**arguments)
