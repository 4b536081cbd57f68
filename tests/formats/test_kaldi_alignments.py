import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from xlingual.alignment import Alignment, Tier
from xlingual.errors import FormatError
from xlingual.formats.annotations.alignments import plain_phones, read_alignments
from xlingual.formats.annotations.textgrid import parse_document, write_textgrid
from xlingual.formats.kaldi.experiment import read_ids
from xlingual.formats.kaldi.tables import read_table
from xlingual.tools.api import align, convert, info, read_model
from xlingual.tools.inputs import as_alignments

SYSTEMS = ["mono", "tri1", "tri2b"]
SHORT = '''File type = "ooTextFile short"
"TextGrid"

0 2 <exists> 3 ! a comment with 5 "items"
"TextTier" "tones" 0 2 1
0.5 "H*"
"IntervalTier" "Anna - words" 0 2 2
-0 1e-1 ""
1e-1 2 "say ""item [1]""
 twice"
"IntervalTier" "phones_Bo" 0 2 2
0 1.5 "t͡ʃ"
1.5 2 " "'''


def rows(alignments, level="phone"):
    tiers = {key: alignment.tier(level) for key, alignment in alignments.items()}
    assert tiers
    return {
        k: list(zip(t.labels, t.starts.round(3).tolist(), t.ends.round(3).tolist(), strict=True))
        for k, t in tiers.items()
    }


def tier(*intervals):
    starts, ends, labels = zip(*intervals, strict=True)
    return Tier(list(labels), np.array(starts, float), np.array(ends, float))


@pytest.mark.parametrize("name", [*SYSTEMS, "chain_topo"])
def test_phones_and_pdfs_are_kaldis(kaldi_reference, name):
    folder = kaldi_reference / "exp" / name
    assert rows(read_alignments(folder)) == rows(as_alignments(folder / "expected/phones_int.ctm"))
    pdfs, transitions = dict(read_table(folder / "expected/pdfs.txt")), read_ids(folder)[0]
    for key, ids in read_table(folder / "ali.1.gz"):
        np.testing.assert_array_equal(transitions.pdfs[ids - 1], pdfs[key])


@pytest.mark.parametrize("name", SYSTEMS)
def test_either_order_of_arcs_gives_the_same(kaldi_reference, name):
    folder = kaldi_reference / "exp" / name
    usual, other = read_alignments(folder), read_alignments(f"ark,t:{folder}/expected/ali_noreorder.txt", model=folder)
    assert rows(usual) == rows(other) == rows(plain_phones(read_alignments(folder / "expected/phones.ctm")))
    assert rows(usual, "state") == rows(other, "state")


@pytest.mark.parametrize("name", SYSTEMS)
def test_ids_come_back_through_textgrids(kaldi_reference, tmp_path, name):
    """Phones, states and words are enough to give back every id, contexts and word positions included."""
    folder = kaldi_reference / "exp" / name
    marked = read_alignments(folder / "expected/phones.ctm")
    for key, alignment in read_alignments(folder).items():
        phones = marked[key].phones
        firsts, lasts = (
            [i for i, p in enumerate(phones.labels) if p.endswith(ends)] for ends in (("_B", "_S"), ("_E", "_S"))
        )
        words = Tier(["word"] * len(firsts), phones.starts[firsts], phones.ends[lasts])
        parts = [("", Alignment(alignment.phones, words, alignment.states))]
        write_textgrid(tmp_path / f"in/{key}.TextGrid", parts, states=True)
    convert(tmp_path / "in", tmp_path / "ali", format="kaldi", model=folder)
    ours, theirs = ({k: v.tolist() for k, v in read_table(f / "ali.1.gz")} for f in (tmp_path / "ali", folder))
    assert ours == theirs


def test_ids_move_to_another_system_as_in_convert_ali(kaldi, kaldi_reference, tmp_path):
    old, new = kaldi_reference / "exp/mono", kaldi_reference / "exp/tri1"
    convert(old / "ali.1.gz", tmp_path / "ours.ark", model=new)
    models = (old / "final.mdl", new / "final.mdl", new / "tree")
    kaldi("convert-ali", *models, f"ark:gunzip -c {old}/ali.1.gz|", f"ark:{tmp_path}/theirs.ark")
    assert (tmp_path / "ours.ark").read_bytes() == (tmp_path / "theirs.ark").read_bytes()


def test_conversion_between_any_two(kaldi_reference, tmp_path):
    folder = kaldi_reference / "exp/tri1"
    expected, names = rows(read_alignments(folder)), {"x.ctm": None, "x.mlf": None, "grids": "textgrid", "ali": "kaldi"}
    for first, format in names.items():
        convert(folder, tmp_path / first, format=format, model=folder)
        for second, format in names.items():
            convert(tmp_path / first, tmp_path / "from" / first / second, format=format, model=folder)
            assert rows(read_alignments(tmp_path / "from" / first / second)) == expected


