"""What goes into `convert` comes out, or its loss is named."""

import shutil

import numpy as np
import pytest
from htk_files import DATA
from hypothesis import given
from hypothesis import strategies as st

from xlingual.alignment import Alignment, Tier
from xlingual.base.clock import Clock
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.annotations.alignments import write_alignments
from xlingual.formats.annotations.textgrid import read_document, write_textgrid
from xlingual.tools import api

IDS = ["a/b", "c*", 'd"e', "f%2Fg", ".h", "i:j"]


def phones(*labels, seconds=0.08):
    edges = np.arange(len(labels) + 1) * seconds
    return Alignment(Tier(list(labels), edges[:-1], edges[1:]))


@pytest.mark.parametrize(("name", "format"), [("x", "textgrid"), ("x", "lab"), ("x.mlf", None)])
def test_ids_survive_as_names_of_files(tmp_path, name, format):
    write_alignments(tmp_path / name, dict.fromkeys(IDS, phones("a")), format=format)
    assert set(api.read_alignments(tmp_path / name)) == set(IDS)


def test_ids_survive_as_feature_files(tmp_path):
    (tmp_path / "in.ark").write_text("".join(f"{key}  [\n 1 2 ]\n" for key in IDS))
    api.convert(f"ark:{tmp_path}/in.ark", tmp_path / "htk")
    api.convert(tmp_path / "htk/features.scp", tmp_path / "out.ark")
    assert set(dict(api.read_table(tmp_path / "out.ark"))) == set(IDS)


def test_label_files_of_one_name_do_not_hide_each_other(tmp_path):
    for speaker in "ab":
        write_alignments(tmp_path / speaker, {"take": phones(speaker)}, format="lab")
    with pytest.raises(FormatError, match="also called take"):
        api.read_alignments(tmp_path)


@given(st.lists(st.integers(3, 30), min_size=4, max_size=20), st.floats(-0.029, 0.029))
def test_moving_a_boundary_moves_no_other(lengths, seconds):
    frames = np.cumsum([0, *lengths])
    edges = frames * 0.01
    edges[2] += seconds
    firsts = Tier(["a"] * len(lengths), edges[:-1], edges[1:]).frames(Clock(0.01, 0.0075))[0]
    np.testing.assert_array_equal(np.delete(firsts, 2), np.delete(frames[:-1], 2))


def test_speakers_keep_their_order(tmp_path):
    write_textgrid(tmp_path / "x.TextGrid", [("Zoe", phones("a").shifted(1)), ("Al", phones("b"))])
    assert [layer.name for layer in read_document(tmp_path / "x.TextGrid").layers if layer.form != "points"] == [
        "Zoe - phones",
        "Al - phones",
    ]


@pytest.mark.parametrize("format", ["textgrid", "lab", "ctm", "mlf", "text"])
def test_phones_are_never_written_as_words(tmp_path, format):
    alignments = {"u": phones(*"ab" * 15)}
    with pytest.raises(XlingualError, match="no words"):
        write_alignments(tmp_path / "out", alignments, format=format, level="word")
    for name in ("in.TextGrid", "in.ctm", "in.mlf"):
        write_alignments(tmp_path / name, alignments)
        with pytest.raises(XlingualError, match="no words"):
            api.convert(tmp_path / name, tmp_path / "out", format=format, level="word")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", ["textgrid", "kaldi"])
def test_transition_ids_have_no_words(kaldi_reference, tmp_path, format):
    folder = kaldi_reference / "exp/mono"
    with pytest.raises(XlingualError, match="no words"):
        api.convert(folder, tmp_path / "out", format=format, level="word", model=folder)


@pytest.mark.parametrize("name", ["phones", "Mary"])
def test_two_tiers_of_one_name_can_be_told_apart(tmp_path, name):
    grid = tmp_path / "x.TextGrid"
    write_textgrid(grid, [("A", phones("a")), ("B", phones("b"))])
    grid.write_text(grid.read_text().replace("A - phones", name).replace("B - phones", name))
    with pytest.raises(FormatError, match=f"'{name}#1', '{name}#2'"):
        api.convert(grid, tmp_path / "x.txt", tier=name)
    api.convert(grid, tmp_path / "x.txt", tier=f"{name}#2")
    assert (tmp_path / "x.txt").read_text() == "x b\n"


def test_triphones_are_kept_or_named(tmp_path, caplog):
    api.convert(DATA / "models/mono/binary.mmf", tmp_path / "both")
    api.convert(DATA / "models/shared/binary.mmf", tmp_path / "other")
    shutil.move(tmp_path / "other", tmp_path / "both/triphones")
    api.convert(tmp_path / "both", tmp_path / "copy", binary=True)
    for context in (False, True):
        old, new = (api.read_model(tmp_path / name, context=context) for name in ("both", "copy"))
        assert new.gaussian_count == old.gaussian_count
    assert (tmp_path / "copy/triphones/hmmdefs").is_file()
    api.convert(tmp_path / "both", tmp_path / "one.mmf")
    assert "only the monophones" in caplog.text
