"""What every command shares when it runs: settings, progress, notes, and errors without a traceback."""

import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, partial, wraps
from typing import Any

import click

from xlingual.base.workers import Workers, using
from xlingual.corpus import Corpus
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.files import reading
from xlingual.formats.files.jobs import Job, doing
from xlingual.formats.files.manifest import Origin
from xlingual.tools.common.cluster import cluster
from xlingual.tools.common.sections import Command, SharedOption

_SHARED = ("jobs", "scheduler", "encoding", "allow_commands", "overwrite")
logger = logging.getLogger("xlingual")


@contextmanager
def settings(
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str = "utf-8",
    allow_commands: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Iterator[None]:
    """The options that all commands take, for the calls inside a `with` block.

    >>> with settings(encoding="windows-1251"):
    ...     reading.settings().encoding
    'windows-1251'
    """
    with ExitStack() as stack:
        stack.enter_context(reading.under(reading.Settings(encoding, allow_commands, overwrite)))
        workers = stack.enter_context(cluster(scheduler)) if scheduler else Workers()
        stack.enter_context(using(Workers(jobs or workers.jobs, workers.executor, _bar if progress else None)))
        yield


def job[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a function as one job, which may write over its own earlier results and nothing else.

    Outputs know the job by the function's name, and its speech by the argument `data`.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        arguments = signature.bind(*args, **kwargs).arguments
        this = Job(function.__name__, cache(partial(_origins, arguments)), _place(arguments.get("data")))
        with reading.tracking(), _true_causes(), doing(this):
            return function(*args, **kwargs)

    return run


def _place(data: reading.PathLike | Corpus | None) -> str:
    if data is None:
        return ""
    return data.place if isinstance(data, Corpus) else os.path.realpath(data)


def _origins(arguments: Mapping[str, Any]) -> Mapping[str, Origin]:
    if arguments.get("data") is None:
        return {}
    from xlingual.tools.common.origins import origins_of

    return origins_of(arguments["data"], words=arguments.get("lexicon") is not None)


@contextmanager
def _true_causes() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        reading.check_content(str(error.args[0]))
        raise
    except SystemError as error:
        # A signal that arrives inside a compiled loop comes out of numba as the cause of this.
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, KeyboardInterrupt | SystemExit | MemoryError):
            raise cause from None
        raise


def note_unused(options: Mapping[str, object], reason: str) -> None:
    """Name those of the options that were given, since they will have no effect."""
    if given := [name for name, value in options.items() if value]:
        logger.warning("no effect %s: %s", reason, some(given))


def _unfinished(out: object) -> str:
    return f"; {out} was not finished" if out else ""


def _bar(results: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would rule out workers that are processes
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


def _running_options() -> list[click.Option]:
    option = partial(SharedOption, section="Running")
    return [
        option(
            ["--jobs"],
            type=click.IntRange(1),
            metavar="N",
            help="The number of cores to work on.  [default: all cores]",
        ),
        option(
            ["--scheduler"],
            metavar="ADDRESS",
            help="Do the work on the dask cluster at this address. Its workers must see the files at the same paths.  "
            "[default: this machine alone]",
        ),
        option(
            ["--encoding"],
            default="utf-8",
            show_default=True,
            metavar="NAME",
            help="The encoding of input text that has no byte-order mark, such as windows-1251.",
        ),
        option(
            ["--allow-commands"],
            is_flag=True,
            help="Run the shell commands in a Kaldi scp file, such as `sph2pipe ... |`, which are otherwise refused. "
            "Use it only on files that you trust.",
        ),
        option(
            ["--overwrite"],
            is_flag=True,
            help="Replace an output even if it was edited, or comes from another command or other speech. An input is "
            "never replaced.",
        ),
        option(
            ["--quiet"],
            is_flag=True,
            help="Print only results, warnings and errors: no progress, notes or closing summary.",
        ),
    ]


def command_line(name: str) -> Callable[[Callable[..., object]], click.Command]:
    """Make a command of a function that has click's options. What it returns is its closing summary.

    Its docstring is the help, and ends with an example that the manual shows and a test runs.
    """

    def decorate(function: Callable[..., object]) -> click.Command:
        @wraps(function)
        def run(quiet: bool, **arguments: Any) -> None:
            bars = sys.stderr.isatty() and not quiet
            given = {name: arguments.pop(name) for name in _SHARED}
            shared = settings(**given, progress=bars)
            try:
                with _notes(logging.WARNING if quiet else logging.INFO), shared, reading.tracking(), _true_causes():
                    if (summary := function(**arguments)) is not None:
                        logger.info("%s", summary)
            except XlingualError as error:
                raise click.ClickException(str(error)) from None
            except BrokenPipeError:
                raise  # click ends quietly, as a program in a pipe should
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise click.ClickException(f"{place}{error.strerror or error}") from None
            except MemoryError as error:
                place = f" on {some(error.__notes__)}" if hasattr(error, "__notes__") else ""
                raise click.ClickException(f"out of memory{place}{_unfinished(arguments.get('out'))}") from None
            except KeyboardInterrupt:
                click.echo(f"Interrupted{_unfinished(arguments.get('out'))}", err=True)
                raise click.exceptions.Exit(128 + signal.SIGINT) from None

        command = click.command(name, cls=Command)(run)
        command.params += _running_options()
        return command

    return decorate
