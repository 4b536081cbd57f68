"""The one front end, whose options cover the recipes of both HTK and Kaldi."""

from xlingual.frontend.cepstra import Cepstra
from xlingual.frontend.chain import FrontEnd, standard_front_end
from xlingual.frontend.stages import Deltas, Drop, Extract, Normalise, Splice, Stage, Transform

__all__ = [
    "Cepstra",
    "Deltas",
    "Drop",
    "Extract",
    "FrontEnd",
    "Normalise",
    "Splice",
    "Stage",
    "Transform",
    "standard_front_end",
]
