"""Write commands.md from the commands themselves. A test fails when the page is out of date."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from xlingual.tools.cli import group
from xlingual.tools.common.sections import OWN, Command

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """# Commands

Each command's `--help` has the same text as this page, which `python docs/make_commands.py` writes. Results go to files
or standard output; progress, notes and the closing summary go to standard error. Bad input ends with one message and
exit status 1. Options that several commands take stand once, under [Shared options](#shared-options).
"""
Options = list[tuple[str, str]]


class Help(NamedTuple):
    """The parts of a command's docstring. `lead` introduces the `example`, and says what must have run before it."""

    summary: str
    details: list[str]
    lead: str
    example: str

    @classmethod
    def of(cls, command: click.Command) -> Help:
        prose, example = inspect.cleandoc(command.help).split("\n\n\b\n")
        summary, *details = prose.split("\n\n")
        lead, lines = example.split("\n", 1)
        return cls(summary, details, lead, textwrap.dedent(lines))


def commands(parent: click.Group = group, path: str = "xlingual") -> Iterator[tuple[str, Command]]:
    context = click.Context(parent)
    for name in parent.commands or parent.list_commands(context):  # as declared, so that `train` comes first
        command = parent.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def link(heading: str, text: str = "") -> str:
    return f"[{text or heading}](#{heading.lower().replace(' ', '-')})"


def marked(text: str) -> str:
    """With the names of options as code."""
    return re.sub(r"`[^`]*`|(?<![\w-])--?[A-Za-z][\w-]*", lambda found: f"`{found[0].strip('`')}`", text)


def table(headings: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    cells = ([cell.replace("|", "\\|") for cell in row] for row in [headings, ("---", "---"), *rows])
    return "\n".join(f"| {left} | {right} |" for left, right in cells)


def option_table(options: Options) -> str:
    return table(("Option", "Meaning"), [(f"`{names}`", marked(" ".join(text.split()))) for names, text in options])


def command_part(name: str, command: Command) -> Iterator[str]:
    help = Help.of(command)
    arguments = [part.human_readable_name for part in command.params if isinstance(part, click.Argument)]
    sections = command.sections()
    own = sections.pop(OWN, None)
    yield f"## {name}"
    if arguments:
        yield f"`{name} [OPTIONS] {' '.join(arguments)}`"
    yield from map(marked, [help.summary, *help.details])
    yield help.lead
    yield f"```sh\n{help.example}\n```"
    yield f"Shared options: {', '.join(map(link, sections))}."
    if own:
        yield option_table(own)


def render() -> str:
    every = dict(commands())
    overview = [(link(name, name.removeprefix("xlingual ")), Help.of(own).summary) for name, own in every.items()]
    shared = {title: options for command in every.values() for title, options in command.sections().items()}
    del shared[OWN]

    parts = [INTRODUCTION.strip(), table(("Command", "What it does"), overview)]
    for name, command in every.items():
        parts += command_part(name, command)
    parts.append("## Shared options")
    for title, options in shared.items():
        parts += [f"### {title}", option_table(options)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
