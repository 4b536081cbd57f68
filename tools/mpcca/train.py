"""xlingual mpcca train"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import click

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.plugin import write_plugin
from xlingual.frontend import Encoder, FrontEnd, Transform
from xlingual.frontend.beside import is_wide
from xlingual.mpcca.design import SYSTEMS, Design, Estimate, Noise, Smoothing, mel_cepstra
from xlingual.mpcca.extractor import Mpcca
from xlingual.mpcca.training import TrainedMpcca, taken_apart, train_mpcca
from xlingual.recognition.identify import recorded_rate
from xlingual.tools.common import encoders, options
from xlingual.tools.common.encoders import EncoderLike, PhonesLike
from xlingual.tools.common.plugin_features import encoder_for
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import AlignmentsLike, DataLike, as_corpus, as_front_end
from xlingual.tools.mpcca.common import (
    MpccaLike,
    as_mpcca,
    front_end_option,
    names_option,
    target_options,
)
from xlingual.tools.mpcca.targets import TracksLike, as_targets

_MARGIN = 0.5  # seconds of silence beside speech that are learnt from: articulators are still on their way


@job
def mpcca_train(
    data: DataLike,
    targets: TracksLike | None = None,
    alignment: AlignmentsLike | None = None,
    *,
    out: PathLike | None = None,
    system: str | Design | None = None,
    front_end: FrontEnd | None = None,
    encoder: EncoderLike | None = None,
    model: MpccaLike | None = None,
    phones: PhonesLike = None,
    sensors: Sequence[str] = (),
    channels: Sequence[str] = (),
    axes: Sequence[str] = (),
    track_rate: float | None = None,
    track_scale: float | None = None,
    **changes: Any,
) -> TrainedMpcca:
    """Train towards measured `targets`, or without them towards the phonological features of an `alignment`.

    `targets` may map each utterance to a (rows, channels) array. `system` is a `Design`, or the name of one in
    `SYSTEMS`; `changes` replace its fields. With a `model`, that is adapted to the speaker of `data`.

    >>> from xlingual.tools import api
    >>> from xlingual.tools.demo import DATA
    >>> speech = DATA / "russian" / "train"
    >>> tracks = {key: frames[:, 1:3] for key, frames in api.features(mel_cepstra(), speech).items()}
    >>> mpcca_train(speech, tracks, components=2, starts=1, passes=1).model.channels
    ('1', '2')
    """
    changes = {name: value for name, value in changes.items() if value is not None}
    corpus = as_corpus(data)
    base = None if model is None else as_mpcca(model)
    if base and (system or changes or front_end or encoder):
        raise XlingualError("a model that is adapted keeps its features and its system; give those without --model")
    if base and not (channels or axes):
        channels = base.channels
    scale = track_scale or (base.track_scale if base else 1.0)
    names = tuple(sensors) or (base.sensors if base else ())
    reading = {"rate": track_rate, "scale": scale, "sensors": names, "margin": _MARGIN}
    wanted = as_targets(corpus, targets, alignment, phones, channels, axes, **reading)
    if out is not None:
        check_output(out, folder=False)
    if base:
        features, prior, beside = _to_adapt(base, wanted.channels)
        design = base.design
    else:
        prior = None
        features, beside = _features(corpus, front_end, encoder, measured=targets is not None)
        usual = "phonological" if targets is None else "encoder" if is_wide(features) else "extended"
        design = replace(_design(system or usual), **changes)
    trained = train_mpcca(speech_in(features, corpus, keep=not is_wide(features)), wanted, design, beside, prior)
    trained = replace(trained, model=replace(trained.model, track_scale=scale, sensors=names))
    if out is not None:
        write_plugin(out, trained.model)
    return trained


def _to_adapt(model: Mpcca, channels: Sequence[str]) -> tuple[FrontEnd, Transform, FrontEnd | None]:
    if len(channels) != len(model.channels):
        raise XlingualError(f"give a channel for each of the model's, in their order: {some(model.channels, 30)}")
    if (parts := taken_apart(model.front_end)) is None:
        raise XlingualError(
            "a model on cepstra holds nothing that helps another speaker; "
            "train without --model, or adapt one that was trained with --encoder"
        )
    return parts


def _design(system: str | Design) -> Design:
    if isinstance(system, str) and system not in SYSTEMS:
        raise XlingualError(f"the system must be one of {', '.join(SYSTEMS)}, not {system!r}")
    return SYSTEMS[system] if isinstance(system, str) else system


def _features(
    corpus: Corpus, front_end: FrontEnd | None, encoder: EncoderLike | None, measured: bool
) -> tuple[FrontEnd, FrontEnd | None]:
    """The front end, and the cepstra that go beside an encoder's first guess."""
    rate = recorded_rate(corpus)
    cepstra = mel_cepstra(min(rate, 16000), normalised=not measured) if rate else None
    found = encoder_for(encoder, front_end, corpus)
    if found is None:
        return as_front_end(front_end or cepstra, corpus), None
    if measured and not isinstance(encoder, Encoder):  # articulation is clearer below the layer that is best for phones
        top = max(found.layers)
        found = replace(found, layers=tuple(sorted({max(top // 2, 1), max(3 * top // 4, 1), top})))
    return FrontEnd(found), cepstra


@command_line("train")
@options.data
@target_options
@click.option("--out", required=True, metavar="FILE", help="The model to write.")
@names_option("--channels", "Channels or sensors to use, by name.  [default: all positions]")
@names_option("--axes", "The axes to use of each sensor, such as x,z.")
@click.option("--model", metavar="FILE", help="Adapt this model, trained with --encoder, to the speaker of --data.")
@encoders.encoder
@front_end_option
@click.option("--system", type=click.Choice(list(SYSTEMS)), help="Sets those below.  [default: by the data]")
@click.option("--components", type=int, metavar="M", help="Of each mixture, at most.")
@click.option("--rank", type=int, metavar="Q", help="The size of the latent vector.")
@click.option("--noise", type=click.Choice(get_args(Noise)), help="Which covariances the noise may have.")
@click.option("--shrinkage", type=float, metavar="FRAMES", help="The weight of the mean covariance in each.")
@click.option("--passes", type=int, metavar="N", help="Of EM.")
@click.option("--starts", type=int, metavar="N", help="Mixtures to average.")
@click.option("--sharpness", type=float, metavar="X", help="The power of the posteriors in mapping.")
@click.option("--estimate", type=click.Choice(get_args(Estimate)))
@click.option("--smoothing", type=click.Choice(get_args(Smoothing)))
@click.option("--cutoff", type=float, metavar="HZ", help="Of the filter after `trajectory`; 0 is none.")
@click.option("--stretch/--no-stretch", default=None, help="Scale each channel's movement to fit held-out speech.")
@click.option("--context", type=int, metavar="FRAMES", help="To either side.")
@click.option("--inputs", type=int, metavar="N", help="Principal components to keep of those frames.")
@click.option("--seed", type=int, metavar="N")
def command(**arguments: Any) -> object:
    """Train on measured tracks, or on the phones of an alignment."""
    return mpcca_train(**arguments)
