"""The figures of the report, as inline SVG. Drawn by hand, since a plotting library takes a second to import."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Floats32
from xlingual.confusion import Unit
from xlingual.lang.phones import is_silence

LOW_CONFIDENCE = 0.5
_WIDTH, _HEIGHT, _TIER = 1100, 128, 22
_WINDOW = 0.006  # seconds: a wide band, which shows formants
_TOP = 8000  # Hz
_DECIBELS = 55
_GREYS = 16
_CELL, _COLUMNS = 11, 96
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


def matrix(targets: Sequence[str], sources: Sequence[Unit], shares: Floats, hues: Mapping[str, str]) -> str:
    """`shares` is (targets, sources), each row adding up to 1. The strongest columns are drawn, source by source."""
    order = {name: index for index, name in enumerate(hues)}
    strongest = [c for c in np.argsort(-shares.max(axis=0), kind="stable")[:_COLUMNS] if shares[:, c].max() >= _FAINT]
    columns = sorted(strongest, key=lambda c: (order[sources[c].source], shares[:, c].argmax()))
    left, top = 12 + 6 * min(max(map(len, targets)), 16), 54
    parts, x = [], left
    for name, hue in hues.items():
        if not (own := [column for column in columns if sources[column].source == name]):
            continue
        label = escape(_fitted(name, len(own) * _CELL + 8, 7))
        parts.append(f'<g class="{hue}"><text class="name" x="{x}" y="12">{label}</text>')
        for column in own:
            phone = escape(sources[column].phone)
            parts.append(f'<text class="column" transform="translate({x + 9} {top - 4}) rotate(-90)">{phone}</text>')
            for row in np.flatnonzero(shares[:, column] >= _FAINT).tolist():
                share = shares[row, column]
                parts.append(
                    f'<rect x="{x}" y="{top + row * _CELL}" width="{_CELL - 1}" height="{_CELL - 1}" rx="2" '
                    f'opacity="{min(2.5 * share, 1) ** 0.8:.2f}"><title>{escape(targets[row])} from {escape(name)} '
                    f"{phone}: {share:.0%}</title></rect>"
                )
            x += _CELL
        parts.append("</g>")
        x += _CELL
    rows = [
        f'<rect class="band" y="{top + row * _CELL - 0.5}" width="{x}" height="{_CELL}"/>' * (row % 2 == 0)
        + f'<text class="row" x="{left - 6}" y="{top + row * _CELL + 8.5}">{escape(phone)}</text>'
        for row, phone in enumerate(targets)
    ]
    box = f'viewBox="0 0 {x} {top + len(targets) * _CELL}" style="max-width:{2 * x}px;min-width:{0.8 * x:.0f}px"'
    return f'<svg class="matrix" role="img" aria-label="Confusion matrix" {box}>{"".join(rows + parts)}</svg>'


def aligned_spectrogram(example: Example) -> str:
    seconds = len(example.samples) / example.rate
    scale = _WIDTH / seconds
    tiers = [tier for tier in (example.alignment.phones, example.alignment.words) if tier is not None]
    picture = "data:image/png;base64," + b64encode(_png(_spectrogram(example.samples, example.rate))).decode()
    parts = [f'<image width="{_WIDTH}" height="{_HEIGHT}" preserveAspectRatio="none" href="{picture}"/>']
    edges = (tiers[0].starts - example.start) * scale
    lines = "".join(f"M{x:.1f} 0v{_HEIGHT}" for x in edges if 0 < x < _WIDTH)
    parts.append(f'<path class="edge" d="{lines}"/>')
    for index, tier in enumerate(tiers):
        parts += _cells(tier.shifted(-example.start), scale, _HEIGHT + index * _TIER)
    bottom, origin = _HEIGHT + len(tiers) * _TIER + 12, example.offset + example.start
    for time in np.arange(np.ceil(2 * origin) / 2, origin + 0.96 * seconds, 0.5):
        parts.append(f'<text class="tick" x="{(time - origin) * scale:.1f}" y="{bottom}">|{time:.1f} s</text>')
    box = f'viewBox="0 0 {_WIDTH} {bottom + 4}"'
    return f'<svg class="example" role="img" aria-label="Alignment over a spectrogram" {box}>{"".join(parts)}</svg>'


def _cells(tier: Tier, scale: float, top: int) -> Iterator[str]:
    lefts, rights = ((times * scale).clip(0, _WIDTH) for times in (tier.starts, tier.ends))
    sure = np.ones(len(tier)) if tier.confidences is None else tier.confidences
    for label, left, right, confidence in zip(tier.labels, lefts, rights, sure, strict=True):
        if right > left and not is_silence(label):
            yield (
                f'<g><title>{escape(label)}: confidence {confidence:.2f}</title><rect x="{left:.1f}" y="{top}" '
                f'class="{"low" if confidence < LOW_CONFIDENCE else "cell"}" width="{right - left:.1f}" '
                f'height="{_TIER - 1}"/><text x="{(left + right) / 2:.1f}" y="{top + 15}">'
                f"{escape(_fitted(label, right - left, 7))}</text></g>"
            )


def _fitted(label: str, room: float, letter: float) -> str:
    letters = max(int(room / letter), 3)
    return label if len(label) <= letters else label[: letters - 1] + "…"


def _spectrogram(samples: Floats32, rate: float) -> NDArray[np.uint8]:
    """Grey levels, with the highest frequency in the first row."""
    window = round(_WINDOW * rate)
    windows = sliding_window_view(np.pad(np.diff(samples, prepend=0), window // 2), window)
    centres = ((np.arange(_WIDTH) + 0.5) * len(samples) / _WIDTH).astype(np.int64)
    spectra = np.abs(np.fft.rfft(windows[centres] * np.hanning(window), round(_HEIGHT * rate / _TOP)))[:, :_HEIGHT]
    levels = 20 * np.log10(np.pad(spectra.T, ((0, _HEIGHT - spectra.shape[1]), (0, 0)))[::-1] + 1e-3)
    lightness = np.clip((np.quantile(levels, 0.998) - levels) / _DECIBELS, 0, 1)
    return (np.rint(lightness * (_GREYS - 1)) * (255 // (_GREYS - 1))).astype(np.uint8)


def _png(greys: NDArray[np.uint8]) -> bytes:
    header = struct.pack(">IIBBBBB", greys.shape[1], greys.shape[0], 8, 0, 0, 0, 0)
    rows = zlib.compress(np.pad(greys, ((0, 0), (1, 0))).tobytes(), 1)  # a row begins with its filter, none
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
