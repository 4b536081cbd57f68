"""Features and times are what a recipe's files say, or the job stops."""

import shutil
import zipfile
from dataclasses import replace

import kaldi_files
import numpy as np
import pytest
import soundfile
from htk_files import DATA

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.kaldi.config import read_cepstra
from xlingual.formats.kaldi.tables import read_table, write_table
from xlingual.formats.models import default_front_end, write_model
from xlingual.frontend import FrontEnd, Normalise
from xlingual.mixtures import Mixtures
from xlingual.recognition.identify import identified
from xlingual.tools import api

EXACT = "--use-energy=false\n--dither=0\n"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def recipe(kaldi_reference, tmp_path):
    """`exp/tri1`, which was trained on MFCCs, and the audio of `data/train`."""
    root = tmp_path / "a/recipe"
    shutil.copytree(kaldi_reference / "exp/tri1", root / "exp/tri1", copy_function=shutil.copyfile)
    put(root / "conf/mfcc.conf", EXACT)
    script = (kaldi_reference / "data/wav.scp").read_text()
    put(root / "data/train/wav.scp", script.replace(" wav/", f" {kaldi_reference}/wav/"))
    for name in ("text", "utt2spk"):
        shutil.copyfile(kaldi_reference / "data" / name, root / "data/train" / name)
    shutil.copyfile(kaldi_reference / "lang/lexicon_excerpt.txt", root / "lexicon.txt")
    return root


@pytest.fixture
def make(recipe, tmp_path):
    """Makes the `feats.scp` of `data/train`, and keeps the options beside it on request.

    Other tests show that these are the features that Kaldi makes.
    """
    corpus = api.read_corpus(recipe / "data/train")

    def run(kind, options=EXACT, *, keep=False, name="feats"):
        data = recipe / "data/train"
        conf = put((data / "conf" if keep else tmp_path / "elsewhere") / f"{kind}.conf", options)
        frames = api.features(FrontEnd(read_cepstra([conf])), corpus)
        write_table(f"ark,scp:{data}/{name}.ark,{data}/feats.scp", frames)
        return data

    return run


def ends(alignments):
    return np.array([alignment.phones.ends[-1] for _, alignment in sorted(alignments.items())])


def align(recipe):
    return api.align(recipe / "exp/tri1", recipe / "data/train", recipe / "lexicon.txt")


@pytest.mark.parametrize("name", kaldi_files.PLP_OPTIONS)
def test_plp_is_kaldis(recipe, name):
    conf = put(recipe / "plp.conf", "\n".join(["--dither=0", *kaldi_files.PLP_OPTIONS[name].split()]))
    ours = api.features(api.read_front_end(conf), recipe / "data/train")
    assert kaldi_files.gap(ours, kaldi_files.DATA / f"feats/plp_{name}.ark") < 5e-3


@pytest.mark.parametrize("evidence", [{"keep": True}, {"name": "raw_plp_train.1"}])
def test_the_training_data_says_which_conf_a_system_took(recipe, make, evidence):
    put(recipe / "conf/plp.conf", EXACT)
    make("plp", **evidence)
    assert api.read_model(recipe / "exp/tri1").front_end.cepstra.kind == "plp"
    assert default_front_end("kaldi", 16000, recipe / "data/lang").cepstra.kind == "plp"


def test_the_logs_say_which_data_that_was_and_whether_it_was_normalised(recipe, make):
    make("mfcc", keep=True)
    other = shutil.copytree(recipe / "data/train", recipe / "data/other")
    (other / "conf/mfcc.conf").rename(other / "conf/plp.conf")
    put(recipe / "exp/tri1/log/acc.1.1.log", "# gmm-acc-stats-ali 1.mdl scp:data/other/split4/1/feats.scp ark:-")
    stats = np.array([[0.0] * 13 + [1], [1.0] * 13 + [0]])
    write_table(f"ark,scp:{other}/cmvn.ark,{other}/cmvn.scp", {"big": stats})
    front_end = api.read_model(recipe / "exp/tri1").front_end
    assert front_end.cepstra.kind == "plp"
    assert not any(isinstance(stage, Normalise) for stage in front_end.stages)


