"""What every command shares when it runs: settings, progress, notes, and errors without a traceback."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import click

from xlingual.errors import XlingualError
from xlingual.formats import reading
from xlingual.tools.cluster import cluster
from xlingual.workers import Workers, using

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
logger = logging.getLogger("xlingual")


@contextmanager
def settings(
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str = "utf-8",
    allow_commands: bool = False,
    progress: bool = False,
) -> Iterator[None]:
    """The options that all commands take, for the calls inside a `with` block."""
    with ExitStack() as stack:
        stack.enter_context(reading.under(reading.Settings(encoding, allow_commands)))
        workers = stack.enter_context(cluster(scheduler)) if scheduler else Workers()
        stack.enter_context(using(Workers(jobs or workers.jobs, workers.executor, _bar if progress else None)))
        yield


def job(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function as one job, which may not write over what it has read."""

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with reading.tracking():
            return function(*args, **kwargs)

    return run


def _bar(results: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    from tqdm import tqdm

    return tqdm(results, label, total, leave=False, bar_format="{desc}: {percentage:3.0f}% |{bar:30}| {remaining}")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # a progress bar may be on this line
        click.echo(clear + ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), err=True)


@contextmanager
def _notes(level: int) -> Iterator[None]:
    handler, earlier = _Notes(), logger.level
    logger.addHandler(handler)
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(earlier)


def command_line(name: str) -> Callable[[Callable[..., object]], click.Command]:
    """Make a command of a function that has click's options. What it returns is its closing summary."""

    def decorate(function: Callable[..., object]) -> click.Command:
        @wraps(function)
        def run(quiet: bool, **arguments: Any) -> None:
            bars = sys.stderr.isatty() and not quiet
            given = {name: arguments.pop(name) for name in ("jobs", "scheduler", "encoding", "allow_commands")}
            shared = settings(**given, progress=bars)
            try:
                with _notes(logging.WARNING if quiet else logging.INFO), shared, reading.tracking():
                    if (summary := function(**arguments)) is not None:
                        logger.info("%s", summary)
            except XlingualError as error:
                raise click.ClickException(str(error)) from None
            except BrokenPipeError:
                raise  # click ends quietly, as a program in a pipe should
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise click.ClickException(f"{place}{error.strerror or error}") from None
            except MemoryError:
                raise click.ClickException("out of memory") from None

        command = click.command(name)(run)
        command.params += [
            click.Option(["--jobs"], type=click.IntRange(1), metavar="N", help="Threads.  [default: all cores]"),
            click.Option(["--scheduler"], metavar="ADDRESS", help="Work on the dask cluster at this address."),
            click.Option(["--encoding"], default="utf-8", metavar="NAME", help="Of text without a byte-order mark."),
            click.Option(["--allow-commands"], is_flag=True, help="Run the commands that a Kaldi scp file holds."),
            click.Option(["--quiet"], is_flag=True, help="Print only results, warnings and errors."),
        ]
        return command

    return decorate
