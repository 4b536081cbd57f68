"""egs/htk, as it stands, through the real HTK."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent


def assert_both_agree(printed):
    ours, hvite, *_ = map(float, re.findall(r"accuracy ([\d.]+)%", printed))
    assert ours == pytest.approx(hvite, abs=0.5)
    assert ours > 30
    (first, second) = map(float, re.findall(r"per frame (?:= )?(-?\d\S+)", printed))
    assert first == pytest.approx(second, abs=1e-3)


@pytest.mark.usefixtures("installed")
def test_the_recipe(htk, demo_run, tmp_path):
    data = [demo_run[0] / "russian" / name for name in ("dev", "dev", "lexicon.txt", "lm_text")]
    assert_both_agree(htk(ROOT / "egs/htk/run.sh", demo_run[0] / "transfer", *data, tmp_path))
    assert "hvite" in (tmp_path / "confusion.tsv").read_text()
