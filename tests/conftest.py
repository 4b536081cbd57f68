"""Fixtures for what may be absent: the reference files, HTK and Kaldi. Tests that need them skip without."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import kaldi_files
import pytest
from click.testing import CliRunner
from filelock import FileLock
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
def once(tmp_path_factory):
    """Calls `make(path)` in only one of xdist's workers. Gives all of them that path, and the text that it returned."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "once"
    home.mkdir(exist_ok=True)

    def run(name, make):
        returned = home / f"{name}.txt"
        with FileLock(home / f"{name}.lock"):
            if not returned.exists():
                returned.write_text(make(home / name), encoding="utf-8")
        return home / name, returned.read_text(encoding="utf-8")

    return run


@pytest.fixture(scope="session")
def demo_run(cli, once):
    """The folder of one run of the demo, and what it printed."""
    return once("demo", lambda folder: cli("demo", folder).stdout)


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
def why_no_whisper(once):
    """Empty if the default encoder can be fetched. Without a network, each attempt takes 20 seconds."""

    def fetch(_):
        try:
            find_encoder()
        except XlingualError as error:
            if "could not be fetched" not in str(error):
                raise
            return str(error).partition("; run this")[0]
        return ""

    return once("whisper", fetch)[1]


@pytest.fixture(scope="session")
def whisper(why_no_whisper):
    """The default encoder, where it can be fetched."""
    if why_no_whisper:
        pytest.skip(why_no_whisper)
    return find_encoder()


@pytest.fixture(scope="session")
def encoder_model(whisper, cli, russian, once):
    """The folder of the default transfer from the demo's speech."""
    speech = "--data", russian / "train", "--lexicon", russian / "lexicon.txt", "--phones", russian / "phones.tsv"
    return once("encoded", lambda folder: cli("transfer", *speech, "--out", folder).output)[0]


@pytest.fixture
def no_waiting_for_the_hub(why_no_whisper, monkeypatch):
    """Where the hub is out of reach, a command that needs it fails at once."""
    if why_no_whisper:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
