"""The table recipe and the reader behind it, on a small folder laid out as TIMIT is."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from xlingual.errors import FormatError
from xlingual.formats.annotations.timit import read_phn, read_timit

RECIPE = Path(__file__).parents[2] / "egs" / "russian" / "gpdm.py"
# `ao` and `aa` sound alike here, so only folding them gives full marks.
TONES = {"h#": 0, "aa": 500, "pcl": 0, "iy": 1500, "ao": 500, "q": 200, "ax-h": 900, "s": 4000, "pau": 0}
SPEAKERS = ("TRAIN/DR1/FCJF0", "TRAIN/DR2/MARC0", "TEST/DR1/MDAB0", "TEST/DR1/FAKS0")


@pytest.fixture(scope="module")
def timit(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("timit"), np.random.default_rng(0)
    for speaker in SPEAKERS:
        (folder := root / "TIMIT" / speaker).mkdir(parents=True)
        for sentence in ("SA1", "SI648", "SX37", "SX127"):
            phones = random.permutation(list(TONES) * 3)
            lengths = random.integers(1200, 2000, len(phones))
            pitch = np.repeat([TONES[phone] for phone in phones], lengths)
            sound = 0.3 * np.sin(np.cumsum(pitch) * np.pi / 8000) * (pitch > 0) + random.normal(0, 0.02, len(pitch))
            soundfile.write(folder / f"{sentence}.WAV", sound, 16000, "PCM_16", format="NIST")
            rows = zip(np.cumsum(lengths) - lengths, np.cumsum(lengths), phones, strict=True)
            (folder / f"{sentence}.PHN").write_text("".join(f"{a} {b} {phone}\n" for a, b, phone in rows))
    return root


def test_the_parts_of_timit(timit):
    train, dev, test, alignments = read_timit(timit)
    assert [u.id for u in test.utterances] == ["mdab0_si648", "mdab0_sx127", "mdab0_sx37"]
    assert len(train) == 6 and {u.speaker for u in dev.utterances} == {"faks0"}
    assert set(alignments["mdab0_sx37"].phones.labels) == {"sil", "aa", "cl", "iy", "ao", "ax", "s"}
    with pytest.raises(FormatError, match="core test set"):
        read_timit(timit / "TIMIT" / "TRAIN")


def test_phn_counts_samples_and_names_a_bad_line(tmp_path):
    (path := tmp_path / "a.phn").write_bytes(b"0 8000 h#\r\n8000 9600 q\r\n9600 16000 axr\r\n")
    tier = read_phn(path)
    assert (tier.labels, tier.starts.tolist(), tier.ends.tolist()) == (["sil", "er"], [0, 0.6], [0.5, 1])
    path.write_text("0 8000 h#\n0.5 0.6 aa\n")
    with pytest.raises(FormatError, match=r"a\.phn:2"):
        read_phn(path)


def test_the_recipe_scores_48_phones_as_39_and_plots(timit, tmp_path):
    arguments = [timit, "--rows", "hmm1", "lin-lin", "default", "--plot", tmp_path / "paths.png"]
    done = subprocess.run([sys.executable, RECIPE, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()[4:]]
    assert [row[:2] for row in rows[:2]] == [["HMM, 1 Gaussian", "61.1"], ["GPDM Lin-Lin", "63.4"]]
    assert float(rows[2][4]) > 95
    assert (tmp_path / "paths.png").read_bytes().startswith(b"\x89PNG")
