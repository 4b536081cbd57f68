"""The search against the enumeration of all paths, and against the textbook's recursions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from small_models import PHONES, random_model, spoken

from xlingual.errors import UtteranceError
from xlingual.graph.compiling import GraphCompiler
from xlingual.graph.network import END, START, TranscriptNetworks, bigram_network, loop_network
from xlingual.lang.lexicon import Pronunciation, Word, as_phones
from xlingual.lang.ngram import Bigram
from xlingual.recognition.search import Evidence, best_path, posteriors
from xlingual.scorer import Scorer

seeds = st.integers(0, 2**32 - 1)
EITHER = Word("w", (Pronunciation(("a", "sp"), 0.7), Pronunciation(("b",), 0.3)))
NETWORKS = {
    "a tee model": lambda model: TranscriptNetworks(model, pauses=False)(as_phones(["a", "sp", "b"])),
    "backward arcs": lambda model: TranscriptNetworks(model, pauses=False)(as_phones(["sil"])),
    "alternatives": lambda model: TranscriptNetworks(model)([EITHER]),
    "loop": lambda model: loop_network(PHONES),
    "bigram": lambda model: bigram_network(Bigram.estimate("ab", ["aab", "b"]), "sil"),
}


def all_paths(arcs, table, node=START, time=0):
    """Each way from here to the end: its score, its arcs, and its state at each frame."""
    if node == END and time == len(table):
        yield 0.0, (), ()
    for arc in range(arcs.offsets[node], arcs.offsets[node + 1]):
        target = arcs.targets[arc]
        emitted = (arcs.states[target],) if arcs.states[target] >= 0 else ()
        if time + len(emitted) <= len(table):
            gain = float(arcs.weights[arc]) + sum(float(table[time, state]) for state in emitted)
            for score, later, states in all_paths(arcs, table, target, time + len(emitted)):
                yield gain + score, (arc, *later), emitted + states


def dense(occupation, shape):
    table = np.zeros(shape)
    np.add.at(table, (occupation.frames, occupation.states), occupation.weights)
    return table


@given(seeds, st.sampled_from(sorted(NETWORKS)), st.integers(6, 8), st.sampled_from([1.0, 0.25]))
def test_both_searches_agree_with_enumeration(seed, name, length, scale):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    arcs = GraphCompiler(model)(NETWORKS[name](model)).arcs(rng.uniform(0.5, 3), rng.normal())
    table = rng.normal(0, 2, (length, model.state_count)).astype(np.float32)
    scores, taken, visited = zip(*all_paths(arcs, scale * table), strict=True)

    path = best_path(arcs, Evidence(table), scale=scale)
    assert path.scores[-1] == pytest.approx(max(scores), abs=1e-4)
    assert path.nodes.tolist() == [START, *arcs.targets[list(taken[np.argmax(scores)])]]

    found = posteriors(arcs, Evidence(table), scale=scale)
    occupancy, counts = np.zeros(table.shape), np.zeros(len(arcs.targets))
    for share, own, states in zip(np.exp(scores - logsumexp(scores)), taken, visited, strict=True):
        occupancy[np.arange(length), states] += share
        np.add.at(counts, list(own), share)
    assert found.log_likelihood == pytest.approx(logsumexp(scores), abs=1e-4)
    np.testing.assert_allclose(dense(found.occupation, table.shape), occupancy, atol=1e-4)
    np.testing.assert_allclose(found.arc_counts, counts, atol=1e-4)


@given(seeds, st.booleans(), st.sampled_from([60.0, np.inf]))
def test_scoring_on_demand_changes_nothing(seed, full, beam):
    rng = np.random.default_rng(seed)
    model, phones = random_model(rng, full=full, most=9), list(rng.choice(PHONES, 25))
    frames, scorer = spoken(rng, model, phones), Scorer(model)
    arcs = GraphCompiler(model)(TranscriptNetworks(model)(as_phones(phones))).arcs()
    ways = Evidence.on_demand(scorer, frames), Evidence(scorer(frames))
    assert len(ways[0].frames)
    lazy, eager = (best_path(arcs, evidence, beam) for evidence in ways)
    assert lazy.scores[-1] == pytest.approx(eager.scores[-1], abs=1e-2)
    lazy, eager = (dense(posteriors(arcs, evidence, beam).occupation, (len(frames), 12)) for evidence in ways)
    np.testing.assert_allclose(lazy, eager, atol=1e-3)
    np.testing.assert_allclose(lazy.sum(axis=1), 1, atol=1e-3)


@pytest.mark.parametrize("on_demand", [False, True])
def test_a_search_that_outgrows_its_first_tokens_is_still_exact(on_demand):
    rng = np.random.default_rng(0)
    model, phones = random_model(rng, spread=0.3), list(rng.choice(PHONES[:-1], 200))
    frames, scorer = spoken(rng, model, phones), Scorer(model)
    table = scorer(frames)
    arcs = GraphCompiler(model)(TranscriptNetworks(model, pauses=False)(as_phones(phones))).arcs()
    evidence = Evidence.on_demand(scorer, frames) if on_demand else Evidence(table)

    states = [state for phone in phones for state in model.hmm(phone).states]
    stay = np.concatenate([np.diag(model.transitions[model.hmm(phone).transitions])[1:-1] for phone in phones])
    totals = []
    for combine in (np.maximum, np.logaddexp):
        row = np.where(np.arange(len(states)) == 0, table[0, states], -np.inf).astype(float)
        for scores in table[1:, states]:
            row = combine(row + np.log(stay), np.append(-np.inf, (row + np.log1p(-stay))[:-1])) + scores
        totals.append(row[-1] + np.log1p(-stay[-1]))

    path = best_path(arcs, evidence)
    assert path.scores[-1] == pytest.approx(totals[0], abs=0.01)
    assert (arcs.states[path.nodes] >= 0).sum() == len(frames)
    assert posteriors(arcs, evidence).log_likelihood == pytest.approx(totals[1], abs=0.01)


def test_a_beam_that_loses_the_end_is_widened_and_too_few_frames_are_refused():
    model = random_model(np.random.default_rng(0))
    arcs = GraphCompiler(model)(TranscriptNetworks(model, pauses=False)(as_phones("ab"))).arcs()
    table = np.zeros((9, model.state_count), np.float32)
    table[:, 1:] = -100
    assert best_path(arcs, Evidence(table), 1.0).scores[-1] == pytest.approx(
        best_path(arcs, Evidence(table)).scores[-1]
    )
    with pytest.raises(UtteranceError, match="too short"):
        best_path(arcs, Evidence(table[:5]))
