"""A scorer's opinion of the segments of an alignment: posteriors, labels and confidences."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames, Ints, sum_rows
from xlingual.confusion import Confusion, Unit
from xlingual.errors import XlingualError
from xlingual.gpdm.calibration import log_softmax
from xlingual.gpdm.segments import NO_PHONE, class_of, columns_of, cut
from xlingual.lang.phones import SILENCE, is_speech
from xlingual.plugins import SegmentScorer

_LEAST = 1e-30  # so that a score is finite


@dataclass(frozen=True, eq=False, kw_only=True)
class Scored(Alignment):
    """An alignment with `posteriors`, (segments, columns). Segment i holds frames `firsts[i]` to `stops[i]`.

    A pause or a noise is not `judged` if it takes no time or the scorer has no model for it: it is silence.
    """

    columns: tuple[str, ...]
    posteriors: Floats = field(repr=False)
    judged: Ints
    firsts: Ints
    stops: Ints
    frame_count: int

    @classmethod
    def of(cls, scorer: SegmentScorer, alignment: Alignment, frames: Frames) -> Self:
        """With its labels as they are."""
        tier, clock, columns = alignment.tier("phone"), scorer.front_end.clock, columns_for(scorer)
        known = (columns_of(tier.labels, scorer.phones) != NO_PHONE) & (tier.ends > tier.starts)
        judged = np.flatnonzero(known | np.array(list(map(is_speech, tier.labels)), bool))
        segments, posteriors = cut(tier, frames, clock), np.zeros((len(tier), len(columns)))
        posteriors[:, columns_of([SILENCE], columns)] = 1
        if len(judged):
            posteriors[judged] = 0
            posteriors[judged, : len(scorer.phones)] = posteriors_of(scorer, [segments[row] for row in judged.tolist()])
        firsts, stops = np.minimum(tier.frames(clock), len(frames))
        spans = {"judged": judged, "firsts": firsts, "stops": stops}
        scored = cls(
            tier,
            alignment.words,
            None,
            alignment.clock,
            columns=columns,
            posteriors=posteriors,
            frame_count=len(frames),
            **spans,
        )
        return scored.labelled(tier.labels)

    def labelled(self, labels: Sequence[str]) -> Self:
        """The confidence of a label is its posterior, and its score the log of that. An unknown phone has none."""
        columns, confidences = columns_of(labels, self.columns)[self.judged], np.ones(len(labels))
        confidences[self.judged] = np.where(columns == NO_PHONE, 0, self.posteriors[self.judged, columns])
        scores = np.log(np.maximum(confidences, _LEAST))
        return replace(self, phones=replace(self.tier("phone"), labels=labels, scores=scores, confidences=confidences))

    def relabelled(self, rows: Ints, posteriors: Floats) -> Self:
        """These segments take new posteriors, and the most probable phone. The words no longer hold."""
        labels, updated = list(self.tier("phone").labels), self.posteriors.copy()
        updated[rows] = posteriors
        for row, column in zip(rows.tolist(), posteriors.argmax(axis=1).tolist(), strict=True):
            if class_of(labels[row]) != class_of(self.columns[column]):  # the same phone keeps the user's spelling
                labels[row] = self.columns[column]
        return replace(self, words=None, posteriors=updated).labelled(labels)

    def classified(self) -> Self:
        return self.relabelled(self.judged, self.posteriors[self.judged])


def posteriors_of(scorer: SegmentScorer, segments: Sequence[Frames]) -> Floats:
    scores = np.asarray(scorer.score(segments), float)
    if scores.shape != (len(segments), len(scorer.phones)) or not np.isfinite(scores.max(axis=1)).all():
        raise XlingualError(f"the {scorer.plugin} scorer did not give a number for each segment and phone")
    return np.exp(log_softmax(scores))


def columns_for(scorer: SegmentScorer) -> tuple[str, ...]:
    """The scorer's phones, then silence if that is not among them."""
    return (*scorer.phones, *[SILENCE] * (NO_PHONE in columns_of([SILENCE], scorer.phones)))


def soft_confusion(targets: Tier, masses: Floats, columns: Sequence[str], source: str) -> Confusion:
    """`masses[i, c]` is the posterior of column c, summed over the frames of the target's segment i."""
    phones, rows = np.unique(np.array(targets.labels, str), return_inverse=True)
    sources = tuple(Unit(phone, source=source) for phone in columns)
    return Confusion(tuple(map(Unit, phones.tolist())), sources, sum_rows(masses, rows, len(phones)))
