"""ELAN's files, subtitles, spreadsheets and the sound of phones and cameras."""

import csv
import re
import shutil
import sys
import zipfile
from datetime import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from field_files import annotations, assert_sound_eaf, open_eaf, write_eaf, write_media
from hypothesis import given
from hypothesis import strategies as st

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.anchors import Row
from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.annotations.eaf import read_eaf
from xlingual.formats.annotations.sheets import read_sheet
from xlingual.formats.annotations.subtitles import read_subtitles, write_subtitles
from xlingual.formats.audio.recording import Recording
from xlingual.formats.files import workbook
from xlingual.lang.lexicon import Lexicon
from xlingual.tools import api

DATA = Path(__file__).parent.parent / "data" / "field"
TALK = [("Zoe", 0.5, 1.5, "ta, ka"), ("Al", 2, 3.25, "ña ta"), ("Zoe", 3.5, 4, "ka")]
ODD = ["=1+1", "<b>", "a&amp;b", "-->", "{\\an8}", '"q,;']
NOISE = np.random.default_rng(0).normal(0, 3000, 80_000).astype(np.int16)

texts = st.lists(st.sampled_from([*ODD, "ña", "t͡ʃ", "001", "NA"]), min_size=1, max_size=4).map(" ".join)
spans = st.lists(st.integers(0, 9_000_000), min_size=2, max_size=12, unique=True).map(sorted)


@st.composite
def talks(draw):
    edges = [edge / 1000 for edge in draw(spans)]
    return [
        (draw(st.sampled_from(["Zoe", "Al"])), a, b, draw(texts)) for a, b in zip(edges[::2], edges[1::2], strict=False)
    ]


@pytest.fixture
def folder(tmp_path):
    soundfile.write(tmp_path / "talk.wav", NOISE, 16000)
    return tmp_path


def turns(data):
    utterances = api.read_corpus(data, Lexicon(spell=True)).utterances
    return sorted(((u.speaker, u.start, u.signal.end, " ".join(u.words)) for u in utterances), key=lambda row: row[1])


@pytest.mark.parametrize("name", ["talk.eaf", "talk.vtt", "talk.srt", "talk.csv"])
def test_each_format_tells_the_same_talk(folder, name):
    shutil.copy(DATA / name, folder)
    assert turns(folder) == [("" if name == "talk.srt" else speaker, *rest) for speaker, *rest in TALK]


def test_tiers_below_a_transcript_are_not_further_speakers(folder):
    text = re.sub(r' PARTICIPANT="\w+"', "", (DATA / "talk.eaf").read_text()).replace('"Word"', '"words-timed"')
    (folder / "talk.eaf").write_text(text)
    assert [speaker for speaker, *_ in turns(folder)] == ["Z", "", "Z"]


def test_dependent_annotations_share_out_their_parents_time():
    layers = read_eaf(DATA / "talk.eaf", Path("talk.mp4")).by_name  # whose time origin is 0
    assert layers["mb@Z"].rows == [(0.25, 0.75, "ta"), (0.75, 1.25, "ka")]
    assert layers["Word"].rows == [(1.75, 2.375, "ña"), (2.375, 3, "ta")]


@pytest.mark.parametrize("link", ["../sound/take 1.wav", "../sound/take%201.wav", "./moved/take 1.mp4"])
def test_linked_media_are_found(tmp_path, link):
    for name in ("sound", "elan"):
        (tmp_path / name).mkdir()
    soundfile.write(tmp_path / "sound/take 1.wav", NOISE, 16000)
    write_eaf(tmp_path / "elan/story.eaf", link, TALK)
    utterances = api.read_corpus(tmp_path).utterances
    assert {(u.recording, Path(u.signal.path).name) for u in utterances} == {("story", "take 1.wav")}


def test_the_time_origin_holds_on_the_way_out(folder):
    shutil.copy(DATA / "talk.eaf", folder)
    corpus = api.read_corpus(folder, Lexicon(spell=True))
    tier = Tier(["k", "a"], np.array([0.1, 0.2]), np.array([0.2, 0.4]))
    api.AlignmentOutput(out := folder / "new/out.eaf").write([("talk-0003", Alignment(tier))], corpus)
    eaf = open_eaf(out)
    assert eaf.get_annotation_data_for_tier("phones") == [(3350, 3450, "k"), (3450, 3650, "a")]
    assert eaf.tiers["phones"][2]["PARENT_REF"] == "ref@Z"
    assert [medium["RELATIVE_MEDIA_URL"] for medium in eaf.media_descriptors] == ["../talk.mp4", "../talk.wav"]
    assert annotations(DATA / "talk.eaf").items() <= annotations(out).items()


