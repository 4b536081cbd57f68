"""The outlook against a plain backward recursion, and the guided search against the full one."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_models import PHONES, random_model

from xlingual.graph.compiling import GraphCompiler
from xlingual.graph.network import END, bigram_network
from xlingual.lang.ngram import Bigram
from xlingual.model.tree import Question, Tree
from xlingual.recognition.look_ahead import Outline
from xlingual.recognition.search import Evidence, best_path, posteriors

seeds = st.integers(0, 2**32 - 1)
WEIGHT, PENALTY = 3.0, 1.0


def problem(seed, contexts, length=25):
    rng = np.random.default_rng(seed)
    model = random_model(rng)

    def question():
        asked = frozenset(phone for phone in PHONES if rng.random() < 0.5)
        return Question(rng.choice(["left", "right"]), asked, *rng.integers(12, size=2).tolist())

    if contexts:
        roots = {name: tuple(question() for _ in hmm.states) for name, hmm in model.hmms.items()}
        model = replace(model, tree=Tree(roots))
    silence = "sil" if contexts else None  # pauses after different phones share a group
    graph = GraphCompiler(model)(bigram_network(Bigram.estimate("abc", ["aab", "bca"]), silence))
    table = rng.normal(0, 4, (length, model.state_count)).astype(np.float32)
    return graph.arcs(WEIGHT, PENALTY), table, Outline(graph).outlook(table, WEIGHT, PENALTY)


def best_futures(arcs, table):
    """The best score to the end from each node, once so many frames are used: (frames + 1, nodes)."""
    futures = np.full((len(table) + 1, len(arcs.states)), -np.inf)
    futures[-1, END] = 0
    origins = np.repeat(np.arange(len(arcs.states)), np.diff(arcs.offsets))
    emits = arcs.states[arcs.targets] >= 0
    for time in reversed(range(len(futures))):
        if time < len(table):
            targets = arcs.targets[emits]
            gains = arcs.weights[emits] + table[time, arcs.states[targets]] + futures[time + 1, targets]
            np.maximum.at(futures[time], origins[emits], gains)
        for _ in range(6):
            np.maximum.at(futures[time], origins[~emits], arcs.weights[~emits] + futures[time, arcs.targets[~emits]])
    return futures


@given(seeds)
def test_without_contexts_the_outlook_is_the_best_future(seed):
    arcs, table, outlook = problem(seed, contexts=False)
    for truth, leaving in zip(best_futures(arcs, table), outlook.leaving[:, outlook.groups], strict=True):
        possible = np.isfinite(truth)
        assert np.array_equal(possible, np.isfinite(leaving))
        assert np.ptp(truth[possible] - leaving[possible]) < 1e-3


@given(seeds)
def test_an_exact_outlook_needs_next_to_no_beam(seed):
    arcs, table, outlook = problem(seed, contexts=False)
    guided = best_path(arcs, Evidence(table), 0.01, outlook=outlook)
    assert guided.scores[-1] == pytest.approx(best_futures(arcs, table)[0, 0], abs=1e-2)


@given(seeds)
def test_with_contexts_no_possible_path_is_ruled_out(seed):
    arcs, table, outlook = problem(seed, contexts=True)
    futures = best_futures(arcs, table)
    assert np.isfinite(outlook.leaving[:, outlook.groups][np.isfinite(futures)]).all()
    assert best_path(arcs, Evidence(table), 80, outlook=outlook).scores[-1] == pytest.approx(futures[0, 0], abs=1e-3)


@given(seeds)
def test_guided_posteriors_are_the_full_ones(seed):
    arcs, table, outlook = problem(seed, contexts=True)
    guided = posteriors(arcs, Evidence(table), 80, outlook=outlook)
    full = posteriors(arcs, Evidence(table))
    assert guided.log_likelihood == pytest.approx(full.log_likelihood, abs=1e-3)
    assert guided.arc_counts == pytest.approx(full.arc_counts, abs=1e-3)
