"""egs/kaldi/run.sh on the demo's speech, through the real Kaldi and the scripts that $KALDI_SCRIPTS names."""

import os
import re
from pathlib import Path

import pytest
from scenes import agreement, write_kaldi_data

from xlingual.tools import api

RECIPE = Path(__file__).parents[2] / "egs/kaldi/run.sh"


@pytest.mark.skipif(not os.environ.get("KALDI_SCRIPTS"), reason="KALDI_SCRIPTS does not name Kaldi's steps/ and utils/")
@pytest.mark.usefixtures("installed")
def test_the_recipe_reaches_a_triphone_system_and_words(kaldi, russian, tmp_path):
    lexicon = russian / "lexicon.txt"
    write_kaldi_data(russian / "train", tmp_path / "data")
    api.train(tmp_path / "data", lexicon, out=api.ModelOutput(tmp_path / "source/exp/tri1", "kaldi"), gaussians=1)
    options = ["--leaves", 100, "--gaussians", 200, "--train-opts", "--num-iters 3", "--test", "data"]
    printed = kaldi(RECIPE, *options, "source/exp/tri1", "data", lexicon, "work", cwd=tmp_path)
    exp = tmp_path / "work/exp"
    assert "context-width 3" in kaldi("tree-info", exp / "sat/tree")
    errors = re.findall(r"(transfer|sat): ([\d.]+)% word errors", printed)
    assert len(errors) == 2 and all(float(percent) < 20 for _, percent in errors)
    assert agreement(exp / "transfer", exp / "transfer_ali") > 0.9
    assert "not equal" not in (exp / "sat/log/convert.1.log").read_text()
