import json
import zipfile

import numpy as np
import pytest

from xlingual.errors import FormatError
from xlingual.formats.native.front_end import FILE_NAME, describe, parse, read_front_end, write_front_end
from xlingual.formats.plugin import read_arrays
from xlingual.frontend import Cepstra, Deltas, Drop, FrontEnd, Normalise, Splice, Transform

STAGES = (Normalise("speaker", True), Deltas((2,), True), Drop(3), Splice(1, 0), Transform(np.eye(4, 50) / 3))
FRONT_END = FrontEnd(Cepstra(recipe="kaldi", sample_rate=8000, taper="povey", low=20.0), STAGES)


def test_every_stage_survives_a_round_trip(tmp_path):
    write_front_end(tmp_path, FRONT_END)
    assert read_front_end(tmp_path / FILE_NAME) == FRONT_END


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "needs a newer xlingual"),
        ('"povey"', '"kaiser"', "taper cannot be 'kaiser'"),
        ('"channels": 26', '"channels": 26.5', "channels cannot be 26.5"),
        ('"lifter": 22.0', '"lifter": NaN', "lifter cannot be nan"),
        ('"mfcc"', '"MFCC "', "not a kind of features"),
        ('"column": 3', '"column": 99', "no column 99"),
        ('"left": 1', '"left": 2', "a transform of 50 columns follows 75"),
        ('"stated": true,', '"stated": true', r"x:\d+: "),
    ],
)
def test_a_description_that_could_not_run_is_refused(old, new, message):
    with pytest.raises(FormatError, match=message):
        parse(describe(FRONT_END).replace(old, new), "x")


def test_an_extractor_must_lie_beside_the_description():
    description = json.loads(describe(FRONT_END)) | {"stages": [{"stage": "extract", "file": "../other.npz"}]}
    with pytest.raises(FormatError, match="not a description"):
        parse(json.dumps(description), "folder/x")


@pytest.mark.parametrize("high", [9000, 10**20])
def test_a_band_above_the_signal_is_refused(tmp_path, high):
    (tmp_path / "f.json").write_text(describe(FRONT_END).replace('"high": null', f'"high": {high}'))
    with pytest.raises(FormatError, match="upper band edge"):
        read_front_end(tmp_path / "f.json")


def test_an_array_with_a_broken_header_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.npz", "w") as archive:
        archive.writestr("x.npy", b"\x93NUMPY\x01\x00\x0c\x00{'shape': (\n")
    with pytest.raises(FormatError, match="not a NumPy archive"):
        read_arrays(tmp_path / "model.npz")
