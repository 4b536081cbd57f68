"""Which pretrained speech encoder makes the frames. `xlingual.formats.encoders` finds it and runs it."""

from dataclasses import dataclass

from xlingual.base.clock import Clock
from xlingual.errors import XlingualError


@dataclass(frozen=True)
class Encoder:
    """The outputs of some layers of a pretrained network, side by side. Times are in seconds.

    >>> encoder = Encoder("openai/whisper-base", None, "07cadb9f", layers=(3, 4), width=512)
    >>> encoder.dimension, encoder.frame_count(16000)
    (1024, 100)
    """

    name: str  # on the Hugging Face hub, or an absolute folder
    revision: str | None  # the hub's commit; a folder has none
    digest: str  # SHA-256 of the weights
    layers: tuple[int, ...]  # from 1
    width: int  # of one layer
    sample_rate: int = 16000
    shift: float = 0.01
    audio_channel: int | None = None  # from 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))  # JSON gives back a list
        if not self.layers or not all(isinstance(layer, int) and layer >= 1 for layer in self.layers):
            raise XlingualError(f"an encoder needs one or more layers, counted from 1, not {list(self.layers)}")
        if len(set(self.layers)) < len(self.layers):
            raise XlingualError(f"an encoder's layers must differ, not {list(self.layers)}")
        limits = {
            "encoder's width": (self.width, 1, 32767),
            "sample rate": (self.sample_rate, 1000, 384000),
            "frame shift": (self.shift, 0.001, 1),
            "audio channel": (self.audio_channel or 0, 0, 1023),
        }
        for name, (value, lowest, highest) in limits.items():
            if not lowest <= value <= highest:
                raise XlingualError(f"the {name} must be from {lowest:g} to {highest:g}, not {value:g}")

    @property
    def dimension(self) -> int:
        return len(self.layers) * self.width

    @property
    def clock(self) -> Clock:
        """It has no offset, so the labels that HTK and Kaldi write for these frames are true times."""
        return Clock(self.shift, 0.0)

    def frame_count(self, sample_count: int) -> int:
        """How many frames have their centres in a recording of this length."""
        return int(sample_count / (self.shift * self.sample_rate) + 0.5)
