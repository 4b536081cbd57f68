import gzip
import json
import re
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from kaldi_files import gap

from xlingual.corpus.speech import Speech
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.corpus import read_corpus
from xlingual.formats.kaldi.config import pipeline_of, read_cepstra
from xlingual.formats.kaldi.experiment import read_ids, read_system
from xlingual.formats.kaldi.mdl import encode_mdl
from xlingual.formats.kaldi.tables import read_table, write_table
from xlingual.formats.kaldi.tree import encode_tree, pdf_count
from xlingual.formats.models import ModelOutput, default_front_end, read_model, write_model
from xlingual.frontend import Deltas, FrontEnd, Normalise, Splice, Transform, standard_front_end
from xlingual.mixtures import Mixtures
from xlingual.model.hmm import monophones
from xlingual.model.tree import Question, Tree
from xlingual.scorer import Scorer
from xlingual.tools import api
from xlingual.tools.api import features, read_alignments

SYSTEMS = {"mono": "deltas", "tri1": "deltas", "tri2b": "lda"}
EXACT = "--use-energy=false # as most recipes\n--dither=0\n"


@pytest.fixture
def conf(tmp_path):
    (tmp_path / "mfcc.conf").write_text(EXACT)
    return tmp_path / "mfcc.conf"


@pytest.fixture
def audio(kaldi_reference, tmp_path):
    """The reference data without its feats.scp."""
    (folder := tmp_path / "audio").mkdir()
    (folder / "wav.scp").write_text(
        (kaldi_reference / "data/wav.scp").read_text().replace(" wav/", f" {kaldi_reference}/wav/")
    )
    for name in ("text", "utt2spk"):
        shutil.copy(kaldi_reference / "data" / name, folder)
    return folder


def random_model(front_end, phones=("a", "b", "sil"), context=False):
    random, states = np.random.default_rng(1), 3 * len(phones)
    shape = (2 * (states + context), front_end.dimension)
    owners = np.arange(shape[0]) // 2
    mixtures = Mixtures.untied(owners, 1 + random.random(shape[0]), random.normal(size=shape), 9 + random.random(shape))
    own = mixtures.blend(np.arange(states), np.arange(states), np.ones(states))
    model = monophones(front_end, phones, own, random.uniform(0.3, 0.8, states))
    if not context:
        return model
    roots = {name: hmm.states for name, hmm in model.hmms.items()}
    roots["a"] = (Question("left", frozenset([None, "sil"]), states, 0), 1, 2)
    return replace(model, streams=(mixtures,), tree=Tree(roots))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("mfcc", EXACT, "mfcc"),
        ("mfcc", "--dither=0", "mfcc_energy"),
        ("mfcc", EXACT + "--snip_edges=false", "mfcc_nosnip"),
        ("fbank", "--dither=0", "fbank"),
        ("mfcc", EXACT + "--htk-compat\n--window-type=hamming\n--remove-dc-offset=false\n--low-freq=0\n"
         "--num-mel-bins=26", "mfcc_htkcompat"),
    ],
)  # fmt: skip
def test_statics_are_kaldis(kaldi_reference, audio, tmp_path, name, options, expected):
    (tmp_path / f"{name}.conf").write_text(options)
    made = features(FrontEnd(read_cepstra([tmp_path / f"{name}.conf"])), audio)
    assert gap(made, kaldi_reference / f"feats/{expected}.ark") < 2e-3


def test_segments_and_variance_normalisation_are_kaldis(kaldi_reference, audio, conf):
    front_end = FrontEnd(read_cepstra([conf]))
    normalised = features(front_end.then(Normalise(variances=True)), audio)
    assert gap(normalised, kaldi_reference / "feats/cmvn_utt_applied.ark") < 1e-3
    (audio / "text").unlink()
    shutil.copy(kaldi_reference / "data/segments", audio)
    assert gap(features(front_end, audio), kaldi_reference / "feats/mfcc_segments.ark") < 2e-3


