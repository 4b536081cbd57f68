"""A phone that the model lacks is heard as another, and keeps its own label."""

import pytest

from xlingual.errors import XlingualError
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.tools import api
from xlingual.tools.demo import DATA

LEXICON = DATA / "russian/lexicon.txt"


def renamed(rename):
    entries = api.read_lexicon(LEXICON).entries
    return Lexicon({word: (Pronunciation(tuple(map(rename, ways[0].phones))),) for word, ways in entries.items()})


def stressed(phone):
    return phone.upper() + "1" * (phone[0] in "aeiouy")


@pytest.fixture(scope="module")
def models(demo_run, tmp_path_factory):
    """Monophones, a tied list, and a tree."""
    folder, train = tmp_path_factory.mktemp("models"), demo_run[0] / "russian/train"
    sources = [DATA / "sources/spanish"]
    tied = api.transfer(sources, train, LEXICON, out=folder / "list", context=True).model
    api.write_model(folder / "tree", tied, format="kaldi")
    found = {name: api.read_model(folder / name) for name in ("list", "tree")}
    assert found["list"].has_tied_list and found["tree"].tree_asks
    return found | {"plain": api.read_model(folder / "list", context=False)}


@pytest.mark.parametrize("kind", ["plain", "list", "tree"])
def test_case_and_stress_change_only_the_labels(demo_run, models, caplog, kind):
    train = demo_run[0] / "russian/train"
    expected = api.align(models[kind], train, renamed(str))
    aligned = api.align(models[kind], train, renamed(stressed), confidence=True)
    assert "AA1 as aa" in caplog.text
    for key, alignment in expected.items():
        assert aligned[key].phones.labels == [p if p == "sil" else stressed(p) for p in alignment.phones.labels]
        assert aligned[key].phones.ends.tolist() == alignment.phones.ends.tolist()


def test_the_nearest_phone_stands_in_or_else_noise(demo_run, tmp_path, caplog):
    (tmp_path / "u.wav").symlink_to(demo_run[0] / "russian/train/ru_0050.wav")
    phones = ["m", "a", "ɱ", "e", "kʷ", "o", "ʂ", "i", "Q9", "u", "t", "a"]
    (tmp_path / "u.txt").write_text(" ".join(phones), encoding="utf-8")
    aligned = api.align(DATA / "sources/italian", tmp_path, cut=False)
    assert [label for label in aligned["u"].phones.labels if label != "sil"] == phones
    for pair in ("ɱ (1) as m", "kʷ (1) as k", "ʂ (1) as ʃ", "Q9 (1) as spn"):
        assert pair in caplog.text


def test_words_get_no_stand_ins(demo_run):
    with pytest.raises(XlingualError, match="--lexicon"):
        api.align(DATA / "sources/italian", demo_run[0] / "russian/train")


def odd(phone):
    return {"a": "A1", "t": "t'", "n": "q9"}.get(phone, phone)


@pytest.mark.parametrize("kind", ["plain", "list"])
def test_htk_takes_the_model_that_is_then_trained(demo_run, models, tmp_path, htk, kind):
    train = demo_run[0] / "russian/train"
    api.train(train, renamed(odd), model=models[kind], out=tmp_path / "m", iterations=1)
    folder = next((tmp_path / "m").glob("**/hmmdefs")).parent
    (tmp_path / "none.hed").write_text("")
    files = ["-H", folder / "macros", "-H", folder / "hmmdefs"]
    htk("HHEd", *files, "-w", tmp_path / "all", tmp_path / "none.hed", folder / "hmmlist")
    assert {"A1", "t'", "q9"} <= set(api.read_model(tmp_path / "m").phones)


@pytest.mark.parametrize("kind", ["plain", "tree"])
def test_kaldi_takes_it_too(demo_run, models, tmp_path, kaldi, kind):
    out = api.ModelOutput(tmp_path / "m", "kaldi")
    api.adapt(models[kind], demo_run[0] / "russian/train", renamed(odd), out=out)
    folder = next((tmp_path / "m").glob("**/final.mdl")).parent
    symbols = [line.split()[0] for line in (folder / "phones.txt").read_text().splitlines()]
    assert {"A1", "t'", "q9"} <= set(symbols)
    assert f"number of phones {sum(name[0] not in '<#' for name in symbols)}" in kaldi("gmm-info", folder / "final.mdl")
    kaldi("tree-info", folder / "tree")
