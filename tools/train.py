"""xlingual train"""

from dataclasses import replace
from functools import partial
from typing import Any

import click

from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.config import with_stock_stages
from xlingual.formats.models import ModelOutput, default_front_end
from xlingual.frontend import FrontEnd
from xlingual.recognition.identify import recorded_rate
from xlingual.tools import mpcca_tandem
from xlingual.tools.common import encoders, options
from xlingual.tools.common.builtin import with_builtin_layers
from xlingual.tools.common.encoders import EncoderLike, as_encoder
from xlingual.tools.common.preparing import for_aligning, for_learning, speech_in
from xlingual.tools.common.running import command_line, job, note_unused
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_front_end, as_model, models_beside
from xlingual.tools.mpcca_tandem import ExtractorLike, tandem_front_end
from xlingual.training.baum_welch import MAX_GAUSSIANS, Trained, reestimate, train_from_flat
from xlingual.training.estimation import CAUTIOUS, MAXIMUM_LIKELIHOOD, MIN_EXAMPLES
from xlingual.training.speakers import with_sat_trained
from xlingual.transfer.discriminative import Lesson


@job
def train(
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    model: ModelLike | FrontEnd | None = None,
    out: PathLike | ModelOutput | None = None,
    iterations: int = 2,
    gaussians: int | None = None,
    min_examples: int = MIN_EXAMPLES,
    extractor: ExtractorLike | None = None,
    encoder: EncoderLike | None = None,
    maximum_likelihood: bool = False,
) -> Trained:
    """Re-estimate `model`. With only a front end, or nothing, train from a flat start.

    `iterations` passes are made at each size, and `gaussians` is the size to which states grow. Each pass has the
    model before it as its prior; with `maximum_likelihood` it has none, and is HERest's. All the models of a folder
    are trained. With an `encoder`, a flat start goes on to a model on its frames, which can serve as a source.

    >>> train("demo/russian/train", "demo/russian/lexicon.txt", model="demo/train", iterations=1).utterances
    11
    """
    corpus, simpler = as_corpus(data, lexicon), models_beside(model)
    model = model if model is None or isinstance(model, FrontEnd) else as_model(model)
    output = ModelOutput.of(out)
    heard_by = as_encoder(encoder)
    if model is None or isinstance(model, FrontEnd):
        given = {"--maximum-likelihood": maximum_likelihood, "--min-examples": min_examples != MIN_EXAMPLES}
        note_unused(given, "in a flat start")
        if model is not None:
            model = with_stock_stages(model)
        elif output:
            model = default_front_end(output.format, recorded_rate(corpus), output.lang)
        pieces = for_learning(corpus)
        speech = speech_in(tandem_front_end(as_front_end(model, corpus), extractor, pieces), pieces, keep=True)
        trained = train_from_flat(speech, iterations, gaussians or MAX_GAUSSIANS)
        if heard_by:
            learnt = Lesson.of(trained.model, speech, with_builtin_layers(heard_by)).learn(context=False)
            simpler = [trained.model]
            trained = replace(trained, model=learnt.model)
    elif extractor is not None or heard_by:
        raise XlingualError("a model's features are fixed, so --extractor and --encoder need a flat start")
    else:
        prepared = for_aligning(model, corpus)
        run = partial(
            reestimate,
            iterations=iterations,
            gaussians=gaussians,
            min_examples=min_examples,
            priors=MAXIMUM_LIKELIHOOD if maximum_likelihood else CAUTIOUS,
        )
        speech = prepared.speech(keep=True)
        trained = run(prepared.model, speech)
        trained = replace(trained, model=with_sat_trained(trained.model, prepared.model, speech, run))
        others = (prepared.beside(other) for other in simpler if output)
        simpler = [run(other.model, other.speech(keep=True)).model for other in others]
    if output:
        output.write(trained.model, corpus, simpler)
    return trained


@command_line("train")
@options.optional_model
@options.data
@options.model_out
@mpcca_tandem.extractor
@encoders.encoder("A pretrained speech encoder on whose frames a flat start goes on to make a second model.")
@click.option(
    "--iterations",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    metavar="N",
    help="The passes of Baum-Welch over the speech, for each size to which the states grow.",
)
@click.option(
    "--gaussians",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Split each state's Gaussians up to this many. From a flat start, states with little speech get "
    f"fewer.  [default: {MAX_GAUSSIANS} from a flat start; a given model keeps its size]",
)
@options.min_examples
@options.maximum_likelihood
def command(**arguments: Any) -> object:
    """Train from a flat start, or re-estimate a model.

    With --model or -H, that model is re-estimated. Without one, monophones are trained from the speech alone, on the
    features of any -C. --extractor and --encoder are only for such a flat start, and the options of re-estimation only
    for a given model.

    \b
    Example, after `xlingual demo demo`:
      xlingual train --model demo/train --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --iterations 1 --out retrained
    """
    return train(**arguments)
