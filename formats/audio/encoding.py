"""A recording through a pretrained encoder, with no stretch of it encoded twice."""

import os
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from xlingual.base.arrays import Frames
from xlingual.formats.encoders import COARSE_SHIFT, encode_coarse, refine_frames
from xlingual.formats.encoders.store import STORE
from xlingual.frontend import Encoder, FrontEnd, Rectify, Transform

if TYPE_CHECKING:
    from xlingual.formats.audio.recording import Recording

# In the encoder's own frames.
_BLOCK = 3000  # a longer recording is encoded in blocks, which all of its pieces share
_CONTEXT = 30


def encoded(recording: Recording, encoder: Encoder, front_end: FrontEnd) -> tuple[Frames, int]:
    """The frames, and how many stages they have been through.

    Stages that open the chain and see one frame at a time run on the encoder's own frames, which are half as many.
    """
    stages = front_end.stages
    done = next((i for i, stage in enumerate(stages) if not isinstance(stage, Transform | Rectify)), len(stages))
    seconds = recording.duration()
    parts = []
    for coarse in _coarse_frames(recording, encoder, front_end, seconds):
        for stage in stages[:done]:
            assert isinstance(stage, Transform | Rectify)
            coarse = stage(coarse)
        parts.append(coarse)
    return refine_frames(encoder, np.concatenate(parts), round(seconds * encoder.sample_rate)), done


def _coarse_frames(recording: Recording, encoder: Encoder, front_end: FrontEnd, seconds: float) -> Iterator[Frames]:
    def encode(part: Recording) -> Frames:
        key = _identity(part), encoder
        return STORE.get(key, partial(_encode, part, encoder, front_end))

    whole = recording.part_of or recording
    length = seconds if whole is recording else whole.duration()
    total = int(np.ceil(length / COARSE_SHIFT - 1e-6))
    first = min(round((recording.start - whole.start) / COARSE_SHIFT), total - 1)
    end = min(first + int(seconds / COARSE_SHIFT) + 2, total)
    if total <= _BLOCK or whole.command:
        yield encode(whole)[first:end]
        return
    for start in range(first - first % _BLOCK, end, _BLOCK):
        heard = max(start - _CONTEXT, 0)
        stop = start + _BLOCK + _CONTEXT
        block_end = whole.start + stop * COARSE_SHIFT if stop < total else whole.end
        frames = encode(replace(whole, start=whole.start + heard * COARSE_SHIFT, end=block_end, part_of=whole))
        yield frames[max(first, start) - heard : min(end, start + _BLOCK) - heard]


def _encode(recording: Recording, encoder: Encoder, front_end: FrontEnd) -> Frames:
    return encode_coarse(encoder, recording.sound(front_end.cepstra)[0])


def _identity(recording: Recording) -> Hashable:
    """A file that has changed since is another recording."""
    if recording.command:
        return recording, os.getcwd()  # noqa: PTH109
    status = os.stat(recording.path)  # noqa: PTH116
    return recording, status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
