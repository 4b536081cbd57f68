import json
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.io import savemat
from tiny_encoder import write_tiny_encoder
from tones import IPA, mview, write_speaker

from xlingual.corpus.speech import Speech
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.htk.parameters import read_parameters
from xlingual.formats.plugin import read_arrays, read_extractor
from xlingual.formats.tracks.reading import read_mview_corpus, read_tracks
from xlingual.frontend import Extract, Normalise, Splice, standard_front_end
from xlingual.mpcca import SYSTEMS, Track, training
from xlingual.mpcca.design import mel_cepstra
from xlingual.mpcca.first_guess import fit_first_guess
from xlingual.mpcca.mixture import Density
from xlingual.mpcca.targets import TrackTargets
from xlingual.tools import api
from xlingual.tools.mpcca import mpcca_evaluate, mpcca_extract, mpcca_train
from xlingual.tools.mpcca_tandem import tandem_front_end

SMALL = {"components": 6, "inputs": 20, "rank": 4, "passes": 2, "channels": ["tt_x", "tt_y", "ll_y"]}


@pytest.fixture(scope="module")
def speaker(tmp_path_factory):
    return write_speaker(tmp_path_factory.mktemp("mpcca") / "fake0")


@pytest.fixture(scope="module")
def model(speaker):
    mpcca_train(speaker, speaker, speaker, out=speaker.parent / "model.npz", **SMALL)
    return speaker.parent / "model.npz"


@pytest.fixture(scope="module")
def transcribed(speaker):
    corpus, labels = api.read_corpus(speaker), api.read_alignments(speaker)
    return corpus.subset(replace(u, words=tuple(labels[u.id].phones.labels[2:])) for u in corpus.utterances)


@pytest.mark.parametrize("system", SYSTEMS)
def test_each_system_recovers_unseen_tracks_and_survives_storage(speaker, tmp_path, system):
    corpus = api.read_corpus(speaker)
    seen, unseen = corpus.subset(corpus.utterances[2:]), corpus.subset(corpus.utterances[:2])
    trained = mpcca_train(seen, speaker, speaker, system=system, out=tmp_path / "m", **SMALL)
    found = mpcca_evaluate(tmp_path / "m", unseen, speaker, speaker)
    assert found.correlation > 0.9
    assert 2 * 115 <= found.frames <= 2 * 119  # 1.4 s of tracks, less 0.2 s of silence and a dropout
    assert found.rmse == pytest.approx(mpcca_evaluate(trained.model, unseen, speaker, speaker).rmse, rel=1e-5)


