"""The one acoustic model, for HTK and Kaldi alike."""

from xlingual.model.hmm import AcousticModel

__all__ = ["AcousticModel"]
