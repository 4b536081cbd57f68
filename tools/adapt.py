"""xlingual adapt"""

from typing import Any

from xlingual import adaptation
from xlingual.coverage import covering
from xlingual.formats.corpus import excerpt
from xlingual.formats.models import ModelOutput
from xlingual.formats.reading import PathLike
from xlingual.identify import identified
from xlingual.segmentation import segment
from xlingual.speech import Speech
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.tools.running import command_line, job
from xlingual.training import Trained


@job
def adapt(
    model: ModelLike, data: DataLike, lexicon: LexiconLike = None, *, out: PathLike | ModelOutput | None = None
) -> Trained:
    """Adapt a model to another speaker, channel or domain, from some transcribed speech."""
    corpus, model = as_corpus(data, lexicon), as_model(model)
    output = ModelOutput.of(out)
    model = identified(covering(model, corpus), corpus)
    adapted = adaptation.adapt(model, Speech(segment(corpus, excerpt, model).spoken, model.front_end, keep=True))
    if output:
        output.write(adapted.model, corpus)
    return adapted


@command_line("adapt")
@options.model
@options.data
@options.model_out
def command(**arguments: Any) -> object:
    """Adapt a model to new speech."""
    return adapt(**arguments)