@pytest.mark.parametrize(
    "line",
    ["--vtln-warp=0.9", "--window-type=blackman", "--num-cepz=3", "--dither=much", "--dither=1e300", "--num-ceps=40"],
)
def test_options_that_we_cannot_honour_are_refused(tmp_path, line):
    (tmp_path / "mfcc.conf").write_text(line)
    with pytest.raises(FormatError, match=r"mfcc\.conf"):
        read_cepstra([tmp_path / "mfcc.conf"])


@pytest.mark.parametrize("name", SYSTEMS)
def test_features_and_likelihoods_are_kaldis(kaldi_reference, audio, conf, name):
    folder, inputs = kaldi_reference / "exp" / name, kaldi_reference / f"feats/{SYSTEMS[name]}.ark"
    model = read_model(folder, config=conf)
    assert gap(features(model, audio), inputs) < 2e-3
    scorer = Scorer(model)
    assert gap({key: scorer(frames) for key, frames in read_table(inputs)}, folder / "expected/loglikes.ark") < 1e-3
    told = dict(line.rsplit(" ", 1) for line in (folder / "expected/gmm-info.txt").read_text().splitlines())
    assert (len(model.hmms), model.gaussian_count) == (int(told["number of phones"]), int(told["number of gaussians"]))


def with_text_twin(folder, twinned, copy):
    for file in ("final.mdl", "tree", "phones.txt"):
        shutil.copy(folder / (f"{file}.txt" if file == twinned else file), copy / file)
    return read_system(copy)


@pytest.mark.parametrize("name", [*SYSTEMS, "chain_topo"])
def test_text_and_binary_twins_agree(kaldi_reference, tmp_path, name):
    folder = kaldi_reference / "exp" / name
    if not (folder / "final.mdl.txt").exists():
        pytest.skip(f"the text twin of {name} is not committed; set XLINGUAL_SHARED")
    binary, text = read_system(folder), with_text_twin(folder, "final.mdl", tmp_path)
    np.testing.assert_array_equal(text.transitions.rows, binary.transitions.rows)
    np.testing.assert_allclose(text.mixtures.components(), binary.mixtures.components(), rtol=1e-4)


@pytest.mark.parametrize("name", [*SYSTEMS, "chain_topo"])
def test_trees_and_transitions_are_written_in_kaldis_bytes(kaldi_reference, tmp_path, name):
    folder = kaldi_reference / "exp" / name
    system = read_system(folder)
    assert encode_tree(system.tree) == (folder / "tree").read_bytes()
    assert pdf_count(system.tree.root) == len(system.mixtures)
    if name != "chain_topo":  # we write no such topology, and its tree has no twin
        assert encode_tree(with_text_twin(folder, "tree", tmp_path).tree) == encode_tree(system.tree)
        written = encode_mdl(system.transitions, system.mixtures)
        assert (folder / "final.mdl").read_bytes().startswith(written[: written.index(b"<WEIGHTS>")])


@pytest.mark.parametrize("name", SYSTEMS)
def test_transitions_are_those_that_kaldi_shows(kaldi_reference, name):
    folder = kaldi_reference / "exp" / name
    model, (transitions, names) = read_model(folder), read_ids(folder)
    shown = gzip.decompress((folder / "expected/transitions.txt.gz").read_bytes()).decode()
    chances = [float(chance) for chance in re.findall(r" p = (\S+)", shown)]
    assert len(chances) == len(transitions.row_of)
    for chance, row, target in zip(chances, transitions.row_of, transitions.targets, strict=True):
        phone, state, pdf, _ = transitions.rows[row].tolist()
        hmm = model.hmms[names[phone]]
        matrix = model.matrix(names[phone], hmm._replace(states=(pdf,) * len(hmm.states)))
        assert abs(matrix[state + 1, target + 1] - chance) < 2e-3


