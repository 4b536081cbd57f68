"""Copies of this process as workers. They inherit the work with its model, and each has an interpreter to itself."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from xlingual.errors import XlingualError


class UnsharedError(Exception):
    """A copy came upon work that only the first process may do."""


@dataclass
class _Process:
    may_fork: bool = sys.platform == "linux"  # elsewhere the system's own libraries do not survive it
    inherited: Callable[[int], Any] | None = None


_this = _Process()


def can_fork() -> bool:
    """Another thread might hold a lock, which the copy would then wait on for ever."""
    return _this.may_fork and threading.active_count() == 1


def forbid_forking() -> None:
    """To be called before using what copies cannot share, such as a temporary file or a GPU."""
    if _this.inherited:
        raise UnsharedError
    _this.may_fork = False


@contextmanager
def copies[Result](work: Callable[[int], Result], count: int) -> Iterator[Callable[[int], Future[Result]]]:
    """Gives the function that hands the number of a task to one of `count` copies."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    try:
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (work,)) as pool:
            yield lambda number: pool.submit(_do, number)
    except BrokenExecutor:
        raise XlingualError("a worker was killed, perhaps for want of memory; try fewer --jobs") from None


def _begin(work: Callable[[int], Any]) -> None:
    _this.may_fork = False
    _this.inherited = work
    gc.freeze()  # a sweep would copy every page, and close the first process's files
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers for all
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _do(number: int) -> Any:
    assert _this.inherited is not None
    return _this.inherited(number)
