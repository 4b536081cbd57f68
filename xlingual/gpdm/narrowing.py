"""Frames too wide for a scorer, such as an encoder's, are projected by linear discriminant analysis."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames, evenly
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError
from xlingual.frontend import Transform
from xlingual.gpdm.segments import NO_PHONE, class_of, columns_of, cut
from xlingual.lang.phones import is_speech
from xlingual.training.lda import ClassMoments, discriminants
from xlingual.training.pca import centred

_SECONDS = 1800  # of speech, at most
_PARTS = 3  # of a phone


def projection(speech: Speech, alignments: Mapping[str, Alignment], count: int) -> Transform:
    """At most `count` directions that best tell the thirds of phones apart."""
    aligned = speech.corpus.subset(u for u in speech.corpus.utterances if u.id in alignments)
    labels = {label for u in aligned.utterances for label in alignments[u.id].tier("phone").labels}
    phones = sorted({class_of(label) for label in labels if is_speech(label)})
    clock = speech.front_end.clock

    def add(moments: ClassMoments, utterance: Utterance, frames: Frames) -> None:
        tier = alignments[utterance.id].tier("phone")
        segments = cut(tier, frames, clock)
        columns = columns_of(tier.labels, phones)
        if rows := np.flatnonzero(columns != NO_PHONE).tolist():
            thirds = [_PARTS * columns[row] + evenly(_PARTS, len(segments[row])) for row in rows]
            moments.add(np.concatenate([segments[row] for row in rows]), np.concatenate(thirds))

    zero = partial(ClassMoments.zeros, _PARTS * len(phones), speech.front_end.dimension)
    moments = speech.subset(aligned.sample(_SECONDS)).sum(zero, add, "projection")
    if not moments.counts.any():
        raise XlingualError("the alignment has no segments of speech")
    count = max(min(count, int(np.count_nonzero(moments.counts)) - 1), 1)
    axes = discriminants(moments.means(), moments.counts, moments.within(), count)
    return Transform(centred(axes, moments.sums.sum(axis=0) / moments.counts.sum()))
