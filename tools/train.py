"""xlingual train"""

from typing import Any

import click

from xlingual.coverage import check_learnable, covering
from xlingual.formats.corpus import excerpt
from xlingual.formats.kaldi.config import with_stock_stages
from xlingual.formats.models import ModelOutput, default_front_end
from xlingual.formats.reading import PathLike
from xlingual.frontend import FrontEnd
from xlingual.identify import identified, recorded_rate
from xlingual.segmentation import segment
from xlingual.speech import Speech
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_front_end, as_model
from xlingual.tools.running import command_line, job
from xlingual.training import MAX_GAUSSIANS, Trained, reestimate, train_from_flat


@job
def train(
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    model: ModelLike | FrontEnd | None = None,
    out: PathLike | ModelOutput | None = None,
    iterations: int = 2,
    gaussians: int | None = None,
    min_examples: int = 3,
) -> Trained:
    """Re-estimate `model` as HERest does. With only a front end, or nothing, train from a flat start.

    `iterations` passes are made at each size, and `gaussians` is the size to which states grow.
    """
    corpus = as_corpus(data, lexicon)
    model = model if model is None or isinstance(model, FrontEnd) else as_model(model)
    output = ModelOutput.of(out)
    if model is None or isinstance(model, FrontEnd):
        check_learnable(corpus)
        if model is not None:
            model = with_stock_stages(model)
        elif output:
            model = default_front_end(output.format, recorded_rate(corpus), output.lang)
        speech = Speech(segment(corpus, excerpt).spoken, as_front_end(model, corpus), keep=True)
        trained = train_from_flat(speech, iterations, gaussians or MAX_GAUSSIANS)
    else:
        model = identified(covering(model, corpus), corpus)
        pieces = segment(corpus, excerpt, model).spoken
        speech = Speech(pieces, model.front_end, keep=iterations > 1 or gaussians is not None)
        trained = reestimate(model, speech, iterations, gaussians=gaussians, min_examples=min_examples)
    if output:
        output.write(trained.model, corpus)
    return trained


@command_line("train")
@options.optional_model
@options.data
@options.model_out
@click.option("--iterations", type=click.IntRange(1), default=2, show_default=True, help="Passes at each size.")
@click.option("--gaussians", type=click.IntRange(1, 4096), help="Split states up to this many Gaussians.")
@click.option("--min-examples", type=click.IntRange(0), default=3, show_default=True, help="As HERest's -m.")
def command(**arguments: Any) -> object:
    """Train from a flat start, or re-estimate a model."""
    return train(**arguments)
