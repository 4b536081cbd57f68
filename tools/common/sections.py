"""Options that commands share stand under one heading, in `--help` and in the manual."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]
OWN = "Options"


class SharedOption(click.Option):
    """A command that takes one option of a `section` takes them all, with the same help."""

    def __init__(self, *arguments: Any, section: str, **keywords: Any):
        super().__init__(*arguments, **keywords)
        self.section = section


def section(title: str) -> Callable[..., Decorator]:
    """`click.option`, for the options under this heading."""
    return partial(click.option, cls=SharedOption, section=title)


class Command(click.Command):
    def sections(self) -> dict[str, list[tuple[str, str]]]:
        """The names and the help of each option, by heading. Those of this command alone are under OWN."""
        context = click.Context(self)
        found: dict[str, list[tuple[str, str]]] = {}
        for option in self.params:
            if isinstance(option, click.Option) and (record := option.get_help_record(context)):
                title = option.section if isinstance(option, SharedOption) else OWN
                found.setdefault(title, []).append(record)
        return found

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in self.sections().items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=20)
