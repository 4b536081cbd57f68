"""Which sources and features a transfer works with, and the models that come of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.corpus import excerpt
from xlingual.formats.models import ModelOutput
from xlingual.frontend import Encoder, FrontEnd
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import is_speech
from xlingual.model import AcousticModel
from xlingual.recognition.identify import identified, recorded_rate
from xlingual.tools.common import builtin
from xlingual.tools.common.encoders import EncoderLike, as_encoder
from xlingual.tools.common.preparing import speech_in
from xlingual.tools.inputs import SourcesLike, as_front_end, as_sources
from xlingual.transfer import default, encoded, paper
from xlingual.transfer.assembly import assemble
from xlingual.transfer.features import best_front_end
from xlingual.transfer.first_model import Guidance, aligning_model, find_start
from xlingual.transfer.result import Transferred
from xlingual.transfer.zero_shot import by_sound, centred_on


@dataclass(frozen=True, eq=False)
class Sources:
    """The user's `own`, and the `encoder` if there is one. Built-in sources join an encoder, or stand in for none."""

    own: Mapping[str, AcousticModel]
    encoder: Encoder | None

    @classmethod
    def of(cls, sources: SourcesLike, encoder: EncoderLike | None) -> Sources:
        if encoder is None:
            chosen = None if sources else builtin.default_encoder()
        elif (chosen := as_encoder(encoder)) and not isinstance(encoder, Encoder):
            chosen = builtin.with_builtin_layers(chosen)
        return cls(as_sources(sources, chosen), chosen)

    @cached_property
    def built_in(self) -> dict[str, AcousticModel]:
        return builtin.encoder_sources(self.encoder) if self.encoder else {}

    @cached_property
    def cepstral(self) -> dict[str, AcousticModel]:
        """For a model that the toolkits run straight from audio."""
        own = {name: model for name, model in self.own.items() if not (self.encoder and model.front_end.encoder)}
        return own or builtin.cepstral_sources()

    def for_speech(self, corpus: Corpus) -> Sources:
        return replace(self, own={name: identified(model, corpus, name) for name, model in self.own.items()})

    def all(self, corpus: Corpus | None = None) -> dict[str, AcousticModel]:
        """Those on an encoder's frames come first, and the built-in ones are centred on `corpus`."""
        if clash := self.built_in.keys() & self.own.keys():
            raise XlingualError(f"a built-in source is also called {some(sorted(clash))}; rename yours")
        built_in = centred_on(self.built_in, corpus, excerpt) if self.built_in and corpus else self.built_in
        own = dict(sorted(self.own.items(), key=lambda pair: not (self.encoder and pair[1].front_end.encoder)))
        return (built_in | own) or self.cepstral


def cepstral_front_end(corpus: Corpus) -> FrontEnd:
    rate = recorded_rate(corpus)
    return as_front_end(None, corpus) if rate is None else best_front_end(min(rate, 16000))


def by_default(
    sources: Sources,
    corpus: Corpus,
    asked: FrontEnd | None,
    given: Guidance,
    untranscribed: Corpus | None,
    context: bool,
    output: ModelOutput | None,
) -> Transferred:
    """`asked` is the front end of the model that the toolkits run straight from audio."""
    cepstral = speech_in(asked or cepstral_front_end(corpus), corpus, keep=True)
    if sources.encoder is None:
        more = untranscribed and speech_in(cepstral.front_end, untranscribed, keep=True)
        return default.transfer(sources.all(), cepstral, given, untranscribed=more or None, context=context)

    models = sources.all(corpus)
    meeting = next(iter(models.values())).front_end
    speech = speech_in(meeting, corpus, keep=True) if meeting.encoder else cepstral
    for_kaldi = output is not None and output.format == "kaldi"
    plain = None if for_kaldi else partial(encoded.cepstral_monophones, sources.cepstral, cepstral)
    return encoded.transfer(
        models, speech, sources.encoder, given, untranscribed=untranscribed, context=context, cepstral=plain
    )


def by_paper(
    sources: Sources, corpus: Corpus, asked: FrontEnd | None, given: Guidance, options: Mapping[str, Any]
) -> Transferred:
    models = sources.all(corpus)
    meeting = next(iter(models.values())).front_end
    if not (sources.encoder and meeting.encoder):
        if sources.encoder:
            raise XlingualError("--method paper needs a source on this encoder's frames; `train --encoder` makes one")
        speech = speech_in(as_front_end(None, corpus), corpus, keep=True)
        return paper.transfer(models, speech, alignments=given.alignments, front_end=asked, **options)

    speech = speech_in(meeting, corpus, keep=True)
    alignments = given.alignments or paper.aligned(aligning_model(find_start(models, speech, given), speech), speech)
    result = paper.transfer(models, speech, alignments=alignments, **options)
    plain = paper.transfer(sources.cepstral, speech, alignments=alignments, front_end=asked, **options)
    return replace(result, cepstral=plain.model)


def without_speech(sources: Sources, lexicon: Lexicon | None, given: Guidance) -> Transferred:
    """From the mapping as it is, or from the sources' phones that are most like those of the lexicon."""
    models = sources.all()
    if given.mapping:
        model = assemble(given.mapping, models)
        return Transferred(model, model, given.mapping)
    phones = sorted(filter(is_speech, lexicon.phones if lexicon else given.spellings or ()))
    if not phones:
        raise XlingualError("give --data; or without speech, a --mapping, --phones, or a --lexicon in IPA")
    model, mapping = by_sound(phones, models, given.spellings or {})
    plain = by_sound(phones, sources.cepstral, given.spellings or {})[0] if model.front_end.encoder else None
    return Transferred(model, model, mapping, cepstral=plain)
