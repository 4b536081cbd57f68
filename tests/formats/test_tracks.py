import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.spellings import read_spellings
from xlingual.formats.tracks.reading import parse_tracks, read_track, read_tracks

VALUES = np.array([[1.5, -2], [np.nan, 4.25], [3, 0.5], [2, 1], [-1, 7]])
TIMES = np.arange(5) / 200
TABLE = "time,a,b\n0,1.5,-2\n0.005,,4.25\n0.01,3,0.5\n0.015,2,1\n0.02,-1,7\n"


def est(rows, order=None, frames=None):
    """Each row is a time, a flag and the channels."""
    kind = f"binary\nByteOrder {'01' if order == '<' else '10'}" if order else "ascii"
    header = f"EST_File Track\nDataType {kind}\nNumFrames {frames or len(rows)}\nNumChannels {len(rows[0]) - 2}\n"
    header += "BreaksPresent true\nChannel_0 a\nChannel_1 b\nEST_Header_End\n"
    if order:
        return header.encode() + b"".join(struct.pack(f"{order}{len(row)}f", *row) for row in rows)
    return (header + "".join("\t".join(map(str, row)) + " \n" for row in rows)).encode()


def test_the_binary_and_the_text_of_a_real_recording_agree(shared):
    folder = shared / "data" / "mocha-timit"
    binary, text = (read_track(folder / kind / "fsew0_001.ema") for kind in ("binary", "text"))
    assert binary.values.shape == (966, 18)
    assert binary.values[0, binary.channels.index("li_y")] == pytest.approx(-2000.491699)
    np.testing.assert_allclose(binary.values, np.delete(text.values, [13, 18], axis=1), atol=1e-3)
    np.testing.assert_allclose(binary.times, text.times, atol=1e-6)


@given(arrays(float, (4, 2), elements=st.floats(-1e4, 1e4, width=32)), st.sampled_from([None, "<", ">"]))
def test_est_tracks_in_each_form(values, order):
    track = parse_tracks(est(np.column_stack([TIMES[:4], [1, 0, 1, 1], values]).tolist(), order), "f")[""]
    values[1] = np.nan
    assert track.channels == ("a", "b")
    np.testing.assert_array_equal(track.values, values)
    np.testing.assert_allclose(track.times, TIMES[:4], atol=1e-8)


@pytest.mark.parametrize(
    "data",
    [
        TABLE.encode(),
        TABLE.replace("\n", "\r\n").encode("utf-16"),
        TABLE.replace(",", ";").replace(".", ",").encode(),
        TABLE.replace(",,", ",NaN,").replace(",", "  ").encode(),
        b"# " + TABLE.replace(",,", ",NA,").replace(",", "\t").encode(),
        f"Session 3,,\n\n{TABLE},,\n".encode(),
        gzip.compress(TABLE.encode()),
        est(np.column_stack([TIMES, np.ones(5), VALUES]).tolist()).decode().encode("utf-16"),
    ],
)
def test_tracks_as_people_save_them(tmp_path, data):
    (tmp_path / "u").write_bytes(data)
    track = read_track(tmp_path / "u")
    assert track.channels == ("a", "b")
    np.testing.assert_array_equal(track.values, VALUES)
    np.testing.assert_allclose(track.times, TIMES)


def test_matrices_have_a_row_for_each_frame(tmp_path):
    np.savetxt(tmp_path / "u.txt", VALUES)
    np.save(tmp_path / "v.npy", np.asfortranarray(VALUES))
    np.savez(tmp_path / "all.npz", w=VALUES)
    (tmp_path / "all.ark").write_text("x [\n" + "\n".join(f"{a} {b}" for a, b in VALUES) + " ]\n")
    tracks = {**read_tracks(tmp_path), **read_tracks(tmp_path / "all.npz"), **read_tracks(f"ark:{tmp_path}/all.ark")}
    assert sorted(tracks) == ["u", "v", "w", "x"]
    for track in tracks.values():
        assert track.times is None
        np.testing.assert_array_equal(track.values, VALUES)


def test_one_table_of_many_utterances():
    tracks = parse_tracks(b"utterance\tframe\tphone\ta\n001\t0\tx\t5\n001\t1\ty\t6\nnan\t0\tx\t7\n", "f")
    assert {key: track.values.tolist() for key, track in tracks.items()} == {"001": [[5], [6]], "nan": [[7]]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (est([[0, 1, 2, 3]], "<", frames=2_000_000_000), "byte .*expected 32000000000 bytes"),
        (est([[0, 1, 2, 3]], frames=2), "expected 2 frames, found 1"),
        (est([[0, 1, 2, 3], [0, 1, 2, 3]]), "times that rise"),
        (est([[0, 1, 2, 3]])[:60], "EST_Header_End"),
        (TABLE.replace("4.25", "4.2.5").encode(), "f:3: expected a number"),
        (TABLE.replace("3,0.5", "3").encode(), "f:4: expected 3 cells"),
        (TABLE.replace("\n0,", "\n#DIV/0!,").encode(), "f:2: expected a number"),
        (b"only words\n", "no row of numbers"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(data, message):
    with pytest.raises(FormatError, match=message):
        parse_tracks(data, "f")


def test_a_bad_file_in_a_folder_costs_only_its_utterance(tmp_path):
    (tmp_path / "good.csv").write_text(TABLE)
    (tmp_path / "good.txt").write_text("its transcript")
    (tmp_path / "bad.ema").write_text("EST_File Track\n")
    tracks = read_tracks(tmp_path)
    assert tracks["good"].channels == ("a", "b")
    with pytest.raises(UtteranceError, match=r"bad\.ema"):
        tracks["bad"]


@pytest.mark.parametrize("text", ["aa\taː\t12\nsh\tʃ\t3\n", "aa aː\r\nsh  ʃ", '"aa","aː"\n"sh","ʃ"\n'])
def test_spellings(tmp_path, text):
    (tmp_path / "phones").write_text(text, encoding="utf-8")
    assert read_spellings(tmp_path / "phones") == {"aa": "aː", "sh": "ʃ"}
