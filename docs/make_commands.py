"""Write commands.md from the commands themselves. A test fails when the page is out of date."""

from collections.abc import Iterator
from pathlib import Path

import click

from xlingual.tools.cli import group

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """# Commands

`python docs/make_commands.py` writes this page from the commands. Results go to files or standard output; progress,
notes and the closing summary go to standard error. Bad input ends with one message and exit status 1.
"""
Options = list[tuple[str, str]]


def commands(parent: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(parent)
    for name in parent.list_commands(context):
        command = parent.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def options_of(command: click.Command) -> Options:
    context = click.Context(command)
    records = (option.get_help_record(context) for option in command.params if isinstance(option, click.Option))
    return [(names.replace(" RANGE", ""), " ".join(text.split())) for names, text in filter(None, records)]


def table(options: Options) -> list[str]:
    cells = ([cell.replace("|", "\\|") for cell in option] for option in options)
    rows = [f"| `{names}` | {text} |" for names, text in cells]
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


def render() -> str:
    every = dict(commands(group, "xlingual"))
    options = {name: options_of(command) for name, command in every.items()}
    common = [option for option in options["xlingual demo"] if all(option in own for own in options.values())]
    lines = [INTRODUCTION, "Every command takes:", "", *table(common)]
    for name, command in every.items():
        arguments = [part.human_readable_name for part in command.params if isinstance(part, click.Argument)]
        lines += [f"## {' '.join([name, *arguments])}", "", " ".join(command.help.split()), ""]
        lines += table([option for option in options[name] if option not in common])
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
