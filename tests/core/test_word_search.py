"""The word decoder against every sentence in turn, each aligned by the plain search."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from small_models import PHONES, random_mixtures, random_model, spoken

from xlingual.errors import UtteranceError
from xlingual.graph.compiling import GraphCompiler
from xlingual.graph.network import END, START, WORD_PAUSE_PROBABILITY, Network
from xlingual.lang.backoff import BackoffModel, Order, kneser_ney
from xlingual.lang.guessing import Guesser
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.ngram import TextCounts
from xlingual.model.tree import Question, Tree
from xlingual.recognition import Weighting, word_search
from xlingual.recognition.search import best_path
from xlingual.recognition.word_decoder import WordDecoder

SAID = {"a": ["a"], "ab": ["a b", "c b"], "abc": ["a b c"], "abca": ["a b c a"], "twin": ["a b"], "cc": ["c c"]}
WORDS = {word: [Pronunciation(tuple(way.split())) for way in ways] for word, ways in SAID.items()}
WIDE = 1e4


def with_contexts(rng, model):
    def question(side, yes, no):
        return Question(side, frozenset([str(rng.choice(PHONES[:-1]))]), yes, no)

    fresh = iter(range(model.state_count, 100))
    roots = {name: hmm.states for name, hmm in model.hmms.items()}
    for phone in PHONES[:-1]:
        roots[phone] = tuple(question("left", next(fresh), question("right", next(fresh), s)) for s in roots[phone])
    return replace(model, streams=(random_mixtures(rng, next(fresh)),), tree=Tree(roots))


def random_language(rng, order):
    return kneser_ney(
        TextCounts.of([list(rng.choice(list(SAID)[:-1], rng.integers(1, 5))) for _ in range(9)], order), SAID
    )


def log_probability(language, words):
    """By ARPA's definition, on dictionaries."""
    rows = (row for order in language.orders for row in zip(*order, strict=True))
    table = {tuple(language.words[w] for w in ngram): (chance, backoff) for ngram, chance, backoff in rows}

    def given(run):
        return table[run][0] if run in table else table.get(run[:-1], (0, 0))[1] + given(run[1:])

    padded = ("<s>", *words, "</s>")
    return sum(given(padded[: end + 1][-len(language.orders) :]) for end in range(1, len(padded)))


def sentence_score(decoder, language, evidence, words, weighting):
    network = Network()

    def pause(after):
        joint = network.add(None, after)
        network.join(network.add("sil", after, math.log(WORD_PAUSE_PROBABILITY)), joint)
        return joint

    last = pause(START)
    for word in words:
        joint = network.add(None)
        for way in WORDS[word]:
            node = last
            for phone in way.phones:
                node = network.add(phone, node)
            network.join(node, joint)
        last = pause(joint)
    network.join(last, END)
    try:
        sound = best_path(GraphCompiler(decoder.model)(network).arcs(weighting.weight), evidence).scores[-1]
    except UtteranceError:
        return -np.inf
    return sound + weighting.weight * log_probability(language, words) + weighting.penalty * (len(words) + 1)


@pytest.mark.parametrize(("seed", "order", "contexts"), [(s, 1 + s % 4, s > 2) for s in range(9)])
def test_the_best_of_all_sentences_is_found(seed, order, contexts):
    rng = np.random.default_rng(seed)
    model = with_contexts(rng, random_model(rng)) if contexts else random_model(rng)
    language, weighting = random_language(rng, order), Weighting(2.0, -1.0)
    decoder = WordDecoder(model, language, WORDS)
    frames = spoken(rng, model, rng.choice(PHONES, 4))[:11]  # no room for a fourth word
    evidence = decoder.evidence(frames)
    sentences = [words for length in range(4) for words in product(SAID, repeat=length)]
    scores = {words: sentence_score(decoder, language, evidence, words, weighting) for words in sentences}

    lattice = decoder.lattice(evidence, weighting, WIDE)
    assert lattice.tokens["score"][-1] == pytest.approx(max(scores.values()), abs=1e-3)
    heard = decoder(frames, weighting, WIDE).words
    assert scores[tuple(heard.labels)] == pytest.approx(max(scores.values()), abs=1e-3)
    # No rival in the lattice is better than the best sentence that has its word.
    rivals = lattice.hypotheses(decoder.tree.marks)
    for word, shortfall in zip(rivals.words, rivals.shortfalls, strict=True):
        if word < len(language.words):
            best = max(score for words, score in scores.items() if language.words[word] in words)
            assert max(scores.values()) - shortfall <= best + 1e-3


