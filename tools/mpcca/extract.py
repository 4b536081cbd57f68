"""xlingual mpcca extract"""

from functools import partial
from typing import Any

import click

from xlingual.base.arrays import Frames
from xlingual.formats.features import FeatureOutput
from xlingual.formats.files.reading import PathLike
from xlingual.frontend import Extract, FrontEnd
from xlingual.mpcca.extractor import Output
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, as_corpus, as_front_end
from xlingual.tools.mpcca.common import MpccaLike, as_mpcca, front_end_option, model_option


@job
def mpcca_extract(
    model: MpccaLike,
    data: DataLike,
    *,
    out: PathLike | FeatureOutput | None = None,
    output: Output = "positions",
    tandem: bool = False,
    front_end: FrontEnd | None = None,
) -> Outcome[Frames]:
    """The positions or the latent vector of each frame: (frames, channels) or (frames, rank).

    With `tandem`, or a `front_end`, they follow that front end's features (by default 39 MFCCs) on its frames.

    >>> from xlingual.mpcca.design import mel_cepstra
    >>> from xlingual.tools import api
    >>> from xlingual.tools.demo import DATA
    >>> speech = DATA / "russian" / "train"
    >>> tracks = {key: frames[:, 1:3] for key, frames in api.features(mel_cepstra(), speech).items()}
    >>> model = api.mpcca_train(speech, tracks, components=2, starts=1, passes=1).model
    >>> mpcca_extract(model, speech)["ru_0050"].shape == tracks["ru_0050"].shape
    True
    """
    corpus, model = as_corpus(data), as_mpcca(model).giving(output)
    destination = FeatureOutput.of(out)
    if tandem or front_end:
        speech = speech_in(as_front_end(front_end, corpus).then(Extract(model)), corpus)
        made = speech.map(lambda _, frames: frames, "extracting")
    else:
        speech = speech_in(model.front_end, corpus)
        made = speech.map(lambda _, frames: model.extract(frames), "extracting")
    write = partial(destination.write, shift=speech.front_end.cepstra.shift) if destination else None
    return Outcome[Frames]("extracted from", corpus).gather(made, write)


@command_line("extract")
@model_option
@options.data
@options.features_out
@click.option(
    "--latent",
    is_flag=True,
    help="Write each frame's latent vector, in place of the estimated positions or phonological features.",
)
@click.option(
    "--tandem",
    is_flag=True,
    help="Put acoustic features before the estimates in each frame: 39 MFCCs, the stored features, or those "
    "of --config.",
)
@front_end_option(
    "An HTK config or Kaldi's mfcc.conf with the acoustic features to put before the estimates. It "
    "implies --tandem. Repeat it for several."
)
def command(latent: bool, **arguments: Any) -> object:
    """Write the estimates as features for HTK or Kaldi.

    The speech needs no transcripts, so the options of pronunciation can be left out.

    \b
    Example, after that of `xlingual mpcca train`:
      xlingual mpcca extract --model phonology.npz --data demo/russian/dev \\
          --out ark:phonology.ark
    """
    return mpcca_extract(output="latent" if latent else "positions", **arguments)
