"""xlingual mpcca train | extract | evaluate | export"""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import click
import numpy as np

from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.features import FeatureOutput
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.models import ModelOutput, read_front_end
from xlingual.formats.plugin import read_extractor, write_plugin
from xlingual.formats.tracks.plot import check_plot, plot_tracks
from xlingual.frontend import Extract, FrontEnd
from xlingual.mpcca.design import SYSTEMS, Design, Estimate, Noise, Smoothing, mel_cepstra
from xlingual.mpcca.evaluation import Agreement, evaluate
from xlingual.mpcca.extractor import Mpcca, Output
from xlingual.mpcca.training import TrainedMpcca, train_mpcca
from xlingual.recognition.identify import recorded_rate
from xlingual.tools.common import options
from xlingual.tools.common.outcome import Outcome
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import AlignmentsLike, DataLike, as_corpus, as_front_end
from xlingual.tools.mpcca_targets import SpellingsLike, TracksLike, as_targets

MpccaLike = PathLike | Mpcca


def as_mpcca(model: MpccaLike) -> Mpcca:
    extractor = model if isinstance(model, Mpcca) else read_extractor(model)
    if not isinstance(extractor, Mpcca):
        raise FormatError(model, f"expected an mPCCA model, found a {extractor.plugin} model")
    return extractor


