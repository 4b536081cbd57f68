"""The one front end, whose options cover the recipes of both HTK and Kaldi."""

from xlingual.frontend.cepstra import Cepstra
from xlingual.frontend.chain import FrontEnd, standard_front_end
from xlingual.frontend.encoder import Encoder
from xlingual.frontend.stages import Deltas, Drop, Extract, Normalise, Rectify, Splice, Stage, Transform

__all__ = [
    "Cepstra",
    "Deltas",
    "Drop",
    "Encoder",
    "Extract",
    "FrontEnd",
    "Normalise",
    "Rectify",
    "Splice",
    "Stage",
    "Transform",
    "standard_front_end",
]