def test_kaldi_takes_our_ids_with_one_for_each_frame(kaldi, kaldi_reference, tmp_path):
    folder, key = kaldi_reference / "exp/tri1", "big-bathroom-br-v-dost"
    (tmp_path / "x.ctm").write_text(f"{key} 1 0.2 0.01 p\n{key} 1 0.21 0.5 a\n")
    convert(tmp_path / "x.ctm", f"ark:{tmp_path}/ali", model=folder, data=kaldi_reference / "data")
    kaldi("convert-ali", *[folder / "final.mdl"] * 2, folder / "tree", f"ark:{tmp_path}/ali", f"ark:{tmp_path}/same")
    assert (tmp_path / "same").read_bytes() == (tmp_path / "ali").read_bytes()
    kaldi("ali-to-phones", "--ctm-output", folder / "final.mdl", f"ark:{tmp_path}/ali", tmp_path / "y.ctm")
    found = plain_phones(read_alignments(tmp_path / "y.ctm", symbols=folder / "phones.txt"))
    assert rows(found) == {key: [("sil", 0, 0.2), ("p", 0.2, 0.23), ("a", 0.23, 0.71), ("sil", 0.71, 1.78)]}


def test_we_align_as_kaldi_did(kaldi_reference, tmp_path):
    folder, data = kaldi_reference / "exp/tri1", kaldi_reference / "data"
    model = read_model(folder, sample_rate=16000)
    ours, theirs = align(model, data, kaldi_reference / "lang/lexicon_excerpt.txt"), read_alignments(folder)
    clock = model.front_end.clock

    def by_frame(alignments):
        tiers = [alignments[key].phones for key in theirs]
        return np.concatenate([np.repeat(t.labels, np.subtract(*t.frames(clock)[::-1])) for t in tiers])

    assert (by_frame(ours) == by_frame(theirs)).mean() > 0.9


def test_a_wrong_model_a_missing_shard_and_bare_integers_are_named(kaldi_reference, tmp_path):
    exp = kaldi_reference / "exp"
    with pytest.raises(FormatError, match="not those of this model"):
        read_alignments(exp / "tri1/ali.1.gz", model=exp / "tri2b")
    folder = shutil.copytree(exp / "mono", tmp_path / "a/b/mono")
    (folder / "num_jobs").write_text("2\n")
    with pytest.raises(FormatError, match="only 1 of"):
        read_alignments(folder)
    with pytest.raises(FormatError, match=r"phones\.txt"):
        as_alignments(shutil.copy(folder / "expected/phones_int.ctm", tmp_path / "a"))


def test_word_ctms(kaldi_reference, tmp_path):
    words = read_alignments(kaldi_reference / "ctm/words_conf.ctm")
    lines = [line.split() for line in (kaldi_reference / "ctm/words_conf.ctm").read_text().splitlines()]
    found = [pair for a in words.values() for pair in zip(a.phones.labels, a.phones.confidences, strict=True)]
    assert found == [(line[4], float(line[5])) for line in lines]
    convert(kaldi_reference / "ctm/words_forced.ctm", tmp_path / "grids", level="word")
    assert rows(read_alignments(tmp_path / "grids"), "word") == rows(
        read_alignments(kaldi_reference / "ctm/words_forced.ctm")
    )


def test_utterances_go_to_their_recording_and_back(tmp_path):
    (tmp_path / "segments").write_text("u1 rec 1.0 2.0\nu2 rec 1.5 2.5\nu3 rec 3.0 4.0\n")
    (tmp_path / "utt2spk").write_text("u1 Anna\nu2 Bo\nu3 Anna\n")
    (tmp_path / "x.ctm").write_text("".join(f"u{n} 1 0 0.4 a{n}\nu{n} 1 0.4 0.6 b\n" for n in (1, 2, 3)))
    options = {"segments": tmp_path / "segments"}
    convert(tmp_path / "x.ctm", tmp_path / "rec.TextGrid", **options)
    grid = textgrid.openTextgrid(str(tmp_path / "rec.TextGrid"), False)
    assert grid.tierNames == ("Anna - phones", "Bo - phones")
    assert [tuple(entry) for entry in grid.tiers[1].entries] == [(1.5, 1.9, "a2"), (1.9, 2.5, "b")]
    convert(tmp_path / "rec.TextGrid", tmp_path / "back.ctm", **options)
    assert rows(read_alignments(tmp_path / "back.ctm")) == rows(read_alignments(tmp_path / "x.ctm"))
    convert(tmp_path / "x.ctm", tmp_path / "whole.ctm", recording_times=True, **options)
    assert rows(read_alignments(tmp_path / "whole.ctm"))["rec"][-1] == ("b", 3.4, 4)


