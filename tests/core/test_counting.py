"""The bigram, edit distance and confusion counts, against plain counting."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlingual.alignment import Tier
from xlingual.base.clock import Clock
from xlingual.confusion import Unit, confuse
from xlingual.lang.accuracy import HTK_COSTS, UNIT_COSTS, count_errors
from xlingual.lang.ngram import Bigram

strings = st.text("abc", max_size=9)


def test_a_bigram_worked_by_hand():
    # After `a` come a, b and b. Of the 7 events, 3 are a, 2 are b and 2 are ends.
    probabilities = np.exp(Bigram.estimate("ab", ["aab", "axb"]).log_probabilities)
    assert probabilities[0] == pytest.approx([(1 + 2 * 0.4) / 5, (2 + 2 * 0.3) / 5, 2 * 0.3 / 5])


@given(st.lists(strings))
def test_a_bigram_gives_everything_a_probability(sentences):
    logs = Bigram.estimate("abcd", sentences).log_probabilities
    assert np.isfinite(logs).all()
    np.testing.assert_allclose(np.exp(logs).sum(axis=1), 1)


@given(strings, strings, st.sampled_from([UNIT_COSTS, HTK_COSTS]))
def test_errors_are_those_of_the_cheapest_edit(reference, hypothesis, costs):
    @cache
    def edits(said, heard):
        """All (substitutions, deletions, insertions) that turn one into the other."""
        if not said or not heard:
            return {(0, len(said), len(heard))}
        return (
            {(s + (said[0] != heard[0]), d, i) for s, d, i in edits(said[1:], heard[1:])}
            | {(s, d + 1, i) for s, d, i in edits(said[1:], heard)}
            | {(s, d, i + 1) for s, d, i in edits(said, heard[1:])}
        )

    found = count_errors(reference, hypothesis, costs)
    best = min(edits(reference, hypothesis), key=lambda edit: (np.dot(edit, costs), edit[2]))
    assert (found.substitutions, found.deletions, found.insertions) == best


stretches = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.sampled_from("abc"), st.integers(1, 3)))


def tier_and_frames(rows):
    """Each row is a gap, a length, a phone and a state."""
    frames, starts, ends = [], [], []
    for gap, length, *unit in rows:
        starts.append(len(frames) + gap)
        frames += [None] * gap + [tuple(unit)] * length
        ends.append(len(frames))
    numbers = np.array([row[3] for row in rows], np.int64)
    return Tier([row[2] for row in rows], np.array(starts) / 100, np.array(ends) / 100, numbers=numbers), frames


@given(st.lists(st.tuples(stretches, stretches), min_size=1, max_size=4))
def test_confusions_are_counts_of_frames(utterances):
    targets, sources, expected = {}, {}, Counter()
    for key, sides in enumerate(utterances * 45):
        (targets[key], said), (sources[key], heard) = map(tier_and_frames, sides)
        expected.update((Unit(*t), Unit(*s, "x")) for t, s in zip(said, heard, strict=False) if t and s)
    found = confuse(targets, dict(reversed(sources.items())), Clock(), "x")
    twice = found + found
    assert {
        (twice.targets[t], twice.sources[s]): twice.counts[t, s] / 2 for t, s in np.argwhere(twice.counts)
    } == expected
