"""Acoustic models of the Montreal Forced Aligner: a Kaldi system and `meta.json` in a zip."""

from xlingual.formats.kaldi.config import kaldi_cepstra
from xlingual.frontend import Deltas, FrontEnd, Normalise

# MFA can put a matrix only on three frames to either side. Accelerations over one frame keep within those,
# so that a transform can still follow them.
FRONT_END = FrontEnd(
    kaldi_cepstra({"use-energy": False, "snip-edges": False, "high-freq": 7800.0, "dither": 0.0}),
    (Normalise("speaker"), Deltas((2, 1), pad_once=True)),
)
