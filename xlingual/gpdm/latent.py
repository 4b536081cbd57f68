"""The cost of a latent path under a Gaussian process dynamical model, its gradients, and its minimum.

A segment enters only through `targets`, any matrix T with T T' = Z Z' for its whitened frames Z. A step then
costs the cube of the length, whatever the number of features.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (the loops use it; loaded now so that its threads can be limited)

from xlingual.base.arrays import Floats
from xlingual.base.compiled import compiled
from xlingual.gpdm.algebra import invert

# Places among the log hyperparameters. Each process has a gain, an inverse squared width and a noise variance.
GAIN, WIDTH, NOISE = range(3)
EMISSION, DYNAMICS, START_VARIANCE = 0, 3, 6
HYPERPARAMETERS = 7
_MEMORY = 6  # of L-BFGS
_SETTLED = 1e-3  # nats gained in a step


class Form(NamedTuple):
    """What all phones share."""

    rbf_dynamics: bool
    rbf_emission: bool
    latents: int
    features: int


@compiled
def kernel(points: Floats, rbf: bool, gain: float, width: float) -> Floats:
    count, latents = points.shape
    matrix = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            total = 0.0
            for k in range(latents):
                total += (points[i, k] - points[j, k]) ** 2 if rbf else points[i, k] * points[j, k]
            matrix[i, j] = matrix[j, i] = gain * (np.exp(-0.5 * width * total) if rbf else total)
    return matrix


@compiled
def _process(
    points: Floats, targets: Floats, outputs: int, rbf: bool, hyper: Floats, by_points: Floats, by_hyper: Floats
) -> tuple[float, Floats]:
    """outputs/2 ln|K| + tr(T' K^-1 T)/2, and its gradient by the targets T. The other two gradients are added to."""
    count, latents = points.shape
    gain, width, noise = np.exp(hyper[GAIN]), np.exp(hyper[WIDTH]), np.exp(hyper[NOISE])
    signal = kernel(points, rbf, gain, width)
    inverse = signal.copy()
    for i in range(count):
        inverse[i, i] += noise
    total = outputs * invert(inverse)
    solved = inverse @ targets
    explained = solved @ solved.T
    by_gain = by_width = by_noise = 0.0
    for i in range(count):
        for k in range(targets.shape[1]):
            total += solved[i, k] * targets[i, k]
        for j in range(count):
            explained[i, j] = outputs * inverse[i, j] - explained[i, j]  # twice the gradient by K
            by_gain += explained[i, j] * signal[i, j]
        by_noise += explained[i, i] * noise
        for k in range(latents):
            pull = 0.0
            if rbf:
                for j in range(count):
                    gap = points[j, k] - points[i, k]
                    pull += explained[i, j] * signal[i, j] * gap * width
                    by_width -= explained[i, j] * signal[i, j] * gap * gap * width / 2
            else:
                for j in range(count):
                    pull += explained[i, j] * points[j, k] * gain
            by_points[i, k] += pull
    by_hyper[GAIN] += by_gain / 2
    by_hyper[WIDTH] += by_width / 2
    by_hyper[NOISE] += by_noise / 2
    return total / 2, solved


@compiled
def cost(path: Floats, targets: Floats, form: Form, hyper: Floats) -> tuple[float, Floats, Floats]:
    """-ln p(Z | path) - ln p(path) up to a constant, and its gradients by the path and the log hyperparameters."""
    by_path, by_hyper = np.zeros(path.shape), np.zeros(HYPERPARAMETERS)
    total, _ = _process(path, targets, form.features, form.rbf_emission, hyper, by_path, by_hyper)
    if len(path) > 1:
        moving, by_next = _process(
            path[:-1], path[1:], form.latents, form.rbf_dynamics, hyper[DYNAMICS:], by_path[:-1], by_hyper[DYNAMICS:]
        )
        total += moving
        for i in range(1, len(path)):
            for k in range(form.latents):
                by_path[i, k] += by_next[i - 1, k]
    precision = np.exp(-hyper[START_VARIANCE])
    for k in range(form.latents):
        total += (precision * path[0, k] ** 2 + hyper[START_VARIANCE]) / 2
        by_path[0, k] += precision * path[0, k]
        by_hyper[START_VARIANCE] += (1 - precision * path[0, k] ** 2) / 2
    return total, by_path, by_hyper


@compiled
def start(whitened: Floats, form: Form) -> tuple[Floats, Floats]:
    """A first path, along the principal axes of Z Z', and the targets. A path of zeros would never move."""
    count = len(whitened)
    values, vectors = np.linalg.eigh(whitened @ whitened.T)
    path, targets = np.zeros((count, form.latents)), np.empty((count, count))
    for k in range(count):
        value = max(values[-1 - k], 0.0)
        size = np.sqrt(count) / 2 if form.rbf_emission else np.sqrt(max(value / form.features - 1, 0.01))
        for i in range(count):
            targets[i, k] = vectors[i, -1 - k] * np.sqrt(value)
            if k < form.latents:
                path[i, k] = vectors[i, -1 - k] * size
    return path, targets


@compiled
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(first.shape[0]):
        for k in range(first.shape[1]):
            total += first[i, k] * second[i, k]
    return total


@compiled
def _add(total: Floats, factor: float, other: Floats) -> None:
    for i in range(total.shape[0]):
        for k in range(total.shape[1]):
            total[i, k] += factor * other[i, k]


@compiled
def minimise(path: Floats, targets: Floats, form: Form, hyper: Floats, steps: int) -> tuple[float, Floats]:
    """L-BFGS with backtracking: the lowest cost found, and its path. SciPy's would spend its time in Python."""
    moves, changes = np.empty((_MEMORY, *path.shape)), np.empty((_MEMORY, *path.shape))
    curvatures, shares, known = np.empty(_MEMORY), np.empty(_MEMORY), 0
    best, gradient, _ = cost(path, targets, form, hyper)
    stride = 0.1 / (np.sqrt(_dot(gradient, gradient)) + 1e-12)
    for _step in range(steps):
        direction, oldest = gradient.copy(), max(known - _MEMORY, 0)
        for age in range(known - 1, oldest - 1, -1):
            m = age % _MEMORY
            shares[m] = _dot(moves[m], direction) / curvatures[m]
            _add(direction, -shares[m], changes[m])
        _add(direction, stride - 1, direction)
        for age in range(oldest, known):
            m = age % _MEMORY
            _add(direction, shares[m] - _dot(changes[m], direction) / curvatures[m], moves[m])

        slope, length = _dot(gradient, direction), 1.0
        trial = path.copy()
        _add(trial, -length, direction)
        value, new_gradient, _ = cost(trial, targets, form, hyper)
        while not value <= best - 1e-4 * length * slope:
            if length < 1e-6:
                return best, path
            _add(trial, 0.75 * length, direction)
            length /= 4
            value, new_gradient, _ = cost(trial, targets, form, hyper)
        _add(gradient, -1.0, new_gradient)
        curvature = length * _dot(direction, gradient)
        if curvature > 1e-12:
            m = known % _MEMORY
            moves[m], changes[m], curvatures[m] = 0.0, 0.0, curvature
            _add(moves[m], -length, direction)
            _add(changes[m], -1.0, gradient)
            stride, known = curvature / _dot(gradient, gradient), known + 1
        gained, best, path, gradient = best - value, value, trial, new_gradient
        if gained < _SETTLED:
            break
    return best, path
