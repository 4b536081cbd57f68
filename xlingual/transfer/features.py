"""The features of a default transfer: HTK's PLP, through a fixed input transform."""

import numpy as np

from xlingual.frontend import Cepstra, Deltas, FrontEnd, Normalise, Transform

_ACCELERATIONS = 8  # those of higher cepstra are mostly noise, above all in a room with echoes
_LOW_BAND = 0.15  # its centre, as a part of the mel scale
_SMOOTHNESS = 6  # cepstra above this order fade out of the band's level


def best_front_end(sample_rate: float) -> FrontEnd:
    """Adds the level of the low band, where voicing is, and drops the accelerations of the higher cepstra.

    That level is only a sum of cepstra, but diagonal Gaussians cannot see along it unless it is a feature. Raw energy
    serves as well, but HTK refuses deltas of both energy and c0.
    """
    count = 14 if sample_rate >= 12000 else 12
    cepstra = Cepstra("plp", sample_rate=sample_rate, power=True, count=count, lpc_order=count)
    orders = np.arange(1, count + 1)
    lifter = 1 + cepstra.lifter / 2 * np.sin(np.pi * orders / cepstra.lifter)
    level = 2 * np.cos(np.pi * orders * _LOW_BAND) * np.exp(-((orders / _SMOOTHNESS) ** 2)) / lifter
    statics = np.vstack([np.eye(count + 1), np.append(level, 1)])
    accelerations = 2 * len(statics)
    matrix = np.delete(np.kron(np.eye(3), statics), accelerations + np.arange(_ACCELERATIONS, count), axis=0)
    return FrontEnd(cepstra, (Normalise(columns=count + 1), Deltas(), Transform(matrix.round(6))))
