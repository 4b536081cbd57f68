"""Carrying a model into other features, so that sources of any front end, rate or toolkit can share one model.

Both kinds of features are computed on the target speech, and the new are regressed on the old. A linear map
takes Gaussians to Gaussians; what the old features cannot predict becomes variance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.base.clock import Clock, retimed
from xlingual.corpus.speech import Speech
from xlingual.frontend import FrontEnd
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.training.mllt import mapped_variances

SECONDS = 120  # of speech are plenty for the regression


class Regression(NamedTuple):
    """new = (old - old_mean) @ matrix.T + new_mean, but for variances that are `unexplained`."""

    matrix: Floats
    old_mean: Floats
    new_mean: Floats
    old_covariance: Floats
    new_variances: Floats
    unexplained: Floats

    def __call__(self, old: Floats) -> Floats:
        return (old - self.old_mean) @ self.matrix.T + self.new_mean


def regression(old: Speech, new: Speech) -> Regression:
    """`new` must hold the utterances of `old`, in other features."""
    clocks = old.front_end.clock, new.front_end.clock
    pairs = old.map(lambda utterance, frames: (frames, new.frames(utterance)))
    both = np.vstack([np.hstack([retimed(x, *clocks, len(y)), y]) for _, (x, y) in pairs])
    size = old.front_end.dimension
    centre, covariance = both.mean(axis=0, dtype=np.float64), np.cov(both.T)
    own = covariance[:size, :size]
    matrix = np.linalg.solve(own + 1e-6 * np.diag(own.diagonal() + 1e-6), covariance[:size, size:]).T
    unexplained = np.maximum((covariance[size:, size:] - matrix @ covariance[:size, size:]).diagonal(), 0)
    return Regression(matrix, centre[:size], centre[size:], own, covariance.diagonal()[size:], unexplained)


def carried(model: AcousticModel, mapping: Regression, front_end: FrontEnd, *, recentre: bool = False) -> AcousticModel:
    """The model in the features of `front_end`, to which `mapping` leads from its own.

    With `recentre`, the model is first moved to the mean of the speech, which removes most of a channel.
    """
    stream = _one_stream(model)
    pool = stream.gaussians
    if recentre:
        mapping = mapping._replace(old_mean=stream.moments()[0].mean(axis=0))
    floor = 0.01 * np.maximum(mapping.new_variances, 1e-6)
    spread = np.sqrt(np.maximum(mapping.old_covariance.diagonal(), 1e-12))
    correlations = mapping.old_covariance / np.outer(spread, spread)
    variances = np.maximum(mapped_variances(pool, mapping.matrix, correlations) + mapping.unexplained, floor)
    gaussians = Gaussians(mapping(pool.means), variances, pool.mean_rows, pool.covariance_rows)
    stream = replace(stream, gaussians=gaussians, variance_floor=floor)
    transitions = _at_rate(model, model.front_end.clock, front_end.clock)
    return replace(model, front_end=front_end, streams=(stream,), transitions=transitions)


def _one_stream(model: AcousticModel) -> Mixtures:
    """Several streams become one Gaussian for each state."""
    if len(model.streams) == 1:
        return model.mixtures
    means, variances = np.empty((2, model.state_count, model.dimension))
    for stream in model.streams:
        means[:, stream.columns], variances[:, stream.columns] = stream.moments()
    return Mixtures.untied(np.arange(len(means)), np.ones(len(means)), means, variances)


def _at_rate(model: AcousticModel, old: Clock, new: Clock) -> tuple[Floats, ...]:
    """Transitions under which states last as long at another frame rate."""
    matrices = []
    for matrix in model.transitions:
        stay = np.minimum(matrix.diagonal(), 0.999)
        wanted = stay ** (new.shift / old.shift)
        matrices.append((matrix - np.diag(matrix.diagonal())) * ((1 - wanted) / (1 - stay))[:, None] + np.diag(wanted))
    return tuple(matrices)
