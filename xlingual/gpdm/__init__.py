"""Segment scorers: the Gaussian process dynamical model, its baselines, and the trajectory mixture that beats them."""

from xlingual.gpdm.calibration import Calibrated
from xlingual.gpdm.hmm import HmmScorer
from xlingual.gpdm.labelling import Scored
from xlingual.gpdm.ldm import LinearDynamicModel
from xlingual.gpdm.network import SegmentNetwork
from xlingual.gpdm.paper import Gpdm
from xlingual.gpdm.recipe import Recipe
from xlingual.gpdm.segments import Examples
from xlingual.gpdm.trajectory import TrajectoryMixture
from xlingual.gpdm.trajectory_training import Sizing

__all__ = [
    "Calibrated",
    "Examples",
    "Gpdm",
    "HmmScorer",
    "LinearDynamicModel",
    "Recipe",
    "Scored",
    "SegmentNetwork",
    "Sizing",
    "TrajectoryMixture",
]
