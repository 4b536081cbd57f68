"""xlingual adapt"""

from typing import Any

from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.model import AcousticModel
from xlingual.model.coverage import covering
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model, monophones_beside
from xlingual.training.baum_welch import Trained
from xlingual.training.map import map_adapt


@job
def adapt(
    model: ModelLike,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    monophones: AcousticModel | None = None,
) -> Trained:
    """Adapt a model to another speaker, channel or domain, from some transcribed speech.

    `monophones`, by default those beside the triphones of a folder, are adapted and written along with the model.
    """
    monophones = monophones or monophones_beside(model)
    corpus, model = as_corpus(data, lexicon), as_model(model)
    output = ModelOutput.of(out)
    prepared = for_aligning(model, corpus)
    model, speech = prepared.model, prepared.speech(keep=True)
    adapted = map_adapt(model, speech)
    if output:
        output.write(adapted.model, corpus, monophones and map_adapt(covering(monophones, corpus), speech).model)
    return adapted


@command_line("adapt")
@options.model
@options.data
@options.model_out
def command(**arguments: Any) -> object:
    """Adapt a model to new speech."""
    return adapt(**arguments)