@pytest.mark.parametrize("kind", ["mfcc", "plp"])
def test_without_evidence_the_likelihood_chooses_between_confs(recipe, kind, caplog):
    corpus = api.read_corpus(recipe / "data/train", recipe / "lexicon.txt")
    conf = put(recipe / f"conf/{kind}.conf", EXACT)
    front_end = replace(default_front_end("kaldi", 16000), source=read_cepstra([conf]))
    frames = np.concatenate(list(api.features(front_end, corpus).values()))
    put(recipe / "conf/plp.conf", EXACT)
    model = api.read_model(recipe / "exp/tri1")
    if kind == "plp":
        states = model.state_count
        variances = np.tile(frames.var(axis=0), (states, 1))
        model = model.with_mixtures(Mixtures.untied(np.arange(states), np.ones(states), frames[:states], variances))
    assert identified(model, corpus).front_end == front_end
    assert "likelihood" in caplog.text


def test_a_plp_model_is_written_with_its_conf(recipe):
    conf = put(recipe / "plp.conf", "--cepstral-scale=10\n--channel=1\n")
    model = api.read_model(recipe / "exp/tri1", config=conf)
    write_model(recipe / "exp/copy", model, format="kaldi")
    assert api.read_model(recipe / "exp/copy").front_end == model.front_end
    assert "--channel=1" in (recipe / "exp/copy/conf/plp.conf").read_text()


def test_features_that_belie_their_conf_stop_the_job(recipe, make):
    make("plp")
    with pytest.raises(XlingualError, match=r"is not what .*mfcc\.conf makes"):
        align(recipe)


@pytest.mark.parametrize("evidence", [{"keep": True}, {"name": "raw_plp_train.1"}, {}])
def test_an_mfcc_model_refuses_plp(recipe, make, evidence):
    shutil.move(recipe / "conf", recipe / "exp/tri1")
    data = make("plp", **evidence)
    (data / "wav.scp").unlink()
    with pytest.raises(XlingualError, match="PLP"):
        align(recipe)


def test_features_that_are_passed_over_are_named(recipe, make, caplog):
    shutil.move(recipe / "conf", recipe / "exp/tri1")
    expected = ends(align(recipe))
    make("plp", keep=True)
    np.testing.assert_array_equal(ends(align(recipe)), expected)
    assert "holds the PLP features" in caplog.text


@pytest.mark.parametrize("name", ["spk2warp", "utt2warp"])
def test_warps_are_never_dropped(recipe, make, name):
    data = recipe / "data/train"
    put(data / name, "big 0.9\nsmall 1.1\n")
    with pytest.raises(FormatError, match=name):
        align(recipe)
    make("mfcc", EXACT + "--high-freq=7200\n")  # as a warp does, this moves the filters
    made = api.features(FrontEnd(read_cepstra([recipe / "conf/mfcc.conf"])), data)
    for key, frames in read_table(data / "feats.scp"):
        np.testing.assert_array_equal(made[key], frames)


@pytest.mark.parametrize(("shift", "evidence"), [(20, "utt2dur"), (5, "utt2dur"), (5, "frame_shift")])
def test_stored_frames_keep_their_times(recipe, make, shift, evidence):
    seconds = api.read_corpus(recipe / "data/train").durations()
    data = make("mfcc", f"{EXACT}--frame-shift={shift}\n")
    (data / "wav.scp").unlink()
    lines = [f"{key} {value}" for key, value in seconds.items()] if evidence == "utt2dur" else [f"{shift / 1000}"]
    put(data / evidence, "\n".join(lines))
    with pytest.raises(XlingualError, match=f"every {shift} ms"):
        align(recipe)
    shutil.rmtree(recipe / "conf")
    np.testing.assert_allclose(ends(align(recipe)), [seconds[key] for key in sorted(seconds)], atol=0.03)


