"""Files that Kaldi wrote, and a comparison with its tables, of which the committed ones keep only some frames."""

import numpy as np
from packed import spaced, unpacked

from xlingual.formats.kaldi.tables import read_table

DATA = unpacked("kaldi")
# What `compute-plp-feats --dither=0` was given for each feats/plp_NAME.ark.
PLP_OPTIONS = {
    "defaults": "",
    "c0": "--use-energy=false",
    "htk": "--use-energy=false --htk-compat --cepstral-scale=10 --window-type=hamming",
    "order": "--lpc-order=16 --num-ceps=15 --compress-factor=0.5 --cepstral-lifter=0 --raw-energy=false",
    "band": "--num-mel-bins=15 --low-freq=125 --high-freq=-4200 --snip-edges=false",
}


def gap(found, specifier):
    """The largest difference between matrices and those of a table."""
    expected = dict(read_table(specifier))
    assert found.keys() == expected.keys()
    return max(np.abs(spaced(found[key], len(frames)) - frames).max() for key, frames in expected.items())
