"""Finding words in speech, as the lattice of a recognition in which they compete with all else that may be said.

The rivals are the lexicon's words, under the n-gram of the model's text, and single phones for any other speech.
Words that sound alike are one word here, since nothing in the sound could choose between them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.lang.backoff import BackoffModel, kneser_ney
from xlingual.lang.lexicon import Pronunciation
from xlingual.lang.ngram import TextCounts
from xlingual.model import AcousticModel
from xlingual.recognition.decoder import Weighting, speech_phones
from xlingual.recognition.lattice import Hypotheses
from xlingual.recognition.word_decoder import WordDecoder, word_weighting

# Added to the unigram, whose own words sum to 1.
WANTED_SHARE = 1.0  # for the words that are sought
MOST_WANTED = 0.003  # for one of them
PHONE_SHARE = 0.01
_TEMPERATURE = 2.0  # flatter shares tell the sure hits from the very sure
_USUAL_PHONES = 5  # a longer word has more near rivals, and yet is less often found by chance
_LIGHTER = 0.65  # than in a transcription: the words that are sought are seldom in the text
_OVERLAP, _GAP = 0.08, 0.5  # seconds between the words of a phrase
Pronunciations = Mapping[str, Sequence[Pronunciation]]


class Hit(NamedTuple):
    """Times are seconds. The `score`, from 0 to 1, follows the word's share among all that may be said there."""

    word: str
    start: float
    end: float
    score: float


class _WideDecoder(WordDecoder):
    beam_width = 12.0
    lattice_width = 10.0


def spotting_weighting(model: AcousticModel) -> Weighting:
    usual = word_weighting(model)
    return Weighting(_LIGHTER * usual.weight, usual.penalty)


def _sound(ways: Sequence[Pronunciation]) -> str:
    return " | ".join(sorted(" ".join(way.phones) for way in ways))


def spotting_decoder(
    model: AcousticModel, wanted: Pronunciations, others: Pronunciations, text: TextCounts | None
) -> WordDecoder:
    """`others` pronounces the rivals, and the words of the `text`."""
    phones = {phone: [Pronunciation((phone,))] for phone in speech_phones(model)}
    sounds = {_sound(ways): ways for words in (phones, others, wanted) for ways in words.values()}
    text = text or TextCounts.of([[]], 2)
    labels = tuple(_sound(others.get(label, ())) for label in text.labels)
    language = kneser_ney(TextCounts(labels, text.counts), sounds)
    sought = set(map(_sound, wanted.values()))
    extra = dict.fromkeys(phones, PHONE_SHARE / len(phones))
    extra |= dict.fromkeys(sought, min(WANTED_SHARE / len(sought), MOST_WANTED))
    return _WideDecoder(model, _favouring(language, extra), sounds)


def _favouring(language: BackoffModel, extra: Mapping[str, float]) -> BackoffModel:
    """Add to the unigram's probabilities."""
    unigram, *longer = language.orders
    added = np.array([extra.get(word, 0.0) for word in language.words])
    mixed = np.log(np.exp(unigram.log_probabilities) + added) - np.log1p(added.sum())
    return BackoffModel(language.words, (unigram._replace(log_probabilities=mixed), *longer))


class Spotter:
    def __init__(self, decoder: WordDecoder, wanted: Pronunciations):
        numbers = {sound: number for number, sound in enumerate(decoder.words)}
        self.spellings: dict[int, list[str]] = {}
        for word, ways in wanted.items():
            self.spellings.setdefault(numbers[_sound(ways)], []).append(word)
        self.lengths = {numbers[_sound(ways)]: len(ways[0].phones) for ways in wanted.values()}
        self.sought = np.array(list(self.spellings))

    def __call__(self, decoder: WordDecoder, frames: Frames, weighting: Weighting) -> list[Hit]:
        """`decoder` is the same one, perhaps adapted. Frames are (frames, dimension)."""
        lattice = decoder.lattice(decoder.evidence(frames), weighting, None)
        every = lattice.hypotheses(decoder.tree.marks)
        found = _apart(every.select(np.isin(every.words, self.sought)))
        shares = found.confidences(every, 1 / (_TEMPERATURE * weighting.weight))
        scores = shares ** (_USUAL_PHONES / np.array([self.lengths[word] for word in found.words.tolist()]))
        starts, ends = map(decoder.model.front_end.clock.seconds, (found.starts, found.ends))
        rows = zip(found.words.tolist(), starts.tolist(), ends.tolist(), scores.tolist(), strict=True)
        return [Hit(spelling, *place) for word, *place in rows for spelling in self.spellings[word]]


def hits_of(queries: Mapping[str, Sequence[str]], words: Sequence[Hit]) -> Iterator[Hit]:
    """The hits of queries of one or more words each. A phrase scores as its weakest word."""
    by_word = defaultdict(list)
    for hit in words:
        by_word[hit.word].append(hit)
    for query, (first, *others) in queries.items():
        for _, start, end, score in by_word.get(first, ()):
            for word in others:
                following = [hit for hit in by_word[word] if -_OVERLAP < hit.start - end < _GAP and hit.end > end]
                if not following:
                    break
                best = max(following, key=lambda hit: hit.score)
                end, score = best.end, min(score, best.score)
            else:
                yield Hit(query, start, end, score)


def _apart(found: Hypotheses) -> Hypotheses:
    """Of those of one word that overlap, the best."""
    left = np.argsort(found.shortfalls, kind="stable")
    kept = []
    while len(left):
        kept.append(best := left[0])
        overlap = (found.starts[left] < found.ends[best]) & (found.ends[left] > found.starts[best])
        left = left[~overlap | (found.words[left] != found.words[best])]
    return found.select(np.array(kept, np.int64))