def test_features_of_an_earlier_segmentation_are_not_used(recipe, make, caplog):
    seconds = api.read_corpus(recipe / "data/train").durations()
    data = make("mfcc")
    (data / "wav.scp").unlink()
    seconds[stale := max(seconds)] /= 2
    put(data / "utt2dur", "".join(f"{key} {value}\n" for key, value in seconds.items()))
    assert set(align(recipe)) == set(seconds) - {stale}
    assert "frames for it" in caplog.text


def test_chain_alignments_without_their_factor(kaldi_reference, recipe):
    expected = ends(api.read_alignments(kaldi_reference / "exp/chain_topo"))
    tree = shutil.copytree(kaldi_reference / "exp/chain_topo", recipe / "exp/tree")
    (tree / "frame_subsampling_factor").unlink()
    with pytest.raises(FormatError, match="frame_subsampling_factor"):
        api.read_alignments(tree)
    api.convert(tree, recipe / "x.ctm", data=recipe / "data/train")
    np.testing.assert_allclose(ends(api.read_alignments(recipe / "x.ctm")), expected)
    put(tree / "log/convert.1.log", "# convert-ali --repeat-frames=false --frame-subsampling-factor=3 final.mdl")
    np.testing.assert_allclose(ends(api.read_alignments(tree)), expected)


def test_alignments_take_the_shift_of_any_features(recipe):
    usual = ends(api.read_alignments(recipe / "exp/tri1"))
    (recipe / "conf/mfcc.conf").unlink()
    put(recipe / "conf/plp.conf", "--frame-shift=20\n--vtln-warp=0.9\n")
    np.testing.assert_allclose(ends(api.read_alignments(recipe / "exp/tri1")), 2 * usual)


@pytest.mark.parametrize("pause", ["sp", "pause"])
def test_silence_is_what_the_lang_folder_says(kaldi_reference, recipe, pause):
    expected = align(recipe)
    folder = recipe / "exp/tri1"
    put(folder / "phones.txt", (folder / "phones.txt").read_text().replace("sil", pause))
    put(recipe / "data/lang/phones/optional_silence.txt", f"{pause}\n")
    found = align(recipe)
    assert any("sil" in alignment.phones.labels for alignment in found.values())
    for key, alignment in found.items():
        assert alignment.phones.labels == expected[key].phones.labels
        np.testing.assert_array_equal(alignment.phones.ends, expected[key].phones.ends)
    api.convert(folder, recipe / "grids", format="textgrid")
    api.convert(recipe / "grids", recipe / "back.ark", model=folder)
    assert ids(recipe / "back.ark") == ids(folder / "ali.1.gz")


def ids(table):
    return {key: values.tolist() for key, values in read_table(table)}


@pytest.mark.parametrize("layout", ["files", "segments", "no data"])
def test_ids_come_back_from_textgrids(recipe, layout):
    folder, data = recipe / "exp/tri1", recipe / "data/train"
    api.convert(folder, recipe / "grids", format="textgrid", data=in_one_file(data) if layout == "segments" else data)
    api.convert(
        recipe / "grids", recipe / "ali", format="kaldi", model=folder, data=None if layout == "no data" else data
    )
    assert ids(recipe / "ali/ali.1.gz") == ids(folder / "ali.1.gz")


@pytest.mark.parametrize("name", ["x.ctm", "x.mlf"])
def test_ids_come_back_from_phones_alone(recipe, name):
    folder = recipe / "exp/tri1"
    api.convert(folder, recipe / name)
    api.convert(recipe / name, recipe / "back.ark", model=folder)
    assert ids(recipe / "back.ark") == ids(folder / "ali.1.gz")


def test_an_unreadable_conf_is_not_passed_over_for_an_unused_one(recipe):
    put(recipe / "conf/mfcc.conf", "--window-type=blackman")
    put(recipe / "conf/plp.conf", EXACT)
    with pytest.raises(FormatError, match="blackman"):
        api.read_model(recipe / "exp/tri1")


