"""The examples in the docstrings of the plug-ins run."""

import doctest
import importlib

import pytest

COMMANDS = ["gpdm.train", "gpdm.classify", "gpdm.rescore", "mpcca.train", "mpcca.extract", "mpcca.evaluate"]
MODULES = ["formats.kaldi.tables", "formats.plugin", "gpdm.paper", "mpcca.tracks"]


@pytest.mark.parametrize("name", [*MODULES, *(f"tools.{command}" for command in COMMANDS)])
def test_the_examples_run(name):
    failed, tried = doctest.testmod(importlib.import_module(f"xlingual.{name}"))
    assert tried and not failed
