"""Pretrained speech encoders: finding one, and turning audio into its frames."""

from xlingual.formats.encoders.finding import DEFAULT_ENCODER, find_encoder
from xlingual.formats.encoders.frames import encode, encode_coarse, refine_frames
from xlingual.formats.encoders.network import COARSE_SHIFT, ENCODERS, LEVEL, Network, Shape

__all__ = [
    "COARSE_SHIFT",
    "DEFAULT_ENCODER",
    "ENCODERS",
    "LEVEL",
    "Network",
    "Shape",
    "encode",
    "encode_coarse",
    "find_encoder",
    "refine_frames",
]
