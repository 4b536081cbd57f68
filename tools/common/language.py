"""The arguments that say what may be said: texts, n-grams, and the decoders that follow from them."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.formats.arpa import read_arpa
from xlingual.formats.files.reading import PathLike, read_lines
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.lang.backoff import BackoffModel
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.ngram import Bigram, TextCounts
from xlingual.lang.phones import is_speech
from xlingual.model import AcousticModel
from xlingual.model.coverage import with_tones_of
from xlingual.model.texts import WORD_ORDER, words_of
from xlingual.recognition.decoder import speech_phones
from xlingual.recognition.vocabulary import estimated
from xlingual.tools.common.running import logger

Sentences = Sequence[Sequence[str]]
TextLike = PathLike | Iterable[Sequence[str]]
LanguageLike = PathLike | BackoffModel


def phone_sentences(text: TextLike) -> Sentences:
    return list(read_transcripts(text).values() if isinstance(text, str | os.PathLike) else text)


def phone_bigram(model: AcousticModel, text: Sentences | None) -> Bigram | None:
    """Of a text, or else of that which the model was made from."""
    if text is None:
        return Bigram.from_counts(speech_phones(model), model.texts.phones) if model.texts else None
    return Bigram.estimate(speech_phones(model), in_model_phones(model, text, "--lm-text"))


def in_model_phones(model: AcousticModel, sentences: Iterable[Sequence[str]], option: str) -> list[list[str]]:
    """The sentences as the model spells their phones. Mostly unknown labels are words, given by mistake."""
    sentences = list(sentences)
    counts = Counter(label for sentence in sentences for label in sentence)
    names = {label: model.spelling(label) for label in counts}
    unknown = [label for label, name in names.items() if name is None and is_speech(label)]
    if 2 * sum(counts[label] for label in unknown) >= counts.total():
        raise XlingualError(f"{option} must give phones of the model, but has {some(unknown) or 'nothing'}")
    if unknown:
        logger.warning("%s has phones that the model lacks: %s", option, some(unknown))
    return [[names[label] or label for label in sentence] for sentence in sentences]


def word_ngram(
    model: AcousticModel, lexicon: Lexicon, given: LanguageLike | None, text: TextLike | None, order: int
) -> BackoffModel:
    """The one that is `given`, or one of a `text`, or else one of the text that the model was made from."""
    if given is not None:
        return given if isinstance(given, BackoffModel) else read_arpa(given)
    if text is not None:
        return estimated(word_counts(text, lexicon, order), lexicon)
    if model.texts is None or model.texts.words is None:
        raise XlingualError("the model keeps no n-gram of words; give --lm or --lm-text")
    if order > WORD_ORDER:
        logger.warning("the model keeps n-grams up to order %d; a higher one needs --lm-text", WORD_ORDER)
    return estimated(model.texts.words.up_to(order), lexicon)


def lexicon_for(model: AcousticModel, corpus: Corpus, lexicon: Lexicon, words: Iterable[str]) -> Lexicon:
    """The lexicon that spells these words with their tones, if the model tells those apart."""
    said = replace(corpus.utterances[0], words=tuple(words))
    return with_tones_of(model, Corpus((said,), lexicon)).lexicon or lexicon


def word_counts(text: TextLike, lexicon: Lexicon, order: int) -> TextCounts:
    sentences = _sentences(text, lexicon) if isinstance(text, str | os.PathLike) else text
    counts = TextCounts.of(filter(None, (words_of(sentence, lexicon) for sentence in sentences)), order)
    if not counts.labels:
        raise XlingualError("--lm-text has no words")
    return counts


def _sentences(path: PathLike, lexicon: Lexicon) -> list[list[str]]:
    """The lines open with ids if next to none of them opens with a word that is known from anywhere else."""
    lines = [line.split() for _, line in read_lines(path)]
    counts = Counter(token.lower() for token in chain(*lines, lexicon.entries))
    known = sum(counts[line[0].lower()] > 1 for line in lines)
    return [line[1:] for line in lines] if 10 * known < len(lines) else lines
