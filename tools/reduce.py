"""xlingual reduce"""

from typing import Any

import click

from xlingual.base.arrays import Floats
from xlingual.corpus import Corpus
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.model import AcousticModel
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model, models_beside
from xlingual.training.baum_welch import occupancy_of
from xlingual.training.reduce import reduce_model
from xlingual.training.statistics import accumulate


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

    With `data`, the states that are used most keep most. All the models of a folder are held to the same budget.
    """
    if gaussians and fraction:
        raise XlingualError("give --gaussians or --fraction, not both")
    simpler = models_beside(model)
    model, corpus = as_model(model), None if data is None else as_corpus(data, lexicon)
    output = ModelOutput.of(out)

    def smaller(whole: AcousticModel) -> AcousticModel:
        budget = gaussians or max(
            round((fraction or 0.5) * whole.gaussian_count), min(whole.state_count, whole.gaussian_count)
        )
        return reduce_model(whole, budget, _occupancy(whole, corpus) if corpus else None)

    model = smaller(model)
    if output:
        output.write(model, corpus, list(map(smaller, simpler)))
    return model


def _occupancy(model: AcousticModel, corpus: Corpus) -> Floats:
    prepared = for_aligning(model, corpus)
    statistics = accumulate(prepared.model, prepared.speech(), label="counting")
    return occupancy_of(prepared.model, statistics)[: model.state_count]


@command_line("reduce")
@options.model
@options.optional_data
@options.model_out
@click.option(
    "--gaussians",
    type=click.IntRange(1),
    metavar="N",
    help="The number of Gaussians to keep in the whole model, in place of --fraction.",
)
@click.option(
    "--fraction",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="X",
    help="The share of the model's Gaussians to keep. Each state keeps at least one.  [default: 0.5]",
)
def command(**arguments: Any) -> object:
    """Merge Gaussians to a budget, by least loss.

    It needs no speech. With transcribed speech, the states that are used most keep most Gaussians.

    \b
    Example, after `xlingual demo demo`:
      xlingual reduce --model demo/train --fraction 0.75 --out smaller
    """
    return f"kept {reduce(**arguments).gaussian_count} Gaussians"
