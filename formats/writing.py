"""Outputs appear whole or not at all, and never in place of an input or of someone else's folder."""

import errno
import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from xlingual.errors import XlingualError
from xlingual.formats.reading import PathLike, inputs

MANIFEST = ".xlingual"  # lists what we wrote in a folder
_MANIFEST_VERSION = 1


def check_output(path: PathLike, *, folder: bool) -> Path:
    """Refuse a destination before any long work is done for it."""
    target = Path(os.path.realpath(path))
    if not target.exists():
        return target
    read = inputs()
    if target in read:
        raise XlingualError(f"{path} is an input of this job; write somewhere else")
    if target.is_dir() != folder:
        raise XlingualError(f"{path} is {'not ' * folder}a folder; give the name of a {'folder' if folder else 'file'}")
    if folder and any(target.iterdir()):
        if not (written := _written(target)):
            raise XlingualError(f"{path} holds files that xlingual did not write; give a new or empty folder")
        if clash := min((name for name in written if target / name in read), default=None):
            raise XlingualError(f"{path} holds {clash}, an input of this job; write somewhere else")
    return target


def _written(folder: Path) -> set[str]:
    """Nothing, unless the folder has a manifest that we understand."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {MANIFEST, *map(str, manifest["files"])} if manifest["version"] <= _MANIFEST_VERSION else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")


def _files(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_symlink() or not p.is_dir())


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
    if os.fspath(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir():
        with Path(path).open("wb") as device:
            yield device
    else:
        target = check_output(path, folder=False)
        partial = _beside(target)
        try:
            with _named_if_full(path), partial.open("xb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A folder that takes its name only when the block ends well.

    It replaces what we wrote there before. Files that the user has added since are kept.
    """
    target = check_output(path, folder=True)
    partial = _beside(target)
    partial.mkdir()
    try:
        with _named_if_full(path):
            yield partial
        manifest = {"version": _MANIFEST_VERSION, "files": _files(partial)}
        (partial / MANIFEST).write_text(json.dumps(manifest, indent=0))
        if target.exists():
            _keep_added_files(target, partial)
            _swap(target, partial)
        else:
            partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _keep_added_files(old: Path, new: Path) -> None:
    for name in sorted(set(_files(old)) - _written(old)):
        if os.path.lexists(new / name):
            raise XlingualError(f"{old / name} is not ours to replace; move it or write somewhere else")
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, new / name, follow_symlinks=False)


def _swap(target: Path, new: Path) -> None:
    """No call replaces a folder that holds files, so the old one steps aside, and comes back if that goes wrong."""
    inside, aside = Path.cwd() == target, _beside(target)
    try:
        target.rename(aside)
        new.rename(target)
    finally:
        if not target.exists():
            aside.rename(target)
        shutil.rmtree(aside, ignore_errors=True)
    if inside:
        os.chdir(target)


def write_lines(path: PathLike, lines: Iterable[str]) -> None:
    with new_file(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def file_name(utterance_id: str) -> str:
    """A name for an utterance's file that cannot lead out of its folder. Different ids get different names."""
    unsafe = '/\\%:*?"<>|'
    name = "".join(quote(c, safe="") if c in unsafe or not c.isprintable() else c for c in utterance_id)
    return "%2E" + name[1:] if name.startswith(".") else name
