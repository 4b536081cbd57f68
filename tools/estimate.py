"""xlingual estimate"""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import click

from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.formats.native.statistics import Gathered, model_digest
from xlingual.model import AcousticModel
from xlingual.model.coverage import with_spoken_noise
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_listening
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model, models_beside
from xlingual.tools.sum import sum_statistics
from xlingual.training import estimation
from xlingual.training.baum_welch import Trained
from xlingual.training.statistics import Statistics


@job
def estimate(
    model: ModelLike,
    parts: Iterable[PathLike | Gathered],
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    min_examples: int = estimation.MIN_EXAMPLES,
    maximum_likelihood: bool = False,
) -> Trained:
    """Update `model` from the statistics of all its shards.

    With `data`, the folder also gets what `train` adds to it: the dictionary, or Kaldi's alignments.
    The statistics are those of a folder's best model, and its others are written as they are.
    """
    simpler = models_beside(model)
    model, corpus = as_model(model), None if data is None else as_corpus(data, lexicon)
    gathered = sum_statistics(parts)
    output = ModelOutput.of(out)
    if gathered.model != model_digest(model):
        model = with_spoken_noise(model)  # as `accumulate` adds for unknown words
    _check_fit(gathered, model)
    model = for_listening(model, corpus) if corpus else model
    priors = estimation.MAXIMUM_LIKELIHOOD if maximum_likelihood else estimation.CAUTIOUS
    update = partial(estimation.estimate, priors=priors, min_examples=min_examples)
    statistics, given = gathered.statistics, model
    model = update(given, statistics)
    if given.speaker_adaptive:
        twin = given.for_adapted_speech()
        model = model.with_sat((update(twin, gathered.adapted) if gathered.adapted else twin).mixtures)
    if output:
        if simpler:
            logger.warning("the statistics are those of the folder's best model, so its others stay as they were")
        output.write(model, corpus, simpler)
    return Trained.of(model, statistics, [statistics.log_likelihood_per_frame], gathered.skipped)


def _check_fit(gathered: Gathered, model: AcousticModel) -> None:
    sets = [model, model.for_adapted_speech()] if gathered.adapted else [model]
    if (gathered.model, gathered.shapes) != (model_digest(model), [Statistics.zeros(each).shapes for each in sets]):
        raise XlingualError("the statistics were gathered with another model")
    for (_, total), given in Counter((shard.corpus, shard.total) for shard in gathered.shards).items():
        if given < total:
            raise XlingualError(f"only {given} of {total} shards are here; did a job fail?")


@command_line("estimate")
@click.argument("parts", nargs=-1, required=True, metavar="STATISTICS...")
@options.model
@options.optional_data
@options.model_out
@options.min_examples
@options.maximum_likelihood
def command(**arguments: Any) -> object:
    """Re-estimate a model from gathered statistics.

    STATISTICS are files that `accumulate` or `sum` wrote with this model, and must cover all the shards. Nothing is
    learnt from --data: with it, the folder also gets the dictionary, or Kaldi's alignments.

    \b
    Example, after that of `xlingual accumulate`:
      xlingual estimate 1.acc 2.acc --model demo/train --out estimated
    """
    return estimate(**arguments)
