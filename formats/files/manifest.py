"""`.xlingual`: which job wrote a folder, from what speech, and what each file held when it did."""

import hashlib
import io
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike

MANIFEST = ".xlingual"
VERSION = 2
_BLOCK = 1 << 16
_COPYING_SECONDS = 2  # by which the files of a copied folder may be younger than its manifest

# Version 1 names no job. These are the jobs that wrote each kind of folder then.
_LABELLERS = {"align", "decode", "gpdm_classify", "gpdm_rescore", "convert", ""}
_FIRST_WRITERS = {
    "demo": {"demo"},
    "model": {"train", "adapt", "reduce", "estimate", "assemble", "mpcca_export", "convert", ""},
    "alignments": _LABELLERS,
    "features": {"features", "mpcca_extract", "convert", ""},
}


class Origin(NamedTuple):
    """The recording that a file was made from, and the utterances of it, if it has several."""

    path: str
    fingerprint: str
    utterances: tuple[str, ...] = ()

    def matches(self, other: Origin) -> bool:
        """A recording stays the same one when it is moved, or when it is edited in place."""
        if self.utterances and other.utterances and set(self.utterances).isdisjoint(other.utterances):
            return False
        return self.path == other.path or self.fingerprint == other.fingerprint


class Entry(NamedTuple):
    digest: str  # empty if a person has changed the file, and we never knew what it held before
    origin: Origin | None = None


@dataclass(frozen=True)
class Manifest:
    """`job` is None in version 1. `speech` has the fingerprints of the recordings that a model was made from."""

    job: str | None
    files: Mapping[str, Entry]
    speech: frozenset[str] = field(default_factory=frozenset)

    def is_from(self, job: str) -> bool:
        if self.job is not None:
            return job == self.job
        if "report.html" in self.files:
            return job == "transfer"
        if "confidence.tsv" in self.files:
            return job == "align"
        writers = _FIRST_WRITERS.get(kind_of(self.files), {""})
        return job in writers or ("ali.1.gz" in self.files and job in _LABELLERS)


def kind_of(names: Collection[str]) -> str:
    """What a folder with these files is: demo, model, alignments, features or other."""
    if "russian/lexicon.txt" in names:
        return "demo"
    if any(name in names for name in ("hmmdefs", "final.mdl", "model.zip")):
        return "model"
    if any(name.endswith((".TextGrid", ".lab", ".eaf", ".srt", ".vtt")) for name in names):
        return "alignments"
    return "features" if "features.scp" in names else "other"


def digest(path: PathLike) -> str:
    """`hashlib.file_digest` would clear a large buffer for each of many small files."""
    sha256 = hashlib.sha256()
    with io.FileIO(path) as file:
        while block := file.read(_BLOCK):
            sha256.update(block)
    return sha256.hexdigest()


def read_manifest(folder: Path) -> Manifest | None:
    """None unless the folder has a manifest that can be understood."""
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored["version"] > VERSION:
            raise FormatError(folder / MANIFEST, f"version {stored['version']} of this file needs a newer xlingual")
        if stored["version"] == 1:
            return Manifest(None, {name: _entry_by_time(folder, name) for name in stored["files"]})
        files = {name: _entry(entry) for name, entry in stored["files"].items()}
        return Manifest(stored["job"], files, frozenset(stored["speech"].split()))
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return None


def _entry(stored: dict[str, Any]) -> Entry:
    if "recording" not in stored:
        return Entry(stored["sha256"])
    origin = Origin(stored["recording"], stored["fingerprint"], tuple(stored["utterances"]))
    return Entry(stored["sha256"], origin)


def _entry_by_time(folder: Path, name: str) -> Entry:
    """Version 1 has no digests, but it was written last. A file that was moved in shows by its status time."""
    path = folder / name
    if not path.is_file():
        return Entry("")
    own = path.stat()
    listed = (folder / MANIFEST).stat()
    changed = own.st_mtime_ns > listed.st_mtime_ns or own.st_ctime > listed.st_ctime + _COPYING_SECONDS
    return Entry("" if changed else digest(path))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    files: dict[str, dict[str, object]] = {}
    for name, (sha256, origin) in sorted(manifest.files.items()):
        files[name] = {"sha256": sha256}
        if origin:
            files[name] |= {"recording": origin.path, "fingerprint": origin.fingerprint}
            files[name]["utterances"] = origin.utterances
    stored = {"version": VERSION, "job": manifest.job, "speech": " ".join(sorted(manifest.speech)), "files": files}
    (folder / MANIFEST).write_text(json.dumps(stored))
