"""The manual and the wheel say what the code does."""

import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "make_commands.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "run python docs/make_commands.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    pytest.importorskip("build")
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "out")
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=unwanted)
    places = {"xlingual": "xlingual", "formats": "xlingual/formats", "tools": "xlingual/tools"}
    expected = {
        f"{place}/{path.relative_to(source / folder)}"
        for folder, place in places.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        assert sum(entry.file_size for entry in wheel.infolist() if "demo_data" in entry.filename) < 4_000_000
