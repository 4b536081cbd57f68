"""What a job may replace in a folder that is already there, and what stays.

Alignments and features have a file for each recording, so batches add up. Any other folder, such as a model, is one
whole: it is replaced as one, or not at all.
"""

import logging
import os
import re
import stat
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xlingual.errors import XlingualError, some
from xlingual.formats.files.jobs import Job
from xlingual.formats.files.manifest import MANIFEST, Entry, Manifest, Origin, digest, kind_of, read_manifest
from xlingual.formats.files.reading import PathLike, first_bytes, inputs, settings, status_of
from xlingual.formats.files.summaries import MERGERS, subject

CURE = "write somewhere else, or pass --overwrite"
BACKUP = ".xlingual-1.zip"
_BATCHED = ("alignments", "features")
_FINDINGS = (".tsv", ".html")  # a model works the same whatever these say
_LENGTH = re.compile(rb"xmax = ([0-9]+\.?[0-9]*)")
_SAME_SECONDS = 0.05

logger = logging.getLogger("xlingual")


def is_read_only(path: PathLike) -> bool:
    """The mode counts too, since it states a wish that holds for root as well."""
    status = status_of(path)
    return not (status and status.st_mode & 0o222 and os.access(path, os.W_OK))


def files_in(folder: Path) -> set[str]:
    """At any depth. A link counts as a file."""
    return set(_names_under(folder, "")) - {MANIFEST}


