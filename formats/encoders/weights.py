"""An encoder's folder: config.json, and weights as safetensors in one file or in shards."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from xlingual.base.arrays import Floats32
from xlingual.errors import FormatError
from xlingual.formats.files.cache import remembered

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
NO_SAFETENSORS = f"has no {WEIGHTS}; other formats can run code, so save the model as safetensors and give that folder"


def read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise FormatError(path, f"cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise FormatError(path, f"is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise FormatError(path, "is not a JSON object")
    return content


def shard_names(index: Path) -> list[str]:
    shards = read_object(index).get("weight_map")
    if not isinstance(shards, dict) or not shards:
        raise FormatError(index, "has no weight_map")
    names = sorted(set(map(str, shards.values())))
    for name in names:
        if Path(name).name != name or not name.endswith(".safetensors"):
            raise FormatError(index, f"{name!r} is not a safetensors file beside the index")
    return names


def weight_files(folder: Path) -> list[Path]:
    """The files of weights, all of which exist."""
    if (folder / WEIGHTS).is_file():
        return [folder / WEIGHTS]
    if not (folder / INDEX).is_file():
        raise FormatError(folder, NO_SAFETENSORS)
    paths = [folder / name for name in shard_names(folder / INDEX)]
    for path in paths:
        if not path.is_file():
            raise FormatError(folder / INDEX, f"the shard {path.name} is missing")
    return paths


class Tensors:
    """The folder's tensors by name. Only those asked for are read."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.paths: dict[str, Path] = {}
        for path in weight_files(folder):
            with _opened(path) as file:
                self.paths.update(dict.fromkeys(file.keys(), path))

    def read(self, name: str, *shape: int) -> Floats32:
        if name not in self.paths:
            raise FormatError(self.folder, f"the weights lack {name}")
        with _opened(self.paths[name]) as file:
            tensor = file.get_tensor(name)
        if tensor.shape != shape:
            raise FormatError(self.paths[name], f"{name} has shape {tensor.shape}, where {CONFIG} implies {shape}")
        if tensor.dtype.kind in "iub":
            raise FormatError(self.paths[name], f"{name} is quantised; use the model's floating-point weights")
        return tensor.astype(np.float32, copy=False)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise FormatError(path, f"cannot be read as safetensors: {error}") from None


def digest_of(folder: Path) -> str:
    """The SHA-256 of the weights' file, as the hub shows it, or that of the shards' digests joined."""
    digests = [_file_digest(path) for path in weight_files(folder)]
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    """Hash a file once, and remember the result for as long as the file is untouched."""
    status = path.stat()
    # The change time is the system's own: a copy that keeps the modification time still moves it.
    identity = (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def digest() -> bytes:
        with _opened(path), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return remembered("weights", identity, digest).hex()
