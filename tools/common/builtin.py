"""The sources that ship with xlingual, and the models that they give with no training."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError
from xlingual.formats.corpus import excerpt
from xlingual.formats.models import read_model
from xlingual.frontend import Encoder
from xlingual.lang.phones import canonical, is_speech
from xlingual.model import AcousticModel
from xlingual.tools.common.encoders import PhonesLike, as_spellings

DATA = Path(__file__).parent.with_name("builtin_data")
CEPSTRAL_SOURCES = Path(__file__).parent.with_name("demo_data") / "sources"
PLACING_LAYER, TELLING_LAYER = 2, 4  # low layers know best where a phone lies, and high ones which it is
LAYERS = (PLACING_LAYER, TELLING_LAYER)


def default_encoder(layers: tuple[int, ...] = LAYERS) -> Encoder:
    """Only its name and digest: the weights are fetched when they are first needed."""
    from xlingual.formats.native.source import read_sources

    return replace(read_sources([DATA / "games.npz"]).encoder, layers=layers)


def with_builtin_layers(encoder: Encoder) -> Encoder:
    """The default encoder under any name, such as a folder's, with the layers that the built-in sources know."""
    return replace(encoder, layers=LAYERS) if encoder.digest == default_encoder().digest else encoder


def encoder_sources(encoder: Encoder, layer: int = TELLING_LAYER) -> dict[str, AcousticModel]:
    """There are none for other weights, or for an encoder that does not give this layer."""
    from xlingual.formats.native.source import read_sources

    sources = read_sources(sorted(DATA.glob("*.npz")))
    is_known = layer in encoder.layers and encoder.digest == sources.encoder.digest
    return sources.models(encoder, layer) if is_known else {}


def cepstral_sources() -> dict[str, AcousticModel]:
    return {folder.name: read_model(folder) for folder in sorted(CEPSTRAL_SOURCES.iterdir())}


def builtin_model(
    corpus: Corpus,
    phones: PhonesLike = None,
    *,
    inventory: Iterable[str] = (),
    layer: int = TELLING_LAYER,
    encoder: Encoder | None = None,
) -> AcousticModel:
    """A model for the speech of `corpus` with no training on its language.

    It has the phones of `inventory`, of the corpus's lexicon and of `phones`, which gives their IPA. If those name
    none, it has the phones of the corpus's transcripts.
    """
    from xlingual.transfer.zero_shot import by_sound, centred_on

    spellings = as_spellings(phones)
    names = [*inventory, *(sorted(corpus.lexicon.phones) if corpus.lexicon else ())]
    if corpus.lexicon or not (names or spellings):
        names += corpus.phone_counts()
    distinct = {canonical(name): name for name in reversed(names or list(spellings)) if is_speech(name)}
    if not distinct:
        raise XlingualError("without --model, say what phones the language has: give --phones, --lexicon or --lm-text")
    sources = encoder_sources(encoder or default_encoder((layer,)), layer)
    wanted = sorted(distinct.values())
    model, _ = by_sound(wanted, sources, spellings)  # before any listening, since the names may be refused
    return replace(model, front_end=next(iter(centred_on(sources, corpus, excerpt).values())).front_end)
