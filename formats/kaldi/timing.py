"""Kaldi's tables count frames and keep no times, so their shift is checked against the durations that are known."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike, read_text, to_number

USUAL_SHIFT = 0.01
SAMPLES = 20  # utterances by which a whole table is judged
_UNCOVERED = 0.02  # seconds of an utterance's last window that no shift covers
_OVERSHOOT = 0.5  # seconds by which extract-segments lets a segment pass the end of its recording
_STEP = 0.0025  # of which the shifts in use are multiples


def number_in(path: Path, absent: float) -> float:
    """The positive number in a file such as `frame_shift` or `num_jobs`."""
    if not path.is_file():
        return absent
    value = to_number(read_text(path).strip(), path.name, path, 1)
    if not 0 < value < 1e6:
        raise FormatError(path, f"expected a positive number, found {value:g}", 1)
    return value


def lasts(frames: int, shift: float, seconds: float) -> bool:
    """Whether so many frames can be those of an utterance of this length."""
    slack = 3 * shift + 0.02 * seconds
    return -slack - _OVERSHOOT <= frames * shift - seconds <= slack


def checked_shift(claimed: float, lengths: Sequence[tuple[int, float]], path: PathLike) -> float:
    """`claimed`, unless the frames and seconds in `lengths` show another shift."""
    shifts = [(seconds - _UNCOVERED) / frames for frames, seconds in lengths if frames]
    if not shifts:
        return claimed
    measured = median(shifts)
    if abs(measured / claimed - 1) < 0.12:
        return claimed
    rounded = round(round(measured / _STEP) * _STEP, 6)
    if abs(rounded - measured) >= 0.05 * measured or not 0 < rounded <= 0.1:
        found = f"a frame every {measured * 1000:.3g} ms, not every {claimed * 1000:g} ms"
        raise FormatError(path, f"the durations of its utterances give {found}; is it of other data?")
    return rounded
