"""A Whisper encoder that is small enough for any test, with seeded random weights."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WIDTH = 32
DEPTH = 3
CONFIG = {
    "model_type": "whisper",
    "d_model": WIDTH,
    "encoder_layers": DEPTH,
    "encoder_attention_heads": 4,
    "encoder_ffn_dim": 2 * WIDTH,
    "num_mel_bins": 80,
    "max_source_positions": 1500,
}


def tiny_weights(seed=0):
    """Attention and positions are weak, so a frame tells mostly of its own sound, and models can be trained on it."""
    random = np.random.RandomState(seed)  # unlike a Generator's, its stream is the same in every NumPy
    weights = {"embed_positions.weight": 0.02 * random.randn(1500, WIDTH)}

    def add(name, *shape, gain=1.0):
        weights[f"{name}.weight"] = gain * random.randn(*shape) / np.sqrt(np.prod(shape[1:]))
        if not name.endswith("k_proj"):
            weights[f"{name}.bias"] = 0.1 * random.randn(shape[0])

    def add_norm(name):
        add(name, WIDTH, gain=0.1)
        weights[f"{name}.weight"] += 1

    add("conv1", WIDTH, 80, 3, gain=2)
    add("conv2", WIDTH, WIDTH, 3, gain=2)
    for index in range(DEPTH):
        for name in ("q_proj", "k_proj", "v_proj"):
            add(f"layers.{index}.self_attn.{name}", WIDTH, WIDTH)
        add(f"layers.{index}.self_attn.out_proj", WIDTH, WIDTH, gain=0.1)
        add(f"layers.{index}.fc1", 2 * WIDTH, WIDTH)
        add(f"layers.{index}.fc2", WIDTH, 2 * WIDTH, gain=0.3)
        add_norm(f"layers.{index}.self_attn_layer_norm")
        add_norm(f"layers.{index}.final_layer_norm")
    add_norm("layer_norm")
    return {f"model.encoder.{name}": tensor.astype(np.float32) for name, tensor in weights.items()}


def write_tiny_encoder(folder, seed=0):
    """Make a folder for `find_encoder` or `--encoder`, and return it."""
    return write_weights(folder, tiny_weights(seed))


def write_weights(folder, weights):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG))
    save_file(weights, folder / "model.safetensors")
    return folder


def babble(seconds, seed=0):
    """Tones that change every tenth of a second, in noise, at 16 kHz on the 16-bit scale."""
    random = np.random.RandomState(seed)
    count = round(16000 * seconds)
    pitches = np.repeat(random.uniform(200, 4000, count // 1600 + 1), 1600)[:count]
    tones = np.sin(2 * np.pi * np.cumsum(pitches) / 16000)
    return (3000 * tones + 300 * random.randn(count)).astype(np.float32)
