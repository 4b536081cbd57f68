"""xlingual mpcca evaluate"""

import json
from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from xlingual.corpus import Corpus, Utterance
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.tracks.plot import check_plot, plot_tracks
from xlingual.mpcca.evaluation import Agreement, evaluate
from xlingual.tools.common import options
from xlingual.tools.common.encoders import PhonesLike
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import AlignmentsLike, DataLike, as_corpus
from xlingual.tools.mpcca.common import MpccaLike, as_mpcca, model_option, target_options
from xlingual.tools.mpcca.targets import TracksLike, as_targets

_MARGIN = 0.05  # seconds beside what is loud, for the weak sounds at the edges of words


@job
def mpcca_evaluate(
    model: MpccaLike,
    data: DataLike,
    targets: TracksLike | None = None,
    alignment: AlignmentsLike | None = None,
    *,
    phones: PhonesLike = None,
    sensors: Sequence[str] = (),
    silence: bool = False,
    track_rate: float | None = None,
    track_scale: float | None = None,
    plot: PathLike | None = None,
    plot_utterance: str | None = None,
) -> Agreement:
    """RMSE and correlation for each channel, over speech, or with `silence` over all frames.

    `plot` draws one utterance, by default the first. `table()` of the result is (channels, 2).

    >>> from xlingual.mpcca.design import mel_cepstra
    >>> from xlingual.tools import api
    >>> from xlingual.tools.demo import DATA
    >>> speech = DATA / "russian" / "train"
    >>> tracks = {key: frames[:, 1:3] for key, frames in api.features(mel_cepstra(), speech).items()}
    >>> model = api.mpcca_train(speech, tracks, components=2, starts=1, passes=1).model
    >>> mpcca_evaluate(model, speech, tracks).table().shape
    (2, 2)
    """
    corpus, model = as_corpus(data), as_mpcca(model).giving("positions")
    if silence and alignment is not None and targets is not None:
        raise XlingualError("--alignment leaves silence out, and --silence scores it; give one of them")
    wanted = as_targets(
        corpus,
        targets,
        alignment,
        phones,
        model.channels,
        rate=track_rate,
        scale=track_scale or model.track_scale,
        sensors=tuple(sensors) or model.sensors,
        margin=None if silence else _MARGIN,
    )
    if plot is not None:
        check_plot(plot)
    speech = speech_in(model.front_end, corpus)
    agreement = evaluate(model, speech, wanted)
    if plot is not None:
        utterance, clock = _usable(corpus, plot_utterance), model.front_end.clock
        estimated = model.extract(speech.frames(utterance))
        plot_tracks(
            plot, utterance.id, model.channels, wanted(utterance, clock, len(estimated)).tracks, estimated, clock
        )
    return agreement


def _usable(corpus: Corpus, name: str | None) -> Utterance:
    for utterance in corpus.utterances:
        if utterance.id not in corpus.skipped and name in (None, utterance.id):
            return utterance
    raise XlingualError(f"there is no utterance {name} to draw")


@command_line("evaluate")
@model_option
@options.data
@target_options
@click.option(
    "--silence",
    is_flag=True,
    help="Score every frame of --targets, pauses too. Otherwise only speech is scored, as --alignment or the "
    "loudness finds it.",
)
@click.option(
    "--plot",
    metavar="FILE",
    help="Draw the estimated and the true tracks of one utterance to this .png, .svg or .pdf file. It needs "
    "matplotlib.",
)
@click.option("--plot-utterance", metavar="ID", help="The id of the utterance that --plot draws.  [default: the first]")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the error and the correlation of each channel as one JSON object."
)
def command(as_json: bool, **arguments: Any) -> object:
    """Compare the estimates with measured tracks.

    It prints the root mean square error and the correlation of each channel. With --alignment alone, the truth is the
    phonological features of its phones. The speech needs no transcripts, so the options of pronunciation can be left
    out.

    \b
    Example, after that of `xlingual mpcca train`:
      xlingual mpcca evaluate --model phonology.npz --data demo/russian/dev \\
          --alignment demo/russian/dev/ref.ctm --phones demo/russian/phones.tsv
    """
    found = mpcca_evaluate(**arguments)
    click.echo(json.dumps(_report(found), allow_nan=False) if as_json else found)
    return f"evaluated {found.utterances} utterances ({found.frames} frames), skipped {len(found.skipped)}"


def _report(found: Agreement) -> dict[str, object]:
    def figures(error: float, r: float) -> dict[str, float | None]:
        return {"rmse": error, "r": None if np.isnan(r) else r}

    channels = dict(zip(found.channels, map(figures, found.errors, found.correlations, strict=True), strict=True))
    return {**figures(found.rmse, found.correlation), "frames": found.frames, "channels": channels}
