"""Carrying a model into other features, so that sources of any front end, rate or toolkit can share one model.

Both kinds of features are computed on the target speech, and the new are regressed on the old. A linear map
takes Gaussians to Gaussians; what the old features cannot predict becomes variance.
"""

from dataclasses import replace

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.base.clock import Clock, retimed
from xlingual.corpus.speech import Speech
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.training.mllt import mapped_variances

SECONDS = 120  # of speech are plenty for the regression


def carried(model: AcousticModel, old: Speech, new: Speech, *, recentre: bool = False) -> AcousticModel:
    """`old` and `new` are the same utterances in the model's features and in the wanted ones.

    With `recentre`, the model is first moved to the mean of this speech, which removes most of a channel.
    """
    clocks = old.front_end.clock, new.front_end.clock
    pairs = old.map(lambda utterance, frames: (frames, new.frames(utterance)))
    both = np.vstack([np.hstack([retimed(x, *clocks, len(y)), y]) for _, (x, y) in pairs])
    size = model.dimension
    centre, covariance = both.mean(axis=0, dtype=np.float64), np.cov(both.T)
    own = covariance[:size, :size]
    matrix = np.linalg.solve(own + 1e-6 * np.diag(own.diagonal() + 1e-6), covariance[:size, size:]).T
    unexplained = np.maximum((covariance[size:, size:] - matrix @ covariance[:size, size:]).diagonal(), 0)

    stream = _one_stream(model)
    pool = stream.gaussians
    origin = stream.moments()[0].mean(axis=0) if recentre else centre[:size]
    means = (pool.means - origin) @ matrix.T + centre[size:]
    floor = 0.01 * np.maximum(covariance.diagonal()[size:], 1e-6)
    spread = np.sqrt(np.maximum(own.diagonal(), 1e-12))
    variances = np.maximum(mapped_variances(pool, matrix, own / np.outer(spread, spread)) + unexplained, floor)
    gaussians = Gaussians(means, variances, pool.mean_rows, pool.covariance_rows)
    stream = replace(stream, gaussians=gaussians, variance_floor=floor)
    return replace(model, front_end=new.front_end, streams=(stream,), transitions=_at_rate(model, *clocks))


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
