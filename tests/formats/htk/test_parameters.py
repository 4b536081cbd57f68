import struct

import numpy as np
import pytest
from htk_files import DATA, frames_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.htk.kind import Kind, front_end_for
from xlingual.formats.htk.parameters import (
    ParameterFile,
    Parameters,
    encode_parameters,
    parse_parameters,
    read_parameters,
)

PLAIN = DATA / "feat/mfcc_0_d_a/u1.htk"
FORMS = {"": (False, False), "_k": (False, True), "_c": (True, False), "_c_k": (True, True)}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_frames(form):
    frames, kind, shift = read_parameters(DATA / f"feat/mfcc_0_d_a{form}/u1.htk")
    np.testing.assert_allclose(frames, frames_of(PLAIN), atol=6e-4 * ("c" in form), rtol=0)
    assert (kind, shift) == (Kind.parse("mfcc_a_0_d"), 0.01)


@pytest.mark.parametrize("form", FORMS)
def test_we_write_the_bytes_that_hcopy_wrote(form):
    compress, checksum = FORMS[form]
    ours = encode_parameters(read_parameters(PLAIN), compress=compress, checksum=checksum)
    assert ours == (DATA / f"feat/mfcc_0_d_a{form}/u1.htk").read_bytes()


def test_decompression_is_that_of_hlist():
    expected = np.loadtxt(DATA / "feat/seen/u1.decompressed.txt")
    np.testing.assert_allclose(read_parameters(DATA / "feat/mfcc_0_d_a_c_k/u1.htk").frames, expected, rtol=1e-6)


def test_little_endian_files():
    data = PLAIN.read_bytes()
    swapped = struct.pack("<iiHH", *struct.unpack(">iiHH", data[:12])) + frames_of(PLAIN).astype("<f4").tobytes()
    np.testing.assert_array_equal(parse_parameters(swapped, "x").frames, frames_of(PLAIN))


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-99, 99, width=32)), st.booleans())
def test_a_round_trip_loses_at_most_a_step_of_the_compression(frames, compress):
    data = encode_parameters(Parameters(frames, Kind("USER"), 0.025), compress=compress, checksum=True)
    back = parse_parameters(data, "x")
    np.testing.assert_allclose(back.frames, frames, atol=198 / 65534 * compress, rtol=0)
    assert back.shift == 0.025


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-5], "cut short"),
        (lambda data: b"\x7f\xff\xff\xff" + data[4:], "does not fit its size"),
        (lambda data: data[:99] + b"?" + data[100:], "checksum"),
        (lambda data: b"", "cut short"),
    ],
)
def test_damage_is_found(damage, message):
    with pytest.raises(FormatError, match=message):
        parse_parameters(damage((DATA / "feat/mfcc_0_d_a_k/u1.htk").read_bytes()), "x")


@pytest.mark.parametrize(
    ("kept", "wanted", "size"), [("mfcc_0_d_z", "MFCC_0", 13), ("mfcc_0", "PLP_0", 13), ("mfcc_0", "MFCC_E", 13)]
)
def test_what_cannot_be_derived_is_not_made_up(kept, wanted, size):
    with pytest.raises(UtteranceError, match="wanted"):
        ParameterFile(str(DATA / f"feat/{kept}/u1.htk")).read(front_end_for(Kind.parse(wanted), size))
