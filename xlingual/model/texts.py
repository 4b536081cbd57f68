"""The n-grams that a model keeps of its transcripts."""

from collections.abc import Sequence
from functools import cache

from xlingual.corpus import Corpus
from xlingual.corpus.utterances import transcript_of
from xlingual.lang.lexicon import Lexicon, first_pronunciations
from xlingual.lang.ngram import TextCounts, Texts
from xlingual.lang.phones import is_silence, is_speech
from xlingual.model import AcousticModel

WORD_ORDER = 3


def texts_of(corpus: Corpus, model: AcousticModel) -> Texts | None:
    """The n-grams of a corpus's transcripts, with phones in the names of the model."""
    lexicon, spelling = corpus.lexicon, cache(model.spelling)
    spoken = [utterance for utterance in corpus.utterances if utterance.words]
    phones = (first_pronunciations(transcript_of(utterance, lexicon)) for utterance in spoken)
    named = ([name for phone in each if is_speech(phone) and (name := spelling(phone))] for each in phones)
    words = None
    if lexicon:
        words = TextCounts.of((words_of(utterance.words or (), lexicon) for utterance in spoken), WORD_ORDER)
    return Texts(TextCounts.of(named, 2), words) if spoken else None


def words_of(tokens: Sequence[str], lexicon: Lexicon) -> list[str]:
    """A transcript without its punctuation and its pauses."""
    words = lexicon.pronounce(tokens)
    return [w.spelling for w in words if not all(is_silence(p) for way in w.pronunciations for p in way.phones)]
