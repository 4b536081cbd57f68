"""Whisper's input: the logarithms of a mel spectrum."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xlingual.base.arrays import Floats32, Frames

RATE = 16000
_WINDOW = 400
_HOP = 160
_TAPER = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
# Whisper floors a window 80 dB below its peak. Speech comes at one level here, so the floor can be a constant,
# and silence then looks the same in every window.
_FLOOR = 1e-7


def log_mel(samples: Floats32, channels: int) -> Frames:
    """(frames, channels), where frame i is centred at 10i ms."""
    padded = np.pad(samples, _WINDOW // 2, mode="reflect")
    windows = sliding_window_view(padded, _WINDOW)[::_HOP][:-1]
    # NumPy transforms in single precision only if it also divides by the size.
    spectra = np.abs(np.fft.rfft(windows * (_TAPER * _WINDOW), norm="forward"))
    powers = np.maximum(spectra**2 @ _mel_filters(channels), _FLOOR)
    return np.log10(powers) / 4 + 1


@cache
def _mel_filters(channels: int) -> Floats32:
    """(bins, channels): triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mels."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / log_step, channels + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    bins = np.fft.rfftfreq(_WINDOW, 1 / RATE)[:, None]
    rising = (bins - edges[:-2]) / np.diff(edges)[:-1]
    falling = (edges[2:] - bins) / np.diff(edges)[1:]
    triangles = np.maximum(np.minimum(rising, falling), 0)
    return (triangles * 2 / (edges[2:] - edges[:-2])).astype(np.float32)