def test_the_recipes_conf_is_found_and_a_misfit_refused(kaldi_reference, tmp_path):
    folder = shutil.copytree(kaldi_reference / "exp/mono", tmp_path / "exp/mono")
    assert not read_model(folder).front_end.stated
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/mfcc.conf").write_text("--sample-frequency=8000\n--high-freq=-200\n")
    cepstra = read_model(folder).front_end.cepstra
    assert (cepstra.sample_rate, cepstra.high, cepstra.energy) == (8000, 3800, True)
    assert default_front_end("kaldi", 16000, tmp_path / "data/lang").cepstra == cepstra
    (tmp_path / "hires.conf").write_text("--num-ceps=40\n--num-mel-bins=40")
    with pytest.raises(FormatError, match="gives 40 numbers"):
        read_model(folder, config=tmp_path / "hires.conf")
    shutil.copy(kaldi_reference / "exp/tri1/tree", folder / "tree")
    with pytest.raises(FormatError, match="different systems"):
        read_model(folder)
    with pytest.raises(FormatError, match="chain"):
        read_model(kaldi_reference / "exp/chain_topo")


def test_stored_features_serve_only_a_model_that_wants_them(kaldi_reference, audio, conf):
    plain, wanted = dict(read_table(kaldi_reference / "feats/mfcc.ark")), FrontEnd(read_cepstra([conf]))
    write_table(f"ark,scp:{audio}/feats.ark,{audio}/feats.scp", plain, compress=True)
    assert gap(features(wanted, audio), audio / "feats.scp") == 0
    other = FrontEnd(replace(wanted.cepstra, c0=False, energy=True))
    assert gap(features(other, audio), kaldi_reference / "feats/mfcc_energy.ark") < 2e-3
    (audio / "wav.scp").write_text("".join(f"{key} sph2pipe {key}.sph |\n" for key in plain))
    assert gap(features(read_model(kaldi_reference / "exp/mono"), audio), kaldi_reference / "feats/deltas.ark") < 1
    assert read_corpus(audio).durations() == {key: len(frames) * 0.01 for key, frames in plain.items()}
    with pytest.raises(XlingualError, match="no audio"):
        features(standard_front_end(), audio)
    (audio / "conf").mkdir()
    shutil.copy(conf, audio / "conf")
    with pytest.raises(XlingualError, match="no audio"):
        features(other, audio)


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("first", [Deltas(pad_once=True), Deltas((2, 1), pad_once=True), Splice(1, 2)])
def test_linear_stages_become_splicing_and_a_matrix(first, offset):
    random = np.random.default_rng(0)
    front_end = replace(default_front_end("kaldi", 16000), stages=(first,))
    transform, frames = Transform(random.normal(size=(7, front_end.dimension + offset))), random.normal(size=(6, 13))
    splice, matrix = pipeline_of(front_end.then(transform)).stages()
    np.testing.assert_allclose(matrix(splice(frames)), transform(first(frames)), atol=1e-4)


