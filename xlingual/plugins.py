"""The two seams for plug-ins. The built-in ones come in through them as any other does.

A package registers a class under the entry-point group `xlingual.extractors` or `xlingual.scorers`,
by the name in its `plugin` attribute. Its state is plain arrays, which `xlingual.formats.plugin` stores.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

from numpy.typing import NDArray

from xlingual.base.arrays import Floats, Frames
from xlingual.errors import XlingualError, some

EXTRACTORS = "xlingual.extractors"
SCORERS = "xlingual.scorers"
Arrays = Mapping[str, NDArray[Any]]


class Plugin(Protocol):
    plugin: ClassVar[str]

    @property
    def front_end(self) -> Any:
        """The features that it reads: a `FrontEnd`, which may itself hold an extractor."""

    def to_arrays(self) -> Arrays:
        """Its whole state but the front end, as arrays of numbers or text."""

    @classmethod
    def from_arrays(cls, arrays: Arrays, front_end: Any) -> Self: ...


@runtime_checkable
class FeatureExtractor(Plugin, Protocol):
    """Frames to frames."""

    @property
    def dimension(self) -> int: ...

    def extract(self, frames: Frames) -> Frames:
        """Map one utterance to as many rows of `dimension` columns."""


@runtime_checkable
class SegmentScorer(Plugin, Protocol):
    """Segments to a score for each phone."""

    @property
    def phones(self) -> Sequence[str]: ...

    def score(self, segments: Sequence[Frames]) -> Floats:
        """Log scores, (segments, phones). Only differences within a row carry meaning."""


def find_plugin(group: str, name: str) -> type[Plugin]:
    """The class that an installed package registered under this name."""
    from importlib.metadata import entry_points

    installed = entry_points(group=group)
    if name not in installed.names:
        raise XlingualError(f"no plug-in {name!r} in {group}; installed: {some(sorted(installed.names))}")
    return installed[name].load()
