"""Wide frames, and a second source of frames to go beside what is kept of them."""

from dataclasses import dataclass
from typing import ClassVar, Self

from xlingual.base.arrays import Frames
from xlingual.frontend.chain import FrontEnd
from xlingual.plugins import Arrays

_NARROW = 160  # columns


def is_wide(front_end: FrontEnd) -> bool:
    """Whether a plug-in must project its frames before it can learn covariances: an encoder's, or as many columns."""
    return front_end.dimension > _NARROW or bool(front_end.encoder and not front_end.stages)


@dataclass(frozen=True)
class Beside:
    """The extractor that passes its own features on. It has no file but that of the plug-in which reads them."""

    plugin: ClassVar[str] = "beside"
    front_end: FrontEnd

    @property
    def dimension(self) -> int:
        return self.front_end.dimension

    def extract(self, frames: Frames) -> Frames:
        return frames

    def to_arrays(self) -> Arrays:
        return {}

    @classmethod
    def from_arrays(cls, arrays: Arrays, front_end: FrontEnd) -> Self:
        return cls(front_end)
