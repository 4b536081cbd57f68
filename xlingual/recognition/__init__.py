"""The one search, and recognition with it."""

from xlingual.recognition.decoder import Decoder, Weighting

__all__ = ["Decoder", "Weighting"]
