"""xlingual gpdm train"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import click

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.models import read_front_end
from xlingual.formats.plugin import write_plugin
from xlingual.frontend import FrontEnd
from xlingual.frontend.beside import is_wide
from xlingual.gpdm import Calibrated, Examples, Recipe
from xlingual.gpdm.narrowing import projection
from xlingual.gpdm.paper import KERNELS
from xlingual.gpdm.recipe import METHODS
from xlingual.gpdm.rescoring import FEW_EXAMPLES
from xlingual.lang.phones import is_speech
from xlingual.tools.common import encoders, options
from xlingual.tools.common.encoders import EncoderLike
from xlingual.tools.common.plugin_features import encoder_for
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.gpdm.common import alignments_for
from xlingual.tools.inputs import (
    AlignmentsLike,
    DataLike,
    as_corpus,
    as_front_end,
)


@dataclass(frozen=True)
class TrainedScorer:
    model: Calibrated
    skipped: Mapping[str, str]

    def __str__(self) -> str:
        model, names = self.model, " + ".join(member.plugin for member in self.model.members)
        sizes = f"{len(model.phones)} phones on {model.counts.sum():.0f} segments"
        return f"trained {names} for {sizes}, skipped {len(self.skipped)} utterances"


@job
def gpdm_train(
    data: DataLike,
    alignment: AlignmentsLike,
    *,
    out: PathLike | None = None,
    front_end: FrontEnd | None = None,
    encoder: EncoderLike | None = None,
    dev: DataLike | None = None,
    dev_alignment: AlignmentsLike | None = None,
    silence: bool = False,
    **recipe: Any,
) -> TrainedScorer:
    """Train a segment scorer on the phones of an alignment. Further options are the fields of `Recipe`.

    It is calibrated on `dev`, or else on held-out training speech. With `silence`, pauses are a class too.
    The model's `score` maps segments of (frames, dimension) to log posteriors, (segments, phones).

    >>> import numpy as np
    >>> from xlingual.tools.demo import DATA
    >>> speech = DATA / "russian" / "train"
    >>> scorer = gpdm_train(speech, speech / "ref.ctm", fast=True, calibrate=False).model
    >>> scorer.score([np.zeros((7, 39), np.float32)]).shape == (1, len(scorer.phones))
    True
    """
    corpus = as_corpus(data)
    found = encoder_for(encoder, front_end, corpus)
    features = FrontEnd(found) if found else as_front_end(front_end, corpus)
    wide = is_wide(features)
    usual = "network" if wide and not any(map(recipe.get, ("fast", "points", "joint"))) else Recipe.method
    plan = Recipe(recipe.pop("method", None) or usual, **recipe)
    if (dev is None and dev_alignment is not None) or (dev is not None and not plan.calibrate):
        raise XlingualError(
            "--dev is the speech to calibrate on: --dev-alignment needs it, and --no-calibrate has no use for it"
        )
    alignments, dev_corpus = alignments_for(alignment, corpus), None if dev is None else as_corpus(dev)
    if dev_corpus:
        dev_alignments = alignments_for(alignment if dev_alignment is None else dev_alignment, dev_corpus)
        _check_apart(corpus, dev_corpus)
    if out is not None:
        check_output(out, folder=False)
    if wide:
        features = features.then(projection(speech_in(features, corpus), alignments, plan.width))
    named = filter(is_speech, sorted(corpus.lexicon.phones) if corpus.lexicon else ())
    examples = Examples.aligned(speech_in(features, corpus), alignments, named, silence)
    if rare := [f"{p} ({n:.0f})" for p, n in zip(examples.phones, examples.counts, strict=True) if n < FEW_EXAMPLES]:
        logger.warning("phones with under %d examples lean on all the others: %s", FEW_EXAMPLES, some(rare))
    held_out = (
        Examples.aligned(speech_in(features, dev_corpus), dev_alignments, silence=silence) if dev_corpus else None
    )
    model = plan.train(examples, held_out)
    if out is not None:
        write_plugin(out, model)
    return TrainedScorer(model, corpus.skipped)


def _check_apart(corpus: Corpus, dev: Corpus) -> None:
    trained = {utterance.id: utterance.signal for utterance in corpus.utterances}
    if both := [utterance.id for utterance in dev.utterances if trained.get(utterance.id) == utterance.signal]:
        raise XlingualError(f"--dev shares {some(both, 3)} with the training speech, which would inflate confidences")


@command_line("train")
@options.data
@click.option(
    "--alignment",
    required=True,
    metavar="PATH",
    help="The phones of the speech with their times, such as a CTM, an MLF or TextGrids, to learn from.",
)
@click.option("--out", required=True, metavar="FILE", help="The file to write the scorer to, such as scorer.npz.")
@click.option(
    "-C",
    "--config",
    metavar="FILE",
    multiple=True,
    help="An HTK config or Kaldi's mfcc.conf with the features that the scorer reads. Repeat it for several.  "
    "[default: 39 MFCCs, or the stored features]",
)
@encoders.encoder("A pretrained speech encoder whose frames the scorer reads, in place of cepstra.")
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="The kind of scorer: a mixture of trajectories, the published Gaussian process dynamical model, a "
    "linear dynamic model, an HMM, or a neural network.  "
    "[default: trajectory; network for wide frames, such as an encoder's]",
)
@click.option(
    "--fuse/--no-fuse",
    default=None,
    help="Also train an HMM, and combine its scores with those of --method.  "
    "[default: on for the trajectory mixture, unless --fast]",
)
@click.option(
    "--fast",
    is_flag=True,
    help="Train a small trajectory mixture, which is several times as fast and a little less accurate.",
)
@click.option(
    "--calibrate/--no-calibrate",
    default=True,
    show_default=True,
    help="Fit the confidences on held-out speech, so that they are probabilities; or only weigh the scores by "
    "how frequent each phone is.",
)
@click.option(
    "--dev",
    metavar="DIR",
    help="A folder of other speech on which to calibrate the confidences.  "
    "[default: a part of the training speech is held out]",
)
@click.option(
    "--dev-alignment",
    metavar="PATH",
    help="The phones of the speech in --dev, with their times.  [default: they are in --alignment]",
)
@click.option(
    "--silence",
    is_flag=True,
    help="Learn pauses and noises as classes too. Otherwise the scorer passes them through unchanged.",
)
@click.option(
    "--points",
    type=click.IntRange(1, 12),
    multiple=True,
    metavar="N",
    help="At how many points in time the trajectory mixture sees a segment. Repeat it for several views, "
    "whose scores are averaged.  [default: 2 and 3; 3 with --fast]",
)
@click.option(
    "--joint",
    is_flag=True,
    help="Give the trajectory mixture one covariance over all its points in time, which helps features without deltas.",
)
@click.option(
    "--kernels",
    type=click.Choice(KERNELS),
    default=Recipe.kernels,
    show_default=True,
    help="With --method gpdm, the kernel of the dynamics and then that of the emission, each linear or RBF.",
)
@click.option(
    "--latents",
    type=click.IntRange(1, 16),
    default=Recipe.latents,
    show_default=True,
    metavar="N",
    help="With --method gpdm or ldm, the dimensions of the latent state.",
)
@click.option(
    "--gaussians",
    type=click.IntRange(1, 256),
    default=Recipe.gaussians,
    show_default=True,
    metavar="N",
    help="The most Gaussians in each state of the HMM, which --method hmm or --fuse trains.",
)
@click.option(
    "--full",
    is_flag=True,
    help="Give full covariances, and not diagonal ones, to the HMM that --method hmm or --fuse trains.",
)
def command(config: tuple[str, ...], **arguments: Any) -> object:
    """Train a segment scorer on aligned speech.

    The scorer tells how likely each phone is for a stretch of speech. It learns from --alignment, and needs no
    transcripts. A phone that only --lexicon has gets a model of speech at large.

    \b
    Example, after `xlingual demo demo`:
      xlingual gpdm train --data demo/russian/train \\
          --alignment demo/russian/train/ref.ctm --fast --out scorer.npz
    """
    return gpdm_train(front_end=read_front_end(config) if config else None, **arguments)