def test_overlapping_utterances_lose_no_speech(tmp_path):
    parts = [tier((0, 1, "a"), (1, 2, "sil")), tier((1.2, 1.5, "sil"), (1.5, 3, "b")), tier((2.5, 4, "c"))]
    write_textgrid(tmp_path / "x.TextGrid", [("S", Alignment(part)) for part in parts])
    assert rows(read_alignments(tmp_path / "x.TextGrid")) == {
        "x-S": [("a", 0, 1), ("sil", 1, 1.5), ("b", 1.5, 3), ("sil", 3, 4)],
        "x-S (2)": [("sil", 0, 2.5), ("c", 2.5, 4)],
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_short_textgrid_with_everything(tmp_path, encoding):
    (path := tmp_path / "x.TextGrid").write_text(SHORT, encoding, newline="\r\n")
    found = read_alignments(path)
    assert list(found["x-Anna"].words.labels) == ['say "item [1]" twice']
    assert rows({"": found["x-Bo"]})[""] == [("t͡ʃ", 0, 1.5), ("sil", 1.5, 2)]
    path.write_text(SHORT.replace("words", "gloss").replace("phones", "notes"))
    with pytest.raises(FormatError, match="'Anna - gloss', 'notes_Bo'"):
        read_alignments(path)
    assert read_alignments(path, tier="notes_Bo")["x"].phones.labels[0] == "t͡ʃ"


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_praatios_textgrids_read_alike_and_not_when_cut(tmp_path, form):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("tones", [(0.5, "H")], 0, 2))
    grid.addTier(textgrid.IntervalTier("phones", [(0.25, 1, '"a'), (1, 2, "3:")], 0, 2))
    grid.save(str(path := tmp_path / "x.TextGrid"), form, True)
    assert rows(read_alignments(path)) == {"x": [("sil", 0, 0.25), ('"a', 0.25, 1), ("3:", 1, 2)]}
    text = path.read_text().rstrip()
    for length in range(len(text)):
        with pytest.raises(FormatError):
            parse_document(text[:length], "x")


@given(st.lists(st.text(st.characters(categories="LNPS"), min_size=1), min_size=1, max_size=5))
def test_any_label_survives_a_textgrid(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "any.TextGrid"
    write_textgrid(path, [("", Alignment(tier(*((i, i + 1, label) for i, label in enumerate(labels)))))])
    assert read_alignments(path)["any"].phones.labels == labels


@pytest.mark.parametrize(
    ("path", "facts"),
    [
        ("exp/tri2b", {"type": "model", "dimension": 40, "context": "tree", "aligned_utterances": 4}),
        ("exp/mono/final.mdl", {"type": "model", "hmms": 174, "context": "none"}),
        ("exp/chain_topo", {"type": "alignments", "utterances": 4}),
        ("exp/tri1/ali.1.gz", {"type": "alignments", "utterances": 4}),
        ("exp/tri1/tree", {"type": "tree", "context_width": 3}),
        ("exp/tri2b/final.mat", {"rows": 40, "columns": 91}),
        ("exp/mono/final.mdl.txt", {"type": "model", "dimension": 39}),
        ("lang", {"type": "lang", "word_positions": True, "optional_silence": "sil"}),
        ("data", {"type": "corpus", "speakers": 2}),
        ("data/feats.scp", {"holds": "matrices", "frames": 662, "dimension": 13}),
        ("io/float.txt", {"holds": "matrices", "entries": 4}),
        ("io/post.ark", {"holds": "posteriors", "frames": 662}),
    ],
)
def test_info(kaldi_reference, path, facts):
    assert facts.items() <= info(kaldi_reference / path).items()


def test_feature_tables_convert_and_pipe(cli, kaldi_reference, tmp_path):
    original = (kaldi_reference / "io/float.ark").read_bytes()
    text = cli("convert", "ark:-", "ark,t:-", input=original).stdout_bytes
    assert cli("convert", "ark:-", "ark:-", input=text).stdout_bytes == original
    cli("convert", kaldi_reference / "io/float.scp", tmp_path / "htk")
    cli("convert", tmp_path / "htk/features.scp", tmp_path / "back.ark")
    assert (tmp_path / "back.ark").read_bytes() == original
    for file in (kaldi_reference / "io/htk").iterdir():
        assert (tmp_path / f"htk/{file.stem}.htk").read_bytes() == file.read_bytes()
    assert "is an input" in cli("convert", tmp_path / "back.ark", f"ark,t:{tmp_path}/back.ark", fails=True).output
    assert (tmp_path / "back.ark").read_bytes() == original