def in_one_file(data):
    sounds, lines = [], []
    for key, path in map(str.split, (data / "wav.scp").read_text().splitlines()):
        sounds.append(np.zeros(1234, np.int16))
        start = sum(map(len, sounds)) / 16000
        sounds.append(soundfile.read(path, dtype="int16")[0])
        lines.append(f"{key} all {start} {sum(map(len, sounds)) / 16000}\n")
    soundfile.write(data / "all.wav", np.concatenate(sounds), 16000)
    put(data / "wav.scp", f"all {data}/all.wav\n")
    put(data / "segments", "".join(lines))
    return data


def test_only_the_boundary_that_was_moved_moves(recipe):
    folder, data = recipe / "exp/tri1", recipe / "data/train"
    api.convert(folder, recipe / "grids", format="textgrid", data=data)
    key, before = min(api.read_alignments(folder, positions=True).items())
    row = int(np.argmax((before.phones.ends - before.phones.starts)[1:])) + 1
    time = round(float(before.phones.starts[row]), 6)
    grid = recipe / f"grids/{key}.TextGrid"
    assert f"= {time} " in grid.read_text()
    put(grid, grid.read_text().replace(f"= {time} ", f"= {time + 0.0213} ", 2))
    api.convert(recipe / "grids", recipe / "ali", format="kaldi", model=folder, data=data)
    after = api.read_alignments(recipe / "ali", positions=True)[key]
    assert after.phones.labels == before.phones.labels
    np.testing.assert_allclose(
        after.phones.starts - before.phones.starts, 0.02 * (np.arange(len(after.phones)) == row), atol=1e-9
    )


def test_a_ctm_of_recordings_is_that_of_convert_ctm(tmp_path):
    segments = put(tmp_path / "segments", "u1 left 10 12\nu2 right 11 13\n")
    put(tmp_path / "reco2file_and_channel", "left call A\nright call B\n")
    put(tmp_path / "in.ctm", "u1 1 0.5 1 a\nu2 1 0.25 1 b\n")
    api.convert(tmp_path / "in.ctm", tmp_path / "whole.ctm", segments=segments, recording_times=True)
    assert (tmp_path / "whole.ctm").read_text() == "call A 10.5000 1.0000 a\ncall B 11.2500 1.0000 b\n"
    api.convert(tmp_path / "whole.ctm", tmp_path / "back.ctm", segments=segments)
    assert (tmp_path / "back.ctm").read_text() == "u1 1 0.5000 1.0000 a\nu2 1 0.2500 1.0000 b\n"


def test_segments_name_their_channel(tmp_path):
    samples, rate = soundfile.read(DATA / "wav/u1.wav", dtype="int16")
    soundfile.write(tmp_path / "two.wav", np.stack([samples[::-1], samples], axis=1), rate)
    put(tmp_path / "wav.scp", f"two {tmp_path}/two.wav\none {DATA}/wav/u1.wav\n")
    put(tmp_path / "segments", "mono one 0 1\nright two 0 1 1\n")
    made = api.features(FrontEnd(), tmp_path)
    np.testing.assert_array_equal(made["right"], made["mono"])
    put(tmp_path / "segments", "right two 0 1 B\n")
    with pytest.raises(FormatError, match="segments:1: expected a channel"):
        api.read_corpus(tmp_path)


def test_mfa_keeps_its_model_beside_others(recipe):
    model = replace(api.read_model(recipe / "exp/tri1"), front_end=default_front_end("kaldi", 16000))
    write_model(recipe / "model.zip", model)
    expected = api.read_model(recipe / "model.zip")
    with zipfile.ZipFile(recipe / "model.zip", "a") as archive:
        archive.writestr("g2p/czech/meta.json", "{}")
        archive.extractall(recipe / "unpacked")
    (recipe / "unpacked/model").rename(recipe / "unpacked/acoustic")
    for name in ("unpacked", "model.zip"):
        assert api.read_model(recipe / name).hmms == expected.hmms