@pytest.mark.parametrize("context", [False, True])
def test_kaldi_scores_our_folder_as_we_do_from_the_audio(kaldi, audio, tmp_path, context):
    front_end = default_front_end("kaldi", 16000)
    front_end = replace(front_end, source=replace(front_end.cepstra, dither=0.0))
    if context:
        front_end = front_end.then(Transform(np.random.default_rng(0).normal(size=(20, 39)) / 20))
    model, out = random_model(front_end, context=context), tmp_path / "exp"
    write_model(out, model, format="kaldi")
    (audio / "spk2utt").write_text(
        "".join(
            f"{s} {' '.join(u.id for u in read_corpus(audio).utterances if u.speaker == s)}\n" for s in ("big", "small")
        )
    )
    kaldi("compute-mfcc-feats", f"--config={out}/conf/mfcc.conf", f"scp:{audio}/wav.scp", f"ark:{audio}/raw")
    kaldi("compute-cmvn-stats", f"--spk2utt=ark:{audio}/spk2utt", f"ark:{audio}/raw", f"ark:{audio}/cmvn")
    rest = (
        f"splice-feats $(cat {out}/splice_opts) ark:- ark:- | transform-feats {out}/final.mat"
        if context
        else "add-deltas"
    )
    pipe = f"ark:apply-cmvn --utt2spk=ark:{audio}/utt2spk ark:{audio}/cmvn ark:{audio}/raw ark:- | {rest} ark:- ark:- |"
    kaldi("copy-feats", pipe, f"ark:{audio}/final")
    assert gap(features(model, audio), audio / "final") < 2e-3
    kaldi("gmm-compute-likes", out / "final.mdl", f"ark:{audio}/final", f"ark:{audio}/likes")
    scorer, theirs = Scorer(model), dict(read_table(audio / "likes"))
    for key, frames in read_table(audio / "final"):
        np.testing.assert_allclose(theirs[key][:, : model.state_count], scorer(frames), atol=1e-3)
    assert f"context-width {3 if context else 1}" in kaldi("tree-info", out / "tree")


def test_a_tree_survives_in_the_users_phone_ids(kaldi_reference, tmp_path, caplog):
    lang = kaldi_reference / "lang"
    phones = [phone for phone in read_model(kaldi_reference / "exp/mono").phones if phone not in ("spn", "zh")]
    model = random_model(default_front_end("kaldi", 16000), phones, context=True)
    write_model(tmp_path / "exp", model, lang=lang)
    assert "spoken noise: zh" in caplog.text
    assert (tmp_path / "exp/phones.txt").read_text() == (lang / "phones.txt").read_text()
    back = read_model(tmp_path / "exp")
    assert back.front_end == model.front_end and len(back.hmm("sil").states) == 5
    for left, plain in [(None, None), ("sil", "sil"), ("b_E", "b"), ("b", "b")]:
        ours, theirs = model.hmm("a", plain), back.hmm("a_B", left)
        np.testing.assert_allclose(
            back.mixtures.moments()[0][list(theirs.states)], model.mixtures.moments()[0][list(ours.states)], atol=1e-5
        )
        np.testing.assert_allclose(back.matrix("a_B", theirs), model.matrix("a", ours), atol=1e-6)
    with pytest.raises(XlingualError, match="another phone set"):
        write_model(tmp_path / "other", random_model(model.front_end), lang=lang)


def test_unknown_words_are_aligned_under_the_langs_own_names(kaldi_reference, audio, tmp_path):
    lang = shutil.copytree(kaldi_reference / "lang", tmp_path / "lang")
    for file in (lang / "phones.txt", lang / "phones/silence.txt", lang / "phones/optional_silence.txt"):
        file.write_text(file.read_text().replace("sil", "SIL").replace("spn", "SPN"))
    (audio / "text").write_text((audio / "text").read_text().replace("prosím", "xyzzy"))
    corpus = read_corpus(audio, lang / "lexicon_excerpt.txt")
    model = read_model(kaldi_reference / "exp/tri1", sample_rate=16000)
    ModelOutput(tmp_path / "exp", "kaldi", lang=lang).write(model, corpus)
    found = read_alignments(tmp_path / "exp", positions=True)
    assert len(found) == 4 and "SPN_S" in found["big-bathroom-br-v-dost"].phones.labels


