import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlingual.alignment import Tier
from xlingual.base.clock import Clock
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.annotations.ctm import read_ctm, write_ctm


def read(folder, text):
    (folder / "a.ctm").write_text(text, encoding="utf-8")
    return read_ctm(folder / "a.ctm")


@pytest.mark.parametrize(
    "text",
    [
        '001 1 0 0.25 nan\n001 1 0.25 0.5 "a\n',
        ';; a comment\n001 A 0.25 0.5 "a -93.5 x\n\n001 A 0.00 0.25 nan -80 x',
        '001\t1\t0,0\t0,25\tnan\n\ufeff001\t1\t0,25\t0,5\t"a\n',
    ],
)
def test_every_form_gives_the_same_tier(tmp_path, text):
    tier = read(tmp_path, text)["001"]
    assert (tier.labels, tier.ends.tolist(), tier.confidences) == (["nan", '"a'], [0.25, 0.75], None)


def test_confidences_and_channels(tmp_path):
    tiers = read(tmp_path, "call A 0 1 # 0.5\ncall B 0 1 b 1\n")
    assert (list(tiers), tiers["call-A"].labels, tiers["call-A"].confidences) == (["call-A", "call-B"], ["#"], [0.5])


def test_no_frame_counts_twice_and_gaps_stay_open(tmp_path):
    tier = read(tmp_path, "u 1 0.00 0.11 a\nu 1 0.10 0.10 b\nu 1 0.50 0.10 c\n")["u"]
    assert [edges.tolist() for edges in tier.frames(Clock(0.01))] == [[0, 10, 50], [10, 20, 60]]


@pytest.mark.parametrize("line", ["u 1 0.5 a", "u 1 soon 1 a", "u 1 0 -1 a", "u 1 nan 1 a", "u 1 1e300 1 a"])
def test_a_malformed_line_is_named(tmp_path, line):
    with pytest.raises(FormatError, match=r"a\.ctm:3: expected"):
        read(tmp_path, f"u 1 0 1 a\n\n{line}\n")


NAMES = st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters=";"), min_size=1, max_size=4)


@given(NAMES, st.lists(st.tuples(NAMES, st.integers(0, 9999)), min_size=1))
def test_any_names_survive_a_round_trip(tmp_path_factory, key, rows):
    labels, edges = [label for label, _ in rows], np.cumsum([0, *(length / 1000 for _, length in rows)])
    write_ctm(path := tmp_path_factory.mktemp("ctm") / "a.ctm", [(key, Tier(labels, edges[:-1], edges[1:]))])
    tier = read_ctm(path)[key]
    assert tier.labels == labels
    np.testing.assert_allclose([tier.starts, tier.ends], [edges[:-1], edges[1:]], atol=1e-6)


def test_labels_without_times_leave_no_file(tmp_path):
    with pytest.raises(XlingualError, match="no times"):
        write_ctm(tmp_path / "a.ctm", [("u", Tier.untimed(["a"]))])
    assert not any(tmp_path.iterdir())


def test_a_long_file_in_any_order_is_read_whole_and_a_bad_line_is_placed(tmp_path):
    lines = [f"u{i % 7} 1 {i // 7}.00 0.50 p{i} 0.5" for i in reversed(range(14000))]
    path = tmp_path / "long.ctm"
    path.write_text("\n".join(lines))
    tier = read_ctm(path)["u3"]
    assert tier.labels == [f"p{i}" for i in range(3, 14000, 7)]
    assert tier.confidences.tolist() == [0.5] * 2000
    path.write_text("\n".join([*lines, "v 1 0 1 a"]))
    assert all(tier.confidences is None for tier in read_ctm(path).values())
    path.write_text("\n".join([*lines, "v 1 0 x a"]))
    with pytest.raises(FormatError, match=":14001: "):
        read_ctm(path)
