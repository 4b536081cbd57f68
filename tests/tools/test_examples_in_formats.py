"""The examples in the docstrings of readers, writers and the commands on them. They run beside the demo's folder."""

import doctest
import importlib

import pytest

MODULES = """formats.annotations.alignments formats.annotations.tiers formats.corpus formats.lexicon
formats.native.mapping formats.orthography lang.lexicon lang.orthography lang.spelling lang.tones
 tools.convert tools.info tools.report""".split()


@pytest.mark.parametrize("name", MODULES)
def test_examples(name, demo_run, tmp_path, monkeypatch):
    (tmp_path / "demo").symlink_to(demo_run[0])
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(f"xlingual.{name}"))
    assert tried
    assert not failed
