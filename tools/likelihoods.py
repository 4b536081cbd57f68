"""xlingual likelihoods"""

from functools import partial
from typing import Any

import click

from xlingual.base.arrays import Floats32
from xlingual.corpus.speech import Speech
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.tables import check_table_output, write_table
from xlingual.scorer import Scorer
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import for_listening
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, ModelLike, as_corpus, as_model


@job
def likelihoods(model: ModelLike, data: DataLike, *, out: PathLike | None = None) -> Outcome[Floats32]:
    """The log-likelihood of each state at each frame, (frames, states). A Kaldi system's states are its pdf ids.

    >>> likelihoods("demo/train", "demo/russian/dev")["ru_0268"].ndim
    2
    """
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
@click.option(
    "--out",
    required=True,
    metavar="SPEC",
    help="The Kaldi table to write, with a matrix of frames by states for each utterance: ark:FILE, "
    "ark,scp:FILE.ark,FILE.scp, or ark:- for a pipe.",
)
def command(**arguments: Any) -> object:
    """Write the log-likelihood of each state at each frame.

    For a Kaldi system, the columns are its pdf ids. The speech needs no transcripts, so the options of pronunciation
    can be left out.

    \b
    Example, after `xlingual demo demo`:
      xlingual likelihoods --model demo/train --data demo/russian/dev \\
          --out ark:likelihoods.ark
    """
    return likelihoods(**arguments)
