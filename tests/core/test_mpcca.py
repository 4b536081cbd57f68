from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, subspace_angles
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from xlingual.errors import XlingualError
from xlingual.mpcca import Design
from xlingual.mpcca.em import JointStatistics, accumulate, expect, first_centres, fit, free_noise, maximise
from xlingual.mpcca.evaluation import Agreement
from xlingual.mpcca.mixture import Density, JointMixture
from xlingual.mpcca.regression import Regression
from xlingual.mpcca.smoothing import low_pass, trajectory, with_deltas
from xlingual.mpcca.tracks import resampled

X, Y = 5, 3
seeds = st.integers(0, 2**32 - 1)
NOISES = ["diagonal", "targets", "full", "joint"]
noises = st.sampled_from(NOISES)


def random_mixture(random, noise="diagonal", count=3, rank=2, spread=1.0):
    roots = random.normal(size=(count, X + Y, 2 * (X + Y))) / 8
    free = 1 if noise == "joint" else free_noise(noise, X, X + Y)
    loadings = random.normal(size=(count, X + Y, 0 if noise == "joint" else rank)) * 0.7
    means = spread * random.normal(size=(count, X + Y))
    return JointMixture(random.dirichlet([8] * count), means, loadings, roots @ roots.mT * free)


def draw(random, mixture, count):
    sizes = random.multinomial(count, mixture.weights)
    parts = map(random.multivariate_normal, mixture.means, mixture.covariances, sizes, strict=True)
    return random.permutation(np.vstack(list(parts))).astype(np.float32)


def log_densities(mixture, frames):
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    return np.array([np.log(weight) + multivariate_normal(mean, cov).logpdf(frames) for weight, mean, cov in parts])


def whole(frames):
    return [partial(np.asarray, frames)]


@given(seeds, noises)
def test_densities_are_those_of_scipy(seed, noise):
    random = np.random.default_rng(seed)
    mixture = random_mixture(random, noise)
    frames = draw(random, mixture, 30)
    np.testing.assert_allclose(Density(mixture)(frames), log_densities(mixture, frames), rtol=1e-4, atol=2e-3)


@given(seeds, noises, st.integers(1, 4), st.integers(1, 3))
def test_plain_em_never_lowers_the_likelihood(seed, noise, count, rank):
    random = np.random.default_rng(seed)
    frames = draw(random, random_mixture(random, "joint"), 1500)
    design = Design(rank=rank, noise=noise, shrinkage=0)
    # Means that are far off are the start from which the paper's own order of updates fails.
    mixture, history = random_mixture(random, noise, count, rank), []
    for _ in range(8):
        history.append(logsumexp(log_densities(mixture, frames), axis=0).mean())
        statistics = expect(Density(mixture), frames, prune=0)
        if statistics.counts.min() < 2 * (X + Y):
            break  # without a floor, so few frames have no covariance
        mixture = maximise(statistics, mixture, X, design, floor=0)
    assert np.diff(history).min(initial=0) > -1e-6


@pytest.mark.parametrize("seed", range(4))  # EM needs more passes than these from some starts
@pytest.mark.parametrize("noise", NOISES)
def test_known_parameters_are_recovered(seed, noise):
    random = np.random.default_rng(seed)
    truth = random_mixture(random, noise, spread=2.5)
    frames = draw(random, truth, 30_000)
    design = Design(rank=2, noise=noise, shrinkage=0, passes=15)
    starts = [first_centres(frames[:500], 3, random) for _ in range(8)]  # some put two centres in one cluster
    centres = min(starts, key=lambda start: ((frames[:500, None] - start) ** 2).sum(axis=2).min(axis=1).sum())
    found, _ = fit(whole(frames), centres, X, design)
    order = np.linalg.norm(truth.means[:, None] - found.means, axis=2).argmin(axis=1)
    np.testing.assert_allclose(found.weights[order], truth.weights, atol=0.01)
    np.testing.assert_allclose(found.means[order], truth.means, atol=0.08)
    np.testing.assert_allclose(found.covariances[order], truth.covariances, atol=0.1, rtol=0.05)
    if noise == "diagonal":  # only then does the covariance settle the latent space
        angles = map(subspace_angles, found.loadings[order], truth.loadings, strict=True)
        assert max(map(max, angles)) < 0.15


