"""A size and a variance floor under which a model survives maximum-likelihood passes on the speech that made it.

HERest knows no priors. What keeps its estimates sound must therefore be in the model: enough frames for each mean,
and a floor that stops a Gaussian from closing in on its few frames.
"""

from dataclasses import replace

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.model import AcousticModel
from xlingual.training.reduce import reduced

FRAMES_PER_GAUSSIAN = 10
_PHONE_GAUSSIANS, _STATE_GAUSSIANS = 27, 7  # at least, on average: fewer would lose what the sources know
_FLOOR_QUANTILE = 0.5  # of the variances in use, at FRAMES_PER_GAUSSIAN. It falls as the frames grow


def sized(model: AcousticModel, occupancy: Floats) -> AcousticModel:
    """`occupancy` is the number of frames in each state. The floor binds only later re-estimation."""
    frames = float(occupancy.sum())
    budget = max(
        int(frames / FRAMES_PER_GAUSSIAN), _PHONE_GAUSSIANS * len(model.phones), _STATE_GAUSSIANS * model.state_count
    )
    stream = reduced(model.mixtures, budget, occupancy)
    quantile = _FLOOR_QUANTILE * min(FRAMES_PER_GAUSSIAN * len(stream.gaussians) / frames, 1)
    # Silence is narrow and common. A floor that overlooked it would let pauses be heard as phones.
    use = stream.weights * (occupancy[stream.owners] + 1)
    variances = stream.gaussians.variances()[stream.members]
    floor = np.quantile(variances, quantile, axis=0, weights=use, method="inverted_cdf")
    return model.with_mixtures(replace(stream, variance_floor=floor))
