"""docs/fieldwork.md as it is written, with this test in the place of the person at ELAN."""

import re
import runpy
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from field_files import annotations, assert_sound_eaf, open_eaf

from xlingual.errors import XlingualError
from xlingual.tools import api
from xlingual.tools.common.builtin import default_encoder
from xlingual.tools.common.encoders import as_encoder
from xlingual.tools.demo import DATA

ROOT = Path(__file__).parent.parent.parent


def save(eaf, path):
    path.unlink()
    eaf.to_file(str(path))


def correct(folder):
    """Type the draft's text, and shorten one phone of the alignments. Returns that phone's times."""
    recipe = runpy.run_path(str(ROOT / "egs/field/prepare.py"))
    rows = recipe["record"](folder / "again.m4a", api.read_corpus(DATA / "russian/dev").utterances[:2])
    draft = open_eaf(folder / "draft/story.eaf")
    for tier in {"confidence", "phones", "utterances"} & draft.tiers.keys():
        draft.remove_all_annotations_from_tier(tier)
    for start, end, text in rows:
        draft.add_annotation("utterances", round(1000 * start), round(1000 * end), text)
    save(draft, folder / "draft/story.eaf")

    aligned = open_eaf(folder / "round1/morning.eaf")
    first, last, _, _ = list(aligned.tiers["phones"][0].values())[3]
    aligned.timeslots[last] -= 7
    save(aligned, folder / "round1/morning.eaf")
    return aligned.timeslots[first] / 1000, aligned.timeslots[last] / 1000


@pytest.mark.usefixtures("installed")
def test_the_tutorial(tmp_path):
    pytest.importorskip("av")
    try:
        as_encoder(default_encoder().name)
    except XlingualError as error:
        pytest.skip(f"the encoder cannot be fetched: {error}")
    (tmp_path / "egs").symlink_to(ROOT / "egs")
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/fieldwork.md").read_text(), re.DOTALL):
        if block.startswith("cp draft"):
            by_hand = correct(tmp_path)
        subprocess.run(["bash", "-euc", block], cwd=tmp_path, check=True)

    for name in ("morning.eaf", "evening.eaf"):
        assert (
            annotations(tmp_path / "field/recordings" / name).items() < annotations(tmp_path / "round2" / name).items()
        )
        assert_sound_eaf(tmp_path / "round2" / name)
    table = pd.read_csv(tmp_path / "phones.csv")
    assert set(table.file) == {"morning", "evening", "story"}
    assert by_hand in zip(table.start, table.end, strict=True)
    medians = table.groupby("phone").duration.median()
    assert 0.03 < medians["ə"] < medians["á"] < 0.2  # stressed vowels are the longer
    assert re.search(r"<b>[5-9]\d%</b>recognition accuracy", (tmp_path / "russian/report.html").read_text())