@given(seeds, st.integers(1, 2))
def test_one_component_gives_classical_cca(seed, rank):
    random = np.random.default_rng(seed)
    latent = random.normal(size=(2000, 3))
    strengths = np.array([3.0, 1.0, 0.3])
    x = np.hstack([latent * strengths, np.zeros((2000, X - 3))]) + random.normal(size=(2000, X))
    y = latent * strengths + random.normal(size=(2000, Y))
    x, y = (part @ (np.eye(n) + 0.15 * random.normal(size=(n, n))) for part, n in ((x, X), (y, Y)))
    # Classical CCA: the singular vectors of the product of orthonormal bases.
    (qx, rx), (qy, ry) = (np.linalg.qr(part - part.mean(axis=0)) for part in (x, y))
    left, correlations, right = np.linalg.svd(qx.T @ qy)

    statistics = JointStatistics.of(np.hstack([x, y], dtype=np.float32), np.ones((1, 2000), np.float32))
    mixture = None
    for _ in range(60):
        mixture = maximise(statistics, mixture, X, Design(rank=rank, noise="full", shrinkage=0), floor=0)
    (c,), (w,) = mixture.covariances, mixture.loadings
    squared = np.linalg.eigvals(np.linalg.solve(c[X:, X:], c[X:, :X]) @ np.linalg.solve(c[:X, :X], c[:X, X:]))
    np.testing.assert_allclose(np.sort(squared.real)[::-1][:rank], correlations[:rank] ** 2, atol=1e-3)
    assert subspace_angles(np.linalg.solve(c[:X, :X], w[:X]), np.linalg.solve(rx, left[:, :rank])).max() < 0.01
    assert subspace_angles(np.linalg.solve(c[X:, X:], w[X:]), np.linalg.solve(ry, right[:rank].T)).max() < 0.01


@given(seeds, st.integers(1, 699))
def test_statistics_add_up_across_shards(seed, cut):
    random = np.random.default_rng(seed)
    mixture = random_mixture(random)
    frames = draw(random, mixture, 700)
    one = accumulate(Density(mixture), whole(frames))
    two = accumulate(Density(mixture), whole(frames[:cut]) + whole(frames[cut:]))
    for name, value in vars(one).items():
        np.testing.assert_allclose(getattr(two, name), value, rtol=1e-4, atol=0.02)


def test_a_component_without_frames_is_dropped():
    random = np.random.default_rng(0)
    mixture = random_mixture(random)
    frames = draw(random, mixture, 500)
    mixture.means[1] += 100
    after = maximise(expect(Density(mixture), frames), mixture, X, Design())
    assert len(after) == 2
    assert np.isfinite(Density(after)(frames)).all()


def conditionals(mixture, x, sharpness=1.0):
    c = mixture.covariances
    slopes = c[:, X:, :X] @ np.linalg.inv(c[:, :X, :X])
    means = mixture.means[:, None, X:] + (x - mixture.means[:, None, :X]) @ slopes.mT
    gates = softmax(sharpness * log_densities(mixture.marginal(X), x), axis=0)
    return gates[:, :, None], means, np.einsum("mii->mi", c[:, X:, X:] - slopes @ c[:, :X, X:])[:, None]


@given(seeds, noises, st.sampled_from([1.0, 0.3]))
def test_the_estimate_is_the_conditional_mean(seed, noise, sharpness):
    random = np.random.default_rng(seed)
    mixture = random_mixture(random, noise)
    x = draw(random, mixture, 20)[:, :X]
    gates, means, variances = conditionals(mixture, x, sharpness)
    mean, regression = (gates * means).sum(axis=0), Regression(mixture, X, sharpness)
    np.testing.assert_allclose(regression.mmse(x), mean, atol=2e-3)
    both = np.hstack([mean, (gates * (variances + means**2)).sum(axis=0) - mean**2])
    np.testing.assert_allclose(regression.moments(x), both, atol=5e-3)


@given(seeds)
def test_the_estimates_of_the_paper(seed):
    random = np.random.default_rng(seed)
    mixture = random_mixture(random)
    x, y = np.hsplit(draw(random, mixture, 10), [X])
    gates, means, _ = conditionals(mixture, x)
    weights, regression = gates / np.einsum("mii->mi", mixture.noise)[:, None, X:], Regression(mixture, X)
    expected = (weights * means).sum(axis=0) / weights.sum(axis=0)
    np.testing.assert_allclose(regression.without_initial_value(x), expected, atol=2e-3)

    found = regression.from_initial_value(x, y)
    for _ in range(3):
        best = log_densities(mixture, z := np.hstack([x, y])).argmax(axis=0)
        h = mixture.loadings[best].mT @ np.linalg.solve(mixture.covariances[best], (z - mixture.means[best])[..., None])
        y = mixture.means[best, X:] + (mixture.loadings[best, X:] @ h)[..., 0]
    np.testing.assert_allclose(found, y, atol=2e-3)


