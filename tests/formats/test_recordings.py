"""Folders of recordings, as people really fill them."""

import unicodedata

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from xlingual.errors import FormatError
from xlingual.tools import api


@pytest.fixture
def put(tmp_path):
    def write(name, text=None, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            soundfile.write(path, np.zeros(80_000), 8000)
        else:
            path.write_bytes(text.encode(encoding))

    return write


def write_grid(path, tiers):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("tones", [(0.5, "H")], 0, 10))
    for name, rows in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, rows, 0, 10))
    grid.save(str(path), "short_textgrid", True)


def read(folder, lexicon=None, **options):
    corpus = api.read_corpus(folder, lexicon, **options)
    return {u.id: (u.words and " ".join(u.words), u.speaker, u.start) for u in corpus.utterances}


def test_recordings_find_their_transcripts_among_litter(put, tmp_path):
    put("ONE.WAV"), put("one.TXT", "a b\r\nc", "utf-16")
    put(unicodedata.normalize("NFD", "café.flac")), put("café.txt.txt", "d")
    put("ana/story.ogg"), put("ana/story.lab", "e"), put("ben/story.wav"), put("ben/story.txt", "f")
    put("audio/take.1.wav"), put("text/take.1.txt", "g"), put("bare.wav"), put("phone.m4a", "")
    for litter in ("README.txt", "lexicon.txt", "._ONE.WAV", "__MACOSX/x.wav", ".Trash/y.wav"):
        put(litter, "\0")
    assert read(tmp_path) == {
        "ONE": ("a b c", "", 0),
        unicodedata.normalize("NFD", "café"): ("d", "", 0),
        "ana-story": ("e", "ana", 0),
        "ben-story": ("f", "ben", 0),
        "take.1": ("g", "audio", 0),
        "bare": (None, "", 0),
        "phone": (None, "", 0),
    }


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("u.lab", "0 1000000 a\n1000000 3000000 b -70.5\n", ["a b"]),
        ("u.lab", "separator ;\n#\n0.1 125 a\n0.3 125 b\n", ["a b"]),
        ("u.lab", "0.0 0.1 a\n0.1 0.3 b\n", ["a b"]),
        ("u.txt", "0 46797 a b\n", ["a b"]),
        ("u.txt", "Start\tEnd\tText\n1,5\t2,5\ta b\n\\\t100\t900\n3\t4\tc d\n4\t5\t\n", ["a b", "c d"]),
        ("u.txt", '"0,5";"1,5";"a b"\n"2";"3";"c d"', ["a b", "c d"]),
        ("u.txt", "0.5,1.5,a b\n2,3.5,c d", ["a b", "c d"]),
        ("u.txt", "12 15 people came", ["12 15 people came"]),
        ("u.txt", "a\u200bb\n\ufeffc\u00add", ["a b cd"]),
    ],
)
def test_times_are_never_taken_for_words(put, tmp_path, name, text, expected):
    put("u.wav"), put(name, text)
    assert [words for words, *_ in read(tmp_path).values()] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\\rtf1 a}", "plain text"),
        ("1\n00:00:01,000 --> 00:00:02,000\na", "subtitles"),
        ("0.5 1.5 a b\n2.5 2.0 c d\n", r"u.txt:2: expected a start"),
        ("tx\tAna\t00:00:01.200\t00:00:02.000\ta b\n", "start end words"),
        ("é", "--encoding"),
    ],
)
def test_a_refusal_names_its_cause_and_costs_one_recording(put, tmp_path, text, cause):
    put("u.wav"), put("u.txt", text, "cp1252")
    with pytest.raises(FormatError, match=cause):
        api.read_corpus(tmp_path)
    put("v.wav"), put("v.txt", "a")
    assert list(read(tmp_path)) == ["v"]


def test_tiers_that_take_turns_are_speakers(put, tmp_path):
    put("u.wav")
    write_grid(tmp_path / "u.TextGrid", {"Ana": [(1, 3, "a b"), (6, 7, "c")], "Ben": [(2.8, 5, "d e")], "spare": []})
    assert read(tmp_path) == {"u-0001": ("a b", "Ana", 1), "u-0002": ("d e", "Ben", 2.8), "u-0003": ("c", "Ana", 6)}


def test_a_translation_is_no_speaker(put, tmp_path):
    put("u.wav")
    write_grid(tmp_path / "u.TextGrid", {"Kven": [(1, 3, "a b")], "English": [(1, 3, "x y")]})
    with pytest.raises(FormatError, match=r"--tier.*'Kven', 'English'"):
        read(tmp_path)
    assert read(tmp_path, tiers=["Kven"]) == {"u-0001": ("a b", "Kven", 1)}
    write_grid(tmp_path / "u.TextGrid", {"tx@Ana": [(1, 3, "a b")], "ft@Ana": [(1, 3, "x y")]})
    assert read(tmp_path) == {"u-0001": ("a b", "Ana", 1)}


def test_an_aligned_textgrid_gives_words_or_phones(put, tmp_path):
    put("u.wav"), put("lexicon.txt", "ab a b\nc c")
    tiers = {"words": [(1, 2, "ab"), (2, 3, "c")], "phones": [(0, 1, "sil"), (1, 1.5, "a"), (1.5, 2, "b"), (2, 3, "c")]}
    write_grid(tmp_path / "u.TextGrid", tiers | {"confidence": [(1, 3, "0.9")]})
    assert read(tmp_path, tmp_path / "lexicon.txt") == {"u-0001": ("ab c", "", 0.75)}
    assert read(tmp_path) == {"u-0001": ("a b c", "", 0.75)}
