"""Transfer on an encoder's frames: with the real one where it can be fetched, and with a tiny one anywhere."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from tiny_encoder import write_tiny_encoder

from xlingual.formats.audio import encoding
from xlingual.formats.corpus import excerpt
from xlingual.formats.encoders import encode, find_encoder
from xlingual.frontend import FrontEnd
from xlingual.tools import api


@pytest.fixture(scope="module")
def speech(russian):
    return "--data", russian / "train", "--lexicon", russian / "lexicon.txt"


@pytest.fixture(scope="module")
def less_speech(russian):
    return "--data", russian / "dev", "--lexicon", russian / "lexicon.txt"


@pytest.fixture(scope="module")
def model(encoder_model):
    return encoder_model


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("tiny"))


def accuracy(model, russian, **options):
    heard = api.decode(model, russian / "test", lm_text=russian / "lm_text", **options)
    return api.score(russian / "test", heard).accuracy


def test_the_errors_of_cepstra_are_nearly_halved(model, demo_run, russian):
    cepstral = accuracy(demo_run[0] / "transfer", russian)
    assert 100 - accuracy(model, russian) < 0.6 * (100 - cepstral)
    top = api.read_model(model, context=False)
    assert next(iter(api.features(model, russian / "dev").values())).shape[1] == top.dimension
    assert top.front_end.encoder is None and accuracy(top, russian) > cepstral - 4


def test_no_training_at_all(whisper, russian):
    assert accuracy(None, russian, phones=russian / "phones.tsv") > 55


def test_private_names_need_their_ipa_without_a_model(cli, speech, tmp_path):
    assert "--phones" in cli("align", *speech, "--out", tmp_path / "a.ctm", fails=True).output


def test_the_mapping_is_sound_and_can_be_assembled(model, russian, tmp_path):
    links = api.read_mapping(model / "mapping.tsv").table()
    heaviest = links.groupby(["target", "source_phone"]).weight.sum()
    assert (heaviest["s"].idxmax(), heaviest["m"].idxmax(), heaviest["sh"].idxmax()[0] in "ʃʂ") == ("s", "m", True)
    assert accuracy(api.assemble(model / "mapping.tsv", out=tmp_path / "again"), russian) > 55


def test_the_published_method_runs_on_the_encoder(whisper, russian, tmp_path):
    data = russian / "train", russian / "lexicon.txt"
    api.transfer((), *data, phones=russian / "phones.tsv", method="paper", out=tmp_path / "paper")
    assert accuracy(tmp_path / "paper", russian) > 55
    assert api.read_model(tmp_path / "paper", context=False).front_end.encoder is None


def test_hvite_and_herest_take_the_model(htk, model, russian, tmp_path):
    folder = model / "encoder"
    for part in ("train", "test"):
        api.features(folder, russian / part, out=tmp_path / part)
    ours = accuracy(folder, russian, weight=6, penalty=15, network_out=tmp_path / "net")

    def hvite(definitions):
        files = "-C", folder / "config", "-H", definitions / "macros", "-H", definitions / "hmmdefs"
        search = "-w", tmp_path / "net", "-s", 6, "-p", 15, "-t", 200, "-i", tmp_path / "heard.mlf"
        htk("HVite", *files, *search, "-S", tmp_path / "test/features.scp", folder / "dict", folder / "hmmlist")
        return api.score(russian / "test", tmp_path / "heard.mlf").accuracy

    assert hvite(folder) == pytest.approx(ours, abs=0.5)
    api.align(folder, russian / "train", russian / "lexicon.txt", out=tmp_path / "phones.mlf")
    data = "-C", folder / "config", "-S", tmp_path / "train/features.scp", "-I", tmp_path / "phones.mlf"
    for last in (folder, tmp_path, tmp_path, tmp_path):
        htk("HERest", *data, "-H", last / "macros", "-H", last / "hmmdefs", "-M", tmp_path, folder / "hmmlist")
    assert hvite(tmp_path) > ours - 2


@pytest.mark.parametrize("command", ["adapt", "train", "convert"])
def test_every_model_of_a_folder_is_kept(cli, model, russian, speech, tmp_path, command):
    arguments = (
        (model, tmp_path / "new") if command == "convert" else ("--model", model, *speech, "--out", tmp_path / "new")
    )
    cli(command, *arguments)
    assert accuracy(tmp_path / "new", russian) > accuracy(model, russian) - 1
    assert api.read_model(tmp_path / "new", context=False).front_end.encoder is None


def test_a_model_of_any_encoder_is_a_source_for_it(cli, tiny, speech, russian, tmp_path):
    cli("train", *speech, "--encoder", tiny, "--gaussians", 1, "--out", tmp_path / "source")
    said = cli(
        "transfer", *speech, "--source", tmp_path / "source", "--encoder", tiny, "--out", tmp_path / "new"
    ).stderr
    assert "sources: source 100%" in said
    recorded = json.loads((tmp_path / "new/encoder/frontend.json").read_text())["encoder"]
    assert (recorded["name"], recorded["digest"]) == (str(tiny), find_encoder(tiny).digest)
    assert accuracy(tmp_path / "new", russian) > 20  # on random weights


def test_without_an_encoder_nothing_is_fetched(cli, less_speech, tmp_path, monkeypatch):
    monkeypatch.delattr(encoding, "encode_coarse")
    said = cli("transfer", *less_speech, "--encoder", "none", "--no-context", "--out", tmp_path / "plain").stderr
    assert re.search("sources: .*spanish", said) and not (tmp_path / "plain/encoder").exists()
    refused = cli("transfer", *less_speech, "--encoder", "x", "--out", tmp_path / "a.zip", fails=True)
    assert "cannot hold" in refused.output


def test_pieces_of_a_long_recording_share_one_encoding(tiny, russian, tmp_path, monkeypatch):
    sounds = [u.signal.samples()[0] for u in api.read_corpus(russian / "train").utterances[:7]]
    soundfile.write(tmp_path / "long.wav", np.concatenate(sounds).astype(np.int16), 16000)
    (whole,) = api.read_corpus(tmp_path).utterances
    encoder, heard, real = find_encoder(tiny), [], encoding.encode_coarse
    monkeypatch.setattr(encoding, "encode_coarse", lambda e, samples: heard.append(len(samples)) or real(e, samples))
    frames, _ = whole.signal.read(FrontEnd(encoder))
    piece, _ = excerpt(whole.signal, 56.0, 64.0).read(FrontEnd(encoder))
    np.testing.assert_array_equal(piece, frames[5600:6400])
    assert len(heard) == 2 and sum(heard) < 1.03 * sum(map(len, sounds))
    plain = encode(encoder, whole.signal.samples()[0])
    assert frames.shape == plain.shape and np.corrcoef(frames.ravel(), plain.ravel())[0, 1] > 0.95


def test_a_file_that_changes_is_encoded_anew(tiny, russian, tmp_path):
    first, second = (u.signal for u in api.read_corpus(russian / "train").utterances[:2])
    front_end, frames = FrontEnd(find_encoder(tiny)), []
    for signal in (first, second):
        soundfile.write(tmp_path / "a.wav", signal.samples()[0][:32000].astype(np.int16), 16000)
        frames.append(replace(first, path=str(tmp_path / "a.wav")).read(front_end)[0])
    assert np.abs(frames[0] - frames[1]).mean() > 0.05
