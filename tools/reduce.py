"""xlingual reduce"""

from typing import Any

import click

from xlingual.arrays import tally
from xlingual.coverage import covering
from xlingual.errors import XlingualError
from xlingual.formats.models import ModelOutput
from xlingual.formats.reading import PathLike
from xlingual.identify import identified
from xlingual.model import AcousticModel
from xlingual.reduction import reduce_model
from xlingual.speech import Speech
from xlingual.statistics import accumulate
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.tools.running import command_line, job


@job
def reduce(
    model: ModelLike,
    *,
    gaussians: int | None = None,
    fraction: float | None = None,
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    out: PathLike | ModelOutput | None = None,
) -> AcousticModel:
    """Merge Gaussians down to a number, or to a fraction of those there are (by default half).

    With `data`, the states that are used most keep most.
    """
    if gaussians and fraction:
        raise XlingualError("give --gaussians or --fraction, not both")
    model, corpus = as_model(model), None if data is None else as_corpus(data, lexicon)
    output = ModelOutput.of(out)
    occupancy = None
    if corpus:
        aligning = identified(covering(model, corpus), corpus)
        counts = accumulate(aligning, Speech(corpus, aligning.front_end), label="counting").streams[0].counts
        occupancy = tally(aligning.streams[0].owners, counts)[: model.state_count]
    smaller = reduce_model(model, gaussians or round((fraction or 0.5) * model.gaussian_count), occupancy)
    if output:
        output.write(smaller, corpus)
    return smaller


@command_line("reduce")
@options.model
@options.optional_data
@options.model_out
@click.option("--gaussians", type=click.IntRange(1), metavar="N", help="How many to keep in all.")
@click.option("--fraction", type=click.FloatRange(0, 1, min_open=True), help="What part to keep.  [default: 0.5]")
def command(**arguments: Any) -> object:
    """Merge Gaussians to a budget, by least loss."""
    return f"kept {reduce(**arguments).gaussian_count} Gaussians"
