"""The encoder of OpenAI's Whisper, in NumPy, on a window as long as the speech and not padded to 30 seconds."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats32, Frames
from xlingual.formats.encoders.integers import IntegerMatrix, suits
from xlingual.formats.encoders.kernels import exponentials, gelu, layer_norm
from xlingual.formats.encoders.mel import RATE, log_mel
from xlingual.formats.encoders.network import Config, Shape
from xlingual.formats.encoders.weights import Tensors

_POSITIONS = 1500
_SIZES = ("encoder_layers", "d_model", "encoder_attention_heads", "encoder_ffn_dim", "num_mel_bins")


class _Affine(NamedTuple):
    weight: Floats32  # (outputs, inputs), or (width,) in a layer norm
    bias: Floats32


class _Linear:
    """In integers where those are faster."""

    def __init__(self, weight: Floats32, bias: Floats32):
        self.multiply = IntegerMatrix(weight) if suits(weight) else partial(_product, weight)
        self.bias = bias

    def __call__(self, inputs: Floats32) -> Floats32:
        outputs = self.multiply(inputs)
        outputs += self.bias
        return outputs

    def activated(self, inputs: Floats32) -> Floats32:
        outputs = self.multiply(inputs)
        gelu(outputs, self.bias)
        return outputs


def _product(weight: Floats32, inputs: Floats32) -> Floats32:
    return inputs @ weight.T


class Whisper:
    @staticmethod
    def shape(config: Config) -> Shape:
        for key in _SIZES:
            if not isinstance(config[key], int) or config[key] < 1:
                raise ValueError(f"{key} must be a positive whole number, not {config[key]!r}")
        if config["d_model"] % config["encoder_attention_heads"]:
            raise ValueError("d_model must be a multiple of encoder_attention_heads")
        if config.get("activation_function", "gelu") != "gelu":
            raise ValueError(f"the activation must be gelu, not {config['activation_function']}")
        return Shape(config["encoder_layers"], config["d_model"], RATE)

    def __init__(self, folder: Path, config: Config, depth: int):
        tensors = Tensors(folder)
        root = "encoder" if "encoder.conv1.weight" in tensors.paths else "model.encoder"
        width = config["d_model"]
        self.channels = config["num_mel_bins"]
        self.first = _read_convolution(tensors, f"{root}.conv1", width, self.channels)
        self.second = _read_convolution(tensors, f"{root}.conv2", width, width)
        positions = config.get("max_source_positions", _POSITIONS)
        self.positions = tensors.read(f"{root}.embed_positions.weight", positions, width)
        self.layers = [_Layer(tensors, f"{root}.layers.{index}", config) for index in range(depth)]

    def __call__(self, samples: Floats32) -> list[Frames]:
        hidden = self.first.activated(_neighbours(log_mel(samples, self.channels), stride=1))
        hidden = self.second.activated(_neighbours(hidden, stride=2))
        hidden += self.positions[: len(hidden)]
        outputs = []
        for layer in self.layers:
            hidden = layer(hidden)
            outputs.append(hidden)
        return outputs


class _Layer:
    def __init__(self, tensors: Tensors, name: str, config: Config):
        width = config["d_model"]
        inner = config["encoder_ffn_dim"]
        self.heads = config["encoder_attention_heads"]
        query = _read_affine(tensors, f"{name}.self_attn.q_proj", width, width)
        key = tensors.read(f"{name}.self_attn.k_proj.weight", width, width)
        value = _read_affine(tensors, f"{name}.self_attn.v_proj", width, width)
        scale = np.float32((width // self.heads) ** -0.5)
        self.project = _Linear(
            np.concatenate([query.weight * scale, key, value.weight]),
            np.concatenate([query.bias * scale, np.zeros(width, np.float32), value.bias]),
        )
        self.attention_norm = _read_affine(tensors, f"{name}.self_attn_layer_norm", width)
        self.merge = _Linear(*_read_affine(tensors, f"{name}.self_attn.out_proj", width, width))
        self.final_norm = _read_affine(tensors, f"{name}.final_layer_norm", width)
        self.widen = _Linear(*_read_affine(tensors, f"{name}.fc1", inner, width))
        self.narrow = _Linear(*_read_affine(tensors, f"{name}.fc2", width, inner))

    def __call__(self, inputs: Frames) -> Frames:
        hidden = self.merge(self._attend(layer_norm(inputs, *self.attention_norm)))
        hidden += inputs
        hidden += self.narrow(self.widen.activated(layer_norm(hidden, *self.final_norm)))
        return hidden

    def _attend(self, inputs: Frames) -> Frames:
        count = len(inputs)
        projected = self.project(inputs).reshape(count, 3, self.heads, -1)
        queries, keys, values = projected.transpose(1, 2, 0, 3)  # each (heads, frames, head width)
        mixed = np.empty_like(inputs).reshape(count, self.heads, -1)
        scores = np.empty((count, count), np.float32)
        for head in range(self.heads):  # one at a time, so that the scores stay in cache
            np.matmul(queries[head], keys[head].T, out=scores)
            sums = exponentials(scores, scores.max(axis=1))
            np.divide(scores @ values[head], sums, out=mixed[:, head])
        return mixed.reshape(inputs.shape)


def _read_affine(tensors: Tensors, name: str, *shape: int) -> _Affine:
    return _Affine(tensors.read(f"{name}.weight", *shape), tensors.read(f"{name}.bias", shape[0]))


def _read_convolution(tensors: Tensors, name: str, outputs: int, inputs: int) -> _Linear:
    """A convolution of three taps, as a matrix for the rows of `_neighbours`."""
    weight, bias = _read_affine(tensors, name, outputs, inputs, 3)
    return _Linear(weight.transpose(0, 2, 1).reshape(outputs, -1), bias)


def _neighbours(frames: Frames, stride: int) -> Frames:
    """Every `stride`th frame between the one before and the one after."""
    padded = np.pad(frames, ((1, 1), (0, 0)))
    return np.hstack([padded[:-2:stride], padded[1:-1:stride], padded[2::stride]])
