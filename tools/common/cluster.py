"""Workers on a dask.distributed cluster. They must have xlingual, and see the data at the same paths."""

import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from xlingual.base.workers import Workers
from xlingual.errors import XlingualError

_PATIENCE = 120  # seconds to wait for a first worker


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise XlingualError("--scheduler needs dask: pip install 'xlingual[cluster]'") from None
    try:
        client: Any = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise XlingualError(f"no dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, _PATIENCE)
        except TimeoutError:
            raise XlingualError(f"the scheduler at {address} has had no worker for {_PATIENCE} s") from None
        yield Workers(sum(client.nthreads().values()), _Cluster(client))


class _Cluster(Executor):
    """Sends a pass's function, with the model inside it, once rather than with each task."""

    def __init__(self, client: Any):
        self._client, self._executor = client, client.get_executor(pure=False)
        self._work: object = None
        self._sent: object = None

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        import cloudpickle  # type: ignore[import-untyped]

        if work is not self._work:
            # A task and not scattered data, so that the scheduler can make it again when its worker dies.
            self._work, self._sent = work, self._client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
        return self._executor.submit(partial(_call, Path.cwd(), arguments, keywords), self._sent)


def _call(folder: Path, arguments: tuple[Any, ...], keywords: dict[str, Any], work: Callable[..., Any]) -> Any:
    """Lists of files are relative to the caller's folder, so work there, as Kaldi's queue.pl does."""
    os.chdir(folder)
    result = work(*arguments, **keywords)
    if not folder.samefile("."):
        raise XlingualError("a job from another folder is using the same workers; give each its own")
    return result