@given(talks())
def test_what_pympi_writes_is_read_and_goes_through_praat(tmp_path_factory, talk):
    folder = tmp_path_factory.mktemp("eaf")
    write_eaf(folder / "a.eaf", "a.wav", talk)
    api.convert(folder / "a.eaf", folder / "b.TextGrid")
    api.convert(folder / "b.TextGrid", folder / "c.eaf")
    for name in ("a.eaf", "c.eaf"):
        layers = [layer for layer in read_eaf(folder / name).layers if layer.name.startswith("tx@")]
        assert sorted((layer.name[3:], *row) for layer in layers for row in layer.rows) == sorted(talk)
    assert_sound_eaf(folder / "c.eaf")


@given(talks(), st.booleans())
def test_subtitles_come_back_as_they_were_written(tmp_path_factory, talk, vtt):
    path = tmp_path_factory.mktemp("cues") / "a"
    write_subtitles(path, [(speaker, Row(*row)) for speaker, *row in talk], vtt=vtt)
    found = [(layer.speaker, *row) for layer in read_subtitles(path).layers for row in layer.rows]
    assert sorted(found) == sorted((speaker * vtt, *row) for speaker, *row in talk)


@given(talks(), st.sampled_from([",", ";", "\t", "xlsx"]), st.sampled_from(" \n"))
def test_spreadsheets_are_read_as_they_were_saved(tmp_path_factory, talk, form, blank):
    path = tmp_path_factory.mktemp("sheet") / ("a.xlsx" if form == "xlsx" else "a.csv")
    rows = [["Field notes"], ["Participant", "Begin", "End", "Transcription", "File name"]]
    rows += [[speaker, start, end, "x " + text.replace(" ", blank), "001"] for speaker, start, end, text in talk]
    if form == "xlsx":
        save_workbook(path, rows)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=form).writerows(rows)
    assert [(line.speaker, line.start, line.end, line.text[2:]) for line in read_sheet(path)] == talk


def save_workbook(path, rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def test_transcripts_are_found_on_any_sheet_and_a_wrong_header_is_named(folder, caplog):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Notes on the trip"])
    later = book.create_sheet()
    for row in (["file", "speaker", "start", "end", "text"], ["talk", "Zoe", 0, 1, "a"], ["talk", "zoe", 1, 2, "b"]):
        later.append(row)
    book.save(folder / "a.xlsx")
    (folder / "b.csv").write_text("file,said\ntalk,c\n")
    assert turns(folder) == [("Zoe", 0, 1, "a"), ("Zoe", 1, 2, "b")]
    assert "b.csv is not read as transcripts" in caplog.text


def test_workbooks_keep_clitics_and_times(folder):
    rows = [
        ["file", "start", "end", "text"],
        ["TALK", time(0, 0, 1, 500_000), "0:02,5", "=ka"],
        ["gone.wav", 0, 1, "a"],
    ]
    save_workbook(folder / "a.xlsx", rows)
    assert turns(folder / "a.xlsx") == turns(folder) == [("", 1.5, 2.5, "=ka")]
    assert "a.xlsx:3" in api.read_corpus(folder).skipped["gone.wav"]


@pytest.mark.parametrize("header", [[], [["Gloss", "Lexeme", "IPA"]]])
def test_a_word_list_in_a_workbook(tmp_path, header):
    rows = [["chaka", "tʃ a k a", "dog"], ['"a', '"a: b', "or"]]
    save_workbook(tmp_path / "a.xlsx", header + [[row[2], *row[:2]] if header else row for row in rows])
    entries = api.read_lexicon(tmp_path / "a.xlsx").entries
    assert {word: " ".join(ways[0].phones) for word, ways in entries.items()} == dict(row[:2] for row in rows)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "talk.eaf",
            "<ANNOTATION_DOCUMENT",
            '<!DOCTYPE x [<!ENTITY e "e">]><ANNOTATION_DOCUMENT',
            "entities are refused",
        ),
        ("talk.eaf", "</TIME_ORDER>", "", "not the XML"),
        ("talk.eaf", '"1250"', '"1e99"', "talk.eaf:10: expected milliseconds"),
        ("talk.eaf", 'ANNOTATION_REF="a8"', 'ANNOTATION_REF="a99"', "refers to none"),
        ("talk.eaf", 'TIER_ID="ref@Z"', 'PARENT_REF="mb@Z" TIER_ID="ref@Z"', "depends on itself"),
        ("talk.eaf", "ft@Z", "orthography@Z", "cannot tell which tiers"),
        ("talk.srt", "03,250", "01,250", "talk.srt:7: expected a start and a later end"),
        ("talk.srt", "00:00:02,000 -->", "00:00:02,000 ->", "talk.srt:6"),
        ("talk.csv", "3.25", "3 s", "talk.csv:3: expected the end"),
        ("talk.csv", "2,3.25", ",", "talk.csv:3: talk.wav has several rows"),
    ],
)
def test_faults_are_named(folder, name, old, new, message):
    (folder / name).write_text((DATA / name).read_text().replace(old, new))
    with pytest.raises(FormatError, match=message):
        turns(folder)


