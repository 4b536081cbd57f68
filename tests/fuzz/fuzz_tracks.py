"""Fuzz the readers of tracks, and the resampling of what they give. Any exception but an XlingualError is a fault.

    python tests/fuzz/fuzz_tracks.py [-max_total_time=60 -rss_limit_mb=1024 and other options of libFuzzer]

Needs atheris. A failing input is saved in the working folder; give its name as the last argument to run it again.
"""

import io
import struct
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
import scipy.signal  # noqa: F401  (loaded now, so that no input is blamed for the time)

with atheris.instrument_imports(include=["xlingual"], enable_loader_override=False):
    from xlingual.errors import XlingualError
    from xlingual.formats.tracks.reading import parse_tracks
    from xlingual.mpcca.tracks import resampled

EST = b"EST_File Track\nDataType %b\nNumFrames 2\nNumChannels 2\nBreaksPresent true\nChannel_0 a\nEST_Header_End\n"
ARRAY = io.BytesIO()
np.save(ARRAY, np.eye(2))
SEEDS = [
    EST % b"ascii\nNumAuxChannels 1" + b"0 1 2 3 x\n0.002 0 nan 5 y\n",
    EST % b"binary\nByteOrder 10" + struct.pack(">8f", 0, 1, 2, 3, 0.002, 1, 4, 5),
    b'title\nutterance;time (ms);"a";b\nu;0;1,5;\nu;5;2;NA\nv;0;1;2\n;;;\n',
    b"# a b\n1 2\n3 4\n",
    b"".join(b"0.00%d\t1 \t2 3\n" % row for row in range(6)),
    struct.pack(">iihh4f", 2, 100000, 8, 9, 1, 2, 3, 4),
    ARRAY.getvalue(),
]


def read(data):
    with suppress(XlingualError):
        for track in parse_tracks(data, "input").values():
            assert track.values.shape[1] == len(track.channels)
            if track.times is not None:
                resampled(track.values, track.times, np.arange(5) / 100, 0.01)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(SEEDS):
            Path(folder, str(number)).write_bytes(seed)
        given = any(not argument.startswith("-") for argument in sys.argv[1:])
        atheris.Setup(sys.argv + [folder] * (not given), read)
        atheris.Fuzz()
