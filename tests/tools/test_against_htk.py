"""The commands against what HTK's own programs gave for the same inputs."""

import json
import re
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from htk_files import DATA, assert_same_segments, frames_of, rows_of, stored, write_script

from xlingual.corpus.speech import Speech
from xlingual.formats.htk.config import write_config
from xlingual.formats.htk.kind import Kind, front_end_for
from xlingual.formats.htk.mmf.reader import read_transform
from xlingual.formats.htk.mmf.writer import write_transform
from xlingual.formats.htk.parameters import read_parameters
from xlingual.frontend import Transform
from xlingual.graph.network import END, START, Network
from xlingual.recognition import Decoder, Weighting
from xlingual.tools import api
from xlingual.training.estimation import Priors, estimate
from xlingual.training.statistics import accumulate

pytest_plugins = ["htk_files"]

MONO = DATA / "models/mono/binary.mmf"
STATIC = ("fullcov", "inputxform", "semitied", "nulle")
SHAPES = ("mono", "tri", "shared", "streams", "streams4", "tmix", "defunct", "names", *STATIC)
# HERest ignores stream weights, and miscounts a shared state unless there are 1 or 3 streams. These are its
# likelihoods for the models as HTK itself wrote them.
HEREST_ASTRAY = {"streams": -75.38149, "streams4": -76.35379}
CODINGS = (
    "defaults", "fbank", "mfcc_0", "mfcc_0_d_a", "mfcc_0_d_a_k", "mfcc_0_d_z", "mfcc_e_band", "mfcc_e_d_a_z",
    "plp_0_d_a_z", "plp_e_d_a_z_8k",
)  # fmt: skip


def assert_features_are_hcopys(cli, files, tmp_path, coding, utterance):
    expected = files / f"feat/{coding}/{utterance}.htk"
    audio = files / f"wav/{utterance}{'.8k' * coding.endswith('8k')}.wav"
    (tmp_path / "scp").write_text(str(audio))
    cli("features", "-C", DATA / f"feat/cfg/{coding}.cfg", "-S", tmp_path / "scp", "--out", tmp_path / coding)
    made = tmp_path / coding / f"{audio.stem}.htk"
    np.testing.assert_allclose(frames_of(made), frames_of(expected), atol=2e-4, rtol=0)
    assert read_parameters(made)[1:] == read_parameters(expected)[1:]


@pytest.mark.parametrize(
    ("coding", "utterance"), [*product(CODINGS, ["u1"]), *product(["mfcc_0", "mfcc_0_d_a"], ["u2", "u3"])]
)
def test_features_are_those_of_hcopy(cli, tmp_path, coding, utterance):
    assert_features_are_hcopys(cli, DATA, tmp_path, coding, utterance)


@pytest.mark.parametrize("utterance", ["u2", "u3"])
def test_every_coding_of_further_clips_is_that_of_hcopy(cli, htk_reference, tmp_path, utterance):
    for coding in CODINGS:
        assert_features_are_hcopys(cli, htk_reference, tmp_path, coding, utterance)


def test_a_rate_that_is_no_whole_number_of_ticks(tmp_path):
    (tmp_path / "scp").write_text(f"{DATA}/wav/u1.22k.wav")
    made = api.features(api.read_front_end(DATA / "feat/cfg/mfcc_0.cfg"), tmp_path / "scp")["u1.22k"]
    np.testing.assert_allclose(made, frames_of(DATA / "feat/mfcc_0/u1.22k.htk"), atol=2e-4, rtol=0)


@pytest.mark.parametrize(
    ("kept", "wanted", "seen"),
    [("mfcc_0", "MFCC_0_D_N_Z", "mfcc_0_d_n_z"), ("mfcc_0_d_a", "MFCC_0_D_A_Z", "mfcc_0_d_a_z")],
)
def test_qualifiers_are_derived_on_loading(reference, tmp_path, kept, wanted, seen):
    (tmp_path / "config").write_text(f"TARGETKIND = {wanted}\nTARGETRATE = 100000")
    made = api.features(api.read_front_end(tmp_path / "config"), stored(kept))["u1"]
    np.testing.assert_allclose(made, np.loadtxt(reference(f"feat/seen/u1.{seen}.txt")), atol=1e-4, rtol=0)


