"""The default transfer, adapt and reduce on the demo's speech, and what the real HTK makes of their output."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from xlingual.frontend import Transform
from xlingual.mixtures import Gaussians
from xlingual.tools import api


@pytest.fixture(scope="module")
def demo(demo_run):
    return demo_run[0]


@pytest.fixture(scope="module")
def speech(demo):
    return "--data", demo / "russian/train", "--lexicon", demo / "russian/lexicon.txt"


def accuracy(demo, model):
    return api.score(
        demo / "russian/test", api.decode(model, demo / "russian/test", lm_text=demo / "russian/lm_text")
    ).accuracy


def with_transform(model):
    """The same densities on features in reverse order, so that HTK is given an input transform."""
    pool = model.mixtures.gaussians
    pool = Gaussians.untied(*(part[:, ::-1] for part in pool.each()))
    stream = replace(model.mixtures, gaussians=pool, variance_floor=model.mixtures.floor()[::-1])
    return replace(
        model.with_mixtures(stream), front_end=model.front_end.then(Transform(np.eye(model.dimension)[::-1]))
    )


@pytest.mark.parametrize("part", ["monophones", "triphones", "transformed"])
def test_htk_takes_the_default_output(htk, cli, demo, tmp_path, part):
    folder = demo / "transfer" / ("triphones" if part == "triphones" else "")
    model = api.read_model(folder, context=False)
    if part == "transformed":
        api.write_model(folder := tmp_path / "model", with_transform(model))
    script, labels = tmp_path / "two.scp", tmp_path / "phones.mlf"
    corpus = api.read_corpus(demo / "russian/train", demo / "russian/lexicon.txt")
    corpus = corpus.subset(corpus.utterances[:2])
    script.write_text("".join(f"{utterance.signal.path}\n" for utterance in corpus.utterances))
    api.write_alignments(labels, {key: replace(a, words=None) for key, a in api.align(model, corpus).items()})
    ours = api.align(model, api.read_corpus(script, labels=[labels]))
    files = ["-C", folder / "config", "-H", folder / "macros", "-H", folder / "hmmdefs", "-S", script]

    htk("HVite", "-a", "-m", *files, "-I", labels, "-i", tmp_path / "hvite.mlf", folder / "dict", folder / "hmmlist")
    for key, theirs in api.read_alignments(tmp_path / "hvite.mlf").items():
        assert theirs.phones.scores.sum() == pytest.approx(ours[key].phones.scores.sum(), rel=1e-4)

    trained = api.train(api.read_corpus(script, labels=[labels]), model=model, iterations=1)
    if part == "triphones":
        htk("HLEd", "-l", "*", "-i", tmp_path / "triphones.mlf", folder / "triphones.led", labels)
        labels = tmp_path / "triphones.mlf"
    printed = htk("HERest", "-T", 1, *files, "-I", labels, "-t", 400, "-M", tmp_path, folder / "hmmlist")
    assert float(re.search(r"average log prob per frame = (\S+)", printed)[1]) == pytest.approx(
        trained.log_likelihoods[0], abs=0.01
    )


def test_reduce_halves_both_models_of_a_folder(cli, demo, tmp_path):
    cli("reduce", "--model", demo / "transfer", "--out", tmp_path / "half")
    for context in (False, True):
        whole, half = (api.read_model(path, context=context) for path in (demo / "transfer", tmp_path / "half"))
        assert (half.gaussian_count, half.has_context) == (round(whole.gaussian_count / 2), context)
    assert accuracy(demo, half) > accuracy(demo, whole) - 2


def test_a_map_alone_gives_a_model_that_adapt_improves(cli, demo, speech, tmp_path):
    (tmp_path / "map.tsv").write_text("".join(f"{p} {nearest(p)}\n" for p in api.read_lexicon(speech[3]).phones))
    cli(
        "transfer",
        "--source",
        demo / "sources/italian",
        "--mapping",
        tmp_path / "map.tsv",
        "--out",
        tmp_path / "mapped",
    )
    cli("adapt", "--model", tmp_path / "mapped", *speech, "--out", tmp_path / "adapted")
    before, after = (json.loads(cli("info", tmp_path / name, "--json").stdout) for name in ("mapped", "adapted"))
    assert before == after
    assert accuracy(demo, tmp_path / "adapted") > accuracy(demo, tmp_path / "mapped") + 10


def nearest(phone):
    return {"c": "s", "g": "ɡ", "h": "f", "y": "i"}.get(phone[0], phone[0])


def test_an_ipa_lexicon_alone_gives_a_model(cli, demo, tmp_path):
    (tmp_path / "lexicon.txt").write_text("шум ʂ u m\nтам t a m\n")
    cli(
        "transfer",
        "--source",
        demo / "sources/french",
        "--lexicon",
        tmp_path / "lexicon.txt",
        "--out",
        tmp_path / "model",
    )
    best = {
        str(unit): links[0].source.phone
        for unit, links in api.read_mapping(tmp_path / "model/mapping.tsv").by_target().items()
    }
    assert (best["m"], best["t"], best["ʂ"]) == ("m", "t", "ʃ")


@pytest.mark.parametrize("method", ["default", "paper"])
def test_sources_of_any_front_end_give_the_one_asked_for(
    cli, demo, speech, source_models, kaldi_reference, tmp_path, method
):
    (tmp_path / "config").write_text("TARGETKIND = MFCC_E_D_A_Z\nTARGETRATE = 100000\nSOURCERATE = 1250\n")
    sources = source_models / "spa-mixtures", source_models / "eng-broad-plp", kaldi_reference / "exp/tri2b"
    given = [part for source in sources for part in ("--source", source)]
    result = cli(
        "transfer",
        *given,
        *speech,
        "-C",
        tmp_path / "config",
        "--method",
        method,
        "--no-context",
        "--out",
        tmp_path / "model",
    )
    assert re.search(r"spa-mixtures does not state its sample rate.*11025 Hz", result.stderr)
    model = api.read_model(tmp_path / "model")
    assert model.front_end.cepstra == api.read_front_end(tmp_path / "config").cepstra
    assert accuracy(demo, model) > {"default": 50, "paper": 20}[method]


def test_options_of_the_other_method_are_refused(cli, demo, speech, tmp_path):
    result = cli(
        "transfer", "--source", demo / "sources/french", *speech, "--n-best", 2, "--out", tmp_path / "m", fails=True
    )
    assert "--method paper" in result.stderr
    assert not (tmp_path / "m").exists()
