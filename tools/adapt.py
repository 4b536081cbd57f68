"""xlingual adapt"""

from dataclasses import replace
from typing import Any

from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import ModelOutput
from xlingual.tools.common import encoders, options, placing
from xlingual.tools.common.encoders import PhonesLike, as_spellings
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job, note_unused
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model, models_beside
from xlingual.training.baum_welch import Trained
from xlingual.training.map import map_adapt
from xlingual.training.speakers import with_sat_trained


@job
def adapt(
    model: ModelLike,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | ModelOutput | None = None,
    corrected: PathLike | None = None,
    phones: PhonesLike = None,
) -> Trained:
    """Adapt a model to another speaker, channel or domain, from some transcribed speech.

    All the models of a folder are adapted. `corrected` is recordings with TextGrids, whose conventions the model then
    keeps for `align`; `phones` gives the IPA of private names in them.
    """
    simpler = models_beside(model)
    corpus, model = as_corpus(data, lexicon), as_model(model)
    note_unused({"--phones": phones is not None and corrected is None}, "without --corrected")
    placing.check_corrected(corrected)
    output = ModelOutput.of(out)
    prepared = for_aligning(model, corpus)
    speech = prepared.speech(keep=True)
    adapted = map_adapt(prepared.model, speech)
    model = with_sat_trained(adapted.model, prepared.model, speech, map_adapt)
    adapted = replace(adapted, model=placing.with_conventions(model, corrected, as_spellings(phones)))
    if output:
        others = map(prepared.beside, simpler)
        output.write(adapted.model, corpus, [map_adapt(other.model, other.speech(keep=True)).model for other in others])
    return adapted


@command_line("adapt")
@options.model
@options.data
@options.model_out
@placing.corrected
@encoders.phones
def command(**arguments: Any) -> object:
    """Adapt a model to new speech.

    Transcribed speech of another speaker, microphone or room moves the model by one affine map, and then by MAP.
    --phones serves only for --corrected.

    \b
    Example, after `xlingual demo demo`:
      xlingual adapt --model demo/train --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --out adapted
    """
    return adapt(**arguments)
