import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from xlingual.formats.audio.recording import write_wav
from xlingual.tools import api
from xlingual.tools.demo import DATA

EGS = Path(__file__).parent.parent.parent / "egs"


@pytest.fixture
def run(monkeypatch, capsys):
    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        runpy.run_path(str(EGS / "russian" / name), run_name="__main__")
        return capsys.readouterr().out

    return script


def test_prepare_splits_by_position_and_nests_the_subsets(run, tmp_path):
    (tmp_path / "lab").mkdir()
    for number in range(12):
        write_wav(tmp_path / f"wav/ru_{number:02}.wav", np.zeros(25_000), 1000)
        (tmp_path / f"lab/ru_{number:02}.lab").write_text("#\n0.5 125 pau\n0.6 125 d\n0.8 125 aa\n1 125 pau\n2 125 a\n")
    run("prepare.py", tmp_path / "out", "--voice", tmp_path)
    ids = {
        path.name: {*api.read_alignments(path / "ref.ctm")} for path in (tmp_path / "out").iterdir() if path.is_dir()
    }
    assert (ids["test"], ids["dev"], len(ids["train"])) == ({"ru_00", "ru_10"}, {"ru_05"}, 9)
    assert (len(ids["train_1m"]), ids["train_1m"] < ids["train_2m"] < ids["train"]) == (3, True)
    assert (tmp_path / "out/lexicon.txt").read_text() == "a a\nd_aa d aa\n"
    assert (tmp_path / "out/dev/text").read_text() == "ru_05 d_aa a\n"


def test_run_prints_a_row_for_each_setting_and_for_a_written_map(run, tmp_path):
    shutil.copytree(DATA / "russian", tmp_path / "data")
    for part, kept in (("train", 4), ("dev", 1), ("test", 1)):
        for name in ("wav.scp", "text", "phone_text"):
            path = tmp_path / "data" / part / name
            path.write_text("".join(path.read_text().splitlines(keepends=True)[:kept]))
    phones = api.read_lexicon(DATA / "russian/lexicon.txt").phones
    (tmp_path / "map").write_text("".join(f"{phone} a\n" for phone in phones))
    options = ["--source", DATA / "sources/spanish", "--map", f"spanish={tmp_path / 'map'}", "--train", "train"]
    rows = [line.strip("| ").split(" | ") for line in run("run.py", tmp_path / "data", *options).splitlines()[2:]]
    assert [row[2] for row in rows] == ["written map", "1", "1", "3", "3", "10"]
    assert float(rows[-1][-1]) > float(rows[0][-1]) + 10
