"""Audio to an encoder's frames."""

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.errors import UtteranceError
from xlingual.formats.encoders.finding import load_network
from xlingual.formats.encoders.network import COARSE_SHIFT, LEVEL, Network
from xlingual.formats.encoders.windows import loudest_power, plan_windows
from xlingual.frontend.encoder import Encoder

_BLOCK = 1024  # frames that are worked on together
_FAINTEST = 1.0  # power on the 16-bit scale; anything fainter is rounding noise, which is not worth raising


def encode(encoder: Encoder, samples: Floats32) -> Frames:
    """Frames on the encoder's clock, (frames, dimension), of samples at its rate on the 16-bit scale."""
    return refine_frames(encoder, encode_coarse(encoder, samples), len(samples))


def encode_coarse(encoder: Encoder, samples: Floats32, network: Network | None = None) -> Frames:
    """The network's own frames, (frames, dimension), of which frame i is centred at i times COARSE_SHIFT.

    Each layer's part of a frame has zero mean and unit variance. The recording's level makes no difference.
    A `network` is run in place of the encoder's own.
    """
    if encoder.frame_count(len(samples)) == 0:
        raise UtteranceError("the recording is shorter than one frame")
    step = round(COARSE_SHIFT * encoder.sample_rate)
    powers = _powers(samples, step)
    if not np.isfinite(powers).all():
        raise UtteranceError("the recording has samples that are not finite numbers")
    gain = np.float32(LEVEL / np.sqrt(max(loudest_power(powers), _FAINTEST)))
    network = network or load_network(encoder)
    frames = np.empty((len(powers), len(encoder.layers), encoder.width), np.float32)
    for heard, kept in plan_windows(powers):
        window = samples[heard.start * step : heard.stop * step].astype(np.float32) * gain
        window -= window.mean()
        outputs = network(np.pad(window, (0, len(heard) * step - len(window))))
        for column, layer in enumerate(encoder.layers):
            output = outputs[layer - 1][kept.start - heard.start : kept.stop - heard.start]
            frames[kept.start : kept.stop, column] = _standardised(output)
    return frames.reshape(len(powers), encoder.dimension)


def refine_frames(encoder: Encoder, coarse: Frames, sample_count: int) -> Frames:
    """Interpolate the coarse frames of a recording of `sample_count` samples to the encoder's clock.

    This is linear, so `coarse` may have been projected: (coarse frames, columns) gives (frames, columns).
    """
    count = encoder.frame_count(sample_count)
    frames = np.empty((count, coarse.shape[1]), np.float32)
    last = len(coarse) - 1
    for first in range(0, count, _BLOCK):
        indices = np.arange(first, min(first + _BLOCK, count))
        places = np.minimum((indices + 0.5) * encoder.shift / COARSE_SHIFT, last)
        before = places.astype(np.int64)
        after = np.minimum(before + 1, last)
        shares = (places - before).astype(np.float32)[:, None]
        frames[first : first + _BLOCK] = (1 - shares) * coarse[before] + shares * coarse[after]
    return frames


def _powers(samples: Floats32, step: int) -> Floats:
    """The variance of each `step` samples."""
    whole = len(samples) // step
    rows = samples[: whole * step].reshape(whole, step)
    with np.errstate(invalid="ignore"):
        powers = [rows[first : first + _BLOCK].var(axis=1, dtype=np.float64) for first in range(0, whole, _BLOCK)]
        if len(samples) % step:
            powers.append(samples[whole * step :].var(dtype=np.float64, keepdims=True))
    return np.concatenate(powers)


def _standardised(frames: Frames) -> Frames:
    centred = frames - frames.mean(axis=1, keepdims=True)
    variances = np.einsum("ij,ij->i", centred, centred) / frames.shape[1]
    return centred / np.sqrt(variances + 1e-12)[:, None]
