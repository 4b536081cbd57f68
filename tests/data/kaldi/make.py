"""Cut files.tar.xz from the full set of files that Kaldi wrote. Needs Kaldi's programs on the PATH.

python tests/data/kaldi/make.py FULL_SET
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import kaldi_native_io
import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent))

from kaldi_files import PLP_OPTIONS  # noqa: E402
from packed import spaced  # noqa: E402

UNUSED = (
    *("*.md", "*.occs", "lat.1.gz", "acc.txt.gz", "final.mat.txt", "phone_lengths.txt", "phones_per_frame.txt"),
    *("cmn.ark", "words.txt", "mfcc_from_pipe.ark", "big-*.fea", "small-fdto-*.fea"),
)
# Each system's input, and the Gaussians that it is merged down to. tri1 stays whole, to align as it did.
SYSTEMS = {"mono": ("deltas", 150), "tri1": ("deltas", 0), "tri2b": ("lda", 195)}
TAR = "tar -c --sort=name --owner=0 --group=0 --numeric-owner --mtime=2026-01-01"
FRAMES = 13
SCORED_FRAMES = 3  # among those 13


def shell(command):
    subprocess.run(["bash", "-euo", "pipefail", "-c", command], check=True)


def thin(table, count):
    """Keep `count` rows of each matrix. The files are read and written by Kaldi's code, not by ours."""
    with kaldi_native_io.SequentialFloatMatrixReader(f"ark:{table}") as reader:
        matrices = {key: np.array(matrix) for key, matrix in reader}
    with kaldi_native_io.FloatMatrixWriter(f"ark:{table}") as writer:
        for key, matrix in matrices.items():
            writer.write(key, spaced(matrix, count))


def cut_features():
    for name, options in PLP_OPTIONS.items():
        shell(f"compute-plp-feats --dither=0 {options} scp:data/wav.scp ark:feats/plp_{name}.ark")
    for table in Path("feats").glob("*.ark"):
        if table.stem not in ("mfcc", "cmvn_spk"):
            thin(table, FRAMES)
    for method in range(3, 8):
        stem = f"io/cm{method}"
        compress = f"copy-feats --compress=true --compression-method={method}"
        shell(f"{compress} ark:feats/mfcc_energy.ark ark,scp:{stem}.ark,{stem}.scp")
        shell(f"copy-feats ark:{stem}.ark ark:{stem}.expected.ark")


def cut_systems():
    for name, (features, gaussians) in SYSTEMS.items():
        exp = f"exp/{name}"
        shell(f"gmm-mixup --mix-down={gaussians} --min-count=0 {exp}/final.mdl {FULL}/{exp}/final.occs {exp}/final.mdl")
        shell(f"gmm-info {exp}/final.mdl > {exp}/expected/gmm-info.txt")
        shell(f"gmm-compute-likes {exp}/final.mdl ark:feats/{features}.ark ark:{exp}/expected/loglikes.ark")
        thin(f"{exp}/expected/loglikes.ark", SCORED_FRAMES)
        Path(exp, "final.mdl.txt").unlink()
    shell("gmm-copy --binary=false exp/mono/final.mdl exp/mono/final.mdl.txt")


if __name__ == "__main__":
    FULL = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copytree(FULL, ".", ignore=shutil.ignore_patterns(*UNUSED), dirs_exist_ok=True)
        shell("chmod -R u+w .")
        cut_features()
        cut_systems()
        shell(f"{TAR} * | xz -9e > {HERE}/files.tar.xz")
