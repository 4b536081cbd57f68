"""Fixtures for what may be absent: the reference files, HTK and Kaldi. Tests that need them skip without."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import kaldi_files
import pytest
from click.testing import CliRunner
from hypothesis import settings

from xlingual.errors import XlingualError
from xlingual.formats.encoders import find_encoder
from xlingual.tools.cli import group

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("XLINGUAL_SHARED", ROOT.parent / "shared"))
HAS_SHARED = (SHARED / "reference").is_dir()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_report_header():
    return f"files that the toolkits wrote: {f'the full set in {SHARED}' if HAS_SHARED else 'the committed ones'}"


@pytest.fixture(scope="session")
def shared():
    if not HAS_SHARED:
        pytest.skip("needs files that are not committed; set XLINGUAL_SHARED")
    return SHARED


@pytest.fixture(scope="session")
def htk_reference(shared):
    return shared / "reference" / "htk"


@pytest.fixture(scope="session")
def kaldi_reference():
    """The full set of files that Kaldi wrote, or else the committed cut of it. The header says which."""
    return SHARED / "reference" / "kaldi" if HAS_SHARED else kaldi_files.DATA


@pytest.fixture(scope="session")
def source_models(shared):
    return shared / "data" / "source-models"


def _toolkit(program, name):
    if shutil.which(program) is None:
        pytest.skip(f"{name} is not on the PATH")

    def run(*arguments, **options):
        done = subprocess.run(list(map(str, arguments)), capture_output=True, check=False, **options)
        printed = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode == 0, printed
        return printed

    return run


@pytest.fixture(scope="session")
def htk():
    """Runs a program of HTK, and returns what it printed."""
    return _toolkit("HVite", "HTK")


@pytest.fixture(scope="session")
def kaldi():
    """Runs a program of Kaldi, and returns what it printed."""
    return _toolkit("gmm-compute-likes", "Kaldi")


@pytest.fixture(scope="session")
def cli():
    """Runs an xlingual command, which must succeed unless `fails`. A traceback never passes."""

    def run(*arguments, fails=False, input=None):
        result = CliRunner().invoke(group, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run


@pytest.fixture(scope="session")
def demo_run(cli, tmp_path_factory):
    """The folder of one run of the demo, and what it printed."""
    folder = tmp_path_factory.mktemp("demo") / "demo"
    return folder, cli("demo", folder)


@pytest.fixture(scope="session")
def russian(demo_run):
    return demo_run[0] / "russian"


@pytest.fixture(scope="session")
def model(demo_run):
    return demo_run[0] / "transfer"


@pytest.fixture(scope="session")
def installed():
    """Puts this Python's own `xlingual` first on the PATH, for the scripts that tests run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def whisper():
    """The default encoder, where it can be fetched."""
    try:
        return find_encoder()
    except XlingualError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(str(error))
