"""The files that the toolkits wrote are committed as archives, in which twins and related models take little room."""

import atexit
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np


def unpacked(toolkit):
    """A folder with the files of `data/TOOLKIT/files.tar.xz`, which lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(prefix=f"xlingual-{toolkit}-")).resolve()
    atexit.register(shutil.rmtree, folder)
    with tarfile.open(Path(__file__).parent / "data" / toolkit / "files.tar.xz") as archive:
        archive.extractall(folder)
    return folder


def spaced(frames, count):
    """So many frames at even steps, with the first and the last. One frame too many or too few moves the others."""
    return frames[np.linspace(0, len(frames) - 1, count).round().astype(int)]
