"""Audio to static features: MFCC, PLP and filterbanks, as HTK or Kaldi computes them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.base.clock import Clock
from xlingual.errors import UtteranceError, XlingualError

_BLOCK = 256  # frames whose spectra stay in cache together
_UNBUFFERED = 128  # NumPy copies rows that are shorter than its buffer, which takes as long as the arithmetic
_BAND = 8  # channels that are summed together
_EPSILON = float(np.finfo(np.float32).eps)
_BANKS = ("fbank", "melspec")
COMPUTABLE = ("mfcc", "plp", *_BANKS)


@dataclass(frozen=True)
class Cepstra:
    """Options for static features. Times are in seconds; samples are on the 16-bit scale.

    `recipe` settles what no option of the toolkits does: the edges of the filterbank, its floor,
    and the scale of c0. Columns are c1..cN, c0, energy, unless `zeroth_first` puts those two in front.
    A `kind` that is not in COMPUTABLE describes stored features of `count` columns.
    """

    kind: str = "mfcc"
    recipe: Literal["htk", "kaldi"] = "htk"
    sample_rate: float | None = None  # None takes each recording as it is
    window: float = 0.025
    shift: float = 0.01
    centred: bool = False  # frames are centred on the shifts, and the signal is mirrored at its ends
    taper: Literal["hamming", "hanning", "povey", "rectangular"] = "hamming"
    preemphasis: float = 0.97
    remove_dc: bool = False
    dither: float = 0.0  # its expected power is added, so that features repeat exactly
    power: bool = False
    channels: int = 26
    low: float | None = None
    high: float | None = None
    count: int = 12  # cepstra, not counting c0
    lifter: float = 22.0
    c0: bool = True
    zeroth_first: bool = False
    lpc_order: int = 12
    compression: float = 0.33
    energy: bool = False
    raw_energy: bool = True
    energy_floor: float = 0.0
    normalise_energy: bool = False
    energy_scale: float = 0.1
    silence_floor: float = 50.0  # dB below the loudest frame
    audio_channel: int | None = None  # from 0; None is what the recipe's toolkit takes
    scale: float = 1.0  # of all cepstra, c0 included
    sample_period: float | None = None  # in 100 ns: HTK's SOURCERATE, where it was rounded enough to matter

    def __post_init__(self) -> None:
        limits = {
            "sample rate": (self.sample_rate or 16000, 1000, 384000),
            "window": (self.window, 0.001, 1),
            "frame shift": (self.shift, 0.0005, 1),
            "number of channels": (self.channels, 1, 1000),
            "number of coefficients": (self.count, 1, 1000 if self.kind in COMPUTABLE else 32767),
            "LPC order": (self.lpc_order, 1, 1000),
            "samples of a window times the channels": (
                self.window * (self.sample_rate or 0) * self.channels,
                0,
                1 << 23,
            ),
            "audio channel": (self.audio_channel or 0, 0, 1023),
            "cepstral scale": (self.scale, 1e-6, 1e6),
            "pre-emphasis": (self.preemphasis, -1, 1),
            "dither": (self.dither, 0, 32768),
            "energy floor": (self.energy_floor, 0, 1e30),
            "upper band edge": (self.high or 0, 0, 0.505 * (self.sample_rate or 384000)),  # HTK rounds the rate up
            "lower band edge": (self.low or 0, 0, (self.high or (self.sample_rate or 384000) / 2) - 1),
        }
        for name, (value, lowest, highest) in limits.items():
            if not lowest <= value <= highest:
                raise XlingualError(f"the {name} must be from {lowest:g} to {highest:g}, not {value:g}")

    @property
    def dimension(self) -> int:
        return (self.channels if self.kind in _BANKS else self.count) + self.c0 + self.energy

    @property
    def clock(self) -> Clock:
        # Both toolkits cut windows and shifts to whole samples.
        rate = self.sample_rate or 16000
        window, shift = self.in_samples(rate)
        return Clock(shift / rate, 0.0 if self.centred else (window - shift) / 2 / rate)

    def in_samples(self, rate: float) -> tuple[int, int]:
        """The window and the shift."""
        rate = self.assumed_rate(rate)
        return max(int(self.window * rate + 1e-6), 2), max(int(self.shift * rate + 1e-6), 1)

    def assumed_rate(self, rate: float) -> float:
        """The rate at which the toolkit believes audio of this rate to be."""
        if self.sample_period and abs(1e7 / rate - self.sample_period) < 1:
            return 1e7 / self.sample_period
        return rate

    def __call__(self, samples: Floats32, rate: float) -> Frames:
        if self.kind not in COMPUTABLE or (self.c0 and self.kind in _BANKS):
            raise XlingualError(f"these {self.kind.upper()} features cannot be computed; give feature files")
        window, shift = self.in_samples(rate)
        if len(samples) < max(window, self.centred * shift):
            raise UtteranceError("the recording is shorter than one frame")
        if self.centred:
            span = ((len(samples) + shift // 2) // shift - 1) * shift + window
            before = window // 2 - shift // 2  # negative if the windows do not touch
            samples = np.pad(samples, (max(before, 0), window), mode="symmetric")[max(-before, 0) :][:span]
        with np.errstate():  # which also puts the size back
            np.setbufsize(_UNBUFFERED)
            banks, energies = self._filter(samples, rate)
        columns = self._compress(banks, rate)
        if self.energy:
            energies = self._log_energy(energies)[:, None]
            columns = np.hstack([energies, columns] if self.zeroth_first else [columns, energies])
        return columns.astype(np.float32, copy=False)

    def _filter(self, samples: Floats32, rate: float) -> tuple[Floats32, Floats32]:
        """Channel sums and sums of squares, a row a frame."""
        window, shift = self.in_samples(rate)
        taper, filters, dither = _analysis(self, rate)
        bands = _bands(self, rate)
        frames = sliding_window_view(samples, window)[::shift]
        banks = np.empty((len(frames), self.channels), np.float32)
        energies = np.empty(len(frames), np.float32)
        buffer = np.zeros((min(_BLOCK, len(frames)), 2 * (len(filters) - 1)), np.float32)
        kept = np.float32(1 - self.preemphasis)
        # Frames overlap, so emphasise a stretch of the signal once and mend only each frame's first sample.
        emphasised = np.zeros((len(buffer) - 1) * shift + window, np.float32)
        shaped = sliding_window_view(emphasised, window)[::shift]
        for first in range(0, len(frames), _BLOCK):
            raw = frames[first : first + _BLOCK]
            rows, padded = slice(first, first + len(raw)), buffer[: len(raw)]
            signal = samples[first * shift : (rows.stop - 1) * shift + window]
            np.subtract(signal[1:], np.float32(self.preemphasis) * signal[:-1], out=emphasised[1 : len(signal)])
            means = np.einsum("ij->i", raw)[:, None] / window if self.remove_dc else np.zeros((1, 1), np.float32)
            windows = shaped[: len(raw)] - kept * means if self.remove_dc else shaped[: len(raw)]
            np.multiply(windows, taper, out=padded[:, :window])
            padded[:, :1] = (raw[:, :1] - means) * (kept * taper[0])
            if self.energy:
                measured = padded if not self.raw_energy else raw - means if self.remove_dc else raw
                energies[rows] = np.einsum("ij,ij->i", measured, measured) + window * self.dither**2
            spectra = np.fft.rfft(padded, norm="forward")
            parts = spectra.view(np.float32)  # real and imaginary, in turn
            terms = np.square(parts, out=parts) if self.power else np.abs(spectra)
            for columns, channels, weights in bands:
                np.matmul(terms[:, columns], weights, out=banks[rows, channels])
        return (banks + dither if self.dither else banks), energies

    def _compress(self, banks: Floats32, rate: float) -> Floats32:
        if self.kind == "melspec":
            return banks
        banks = np.maximum(banks, 1.0 if self.recipe == "htk" else _EPSILON)
        if self.kind == "fbank":
            return np.log(banks)
        orders = np.arange(self.count + 1)
        if self.kind == "plp":
            cepstra = self._predict(banks, rate)
            if self.recipe == "kaldi":
                cepstra[:, 0] = np.maximum(cepstra[:, 0], 0)  # Kaldi floors the logarithm, not the energy
        else:
            basis = np.cos(np.pi / self.channels * np.outer(np.arange(self.channels) + 0.5, orders))
            cepstra = np.log(banks) @ (basis * np.sqrt(2 / self.channels))
            if self.recipe == "kaldi" and self.zeroth_first:
                cepstra[:, 0] /= np.sqrt(2)
        if self.lifter > 0:
            cepstra *= 1 + self.lifter / 2 * np.sin(np.pi * orders / self.lifter)
        cepstra *= self.scale
        zeroth = orders[: int(self.c0)]
        order = np.r_[zeroth, orders[1:]] if self.zeroth_first else np.r_[orders[1:], zeroth]
        return cepstra.astype(np.float32)[:, order]

    def _predict(self, banks: Floats32, rate: float) -> Floats:
        """Perceptual linear prediction: c0 to cN from channel sums."""
        lags = _autocorrelation(self, rate) @ (banks ** np.float32(self.compression)).astype(np.float64).T

        predictor = np.zeros((max(self.lpc_order, self.count) + 1, len(banks)))
        predictor[0], error = 1, lags[0].copy()
        for order in range(1, self.lpc_order + 1):  # Levinson's recursion
            reflection = -np.einsum("it,it->t", predictor[:order], lags[order:0:-1]) / error
            predictor[1 : order + 1] += reflection * predictor[order - 1 :: -1]
            error *= 1 - reflection**2
        cepstra = np.empty((self.count + 1, len(banks)))
        cepstra[0] = np.log(error)
        for n in range(1, self.count + 1):  # on n times each coefficient
            cepstra[n] = -n * predictor[n] - np.einsum("it,it->t", cepstra[1:n], predictor[n - 1 : 0 : -1])
        cepstra[1:] /= np.arange(1, self.count + 1)[:, None]
        return cepstra.T

    def _log_energy(self, energies: Floats32) -> Floats32:
        logs = np.log(np.maximum(energies, max(self.energy_floor, _EPSILON)))
        if not self.normalise_energy:
            return logs
        below_loudest = np.minimum(logs.max() - logs, self.silence_floor * np.log(10) / 10)
        return 1 - self.energy_scale * below_loudest


def _mel(hertz: Floats) -> Floats:
    return 1127 * np.log1p(hertz / 700)


def _filterbank_rate(options: Cepstra, rate: float) -> float:
    # HTK's filterbank cuts the sample period to whole units of 100 ns.
    return 1e7 / int(1e7 / options.assumed_rate(rate) + 1e-6) if options.recipe == "htk" else rate


def _band_edges(options: Cepstra, rate: float) -> Floats:
    limits = np.array([options.low or 0.0, options.high or _filterbank_rate(options, rate) / 2])
    return np.linspace(_mel(limits)[0], _mel(limits)[1], options.channels + 2)


@lru_cache(maxsize=32)
def _autocorrelation(options: Cepstra, rate: float) -> Floats:
    """(lags, channels): weighs the compressed channels by loudness, repeats the outer two, and inverts the DFT."""
    squared = (700 * np.expm1(_band_edges(options, rate)[1:-1] / 1127)) ** 2
    loudness = (squared / (squared + 1.6e5)) ** 2 * (squared + 1.44e6) / (squared + 9.61e6)
    auditory = np.pad(np.diag(loudness**options.compression), ((1, 1), (0, 0)), mode="constant")
    auditory[0], auditory[-1] = auditory[1], auditory[-2]
    last = options.channels + 1
    inverse_dft = np.cos(np.pi / last * np.outer(np.arange(options.lpc_order + 1), np.arange(last + 1)))
    inverse_dft[:, 1:-1] *= 2
    return inverse_dft @ auditory / (2 * last)


@lru_cache(maxsize=32)
def _analysis(options: Cepstra, rate: float) -> tuple[Floats32, Floats32, Floats32]:
    """The taper, the (bins, channels) filters, and what dither adds to each channel."""
    window, _ = options.in_samples(rate)
    size = 1 << (window - 1).bit_length()
    tapers = {
        "hamming": np.hamming(window),
        "hanning": np.hanning(window),
        "povey": np.hanning(window) ** 0.85,
        "rectangular": np.ones(window),
    }
    taper = tapers[options.taper]

    bins = np.arange(size // 2 + 1)
    resolution = _filterbank_rate(options, rate) / size
    edges = _band_edges(options, rate)
    distance = np.abs(_mel(bins * resolution)[:, None] - edges[1:-1]) / (edges[1] - edges[0])
    filters = np.maximum(1 - distance, 0)
    filters[-1] = 0
    if options.recipe == "htk":
        filters[: int((options.low or 0) / resolution + 1.5)] = 0
        if options.high:
            filters[int(options.high / resolution - 0.5) + 1 :] = 0

    emphasis = np.abs(1 - options.preemphasis * np.exp(-2j * np.pi * bins / size)) ** 2
    noise = options.dither**2 * (taper @ taper) * emphasis
    dither = (noise if options.power else np.sqrt(noise)) @ filters
    return taper.astype(np.float32), filters.astype(np.float32), dither.astype(np.float32)


@lru_cache(maxsize=32)
def _bands(options: Cepstra, rate: float) -> list[tuple[slice, slice, Floats32]]:
    """The filters are mostly zeros. These are the blocks that are not, with the terms and the channels of each."""
    _, filters, _ = _analysis(options, rate)
    # NumPy transforms in single precision only if it also divides by the size, so the filters undo that.
    filters = filters * np.float32(2 * (len(filters) - 1)) ** (1 + options.power)
    if options.power:
        filters = filters.repeat(2, axis=0)
    bands = []
    for first in range(0, options.channels, _BAND):
        channels = slice(first, first + _BAND)
        heard = np.flatnonzero(filters[:, channels].any(axis=1)).tolist() or [0]
        terms = slice(heard[0], heard[-1] + 1)
        bands.append((terms, channels, filters[terms, channels].copy()))
    return bands
