"""The seam for kinds of encoder.

A package registers a `Network` under the entry-point group `xlingual.encoders`, by the `model_type` that the
encoder's config.json gives. Fetching, digests, gain, windows and interpolation are done for it.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from xlingual.base.arrays import Floats32, Frames
from xlingual.errors import XlingualError
from xlingual.plugins import find_plugin

ENCODERS = "xlingual.encoders"
COARSE_SHIFT = 0.02  # seconds between a network's own frames
LEVEL = 0.1  # root mean square of the loudest speech that a network is given, where full scale is 1

Config = Mapping[str, Any]

_BUILT_IN = {"whisper": "Whisper", "wav2vec2": "Wav2Vec2", "hubert": "Wav2Vec2", "wavlm": "Wav2Vec2"}


class Shape(NamedTuple):
    depth: int
    width: int
    sample_rate: int = 16000


class Network(Protocol):
    @staticmethod
    def shape(config: Config) -> Shape:
        """What config.json says of the whole network. This is asked before any weights are fetched."""

    def __init__(self, folder: Path, config: Config, depth: int) -> None:
        """Load the first `depth` layers from the folder's safetensors."""

    def __call__(self, samples: Floats32) -> Sequence[Frames]:
        """Each loaded layer's output, (frames, width), for up to 20 seconds. Threads call this side by side.

        Frame i is centred at i times COARSE_SHIFT. The samples fill whole shifts, and give a frame for each.
        """


def network_class(name: str, config: Config) -> type[Network]:
    """What runs the encoder that has this configuration."""
    kind = str(config.get("model_type"))
    if kind in _BUILT_IN:
        module = import_module(f"{__package__}.{_BUILT_IN[kind].lower()}")
        return getattr(module, _BUILT_IN[kind])
    try:
        return cast(type[Network], find_plugin(ENCODERS, kind))
    except XlingualError:
        raise XlingualError(
            f"{name} is a model of type {kind!r}; "
            f"use a Whisper, wav2vec2, MMS, HuBERT or WavLM model, or install a plug-in for that type in {ENCODERS}"
        ) from None
