"""Time the reading of 200 MB of features against kaldi-native-io: the least CPU time of nine runs."""

import resource
import tempfile
import time
from collections import deque
from itertools import product

import numpy as np
from kaldi_native_io import SequentialFloatMatrixReader

from xlingual.formats.kaldi.tables import read_table, write_table


def seconds(read, specifier):
    start = time.process_time()
    deque(read(specifier), maxlen=0)
    return time.process_time() - start


with tempfile.TemporaryDirectory() as folder:
    for shape, compress in product([(300, 13), (500, 40)], [False, True]):
        matrix = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        pairs = ((f"utt{n:07}", matrix) for n in range(200_000_000 // matrix.nbytes))
        write_table(f"ark,scp:{folder}/x.ark,{folder}/x.scp", pairs, compress=compress)
        for kind in ("ark", "scp"):
            readers, specifier = (read_table, SequentialFloatMatrixReader), f"{kind}:{folder}/x.{kind}"
            ours, theirs = np.min([[seconds(read, specifier) for read in readers] for _ in range(9)], axis=0)
            print(f"{shape} {'compressed' if compress else 'plain'} {kind}: {ours:.3f} s against {theirs:.3f} s")
print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
