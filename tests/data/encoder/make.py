"""Store what transformers gives for the tiny Whisper and for whisper-base, in outputs.npz. Needs xlingual[encoders]."""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel
from transformers.models.whisper.modeling_whisper import WhisperEncoder

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent))

from tiny_encoder import CONFIG, babble, tiny_weights  # noqa: E402


def layer_outputs(network, samples):
    """(layers, frames, width). transformers wants as many frames as positions, so the table is cut to length."""
    mel = WhisperFeatureExtractor()(samples, sampling_rate=16000, padding=False, return_tensors="pt").input_features
    count = mel.shape[-1] // 2
    network.config.max_source_positions = count
    network.embed_positions = torch.nn.Embedding.from_pretrained(network.embed_positions.weight[:count])
    network.layer_norm = torch.nn.Identity()
    with torch.inference_mode():
        return torch.cat(network.eval()(mel, output_hidden_states=True).hidden_states[1:]).numpy()


tiny = WhisperEncoder(WhisperConfig(**CONFIG))
tiny.load_state_dict({name.removeprefix("model.encoder."): torch.tensor(w) for name, w in tiny_weights().items()})
base = WhisperModel.from_pretrained("openai/whisper-base").encoder
samples = babble(0.8) / 32768
np.savez(HERE / "outputs.npz", tiny=layer_outputs(tiny, samples), base=layer_outputs(base, samples)[3, :, ::16])
