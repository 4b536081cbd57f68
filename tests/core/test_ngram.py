import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from xlingual.lang.ngram import EDGE, Bigram, Ngram

texts = st.lists(st.lists(st.integers(0, 2), max_size=6), max_size=5)


def by_counting(text, run):
    """Witten-Bell's recursion, straight from the text."""
    if not run:
        return 1 / 4
    padded = [[EDGE] * (len(run) - 1) + sentence + [EDGE] for sentence in text]
    seen = [row[i : i + len(run)] for row in padded for i in range(len(row) - len(run) + 1)]
    followers = [other[-1] for other in seen if other[:-1] == run[:-1]]
    spare = max(len(set(followers)), 1)
    return (followers.count(run[-1]) + spare * by_counting(text, run[1:])) / (len(followers) + spare)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(texts, st.lists(st.integers(EDGE, 2), min_size=1, max_size=5))
def test_any_order_agrees_with_counting(text, run):
    model = Ngram(3, Ngram.count(text, 5), order=len(run))
    np.testing.assert_allclose(model.probabilities(*np.array(run)[:, None]), by_counting(text, run))


def test_a_bigram_leans_on_an_add_one_unigram():
    bigram = Bigram.estimate("ab", ["ab", "a?a"])
    unigram = np.array([4, 2, 3]) / 9
    np.testing.assert_allclose(np.exp(bigram.log_probabilities[0]), (1 + 3 * unigram) / 6)
    np.testing.assert_allclose(np.exp(bigram.log_probabilities[2]), (unigram + np.array([2, 0, 0])) / 3)