def test_words_that_sound_alike_share_their_confidence():
    rng = np.random.default_rng(0)
    model = random_model(rng, spread=30.0, most=1)
    decoder = WordDecoder(model, kneser_ney(TextCounts.of([[word] for word in SAID], 1)), WORDS)
    alignment = decoder(spoken(rng, model, ["sil", "c", "c", "sil", "a", "b", "sil"]), Weighting(8.0))
    assert alignment.words.labels in (["cc", "ab"], ["cc", "twin"])
    np.testing.assert_allclose(alignment.words.confidences, [1, 0.5], atol=0.02)
    np.testing.assert_allclose(alignment.words.starts, alignment.phones.starts[[1, 4]])
    np.testing.assert_allclose(alignment.words.ends, alignment.phones.ends[[2, 5]])


def test_pruning_the_tokens_and_making_room_change_nothing(monkeypatch):
    rng = np.random.default_rng(1)
    model = with_contexts(rng, random_model(rng))
    decoder = WordDecoder(model, random_language(rng, 3), WORDS)
    frames = spoken(rng, model, rng.choice(PHONES, 80))
    roomy = decoder(frames, Weighting(2.0)).words
    monkeypatch.setattr(word_search, "_FIRST_ROOM", 4)
    cramped = decoder(frames, Weighting(2.0)).words
    assert cramped.labels == roomy.labels
    np.testing.assert_allclose(cramped.confidences, roomy.confidences, atol=1e-4)


def test_the_cap_bounds_the_live_tokens():
    rng = np.random.default_rng(2)
    model = with_contexts(rng, random_model(rng))
    frames, language = spoken(rng, model, rng.choice(PHONES, 30)), random_language(rng, 3)
    decoders = [WordDecoder(model, language, WORDS, active) for active in (2, 10_000)]
    capped, free = (d.lattice(d.evidence(frames), Weighting(2.0), 100).tokens for d in decoders)
    assert len(capped) < len(free) / 3


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_kneser_ney_sums_to_one_after_every_history(order):
    rng = np.random.default_rng(order)
    words = [f"w{number}" for number in range(30)]
    text = [[words[min(rank, 28)] for rank in rng.zipf(1.3, rng.integers(1, 8))] for _ in range(150)]
    language = kneser_ney(TextCounts.of(text, order), words)
    size = len(language.words)
    for history in [*(rows for own in language.orders for rows in own.ngrams[:15]), *rng.integers(2, size, (9, 3))]:
        runs = np.column_stack([np.tile(history, (size, 1)), np.arange(size)])
        assert np.exp(language.log_probabilities(runs)).sum() == pytest.approx(1)


def test_a_history_that_pruning_removed_is_put_back():
    language = random_language(np.random.default_rng(3), 3)
    unigrams, bigrams, trigrams = language.orders
    pruned = BackoffModel(language.words, (unigrams, Order(*(column[::2] for column in bigrams)), trigrams))
    whole = pruned.with_histories()
    assert (whole.rows(trigrams.ngrams[:, :2]) >= 0).all() and (pruned.rows(trigrams.ngrams[:, :2]) < 0).any()
    for words in product(SAID, repeat=2):
        assert log_probability(whole, words) == pytest.approx(log_probability(pruned, words))


def test_a_new_word_is_pronounced_as_the_lexicon_pronounces_its_letters():
    sounds = {"sh": "S", "x": "k s", "k": "k", "t": "t", "s": "s", "m": "m", "á": "A", "a": "A", "i": "I", "o": "O"}
    rng = np.random.default_rng(0)
    spellings = [[rng.choice(list(sounds)[6:] if i % 2 else list(sounds)[:6]) for i in range(5)] for _ in range(200)]
    ways = {"".join(units): Pronunciation(tuple(" ".join(map(sounds.get, units)).split())) for units in spellings}
    guess = Guesser(Lexicon.collect(ways.items()))
    assert guess("Máshixoshoq").phones == tuple("m A S I k s O S O q".split())
