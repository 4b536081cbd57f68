"""xlingual mpcca evaluate"""

import json
from typing import Any

import click
import numpy as np

from xlingual.corpus import Corpus, Utterance
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.tracks.plot import check_plot, plot_tracks
from xlingual.mpcca.evaluation import Agreement, evaluate
from xlingual.tools.common import options
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import AlignmentsLike, DataLike, as_corpus
from xlingual.tools.mpcca.common import MpccaLike, as_mpcca, model_option, target_options
from xlingual.tools.mpcca.targets import SpellingsLike, TracksLike, as_targets


@job
def mpcca_evaluate(
    model: MpccaLike,
    data: DataLike,
    targets: TracksLike | None = None,
    alignment: AlignmentsLike | None = None,
    *,
    phones: SpellingsLike | None = None,
    track_rate: float | None = None,
    track_scale: float | None = None,
    plot: PathLike | None = None,
    plot_utterance: str | None = None,
) -> Agreement:
    """RMSE and correlation for each channel. `plot` draws one utterance, by default the first."""
    corpus, model = as_corpus(data), as_mpcca(model).giving("positions")
    scale = track_scale or model.track_scale
    wanted = as_targets(corpus, targets, alignment, phones, model.channels, track_rate, scale)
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
@click.option("--plot", metavar="FILE", help="Draw estimated against measured tracks, as .png, .svg or .pdf.")
@click.option("--plot-utterance", metavar="ID", help="[default: the first]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool, **arguments: Any) -> object:
    """Compare the estimates with measured tracks."""
    found = mpcca_evaluate(**arguments)
    click.echo(json.dumps(_report(found), allow_nan=False) if as_json else found)
    return f"evaluated {found.utterances} utterances ({found.frames} frames), skipped {len(found.skipped)}"


def _report(found: Agreement) -> dict[str, object]:
    def figures(error: float, r: float) -> dict[str, float | None]:
        return {"rmse": error, "r": None if np.isnan(r) else r}

    channels = dict(zip(found.channels, map(figures, found.errors, found.correlations), strict=True))
    return {**figures(found.rmse, found.correlation), "frames": found.frames, "channels": channels}
