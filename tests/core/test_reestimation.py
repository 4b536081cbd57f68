from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import component_scores, random_mixtures, random_model, random_speech, state_scores

from xlingual.base.workers import Workers, using
from xlingual.recognition.search import Occupation
from xlingual.scorer.gmm import make_kernel
from xlingual.training.baum_welch import reestimate
from xlingual.training.estimation import split
from xlingual.training.statistics import Moments, accumulate

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.booleans(), st.sampled_from([1, 4, 20]), st.sampled_from([1, 30, 200]))
def test_moments_are_sums_under_the_components_posteriors(seed, full, most, length):
    rng = np.random.default_rng(seed)
    mixtures, frames = random_mixtures(rng, 4, most=most, full=full), rng.normal(1, 2, (length, 3)).astype(np.float32)
    occupancy = (rng.random((length, 4)) * (rng.random((length, 4)) < 0.5)).astype(np.float32)
    times, states = np.nonzero(occupancy)
    moments = Moments.zeros(mixtures)
    moments.add(make_kernel(mixtures), frames, Occupation(np.int32(times), np.int32(states), occupancy[times, states]))

    owners, means = mixtures.owners, mixtures.components()[0]
    shares = (
        np.exp(component_scores(mixtures, frames) - state_scores(mixtures, frames)[:, owners]) * occupancy[:, owners]
    )
    deviations = frames[:, None] - means
    scatter = np.einsum("tk,tki,tkj->kij" if full else "tk,tki,tki->ki", shares, deviations, deviations)
    np.testing.assert_allclose(moments.counts, shares.sum(axis=0), rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(moments.sums, shares.T @ frames, rtol=1e-4, atol=3e-3)
    np.testing.assert_allclose(moments.scatter(means), scatter, rtol=1e-3, atol=1e-2)


@settings(max_examples=10)
@given(seeds, st.booleans())
def test_reestimation_never_lowers_the_likelihood(seed, full):
    rng = np.random.default_rng(seed)
    speech = random_speech(rng, random_model(rng), 20)
    history = reestimate(random_model(rng, most=2, full=full), speech, 5).log_likelihoods
    assert all(later > earlier - 1e-4 for earlier, later in pairwise(history))
    assert history[-1] > history[0] + 0.1


def test_statistics_count_each_frame_once_and_do_not_depend_on_the_workers():
    rng = np.random.default_rng(0)
    model = random_model(rng)
    speech, found = random_speech(rng, model, 60), []
    for jobs in (1, 2, 5):
        with using(Workers(jobs)):
            found.append(accumulate(model, speech))
    assert found[0].streams[0].counts.sum() == pytest.approx(found[0].frames, rel=1e-4)
    assert len({(s.streams[0].table.tobytes(), s.transitions.tobytes(), s.log_likelihood) for s in found}) == 1


@given(seeds, st.integers(1, 11))
def test_splitting_reaches_the_size_and_keeps_each_states_mean(seed, size):
    mixtures = random_mixtures(np.random.default_rng(seed), 5)
    grown = split(mixtures, np.full(5, size))
    assert np.diff(grown.offsets).tolist() == np.maximum(np.diff(mixtures.offsets), size).tolist()
    np.testing.assert_allclose(np.bincount(grown.owners, grown.weights), 1)
    np.testing.assert_allclose(grown.moments()[0], mixtures.moments()[0], atol=1e-12)
