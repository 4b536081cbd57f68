import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from xlingual.formats.audio.recording import write_wav

RUN = Path(__file__).parent.parent.parent / "egs/benchmark/run.py"


@pytest.fixture
def mfcc_row(tmp_path):
    """Runs the benchmark of MFCCs on a second of noise, with only these programs on the PATH."""
    if shutil.which("xlingual") is None:
        pytest.skip("the xlingual command is not on the PATH")
    (tmp_path / "train").mkdir()
    write_wav(tmp_path / "u.wav", np.random.default_rng(0).normal(0, 1000, 16000), 16000)
    for name, text in {"wav.scp": tmp_path / "u.wav", "text": "a", "phone_text": "a", "utt2spk": "s"}.items():
        (tmp_path / "train" / name).write_text(f"u {text}\n")
    (tmp_path / "lexicon.txt").write_text("a a\n")

    def run(*peers):
        (tmp_path / "bin").mkdir()
        for program in ("bash", "mkdir", "xlingual", *peers):
            (tmp_path / "bin" / program).symlink_to(shutil.which(program))
        command = [sys.executable, RUN, tmp_path, tmp_path / "work", "--only", "mfcc", "--repeats", "0"]
        done = subprocess.run(command, env=os.environ | {"PATH": str(tmp_path / "bin")}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[-1].split(" | ")

    return run


def test_a_peer_that_is_not_installed_is_shown_as_absent(mfcc_row):
    row = mfcc_row()
    assert (row[1], row[3], row[4]) == ("HCopy", "absent", "")


def test_a_peer_that_is_installed_is_raced_and_compared(mfcc_row, htk):
    row = mfcc_row("HVite", "HCopy")
    assert row[4].endswith("x") and row[-1].startswith("max difference")
