"""xlingual mpcca train"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import click

from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.plugin import write_plugin
from xlingual.frontend import FrontEnd
from xlingual.mpcca.design import SYSTEMS, Design, Estimate, Noise, Smoothing, mel_cepstra
from xlingual.mpcca.training import TrainedMpcca, train_mpcca
from xlingual.recognition.identify import recorded_rate
from xlingual.tools.common import options
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import AlignmentsLike, DataLike, as_corpus, as_front_end
from xlingual.tools.mpcca.common import front_end_option, target_options
from xlingual.tools.mpcca.targets import SpellingsLike, TracksLike, as_targets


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


@command_line("train")
@options.data
@target_options
@click.option("--out", required=True, metavar="FILE", help="The model to write.")
@click.option("--channels", default="", metavar="A,B,...", help="Those to use, by name.  [default: all]")
@front_end_option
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
def command(channels: str, **arguments: Any) -> object:
    """Train on measured tracks, or on the phones of an alignment."""
    return mpcca_train(channels=[name.strip() for name in channels.split(",") if name.strip()], **arguments)
