"""Run, correct, run again: on ELAN's files and TextGrids, with the demo's model and speech."""

import csv
import shutil

import numpy as np
import pytest
import soundfile
from field_files import annotations, assert_sound_eaf, open_eaf, write_eaf, write_media
from praatio import textgrid

from xlingual.corpus.anchors import Row
from xlingual.formats.annotations.corrections import Corrections, anchors_of, digest
from xlingual.formats.annotations.document import Document, Layer, Marks, Voice
from xlingual.formats.annotations.registry import read_document
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import is_speech
from xlingual.tools import api
from xlingual.tools.demo import DATA

LEXICON = DATA / "russian/lexicon.txt"
SPEAKERS = ("Zoe", "Al", "Zoe")


@pytest.fixture(scope="module")
def talk(demo_run, tmp_path_factory):
    """A folder with three utterances in one M4A and its ELAN file, those utterances, and their labelled onsets."""
    folder = tmp_path_factory.mktemp("talk")
    dev = demo_run[0] / "russian/dev"
    said = api.read_corpus(dev).utterances[:3]
    sounds = [utterance.signal.samples()[0] for utterance in said]
    edges = np.cumsum([0, *map(len, sounds)]) // 16 / 1000
    write_media(folder / "IMG_0001.m4a", np.concatenate(sounds))
    rows = [(SPEAKERS[i], *edges[i : i + 2], " ".join(u.words).capitalize() + ".") for i, u in enumerate(said)]
    write_eaf(folder / "talk.eaf", "IMG_0001.m4a", rows)
    labels = api.read_alignments(dev / "ref.ctm")
    tiers = [labels[u.id].phones.shifted(start) for u, start in zip(said, edges, strict=False)]
    return folder, rows, np.concatenate([tier.starts[list(map(is_speech, tier.labels))] for tier in tiers])


@pytest.fixture
def align(cli, demo_run):
    def run(data, out, *options):
        return cli(
            "align", "--model", demo_run[0] / "transfer", "--data", data, "--lexicon", LEXICON, "--out", out, *options
        )

    return run


def rows_of(path, tier):
    if path.suffix == ".eaf":
        return sorted((a / 1000, b / 1000, text) for a, b, text in open_eaf(path).get_annotation_data_for_tier(tier))
    return list(map(tuple, textgrid.openTextgrid(path, False).getTier(tier).entries))


def edit(path, tier, change):
    """Save the file as another program does, with `change` applied to the rows of one tier."""
    if path.suffix == ".eaf":
        eaf = open_eaf(path)
        aligned = eaf.tiers[tier][0]
        keys = sorted(aligned, key=lambda key: eaf.timeslots[aligned[key][0]])
        for key, (start, end, text) in zip(keys, change(rows_of(path, tier)), strict=True):
            first, last, _, svg = aligned[key]
            eaf.timeslots |= {first: round(1000 * start), last: round(1000 * end)}
            aligned[key] = (first, last, text, svg)
        path.unlink()
        eaf.to_file(str(path))
    else:
        grid = textgrid.openTextgrid(path, False)
        grid.replaceTier(tier, grid.getTier(tier).new(entries=change(rows_of(path, tier))))
        grid.save(path, "short_textgrid", True)


def test_our_tiers_go_under_the_users_which_all_stay(talk, align, tmp_path):
    align(talk[0], tmp_path / "out", "--format", "eaf")
    out = tmp_path / "out/talk.eaf"
    before, after = annotations(talk[0] / "talk.eaf"), annotations(out)
    assert {name: after[name] for name in before} == before
    eaf = open_eaf(out)
    assert {name: tier[2].get("PARENT_REF") for name, tier in eaf.tiers.items() if name.startswith("Al")} == {
        "Al - words": "tx@Al",
        "Al - phones": "Al - words",
        "Al - confidence": "Al - phones",
    }
    assert (out.parent / eaf.media_descriptors[0]["RELATIVE_MEDIA_URL"]).samefile(talk[0] / "IMG_0001.m4a")
    assert_sound_eaf(out)
    phones = rows_of(out, "Zoe - phones") + rows_of(out, "Al - phones")
    onsets = sorted(start for start, _, label in phones if is_speech(label))
    assert np.abs(np.array(onsets) - talk[2]).mean() < 0.02


