"""One ordered map, over threads, processes or a cluster. Results never depend on the number of workers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from xlingual.base import forking

Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]  # (results, label, total) -> the same results
_FEWEST_TO_FORK = 16  # tasks, since the first is done alone
_GRACE = 2.0  # seconds for abandoned work to notice. An interrupt should not wait for a long step
_OPENMP_SWITCH = "KMP_DUPLICATE_LIB_OK"  # which threadpoolctl sets as it is imported


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Who does the work: `jobs` threads or processes, or `executor` with `jobs` tasks in flight."""

    jobs: int = field(default_factory=available_cores)
    executor: Executor | None = None
    progress: Progress | None = None
    abandoned: tuple[threading.Event, ...] = ()  # any of which says that no one waits for the results


_current: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def using(workers: Workers) -> Iterator[None]:
    """Run the enclosed calls on these workers."""
    token = _current.set(workers)
    try:
        yield
    finally:
        _current.reset(token)


def parallel_map[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], label: str = "", *, local: bool = False, apart: bool = False
) -> Iterator[Result]:
    """Yield `work(task)` in order, holding only a few results at a time.

    Work on arrays that are already in memory is `local`: sending them to a cluster would cost more than it saves.
    Work that changes nothing, and has small results, may be done `apart`, in other processes.
    """
    workers = _current.get() or Workers()
    if local and workers.executor:
        workers = replace(workers, jobs=available_cores(), executor=None)
    results = map(partial(_if_wanted, workers), _run(partial(_naming, work), tasks, workers, apart))
    return iter(workers.progress(results, label, len(tasks)) if workers.progress and label else results)


def side_by_side[Result, Other](first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """Both results. With more than one job `first` runs in the background, and shows no progress."""
    workers = _current.get() or Workers()
    if workers.jobs == 1:
        return first(), second()
    future: Future[Result] = Future()
    abandoned = threading.Event()

    def run() -> None:
        _current.set(replace(workers, progress=None, abandoned=(*workers.abandoned, abandoned)))
        try:
            future.set_result(first())
        except BaseException as error:
            future.set_exception(error)

    with one_blas_thread():
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        try:
            other = second()
            return future.result(), other
        finally:  # after an interrupt or an error, the caller is about to remove the files that `first` uses
            abandoned.set()
            wait([future], _GRACE)


def _if_wanted[Result](workers: Workers, result: Result) -> Result:
    if any(event.is_set() for event in workers.abandoned):
        raise CancelledError
    return result


def one_blas_thread() -> AbstractContextManager[object]:
    """The cores are ours to share out, not BLAS's."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        return nullcontext()
    was_set = _OPENMP_SWITCH in os.environ
    from threadpoolctl import threadpool_limits

    if not was_set:
        os.environ.pop(_OPENMP_SWITCH, None)
    return threadpool_limits(1)


def _naming[Task, Result](work: Callable[[Task], Result], task: Task) -> Result:
    """Note the utterances that memory ran out on."""
    try:
        return work(task)
    except MemoryError as error:
        for part in task if isinstance(task, list | tuple) else [task]:
            if hasattr(part, "id"):
                error.add_note(str(part.id))
        raise


def _run[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], workers: Workers, apart: bool
) -> Iterator[Result]:
    with one_blas_thread():
        if cluster := workers.executor:
            yield from _in_order(lambda task: cluster.submit(work, task), tasks, workers.jobs)
            return
        done = 0
        if apart and workers.jobs > 1 and len(tasks) >= _FEWEST_TO_FORK and forking.can_fork():
            for result in _in_processes(work, tasks, workers.jobs):
                done += 1
                yield result
        if min(workers.jobs, len(tasks) - done) <= 1:
            yield from map(work, tasks[done:])
            return
        with ThreadPoolExecutor(workers.jobs, initializer=_work_alone) as threads:
            yield from _in_order(lambda task: threads.submit(work, task), tasks[done:], workers.jobs)


def _work_alone() -> None:
    """A map within a map finds the cores taken."""
    _current.set(Workers(jobs=1))


def _in_processes[Task, Result](work: Callable[[Task], Result], tasks: Sequence[Task], jobs: int) -> Iterator[Result]:
    """The results, for as long as the work allows of copies."""

    def numbered(number: int) -> Result:
        _work_alone()
        return work(tasks[number])

    yield work(tasks[0])  # loads the compiled loops once for all
    if forking.can_fork():
        with suppress(forking.UnsharedError), forking.copies(numbered, min(jobs, len(tasks))) as submit:
            yield from _in_order(submit, range(1, len(tasks)), jobs)


def _in_order[Task, Result](
    submit: Callable[[Task], Future[Result]], tasks: Iterable[Task], jobs: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(submit(task))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:  # after an interrupt or an error
            future.cancel()
