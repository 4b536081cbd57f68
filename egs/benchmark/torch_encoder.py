"""The default encoder in torch, as a peer: the same layers on the same windows, in float32 on one thread.

Usage: torch_encoder.py DATA OUT. DATA has a wav.scp of mono files at 16 kHz, and OUT ends in .ark or .npz.
It calls torch's own functions, so that the peer does not pay for importing transformers.
"""

import struct
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
from safetensors import safe_open
from torch.nn import functional

from xlingual.formats.encoders import encode_coarse, find_encoder, hub, refine_frames
from xlingual.formats.encoders.mel import log_mel
from xlingual.formats.encoders.weights import CONFIG, WEIGHTS, read_object

ROOT = "model.encoder."


class Whisper:
    def __init__(self, folder: Path, depth: int):
        self.config = read_object(folder / CONFIG)
        self.depth = depth
        with safe_open(folder / WEIGHTS, framework="pt") as file:
            names = [name for name in file.keys() if name.startswith(ROOT)]  # noqa: SIM118
            self.tensors = {name.removeprefix(ROOT): file.get_tensor(name) for name in names}

    def of(self, name: str) -> tuple[torch.Tensor, torch.Tensor | None]:
        return self.tensors[f"{name}.weight"], self.tensors.get(f"{name}.bias")

    @torch.inference_mode()
    def __call__(self, samples: np.ndarray) -> list[np.ndarray]:
        hidden = torch.from_numpy(log_mel(samples, self.config["num_mel_bins"])).T[None]
        hidden = functional.gelu(functional.conv1d(hidden, *self.of("conv1"), padding=1))
        hidden = functional.gelu(functional.conv1d(hidden, *self.of("conv2"), padding=1, stride=2))[0].T
        hidden = self.tensors["embed_positions.weight"][: len(hidden)] + hidden
        outputs = []
        for index in range(self.depth):
            hidden = self.layer(f"layers.{index}", hidden)
            outputs.append(hidden.numpy())
        return outputs

    def layer(self, name: str, hidden: torch.Tensor) -> torch.Tensor:
        count, width = hidden.shape
        normal = functional.layer_norm(hidden, [width], *self.of(f"{name}.self_attn_layer_norm"))
        projected = (functional.linear(normal, *self.of(f"{name}.self_attn.{part}_proj")) for part in "qkv")
        heads = (part.view(1, count, self.config["encoder_attention_heads"], -1).transpose(1, 2) for part in projected)
        mixed = functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(count, width)
        hidden = functional.linear(mixed, *self.of(f"{name}.self_attn.out_proj")).add_(hidden)
        normal = functional.layer_norm(hidden, [width], *self.of(f"{name}.final_layer_norm"))
        wide = functional.gelu(functional.linear(normal, *self.of(f"{name}.fc1")))
        return functional.linear(wide, *self.of(f"{name}.fc2")).add_(hidden)


def encoded(data: Path):
    encoder = find_encoder()
    network = Whisper(hub.fetch_config(encoder.name, encoder.revision), max(encoder.layers))
    for line in sorted((data / "wav.scp").read_text().splitlines()):
        key, path = line.split(maxsplit=1)
        samples = soundfile.read(path, dtype="int16")[0].astype(np.float32)
        yield key, refine_frames(encoder, encode_coarse(encoder, samples, network), len(samples))


def main():
    data, out = map(Path, sys.argv[1:])
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if out.suffix == ".npz":
        np.savez(out, **dict(encoded(data)))
        return
    with out.open("wb") as archive:
        for key, frames in encoded(data):
            archive.write(f"{key} \0BFM ".encode() + struct.pack("<bibi", 4, len(frames), 4, frames.shape[1]))
            archive.write(frames.data)


if __name__ == "__main__":
    main()
