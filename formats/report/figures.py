"""Where things lie in the figures of the report. No plotting library draws them, since one takes a second to import."""

import io
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Floats32
from xlingual.confusion import Unit
from xlingual.lang.phones import is_silence

LOW_CONFIDENCE = 0.5
_WIDTH = 1100  # pixels, as in figures.html
_HEIGHT = 128
_WINDOW = 0.006  # seconds: a wide band, which shows formants
_TOP = 8000  # Hz
_DECIBELS = 55
_GREYS = 16
_COLUMNS = 96
_FAINT = 0.01  # of a row: a smaller cell is not drawn


class Example(NamedTuple):
    """`samples` are those from `start` on, in the seconds of the alignment, which begins at `offset` in its file."""

    name: str
    note: str
    alignment: Alignment
    samples: Floats32
    rate: float
    start: float
    offset: float

    def picture(self) -> str:
        return _png_address(_spectrogram(self.samples, self.rate))

    def sound(self) -> str:
        """As a WAV, which every browser plays."""
        import soundfile

        samples = np.rint(self.samples).clip(-32768, 32767).astype(np.int16)
        soundfile.write(file := io.BytesIO(), samples, round(self.rate), format="WAV")
        return "data:audio/wav;base64," + b64encode(file.getvalue()).decode()

    def _pixels(self, seconds: Floats) -> Floats:
        return (seconds - self.start) * _WIDTH * self.rate / len(self.samples)

    def cells(self, tier: Tier) -> Iterator[tuple[str, float, float, float]]:
        """Each label that is in view, with its left and right edges and its confidence."""
        lefts = self._pixels(tier.starts).clip(0, _WIDTH)
        rights = self._pixels(tier.ends).clip(0, _WIDTH)
        sure = np.ones(len(tier)) if tier.confidences is None else tier.confidences
        for label, left, right, confidence in zip(tier.labels, lefts, rights, sure, strict=True):
            if right > left and not is_silence(label):
                yield label, left, right, confidence

    def edges(self) -> list[float]:
        return [x for x in self._pixels(self.alignment.tier("phone").starts) if 0 < x < _WIDTH]

    def ticks(self) -> Iterable[tuple[float, float]]:
        """Times in the recording, and where they lie."""
        origin = self.offset + self.start
        times = np.arange(np.ceil(2 * origin) / 2, origin + 0.96 * len(self.samples) / self.rate, 0.5)
        return zip(times, self._pixels(times - self.offset), strict=True)


def strongest_columns(sources: Sequence[Unit], shares: Floats) -> Iterator[tuple[Unit, dict[int, float]]]:
    """Of `shares`, (targets, sources), in the order of their darkest rows. Each has its cells by row."""
    strongest = np.argsort(-shares.max(axis=0), kind="stable")[:_COLUMNS]
    for column in sorted(strongest, key=lambda column: shares[:, column].argmax()):
        if cells := {row: share for row, share in enumerate(shares[:, column]) if share >= _FAINT}:
            yield sources[column], cells


def _spectrogram(samples: Floats32, rate: float) -> NDArray[np.uint8]:
    """Grey levels, with the highest frequency in the first row."""
    window = round(_WINDOW * rate)
    windows = sliding_window_view(np.pad(np.diff(samples, prepend=0), window // 2), window)
    centres = ((np.arange(_WIDTH) + 0.5) * len(samples) / _WIDTH).astype(np.int64)
    spectra = np.abs(np.fft.rfft(windows[centres] * np.hanning(window), round(_HEIGHT * rate / _TOP)))[:, :_HEIGHT]
    levels = 20 * np.log10(np.pad(spectra.T, ((0, _HEIGHT - spectra.shape[1]), (0, 0)))[::-1] + 1e-3)
    lightness = np.clip((np.quantile(levels, 0.998) - levels) / _DECIBELS, 0, 1)
    return (np.rint(lightness * (_GREYS - 1)) * (255 // (_GREYS - 1))).astype(np.uint8)


def _png_address(greys: NDArray[np.uint8]) -> str:
    from PIL import Image

    Image.fromarray(greys).save(file := io.BytesIO(), "png", compress_level=1)
    return "data:image/png;base64," + b64encode(file.getvalue()).decode()
