"""Articulator positions, or phonological features, from speech: a mixture of probabilistic CCA.

After Uchida, Saito and Minematsu, "Acoustic-to-articulatory mapping based on mixture of probabilistic
canonical correlation analysis".
"""

from xlingual.mpcca.design import SYSTEMS, Design
from xlingual.mpcca.extractor import Mpcca
from xlingual.mpcca.tracks import Track

__all__ = ["SYSTEMS", "Design", "Mpcca", "Track"]