def _names_under(folder: PathLike, prefix: str) -> Iterator[str]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _names_under(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


class Succession:
    """`job` is to write the folder `target`, which the user calls `path`."""

    def __init__(self, job: Job, target: Path, path: PathLike):
        self._job = job
        self._target = target
        self._path = Path(path)
        self._overwrite = settings().overwrite
        self._present = files_in(target)
        stored = read_manifest(target)
        self._is_ours = stored is not None
        listed = stored or Manifest(None, {})
        self._kind = kind_of(listed.files)
        self._old = replace(listed, files={n: entry for n, entry in listed.files.items() if n in self._present})

    @property
    def is_rerun(self) -> bool:
        return bool(self._old.files) and self._old.is_from(self._job.name)

    @property
    def is_empty(self) -> bool:
        return not self._present

    def check(self) -> None:
        """Refuse all that can be known before the work."""
        if self.is_empty:
            return
        self._spare_inputs(self._old.files)
        if not self._overwrite:
            self._check_writer()
            self._check_speech()
        if self._kind not in _BATCHED:
            parts = (name for name in self._old.files if not name.endswith(_FINDINGS))
            if held := self._held(parts):
                self._check_unlocked(held)
                raise XlingualError(f"{self._listed(held)}: changed since xlingual wrote this {self._kind}; {CURE}")

    def settle(self, new: Path) -> tuple[Manifest, set[str]]:
        """Take out of `new` what must not replace an earlier file. Returns its manifest, and the files that stay."""
        self.check()
        made = files_in(new)
        kind = kind_of(made)
        ours = self._old.files if kind == self._kind or not made else {}
        if self._old.files and not ours and not self._overwrite:
            raise XlingualError(f"{self._path} holds {self._kind} of another job; {CURE}")
        self._check_strangers(made & (self._present - ours.keys()))
        batched = (kind if made else self._kind) in _BATCHED
        outdated = {name for name in ours if name in made or not batched or self._is_of_this_batch(name)}
        self._check_lengths(new, made & outdated)

        held = self._held(outdated)
        if held:
            message = "kept, as changed or made read-only since xlingual wrote them (--overwrite replaces edits): %s"
            logger.warning(message, self._listed(held))
        kept = (self._present - outdated - made) | held
        entries = {name: ours[name] for name in kept & ours.keys()}
        for name in made & held:
            (new / name).unlink()
        if batched:
            for name in (MERGERS.keys() & (made | outdated)) - kept:
                MERGERS[name](self._target / name, new / name, entries.keys() - MERGERS.keys())
        for name in files_in(new):
            entries[name] = Entry(digest(f"{new}/{name}"), self._origin(name) if batched else None)
        if self._old.job is None and not self._overwrite and BACKUP not in kept:
            self._back_up(new, [name for name in ours if not name.endswith((".htk", ".wav"))])
        return Manifest(self._job.name, entries, frozenset() if batched else self._speech()), kept

    def _back_up(self, new: Path, names: Collection[str]) -> None:
        """Only times show the edits in a folder of version 1, and a plain copy of it has lost those."""
        if names:
            with zipfile.ZipFile(new / BACKUP, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
                for name in sorted(name for name in names if (self._target / name).is_file()):
                    archive.write(self._target / name, name)
            logger.info("%s has what an earlier xlingual left in this folder", self._path / BACKUP)

    def _check_writer(self) -> None:
        if not self._is_ours:
            raise XlingualError(f"{self._path} holds files that xlingual did not write; give a new or empty folder")
        if self._old.files and not self.is_rerun:
            writer = f"`{self._old.job.replace('_', ' ')}`" if self._old.job else "another job"
            raise XlingualError(f"{self._path} holds what {writer} wrote ({self._kind}); {CURE}")

    def _check_speech(self) -> None:
        if self._old.speech and self._speech() and self._old.speech.isdisjoint(self._speech()):
            raise XlingualError(f"{self._path} was made from other speech; {CURE}")
        for name, entry in self._old.files.items():
            if entry.origin and (origin := self._origin(name)) and not origin.matches(entry.origin):
                earlier, now = (os.path.normpath(self._target / each.path) for each in (entry.origin, origin))
                other = f"other utterances of {now}" if earlier == now else f"{earlier}, not from {now}"
                raise XlingualError(f"{self._path / name} was made from {other}; {CURE}")

    def _check_strangers(self, names: Collection[str]) -> None:
        """`names` are new files, in place of some that the job did not write."""
        if names and not self._overwrite:
            raise XlingualError(f"{self._listed(names)}: not ours to replace; move it, {CURE}")
        self._spare_inputs(names)
        self._check_unlocked(names)

    def _check_unlocked(self, names: Iterable[str]) -> None:
        if locked := [name for name in names if self._is_locked(name)]:
            raise XlingualError(f"{self._listed(locked)}: read-only; write somewhere else")

    def _check_lengths(self, new: Path, names: Iterable[str]) -> None:
        """Version 1 names no recordings, but a TextGrid is as long as its own."""
        for name in () if self._overwrite else names:
            if name.endswith(".TextGrid") and not self._old.files[name].origin and self._origin(name):
                found = [_LENGTH.search(first_bytes(folder / name, 200)) for folder in (self._target, new)]
                lengths = [float(length[1]) for length in found if length]
                if len(lengths) == 2 and abs(lengths[0] - lengths[1]) > _SAME_SECONDS:
                    raise XlingualError(f"{self._path / name} was made from a recording of another length; {CURE}")

    def _spare_inputs(self, names: Collection[str]) -> None:
        read = inputs() if names else set()
        inside = {path.relative_to(self._target).as_posix() for path in read if path.is_relative_to(self._target)}
        for name in sorted(names) if inside else ():
            if name in inside or any(folder.as_posix() in inside for folder in Path(name).parents):
                raise XlingualError(f"{self._path} holds {name}, an input of this job; write somewhere else")

    def _held(self, names: Iterable[str]) -> set[str]:
        """Those of our files that have become the user's."""
        return {name for name in names if self._is_locked(name) or (not self._overwrite and self._is_changed(name))}

    def _is_locked(self, name: str) -> bool:
        path = f"{self._target}/{name}"
        return is_read_only(path) and not Path(path).is_symlink()

    def _is_changed(self, name: str) -> bool:
        path = f"{self._target}/{name}"
        status = status_of(path, follow=False)
        return not (status and stat.S_ISREG(status.st_mode) and digest(path) == self._old.files[name].digest)

    def _is_of_this_batch(self, name: str) -> bool:
        if name in MERGERS:
            return True
        earlier = self._old.files[name].origin
        origin = self._origin(name)
        return bool(earlier and origin and origin.matches(earlier))

    def _origin(self, name: str) -> Origin | None:
        """With its path from the folder, so that the two can move together."""
        origins = {} if name in MERGERS else self._job.origins()
        origin = origins.get(subject(name)) if origins else None
        return origin and origin._replace(path=os.path.relpath(origin.path, self._target))

    def _speech(self) -> frozenset[str]:
        return frozenset(origin.fingerprint for origin in self._job.origins().values())

    def _listed(self, names: Iterable[str]) -> str:
        return some((self._path / name for name in sorted(names)), 30)
