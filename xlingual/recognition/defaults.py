"""The weighting of a phone bigram that suits a model, for when there is no speech to tune it on."""

from xlingual.frontend import Rectify
from xlingual.model import AcousticModel
from xlingual.recognition.decoder import Weighting

_CEPSTRAL = Weighting(6.0, 2.0)
_ENCODED = Weighting(8.0, 15.0)  # a source's Gaussians on an encoder's frames
_DISCRIMINATIVE = Weighting(6.0, 15.0)  # on features that were trained for the language


def default_weighting(model: AcousticModel) -> Weighting:
    if model.front_end.encoder is None:
        return _CEPSTRAL
    return _DISCRIMINATIVE if any(isinstance(stage, Rectify) for stage in model.front_end.stages) else _ENCODED
