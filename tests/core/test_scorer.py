from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_models import plain_front_end, random_mixtures, state_scores

from xlingual.errors import XlingualError
from xlingual.model import AcousticModel
from xlingual.scorer import Scorer
from xlingual.scorer.gmm import fast_exp, fast_log

seeds = st.integers(0, 2**32 - 1)


def scorer_of(*streams):
    return Scorer(AcousticModel(plain_front_end(), streams, (), {}))


@given(seeds, st.booleans(), st.sampled_from([1, 2, 31, 33, 129, 300]), st.integers(1, 7), st.sampled_from([1, 3, 11]))
def test_scores_are_scipys_densities(seed, full, length, dimension, most):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, 5, dimension, most, full)
    frames = rng.normal(0, 3, (length, dimension)).astype(np.float32)
    np.testing.assert_allclose(scorer_of(mixtures)(frames), state_scores(mixtures, frames), rtol=2e-5, atol=2e-4)


@given(seeds)
def test_states_may_share_gaussians_in_any_order(seed):
    rng = np.random.default_rng(seed)
    pool = random_mixtures(rng, 8)
    shared = pool.blend(np.repeat(np.arange(6), 3), rng.integers(0, 8, 18), rng.uniform(0.1, 1, 18))
    frames = rng.normal(0, 2, (40, 3)).astype(np.float32)
    np.testing.assert_allclose(scorer_of(shared)(frames), state_scores(shared, frames), atol=2e-4)


def test_many_states_and_features_far_from_zero():
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, 90, 39, 9)
    mixtures = replace(mixtures, gaussians=replace(mixtures.gaussians, means=mixtures.gaussians.means + 3000))
    frames = rng.normal(3000, 2, (150, 39)).astype(np.float32)
    np.testing.assert_allclose(scorer_of(mixtures)(frames), state_scores(mixtures, frames.astype(float)), atol=1e-3)


def test_streams_add_up_under_their_exponents():
    rng = np.random.default_rng(1)
    first = replace(random_mixtures(rng, 4, 2), columns=np.array([0, 2]), exponents=rng.uniform(0.5, 2, 4))
    second = replace(random_mixtures(rng, 4, 1), columns=np.array([1]))
    frames = rng.normal(size=(9, 3)).astype(np.float32)
    expected = first.exponents * state_scores(first, frames[:, [0, 2]]) + state_scores(second, frames[:, [1]])
    np.testing.assert_allclose(scorer_of(first, second)(frames), expected, atol=2e-4)


def test_frames_of_another_size_are_refused():
    with pytest.raises(XlingualError, match="takes 3 dimensions"):
        scorer_of(random_mixtures(np.random.default_rng(0), 2))(np.zeros((5, 4), np.float32))


def test_the_fast_exp_and_log_keep_their_stated_precision():
    @numba.njit
    def both(exponents, numbers):
        return [fast_exp(x) for x in exponents], [fast_log(x) for x in numbers]

    exponents = np.append(-np.linspace(0, 20, 5000), [-200, -np.inf]).astype(np.float32)
    numbers = np.geomspace(1e-30, 1e30, 5000).astype(np.float32)
    powers, logs = both(exponents, numbers)
    np.testing.assert_allclose(powers, np.exp(exponents.astype(float)), rtol=3e-6, atol=1e-25)
    np.testing.assert_allclose(logs, np.log(numbers.astype(float)), rtol=1e-6, atol=1e-6)
