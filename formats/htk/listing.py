"""Which files of a model folder are which. They are told apart by what they hold, not by what they are called."""

import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import webencodings

from xlingual.errors import FormatError, some
from xlingual.formats.files.reading import first_bytes, read_bytes
from xlingual.formats.htk.config import CODING_KEYS, Config, read_config
from xlingual.formats.htk.hmm_list import read_hmm_list
from xlingual.formats.htk.kind import Kind

_OPENING_BYTES = 1 << 13
_MACROS = re.compile(r"\s*(?:~[ohsmuvitwdxjOHSMUVITWDXJ]\s*[\s\"'<:]|#!MMF!#|<(?i:BEGINHMM)>|:\x00)")
_HMM_NAME = re.compile(rb'~[hH]\s*"?([^\s"]{1,99})"?\s*(?:<(?i:BEGINHMM)>|:\x00)')
_TARGET_KIND = re.compile(r"^[ \t]*(\w+\s*:\s*)?TARGETKIND\s*=", re.IGNORECASE | re.MULTILINE)
# Backups, and what is no part of a model and so may be a Git LFS pointer that was never fetched.
_BESIDE = re.compile(r"\..*|.*~|.*\.(bak|orig|old|html|pdf|png|wav|flac|npz|zip|tar|tgz|ark)")
_NOT_A_LIST = re.compile(r"dict|lex|\.(mlf|tsv|scp|repl|html|json|npz|ctm)$|^(LICEN|COPY|README)", re.IGNORECASE)
_NOT_A_CONFIG = re.compile(r"\.(sh|md|py|log|pl|html)$|^README", re.IGNORECASE)


def opening(path: Path) -> str:
    """Enough of a file's text to tell what it is."""
    start = first_bytes(path, _OPENING_BYTES)
    if start.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            start = zlib.decompressobj(wbits=31).decompress(start, _OPENING_BYTES)
    return webencodings.decode(start, "utf-8")[0]


def opens_an_mmf(text: str) -> bool:
    return _MACROS.match(text) is not None


class Listing:
    def __init__(self, folder: Path):
        self.folder = folder
        files = (path for path in sorted(folder.iterdir()) if path.is_file() and not _BESIDE.fullmatch(path.name))
        self._openings = {path: opening(path) for path in files}

    def model_sets(self) -> list[list[Path]]:
        """The MMFs to read in turn; several such lists if more than one file defines the same HMMs."""
        files = sorted((path for path, text in self._openings.items() if opens_an_mmf(text)), key=self._turn)
        if not files:
            raise FormatError(self.folder, "holds no model: expected HTK's definitions or Kaldi's final.mdl")
        if len(files) == 1:
            return [files]
        names = {path: self._hmm_names(path) for path in files}
        shared, holders = [path for path in files if not names[path]], [path for path in files if names[path]]
        holders = [path for path in holders if names[path] != {b"proto"}] or holders
        defined = [name for path in holders for name in names[path]]
        if len(defined) == len(set(defined)):
            return [[*shared, *holders]]
        return [[*shared, path] for path in [path for path in holders if path.name == "hmmdefs"] or holders]

    def _turn(self, path: Path) -> tuple[bool, bool]:
        """Options come first, and macros before the HMMs that may use them."""
        text = self._openings[path].lower()
        return "~o" not in text, "~h" in text

    def _hmm_names(self, path: Path) -> set[bytes]:
        text = self._openings[path]
        names = {*_HMM_NAME.findall(text.encode()), *_HMM_NAME.findall(read_bytes(path))}
        return names or ({bytes(Path(path.name))} if "<BEGINHMM>" in text.upper() else set())

    def hmm_list(self, defined: Collection[str]) -> dict[str, str] | None:
        """The longest list that names only HMMs that are defined."""
        lists = {}
        for path in (path for path in self._openings if self._may_list(path, defined)):
            with suppress(FormatError):
                lists[path] = read_hmm_list(path)
        missing = {path: sorted(set(listed.values()).difference(defined)) for path, listed in lists.items()}
        if whole := [listed for path, listed in lists.items() if not missing[path]]:
            return max(whole, key=len)
        if broken := next((path for path in lists if "list" in path.name.lower()), None):
            raise FormatError(broken, f"names HMMs that are not defined: {some(missing[broken])}")
        return None

    def _may_list(self, path: Path, defined: Collection[str]) -> bool:
        rows = [fields for line in self._openings[path].splitlines()[:20] if (fields := line.split())]
        known = sum(len(row) < 3 and row[-1].strip('"') in defined for row in rows)
        return 2 * known >= max(len(rows), 1) and not _NOT_A_LIST.search(path.name)

    def config(self, kind: Kind | None) -> Config:
        """All that the folder's configs say of features of this kind. They must not disagree."""
        paths = (path for path, text in self._openings.items() if _TARGET_KIND.search(text))
        configs = [read_config([path]) for path in paths if not _NOT_A_CONFIG.search(path.name)]
        configs = [config for config in configs if kind and config.kind and config.kind.base == kind.base]
        merged = Config()
        for config in sorted(configs, key=lambda config: config.kind == kind):
            for key in sorted(CODING_KEYS & merged.keys() & config.keys()):
                if merged[key].value() != config[key].value():
                    raise config[key].refuse(f"{key} differs from that in {merged[key].path}; name one config with -C")
            merged |= config
        return merged
