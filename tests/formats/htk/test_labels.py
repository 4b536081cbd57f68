from dataclasses import astuple

import numpy as np
import pytest
from htk_files import DATA, rows_of
from hypothesis import given
from hypothesis import strategies as st

from xlingual.alignment import Alignment, Tier
from xlingual.errors import FormatError
from xlingual.formats.htk.label_search import LabelSearch
from xlingual.formats.htk.labels import read_label_file, read_mlf, write_mlf
from xlingual.formats.htk.names import split_names
from xlingual.formats.htk.script import read_script

AWKWARD = ["3", "1e5", "2:", "'em", '"a', "r\\", "two words", ".", "t͡ʃ", "nan", "-", "#!MLF!#"]
NAMES = st.sampled_from([*AWKWARD, "///"]) | st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=5)
IDS = st.sampled_from(["001", "a.b", "my file", "ř", "a'b", 'a"b', "a\\b", "spk/u1", "a*", "why?", "50%", "a%41"])


@pytest.mark.parametrize("name", ["levels", "crlf", "levels.out"])
def test_levels_alternatives_and_lone_starts(name):
    found = read_mlf(DATA / f"mlf/{name}.mlf")
    assert found["levels"].phones.labels == ["t", "a", "d", "i", "j", "e"]
    words = found["levels"].words
    assert (words.labels, words.starts.tolist(), words.ends.tolist()) == (["tady", "je"], [0, 0.4], [0.4, 0.6])
    assert found["alternatives"].phones.labels == ["co", "jsi"]
    assert found["start_only"].phones.ends[0] == 0.1


def test_quotes_and_escapes():
    found = read_mlf(DATA / "mlf/quoting.mlf")
    expected = ["two words", "single", "'em", '"q', "it's", "říkala", "šnek", "back\\slash", "3", "2:", "7"]
    assert (found["quoting"].phones.labels, list(found)) == (expected, ["quoting", "name with space"])


@pytest.mark.parametrize("name", ["patterns", "redirect"])
def test_each_file_gets_the_labels_that_hled_found(name):
    search, entries = LabelSearch(DATA / f"mlf/{name}.mlf"), (DATA / f"mlf/{name}.out.mlf").read_text()
    for entry in entries.removeprefix("#!MLF!#\n").split("\n.\n")[:-1]:
        file, *lines = entry.splitlines()
        assert search.find(file.strip('"')).phones.labels == [line.split()[-1] for line in lines]


def test_both_ways_in_which_hvite_prints_states():
    for name in ("align_states", "align_words_states"):
        found, rows = read_mlf(DATA / f"decode/{name}.mlf")["u1"], rows_of(DATA / f"decode/{name}.mlf")["u1"]
        assert found.states.numbers.tolist() == [int(row[2].rstrip("]")[-1]) - 1 for row in rows]
        assert found.states.labels[:3] == ["sil", "sil", "ts"]
        assert found.phones.ends[:2].tolist() == [0.02, 0.13]
    assert found.words.labels == ["SIL", "co", "jsi", "říkala", "SIL"]


def test_the_first_of_several_hypotheses_is_the_best():
    best, first = (read_mlf(DATA / f"decode/{name}.mlf") for name in ("loop_p10", "loop_3best"))
    assert [a.phones.labels for a in first.values()] == [a.phones.labels for a in best.values()]


@given(IDS, st.lists(NAMES, max_size=5), st.booleans())
def test_any_names_survive_a_round_trip(tmp_path_factory, key, names, timed):
    edges, path = np.arange(len(names) + 1) / 8, tmp_path_factory.mktemp("mlf") / "a.mlf"
    write_mlf(path, [(key, Alignment(Tier(names, edges[:-1], edges[1:]) if timed else Tier.untimed(names)))])
    found = read_mlf(path)[key].phones
    assert found.labels == names
    assert not timed or found.ends.tolist() == edges[1:].tolist()


def test_hled_reads_our_names_as_we_do(htk, tmp_path):
    write_mlf(tmp_path / "ours.mlf", [("u", Alignment(Tier.untimed(AWKWARD)))])
    (tmp_path / "none.led").touch()
    htk("HLEd", "-i", tmp_path / "out.mlf", tmp_path / "none.led", tmp_path / "ours.mlf")
    # HTK quotes less than it needs to when it writes, so a name with a blank comes back as two.
    heard = (tmp_path / "out.mlf").read_text().splitlines()[2:-1]
    assert [split_names(line, "out.mlf", 1)[0][0] for line in heard] == [name.split()[0] for name in AWKWARD]


@pytest.mark.parametrize("name", ["loop", "align_states"])
def test_plain_lines_are_read_as_any_others(tmp_path, name):
    (tmp_path / "tabs.mlf").write_text((DATA / f"decode/{name}.mlf").read_text().replace(" ", "\t"))
    plain, other = (read_mlf(path)["u2"] for path in (DATA / f"decode/{name}.mlf", tmp_path / "tabs.mlf"))
    np.testing.assert_equal(astuple(plain), astuple(other))


def test_a_label_file_in_seconds(tmp_path):
    (tmp_path / "a.lab").write_text("0 0.25 sil\n0.25 1.5 a\n")
    assert read_label_file(tmp_path / "a.lab").phones.ends.tolist() == [0.25, 1.5]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('"*/a.lab"\nx\n', ":2: the file ends before the full stop"),
        ('"*/a.lab"\nx\n"*/b.lab"\ny\n.\n', ":4: expected a line with a full stop"),
        ('"*/a.lab"\n20 10 x\n.\n', ":3: expected a start and then an end"),
        ('"one/a.lab"\nx\n.\n"two/a.lab"\ny\n.\n', ":5: .* would both be the utterance a"),
        ("0 10 x\n", ":2: expected a pattern"),
        ('"*/a.lab"\n\\351\n.\n', ":3: .*--encoding"),
    ],
)
def test_a_malformed_mlf_gives_its_line(tmp_path, body, message):
    (tmp_path / "a.mlf").write_text(f"#!MLF!#\n{body}")
    with pytest.raises(FormatError, match=message):
        read_mlf(tmp_path / "a.mlf")


def test_a_windows_script_finds_its_files_and_labels(tmp_path):
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data/u1.mfc").write_bytes((DATA / "feat/mfcc_0/u1.htk").read_bytes())
    (tmp_path / "scp").write_bytes('my data\\u1.mfc\r\n\r\n"part=my data/u1.mfc[10,19]"'.encode("utf-16"))
    (tmp_path / "a.mlf").write_text('#!MLF!#\n"C:\\data\\u1.lab"\na\n.\n"*/part.rec"\nb\n.\n')
    whole, part = read_script(tmp_path / "scp", [tmp_path / "a.mlf"])
    assert [(u.id, u.words, u.signal.duration()) for u in (whole, part)] == [
        ("u1", ("a",), 1.26),
        ("part", ("b",), 0.1),
    ]


def test_two_files_of_one_stem_are_refused(tmp_path):
    (tmp_path / "scp").write_text("a/u1.mfc\nb/u1.mfc\n")
    with pytest.raises(FormatError, match=":2: two different files"):
        read_script(tmp_path / "scp")
