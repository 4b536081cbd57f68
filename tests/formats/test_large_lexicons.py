"""A large dictionary is read in bulk. It must give what reading each line in full gives."""

import pickle
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xlingual.errors import FormatError
from xlingual.formats import lexicon as reader
from xlingual.formats.files import reading
from xlingual.lang import spelling
from xlingual.lang.entries import PackedEntries

WORDS = ["a", "b", "řek", "a(2)", "a(b)", "'em", "a,b", "a;", "#", "#x", ";;;", "\ufeffa", '"a"', "1", "a\u200cb"]
GAPS = [" ", "  ", "\t", "\t\t", " \t", " 0.5 ", " 1 ", "\t1\t", "\t0.25\t", "\t0.9\t0.1\t1.0\t1\t", " 0.5\t", " 1.5 "]
GAPS += ["\t0.5 0.1\t", " [A] ", " 0,5 ", " 1e-05 ", " .5 ", "\xa0", ",", "\t0.123456789\t0.1\t1.0\t1.2\t"]
PHONES = [
    "1",
    "2:",
    "0.5",
    "#",
    "# place",
    "; noun",
    "/a",
    "a/",
    "[]",
    "r\\",
    '"a',
    "'a'",
    "\\303\\251",
    "\u200b",
    "AO1",
]
PHONES += ["\tgloss", "\ta", "\xa0", "", "e1", "a\ufe00"]


def mostly(usual, odd):
    return st.integers(0, 5).flatmap(lambda draw: st.sampled_from(usual if draw else odd))


@st.composite
def dictionaries(draw):
    phones = st.lists(mostly(["a", "k", "t͡ʃ"], PHONES), min_size=1, max_size=4).map(" ".join)
    gaps = mostly(draw(st.lists(st.sampled_from(GAPS[:11]), min_size=1, max_size=2)), GAPS)
    lines = st.tuples(mostly(WORDS[:4], WORDS), gaps, phones).map("".join)
    return "\n".join(draw(st.lists(lines | lines | st.sampled_from(["", "# a comment"]), min_size=1, max_size=7)))


def outcome(path, large):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_LARGE", large)
        patch.setattr(reading, "_CHUNK", 20)
        try:
            lexicon = reader.read_lexicon(path)
        except FormatError as error:
            return str(error)
    entries = lexicon.entries
    return (
        list(entries.items()),
        [entries.get(word) for word in ["", *WORDS]],
        list(entries),
        len(entries),
        lexicon.phones,
    )


@settings(max_examples=200, derandomize=True, deadline=None)
@given(dictionaries())
def test_reading_in_bulk_gives_the_same_entries_and_errors(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "bulk.txt"
    path.write_text(text, "utf-8")
    assert outcome(path, 0) == outcome(path, 10**9)


@pytest.fixture
def large(tmp_path):
    path = tmp_path / "large.txt"
    path.write_text("".join(f"слово{n % 9000} 0.5 s l o v{n % 7}\n" for n in range(10_000)), "utf-8")
    return path


def test_a_bad_line_among_many_is_named(large):
    with large.open("a") as file:
        file.write("odd 1.5 o d\n")
    with pytest.raises(FormatError, match=r"large.txt\D+10001.*probability"):
        reader.read_lexicon(large)


def test_asking_for_every_word_gives_the_entries(large):
    entries = reader.read_lexicon(large).entries
    swept = list(entries.items())
    assert [(word, entries[word]) for word in entries] == swept == list(entries.items())
    assert len(swept) == 9000
    assert "слово9000" not in entries


def test_another_process_finds_the_words_of_a_pickled_lexicon(large):
    lexicon = reader.read_lexicon(large)
    assert isinstance(lexicon.entries, PackedEntries)
    assert len(lexicon.pronounce(["Слово1"])[0].pronunciations) == 2
    code = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).pronounce(['Слово8'])[0].pronunciations[0].phones)"
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(lexicon), capture_output=True, check=True)
    assert done.stdout.split() == [b"s", b"l", b"o", b"v1"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("aAIİıiΣςσßẞşșﬁŉǅᾳ한'’-‐ \u0301\u0307\u0327\u0345\u200c\ufe00\ufdfaＡé", max_size=5))
def test_words_that_are_alike_share_an_outline(word):
    keys = (spelling._plain, spelling._turkic_lower, spelling.lower, spelling._folded, spelling._unaccented)
    forms = [unicodedata.normalize("NFD", word), *(key(word) for key in keys)]
    assert set(spelling._outlines(forms)) == {spelling._outline(word)}
