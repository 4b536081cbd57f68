"""The commands of the manual, as they are written. A page passes only if all of them ran; else it names the others."""

import shutil
from pathlib import Path

import pages
import pytest
from pages import Command, FailedError, Reader, commands_of
from scenes import SCENES, Scene

ROOT = Path(__file__).parent.parent
# The examples in commands.md are those of --help, which test_help.py runs.
PAGES = [ROOT / "README.md", *sorted(set((ROOT / "docs").glob("*.md")) - {ROOT / "docs/commands.md"})]


@pytest.fixture
def reader(demo_run, why_no_whisper, request):
    earlier = {"demo": lambda: demo_run[0]}
    if not why_no_whisper:
        speech = "--data demo/russian/train --lexicon demo/russian/lexicon.txt --phones demo/russian/phones.tsv"
        earlier[f"transfer {speech} --out"] = lambda: request.getfixturevalue("encoder_model")
    return Reader(earlier)


@pytest.mark.usefixtures("installed", "no_waiting_for_the_hub")
@pytest.mark.parametrize("page", [page for page in PAGES if any(commands_of(page))], ids=lambda page: page.name)
def test_a_page_runs_as_written(page, reader, demo_run, tmp_path, monkeypatch):
    shutil.copytree(demo_run[0], tmp_path / "work/demo")
    shutil.copytree(ROOT / "egs", tmp_path / "work/egs")
    monkeypatch.chdir(tmp_path / "work")
    scene = SCENES.get(page.name, Scene)()
    scene.lay_out(monkeypatch)
    for command in commands_of(page):
        scene.before(command, reader)
        reader.follow(command)
    scene.check(reader)
    if reader.missed:
        pytest.skip(f"{page.relative_to(ROOT)}: {reader.account()}")


def test_commands_are_read_whole_and_none_can_hide(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("A\n\n```sh\n# note\na \\\n    b\nc |\n    d\n\nfor x in y; do\n  e\ndone\n```\n")
    assert [(command.line, command.text) for command in commands_of(page)] == [
        (5, "a b"),
        (7, "c | d"),
        (10, "for x in y; do\n  e\ndone"),
    ]
    for text in ("```bash\nls\n```\n", "```\nls\n```\n", "A\n\n    xlingual demo out\n", "```sh\nls |\n```\n"):
        page.write_text(text)
        with pytest.raises(AssertionError):
            list(commands_of(page))


def test_a_command_is_excused_only_by_the_one_that_should_have_made_its_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(pages.NEVER, "^absent", "it is absent")
    reader = Reader({})
    for line, text in enumerate(["absent --out made.ctm", "xlingual info made.ctm", "x=said", "echo $x"], 1):
        reader.follow(Command(line, "sh", text))
    assert reader.output() == "said\n"
    assert reader.account().splitlines() == [
        "ran 2 of 4 commands",
        "  not run, since it is absent:",
        "    line 1: absent --out made.ctm",
        f"  not run, since {pages.NO_INPUT}:",
        "    line 2: xlingual info made.ctm",
    ]
    for text in ("xlingual info other.ctm", "xlingual info made.ctm --no-such-option", "xlingal info", "false | cat"):
        with pytest.raises(FailedError):
            reader.follow(Command(5, "sh", text))
