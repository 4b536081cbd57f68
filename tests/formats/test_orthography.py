"""From letters to phones, and tones."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.orthography import read_orthography
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.orthography import Profile
from xlingual.lang.spelling import spelled
from xlingual.tools import api

LETTERS = Path(__file__).parent.parent / "data/field/letters.tsv"


def said(word, **options):
    lexicon = Lexicon(spell=True, **options)
    phones = lexicon.pronounce([word])[0].pronunciations[0].phones
    return " ".join(phones), " ".join(lexicon.labels(word, phones))


@pytest.mark.parametrize(
    ("word", "phones", "labels"),
    [
        ("Chaddha,", "x a ɖː a", "x a ɖː a"),
        ("haxa", "a k s a", "a k s a"),
        ("cháa", "x aː", "x áː"),
        ("bab", "b a", "b a˥"),
        ("ba55cha21", "b a x a", "b a55 x a21"),
        ("aña", "a ñ a", "a ñ a"),
    ],
)
def test_a_profile(word, phones, labels):
    assert said(word, orthography=read_orthography(LETTERS)) == (phones, labels)
    assert said(word, orthography=read_orthography(LETTERS), tones=True) == (labels, labels)


@pytest.mark.parametrize(
    ("word", "phones", "labels"),
    [("ǹbã́", "n b ã", "ǹ b ã́"), ("man˥˧ta˩", "m a n t a", "m a˥˧ n t a˩"), ("čaň²¹", "č a ň", "č a²¹ ň")],
)
def test_tones_letter_by_letter(word, phones, labels):
    assert said(word) == (phones, labels)


def test_the_phones_of_entries_are_names_unless_tones_are_refused():
    entries = {"ma": (Pronunciation(("m", "a1")),)}
    assert said("ma", entries=entries) == ("m a1", "m a1")
    assert said("ma", entries=entries, tones=False) == ("m a", "m a1")


def test_a_table_may_spell_out_capitals_and_accents():
    profile = Profile({"n": ["n"], "N": ["ŋ"], "e": ["ɛ"], "é": ["e"], "A": ["a"]})
    assert said("NénEa", orthography=profile)[0] == "ŋ e n ɛ a"


@given(st.sets(st.text("abc", min_size=1, max_size=3), max_size=8), st.text("abc", min_size=1, max_size=10))
def test_words_are_split_as_the_segments_library_splits_them(graphemes, word):
    segments = pytest.importorskip("segments")
    graphemes = sorted(graphemes | set("abc"))
    theirs = segments.Tokenizer(segments.Profile(*({"Grapheme": grapheme} for grapheme in graphemes)))
    assert list(spelled(word, Profile({g: [g] for g in graphemes})).phones) == theirs(word).split()


@pytest.mark.parametrize("text", ["ch x\nx k s\n", "ch;x\nx;k s\n", "n,Letters,Sound\n1,ch,x\n2,x,k s\n"])
def test_other_layouts(tmp_path, text):
    (tmp_path / "a").write_text(text)
    assert read_orthography(tmp_path / "a").phones == {"ch": ["x"], "x": ["k", "s"]}


def test_a_grapheme_with_two_sounds_is_refused(tmp_path):
    (tmp_path / "a").write_text("ch\tx\nch\tk\n")
    with pytest.raises(FormatError, match="a:2: ch is both x and k"):
        read_orthography(tmp_path / "a")


def test_epitran():
    pytest.importorskip("epitran")
    assert spelled("Chiquiñoж", read_orthography("spa-Latn")) == (("t͡ʃ", "i", "k", "i", "ɲ", "o", "ж"), "", "ж")
    with pytest.raises(XlingualError, match="it has spa-Latn"):
        read_orthography("spa")


def test_one_screen_shows_the_splitting(tmp_path):
    soundfile.write(tmp_path / "talk.wav", np.zeros(8000), 8000)
    (tmp_path / "talk.txt").write_text("Cháddha ˈqa 12")
    shutil.copy(LETTERS, tmp_path)
    facts = api.info(tmp_path, orthography=tmp_path / "letters.tsv")
    assert facts["examples"] == ["Cháddha = x á ɖː a", "ˈqa = q a"]
    assert [facts[key] for key in ("with_tones", "left_over", "unsounded")] == [["á"], ["q (in ˈqa)"], ["ˈ (in ˈqa)"]]
    assert facts["unknown_words"] == ["12"]
