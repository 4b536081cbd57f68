"""The subfolder `adapted`: the same HMMs for speech that CMLLR has adapted, and the training speakers' transforms."""

import logging
from hashlib import sha256
from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.files.reading import read_bytes, read_text
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.config import read_config
from xlingual.formats.htk.mmf.reader import build_model, read_definitions
from xlingual.formats.htk.mmf.writer import MmfWriter
from xlingual.formats.speakers import write_htk_transforms
from xlingual.model import AcousticModel

FOLDER = "adapted"
_TWIN = "unadapted.sha256"  # of the hmmdefs above, which HERest may replace

logger = logging.getLogger("xlingual")


def _digest(folder: Path) -> str:
    return sha256(read_bytes(folder / "hmmdefs")).hexdigest()


def write_adapted(folder: Path, model: AcousticModel, binary: bool) -> None:
    """`folder` already holds the model itself."""
    if sat := model.speaker_adaptive:
        (home := folder / FOLDER).mkdir()
        writer = MmfWriter(model.for_adapted_speech(), binary)
        (home / "macros").write_bytes(writer.options)
        (home / "hmmdefs").write_bytes(b"".join([*writer.macros, *writer.hmms]))
        write_lines(home / _TWIN, [_digest(folder)])
        write_htk_transforms(home, sat.transforms)


def with_adapted(model: AcousticModel, folder: Path) -> AcousticModel:
    home = folder / FOLDER
    if not all(path.is_file() for path in (home / _TWIN, folder / "hmmdefs")):
        return model
    if read_text(home / _TWIN).strip() != _digest(folder):
        logger.warning("%s is not used, since the hmmdefs beside it has changed", home)
        return model
    files = [home / "macros", home / "hmmdefs"]
    twin = build_model(read_definitions(files), files[-1], None, read_config([]), None)
    if twin.hmms != model.hmms or twin.dimension != model.dimension:
        raise FormatError(files[-1], f"does not define the HMMs of {folder}")
    return model.with_sat(twin.mixtures)
