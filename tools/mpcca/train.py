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
from xlingual.mpcca.smoothing import CUTOFF
from xlingual.mpcca.training import TrainedMpcca, taken_apart, train_mpcca
from xlingual.recognition.identify import recorded_rate
from xlingual.tools.common import encoders, options
from xlingual.tools.common.encoders import EncoderLike, PhonesLike
from xlingual.tools.common.plugin_features import encoder_for
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.common.sections import Decorator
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


def _setting(flag: str, help: str, **keywords: Any) -> Decorator:
    """The option for a field of `Design`."""
    name = flag.partition("/")[0].removeprefix("--")
    usual = getattr(SYSTEMS["extended"], name)
    shown = name if usual is True else usual
    return click.option(flag, default=None, help=f"{help}  [default: by --system; {shown} in extended]", **keywords)


@command_line("train")
@options.data
@target_options
@click.option("--out", required=True, metavar="FILE", help="The file to write the model to, such as speaker.npz.")
@names_option(
    "--channels",
    "The sensors or single channels of --targets to learn, by name, as in tt,ll_z.  "
    "[default: those of --model, or else all but angles and residuals]",
)
@names_option("--axes", "The axes to learn of each sensor of --targets, such as x,z.  [default: all positions]")
@click.option(
    "--model",
    metavar="FILE",
    help="Adapt this model, which was trained with --encoder, to the speaker of --data. It keeps its features "
    "and its system.",
)
@encoders.encoder("A pretrained speech encoder whose frames the model reads, beside cepstra.")
@front_end_option(
    "An HTK config or Kaldi's mfcc.conf with the acoustic features that the model reads. Repeat it for "
    "several.  [default: 24 mel-cepstra, or the stored features]"
)
@click.option(
    "--system",
    type=click.Choice(list(SYSTEMS)),
    help="A named set of defaults for the options from --components to --inputs. gmm, no-init and with-init "
    "are the published systems, and mmse is theirs with the exact mean.  "
    "[default: extended; encoder with --encoder; phonological without --targets]",
)
@_setting("--components", "The most components in each mixture. Little speech gets fewer.", type=int, metavar="M")
@_setting("--rank", "The size of the latent vector that the speech and the targets share.", type=int, metavar="Q")
@_setting(
    "--noise",
    "Which covariances a component's noise may have: none (diagonal), those among the targets (targets), "
    "those among the inputs too (full), or all, as in a plain Gaussian mixture (joint).",
    type=click.Choice(get_args(Noise)),
)
@_setting(
    "--shrinkage",
    "Draw each component's covariance towards the mean of all, which counts as this many frames.",
    type=float,
    metavar="FRAMES",
)
@_setting("--passes", "The passes of expectation-maximisation that train each mixture.", type=int, metavar="N")
@_setting(
    "--starts",
    "How many mixtures to train from different random starts. Their estimates are averaged.",
    type=int,
    metavar="N",
)
@_setting(
    "--sharpness",
    "The power to which the components' posteriors are raised in estimating. Under 1, more components have a say.",
    type=float,
    metavar="X",
)
@_setting(
    "--estimate",
    "How a frame's targets are estimated: by their exact conditional mean (mmse), or as published, "
    "without an initial value (no-init) or with one from a Gaussian mixture (with-init).",
    type=click.Choice(get_args(Estimate)),
)
@_setting(
    "--smoothing",
    f"How the estimates are smoothed in time: not at all, by a low-pass filter at {CUTOFF:g} Hz, or as "
    "the likeliest trajectory under a model of their deltas.",
    type=click.Choice(get_args(Smoothing)),
)
@_setting(
    "--cutoff",
    "The cutoff of the low-pass filter that follows --smoothing trajectory, or 0 for no filter.",
    type=float,
    metavar="HZ",
)
@_setting(
    "--stretch/--no-stretch",
    "Scale each channel's movement to fit held-out speech, since averaging and smoothing flatten it.",
)
@_setting(
    "--context",
    "How many neighbouring frames to either side the model hears with each frame.",
    type=int,
    metavar="FRAMES",
)
@_setting(
    "--inputs",
    "How many principal components of a frame and its neighbours the mixtures take as input.",
    type=int,
    metavar="N",
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    help=f"The seed of the random numbers from which the mixtures start.  [default: {Design.seed}]",
)
def command(**arguments: Any) -> object:
    """Train on measured tracks, or on the phones of an alignment.

    With --targets, the model learns where the articulators are. With --alignment alone, it learns phonological features
    such as voicing and height. The speech needs no transcripts, so the options of pronunciation can be left out.

    \b
    Example, after `xlingual demo demo`:
      xlingual mpcca train --data demo/russian/train \\
          --alignment demo/russian/train/ref.ctm \\
          --phones demo/russian/phones.tsv --components 16 --out phonology.npz
    """
    return mpcca_train(**arguments)
