"""LDA and the bottleneck network, against scikit-learn and numerical derivatives."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.special import log_softmax

from xlingual.training import bottleneck, lda
from xlingual.training.bottleneck import Bottleneck, train_bottleneck
from xlingual.training.lda import ClassMoments, discriminants


@given(st.integers(0, 1000))
def test_discriminants_span_what_scikit_learn_finds(seed):
    analysis = pytest.importorskip("sklearn.discriminant_analysis").LinearDiscriminantAnalysis
    random = np.random.default_rng(seed)
    classes = random.integers(3, size=900)
    mixing = np.eye(6) + 0.2 * random.normal(size=(6, 6))
    frames = (3 * random.normal(size=(3, 6))[classes] + random.normal(size=(900, 6)) @ mixing).astype(np.float32)
    moments = ClassMoments.zeros(3, 6)
    for rows in np.array_split(np.arange(900), 4):
        moments.add(frames[rows], classes[rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lda, "_SHRINKAGE", 0)
        axes = discriminants(moments.means(), moments.counts, moments.within(), 2)
    assert subspace_angles(axes.T, analysis().fit(frames, classes).scalings_).max() < 0.01
    np.testing.assert_allclose(axes @ moments.within() @ axes.T, np.eye(2), atol=1e-6)


def test_the_gradients_are_those_of_the_loss(monkeypatch):
    monkeypatch.setattr(bottleneck, "_COMPACTNESS", 0)
    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.4, shape) for shape in ((4, 5), (5,), (5, 3), (4, 3))]
    inputs, classes, mask = random.normal(size=(9, 4)), np.arange(9) % 3, random.random((9, 5))
    input_means, hidden_means, priors = random.normal(size=(3, 4)), random.random((3, 5)), random.normal(size=3)

    def loss():
        hidden, bias, joining, direct = weights
        outputs = (np.maximum(inputs @ hidden + bias, 0) * mask) @ joining + inputs @ direct
        distances = ((outputs[:, None] - hidden_means @ joining - input_means @ direct) ** 2).sum(axis=2)
        return -log_softmax(priors - distances / 2, axis=1)[np.arange(9), classes].sum()

    found = bottleneck._gradients(Bottleneck(*weights), inputs, classes, mask, input_means, hidden_means, priors)
    for weight, gradient in zip(weights, found, strict=True):
        for place in np.ndindex(weight.shape):
            before = loss()
            weight[place] += 1e-6
            assert (loss() - before) / 1e-6 == pytest.approx(gradient[place], abs=1e-3)
            weight[place] -= 1e-6


def test_class_means_of_the_output_tell_apart_what_no_line_can():
    random = np.random.default_rng(0)
    corners = random.choice([-1.5, 1.5], (2000, 2))
    classes = (corners.prod(axis=1) > 0).astype(np.int64)
    inputs = (corners + random.normal(0, 0.3, corners.shape)).astype(np.float32)
    network = train_bottleneck(inputs[:1000], classes[:1000], np.eye(2), width=32, steps=400)
    outputs = reduce(lambda frames, stage: stage(frames), network.stages(), inputs)
    np.testing.assert_allclose(outputs, network(inputs), atol=1e-4)
    means = np.array([outputs[:1000][classes[:1000] == label].mean(axis=0) for label in (0, 1)])
    assert (np.linalg.norm(outputs[1000:, None] - means, axis=2).argmin(axis=1) == classes[1000:]).mean() > 0.98
