from itertools import pairwise, product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from xlingual.gpdm.lattice import _spans, _viterbi
from xlingual.training.perceptron import Perceptron, gradients

seeded = settings(derandomize=True, max_examples=30, deadline=None)


@seeded
@given(st.integers(0, 1000))
def test_the_search_finds_the_best_of_all_cuts_and_labels(seed):
    random = np.random.default_rng(seed)
    spans = [(a, b) for a in range(4) for b in range(a + 1, 5) if b == a + 1 or random.random() < 0.6]
    scores, steps = random.normal(size=(len(spans), 2)), random.normal(size=(3, 3))

    def total(arcs, labels):
        return scores[arcs, labels].sum() + sum(steps[a, b] for a, b in pairwise([2, *labels, 2]))

    cuts = ([0, *np.flatnonzero(inner) + 1, 4] for inner in product([0, 1], repeat=3))
    paths = [[spans.index(s) for s in pairwise(cut)] for cut in cuts if set(pairwise(cut)) <= set(spans)]
    best = max(total(arcs, list(labels)) for arcs in paths for labels in product([0, 1], repeat=len(arcs)))
    np.testing.assert_allclose(total(*_viterbi(*np.array(spans).T.copy(), scores, steps)), best)


@seeded
@given(st.lists(st.tuples(st.integers(1, 40), st.booleans()), max_size=8))
def test_no_span_touches_a_pause(segments):
    lengths = np.array([length for length, _ in segments], np.int64)
    speech = np.array([spoken for _, spoken in segments], bool)
    stops, spoken = np.cumsum(lengths), np.repeat(speech, lengths)
    for first, stop in zip(*_spans((stops - lengths)[speech], stops[speech]), strict=True):
        assert 3 <= stop - first <= 30 and stop <= len(spoken) and spoken[first:stop].all()


def test_the_perceptrons_gradients_are_those_of_its_loss():
    random = np.random.default_rng(0)
    network = Perceptron(random.normal(size=(4, 5)), random.normal(size=(6, 3)))
    inputs, labels = random.normal(size=(7, 3)), random.integers(3, size=7)
    direction = [random.normal(size=layer.shape) for layer in network]

    def loss(step):
        moved = Perceptron(*(layer + step * way for layer, way in zip(network, direction, strict=True)))
        return -log_softmax(moved(inputs), axis=1)[np.arange(7), labels].sum()

    slopes = gradients(network, inputs, labels, np.ones((7, 5)))
    expected = sum((slope * way).sum() for slope, way in zip(slopes, direction, strict=True))
    np.testing.assert_allclose((loss(1e-6) - loss(-1e-6)) / 2e-6, expected, rtol=1e-5)
