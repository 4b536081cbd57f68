"""The three ways to give speech: a Kaldi folder, a folder of recordings, and HTK's script."""

import shutil

import pytest
from htk_files import DATA, UTTERANCES

from xlingual.errors import FormatError
from xlingual.tools import api

WORDS = {"u1": "co jsi říkala", "u2": "tady je ale ticho", "u3": "tady šnek pižla"}
MODEL = ["-H", DATA / "models/mono/binary.mmf", "-C", DATA / "feat/cfg/mfcc_0_d_a.cfg", "--sample-rate", 16000]
LEXICON = ["--lexicon", DATA / "lab/words.dict"]


@pytest.fixture
def kaldi_folder(tmp_path):
    folder = tmp_path / "kaldi"
    folder.mkdir()
    (folder / "wav.scp").write_text("".join(f"{key} {DATA}/wav/{key}.wav\n" for key in UTTERANCES))
    (folder / "text").write_text("".join(f"{key}\t{words}\r\n" for key, words in WORDS.items()), encoding="utf-8-sig")
    return folder


def test_all_three_align_alike(cli, kaldi_folder, tmp_path):
    (tmp_path / "plain").mkdir()
    for key, words in WORDS.items():
        shutil.copy(DATA / f"wav/{key}.wav", tmp_path / "plain")
        (tmp_path / f"plain/{key}.txt").write_text(f"{words.capitalize()}?", encoding="utf-16")
    (tmp_path / "scp").write_text("".join(f"plain/{key}.wav\n" for key in UTTERANCES))
    entries = (f'"*/{key}.lab"\n' + "\n".join([*words.split(), ".\n"]) for key, words in WORDS.items())
    (tmp_path / "words.mlf").write_text("#!MLF!#\n" + "".join(entries), encoding="utf-8")
    ways = (
        ["--data", kaldi_folder],
        ["--data", tmp_path / "plain"],
        ["-S", tmp_path / "scp", "-I", tmp_path / "words.mlf"],
    )
    (ctm,) = {cli("align", *MODEL, *LEXICON, *way, "--out", "-").stdout for way in ways}
    assert " rzh" in ctm


def test_one_bad_utterance_is_named_and_the_rest_go_on(cli, kaldi_folder):
    script = kaldi_folder / "wav.scp"
    script.write_text(script.read_text().replace("u2.wav", "gone.wav"))
    result = cli("align", *MODEL, *LEXICON, "--data", kaldi_folder, "--out", "-")
    assert {line.split()[0] for line in result.stdout.splitlines()} == {"u1", "u3"}
    assert "skipped u2" in result.stderr
    assert "aligned 2 utterances, skipped 1" in result.stderr


def test_a_segment_may_run_to_the_end_and_a_transcript_be_empty(kaldi_folder):
    (kaldi_folder / "segments").write_text("first u1 0 0.5\nrest u1 0.5 -1\n")
    (kaldi_folder / "text").write_text("first\nrest co\n")
    corpus = api.read_corpus(kaldi_folder)
    assert [utterance.words for utterance in corpus.utterances] == [(), ("co",)]
    assert corpus.durations() == {"first": 0.5, "rest": pytest.approx(0.7805)}


def test_a_command_runs_only_when_allowed(kaldi_folder, tmp_path):
    (kaldi_folder / "wav.scp").write_text(f"u1 touch {tmp_path}/ran; cat {DATA}/wav/u1.wav |\n")
    with pytest.raises(FormatError, match="--allow-commands"):
        api.read_corpus(kaldi_folder)
    assert not (tmp_path / "ran").exists()
    with api.settings(allow_commands=True):
        assert api.read_corpus(kaldi_folder).durations() == {"u1": pytest.approx(1.2805)}
