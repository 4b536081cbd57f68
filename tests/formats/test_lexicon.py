import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlingual.errors import FormatError
from xlingual.formats.lexicon import read_lexicon, write_htk_dictionary, write_kaldi_lexicon
from xlingual.lang.lexicon import Lexicon, Pronunciation

FORMS = {
    "kaldi.txt": "jsi j s i\njsi s i\nřek ř e k\n",
    "lexiconp.txt": "jsi 1.0 j s i\njsi 0.5 s i\nřek 1 ř e k\n",
    "htk.dict": "jsi [JSI] 1.0 j s i\njsi [] s i\n\\305\\231ek \\305\\231 e k\n",
    "mfa.dict": "jsi\t0.99\t0.14\t1.0\t1.2\tj s i\njsi\t1\t0.1\t1\t1\ts i\nřek\tř e k\n",
    "cmu.dict": ";;; a comment\njsi  j s i\njsi(2)  s i\nřek  ř e k\n",
    "slashes.txt": "jsi\t/j s i/\njsi\t[s i]\nřek\t/ř e k/\n",
    "sheet.csv": 'jsi,"j s i"\njsi,s i\n,\nřek,ř e k\n',
    "sheet.txt": "jsi;j s i\njsi;s i\nřek;ř e k\n",
    "header.tsv": "My words\n\nGloss\tIPA\tWord\nyou are\tj s i\tjsi\n\ts i\tjsi\nof rivers\tř e k\třek\n",
    "repeats.txt": "jsi j s i\nřek ř e k\n\ufeffjsi s i\njsi j s i",
}


def read(folder, text, name="lexicon.txt"):
    (folder / name).write_text(text, encoding="utf-8")
    entries = read_lexicon(folder / name).entries
    return {word: [" ".join(way.phones) for way in ways] for word, ways in entries.items()}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_pronunciations(tmp_path, name):
    assert read(tmp_path, FORMS[name], name) == {"jsi": ["j s i", "s i"], "řek": ["ř e k"]}


def test_names_stay_as_typed(tmp_path):
    entries = {"'em": ["@ m"], "001": ["1 2:"], "NA": ["nan"], "red": ['r\\ "E d'], "x": ["3 # a"], "a,b": ["a b"]}
    assert read(tmp_path, "".join(f"{word} {phones}\n" for word, (phones,) in entries.items())) == entries


def test_cmudicts_comments_are_no_phones(tmp_path):
    assert read(tmp_path, "aalborg AO1 L B AO0 R G # place, danish\n") == {"aalborg": ["AO1 L B AO0 R G"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a a\nlonely\n", ":2: expected phones after the word 'lonely'"),
        ("a 1.5 a\n", ":1: .* from 0 to 1"),
        ("\n", "empty"),
    ],
)
def test_a_malformed_dictionary_gives_its_line(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        read(tmp_path, text)


WORDS = st.sampled_from(["'em", "it's", "001", "říkala", '"q', "a\\b", "<s>", "word", "a;b", "[noise]"])
PHONES = st.lists(st.sampled_from(["3", "2:", "1", "@", "r\\", '"a', "t͡ʃ", "a", "{", "'j"]), min_size=1, max_size=4)


@given(st.lists(st.tuples(WORDS, PHONES, st.sampled_from([1.0, 0.25])), min_size=1))
def test_an_htk_dictionary_survives_a_round_trip(tmp_path_factory, rows):
    lexicon = Lexicon.collect((word, Pronunciation(tuple(phones), chance)) for word, phones, chance in rows)
    write_htk_dictionary(path := tmp_path_factory.mktemp("dict") / "dict", lexicon)
    assert read_lexicon(path).entries == lexicon.entries


def test_a_kaldi_lexicon_is_plain(tmp_path):
    write_kaldi_lexicon(tmp_path / "out", Lexicon({"'em": (Pronunciation(("2:", "ř"), 0.5),)}))
    assert (tmp_path / "out").read_text(encoding="utf-8") == "'em 2: ř\n"