@given(seeds)
def test_the_latent_vector_does_not_depend_on_how_components_are_rotated(seed):
    random = np.random.default_rng(seed)
    mixture, reference = random_mixture(random), random.normal(size=(X + Y, 2))
    rotated = replace(mixture, loadings=mixture.loadings @ np.linalg.qr(random.normal(size=(3, 2, 2)))[0])
    x, turned = draw(random, mixture, 10)[:, :X], mixture.turned_towards(reference)
    to_latent = np.linalg.solve(turned.covariances[:, :X, :X], turned.loadings[:, :X])
    expected = (conditionals(mixture, x)[0] * ((x - turned.means[:, None, :X]) @ to_latent)).sum(axis=0)
    np.testing.assert_allclose(Regression(rotated.turned_towards(reference), X).latent(x), expected, atol=2e-3)


@given(seeds, st.integers(1, 12), st.integers(1, 3))
def test_the_trajectory_is_the_weighted_least_squares_solution(seed, length, channels):
    random = np.random.default_rng(seed)
    means, variances = random.normal(size=(length, 2 * channels)), random.uniform(0.1, 3, (length, 2 * channels))
    windows = np.vstack(np.hsplit(with_deltas(np.eye(length)), 2))
    targets, roots = (np.vstack(np.hsplit(part, 2)).T.ravel() for part in (means, variances**-0.5))
    expected = np.linalg.lstsq(block_diag(*[windows] * channels) * roots[:, None], targets * roots)[0]
    np.testing.assert_allclose(trajectory(means, variances), expected.reshape(channels, length).T, atol=1e-9)


def test_the_low_pass_keeps_slow_movement_in_place():
    seconds = np.arange(300)[:, None] / 100
    slow, fast = np.sin(2 * np.pi * seconds), np.sin(2 * np.pi * 30 * seconds)
    np.testing.assert_allclose(low_pass(slow + fast, 0.06)[30:-30], slow[30:-30], atol=0.01)
    assert low_pass(slow[:1], 0.06).shape == (1, 1)


@pytest.mark.parametrize("rate", [60, 100, 200, 500, 1250])
def test_tracks_are_sampled_at_the_centres_of_frames(rate):
    times, centres = np.arange(2 * rate) / rate, np.arange(220) / 100 + 0.005
    hum = np.sin(2 * np.pi * 97 * times) * (rate >= 500)  # would fold down to 3 Hz
    values = np.column_stack([np.sin(9 * times) + 0.3 * hum, times])
    values[(times > 0.5) & (times < 0.6), 1] = np.nan
    kept = (times < 1.2) | (times > 1.4)
    found = resampled(values[kept], times[kept], centres, 0.01)
    np.testing.assert_allclose(found[5:115, 0], np.sin(9 * centres[5:115]), atol=0.02)
    np.testing.assert_allclose(found[62:115, 1], centres[62:115], atol=1e-3)
    assert np.isnan(found[51:59, 1]).all()
    assert np.isnan(found[121:139]).all()
    assert np.isnan(found[201:]).all()


def test_agreement_pools_frames():
    estimated, measured = np.random.default_rng(0).normal(50, 1, (2, 100, 2))
    measured[:, 1] = 7
    total = Agreement.empty(("a", "b"))
    total.add(estimated[:30], measured[:30])
    total.add(estimated[30:], measured[30:])
    np.testing.assert_allclose(total.table()["rmse"], np.sqrt(((estimated - measured) ** 2).mean(axis=0)))
    assert total.correlation == pytest.approx(np.corrcoef(estimated[:, 0], measured[:, 0])[0, 1])
    assert np.isnan(total.correlations[1])


@pytest.mark.parametrize("changes", [{"components": 0}, {"noise": "pink"}, {"estimate": "no-init"}])
def test_a_design_that_cannot_work_is_refused(changes):
    with pytest.raises(XlingualError):
        Design(**changes)
