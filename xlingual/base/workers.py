"""One ordered map, over threads or a cluster. Results never depend on the number of workers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]  # (results, label, total) -> the same results
_OPENMP_SWITCH = "KMP_DUPLICATE_LIB_OK"  # which threadpoolctl sets as it is imported


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Who does the work: `jobs` threads, or `executor` with `jobs` tasks in flight."""

    jobs: int = field(default_factory=available_cores)
    executor: Executor | None = None
    progress: Progress | None = None


_current: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def using(workers: Workers) -> Iterator[None]:
    """Run the enclosed calls on these workers."""
    token = _current.set(workers)
    try:
        yield
    finally:
        _current.reset(token)


def parallel_map(
    work: Callable[[Task], Result], tasks: Sequence[Task], label: str = "", *, local: bool = False
) -> Iterator[Result]:
    """Yield `work(task)` in order, holding only a few results at a time.

    Work on arrays that are already in memory is `local`: sending them to a cluster would cost more than it saves.
    """
    workers = _current.get() or Workers()
    if local and workers.executor:
        workers = Workers(progress=workers.progress)
    results = _run(work, tasks, workers)
    return iter(workers.progress(results, label, len(tasks)) if workers.progress and label else results)


def one_blas_thread() -> AbstractContextManager[object]:
    """The cores are ours to share out, not BLAS's."""
    was_set = _OPENMP_SWITCH in os.environ
    from threadpoolctl import threadpool_limits

    if not was_set:
        os.environ.pop(_OPENMP_SWITCH, None)
    return threadpool_limits(1)


def _naming(work: Callable[[Task], Result], task: Task) -> Result:
    """Note the utterances that memory ran out on."""
    try:
        return work(task)
    except MemoryError as error:
        for part in task if isinstance(task, list | tuple) else [task]:
            if hasattr(part, "id"):
                error.add_note(str(part.id))
        raise


def _run(work: Callable[[Task], Result], tasks: Sequence[Task], workers: Workers) -> Iterator[Result]:
    work = partial(_naming, work)
    with ExitStack() as stack:
        if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
            stack.enter_context(one_blas_thread())
        if workers.executor is None and min(workers.jobs, len(tasks)) <= 1:
            yield from map(work, tasks)
            return
        executor = workers.executor or stack.enter_context(ThreadPoolExecutor(workers.jobs))
        pending: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                pending.append(executor.submit(work, task))
                if len(pending) > 2 * workers.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:  # after an interrupt or an error
                future.cancel()
