"""Following made-up speech, where the truth is known; and fine boundaries against a sum over all paths."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xlingual.aligner.boundaries import SCALE, refined
from xlingual.aligner.coarse import ASTRAY, SILENT, Script, Sketch, follow, learn_sketch
from xlingual.aligner.long_audio import _spans
from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import offsets_of
from xlingual.base.clock import Clock
from xlingual.frontend import FrontEnd
from xlingual.mixtures import Mixtures
from xlingual.model.hmm import monophones
from xlingual.scorer import Scorer

PHONES = 20


def speak(seed, count=300):
    """Words, their steps, the word at each step (-1 in a pause), and the sketch that made them."""
    random = np.random.default_rng(seed)
    truth = Sketch(random.normal(size=(PHONES, 10)), np.eye(10))
    words = [random.integers(1, PHONES, random.integers(2, 7)) for _ in range(count)]
    columns, owners = [], []
    for index, word in enumerate(words):
        said, pause = np.repeat(word, random.integers(1, 4, len(word))), 10 * (random.random() < 0.2)
        columns += [*said, *[SILENT] * pause]
        owners += [index] * len(said) + [-1] * pause
    steps = (truth.means[columns] + random.normal(size=(len(columns), 10))).astype(np.float32)
    return words, steps, np.array(owners), truth


def script_of(words):
    return Script(np.concatenate(words), offsets_of([len(word) for word in words]))


def test_phones_are_learnt_without_any_alignment():
    words, steps, owners, _ = speak(0)
    sketch = learn_sketch([(script_of(words), steps, (owners < 0).astype(int))], PHONES)
    assert np.mean((follow(script_of(words), sketch(steps)).words == owners)[owners >= 0]) > 0.95


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(0, 200), st.integers(30, 100))
def test_speech_without_words_is_passed_over(seed, first, count):
    words, steps, owners, truth = speak(seed)
    track = follow(script_of(words[:first] + words[first + count :]), truth(steps))
    lacking = (owners >= first) & (owners < first + count)
    assert np.mean(track.columns[lacking] == ASTRAY) > 0.6
    assert np.mean((track.words == owners - count * (owners >= first))[(owners >= 0) & ~lacking]) > 0.92


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(0, 300), st.integers(20, 150))
def test_words_without_speech_are_passed_over(seed, first, count):
    words, steps, owners, truth = speak(seed)
    track = follow(script_of(words[:first] + speak(seed + 1, count)[0] + words[first:]), truth(steps))
    assert np.mean((track.words == owners + count * (owners >= first))[owners >= 0]) > 0.92


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(0, 300), st.integers(0, 60), st.integers(0, 60))
def test_pieces_cover_the_recording_and_take_words_in_order(seed, first, lacking, extra):
    words, steps, _, truth = speak(seed)
    script = script_of(words[:first] + speak(seed + 1, 60)[0][:extra] + words[first + lacking :])
    spans = list(_spans(follow(script, truth(steps)), script))
    assert [span.start for span in spans] + [len(steps)] == [0] + [span.end for span in spans]
    assert all(span.start < span.end <= span.start + (750 if span.words and not lacking else 9999) for span in spans)
    taken = [word for span in spans for word in span.words]
    assert taken == sorted(set(taken))
    assert len(taken) >= len(script) - extra - 12


@given(st.integers(0, 1000))
def test_a_fine_boundary_is_the_mean_over_all_paths(seed):
    random, clock = np.random.default_rng(seed), Clock(0.01, 0.0075)
    means, frames = random.normal(size=(3, 13)), random.normal(size=(9, 13)).astype(np.float32)
    model = monophones(FrontEnd(), ["sil"], Mixtures.untied(np.arange(3), np.ones(3), means, np.ones((3, 13))))
    states, edges = np.array([0, 1, 0, 2], np.int32), clock.seconds(np.array([0, 2, 4, 6, 9]))
    tier = Tier(list("abac"), edges[:-1], edges[1:])
    found = refined(Alignment(tier, None, tier, clock), states, Scorer(model), frames).phones

    paths = np.array(list(combinations(range(1, 9), 3)))
    distances = [np.square(frames - means[np.repeat(states, np.diff([0, *path, 9]))]).sum() for path in paths]
    expected = np.average(paths, axis=0, weights=np.exp(-0.5 * SCALE * np.array(distances)))
    assert found.starts[1:] == pytest.approx(clock.seconds(expected), abs=1e-5)
    assert (found.starts[0], found.ends[-1]) == (0, edges[-1])