@pytest.fixture
def inputs(reference, tmp_path):
    """The script and the transcripts that suit a shape of model."""

    def arguments(shape):
        labels = DATA / "models/names/three.mlf" if shape == "names" else DATA / "lab/phones.mlf"
        labels = reference("models/tri/three.mlf") if shape == "tri" else labels
        return ["-S", write_script(tmp_path / "scp", "mfcc_0" if shape in STATIC else "mfcc_0_d_a"), "-I", labels]

    return arguments


def named(reference, shape, form):
    listed = ["--hmm-list", reference("models/tri/tied.list")] if shape == "tri" else []
    return ["-H", reference(f"models/{shape}/{form}.mmf"), *listed]


def rewritten(reference, shape, folder, binary):
    hmm_list = reference("models/tri/tied.list") if shape == "tri" else None
    api.write_model(folder, api.read_model(reference(f"models/{shape}/binary.mmf"), hmm_list=hmm_list), binary=binary)
    return folder


@pytest.mark.parametrize("form", ["text", "binary"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_aligns_as_in_hvite(cli, reference, inputs, tmp_path, shape, form):
    cli("align", *named(reference, shape, form), *inputs(shape), "--out", tmp_path / "out.mlf")
    assert_same_segments(tmp_path / "out.mlf", reference(f"models/{shape}/align.mlf"))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_aligns_alike_after_a_round_trip(cli, reference, inputs, tmp_path, shape, binary):
    folder = rewritten(reference, shape, tmp_path / "model", binary)
    cli("align", "--model", folder, *inputs(shape), "--out", tmp_path / "out.mlf")
    assert_same_segments(tmp_path / "out.mlf", reference(f"models/{shape}/align.mlf"), 5e-3)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_htk_takes_each_shape_as_we_write_it(cli, htk, reference, inputs, tmp_path, shape, binary):
    folder, data = rewritten(reference, shape, tmp_path / "model", binary), inputs(shape)
    model = ["-C", folder / "config", "-H", folder / "macros", "-H", folder / "hmmdefs"]
    words, listed = folder / "dict", folder / "hmmlist"
    if shape == "tri":
        words, model = reference("models/tri/dict"), [*model, "-C", reference("models/tri/noexpand.cfg")]
    htk("HVite", "-a", "-m", "-c", 1000, "-l", "*", *model, *data, "-i", tmp_path / "out.mlf", words, listed)
    assert_same_segments(tmp_path / "out.mlf", reference(f"models/{shape}/align.mlf"), 5e-3)

    printed = htk("HERest", "-T", 1, "-c", 1000, "-w", 2, *model, *data, "-M", tmp_path, listed)
    ours = cli("train", "--model", folder, *data, "--iterations", 1, "--out", tmp_path / "ours").output
    theirs = float(re.search(r"average log prob per frame = (\S+)", printed)[1])
    assert theirs == pytest.approx(HEREST_ASTRAY.get(shape, float(ours.split()[-1])), abs=1e-3)

    if shape != "tmix":  # HHEd loses the codebook of any tied-mixture set
        (tmp_path / "empty.hed").touch()
        htk("HHEd", *model, "-w", tmp_path / "saved.mmf", tmp_path / "empty.hed", listed)
        cli("align", "-H", tmp_path / "saved.mmf", "--hmm-list", listed, *data, "--out", tmp_path / "again.mlf")
        assert_same_segments(tmp_path / "again.mlf", reference(f"models/{shape}/align.mlf"), 5e-3)


def assert_aligns_as_in_hvite(cli, htk, tmp_path, model, data):
    files = ["-C", model / "config", "-H", model / "macros", "-H", model / "hmmdefs"]
    htk("HVite", "-a", "-m", *files, *data, "-i", tmp_path / "theirs.mlf", model / "dict", model / "hmmlist")
    cli("align", "--model", model, *data, "--out", tmp_path / "ours.mlf")
    assert_same_segments(tmp_path / "ours.mlf", tmp_path / "theirs.mlf", 5e-3)


@pytest.mark.parametrize(("shape", "streams"), [("nulle", 2), ("nulle", 3), ("mono", 3)])
def test_htks_standard_splits_into_streams(cli, htk, inputs, tmp_path, shape, streams):
    (tmp_path / "split.hed").write_text(f"SS {streams}\n")
    htk(
        "HHEd",
        "-H",
        DATA / f"models/{shape}/binary.mmf",
        "-w",
        tmp_path / "split.mmf",
        tmp_path / "split.hed",
        DATA / "models/phones.list",
    )
    cli("convert", tmp_path / "split.mmf", tmp_path / "model")
    assert_aligns_as_in_hvite(cli, htk, tmp_path, tmp_path / "model", inputs(shape))


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("kind", ["MFCC_0_D_A", "MFCC_0_D_A_Z"])
def test_an_input_transform_before_or_after_the_qualifiers(cli, htk, inputs, tmp_path, kind, before):
    size = 13 if before else 39
    transform = Transform(np.eye(size) + np.random.default_rng(0).normal(0, 0.01, (size, size)))
    front_end = front_end_for(Kind.parse(kind), 39, transform=transform, before_qualifiers=before)
    api.write_model(tmp_path / "model", replace(api.read_model(MONO), front_end=front_end), binary=before)
    assert_aligns_as_in_hvite(cli, htk, tmp_path, tmp_path / "model", inputs("fullcov"))


@pytest.mark.parametrize("coding", [name for name in CODINGS if "8k" not in name])
def test_hcopy_makes_the_same_features_under_the_config_that_we_write(htk, tmp_path, coding):
    write_config(tmp_path / "config", api.read_front_end(DATA / f"feat/cfg/{coding}.cfg"))
    htk("HCopy", "-C", tmp_path / "config", DATA / "wav/u1.wav", tmp_path / "u1.htk")
    np.testing.assert_array_equal(frames_of(tmp_path / "u1.htk"), frames_of(DATA / f"feat/{coding}/u1.htk"))


def align_words(cli, tmp_path, *options):
    words = ["-I", DATA / "lab/words.mlf", "--lexicon", DATA / "lab/words.dict"]
    cli("align", "-H", MONO, "-S", write_script(tmp_path / "scp"), *words, *options, "--out", tmp_path / "out.mlf")
    return tmp_path / "out.mlf"


def test_words_take_the_pronunciations_that_hvite_chose(cli, tmp_path):
    found, expected = align_words(cli, tmp_path), DATA / "decode/align_words.mlf"
    assert_same_segments(found, expected)
    for ours, theirs in zip(rows_of(found).values(), rows_of(expected).values(), strict=True):
        words = [[row[4] for row in rows if row[4:] and row[4] != "SIL"] for rows in (ours, theirs)]
        assert [word.strip('"') for word in words[0]] == words[1]


def test_states_are_those_of_hvite(cli, tmp_path):
    found, expected = align_words(cli, tmp_path, "--level", "state"), DATA / "decode/align_words_states.mlf"
    ours, theirs = ([row[:3] for rows in rows_of(mlf).values() for row in rows] for mlf in (found, expected))
    assert ours == [row for row in theirs if row[0] != row[1]]


@pytest.mark.parametrize(("name", "penalty"), [("loop", 0), ("loop_p10", -10)])
def test_a_phone_loop_hears_what_hvite_heard(cli, tmp_path, name, penalty):
    found, expected = tmp_path / "out.mlf", DATA / f"decode/{name}.mlf"
    cli("decode", "-H", MONO, "-S", write_script(tmp_path / "scp"), "-p", penalty, "--out", found)
    # HVite's scores include the loop's own, which HBuild rounds to two decimals.
    assert_same_segments(found, expected, extra=penalty - 3.74)
    ours, theirs = ([row[2] for rows in rows_of(mlf).values() for row in rows] for mlf in (found, expected))
    assert ours == theirs


def network_of(lattice):
    text, network = lattice.read_text(), Network()
    nodes = [network.add(None if word[0] == "!" else word) for word in re.findall(r"I=\d+\s+W=(\S+)", text)]
    arcs = [(int(s), int(e), float(weight)) for s, e, weight in re.findall(r"S=(\d+)\s+E=(\d+)\s+l=(\S+)", text)]
    for first, second, weight in arcs:
        network.join(nodes[first], nodes[second], weight)
    (start,), (end,) = ({*range(len(nodes))} - {arc[side] for arc in arcs} for side in (1, 0))
    network.join(START, nodes[start])
    network.join(nodes[end], END)
    return network


@pytest.mark.parametrize(("name", "weight", "penalty"), [("bigram", 1, 0), ("bigram_s5_p2", 5, -2)])
def test_a_bigram_gives_the_paths_and_scores_of_hvite(reference, name, weight, penalty):
    model = api.read_model(MONO)
    decoder = Decoder(model, network_of(reference("decode/bigram.slf")))
    acoustic = re.findall(r"Ac=(\S+)", reference(f"decode/{name}.log").read_text())
    for (key, rows), total in zip(rows_of(reference(f"decode/{name}.mlf")).items(), acoustic, strict=True):
        frames = frames_of(DATA / f"feat/mfcc_0_d_a/{key}.htk").astype(np.float32)
        heard = decoder(frames, Weighting(weight, penalty)).phones
        assert list(heard.labels) == [row[2] for row in rows]
        assert heard.scores.sum() == pytest.approx(float(total), abs=0.06)


@pytest.mark.parametrize("bigram", [False, True])
def test_hvite_hears_the_same_in_our_network(cli, htk, tmp_path, bigram):
    model, script, network = tmp_path / "model", write_script(tmp_path / "scp"), tmp_path / "network.slf"
    cli("convert", DATA / "models/names/binary.mmf", model)
    api.write_alignments(tmp_path / "text.txt", api.read_alignments(DATA / "models/names/three.mlf"))
    options = ["-S", script, "-s", 4, "-p", -1]
    text = ["--lm-text", tmp_path / "text.txt"] * bigram
    cli("decode", "--model", model, *options, *text, "--network-out", network, "--out", tmp_path / "ours.mlf")
    files = ["-C", model / "config", "-H", model / "macros", "-H", model / "hmmdefs", "-w", network]
    htk("HVite", *files, *options, "-i", tmp_path / "theirs.mlf", model / "dict", model / "hmmlist")
    assert_same_segments(tmp_path / "ours.mlf", tmp_path / "theirs.mlf", tolerance=None)
    assert api.score(tmp_path / "ours.mlf", tmp_path / "theirs.mlf").accuracy == 100


def assert_same_estimates(ours, theirs, counts, means, variances, weights):
    """For each Gaussian with a frame or more. HERest drops the lightest, so each is paired with its nearest."""
    (our_means, our_variances), (their_means, their_variances) = (m.mixtures.gaussians.each() for m in (ours, theirs))
    seen = np.flatnonzero(counts > 1)
    assert len(seen) > 90
    for component, gaussian in zip(seen, ours.mixtures.members[seen], strict=True):
        nearest = np.abs(their_means - our_means[gaussian]).sum(axis=1).argmin()
        np.testing.assert_allclose(our_means[gaussian], their_means[nearest], atol=means, rtol=0)
        np.testing.assert_allclose(our_variances[gaussian], their_variances[nearest], rtol=variances)
        their_weight = theirs.mixtures.weights[theirs.mixtures.members == nearest][0]
        assert ours.mixtures.weights[component] == pytest.approx(their_weight, abs=weights)


@pytest.fixture(scope="module")
def one_pass():
    """The model, its speech, and the statistics of one pass."""
    model, corpus = api.read_model(MONO), stored(labels=DATA / "lab/phones_sp.mlf")
    return model, corpus, accumulate(model, Speech(corpus, model.front_end))


# Under its defaults, HERest prunes more posteriors than we do.
@pytest.mark.parametrize(("name", "least", "slack"), [("ml", 1, 1), ("ml_defaults", 3, 3)])
def test_one_pass_is_that_of_herest(reference, one_pass, name, least, slack):
    (model, corpus, statistics), theirs = one_pass, api.read_model(reference(f"herest/{name}/text.mmf"))
    trained = api.train(corpus, model=model, iterations=1, min_examples=least, maximum_likelihood=True)
    assert (trained.frames, trained.log_likelihoods[0]) == (456, pytest.approx(-74.82070, abs=1e-4))
    assert_same_estimates(trained.model, theirs, statistics.streams[0].counts, slack * 1e-3, slack * 1e-2, 1e-4)
    for phone, hmm in trained.model.hmms.items():
        matrix = theirs.transitions[theirs.hmms[phone].transitions]
        np.testing.assert_allclose(trained.model.transitions[hmm.transitions], matrix, atol=5e-4)


def test_occupancies_are_those_of_herest(reference, one_pass):
    model, _, statistics = one_pass
    occupancies = np.bincount(model.mixtures.owners, statistics.streams[0].counts)
    for _, name, _, *expected in map(str.split, reference("herest/ml/stats").read_text().splitlines()):
        states = list(model.hmms[name.strip('"')].states)
        np.testing.assert_allclose(occupancies[states], np.array(expected, float), atol=5e-3)


def test_map_is_that_of_herest(reference, one_pass):
    model, _, statistics = one_pass
    ours = estimate(model, statistics, Priors(mean=10, variance=10, weight=39 * 10), min_examples=1)
    theirs = api.read_model(reference("herest/map/text.mmf"))
    assert_same_estimates(ours, theirs, statistics.streams[0].counts, 5e-4, 1e-4, 3e-3)


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("kind", ["mllr", "cmllr", "mllr_tree"])
def test_transforms_align_as_in_hvite(cli, inputs, tmp_path, kind, copied):
    transform = DATA / f"adapt/u.{kind}"
    if copied:
        write_transform(tmp_path / "copy", read_transform(transform))
    chosen = ["--transform", tmp_path / "copy" if copied else transform]
    cli("align", "-H", MONO, *chosen, *inputs("mono"), "--out", tmp_path / "out.mlf")
    assert_same_segments(tmp_path / "out.mlf", DATA / f"adapt/align_{kind}.mlf", 5e-3)


@pytest.mark.parametrize("kind", ["mllr", "cmllr", "mllr_tree"])
def test_hvite_takes_our_transforms(htk, inputs, tmp_path, kind):
    write_transform(tmp_path / f"u.{kind}", read_transform(DATA / f"adapt/u.{kind}"))
    adaptation = ["-k", "-J", tmp_path, kind, "-h", "*/%?.htk"]
    words = [DATA / "lab/phones.dict", DATA / "models/phones.list"]
    htk("HVite", "-a", "-m", "-H", MONO, *adaptation, *inputs("mono"), "-i", tmp_path / "out.mlf", *words)
    assert_same_segments(tmp_path / "out.mlf", DATA / f"adapt/align_{kind}.mlf", 5e-3)


def test_counts_are_those_of_hresults(cli, reference):
    summary = reference("results/aligned_nosil.txt").read_text().split("WORD:")[-1]
    expected = {letter: int(count) for letter, count in re.findall(r"\b([DSIN])=(\d+)", summary)}
    files = ["--ref", DATA / "results/ref.mlf", "--hyp", DATA / "results/hyp.mlf"]
    found = json.loads(cli("score", *files, "--htk-costs", "--json").stdout)
    assert [found[name] for name in ("deletions", "substitutions", "insertions", "labels")] == [*expected.values()]


def test_ties_are_counted_as_in_hresults():
    ref, hyp = (api.read_alignments(DATA / f"results/ties_{side}.mlf") for side in ("ref", "hyp"))
    rows = re.findall(r"(t\d).rec:.*D= *(\d), S= *(\d), I= *(\d)", (DATA / "results/ties.txt").read_text())
    assert len(rows) == 8
    for key, *counts in (row for row in rows if row[0] != "t6"):  # t6 counts silence
        errors = api.score({key: ref[key]}, {key: hyp[key]}, htk_costs=True)
        assert [errors.deletions, errors.substitutions, errors.insertions] == list(map(int, counts))


def test_hvites_states_feed_confuse(cli, tmp_path):
    shutil.copy(DATA / "decode/align_states.mlf", tmp_path / "czech.mlf")
    cli("confuse", "--ref", tmp_path / "czech.mlf", "--hyp", tmp_path / "czech.mlf", "--out", tmp_path / "c.tsv")
    confusion = api.read_confusion(tmp_path / "c.tsv")
    cells = [(confusion.targets[t], confusion.sources[s]) for t, s in np.argwhere(confusion.counts)]
    assert all(target[:2] == source[:2] and source.source == "czech" for target, source in cells)
    assert confusion.counts.sum() == 456
