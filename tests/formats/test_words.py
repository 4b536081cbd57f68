"""Nothing in a transcript vanishes or changes unnamed, and a lexicon is words and phones or is refused."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from xlingual.errors import XlingualError
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.phones import is_speech
from xlingual.model.coverage import check_learnable, check_words
from xlingual.tools import api


def said(text, *entries, spell=False):
    """Each entry has itself for its one phone, which shows the one that was found."""
    lexicon = Lexicon({word: (Pronunciation((word,)),) for word in entries}, spell)
    return [(word.spelling, " ".join(word.pronunciations[0].phones)) for word in lexicon.pronounce(text.split())]


def corpus_of(folder, text, lexicon=None, name="lexicon.dict"):
    soundfile.write(folder / "u.wav", np.zeros(80_000), 8000)
    (folder / "u.txt").write_text(text, encoding="utf-8")
    if isinstance(lexicon, str):
        (folder / name).write_text(lexicon, encoding="utf-8")
        lexicon = folder / name
    return api.read_corpus(folder, lexicon)


@pytest.mark.parametrize("spell", [False, True])
@pytest.mark.parametrize("token", ["1,500", "%", "3%", "&", "§", "#1", "-3", ".5", "1/3", "1-3", "1–3", "$3", "***"])
def test_numbers_and_signs_are_one_unknown_word(token, spell):
    assert said(f"({token}), — ..." if token != "***" else token, "1", "3", "5", "500", spell=spell) == [(token, "spn")]


@pytest.mark.parametrize(
    ("token", "entries", "spelling", "phones"),
    [
        ("L’eau,", ["l'", "eau"], "L’eau", "l' eau"),
        ("qu'aujourd'hui", ["qu'", "aujourd'hui"], "qu'aujourd'hui", "qu' aujourd'hui"),
        ("Ana's", ["ana", "'s"], "Ana's", "ana 's"),
        ("well‑known", ["well", "known"], "well‑known", "well known"),
        ("ni-ka=ma", ["ni-", "ka", "=ma"], "ni-ka=ma", "ni- ka =ma"),
        ("t'a", ["t", "a"], "t'a", "spn"),
        ("!a", ["a"], "!a", "spn"),
        ("«ka:»,", ["ka", "ka:"], "ka:", "ka:"),
        ("etc.,", ["etc", "etc."], "etc.", "etc."),
        ("[cough].", ["cough"], "[cough]", "spn"),
    ],
)
def test_marks_that_belong_to_a_word(token, entries, spelling, phones):
    assert said(token, *entries) == [(spelling, phones)]


@pytest.mark.parametrize(
    ("token", "entry", "other"),
    [
        ("İki", "iki", "a"),
        ("KIR", "kır", "kir"),
        ("KİR", "kir", "kır"),
        ("kır", "KIR", "KİR"),
        ("Maße", "maße", "masse"),
        ("STRASSE", "straße", "a"),
        ("Us", "us", "US"),
        ("ΟΔΟΣ", "οδός", "a"),
        ("Ecole", "école", "ecolé"),
        ("do\u00adm", "dom", "do"),
        ("do\u200bm", "dom", "do"),
        ("\u202bdom\u202c.", "dom", "do"),
        ("dom", "dom\u200e", "do"),
        ("می\u200cروم", "میروم", "a"),
        ("ｄｏｍ", "dom", "a"),
        ("oʻzbek", "o'zbek", "ozbek"),
    ],
)
def test_a_word_that_reads_the_same_is_found(token, entry, other):
    assert [phones for _, phones in said(token, other, entry)] == [entry]


@pytest.mark.parametrize(("token", "entry"), [("ma", "má"), ("Ma", "má"), ("tʰa", "tha"), ("ma²", "ma2")])
def test_a_word_that_reads_otherwise_is_not(token, entry):
    assert said(token, entry) == [(token, "spn")]


def test_a_space_of_no_width_parts_words_only_if_it_must(tmp_path):
    corpus = corpus_of(tmp_path, "do\u200bm dom\u200bdo", "dom d o m\ndo d o\n")
    assert [word.spelling for word in corpus.lexicon.pronounce(corpus.utterances[0].words)] == [
        "do\u200bm",
        "dom",
        "do",
    ]


@pytest.mark.parametrize(
    ("word", "phones"),
    {
        **{"t'a": "t' a", "t’a": "t' a", "ka:": "k a:", "'a": "' a", "!a": "! a", "@a": "@ a", "o'": "o '"},
        **{"ta55": "t a", "ma˥˧": "m a", "t͡ɕʰi": "t͡ɕʰ i", "aː": "aː", "kʷa": "kʷ a", "ˈpa": "p a"},
        **{"ⁿda": "ⁿd a", "ǃa": "ǃ a", "İp": "i p", "ma-ka": "m a k a", "ta⁵⁵ma³": "t a m a", "a?a": "a ? a"},
    }.items(),
)
def test_spelling(word, phones):
    assert said(f'"{word}",', spell=True) == [(word, phones)]


def test_marks_that_get_no_sound_are_named(tmp_path, caplog):
    check_words(corpus_of(tmp_path, "ta55 ma˥˧ ˈpa t'a, pa.", Lexicon(spell=True)))
    assert caplog.messages == ["spelling gives these marks no sound: ˈ (in ˈpa)"]


@given(st.text("ab1İ'’-=,.:!?%[]<>ʰˈ\u0361\u200b", min_size=1, max_size=10), st.booleans())
def test_no_letter_digit_or_sign_vanishes(token, spell):
    kept = "".join(spelling for spelling, _ in said(token, "a", "b'", "1", spell=spell))
    assert [c for c in kept if c in "ab1İ%"] == [c for c in token if c in "ab1İ%"]


@pytest.mark.parametrize(
    ("lexicon", "words"),
    [("pau p a u\nde d e\n", ("de", "pau")), (Lexicon(spell=True), ("de", "pau")), ("de d e\n", ("de",))],
)
def test_a_word_that_looks_like_a_pause(tmp_path, lexicon, words):
    assert corpus_of(tmp_path, "0.5 1.0 de\n1.0 1.5 pau\n1.5 2.0 sil\n", lexicon).utterances[0].words == words


def test_single_words_stay_near_their_intervals(demo_run, tmp_path):
    """Every ten phones of fluent speech, three are labelled as a word."""
    model, test = demo_run[0] / "transfer", demo_run[0] / "russian/test"
    wanted, entries = {}, {}
    for key, alignment in sorted(api.read_alignments(test / "ref.ctm").items())[:6]:
        tier, wanted[key] = alignment.phones, []
        for first in range(2, len(tier) - 3, 10):
            if all(map(is_speech, phones := tuple(tier.labels[first : first + 3]))):
                entries["".join(phones)] = (Pronunciation(phones),)
                wanted[key].append((tier.starts[first], tier.ends[first + 2], "".join(phones)))
        (tmp_path / f"{key}.wav").symlink_to(test / f"{key}.wav")
        (tmp_path / f"{key}.txt").write_text("".join("{:.3f} {:.3f} {}\n".format(*row) for row in wanted[key]))
    lexicon = Lexicon(entries)
    corpus = api.read_corpus(tmp_path, lexicon)
    aligned = api.align(model, corpus)
    found = [(u.start, aligned[u.id].words) for u in corpus.utterances]
    times = np.concatenate([np.column_stack([words.starts, words.ends]) + start for start, words in found])
    errors = np.abs(times - [row[:2] for rows in wanted.values() for row in rows])
    assert errors.max() < 0.2
    assert errors.mean() < 0.03


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "dom\td o m\tnoun\na\ta\tand, but\n"),
        ("a.txt", "dom\t0.5\td o m\tn\t12\na\t1.0\ta\n"),
        ("a.txt", "dom\td\to\tm\na\ta\n"),
        ("a.txt", "dom\t\td o m\na\t\t\ta\n"),
        ("a.txt", "dom /d o m/ a house\na a # conjunction\n"),
        ("a.csv", 'Lexeme,Pronunciation,Gloss\ndom,d o m,"house, home"\na,a,and\n'),
        ("a.csv", "Gloss;Headword;IPA\nhouse;dom;d o m\nand;a;a\n"),
        ("a.csv", "Wort;Aussprache;Bedeutung\ndom;d o m;Haus\na;a;und\n"),
        ("a.txt", "dom,d o m\u200e,house\na,a,and\n"),
    ],
)
def test_columns_are_columns(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    entries = api.read_lexicon(tmp_path / name).entries
    assert {word: ways[0].phones for word, ways in entries.items()} == {"dom": ("d", "o", "m"), "a": ("a",)}


@pytest.mark.parametrize(
    ("lexicon", "cure"),
    [
        (None, "--lexicon or --spell"),
        ("mama\tmama\ndom\tdom\n", "blanks between the phones"),
        ("mama\tˈmamə\tmother\ndom\tdɔm\thouse\n", "blanks between the phones"),
        ("mama mama\ndom d o m\nda d a\n", "mama mama; put blanks"),
        ("mama\tnoun\tm a m a\ndom\tnoun\td o m\n", "right after the word"),
        ("mama m a m a noun\ndom d o m noun\n", "put a tab"),
        ("mama m a m a mother\ndom d o m\n", r"\(mother\); put a tab"),
        ("Field lexicon\nmama\tm a m a\ndom\td o m\n", "Field lexicon"),
        ("mama\t\tnoun\ndom\td o m\tnoun\n", ":1: expected a word and then its phones"),
        ("dom\td o m\nmama dom\tm a m a d o m\n", ":2: expected one word"),
    ],
)
def test_words_never_become_phones(tmp_path, lexicon, cure):
    with pytest.raises(XlingualError, match=cure):
        check_learnable(corpus_of(tmp_path, "mama dom mama dom", lexicon))


@pytest.mark.parametrize("phones", ["AA1 CH ER0", "M_ab M_a M_ch", "a_B sch_I ay_E", "t͡ʃʰ aːː ŋ", "sil-a+b a-b+sil"])
def test_long_names_may_still_be_phones(tmp_path, caplog, phones):
    check_learnable(corpus_of(tmp_path, phones))
    check_learnable(corpus_of(tmp_path, "word", f"word {phones}\nother {phones}\n<unk> garbage\n"))
    assert not caplog.messages


def test_files_without_a_partner_are_named(tmp_path, caplog):
    soundfile.write(tmp_path / "take1.wav", np.zeros(8000), 8000)
    (tmp_path / "take_1.txt").write_text("a")
    with pytest.raises(XlingualError, match="no transcripts"):
        api.train(tmp_path)
    assert "take1.wav; transcripts without a recording: take_1.txt" in caplog.text
