"""From a name to the record of an encoder, and from the record to its network."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from threading import Lock

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.encoders import hub
from xlingual.formats.encoders.network import Config, Network, Shape, network_class
from xlingual.formats.encoders.weights import CONFIG, digest_of, read_object
from xlingual.frontend.encoder import Encoder

DEFAULT_ENCODER = "openai/whisper-base"
_PINNED = {DEFAULT_ENCODER: "e37978b90ca9030d5170a5c07aadb050351a65bb"}
_LOADING = Lock()


def find_encoder(name_or_folder: str | Path = DEFAULT_ENCODER, layers: Sequence[int] | None = None) -> Encoder:
    """The encoder in a folder, or of a name on the Hugging Face hub, which is fetched if it is not cached.

    `layers` count from 1. The default is the one layer that is likely to tell phones apart best.
    """
    name = os.fspath(name_or_folder)
    local = Path(name).expanduser()
    if isinstance(name_or_folder, Path) or name.startswith((".", "~")) or local.exists():
        name = str(local.resolve())
    folder = _folder(name, _PINNED.get(name))
    config = read_object(folder / CONFIG)
    shape = _shape(name, folder, config)
    if layers is None:
        layers = [_default_layer(config, shape.depth)]
    _check_layers(name, layers, shape)
    revision = None
    if not Path(name).is_absolute():
        hub.fetch_weights(name, folder)
        revision = folder.name
    return Encoder(name, revision, digest_of(folder), tuple(layers), shape.width, shape.sample_rate)


def load_network(encoder: Encoder) -> Network:
    """The encoder's layers up to the last that it uses. A process loads them once."""
    with _LOADING:
        return _load(
            encoder.name,
            encoder.revision,
            encoder.digest,
            Shape(max(encoder.layers), encoder.width, encoder.sample_rate),
        )


@cache
def _load(name: str, revision: str | None, digest: str, wanted: Shape) -> Network:
    folder = _folder(name, revision)
    config = read_object(folder / CONFIG)
    shape = _shape(name, folder, config)
    if not Path(name).is_absolute():
        hub.fetch_weights(name, folder)
    found = digest_of(folder)
    if found != digest:
        raise XlingualError(
            f"the weights in {folder} are not those that the model was made with (SHA-256 {found[:12]}, "
            f"not {digest[:12]}); put the first ones back, or make the model again"
        )
    _check_layers(name, [wanted.depth], shape)
    if shape._replace(depth=wanted.depth) != wanted:
        raise XlingualError(
            f"the encoder {name} has width {shape.width} at {shape.sample_rate} Hz, "
            f"not {wanted.width} at {wanted.sample_rate} Hz"
        )
    return network_class(name, config)(folder, config, wanted.depth)


def _folder(name: str, revision: str | None) -> Path:
    folder = Path(name)
    if not folder.is_absolute():
        return hub.fetch_config(name, revision)
    if not (folder / CONFIG).is_file():
        raise XlingualError(f"the encoder {folder} is not a folder that holds {CONFIG} and safetensors weights")
    return folder


def _shape(name: str, folder: Path, config: Config) -> Shape:
    try:
        return network_class(name, config).shape(config)
    except KeyError as error:
        raise FormatError(folder / CONFIG, f"lacks {error}") from None
    except (TypeError, ValueError) as error:
        raise FormatError(folder / CONFIG, str(error)) from None


def _default_layer(config: Config, depth: int) -> int:
    """Phones are clearest two thirds of the way up Whisper, and half way up the wav2vec2 family."""
    share = 2 / 3 if config["model_type"] == "whisper" else 1 / 2
    return max(round(share * depth), 1)


def _check_layers(name: str, layers: Sequence[int], shape: Shape) -> None:
    for layer in layers:
        if not 1 <= layer <= shape.depth:
            raise XlingualError(f"the encoder {name} has layers 1 to {shape.depth}, and no layer {layer}")
