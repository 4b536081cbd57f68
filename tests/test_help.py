"""Each command's help stands alone, and its example works."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import chdir
from functools import cache
from pathlib import Path

import click
import pytest

from xlingual.tools.cli import COMMANDS, group
from xlingual.tools.common.sections import OWN

MANUAL = runpy.run_path(str(Path(__file__).parent.parent / "docs" / "make_commands.py"))
EVERY = dict(MANUAL["commands"]())
HELP = {name: MANUAL["Help"].of(command) for name, command in EVERY.items()}
NOT_RUN = {
    "xlingual demo": "it takes half a minute, and the other examples run in what it wrote",
    "xlingual transfer": "it downloads the encoder, and takes half a minute",
}
each_command = pytest.mark.parametrize("name", EVERY)


def lines_of(name):
    return HELP[name].example.replace("\\\n", " ").splitlines()


@each_command
def test_an_example_parses_as_its_own_command(name):
    own = [line for line in lines_of(name) if line.startswith("xlingual ")]
    assert own
    for line in own:
        assert line.startswith(f"{name} ")
        EVERY[name].make_context(name, shlex.split(line.removeprefix(name)))


@pytest.fixture(scope="module")
def run_example(cli, demo_run, tmp_path_factory):
    """Runs an example in a folder that holds only what its first line asks for. Gives that folder and the output."""

    @cache
    def run(name):
        folder = tmp_path_factory.mktemp("example")
        if earlier := re.search("after that of `(.*)`", HELP[name].lead):
            shutil.copytree(run(earlier[1])[0], folder, symlinks=True, dirs_exist_ok=True)
        else:
            (folder / "demo").symlink_to(demo_run[0])
        before = set(folder.iterdir())
        printed = ""
        with chdir(folder):
            for line in lines_of(name):
                program, *arguments = shlex.split(line)
                if program == "xlingual":
                    printed += cli(*arguments).stdout
                else:
                    subprocess.run(line, shell=True, check=True)
        return folder, printed or set(folder.iterdir()) - before

    return run


@each_command
def test_an_example_runs(name, request):
    if name in NOT_RUN:
        pytest.skip(f"the example of `{name}` is not run: {NOT_RUN[name]}")
    _, output = request.getfixturevalue("run_example")(name)
    assert output


@each_command
def test_help_shows_the_example_unwrapped_and_every_option(name, cli):
    shown = cli(*name.split()[1:], "--help").stdout
    for line in HELP[name].example.splitlines():
        assert f"\n    {line}\n" in shown
        assert len(f"    {line}") <= 80
    listed = " ".join(re.findall(r"(?m)^  (-\S+(?: / \S+| --\S+)?)", shown)).replace(",", "").split()
    options = [option for option in EVERY[name].params if isinstance(option, click.Option)]
    assert {flag for option in options for flag in option.opts + option.secondary_opts} <= set(listed)


@each_command
def test_each_option_has_a_sentence_and_tells_its_default(name):
    for option in EVERY[name].params:
        if not isinstance(option, click.Option):
            continue
        sentence, _, default = (option.help or "").partition("  [default: ")
        assert re.fullmatch(r"[A-Z]\S*( \S+){5,}\.", sentence), option.opts
        is_setting = option.secondary_opts or not isinstance(option.type, click.types.StringParamType)
        is_switch = option.is_flag and not option.secondary_opts
        if is_setting and not is_switch and "in place of" not in sentence:
            assert default or option.show_default, option.opts


def test_a_section_is_the_same_for_every_command_that_has_it():
    first = {}
    for name, command in EVERY.items():
        for title, options in command.sections().items():
            assert title == OWN or first.setdefault(title, options) == options, (name, title)


def test_no_option_stands_twice_in_the_reference():
    meanings = Counter(re.findall(r"(?m)^\| `-.*?` \| (.*) \|$", MANUAL["render"]()))
    records = {record for command in EVERY.values() for own in command.sections().values() for record in own}
    assert meanings.total() == len(records)
    assert [meaning for meaning, count in meanings.items() if count > 1] == []


def test_the_list_of_commands_has_each_one_s_first_sentence():
    context = click.Context(group)
    assert {name: group.get_command(context, name).help.splitlines()[0] for name in COMMANDS} == COMMANDS


def test_the_python_interface_imports_a_command_when_it_is_asked_for():
    program = """import sys; from xlingual.tools import api
assert 'numba' not in sys.modules and not hasattr(api, 'align_all')
assert [getattr(api, name).__name__ for name in dir(api)] == api.__all__"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_list_of_commands_imports_none_of_them():
    program = "import sys; from xlingual.tools.cli import group; group(['--help'], standalone_mode=False)"
    check = "assert not {'numpy', 'xlingual.tools.common'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", f"{program}; {check}"], check=True, capture_output=True)