def test_neither_workers_nor_memory_change_the_model(speaker, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SHARD", 300)
    for jobs, room in ((1, 1 << 30), (3, 0)):
        monkeypatch.setattr(training, "KEPT_BYTES", room)
        with api.settings(jobs=jobs):
            mpcca_train(speaker, speaker, out=tmp_path / str(jobs), **SMALL)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_the_commands(cli, speaker, tmp_path):
    data = ["--data", speaker, "--targets", speaker, "--alignment", speaker]
    cli(
        "mpcca", "train", *data, "--channels", "tt_x,v_y", "--starts", 1, "--track-scale", 0.01, "--out", tmp_path / "m"
    )
    printed = cli("mpcca", "evaluate", "--model", tmp_path / "m", *data, "--json", "--plot", tmp_path / "p.svg").stdout
    assert json.loads(printed)["channels"]["v_y"]["rmse"] < 0.5
    assert "estimated" in (tmp_path / "p.svg").read_text()
    for options, width in (([], 2), (["--latent"], 24), (["--tandem"], 41)):
        cli("mpcca", "extract", "--model", tmp_path / "m", "--data", speaker, "--out", tmp_path / "out", *options)
        assert read_parameters(tmp_path / "out" / "fake0_001.htk").frames.shape[1] == width


def test_tracks_at_another_rate_need_it_stated(model, speaker):
    positions = mpcca_extract(model, speaker)
    doubled = {key: np.repeat(frames, 2, axis=0) for key, frames in positions.items()}
    small = SMALL | {"channels": ()}
    with pytest.raises(XlingualError, match="300 rows for 150 frames; give --track-rate"):
        mpcca_train(speaker, doubled, **small)
    trained = mpcca_train(speaker, doubled, track_rate=200, **small)
    assert mpcca_evaluate(trained.model, speaker, positions).correlation > 0.95


def test_phonological_features_from_an_alignment(speaker):
    with pytest.raises(XlingualError, match="--phones"):
        mpcca_train(speaker, alignment=speaker)
    trained = mpcca_train(speaker, alignment=speaker, phones=IPA, inputs=20, rank=4)
    table = mpcca_evaluate(trained.model, speaker, alignment=speaker, phones=IPA).table()
    assert table.loc[["syl", "nas", "voi", "sil"], "r"].min() > 0.6


def test_a_model_folder_records_its_extractor(model, transcribed, tmp_path):
    front_end = tandem_front_end(standard_front_end(), model, transcribed)
    expected = api.features(front_end, transcribed)
    appended = np.vstack(list(expected.values()))[:, 39:]
    np.testing.assert_allclose(np.cov(appended.T), np.eye(appended.shape[1]), atol=0.15)
    api.train(transcribed, model=front_end, gaussians=1, out=tmp_path / "hmm")
    np.testing.assert_allclose(
        api.features(tmp_path / "hmm", transcribed)["fake0_001"], expected["fake0_001"], atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "change"), [("noise0", np.negative), ("means1", np.transpose), ("scale", np.zeros_like)]
)
def test_a_damaged_model_is_refused(model, tmp_path, name, change):
    arrays = read_arrays(model)
    np.savez(tmp_path / "bad.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(FormatError, match=r"bad\.npz"):
        read_extractor(tmp_path / "bad.npz")


def test_herest_reads_the_features(htk, model, transcribed, tmp_path):
    front_end = standard_front_end().then(Extract(read_extractor(model)))
    api.train(transcribed, model=front_end, gaussians=1, out=tmp_path / "hmm")
    mpcca_extract(model, transcribed, tandem=True, out=tmp_path / "features")
    entries = ("\n".join([f'"*/{u.id}.lab"', "sil", *u.words, ".\n"]) for u in transcribed.utterances)
    (tmp_path / "mlf").write_text("#!MLF!#\n" + "".join(entries))
    options = "-T 1 -C config -H macros -H hmmdefs -M .. -I ../mlf -S ../features/features.scp hmmlist"
    printed = htk("HERest", *options.split(), cwd=tmp_path / "hmm")
    assert "1.480000e+03" in printed  # total frames seen


def test_herest_scores_the_joint_model_as_we_do(cli, htk, model, speaker, tmp_path):
    cli("mpcca", "export", "--model", model, "--out", tmp_path / "joint.mmf")
    ours = read_extractor(model)
    frames = api.features(ours.front_end, speaker)["fake0_001"]
    joint = ours.coding.joint(frames, ours.extract(frames))[25:125]
    api.FeatureOutput(tmp_path / "z").write([("u", joint)])
    (tmp_path / "list").write_text("joint\n")
    (tmp_path / "mlf").write_text('#!MLF!#\n"*/u.lab"\njoint\n.\n')
    (tmp_path / "new").mkdir()
    printed = htk("HERest", *"-T 1 -m 1 -u t -H joint.mmf -M new -I mlf list z/u.htk".split(), cwd=tmp_path)
    scores = np.logaddexp.reduce(np.vstack([Density(mixture)(joint) for mixture in ours.mixtures])) - np.log(3)
    expected = scores.mean() + (99 * np.log(0.99) + np.log(0.01)) / 100
    assert float(re.search(r"average log prob per frame = (\S+)", printed)[1]) == pytest.approx(expected, abs=0.01)


def test_copy_feats_reads_the_features(cli, kaldi, model, speaker, tmp_path):
    cli("mpcca", "extract", "--model", model, "--data", speaker, "--out", f"ark,scp:{tmp_path}/a.ark,{tmp_path}/a.scp")
    kaldi("copy-feats", f"scp:{tmp_path}/a.scp", f"ark,t:{tmp_path}/text")
    copied = np.loadtxt((tmp_path / "text").read_text().split("[")[1].split("]")[0].splitlines())
    np.testing.assert_allclose(copied, mpcca_extract(model, speaker)["fake0_001"], rtol=1e-5)


def test_silence_is_found_without_an_alignment(model, speaker):
    everything = mpcca_evaluate(model, speaker, speaker, silence=True).frames
    aligned = mpcca_evaluate(model, speaker, speaker, speaker).frames
    assert everything - aligned == 10 * 20
    assert 10 * 4 <= mpcca_evaluate(model, speaker, speaker).frames - aligned <= 10 * 8  # the margin


def test_estimates_do_not_zigzag_or_depend_on_the_level(model, speaker, tmp_path):
    samples, rate = soundfile.read(speaker / "fake0_001.wav")
    soundfile.write(tmp_path / "loud.wav", samples, rate, "FLOAT")
    soundfile.write(tmp_path / "quiet.wav", samples / 4, rate, "FLOAT")
    found = mpcca_extract(model, tmp_path)
    assert np.abs(found["loud"] - found["quiet"])[25:].mean() < 0.02 * found["loud"].std()
    power = np.abs(np.fft.rfft((found["loud"] - found["loud"].mean(axis=0)) * np.hanning(150)[:, None], axis=0)) ** 2
    assert power[50:].sum() < 1e-6 * power.sum()


def test_flat_estimates_are_stretched(speaker):
    flat = SMALL | {"sharpness": 0.02, "rank": 1, "starts": 1}
    models = (mpcca_train(speaker, speaker, speaker, stretch=stretch, **flat).model for stretch in (False, True))
    before, after = (mpcca_evaluate(model, speaker, speaker, speaker).slopes.mean() for model in models)
    assert before > 1.15 and abs(after - 1) < (before - 1) / 2


def test_mview_files_are_both_data_and_targets(speaker, tmp_path):
    (tmp_path / "lab").mkdir()
    for key, track in read_tracks(speaker).items():
        signals = [("AUDIO", 16000, soundfile.read(speaker / f"{key}.wav")[0]), ("TT", 500, track.values[:, :3])]
        savemat(tmp_path / "lab" / f"{key}.mat", {key: mview(signals)})
    corpus = read_mview_corpus(tmp_path / "lab")
    model = mpcca_train(corpus, tmp_path / "lab", axes=["x", "z"], starts=1, components=4).model
    assert model.channels == ("TT_x", "TT_z") and mpcca_evaluate(model, corpus, tmp_path / "lab").correlation > 0.9


def test_a_matrix_is_named_on_the_command_line_and_the_model_remembers(cli, speaker, tmp_path):
    for key, track in read_tracks(speaker).items():
        savemat(tmp_path / f"{key}.mat", {key: track.values[:, :6]})
    data = ["--data", speaker, "--targets", tmp_path, "--track-rate", 500]
    names = ["--sensors", "-,tt", "--axes", "x,z"]
    cli("mpcca", "train", *data, *names, "--starts", 1, "--components", 4, "--out", tmp_path / "m")
    found = json.loads(cli("mpcca", "evaluate", "--model", tmp_path / "m", *data, "--json").stdout)
    assert list(found["channels"]) == ["tt_x", "tt_z"] and found["r"] > 0.9


def test_an_encoder_with_cepstra_beside_it_survives_storage(cli, speaker, transcribed, tmp_path):
    encoder = write_tiny_encoder(tmp_path / "encoder")
    trained = mpcca_train(speaker, speaker, encoder=encoder, out=tmp_path / "m", **SMALL).model
    assert trained.front_end.encoder and trained.front_end.dimension == 3 + 24
    assert mpcca_evaluate(tmp_path / "m", speaker, speaker).correlation > 0.9
    np.testing.assert_allclose(*(mpcca_extract(m, speaker)["fake0_001"] for m in (trained, tmp_path / "m")), rtol=1e-4)
    assert tandem_front_end(standard_front_end(), tmp_path / "m", transcribed).dimension > 39


def test_a_model_adapts_to_other_tracks(model, speaker):
    corpus, wide = api.read_corpus(speaker), mel_cepstra().then(Splice(3, 3))
    first = mpcca_train(corpus.subset(corpus.utterances[4:]), speaker, front_end=wide, **SMALL).model
    other = {key: replace(track, values=1.5 * track.values + 900) for key, track in read_tracks(speaker).items()}
    little, unseen = corpus.subset(corpus.utterances[:1]), corpus.subset(corpus.utterances[1:4])
    adapted, alone = mpcca_train(little, other, model=first), mpcca_train(little, other, front_end=wide, **SMALL)
    errors = [mpcca_evaluate(each, unseen, other).rmse for each in (adapted.model, alone.model, first)]
    assert errors == sorted(errors)
    with pytest.raises(XlingualError, match="without --model"):
        mpcca_train(corpus, other, model=first, rank=3)
    with pytest.raises(XlingualError, match="on cepstra"):
        mpcca_train(corpus, other, model=model)


def test_the_mixture_learns_from_guesses_that_have_not_seen_their_frames(speaker):
    corpus, random = api.read_corpus(speaker), np.random.default_rng(0)
    noise = {u.id: Track.unnamed(random.normal(size=(150, 1))) for u in corpus.utterances}
    speech = Speech(corpus, replace(mel_cepstra(), stages=(Normalise(variances=True), Splice(20, 20))), keep=True)
    guess = fit_first_guess(speech, TrackTargets(noise, ("1",)), 1.0)
    truth = np.concatenate([track.values[:, 0] for track in noise.values()])
    seen = np.vstack([guess.transform(speech.frames(u)) for u in corpus.utterances])
    unseen = np.vstack([guess.held_out(u, guess.by_fold(speech.frames(u))) for u in corpus.utterances])
    assert abs(np.corrcoef(unseen[:, 0], truth)[0, 1]) < 0.1 < 0.2 < np.corrcoef(seen[:, 0], truth)[0, 1]
