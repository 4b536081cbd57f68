"""`xlingual gpdm`, and `confuse` on posteriors, on speech whose phones are tones."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from tiny_encoder import write_tiny_encoder

from xlingual.alignment import Alignment, Tier
from xlingual.formats.annotations.alignments import read_alignments, write_alignments
from xlingual.formats.kaldi.tables import read_table
from xlingual.formats.native.mapping import read_confusion
from xlingual.formats.plugin import read_arrays, read_scorer, write_plugin
from xlingual.tools.gpdm import gpdm_classify, gpdm_rescore, gpdm_train

TONES = {"a": 400, "ʃ": 3000, "i": 1200, "sil": 0}
PHONES = ["a", "ʃ", "i", "a", "a", "i", "ʃ", "ʃ", "i"] * 2


def record(folder, count, seed):
    folder.mkdir()
    random, lines = np.random.default_rng(seed), []
    for key in (f"{folder.name}{n}" for n in range(count)):
        phones = ["sil", *PHONES, "sil"]
        frames = random.integers(6, 12, len(phones))
        pitch = np.repeat([TONES[phone] for phone in phones], 160 * frames)
        sound = 0.3 * np.sin(np.cumsum(pitch) * 2 * np.pi / 16000) * (pitch > 0) + random.normal(0, 0.02, len(pitch))
        soundfile.write(folder / f"{key}.wav", sound, 16000)
        (folder / f"{key}.txt").write_text(" ".join(PHONES), encoding="utf-8")
        spans = zip(np.cumsum(frames) - frames, frames, phones, strict=True)
        lines += [f"{key} 1 {start / 100:.2f} {length / 100:.2f} {phone}\n" for start, length, phone in spans]
    folder.with_suffix(".ctm").write_text("".join(lines), encoding="utf-8")


@pytest.fixture(scope="module")
def home(tmp_path_factory, cli):
    home = tmp_path_factory.mktemp("gpdm")
    record(home / "train", 8, 0)
    record(home / "test", 6, 1)
    cli("gpdm", "train", "--data", home / "train", "--alignment", home / "train.ctm", "--out", home / "scorer.npz")
    return home


@pytest.fixture
def run(home, cli):
    def run(command, *arguments, alignment=home / "test.ctm", model=home / "scorer.npz", **options):
        inputs = ("--model", model, "--data", home / "test", "--alignment", alignment)
        return cli("gpdm", command, *inputs, *arguments, **options)

    return run


def labels(alignments):
    return {key: list(alignment.phones.labels) for key, alignment in alignments.items()}


def mislabelled(home, path, label="i"):
    """The test alignment with its first phone, an `a`, called something else."""
    changed = {}
    for key, alignment in read_alignments(home / "test.ctm").items():
        changed[key] = replace(alignment, phones=replace(alignment.phones, labels=["sil", label, *PHONES[1:], "sil"]))
    write_alignments(path, changed)
    return path


@pytest.mark.parametrize("name", ["out.ctm", "out.mlf"])
def test_classify_mends_labels_and_keeps_times(home, run, tmp_path, name):
    result = run("classify", "--out", tmp_path / name, alignment=mislabelled(home, tmp_path / "wrong.mlf"))
    found, truth = read_alignments(tmp_path / name), read_alignments(home / "test.ctm")
    assert labels(found) == labels(truth) and "94.44% of 108 segments" in result.output
    tier = found["test0"].phones
    np.testing.assert_allclose(tier.ends, truth["test0"].phones.ends)
    assert (tier.confidences if name == "out.ctm" else np.exp(tier.scores)).min() > 0.8


@pytest.mark.parametrize("label", ["i", "unheard"])
def test_a_wrong_phone_in_an_alignment_gets_a_low_confidence(home, run, tmp_path, label):
    wrong = mislabelled(home, tmp_path / "wrong.ctm", label)
    result = run("classify", "--keep-labels", "--out", tmp_path / "out.ctm", alignment=wrong)
    tier = read_alignments(tmp_path / "out.ctm")["test0"].phones
    assert tier.labels[1] == label and tier.confidences[1] < 0.1 < tier.confidences[2:].min()
    assert ("unheard (6)" in result.output) == (label == "unheard")


def test_rescore_mends_a_recognition_unless_told_to_trust_it(home, run, tmp_path):
    wrong, truth = mislabelled(home, tmp_path / "wrong.ctm"), labels(read_alignments(home / "test.ctm"))
    run("rescore", "--out", tmp_path / "out.ctm", alignment=wrong)
    assert labels(read_alignments(tmp_path / "out.ctm")) == truth
    inputs = home / "scorer.npz", home / "test", wrong
    assert labels(gpdm_rescore(*inputs, trust=1000)) == labels(read_alignments(wrong))
    assert labels(gpdm_rescore(*inputs, lm_text=[PHONES], tune_on=home / "test", tune_hyp=wrong)) == truth


def test_rescore_keeps_a_phone_that_the_scorer_lacks(home, tmp_path):
    wrong = mislabelled(home, tmp_path / "wrong.ctm", "unheard")
    assert labels(gpdm_rescore(home / "scorer.npz", home / "test", wrong, trust=0)) == labels(read_alignments(wrong))


def test_kaldi_reads_the_posteriors(run, kaldi, tmp_path):
    run("classify", "--out", f"ark:{tmp_path}/post.ark")
    kaldi("post-to-weights", f"ark:{tmp_path}/post.ark", f"ark:{tmp_path}/weights.ark")
    np.testing.assert_allclose(dict(read_table(f"ark:{tmp_path}/weights.ark"))["test0"], 1, atol=1e-5)


def test_posteriors_take_the_ids_of_a_symbol_table(run, tmp_path):
    symbols = tmp_path / "phones.txt"
    symbols.write_text("<eps> 0\nSIL 1\na_B 2\na_E 3\ni_B 4\ni_E 5\nʃ_B 6\nʃ_E 7\n#0 8\n", encoding="utf-8")
    run("classify", "--out", f"ark,t:{tmp_path}/post.txt", "--symbols", symbols)
    best = [max(frame, key=lambda pair: pair[1])[0] for frame in dict(read_table(f"ark:{tmp_path}/post.txt"))["test0"]]
    assert list(dict.fromkeys(best)) == [1, 2, 6, 4]
    symbols.write_text("SIL 1\na 2\ni 3\n")
    assert "no ids for the phones ʃ" in run("classify", "--out", "ark:-", "--symbols", symbols, fails=True).output


def test_confuse_counts_a_scorer_and_its_stored_posteriors_alike(home, run, cli, tmp_path):
    table, symbols, common = f"ark:{tmp_path}/post.ark", tmp_path / "phones.txt", ("--ref", home / "test.ctm")
    run("classify", "--out", table, "--symbols-out", symbols)
    cli("confuse", *common, "--scorer", f"x={home}/scorer.npz", "--data", home / "test", "--out", tmp_path / "1.tsv")
    cli("confuse", *common, "--posteriors", f"x={table}", "--symbols", symbols, "--out", tmp_path / "2.tsv")
    cli("confuse", *common, "--hyp", f"x={home}/test.ctm", "--out", tmp_path / "3.tsv")
    live, stored, hard = (read_confusion(tmp_path / f"{n}.tsv").table().sort_index(axis=1) for n in "123")
    np.testing.assert_allclose(live, stored, atol=0.5)
    np.testing.assert_allclose(live, hard, atol=0.05 * hard.to_numpy().max())
    arguments = ("--posteriors", table, "--symbols", symbols, "--frame-shift", 0.003, "--out", tmp_path / "4.tsv")
    assert "--frame-shift" in cli("confuse", *common, *arguments, fails=True).output


@pytest.mark.parametrize("method", ["trajectory", "gpdm", "ldm", "hmm"])
def test_a_scorer_survives_its_file_whole_or_as_a_bare_member(home, tmp_path, method):
    model = gpdm_train(home / "train", home / "train.ctm", method=method, calibrate=False).model
    segments = list(np.random.default_rng(0).normal(size=(3, 5, 39)).astype(np.float32))
    for scorer in (model, model.members[0]):
        write_plugin(tmp_path / "scorer.npz", scorer)
        np.testing.assert_array_equal(read_scorer(tmp_path / "scorer.npz").score(segments), scorer.score(segments))
        assert gpdm_classify(scorer, home / "test", home / "test.ctm").agreement > 80


def test_silence_can_be_a_class_and_dev_calibrates(home):
    dev = {"dev": home / "test", "dev_alignment": home / "test.ctm"}
    model = gpdm_train(home / "train", home / "train.ctm", silence=True, fast=True, **dev).model
    result = gpdm_classify(model, home / "test", home / "test.ctm")
    assert "sil" in model.phones and result.segments == 120 and result.agreement > 95


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("0.sizes", np.array([9, 9, 900]), "natural"), ("version", 2, "newer"), ("1.stay", np.ones((3, 3)), "staying")],
)
def test_a_damaged_model_is_refused(home, run, tmp_path, name, value, message):
    np.savez(tmp_path / "bad.npz", **read_arrays(home / "scorer.npz") | {name: value})
    assert message in run("classify", "--out", tmp_path / "out.ctm", model=tmp_path / "bad.npz", fails=True).output
    assert not (tmp_path / "out.ctm").exists()


def test_mistaken_inputs_are_named(home, run, cli, tmp_path):
    out, words = ("--out", tmp_path / "out.ctm"), tmp_path / "text"
    words.write_text("test0 some words\n")
    assert "share no utterance" in run("classify", *out, alignment=home / "train.ctm", fails=True).output
    assert "no times" in run("classify", *out, alignment=words, fails=True).output
    assert "must give phones" in run("rescore", *out, "--lm-text", words, fails=True).output
    assert "together" in run("rescore", *out, "--tune-on", home / "test", fails=True).output
    assert "is an input" in run("classify", "--out", home / "test.ctm", fails=True).output
    train = ("gpdm", "train", "--data", home / "train", "--alignment", home / "train.ctm", *out)
    assert "inflate" in cli(*train, "--dev", home / "train", fails=True).output
    assert "--method gpdm" in cli(*train, "--kernels", "rbf-rbf", fails=True).output
    assert not (tmp_path / "out.ctm").exists()


@pytest.fixture(scope="module")
def network(home):
    gpdm_train(home / "train", home / "train.ctm", method="network", calibrate=False, out=home / "network.npz")
    return home / "network.npz"


def test_a_network_mends_an_insertion_a_deletion_and_a_boundary(home, network, run, tmp_path):
    truth, wrong = read_alignments(home / "test.ctm"), {}
    for key, alignment in truth.items():
        names, edges = list(alignment.phones.labels), [0, *alignment.phones.ends]
        edges[12] += 0.03
        del names[3], edges[3]  # ʃ swallows i
        names.insert(1, "i")
        edges.insert(2, edges[1] + 0.03)
        wrong[key] = Alignment(Tier(names, np.array(edges[:-1]), np.array(edges[1:])))
    write_alignments(tmp_path / "wrong.ctm", wrong)
    run("rescore", "--trust", 0.5, "--out", tmp_path / "out.ctm", alignment=tmp_path / "wrong.ctm", model=network)
    mended = read_alignments(tmp_path / "out.ctm")
    for key, alignment in mended.items():
        assert alignment.phones.labels[:4] == truth[key].phones.labels[:4]
        np.testing.assert_allclose(alignment.phones.starts[1:], alignment.phones.ends[:-1], atol=1e-6)
        assert abs(alignment.phones.ends - truth[key].phones.ends[11]).min() < 0.025
    kept = gpdm_rescore(network, home / "test", wrong, trust=0.5, keep_times=True)["test0"].phones
    np.testing.assert_array_equal(kept.ends, wrong["test0"].phones.ends)


@pytest.mark.parametrize("names", [["sil"], ["unheard"], ["sil", "a", "unheard", "i"]])
def test_recutting_leaves_pauses_and_unknown_phones_where_they_are(home, network, names):
    edges = np.linspace(0.003, 0.403, len(names) + 1)
    tier = gpdm_rescore(network, home / "test", {"test0": Alignment(Tier(names, edges[:-1], edges[1:]))}, trust=0)
    found = set(zip(*(getattr(tier["test0"].phones, part) for part in ("labels", "starts", "ends")), strict=True))
    assert {row for row in zip(names, edges, edges[1:], strict=False) if row[0] not in ("a", "i")} <= found


@pytest.mark.parametrize(("method", "member"), [(None, "network"), ("hmm", "hmm")])
def test_a_scorer_reads_an_encoder(home, tmp_path, method, member):
    encoder = write_tiny_encoder(tmp_path / "encoder")
    gpdm_train(home / "train", home / "train.ctm", encoder=encoder, method=method, calibrate=False, out=tmp_path / "s")
    assert read_scorer(tmp_path / "s").members[0].plugin == member
    assert gpdm_classify(tmp_path / "s", home / "test", home / "test.ctm").agreement > 90
