"""`map`, `assemble` and `score`, on examples small enough to work out on paper."""

import json

import numpy as np
import pytest
from htk_files import DATA

from xlingual.tools import api

SOURCE = DATA / "models/mono/binary.mmf"
HEADER = "target,state,source,source_phone,source_state,frames\n"


def test_map_adds_up_its_matrices_and_keeps_the_best(cli, tmp_path):
    (tmp_path / "one.csv").write_text(HEADER + "x,0,cs,a,0,30\nx,0,cs,e,0,20\nx,0,cs,i,0,5\n")
    (tmp_path / "two.csv").write_text(HEADER + "x,0,cs,e,0,50\n")
    (tmp_path / "lexicon").write_text("word x unseen\n")
    matrices = ["--confusion", tmp_path / "one.csv", "--confusion", tmp_path / "two.csv"]
    options = ["--n-best", 2, "--normalise", "none", "--lexicon", tmp_path / "lexicon"]
    assert "unseen" in cli("map", *matrices, *options, "--out", tmp_path / "map.tsv").stderr
    links = [link for link in api.read_mapping(tmp_path / "map.tsv").links if link.target.phone == "x"]
    assert [(link.source.phone, link.weight, link.frames) for link in links] == [("e", 0.7, 70), ("a", 0.3, 30)]


def test_assemble_weights_the_source_states_as_the_user_wrote(cli, tmp_path):
    (tmp_path / "map.csv").write_text("target,source_phone,weight\nx,a,3\nx,e,1\n")
    cli("assemble", "--mapping", tmp_path / "map.csv", "--source", SOURCE, "--out", tmp_path / "out")
    source, made = api.read_model(SOURCE), api.read_model(tmp_path / "out")

    def means(model, phone):
        return model.mixtures.moments()[0][list(model.hmms[phone].states)]

    np.testing.assert_allclose(means(made, "x"), 0.75 * means(source, "a") + 0.25 * means(source, "e"), atol=1e-4)
    assert sorted(made.phones) == ["sil", "sp", "x"]


@pytest.fixture
def score(cli, tmp_path):
    def run(ref, hyp, *options, fails=False):
        (tmp_path / "ref").write_text(ref, encoding="utf-8")
        (tmp_path / "hyp").write_text(hyp, encoding="utf-8")
        return cli("score", "--ref", tmp_path / "ref", "--hyp", tmp_path / "hyp", "--json", *options, fails=fails)

    return run


def test_score_leaves_out_silence_and_counts_a_missing_hypothesis(score):
    result = score("u sil a \u0159 c d\nv e\n", "u a r\u030c sp x d d\nw a\n")
    counts = json.loads(result.stdout)
    assert [counts[name] for name in ("labels", "substitutions", "deletions", "insertions")] == [5, 1, 1, 1]
    assert (counts["accuracy"], "no hypothesis" in result.stderr, "no reference" in result.stderr) == (40, True, True)


def test_score_pronounces_a_reference_of_words(score):
    result = score("u Tady, co?\n", "u t a d i ts o\n", "--lexicon", DATA / "lab/words.dict")
    assert json.loads(result.stdout)["accuracy"] == 100


def test_score_warns_of_words_that_it_cannot_compare(score):
    assert "give --lexicon" in score("u tady co\n", "u t a d i ts o\n").stderr
    assert (
        "lacks are left out of the reference: kdo"
        in score("u co kdo\n", "u ts o\n", "--lexicon", DATA / "lab/words.dict").stderr
    )


def test_score_shows_both_sides_when_no_id_is_shared(score):
    assert "the reference has u; the hypothesis has v" in score("u a\n", "v a\n", fails=True).output
