"""The one scorer: frames to log-likelihoods of states."""

from xlingual.scorer.gmm import Scorer

__all__ = ["Scorer"]