def test_speakers_tiers_keep_their_order(talk, align, tmp_path):
    shutil.copy(talk[0] / "IMG_0001.m4a", tmp_path / "talk.m4a")
    api.convert(talk[0] / "talk.eaf", tmp_path / "talk.TextGrid")
    grid = textgrid.openTextgrid(tmp_path / "talk.TextGrid", False)
    grid.addTier(grid.removeTier("tx@Al"), 0)  # though Zoe speaks first
    grid.addTier(textgrid.PointTier("bell", [(1.23456789, 'say  "ding"')], 0, grid.maxTimestamp), 1)
    grid.save(tmp_path / "talk.TextGrid", "long_textgrid", True)
    align(tmp_path, tmp_path / "out")
    out = tmp_path / "out/talk.TextGrid"
    ours = [[f"{speaker} - {kind}" for kind in ("words", "phones", "confidence")] for speaker in ("Al", "Zoe")]
    names = ("tx@Al", *ours[0], "bell", "tx@Zoe", *ours[1], "ft@Zoe", "ft@Al", "xlingual")
    assert textgrid.openTextgrid(out, False).tierNames == names
    for name in grid.tierNames:
        assert rows_of(out, name) == rows_of(tmp_path / "talk.TextGrid", name)
    assert list(api.read_alignments(out)) == ["talk-Al", "talk-Zoe"]


def moved(rows):
    """The first boundary, 4 ms earlier. It lies inside the first word."""
    (a, b, first), (_, c, second), *rest = rows
    return [(a, round(b - 0.004, 3), first), (round(b - 0.004, 3), c, second), *rest]


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_what_a_person_placed_outlasts_every_round(talk, align, cli, demo_run, tmp_path, suffix):
    format = ("--format", suffix[1:].lower())
    files = [tmp_path / f"round{number}/talk{suffix}" for number in range(3)]
    align(talk[0], files[0].parent, *format)
    edit(files[0], "Al - phones", lambda rows: rows[:1] + moved(rows[1:]) if rows[0][2] == "sil" else moved(rows))
    by_hand = {tier: rows_of(files[0], tier) for tier in ("Al - words", "Al - phones")}

    assert "kept, as changed" in align(talk[0], files[0].parent, *format).stderr
    other = ["align", "--model", demo_run[0] / "paper", "--lexicon", LEXICON, *format]
    cli(*other, "--data", files[0].parent, "--out", files[1].parent)
    align(files[1].parent, files[2].parent, *format)
    for file in files:
        assert {tier: rows_of(file, tier) for tier in by_hand} == by_hand
        assert "(aligned" not in file.read_text()
    # What nobody touched follows the model of the round.
    assert rows_of(files[0], "Zoe - phones") == rows_of(files[2], "Zoe - phones") != rows_of(files[1], "Zoe - phones")

    align(files[2].parent, tmp_path / "phones.csv")
    table = [row for row in csv.DictReader((tmp_path / "phones.csv").open()) if row["speaker"] == "Al"]
    spoken = [row for row in by_hand["Al - phones"] if row[2] != "sil"]
    assert [float(row["duration"]) for row in table] == pytest.approx([b - a for a, b, _ in spoken], abs=2e-4)
    assert [(row["phone"], row["file"]) for row in table] == [(row[2], "talk") for row in spoken]


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_a_corrected_text_is_aligned_around_a_word_placed_by_hand(talk, align, tmp_path, suffix):
    format = ("--format", suffix[1:].lower())
    first, second = (tmp_path / f"{name}/talk{suffix}" for name in ("first", "second"))
    align(talk[0], first.parent, *format)
    words = rows_of(first, "Al - words")
    edit(first, "Al - words", lambda rows: [(rows[0][0] - 0.01, *rows[0][1:]), *rows[1:]])
    placed = rows_of(first, "Al - words")[0]
    text = [*(row[2] for row in words), "[cough]"]
    edit(first, "tx@Al", lambda rows: [(*rows[0][:2], " ".join(text))])
    align(first.parent, second.parent, *format)
    found = rows_of(second, "Al - words")
    assert found[0] == placed
    assert [row[2] for row in found] == text
    assert found[1][0] == pytest.approx(words[1][0], abs=0.05)
    if suffix == ".eaf":
        assert_sound_eaf(second)


