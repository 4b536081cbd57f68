"""xlingual adapt"""

from typing import Any

from xlingual import adaptation
from xlingual.coverage import covering
from xlingual.formats.models import ModelOutput
from xlingual.formats.reading import PathLike
from xlingual.model import AcousticModel
from xlingual.tools import options
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.tools.monophones import monophones_beside, monophones_of_command
from xlingual.tools.preparing import for_aligning
from xlingual.tools.running import command_line, job
from xlingual.training import Trained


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
    adapted = adaptation.adapt(model, speech)
    if output:
        output.write(adapted.model, corpus, monophones and adaptation.adapt(covering(monophones, corpus), speech).model)
    return adapted


@command_line("adapt")
@options.model
@options.data
@options.model_out
def command(**arguments: Any) -> object:
    """Adapt a model to new speech."""
    return adapt(monophones=monophones_of_command(), **arguments)