def test_features_that_kaldi_lacks_are_explained(tmp_path, caplog):
    model = random_model(standard_front_end())
    write_model(tmp_path / "exp", model, format="kaldi")
    assert "xlingual features" in caplog.text and not (tmp_path / "exp/conf").exists()
    assert (tmp_path / "exp/delta_opts").read_text() == "--delta-order=0\n"
    write_model(tmp_path / "back", read_model(tmp_path / "exp"))
    back = read_model(tmp_path / "back")
    assert back.front_end == model.front_end
    np.testing.assert_allclose(back.matrix("sil", back.hmm("sil")), model.matrix("sil", model.hmm("sil")), atol=1e-5)
    with pytest.raises(XlingualError, match="MFA cannot compute"):
        write_model(tmp_path / "x.zip", model)
    full = model.with_mixtures(replace(model.mixtures, gaussians=model.mixtures.gaussians.as_full()))
    with pytest.raises(XlingualError, match="no counterpart of full covariances"):
        write_model(tmp_path / "full", full, format="kaldi")
    assert {path.name for path in tmp_path.iterdir()} == {"exp", "back"}


def test_a_kaldi_monophone_system_becomes_htks(kaldi_reference, conf, tmp_path):
    model = read_model(kaldi_reference / "exp/mono", config=conf)
    write_model(tmp_path / "htk", model)
    back, frames = read_model(tmp_path / "htk"), next(read_table(kaldi_reference / "feats/deltas.ark"))[1]
    assert set(back.hmms) == set(model.phones) and back.front_end == model.front_end
    ours, theirs = Scorer(back)(frames), Scorer(model)(frames)
    for phone in model.phones:
        states = list(back.hmm(phone).states), list(model.hmm(phone).states)
        np.testing.assert_allclose(ours[:, states[0]], theirs[:, states[1]], atol=2e-3)


@pytest.mark.parametrize("name", ["model.zip", "folder"])
def test_an_mfa_model_survives(audio, tmp_path, name):
    front_end = default_front_end("mfa", 44100).then(Transform(np.random.default_rng(0).normal(size=(9, 39)) / 20))
    model = random_model(front_end, context=True)
    ModelOutput(tmp_path / name, "mfa").write(model)
    back, corpus = read_model(tmp_path / name), read_corpus(audio)
    ours, theirs = (Scorer(m)(Speech(corpus, m.front_end).frames(corpus.utterances[0])) for m in (model, back))
    np.testing.assert_allclose(theirs[:, : model.state_count], ours, atol=1e-3)
    assert [back.hmm("a", left).states for left in (None, "b")] == [(9, 1, 2), (0, 1, 2)]


def test_an_mfa_zip_is_trusted_over_its_metadata(kaldi_reference, audio, tmp_path):
    def packed(**features):
        with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
            archive.writestr("x/meta.json", json.dumps({"features": features}))
            archive.write(kaldi_reference / "exp/tri2b/final.mdl", "x/final.mdl")
            for old, new in {"final.mdl": "final.alimdl", "final.mat": "lda.mat", "tree": "", "phones.txt": ""}.items():
                archive.write(kaldi_reference / "exp/tri2b" / old, f"x/{new or old}")
        return tmp_path / "x.zip"

    model = read_model(packed(uses_splices=False, high_frequency=8000))
    assert gap(features(model, audio), kaldi_reference / "feats/lda.ark") < 2e-3
    assert model.speaker_adaptive
    with pytest.raises(FormatError, match="pitch"):
        read_model(packed(use_pitch=True))


def test_windows_shorter_than_the_shift_are_centred_as_in_kaldi(kaldi, kaldi_reference, tmp_path):
    (conf := tmp_path / "mfcc.conf").write_text("--dither=0\n--snip-edges=false\n--frame-length=8\n--num-mel-bins=15\n")
    wav = next((kaldi_reference / "wav").glob("*.wav"))
    (tmp_path / "wav.scp").write_text(f"u {wav}\n")
    kaldi("compute-mfcc-feats", f"--config={conf}", f"scp:{tmp_path}/wav.scp", f"ark:{tmp_path}/theirs.ark")
    ours = api.features(api.read_front_end(conf), tmp_path)["u"]
    np.testing.assert_allclose(ours, dict(api.read_table(tmp_path / "theirs.ark"))["u"], atol=5e-3)