@pytest.mark.parametrize(
    ("part", "message"),
    [(b" " * (2 << 20), "unpacks to more"), (b"<!DOCTYPE x>", "entities")],
    ids=["size", "entities"],
)
def test_workbooks_that_could_blow_up_are_refused(tmp_path, monkeypatch, part, message):
    monkeypatch.setattr(workbook, "MAX_BYTES", 1 << 20)
    save_workbook(tmp_path / "a.xlsx", [["a", "b"]])
    with zipfile.ZipFile(tmp_path / "a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", part)
    with pytest.raises(FormatError, match=message):
        api.read_lexicon(tmp_path / "a.xlsx")


@pytest.fixture
def write_odd(folder):
    """Writes an utterance whose words and phones are ODD, and gives the file."""
    edges = np.arange(len(ODD) + 1) / 2
    tier = Tier(ODD, edges[:-1], edges[1:], confidences=np.full(len(ODD), 0.5))
    corpus = Corpus((Utterance("u", Recording(str(folder / "talk.wav")), tuple(ODD), "=Zoe", "talk", 1.0),))

    def write(name):
        api.AlignmentOutput(folder / name).write([("u", Alignment(tier, tier))], corpus)
        return folder / name

    return write


def test_text_stays_text_in_tables(write_odd):
    rows = list(csv.DictReader(write_odd("a.csv").open()))
    assert not any(re.match("[-=+@]", cell) for row in rows for cell in row.values())
    assert list(rows[1].values()) == [*"talk '=Zoe u <b> <b> '=1+1 a&amp;b".split(), *"1.5 2 0.5 0.5 1.5 2".split()]
    sheet = pytest.importorskip("openpyxl").load_workbook(write_odd("a.xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet["E"][1:]] == [(text, "s") for text in ODD]
    for name in ("a.csv", "a.xlsx", "a.tsv", "a.eaf"):
        assert api.read_alignments(write_odd(name)).popitem()[1].phones.labels == ODD


def test_text_stays_text_in_elan(write_odd):
    assert [row[2] for row in open_eaf(write_odd("a.eaf")).get_annotation_data_for_tier("words")] == ODD


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
def test_text_stays_text_to_a_player(write_odd, name):
    with pytest.importorskip("av").open(str(write_odd(name))) as container:
        (line,) = [cue.ass.decode() for packet in container.demux() for cue in packet.decode()]
    assert "=1+1 <b> a&amp;b -->" in line.replace("\u2060", "")
    assert "{\\an8}" not in line


@pytest.mark.parametrize(("name", "options"), [("a.m4a", {}), ("a.mp4", {"picture": True, "delay": 0.5})])
def test_the_sound_of_a_phone_or_a_camera_keeps_its_times(tmp_path, name, options):
    write_media(tmp_path / name, NOISE, **options)
    start = 2 + options.get("delay", 0)
    heard = Recording(str(tmp_path / name), start, start + 0.5).samples(16000)[0]
    assert np.corrcoef(heard, NOISE[32_000:40_000])[0, 1] > 0.8


def test_media_that_cannot_be_read_are_named(tmp_path, monkeypatch):
    write_media(tmp_path / "b.m4a", NOISE)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile b.m4a\n")
    with pytest.raises(UtteranceError, match=r"a\.mp4: not audio"):
        Recording(str(tmp_path / "a.mp4")).duration()
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(UtteranceError, match=r"pip install 'xlingual\[media\]'"):
        Recording(str(tmp_path / "b.m4a")).duration()


@pytest.mark.parametrize(
    "tail", [b"", b"LIST\xe8\x03\0\0" + b"x" * 1000, bytes(2000), b"ID3" + b"\x81" * 900], ids=range(4)
)
def test_a_wav_whose_header_understates_it_is_read_whole_and_named(folder, caplog, tail):
    data = bytearray((folder / "talk.wav").read_bytes() + tail)
    if not tail:
        data[40:44] = (32_000).to_bytes(4, "little")
    (folder / "talk.wav").write_bytes(data)
    assert np.array_equal(api.read_corpus(folder).utterances[0].signal.samples()[0], NOISE)
    assert ("longer than its header says" in caplog.text) == (not tail)


def test_listing_a_corpus_runs_no_command(tmp_path):
    (tmp_path / "wav.scp").write_text(f"u touch {tmp_path}/ran |\n")
    with api.settings(allow_commands=True):
        assert len(api.read_corpus(tmp_path)) == 1
    assert not (tmp_path / "ran").exists()
