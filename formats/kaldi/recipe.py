"""What the recipe around a folder tells of it: which data a system was made from, and with which options."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from xlingual.formats.files.reading import PathLike, first_bytes

KINDS = ("mfcc", "plp", "fbank")
_HEAD = 1 << 13  # bytes of a log or a script that hold its first line
_DATA_IN_LOG = re.compile(r"scp:(\S+?)/split\d+(?:utt)?/\d+/feats\.scp")
_KIND_IN_ARCHIVE = re.compile(rf"raw_({'|'.join(KINDS)})_[^/\s]*\.ark")  # as steps/make_*.sh name them
_LOGS = 50


def places_around(folder: PathLike) -> list[Path]:
    """The folder, and those above it that could be its recipe's."""
    path = Path(folder).absolute()
    return list(dict.fromkeys([path, *path.parents[:3], *path.resolve().parents[:3]]))


def _head(path: Path) -> str:
    return first_bytes(path, _HEAD).decode(errors="replace") if path.is_file() else ""


def logged(folder: Path, jobs: str, pattern: re.Pattern[str]) -> Iterator[str]:
    """The first group of `pattern` in the commands that open the logs of these `jobs`, a glob."""
    for log in islice((folder / "log").glob(jobs), _LOGS):
        if match := pattern.search(_head(log)):
            yield match[1]


def logged_data(folder: Path) -> Path | None:
    """The data folder that the logs of an experiment name, if it is still there."""
    named = (place / name for name in logged(folder, "a*.1.log", _DATA_IN_LOG) for place in places_around(folder))
    return next((data for data in named if (data / "feats.scp").is_file()), None)


def data_folders(folder: Path) -> list[Path]:
    """Those with features that this folder may have been made from."""
    if (folder / "feats.scp").is_file():
        return [folder]
    if data := logged_data(folder):
        return [data]
    recipe = next((place for place in places_around(folder) if (place / "conf").is_dir()), None)
    scripts = recipe.glob("data/*/feats.scp") if recipe else ()
    return sorted(script.parent for script in scripts if "hires" not in script.parent.name)  # those are for networks


def _confs_in(place: Path) -> list[Path]:
    return [conf for kind in KINDS if (conf := place / "conf" / f"{kind}.conf").is_file()]


def archive_kind(data: Path) -> str | None:
    """The kind of features that the names in `feats.scp` show."""
    match = _KIND_IN_ARCHIVE.search(_head(data / "feats.scp"))
    return match[1] if match else None


def _nearest_confs(folder: Path) -> list[Path]:
    return next(filter(None, map(_confs_in, places_around(folder))), [])


def _confs_of_data(data: Path) -> list[Path]:
    kind = archive_kind(data)
    return [conf for conf in _nearest_confs(data) if kind in (None, conf.stem)]


def feature_confs(folder: PathLike) -> list[Path]:
    """The option files that may describe the features of a data, lang or experiment folder, likeliest first.

    A recipe's `conf/` holds files that it never used, so the copies that Kaldi keeps with the data count first.
    """
    path = Path(folder).absolute()
    if (path / "feats.scp").is_file():
        return _confs_of_data(path)
    if own := _confs_in(path):
        return own
    folders = sorted(data_folders(path), key=lambda data: data.name != "train")
    confs = [conf for data in folders for conf in _confs_of_data(data)]
    return list(dict.fromkeys(confs)) if folders else _nearest_confs(path)
