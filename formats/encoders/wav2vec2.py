"""wav2vec2, MMS, HuBERT and WavLM, through transformers, on a GPU if there is one."""

from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

import numpy as np

from xlingual.base.arrays import Floats32, Frames
from xlingual.errors import FormatError, XlingualError
from xlingual.formats.encoders.network import COARSE_SHIFT, LEVEL, Config, Shape

_RATE = 16000
_GAIN = 2 / LEVEL  # these models learnt from utterances of unit variance, whose loudest speech is about twice that
_TRAINING_ONLY = "masked_spec_embed"


class Wav2Vec2:
    @staticmethod
    def shape(config: Config) -> Shape:
        if not (find_spec("torch") and find_spec("transformers")):
            raise XlingualError(
                f"a {config['model_type']} encoder needs torch and transformers: pip install 'xlingual[encoders]'"
            )
        stride = np.prod(config["conv_stride"])
        if stride != round(COARSE_SHIFT * _RATE):
            raise ValueError(f"frames must be 20 ms apart at 16 kHz, not {stride} samples")
        return Shape(int(config["num_hidden_layers"]), int(config["hidden_size"]), _RATE)

    def __init__(self, folder: Path, config: Config, depth: int):
        import torch
        from transformers import AutoModel
        from transformers.utils import logging

        verbosity = logging.get_verbosity()
        had_bars = logging.is_progress_bar_enabled()
        logging.set_verbosity_error()  # it would list every layer that is left out
        logging.disable_progress_bar()
        try:
            model, report = AutoModel.from_pretrained(
                folder,
                num_hidden_layers=depth,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                output_loading_info=True,
            )
        except (OSError, RuntimeError, ValueError) as error:
            raise FormatError(folder, f"transformers cannot load it: {error}") from None
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()
        missing = sorted(name for name in report["missing_keys"] if _TRAINING_ONLY not in name)
        if missing:
            raise FormatError(folder, f"the weights lack {missing[0]}")
        if config.get("do_stable_layer_norm"):
            model.encoder.layer_norm = torch.nn.Identity()  # it belongs after the last layer of the whole network
        self.device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.model = model.to(self.device).eval()
        # A GPU has memory for one window, not for one from each thread.
        self.turn = Lock() if self.device.type != "cpu" else nullcontext()
        strides = np.cumprod([1, *model.config.conv_stride[:-1]])
        self.span = 1 + int(strides @ (np.array(model.config.conv_kernel) - 1))  # samples under one frame

    def __call__(self, samples: Floats32) -> list[Frames]:
        import torch

        # The convolutions do not pad, so this centres the first frame on the first sample.
        before = self.span // 2
        padded = np.pad(samples * np.float32(_GAIN), (before, self.span - before - 1), mode="reflect")
        with self.turn, torch.inference_mode():
            outputs = self.model(torch.from_numpy(padded)[None].to(self.device), output_hidden_states=True)
            return [hidden[0].cpu().numpy() for hidden in outputs.hidden_states[1:]]
