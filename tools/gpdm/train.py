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
@click.option("--alignment", required=True, metavar="PATH", help="The phones of the data, with times.")
@click.option("--out", required=True, metavar="FILE", help="The scorer to write.")
@click.option("-C", "--config", metavar="FILE", multiple=True, help="The features.  [default: 39 MFCCs]")
@encoders.encoder
@click.option("--method", type=click.Choice(METHODS), help="[default: trajectory, or network for an encoder's frames]")
@click.option("--fuse/--no-fuse", default=None, help="Add an HMM.  [default: to the trajectory mixture, unless --fast]")
@click.option("--fast", is_flag=True, help="A small trajectory mixture.")
@click.option("--calibrate/--no-calibrate", default=True, help="Without it, scores only get the phones' frequencies.")
@click.option("--dev", metavar="DIR", help="Speech to calibrate on.  [default: held out of the training speech]")
@click.option("--dev-alignment", metavar="PATH", help="Its phones.  [default: in --alignment]")
@click.option("--silence", is_flag=True, help="Model pauses and noises too.")
@click.option("--points", type=click.IntRange(1, 12), multiple=True, help="Inducing points.  [default: 2 and 3]")
@click.option("--joint", is_flag=True, help="One covariance over all points, for features without deltas.")
@click.option("--kernels", type=click.Choice(KERNELS), default=Recipe.kernels, help="The GPDM's: dynamics-emission.")
@click.option("--latents", type=click.IntRange(1, 16), default=Recipe.latents, show_default=True, help="GPDM and LDM.")
@click.option(
    "--gaussians", type=click.IntRange(1, 256), default=Recipe.gaussians, show_default=True, help="An HMM state's."
)
@click.option("--full", is_flag=True, help="Full covariances in the HMM.")
def command(config: tuple[str, ...], **arguments: Any) -> object:
    """Train a segment scorer on aligned speech."""
    return gpdm_train(front_end=read_front_end(config) if config else None, **arguments)
