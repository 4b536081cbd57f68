"""The segment scorers, against brute force and SciPy's densities."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal, norm

from xlingual.alignment import Tier
from xlingual.base.clock import Clock
from xlingual.base.workers import Workers, using
from xlingual.errors import UtteranceError, XlingualError
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.gpdm import Examples, HmmScorer, LinearDynamicModel, Recipe, Scored, Sizing, TrajectoryMixture, latent
from xlingual.gpdm.algebra import invert
from xlingual.gpdm.calibration import Calibrated, fit_weights
from xlingual.gpdm.paper import KERNELS
from xlingual.gpdm.rescoring import Rescorer, phone_trigram
from xlingual.gpdm.segments import cut
from xlingual.gpdm.summary import projector

FRONT_END = FrontEnd(Cepstra(kind="user", count=4, c0=False))
MEANS = {"a": [3, 0, 0, 0], "b": [0, 3, 0, 0], "c": [0, 0, 3, 0]}
RECIPES = [Recipe(), Recipe(fast=True), Recipe(joint=True), Recipe("ldm"), Recipe("hmm", full=True)]
RECIPES += [Recipe("gpdm", kernels=kernels, calibrate=False) for kernels in KERNELS]
seeds = st.integers(0, 2**16)


def pairs(count, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    for phone in random.choice(list(MEANS), count).tolist():
        yield phone, (MEANS[phone] + noise * random.normal(size=(random.integers(3, 9), 4))).astype(np.float32)


def examples(count, seed=0, noise=1.0):
    return Examples.of(pairs(count, seed, noise), FRONT_END)


def latent_problem(seed, length, kernels):
    random = np.random.default_rng(seed)
    form = latent.Form(kernels.startswith("rbf"), kernels.endswith("rbf"), 2, 5)
    return random.normal(size=(length, 2)), random.normal(size=(length, 5)), form, 0.3 * random.normal(size=7)


@given(seeds, st.integers(1, 12))
def test_invert_agrees_with_lapack(seed, size):
    root = np.random.default_rng(seed).normal(size=(size, size + 2))
    matrix = root @ root.T
    inverse = matrix.copy()
    assert invert(inverse) == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-8)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), rtol=1e-6, atol=1e-8)


@given(seeds, st.integers(1, 7), st.sampled_from(KERNELS))
def test_cost_is_the_joint_density_of_frames_and_path(seed, length, kernels):
    path, frames, form, hyper = latent_problem(seed, length, kernels)

    def log_density(points, outputs, rbf, gain, width, noise):
        shape = np.exp(-width * ((points[:, None] - points) ** 2).sum(axis=2) / 2) if rbf else points @ points.T
        return multivariate_normal(cov=gain * shape + noise * np.eye(len(points))).logpdf(outputs.T).sum()

    values = np.exp(hyper)
    joint = log_density(path, frames, form.rbf_emission, *values[:3]) + norm(0, values[6] ** 0.5).logpdf(path[0]).sum()
    if length > 1:
        joint += log_density(path[:-1], path[1:], form.rbf_dynamics, *values[3:6])
    found = latent.cost(path, latent.start(frames, form)[1], form, hyper)[0]
    assert found + 7 * length / 2 * np.log(2 * np.pi) == pytest.approx(-joint)


@given(seeds, st.integers(1, 7), st.sampled_from(KERNELS))
def test_gradients_agree_with_finite_differences(seed, length, kernels):
    path, targets, form, hyper = latent_problem(seed, length, kernels)

    def cost(flat):
        return latent.cost(flat[7:].reshape(-1, 2), targets, form, flat[:7])[0]

    point = np.append(hyper, path)
    slopes = [(cost(point + step) - cost(point - step)) / 2e-5 for step in 1e-5 * np.eye(len(point))]
    _, by_path, by_hyper = latent.cost(path, targets, form, hyper)
    np.testing.assert_allclose(np.append(by_hyper, by_path), slopes, atol=1e-5)


@pytest.mark.parametrize("kernels", KERNELS)
def test_minimise_ends_where_scipy_finds_little_more(kernels):
    _, frames, form, hyper = latent_problem(1, 6, kernels)
    first, targets = latent.start(3 * frames, form)
    lowest, path = latent.minimise(first, targets, form, hyper, 200)
    further = minimize(lambda flat: latent.cost(flat.reshape(-1, 2), targets, form, hyper)[0], path.ravel()).fun
    assert lowest == pytest.approx(latent.cost(path, targets, form, hyper)[0])
    assert lowest - further < 0.05 * (latent.cost(first, targets, form, hyper)[0] - further)


def test_ldm_score_is_the_density_of_the_stacked_frames():
    model = LinearDynamicModel.train(examples(60))
    for length in (1, 2, 5):
        segment = np.random.default_rng(length).normal(size=(length, 4)).astype(np.float32)
        powers = [np.linalg.matrix_power(model.transitions[1], n) for n in range(length)]
        mixing = np.block([[powers[n - m] * (n >= m) for m in range(length)] for n in range(length)])
        shocks = np.kron(np.eye(length), model.drifts[1])
        shocks[:2, :2] = np.eye(2)
        seen = np.kron(np.eye(length), model.loadings[1]) @ mixing
        mean = np.tile(model.means[1], length) + seen[:, :2] @ model.starts[1]
        covariance = seen @ shocks @ seen.T + np.kron(np.eye(length), model.noises[1])
        expected = multivariate_normal(mean, covariance).logpdf(segment.ravel())
        assert model.score([segment])[0, 1] == pytest.approx(expected, abs=1e-3)


def test_ldm_learns_dynamics_that_alternate():
    random = np.random.default_rng(0)
    paths = random.normal(size=(200, 20))
    for n in range(1, 20):
        paths[:, n] = -0.8 * paths[:, n - 1] + 0.6 * paths[:, n]
    frames = paths[..., None] * [2, -2, 2, 1] + 0.5 * random.normal(size=(200, 20, 4))
    model = LinearDynamicModel.train(Examples.of((("a", segment) for segment in frames), FRONT_END), latents=1)
    assert model.transitions.item() == pytest.approx(-0.8, abs=0.1)


def test_hmm_score_is_the_best_of_all_paths():
    model, segments = HmmScorer.train(examples(60), gaussians=1), examples(4, seed=1).segments
    for segment, scores in zip(segments, model.score(segments), strict=True):
        for phone, stay in enumerate(model.stay):
            rows = slice(3 * phone, 3 * phone + 3)
            table = norm(model.means[rows], model.covariances[rows] ** 0.5).logpdf(segment[:, None]).sum(axis=2)
            frames = np.arange(len(segment))
            paths = (np.searchsorted(edges, frames, side="right") for edges in combinations(frames[1:], 2))
            best = max(table[frames, states].sum() + np.log(stay[states]).sum() for states in paths)
            assert scores[phone] == pytest.approx(best + np.log((1 - stay) / stay).sum(), abs=1e-3)


def test_projector_of_one_frame():
    np.testing.assert_allclose(projector(1, 3).ravel(), [0.7837, 0.9756, 0.7837], atol=1e-4)


def test_trajectory_score_is_a_normalised_mixture():
    """Rebuild each Gaussian from its stored weights. What is left of the constants must add up to one."""
    model = TrajectoryMixture.train(examples(200), Sizing((2,), most=3, per=10, bags=2, em_rounds=1))
    segment = examples(1, seed=2).segments[0]
    blocks = [np.log([len(segment)]), *(projector(len(segment), 2) @ ((segment - model.centre) * model.scale))]
    weights, densities = [], []
    for row in model.natural[: model.sizes[0]].astype(float):
        weight, density, at = row[0], 0, 1
        for values in blocks:
            width, end = len(values), at + len(values) * (len(values) + 3) // 2
            upper = np.zeros((width, width))
            upper[np.triu_indices(width)] = row[at + width : end]
            covariance = np.linalg.inv(-upper - upper.T)
            gaussian = multivariate_normal(covariance @ row[at : at + width], covariance)
            weight, density, at = weight - gaussian.logpdf(np.zeros(width)), density + gaussian.logpdf(values), end
        weights.append(weight)
        densities.append(weight + density)
    assert len(weights) == 6 and np.exp(weights).sum() == pytest.approx(1, abs=1e-3)
    assert model.score([segment])[0, 0] == pytest.approx(logsumexp(densities), abs=1e-3)


def test_trajectories_tell_a_rise_from_a_fall():
    def ramps(seed):
        random, rise = np.random.default_rng(seed), np.linspace(-1, 1, 8)[:, None]
        made = ((name, sign * rise + random.normal(size=(8, 4))) for name, sign in [("up", 1), ("down", -1)] * 50)
        return Examples.of(made, FRONT_END)

    test = ramps(1)
    assert np.mean(TrajectoryMixture.train(ramps(0)).score(test.segments).argmax(axis=1) == test.labels) > 0.97


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda r: f"{r.method}-{r.kernels}")
def test_every_method_classifies_and_takes_rare_phones_and_any_length(recipe):
    lone = [("once", np.full((1, 4), -3, np.float32))]
    model, test = recipe.train(Examples.of([*pairs(45), *lone], FRONT_END, phones=["never"])), examples(40, seed=1)
    assert model.phones == ("a", "b", "c", "never", "once")
    assert np.mean(model.score(test.segments).argmax(axis=1) == test.labels) >= 0.8
    scores = model.score([np.tile(np.float32(MEANS["a"]), (length, 1)) for length in (1, 2, 400)])
    np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1)
    assert np.isfinite(scores).all() and model.score([]).shape == (0, 5)
    with pytest.raises(XlingualError, match="frames, 4"):
        model.score([np.zeros((3, 5), np.float32)])


@pytest.mark.parametrize("recipe", RECIPES[:6], ids=lambda r: r.method)
@pytest.mark.parametrize("count", [1, 3])
def test_a_few_constant_segments_are_enough_to_train(recipe, count):
    frames = np.ones((2, 4), np.float32)
    model = recipe.train(Examples.of([(phone, frames) for phone in "abc"[:count]], FRONT_END))
    np.testing.assert_allclose(np.exp(model.score([frames])), 1 / count, atol=0.01)


def test_self_calibrated_confidence_matches_accuracy_also_on_single_frames():
    model, test = Recipe().train(examples(2000, noise=6)), examples(1500, seed=1, noise=6)
    for segments in (test.segments, [segment[:1] for segment in test.segments]):
        posteriors = np.exp(model.score(segments))
        assert posteriors.max(axis=1).mean() == pytest.approx(np.mean(posteriors.argmax(1) == test.labels), abs=0.06)


def test_ample_speech_is_trained_on_once_and_a_rare_phone_is_never_held_out(monkeypatch):
    monkeypatch.setattr("xlingual.gpdm.calibration.HELD_OUT", 30)
    seen, rare = [], [("rare", np.ones((3, 4), np.float32))] * 2
    speech = Examples.of([*rare, *pairs(600)], FRONT_END)
    Calibrated.train([lambda part: seen.append(part) or HmmScorer.train(part, 1)], speech)
    assert len(seen) == 1 and 560 < len(seen[0]) < 600 and seen[0].counts[-1] == 2


def test_fit_weights_recovers_those_that_made_the_labels():
    random = np.random.default_rng(0)
    terms = random.normal(size=(4000, 3, 2))
    truth = (terms @ [2, -0.5] + random.gumbel(size=(4000, 3))).argmax(axis=1)
    np.testing.assert_allclose(fit_weights(terms, truth, np.ones(2)), [2, -0.5], atol=0.15)


def test_the_model_does_not_depend_on_the_workers():
    arrays = []
    for jobs in (1, 3):
        with using(Workers(jobs)):
            arrays.append(Recipe().train(examples(200)).to_arrays())
    np.testing.assert_equal(*arrays)


def test_examples_are_capped_but_all_counted():
    kept = Examples.of(pairs(90), FRONT_END, most=10)
    assert np.bincount(kept.labels).tolist() == [10, 10, 10] and kept.counts.sum() == 90


def test_cut_gives_a_brief_segment_a_frame_and_refuses_labels_past_the_end():
    frames, tier = np.arange(10.0)[:, None], Tier("abc", np.array([0, 0.031, 0.033]), np.array([0.031, 0.033, 0.12]))
    assert [part.ravel().tolist() for part in cut(tier, frames, Clock())] == [[0, 1, 2], [3], list(range(3, 10))]
    with pytest.raises(UtteranceError, match="after the speech ends"):
        cut(tier.shifted(1), frames, Clock())


@given(st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=5), st.integers(1, 3))
def test_trigram_probabilities_add_up(sentences, order):
    phones, trigram = np.arange(-1, 3), replace(phone_trigram("abc", sentences), order=order)
    np.testing.assert_allclose(trigram.probabilities(*np.ix_(phones, phones, phones)).sum(axis=2), 1)


def scored(labels, posteriors):
    rows = np.arange(len(labels))
    spans = {"judged": rows, "firsts": rows, "stops": rows + 1, "frame_count": len(rows)}
    return Scored(
        Tier(list(labels), rows / 100, (rows + 1) / 100), columns=tuple("abc"), posteriors=posteriors, **spans
    )


@given(seeds, st.text("abc", min_size=1, max_size=4))
def test_rescoring_sums_over_all_phone_strings(seed, heard):
    random, trigram = np.random.default_rng(seed), phone_trigram("abc", ["abcab", "cca", "bab"])
    posteriors, priors = random.dirichlet(np.ones(3), len(heard)), random.dirichlet(np.ones(3))
    expected = np.zeros_like(posteriors)
    for string in product(range(3), repeat=len(heard)):
        rows, chain = np.arange(len(heard)), np.array([-1, -1, *string, -1])
        language = trigram.probabilities(chain[:-2], chain[1:-1], chain[2:]).prod() / priors[list(string)].prod()
        kept = sum("abc"[phone] == label for phone, label in zip(string, heard, strict=True))
        expected[rows, string] += posteriors[rows, string].prod() * language**0.7 * np.exp(1.5 * kept)
    found = Rescorer(np.log(priors), np.arange(3), trigram, trust=1.5, weight=0.7)(scored(heard, posteriors))
    np.testing.assert_allclose(found.posteriors, expected / expected.sum(axis=1, keepdims=True))
    assert list(found.phones.labels) == ["abc"[column] for column in expected.argmax(axis=1)]


@pytest.mark.parametrize(("wrong", "helped"), [(0.0, False), (0.5, True)])
def test_rescoring_mends_a_poor_recognition_and_leaves_a_perfect_one(wrong, helped):
    random, truth = np.random.default_rng(0), np.array(["abc".index(phone) for phone in "aabbcc" * 4])
    reference, recognitions = ["abc"[phone] for phone in truth], []
    for _ in range(20):
        heard = np.where(random.random(24) < wrong, random.choice(list("abc"), 24), reference).tolist()
        recognitions.append(scored(heard, softmax(2 * (2 * np.eye(3)[truth] + random.normal(size=(24, 3))), axis=1)))
    rescorer = Rescorer(np.zeros(3), np.arange(3), phone_trigram("abc", [reference] * 5))
    for chosen in (rescorer.gauged(recognitions), rescorer.tuned([(one, reference) for one in recognitions])[0]):
        assert np.isfinite(chosen.trust) == helped
        right = np.mean([np.array(chosen(one).phones.labels) == reference for one in recognitions])
        assert right > 0.9 if helped else right == 1


def test_a_steady_scorer_overrules_a_recogniser_that_must_be_worse():
    random, rescorer = np.random.default_rng(0), Rescorer(np.zeros(3), np.arange(3))
    posteriors = 0.85 * np.eye(3)[random.integers(3, size=600)] + 0.05
    truth = [random.choice(list("abc"), p=row) for row in posteriors]
    poor = np.where(random.random(600) < 0.5, random.choice(list("abc"), 600), truth).tolist()
    steady = replace(rescorer, steady=True)
    assert steady.gauged([scored(poor, posteriors)]).trust < 1
    assert steady.gauged([scored(truth, posteriors)]).trust == np.inf
    assert rescorer.gauged([scored(poor, posteriors)]).trust == np.inf