def test_our_mark_for_stray_sound_is_no_change_of_the_text():
    words = [Row(0, 1, "ta"), Row(1, 2, "<untranscribed>"), Row(2, 3, "ka")]
    phones = [Row(0, 1, "t"), Row(1, 2, "spn"), Row(2, 3, "k")]
    voice = Voice("", "text", "words", "phones")
    document = Document([Layer("words", words), Layer("phones", phones)])
    anchors = anchors_of(document, voice)
    document = Document(document.layers, Marks([voice], frozenset(map(digest, anchors[1:]))))
    assert Corrections(document, voice, Lexicon(spell=True)).plan(["ta", "ka"], 0, 3) == tuple(anchors)


def test_a_word_with_a_gloss_is_the_users(talk, align, cli, demo_run, tmp_path):
    align(talk[0], tmp_path / "first", "--format", "eaf")
    eaf = open_eaf(first := tmp_path / "first/talk.eaf")
    eaf.add_tier("gloss", "translation", "Al - words")
    start, end, _ = rows_of(first, "Al - words")[1]
    eaf.add_ref_annotation("gloss", "Al - words", round(500 * (start + end)), "house")
    first.unlink()
    eaf.to_file(str(first))
    out = tmp_path / "second.eaf"
    cli("align", "--model", demo_run[0] / "paper", "--data", first.parent, "--lexicon", LEXICON, "--out", out)
    assert all(annotations(out)[name] == annotations(first)[name] for name in ("gloss", "Al - words"))
    assert_sound_eaf(out)


def test_the_users_own_words_get_phones_unless_their_tier_is_named_as_a_transcript(talk, align, tmp_path):
    align(talk[0], tmp_path / "first")
    found = sorted(
        row for name in ("Zoe", "Al") for row in rows_of(tmp_path / "first/talk.TextGrid", f"{name} - words")
    )
    words = [(start + 0.0123456789, end + 0.0123456789, text) for start, end, text in found]
    (data := tmp_path / "data").mkdir()
    shutil.copy(talk[0] / "IMG_0001.m4a", data / "talk.m4a")
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("words", words, 0, talk[1][-1][2]))
    grid.save(data / "talk.TextGrid", "long_textgrid", True)

    align(data, out := tmp_path / "kept.TextGrid")
    assert textgrid.openTextgrid(out, False).tierNames == ("words", "phones", "confidence")
    assert rows_of(out, "words") == words
    phones = [row for row in rows_of(out, "phones") if is_speech(row[2])]
    assert all(any(a <= start and end <= b for a, b, _ in words) for start, end, _ in phones)
    assert np.abs(np.array([row[0] for row in phones]) - talk[2]).mean() < 0.025

    align(data, out := tmp_path / "anew.TextGrid", "--tier", "words")
    assert rows_of(out, "words") == words != rows_of(out, "words (aligned)")


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_a_first_pass_is_corrected_in_its_tier_of_utterances(talk, cli, demo_run, tmp_path, suffix):
    (new := tmp_path / "new").mkdir()
    shutil.copy(demo_run[0] / "russian/dev/ru_0268.wav", new)
    model = ("--model", demo_run[0] / "transfer", "--format", suffix[1:].lower())
    cli("decode", *model, "--data", new, "--out", tmp_path / "draft")
    draft = tmp_path / f"draft/ru_0268{suffix}"
    heard = [row[2] for row in rows_of(draft, "phones") if row[2] != "sil"]
    assert " ".join(row[2] for row in rows_of(draft, "utterances")).split() == heard
    edit(draft, "utterances", lambda rows: [(*rows[0][:2], "a " + rows[0][2]), *rows[1:]])
    cli("align", *model, "--data", draft.parent, "--out", tmp_path / "out")
    assert [row[2] for row in rows_of(tmp_path / "out" / draft.name, "phones") if is_speech(row[2])] == ["a", *heard]


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_a_long_recording_is_drafted_in_words_and_comes_back(cli, demo_run, tmp_path, suffix):
    (new := tmp_path / "new").mkdir()
    sounds = [u.signal.samples()[0] for u in api.read_corpus(demo_run[0] / "russian/dev").utterances]
    soundfile.write(new / "story.flac", np.concatenate(sounds).astype(np.int16), 16000)
    options = ("--model", demo_run[0] / "transfer", "--lexicon", LEXICON, "--format", suffix[1:].lower())
    text = ("--level", "word", "--lm-text", demo_run[0] / "russian/dev/text")
    cli("decode", *options, *text, "--data", new, "--out", tmp_path / "draft")
    draft = tmp_path / f"draft/story{suffix}"
    utterances, words = rows_of(draft, "utterances"), rows_of(draft, "words")
    assert len(utterances) > 3
    assert " ".join(row[2] for row in utterances).split() == [row[2] for row in words]
    assert [row[:2] for row in read_document(draft).by_name["confidence"].filled] == [row[:2] for row in words]
    for name, more in {"sure": [], "bare": ["--no-confidence"]}.items():
        said = cli("align", *options, *more, "--data", draft.parent, "--out", tmp_path / name).stderr
        assert "keep the words" not in said
        out = tmp_path / name / draft.name
        assert list(read_document(out).by_name) == ["utterances", "words", "phones", "confidence"]
        assert bool(read_document(out).by_name["confidence"].filled) == (not more)
        assert rows_of(out, "utterances") == utterances
        if suffix == ".eaf":
            assert_sound_eaf(out)