@job
def mpcca_train(
    data: DataLike,
    targets: TracksLike | None = None,
    alignment: AlignmentsLike | None = None,
    *,
    out: PathLike | None = None,
    system: str | Design | None = None,
    front_end: FrontEnd | None = None,
    phones: SpellingsLike | None = None,
    channels: Sequence[str] = (),
    track_rate: float | None = None,
    track_scale: float | None = None,
    **changes: Any,
) -> TrainedMpcca:
    """Train towards measured `targets`, or without them towards the phonological features of an `alignment`.

    `system` is a `Design`, or the name of one in `SYSTEMS`; `changes` replace its fields.
    """
    system = system or ("phonological" if targets is None else "extended")
    if isinstance(system, str) and system not in SYSTEMS:
        raise XlingualError(f"the system must be one of {', '.join(SYSTEMS)}, not {system!r}")
    design = SYSTEMS[system] if isinstance(system, str) else system
    design = replace(design, **{name: value for name, value in changes.items() if value is not None})
    corpus = as_corpus(data)
    wanted = as_targets(corpus, targets, alignment, phones, channels, track_rate, track_scale or 1.0)
    if out is not None:
        check_output(out, folder=False)
    if front_end is None and (rate := recorded_rate(corpus)):
        front_end = mel_cepstra(min(rate, 16000), normalised=targets is None)
    features = as_front_end(front_end, corpus)
    trained = train_mpcca(speech_in(features, corpus, keep=True), wanted, design)
    trained = replace(trained, model=replace(trained.model, track_scale=track_scale or 1.0))
    if out is not None:
        write_plugin(out, trained.model)
    return trained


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
    """The positions or the latent vector of each frame.

    With `tandem`, or a `front_end`, they follow that front end's features (by default 39 MFCCs) on its frames.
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


@job
def mpcca_export(model: MpccaLike, out: PathLike | ModelOutput) -> None:
    """Write the joint mixture as a full-covariance HTK model of one state."""
    model = as_mpcca(model)
    if output := ModelOutput.of(out):
        output.write(model.joint_model())


def _together(*decorators: options.Decorator) -> options.Decorator:
    def decorate(function: options.Function) -> options.Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


_POSITIVE = click.FloatRange(0, 1e9, min_open=True)
_model = click.option("--model", required=True, metavar="FILE", help="From `mpcca train`.")
_front_end = options.group(
    "front_end",
    lambda config: read_front_end(config) if config else None,
    click.option("-C", "--config", metavar="FILE", multiple=True, help="The options of the acoustic features."),
)
_targets = _together(
    click.option("--targets", metavar="SPEC", help="Measured tracks: a folder, a table, an .npz, ark:... or scp:..."),
    click.option("--alignment", metavar="PATH", help="Phones. With --targets, it only says which frames are silence."),
    click.option("--phones", metavar="FILE", help="Lines of a phone and its IPA, if the names are private."),
    click.option(
        "--track-rate", type=_POSITIVE, metavar="HZ", help="Of tracks without times.  [default: a row a frame]"
    ),
    click.option("--track-scale", type=_POSITIVE, metavar="X", help="Multiplies the tracks. The model records it."),
)


@click.group("mpcca")
def command() -> None:
    """Estimate articulatory or phonological features from speech."""


@command_line("train")
@options.data
@_targets
@click.option("--out", required=True, metavar="FILE", help="The model to write.")
@click.option("--channels", default="", metavar="A,B,...", help="Those to use, by name.  [default: all]")
@_front_end
@click.option("--system", type=click.Choice(list(SYSTEMS)), help="Sets those below.  [default: extended, phonological]")
@click.option("--components", type=int, metavar="M", help="Of each mixture, at most.")
@click.option("--rank", type=int, metavar="Q", help="The size of the latent vector.")
@click.option("--noise", type=click.Choice(get_args(Noise)), help="Which covariances the noise may have.")
@click.option("--shrinkage", type=float, metavar="FRAMES", help="The weight of the mean covariance in each.")
@click.option("--passes", type=int, metavar="N", help="Of EM.")
@click.option("--starts", type=int, metavar="N", help="Mixtures to average.")
@click.option("--sharpness", type=float, metavar="X", help="The power of the posteriors in mapping.")
@click.option("--estimate", type=click.Choice(get_args(Estimate)))
@click.option("--smoothing", type=click.Choice(get_args(Smoothing)))
@click.option("--context", type=int, metavar="FRAMES", help="To either side.")
@click.option("--inputs", type=int, metavar="N", help="Principal components to keep of those frames.")
@click.option("--seed", type=int, metavar="N")
def _train(channels: str, **arguments: Any) -> object:
    """Train on measured tracks, or on the phones of an alignment."""
    return mpcca_train(channels=[name.strip() for name in channels.split(",") if name.strip()], **arguments)


@command_line("extract")
@_model
@options.data
@options.features_out
@click.option("--latent", is_flag=True, help="Write the latent vector, not the positions.")
@click.option("--tandem", is_flag=True, help="Put the acoustic features first: 39 MFCCs, or those of --config.")
@_front_end
def _extract(latent: bool, **arguments: Any) -> object:
    """Write the estimates as features for HTK or Kaldi."""
    return mpcca_extract(output="latent" if latent else "positions", **arguments)


@command_line("evaluate")
@_model
@options.data
@_targets
@click.option("--plot", metavar="FILE", help="Draw estimated against measured tracks, as .png, .svg or .pdf.")
@click.option("--plot-utterance", metavar="ID", help="[default: the first]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def _evaluate(as_json: bool, **arguments: Any) -> object:
    """Compare the estimates with measured tracks."""
    found = mpcca_evaluate(**arguments)
    click.echo(json.dumps(_report(found), allow_nan=False) if as_json else found)
    return f"evaluated {found.utterances} utterances ({found.frames} frames), skipped {len(found.skipped)}"


def _report(found: Agreement) -> dict[str, object]:
    def figures(error: float, r: float) -> dict[str, float | None]:
        return {"rmse": error, "r": None if np.isnan(r) else r}

    channels = dict(zip(found.channels, map(figures, found.errors, found.correlations), strict=True))
    return {**figures(found.rmse, found.correlation), "frames": found.frames, "channels": channels}


@command_line("export")
@_model
@click.option("--out", required=True, metavar="PATH", help="A name that ends in .mmf, or a folder.")
def _export(**arguments: Any) -> None:
    """Write the joint mixture as a full-covariance MMF."""
    mpcca_export(**arguments)


for _each in (_train, _extract, _evaluate, _export):
    command.add_command(_each)
