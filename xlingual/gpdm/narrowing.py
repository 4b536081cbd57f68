"""Frames too wide for a scorer, such as an encoder's, are projected by linear discriminant analysis."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Floats, Frames
from xlingual.base.clock import Clock
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError
from xlingual.frontend import Transform
from xlingual.gpdm.segments import alignment_of, class_of, cut
from xlingual.lang.phones import is_speech
from xlingual.training.pca import centred

_SECONDS = 1800  # of speech; more changes nothing
_RIDGE = 0.1  # of the mean variance within classes


def discriminants(speech: Speech, alignments: Mapping[str, Alignment], count: int) -> Transform:
    """At most `count` directions that best tell the thirds of phones apart."""
    from scipy.linalg import eigh

    aligned = speech.corpus.subset(u for u in speech.corpus.utterances if u.id in alignments)
    width = speech.front_end.dimension
    squares = np.zeros((width, width))
    classes: dict[tuple[str, int], Floats] = {}
    work = partial(_thirds, alignments, speech.front_end.clock)
    for _, thirds in speech.subset(aligned.sample(_SECONDS)).map(work, "projection", bulky=True):
        frames = np.concatenate([np.empty((0, width), np.float32), *(part for _, part in thirds)])
        squares += frames.T @ frames
        for name, part in thirds:
            classes[name] = classes.get(name, 0) + np.append(len(part), part.sum(axis=0, dtype=np.float64))
    if not classes:
        raise XlingualError("the alignment has no segments of speech")
    sums = np.array(list(classes.values()))
    counts = sums[:, 0]
    means = sums[:, 1:] / counts[:, None]
    centre = counts @ means / counts.sum()
    within = (squares - (means.T * counts) @ means) / counts.sum()
    between = ((means - centre).T * counts) @ (means - centre) / counts.sum()
    ridge = _RIDGE * max(np.trace(within) / width, 1e-10)
    count = max(min(count, len(classes) - 1, width), 1)
    axes = eigh(between, within + ridge * np.eye(width), subset_by_index=(width - count, width - 1))[1]
    return Transform(centred(axes.T[::-1], centre))


def _thirds(
    alignments: Mapping[str, Alignment], clock: Clock, utterance: Utterance, frames: Frames
) -> list[tuple[tuple[str, int], Frames]]:
    tier = alignment_of(utterance, alignments).tier("phone")
    return [
        ((class_of(label), index), part)
        for label, segment in zip(tier.labels, cut(tier, frames, clock), strict=True)
        if is_speech(label)
        for index, part in enumerate(np.array_split(segment, 3))
        if len(part)
    ]