def test_a_spreadsheet_gives_subtitles_of_the_text_as_typed(talk, align, tmp_path):
    with (tmp_path / "list.csv").open("w", newline="") as file:
        rows = [(talk[0] / "IMG_0001.m4a", *row) for row in talk[1]]
        csv.writer(file).writerows([("File", "Speaker", "Start", "End", "Text"), *rows])
    align(tmp_path / "list.csv", tmp_path / "talk.vtt")
    cues = [line.removeprefix("<v ").split(">") for line in (tmp_path / "talk.vtt").open() if line.startswith("<v")]
    assert " ".join(text.strip() for _, text in cues) == " ".join(row[3] for row in talk[1])
    assert all(len(text) <= 85 for _, text in cues)
    assert {speaker for speaker, _ in cues} == set(SPEAKERS)


def test_tones_label_the_phones_and_do_not_multiply_them(demo_run, cli, tmp_path):
    """Each word is written as its phones, and a digit of tone; the profile parts them again."""
    corpus = api.read_corpus(demo_run[0] / "russian/dev", LEXICON)
    letters = {phone: chr(0x10D0 + index) for index, phone in enumerate(sorted(corpus.lexicon.phones)[:38])}
    letters |= {phone: chr(0x5D0 + index) for index, phone in enumerate(sorted(corpus.lexicon.phones)[38:])}
    (tmp_path / "letters.tsv").write_text("".join(f"{letter}\t{phone}\n" for phone, letter in letters.items()))
    (data := tmp_path / "data").mkdir()
    for utterance in corpus.utterances[:2]:
        soundfile.write(data / f"{utterance.id}.wav", utterance.signal.samples()[0].astype(np.int16), 16000)
        ways = (corpus.lexicon.entries[word][0].phones for word in utterance.words)
        (data / f"{utterance.id}.txt").write_text(" ".join("".join(map(letters.get, way)) + "35" for way in ways))
    spelling = ("--data", data, "--orthography", tmp_path / "letters.tsv")
    said = cli("align", "--model", demo_run[0] / "transfer", *spelling, "--out", tmp_path / "phones.csv").stderr
    assert "words are spelled, such as" in said
    assert "stand-in" not in said
    table = list(csv.DictReader((tmp_path / "phones.csv").open()))
    assert sum(row["phone"].endswith("35") for row in table) == sum(len(u.words) for u in corpus.utterances[:2])

    for name, options in {"plain": [], "toned": ["--tones"]}.items():
        cli("train", *spelling, *options, "--iterations", 2, "--gaussians", 1, "--out", tmp_path / name)
        assert any("35" in phone for phone in api.read_model(tmp_path / name).phones) == bool(options)
    assert "stand-in" not in cli("align", "--model", tmp_path / "toned", *spelling, "--out", tmp_path / "a.ctm").stderr
