"""Outputs appear whole or not at all, and never in place of an input, of another job's work or of a person's."""

import errno
import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from xlingual.errors import XlingualError
from xlingual.formats.files.jobs import Job, claim, current_job, hidden, is_unfinished, job_mark
from xlingual.formats.files.manifest import write_manifest
from xlingual.formats.files.reading import PathLike, inputs, is_stream, settings, status_of
from xlingual.formats.files.seal import is_sealed, seal
from xlingual.formats.files.succession import CURE, Succession, is_read_only

_STANDARD_OUTPUT = ("-", "/dev/stdout")
_UNSAFE = frozenset('/\\%:*?"<>|')
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_output(path: PathLike, *, folder: bool) -> Path:
    """Refuse a destination before any long work is done for it, and keep other runs from it until the job ends."""
    target = Path(os.path.realpath(path))
    if is_unfinished(target) or (not folder and (os.fspath(path) in _STANDARD_OUTPUT or is_stream(path))):
        return target
    read = inputs() if target.exists() else set()
    if target in read:
        raise XlingualError(f"{path} is an input of this job; write somewhere else")
    _check_place(path, target, folder)
    with current_job() as job:
        claim(job, target)
        if target.is_dir():
            earlier = Succession(job, target, path)
            if not (earlier.is_empty or earlier.is_rerun):
                _check_outside(path, target, read)
            earlier.check()
        elif target.exists() and target.stat().st_size and not is_sealed(target, job_mark()):
            _check_outside(path, target, read)
            if not settings().overwrite:
                raise XlingualError(f"{path} is from another command or other speech, or has been changed; {CURE}")
    return target


def _check_place(path: PathLike, target: Path, folder: bool) -> None:
    if target.exists() and target.is_dir() != folder:
        raise XlingualError(f"{path} is {'not ' * folder}a folder; give the name of a {'folder' if folder else 'file'}")
    if target.exists() and is_read_only(target):
        raise XlingualError(f"{path} is read-only; write somewhere else")
    if folder and os.path.ismount(target):
        raise XlingualError(f"{path} is a mount point, which cannot be replaced; give a folder inside it")
    parent = next(parent for parent in target.parents if parent.exists())
    if not parent.is_dir() or is_read_only(parent):
        raise XlingualError(f"cannot write {path}: {parent} is {'read-only' if parent.is_dir() else 'not a folder'}")


def _check_outside(path: PathLike, target: Path, read: set[Path]) -> None:
    if around := next((parent for parent in target.parents if parent in read), None):
        raise XlingualError(f"{path} is part of {around}, an input of this job; write somewhere else")


@contextmanager
def _named_if_full(path: PathLike) -> Iterator[None]:
    """A failed write names no file, or a partial one that the user has never heard of."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = os.fspath(path)
        raise


@contextmanager
def new_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes its name only when the block ends well. `-` is standard output."""
    if os.fspath(path) in _STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif fresh := _fresh_part(path):
        try:
            with fresh:
                yield fresh
        except BaseException:
            Path(path).unlink(missing_ok=True)
            raise
    elif is_stream(path):
        with Path(path).open("wb") as device:
            yield device
    else:
        with current_job(), _named_if_full(path):
            target = check_output(path, folder=False)
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = hidden(target, "new")
            file = partial.open("x+b")
            try:
                with file:
                    _keep_permissions(target, partial)
                    yield file
                seal(partial, job_mark())
                check_output(path, folder=False)  # a person may have saved it meanwhile
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)


def _fresh_part(path: PathLike) -> BinaryIO | None:
    """In a folder that is still being written, a file whose name is free can harm nothing, and is seen by no one.

    It needs no seal, since the folder's manifest will know it.
    """
    try:
        return io.BufferedRandom(io.FileIO(path, "x+")) if is_unfinished(path) else None
    except FileExistsError, FileNotFoundError:
        return None


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A folder that takes its name only when the block ends well. `Succession` says what stays of an earlier one."""
    with current_job() as job, _named_if_full(path):
        target = check_output(path, folder=True)
        if is_unfinished(Path(target.name)):  # a writer inside another's block
            yield target
            return
        partial = hidden(target, "new")
        partial.mkdir(parents=True)
        try:
            _keep_permissions(target, partial)
            yield partial
            _finish(job, partial, target, path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _finish(job: Job, new: Path, target: Path, path: PathLike) -> None:
    manifest, kept = Succession(job, target, path).settle(new)
    write_manifest(new, manifest)
    if not target.exists():
        new.rename(target)
        return
    for name in manifest.files.keys() - kept:
        _keep_permissions(f"{target}/{name}", f"{new}/{name}")
    for name in kept:
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(target / name, new / name, follow_symlinks=False)  # the same file, with its owner and its links
        except OSError:
            shutil.copy2(target / name, new / name, follow_symlinks=False)
    for folder, folders, names in os.walk(target, topdown=False, onerror=_unreadable):
        own = new / Path(folder).relative_to(target)
        if not folders and not names:
            own.mkdir(parents=True, exist_ok=True)
        if own.is_dir():
            _keep_permissions(Path(folder), own)
    _swap(target, new)


def _unreadable(error: OSError) -> None:
    """What cannot be listed cannot be kept."""
    raise error


def _keep_permissions(old: PathLike, new: PathLike) -> None:
    if (wanted := status_of(old)) is None or (own := status_of(new)) is None:
        return
    if sys.platform != "win32" and own.st_gid != wanted.st_gid:
        with suppress(OSError):
            os.chown(new, -1, wanted.st_gid)
    if own.st_mode != wanted.st_mode:
        shutil.copymode(old, new)


def _swap(target: Path, new: Path) -> None:
    """No call replaces a folder that holds files, so the old one steps aside, and comes back if that goes wrong."""
    working = Path.cwd()
    aside = hidden(target, "earlier")
    try:
        target.replace(aside)
        new.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)
        shutil.rmtree(aside, ignore_errors=True)
    if working.is_relative_to(target) and working.is_dir():
        os.chdir(working)


def write_lines(path: PathLike, lines: Iterable[str]) -> None:
    with new_file(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def xml_text(text: str) -> str:
    """Without the control characters that XML cannot hold."""
    return _NOT_XML.sub("", text)


def file_name(utterance_id: str) -> str:
    """A name for an utterance's file that cannot lead out of its folder. Different ids get different names."""
    name = utterance_id
    if not (name.isprintable() and _UNSAFE.isdisjoint(name)):
        name = "".join(quote(c, safe="") if c in _UNSAFE or not c.isprintable() else c for c in name)
    return "%2E" + name[1:] if name.startswith(".") else name
