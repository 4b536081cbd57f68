"""xlingual features"""

from functools import partial
from typing import Any

from xlingual.base.arrays import Frames
from xlingual.formats.features import FeatureOutput
from xlingual.formats.files.reading import PathLike
from xlingual.formats.htk.kind import USER
from xlingual.formats.htk.parameters import storable
from xlingual.frontend import FrontEnd
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, ModelLike, as_corpus, as_front_end, models_beside


@job
def features(
    model: ModelLike | FrontEnd, data: DataLike, *, out: PathLike | FeatureOutput | None = None
) -> Outcome[Frames]:
    """The frames that a model receives, or that a front end makes.

    HTK's files stop short of what HTK itself applies on loading: `_N`, and a model's input transform. A folder
    gives the features of the model at its top, which is the one that a toolkit finds there.

    >>> features("demo/transfer", "demo/russian/dev")["ru_0268"].shape[1]  # (frames, dimension)
    42
    """
    corpus = as_corpus(data)
    # As in HCopy, a config without a sample rate takes each recording as it is.
    front_end = model if isinstance(model, FrontEnd) else as_front_end(next(iter(models_beside(model)), model), corpus)
    output = FeatureOutput.of(out)
    front_end, kind = storable(front_end) if output and output.is_htk else (front_end, USER)
    made = speech_in(front_end, corpus, exact=True).map(lambda _, frames: frames, "features", apart=True)
    write = partial(output.write, kind=kind, shift=front_end.cepstra.shift) if output else None
    return Outcome[Frames]("computed the features of", corpus).gather(made, write)


@command_line("features")
@options.model
@options.data
@options.features_out
def command(**arguments: Any) -> object:
    """Compute features from audio, for a config or a model.

    Give -C alone for the features that a config describes, or a model for those that it takes. The speech needs no
    transcripts, so the options of pronunciation can be left out.

    \b
    Example, after `xlingual demo demo`:
      xlingual features --model demo/transfer --data demo/russian/dev \\
          --out ark,scp:feats.ark,feats.scp
    """
    return features(**arguments)
