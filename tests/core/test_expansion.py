"""Every way through an expanded network against direct look-ups of its phones' contexts."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import PHONES, random_model

from xlingual.graph.contexts import expand_contexts
from xlingual.graph.network import END, START, TranscriptNetworks, bigram_network, loop_network
from xlingual.lang.lexicon import Pronunciation, Word
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import join_context
from xlingual.model.hmm import Hmm
from xlingual.model.tree import Question, Tree


def random_tree(rng, depth=2):
    if depth == 0:
        return int(rng.integers(12))
    asked = frozenset(phone for phone in (*PHONES, None) if rng.random() < 0.5)
    return Question(rng.choice(["left", "right"]), asked, random_tree(rng, depth - 1), random_tree(rng, depth - 1))


def in_context(rng, kind):
    model = random_model(rng)
    if kind == "tree":
        roots = {name: tuple(random_tree(rng) for _ in hmm.states) for name, hmm in model.hmms.items()}
        return replace(model, tree=Tree(roots | {"sp": model.hmms["sp"].states}))
    neighbours = PHONES if kind == "tied list" else (*PHONES[:-1], None)
    hmms, aliases = dict(model.hmms), {}
    for phone in PHONES[:-1]:
        names = [join_context(left, phone, right) for left, right in product(neighbours, repeat=2)]
        hmms |= {name: Hmm(tuple(rng.integers(0, 12, 3).tolist()), 0) for name in names[:3]}
        aliases |= {name: names[rng.integers(3)] for name in names[3:] if name != phone}
    return replace(model, hmms=hmms, aliases=aliases)


def ways(network, most, node=START):
    """The nodes with phones on each way to the end that has at most so many, and its weight."""
    if node == END:
        yield (), 0.0
    for first, second, weight in network.arcs:
        own = (second,) if network.phones[second] else ()
        if first == node and len(own) <= most:
            yield from ((own + later, weight + more) for later, more in ways(network, most - len(own), second))


def looked_up(model, kind, network, nodes):
    def neighbour(place, step):
        beyond = [node for node in nodes[place::step][1:] if network.phones[node] != "sp"]
        if not beyond:
            return "sil" if kind == "tied list" else None
        node, other = nodes[place], beyond[0]
        words = network.words[node], network.words[other]
        outside = network.phones[other] == "sil" or (words[0] != words[1] and min(words) >= 0)
        return None if kind == "word-internal" and outside else network.phones[other]

    for place, node in enumerate(nodes):
        phone = network.phones[node]
        yield phone, model.hmm(phone, *(() if phone == "sp" else (neighbour(place, -1), neighbour(place, 1))))


def word(*ways):
    return Word("w", tuple(Pronunciation(tuple(way.split()), 1 / (2 + i)) for i, way in enumerate(ways)))


NETWORKS = {
    "words": (lambda model: TranscriptNetworks(model)([word("a b", "c"), word("b"), word("c a a", "b c")]), 12),
    "short pauses": (lambda model: TranscriptNetworks(model)([word("a b sp"), word("c sp", "c sil"), word("a")]), 12),
    "loop": (lambda model: loop_network(PHONES), 3),
    "bigram": (lambda model: bigram_network(Bigram.estimate("abc", ["aab", "bc"]), "sil"), 3),
}


@pytest.mark.parametrize("kind", ["tree", "tied list", "word-internal"])
@settings(max_examples=20)
@given(seed=st.integers(0, 2**32 - 1), name=st.sampled_from(sorted(NETWORKS)))
def test_expansion_keeps_every_way_with_its_weight_and_its_hmms(kind, seed, name):
    model = in_context(np.random.default_rng(seed), kind)
    assert model.has_context and model.word_internal == (kind == "word-internal")
    make, most = NETWORKS[name]
    old = make(model)
    new, hmms = expand_contexts(model, old)
    expected = sorted((tuple(looked_up(model, kind, old, nodes)), weight) for nodes, weight in ways(old, most))
    found = sorted((tuple((new.phones[n], hmms[n]) for n in nodes), weight) for nodes, weight in ways(new, most))
    assert [way for way, _ in found] == [way for way, _ in expected]
    assert [weight for _, weight in found] == pytest.approx([weight for _, weight in expected])
