"""The encoder's products in integers, against those in floats."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from xlingual.formats.encoders.integer_tile import has_instructions
from xlingual.formats.encoders.integers import IntegerMatrix
from xlingual.formats.encoders.kernels import exponentials

needs_avx2 = pytest.mark.skipif(not has_instructions(), reason="this processor has no AVX2")


def error(inputs, weight):
    exact = inputs.astype(float) @ weight.T
    return np.linalg.norm(IntegerMatrix(weight)(inputs) - exact) / np.linalg.norm(exact)


@needs_avx2
@pytest.mark.parametrize("rows", [1, 5, 6, 7, 96, 97, 200])
def test_any_number_of_rows_is_multiplied(rows):
    random = np.random.default_rng(rows)
    assert error(random.standard_normal((rows, 192), np.float32), random.standard_normal((48, 192), np.float32)) < 0.02


@needs_avx2
@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 1, 1, -1, 0.51, 3]), min_size=1, max_size=64).filter(any), st.booleans())
def test_the_largest_products_do_not_overflow(pattern, repeated):
    """A vector with itself, or with its opposite, is the worst case."""
    block = np.resize(pattern, 64) if repeated else np.pad(pattern, (0, 64 - len(pattern)))
    vectors = np.float32([block, -block] * 8)
    assert error(vectors, vectors) < 0.06


@needs_avx2
def test_an_outlier_blunts_only_its_own_block_and_zeros_stay_zeros():
    random = np.random.default_rng(0)
    inputs = random.standard_normal((8, 128), np.float32)
    weight = random.standard_normal((16, 128), np.float32)
    inputs[:, 3] = 1e6
    weight[:, :64] = 0
    assert error(inputs, weight) < 0.02
    assert not IntegerMatrix(weight)(0 * inputs).any()


def test_exponentials_give_a_softmax():
    scores = np.random.default_rng(0).standard_normal((4, 99), np.float32) * np.float32([[0.1], [3], [30], [1e4]])
    expected = softmax(scores.astype(float), axis=1)
    sums = exponentials(scores, scores.max(axis=1))
    np.testing.assert_allclose(scores / sums, expected, atol=2e-6)
