"""The published model: Park and Yoo, "Gaussian Process Dynamical Models for Phoneme Classification".

Both processes are drawn afresh for each segment, so a phone keeps only its mean, its whitening and a few
hyperparameters. The paper leaves open that mean and rotation are the phone's own; without that it fails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np

from xlingual.base.arrays import Floats, Frames, evenly
from xlingual.base.compiled import compiled
from xlingual.base.workers import parallel_map
from xlingual.errors import XlingualError
from xlingual.gpdm.latent import EMISSION, GAIN, HYPERPARAMETERS, Form, cost, kernel, minimise, start
from xlingual.gpdm.segments import MAX_FRAMES, Examples, check_segments, shrunk_covariances, thinned
from xlingual.gpdm.storage import Shapes, Stored

KERNELS = ("lin-lin", "lin-rbf", "rbf-lin", "rbf-rbf")  # dynamics, then emission
STEPS = 30
_ROUNDS = 4
_FITTED = 240  # segments of a phone that get latent paths in training
_SHRINKAGE = 50  # frames
# Shrinking the paths and the noise of the dynamics would lower the cost without limit.
_FREE, _FIXED = (np.log(0.01), np.log(100.0)), (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Gpdm(Stored):
    """Phone p sees frames as `(frames - means[p]) @ whitening[p]`. `hyper` is laid out in `latent`."""

    plugin: ClassVar[str] = "gpdm"
    means: Floats
    whitening: Floats
    hyper: Floats
    kernels: str = KERNELS[0]
    latents: int = 2

    @classmethod
    def train(cls, examples: Examples, kernels: str = KERNELS[0], latents: int = 2) -> Self:
        if kernels not in KERNELS:
            raise XlingualError(f"the kernels must be one of {', '.join(KERNELS)}, not {kernels!r}")
        groups, variances = examples.by_phone(), examples.spread()[1]
        means, covariances = shrunk_covariances(groups, variances, _SHRINKAGE)
        fit = partial(_fit_phone, _form(kernels, latents, len(variances)))
        fitted = parallel_map(fit, list(zip(groups, means, covariances, strict=True)), "latent paths")
        whitening, hyper = map(np.array, zip(*fitted, strict=True))
        return cls(examples.front_end, examples.phones, means, whitening, hyper, kernels, latents)

    def shapes(self) -> Shapes:
        size, dimension = len(self.phones), np.shape(self.means)[1]
        if self.kernels not in KERNELS or self.latents not in range(1, MAX_FRAMES + 1):
            raise ValueError("unknown kernels or number of latents")
        return {"means": (size, dimension), "whitening": (size, dimension, dimension), "hyper": (size, HYPERPARAMETERS)}

    @property
    def form(self) -> Form:
        return _form(self.kernels, self.latents, self.means.shape[1])

    def score(self, segments: Sequence[Frames]) -> Floats:
        """The log posterior of each segment's best latent path, under each phone."""
        check_segments(segments, self.means.shape[1])
        log_scales, scores = np.linalg.slogdet(self.whitening)[1], np.empty((len(segments), len(self.phones)))
        for row, segment in zip(scores, segments, strict=True):
            whitened = (thinned(segment) - self.means[:, None]) @ self.whitening
            row[:] = whitened.shape[1] * log_scales - _lowest_costs(whitened, self.form, self.hyper)
        return scores

    def latent_path(self, segment: Frames, phone: str) -> Floats:
        """The most probable path, (frames, latents), if the segment, (frames, dimension), is this phone.

        >>> from xlingual.frontend import FrontEnd
        >>> segments = np.random.default_rng(0).normal(size=(4, 6, 3)).astype(np.float32)
        >>> model = Gpdm.train(Examples.of(zip("aaii", segments), FrontEnd()))
        >>> model.latent_path(segments[0], "a").shape
        (6, 2)
        """
        check_segments([segment], self.means.shape[1])
        p = self.phones.index(phone)
        first, targets = start((thinned(segment) - self.means[p]) @ self.whitening[p], self.form)
        return minimise(first, targets, self.form, self.hyper[p], STEPS)[1]


def _form(kernels: str, latents: int, features: int) -> Form:
    return Form(kernels.startswith("rbf"), kernels.endswith("rbf"), latents, features)


@compiled
def _lowest_costs(whitened: Floats, form: Form, hyper: Floats) -> Floats:
    costs = np.empty(len(whitened))
    for phone in range(len(whitened)):
        first, targets = start(whitened[phone], form)
        costs[phone] = minimise(first, targets, form, hyper[phone], STEPS)[0]
    return costs


def _fit_phone(form: Form, task: tuple[Sequence[Frames], Floats, Floats]) -> tuple[Floats, Floats]:
    """Paths, the scale of each feature, and hyperparameters in turn."""
    segments, mean, covariance = task
    variances, rotation = np.linalg.eigh(covariance)
    chosen = evenly(len(segments), min(len(segments), _FITTED))
    rotated = [(thinned(segments[row]) - mean) @ rotation / np.sqrt(variances) for row in chosen.tolist()]
    seen = sum(map(len, rotated))
    sampled = (sum((frames**2).sum(axis=0) for frames in rotated) + _SHRINKAGE) / (seen + _SHRINKAGE)
    scales, hyper = np.ones(form.features), np.log([1, 1, 1, 1, 1, 0.1, 1])
    paths = [start(frames, form)[0] for frames in rotated]
    for _ in range(_ROUNDS):
        targets = [start(frames * scales, form)[1] for frames in rotated]
        paths = [minimise(path, own, form, hyper, STEPS)[1] for path, own in zip(paths, targets, strict=True)]
        hyper = _fit_hyperparameters(paths, targets, form, hyper)
        unexplained = np.full(form.features, float(_SHRINKAGE))
        for path, frames in zip(paths, rotated, strict=True):
            covariance = kernel(path, form.rbf_emission, np.exp(hyper[EMISSION + GAIN]), 1.0) + np.eye(len(path))
            unexplained += (frames * np.linalg.solve(covariance, frames)).sum(axis=0)
        scales = np.sqrt((seen + _SHRINKAGE) / unexplained)
    # The sample says what share of each variance the paths leave; the variance itself is that of all the frames.
    return rotation * scales * np.sqrt(sampled / variances), hyper


def _fit_hyperparameters(paths: Sequence[Floats], targets: Sequence[Floats], form: Form, hyper: Floats) -> Floats:
    import scipy.optimize

    def mean_cost(trial: Floats) -> tuple[float, Floats]:
        parts = [cost(path, own, form, trial) for path, own in zip(paths, targets, strict=True)]
        return sum(part[0] for part in parts) / len(parts), np.mean([part[2] for part in parts], axis=0)

    # The scale of the paths stands in for the emission's width, or its gain if linear; the whitening for its noise.
    emission = [_FREE if form.rbf_emission else _FIXED, _FIXED, _FIXED]
    bounds = [*emission, _FREE, _FREE if form.rbf_dynamics else _FIXED, _FREE, _FREE]
    return scipy.optimize.minimize(mean_cost, hyper, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x
