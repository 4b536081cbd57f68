"""Version 1 of each of our formats still opens. The files in data/released are as commit 212b054 wrote them."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from xlingual.confusion import Unit
from xlingual.formats.native.front_end import read_front_end
from xlingual.formats.native.mapping import read_confusion, read_mapping
from xlingual.formats.native.statistics import read_statistics
from xlingual.formats.plugin import read_extractor, read_scorer
from xlingual.tools import api

RELEASED = Path(__file__).parent.parent / "data" / "released"
FRAMES = np.sin(np.arange(16, dtype=np.float32)).reshape(8, 2)
RESULTS = json.loads((RELEASED / "results.json").read_text())  # what that commit's plug-ins made of FRAMES


def test_a_mapping():
    links = read_mapping(RELEASED / "mapping.tsv").links
    assert len(links) == 9
    assert links[0].target == Unit("=a", 1) and links[0].note.startswith("unseen")
    assert links[3][:4] == (Unit("ʃ", 1), Unit("s", 1, "spanish"), 0.75, 30)


def test_a_confusion_matrix():
    confusion = read_confusion(RELEASED / "confusion.tsv")
    assert confusion.targets == (Unit("=a", 2), Unit("ʃ", 1))
    assert confusion.sources == (Unit("a", 3, "spanish"), Unit("s", 1, "spanish"))
    assert confusion.counts.tolist() == [[2.5, 0], [10, 30]]


def test_a_front_end():
    front_end = read_front_end(RELEASED / "frontend.json")
    assert (front_end.cepstra.sample_rate, front_end.cepstra.channels, front_end.dimension) == (16000, 26, 6)
    assert [type(stage).__name__ for stage in front_end.stages] == ["Normalise", "Transform", "Splice"]


@pytest.mark.parametrize("name", ["trajectory", "gpdm", "ldm", "hmm", "calibrated"])
def test_a_scorer(name):
    scorer = read_scorer(RELEASED / f"{name}.npz")
    assert (scorer.plugin, list(scorer.phones)) == (name, ["a", "i"])
    np.testing.assert_allclose(scorer.score([FRAMES]), RESULTS[name], rtol=1e-3)


def test_an_extractor():
    extracted = read_extractor(RELEASED / "mpcca.npz").extract(FRAMES)
    np.testing.assert_allclose(extracted[:1], RESULTS["mpcca"], atol=1e-3)


def test_statistics():
    gathered = read_statistics(RELEASED / "statistics.npz")
    found = gathered.statistics
    assert (found.utterances, found.frames, gathered.shards[0][1:]) == (4, 394, (1, 2))
    totals = [found.log_likelihood, found.transitions.sum(), found.streams[0].table.sum()]
    assert totals == pytest.approx([-1159.484057, 442.789122, 17439.915882])


def test_a_folders_manifest(tmp_path):
    folder = shutil.copytree(RELEASED / "labels", tmp_path / "labels")
    for path in folder.iterdir():
        os.utime(path, (1e9, 1e9))  # git keeps no times
    (folder / "u2.lab").write_text("corrected\n")
    (tmp_path / "new.ctm").write_text("u1 1 0 1 o\nu2 1 0 1 o\n")
    api.convert(tmp_path / "new.ctm", folder, format="lab")
    assert [(folder / name).read_text().split()[-1] for name in ("u1.lab", "u2.lab")] == ["o", "corrected"]
