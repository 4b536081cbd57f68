"""The job that is running: its name, its speech, and the outputs that no other run may write meanwhile."""

import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError
from xlingual.formats.files.manifest import Origin

Origins = Callable[[], Mapping[str, Origin]]  # by the names of recordings and of utterances


@dataclass(frozen=True)
class Job:
    """`name` is that of a function in `xlingual.tools.api`. It is empty for a writer that is called directly.

    `place` is where its speech was read from.
    """

    name: str = ""
    origins: Origins = dict
    place: str = ""
    claimed: set[Path] = field(default_factory=set)
    locks: ExitStack = field(default_factory=ExitStack)
    corpora: dict[str, Corpus] = field(default_factory=dict)  # that it has read, by path


_current: ContextVar[Job | None] = ContextVar("job", default=None)


@contextmanager
def doing(job: Job) -> Iterator[Job]:
    token = _current.set(job)
    try:
        with job.locks:
            yield job
    finally:
        _current.reset(token)


@contextmanager
def current_job() -> Iterator[Job]:
    """The running job, or else one that lasts as long as the block."""
    if job := _current.get():
        yield job
    else:
        with doing(Job()) as job:
            yield job


def job_mark() -> str:
    """What the running job seals a lone file with. Such a file holds one batch, so another batch is another job."""
    job = _current.get()
    return job.name + job.place if job else ""


def note_corpus(path: str | os.PathLike[str], corpus: Corpus) -> None:
    if job := _current.get():
        job.corpora[os.fspath(path)] = corpus


def hidden(target: Path, role: str) -> Path:
    """A name beside an output for the `new` one, for the `earlier` one as it steps aside, or for the `lock`."""
    return target.with_name(f".{target.name[:50]}.{zlib.crc32(os.fsencode(target.name)):08x}.{role}.partial")


def is_unfinished(path: str | os.PathLike[str]) -> bool:
    """Whether this lies in a folder that is still being written, where nothing is the user's yet."""
    return f".new.partial{os.sep}" in f"{os.fspath(path)}{os.sep}"


def claim(job: Job, target: Path) -> None:
    """Keep other runs from `target` until the job ends."""
    if target not in job.claimed:
        job.locks.enter_context(_parents_of(target))
        job.locks.enter_context(_locked(target))
        job.claimed.add(target)
        job.locks.callback(job.claimed.discard, target)


@contextmanager
def _parents_of(target: Path) -> Iterator[None]:
    missing = [folder for folder in target.parents if not folder.exists()]
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):  # they stay if they have been filled
            for folder in missing:
                folder.rmdir()


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    """The system ends a lock with its process, so a run that was killed holds up no other."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    path = hidden(target, "lock")
    with path.open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                raise BlockingIOError
        except BlockingIOError, FileNotFoundError:
            raise XlingualError(f"another run is writing {target}; wait for it, or write somewhere else") from None
        except OSError:
            pass  # a file system without locks, where the second run fails to make the same hidden name
        else:
            _clear_up(target)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _clear_up(target: Path) -> None:
    """What a run leaves that is killed outright."""
    earlier = hidden(target, "earlier")
    if earlier.exists() and not target.exists():
        earlier.rename(target)
    for left in (earlier, hidden(target, "new")):
        if left.is_dir():
            shutil.rmtree(left)
        else:
            left.unlink(missing_ok=True)
