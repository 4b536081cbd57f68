"""xlingual estimate"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import click

from xlingual import estimation
from xlingual.coverage import with_spoken_noise
from xlingual.errors import XlingualError
from xlingual.formats.models import ModelOutput
from xlingual.formats.reading import PathLike
from xlingual.formats.statistics import Gathered, model_digest
from xlingual.identify import identified
from xlingual.statistics import Statistics
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.tools.running import command_line, job
from xlingual.tools.sum import sum_statistics
from xlingual.training import Trained


@job
def estimate(
    model: ModelLike,
    parts: Iterable[PathLike | Gathered],
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    min_examples: int = 3,
) -> Trained:
    """Update `model` from the statistics of all its shards.

    With `data`, the folder also gets what `train` adds to it: the dictionary, or Kaldi's alignments.
    """
    model, corpus = as_model(model), None if data is None else as_corpus(data, lexicon)
    statistics, digest, shards, skipped = sum_statistics(parts)
    output = ModelOutput.of(out)
    if digest != model_digest(model):
        model = with_spoken_noise(model)  # as `accumulate` adds for unknown words
    if (digest, statistics.shapes) != (model_digest(model), Statistics.zeros(model).shapes):
        raise XlingualError("the statistics were gathered with another model")
    for (_, total), given in Counter((shard.corpus, shard.total) for shard in shards).items():
        if given < total:
            raise XlingualError(f"only {given} of {total} shards are here; did a job fail?")
    model = identified(model, corpus) if corpus else model
    model = estimation.estimate(model, statistics, min_examples=min_examples)
    if output:
        output.write(model, corpus)
    return Trained(model, (statistics.log_likelihood_per_frame,), statistics.frames, statistics.utterances, skipped)


@command_line("estimate")
@click.argument("parts", nargs=-1, required=True, metavar="STATISTICS...")
@options.model
@options.optional_data
@options.model_out
@click.option("--min-examples", type=click.IntRange(0), default=3, show_default=True, help="As HERest's -m.")
def command(**arguments: Any) -> object:
    """Re-estimate a model from gathered statistics."""
    return estimate(**arguments)
