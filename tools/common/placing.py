"""What puts the boundaries of an alignment in their last places: a low layer of the encoder, and the spectrum."""

from collections.abc import Mapping
from dataclasses import replace

from xlingual.aligner.boundaries import Placer
from xlingual.aligner.conventions import Conventions, Corrections, kinds_of
from xlingual.aligner.forced import Aligner
from xlingual.aligner.quality import Appraiser
from xlingual.aligner.snapping import Snapper
from xlingual.base.arrays import Frames
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import FormatError
from xlingual.formats.annotations.corrected import read_corrected
from xlingual.formats.files.reading import PathLike
from xlingual.frontend import Rectify
from xlingual.lang.phonetics import phonological_features
from xlingual.model import AcousticModel
from xlingual.tools.common import builtin
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import logger
from xlingual.tools.common.sections import section

_SECONDS = 1800  # of corrected speech that is learnt from

corrected = section("Corrected boundaries")(
    "--corrected",
    metavar="DIR",
    help="A folder of recordings with TextGrids or ELAN files whose phones a person has corrected, from which "
    "to learn where that person puts boundaries. A model that is written keeps this for `align`.",
)


def placer_for(model: AcousticModel, corpus: Corpus, spellings: Mapping[str, str]) -> Placer | None:
    """Training on a language lets boundaries drift, so a trained model's are placed by the built-in source."""
    encoder = model.front_end.encoder
    is_trained = any(isinstance(stage, Rectify) for stage in model.front_end.stages)
    if not (encoder and is_trained and encoder == builtin.with_builtin_layers(encoder)):
        return None
    if not builtin.encoder_sources(encoder) or not phonological_features(model.phones, spellings):
        return None
    source = builtin.builtin_model(
        corpus, spellings, inventory=model.phones, layer=builtin.PLACING_LAYER, encoder=encoder
    )
    return Placer(source, Speech(corpus, source.front_end))


def with_conventions(model: AcousticModel, folder: PathLike | None, spellings: Mapping[str, str]) -> AcousticModel:
    """The model with what the corrected files in `folder` teach, if that is given."""
    return model if folder is None else replace(model, conventions=learn_conventions(folder, model, spellings).changes)


def check_corrected(folder: PathLike | None) -> None:
    """Refuse the folder now, before a model is made."""
    if folder is not None:
        read_corrected(folder)


def learn_conventions(
    folder: PathLike | Conventions, model: AcousticModel | None, spellings: Mapping[str, str]
) -> Conventions:
    """From how far a person's boundaries lie from those of `model`, or of the built-in source."""
    if isinstance(folder, Conventions):
        return folder
    corpus, tiers = read_corrected(folder)
    corpus = corpus.subset(corpus.sample(_SECONDS))
    model = model or builtin.builtin_model(
        corpus, spellings, inventory=corpus.phone_counts(), layer=builtin.PLACING_LAYER
    )
    model = for_aligning(model, corpus, cut=False).model
    appraiser = Appraiser(Aligner(model), confidences=False, refine=True, placer=placer_for(model, corpus, spellings))
    snapper = Snapper(kinds_of(model.phones, spellings))

    def compare(utterance: Utterance, frames: Frames) -> Corrections | None:
        return snapper.corrections(utterance, appraiser(utterance, frames).alignment, tiers[utterance.id])

    corrections = [found for _, found in Speech(corpus, model.front_end).map(compare, "corrections") if found]
    if not corrections:
        raise FormatError(folder, "none of its recordings could be compared with its TextGrid")
    logger.info("learnt conventions from %d corrected boundaries", sum(len(part.times) for part in corrections))
    return Conventions.learn(corrections)
