"""MATLAB's files, written by SciPy, and Carstens'."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from tones import mview

from xlingual.errors import FormatError, UtteranceError, XlingualError
from xlingual.formats.tracks.matlab import parse_matlab
from xlingual.formats.tracks.reading import parse_tracks, read_mview_corpus, read_track, read_tracks

MOVES = np.sin(np.arange(120)[:, None] / 20 + np.arange(12)) + 10 * np.arange(12)


def saved(variables, **options):
    savemat(file := io.BytesIO(), variables, **options)
    return file.getvalue()


def pos(sensors, header=True):
    values = np.zeros((60, sensors, 7), "<f4")
    values[:, :-1] = np.sin(np.arange(60) / 20)[:, None, None] + np.arange(1, 7 * sensors - 6).reshape(-1, 7)
    text = f"AG50xDATA_V003\n00000128\nNumberOfChannels={sensors}\nSamplingFrequencyHz=250\nrecorded=\n"
    return values, text.encode().ljust(128, b"\0") * header + values.tobytes()


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("matrix", [MOVES, MOVES.T, MOVES.astype("f4"), MOVES.astype("i2")])
def test_a_matrix_is_found_among_other_variables_and_set_upright(tmp_path, matrix, packed):
    others = {"fs": 250, "note": "ʃ", "cells": np.array([[1, "a"]], object), "settings": {"nested": {"a": 1}}}
    (tmp_path / "u.mat").write_bytes(saved({**others, "ema": matrix}, do_compression=packed))
    np.testing.assert_array_equal(read_tracks(tmp_path)["u"].values, MOVES.astype(matrix.dtype))


@pytest.mark.parametrize("scale", [1, 32768])
def test_mview_gives_named_sensors_and_audio(tmp_path, scale):
    sound = 0.5 * np.sin(np.arange(19200) / 5)
    signals = [("AUDIO", 16000, scale * sound), ("TT", 100, MOVES[:, :6]), ("LL", 100, MOVES[:, 6:8])]
    savemat(tmp_path / "u.mat", {"u": mview([*signals, ("LA", 100, MOVES[:, 8]), ("EGG", 2000, sound)])})
    track = read_track(tmp_path / "u.mat")
    assert track.pick() == ("TT_x", "TT_y", "TT_z", "LL_x", "LL_y")
    assert track.pick(["TT", "LA"], ["z"]) == ("TT_z", "LA")
    np.testing.assert_array_equal(track.values, MOVES[:, :9])
    assert track.times[[0, 100]].tolist() == [0, 1]
    samples, rate = read_mview_corpus(tmp_path).utterances[0].signal.samples()
    np.testing.assert_allclose(samples, 32768 * sound, atol=0.01)
    assert rate == 16000


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (saved({"a": MOVES, "b": MOVES}), "found 2 among the variables a, b"),
        (saved({"a": MOVES}, format="4"), "save it again with -v7"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), "save it again with -v7"),
        (saved({"a": MOVES})[:-8], "ends inside a variable"),
        (saved({}) + struct.pack("<II", 15, 16) + zlib.compress(struct.pack("<II", 14, 2**31)).ljust(16), "1 GiB"),
    ],
    ids=range(5),
)
def test_a_mat_file_that_cannot_be_read_says_why(data, message):
    with pytest.raises(FormatError, match=message):
        parse_tracks(data, "u.mat")


def test_a_compressed_stream_that_matlab_left_unfinished():
    plain, packer = saved({"ema": MOVES}), zlib.compressobj()
    packed = packer.compress(plain[128:]) + packer.flush(zlib.Z_SYNC_FLUSH)
    data = plain[:128] + struct.pack("<II", 15, len(packed)) + packed
    np.testing.assert_array_equal(parse_matlab(data, "u.mat")["ema"], MOVES)


def test_an_object_in_a_mat_file_is_passed_over():
    data = bytearray(saved({"code": np.ones((2, 2)), "ema": MOVES}))
    data[144] = 16  # the class of a function handle
    assert [name for name, value in parse_matlab(bytes(data), "u.mat").items() if value is not None] == ["ema"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["u.mat", "u.pos"]), st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=4))
def test_damage_gives_a_track_or_a_message(name, changes):
    signals = [("TT", 100, MOVES[:5, :3]), ("LL", 100, MOVES[:5, :3])]
    data = bytearray(saved({"u": mview(signals)}) if name == "u.mat" else pos(8)[1])
    for place, byte in changes:
        data[place] = byte
    try:
        track = parse_tracks(bytes(data), name)[""]
    except FormatError as error:
        assert name in str(error)
    else:
        assert track.values.shape[1] == len(track.channels)


@pytest.mark.parametrize(("sensors", "header", "rate"), [(16, True, 250), (12, False, 200)])
def test_carstens_positions(sensors, header, rate):
    values, data = pos(sensors, header)
    track = parse_tracks(data, "0001.pos")[""]
    assert len(track.pick()) == 3 * (sensors - 1) and track.times[1] == 1 / rate
    named = track.with_sensors(["-", "tt", "ll"])
    assert named.pick(axes=["x", "z"]) == ("tt_x", "tt_z", "ll_x", "ll_z")
    np.testing.assert_array_equal(named.values[:, named.channels.index("ll_theta")], values[:, 2, 4])


def test_carstens_files_that_would_be_misread_are_refused():
    with pytest.raises(FormatError, match="seems to have 16"):
        parse_tracks(pos(16, header=False)[1], "0001.pos")
    with pytest.raises(FormatError, match="samples of 448 bytes"):
        parse_tracks(pos(16)[1][:-4], "0001.pos")


def test_sensors_and_axes_that_do_not_fit_are_named():
    track = parse_tracks(saved({"a": MOVES}), "u.mat")[""]
    assert track.with_sensors(["ul", "tt"]).pick() == ("ul_x", "ul_y", "ul_z", "tt_x", "tt_y", "tt_z")
    with pytest.raises(UtteranceError, match="12 columns do not fit 5 sensors"):
        track.with_sensors(list("abcde"))
    with pytest.raises(XlingualError, match="no sensor has the axis w"):
        track.with_sensors(["ul", "tt"]).pick(axes=["w"])
