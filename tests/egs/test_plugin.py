import os
import shutil
import subprocess
import sys
from pathlib import Path

from tones import write_speaker

from xlingual.formats.htk.parameters import read_parameters
from xlingual.tools.api import read_alignments

PACKAGE = Path(__file__).parents[2] / "egs" / "plugin"
TANDEM = """
from xlingual.frontend import standard_front_end
from xlingual.tools import api
from xlingual.tools.mpcca_tandem import tandem_front_end
corpus = api.read_corpus("fake0")
api.features(tandem_front_end(standard_front_end(), "novelty.npz", corpus), corpus, out="features")
"""


def test_the_example_package_installs_and_runs(cli, tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *sys.path])}
        return subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True)

    shutil.copytree(PACKAGE, tmp_path / "package")
    done = python("-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "-t", "site", "./package")
    assert done.returncode == 0, done.stderr

    speaker = write_speaker(tmp_path / "fake0", 3)
    classify = "-m xlingual.tools gpdm classify --model centroids.npz --data fake0 --alignment fake0 --out found.ctm"
    for arguments in ("-m xlingual_example fake0 fake0 .".split(), ["-c", TANDEM], classify.split()):
        done = python(*arguments)
        assert done.returncode == 0, done.stderr
    assert read_parameters(tmp_path / "features" / "fake0_001.htk").frames.shape == (148, 40)
    found, truth = (read_alignments(path)["fake0_001"].phones.labels for path in (tmp_path / "found.ctm", speaker))
    assert sum(a == b for a, b in zip(found[-13:], truth[-13:], strict=True)) >= 9

    # Here the package is not installed.
    refused = cli("mpcca", "extract", "--model", tmp_path / "novelty.npz", "--data", speaker, "--out", "-", fails=True)
    assert "no plug-in 'novelty'" in refused.output
