"""One run of the demo, for the tests that start from its output."""

import shutil

import pytest


@pytest.fixture(scope="session")
def demo_run(cli, tmp_path_factory):
    """The demo's folder, and what it printed."""
    folder = tmp_path_factory.mktemp("demo") / "demo"
    return folder, cli("demo", folder)


@pytest.fixture(scope="session")
def installed():
    if shutil.which("xlingual") is None:
        pytest.skip("the xlingual command is not on the PATH")
