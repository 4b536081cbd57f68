"""The examples in docstrings. They run beside the demo's folder."""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("xlingual.").removesuffix(".__init__")
    for folder in ("xlingual", "formats", "tools")
    for path in (ROOT / folder).rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", sorted(set(MODULES)))
def test_examples(name, demo_run, tmp_path, monkeypatch):
    (tmp_path / "demo").symlink_to(demo_run[0])
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(f"xlingual.{name}"))
    assert tried
    assert not failed
