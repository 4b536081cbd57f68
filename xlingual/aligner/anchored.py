"""Aligning around the words and phones that already have their places."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from xlingual.aligner.forced import Aligner
from xlingual.aligner.quality import Appraiser
from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Frames
from xlingual.corpus import Utterance
from xlingual.corpus.anchors import Anchor, Row
from xlingual.corpus.utterances import transcript_of
from xlingual.errors import UtteranceError
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import SILENCE, is_silence
from xlingual.model import AcousticModel

Labels = Callable[[str, Sequence[str]], Sequence[str]]  # for the phones that are found for a word
_TOUCHING = 0.005  # seconds
_LEAST = 0.003  # seconds for a phone, so that it outlasts the rounding to ELAN's milliseconds

logger = logging.getLogger("xlingual")


class AnchoredAligner:
    """Follows an utterance's `plan`. No anchor moves: only the time between anchors, and inside words, is searched."""

    def __init__(self, model: AcousticModel, lexicon: Lexicon | None, labels: Labels | None = None):
        self._labels = labels
        self._lexicon = lexicon
        self._clock = model.front_end.clock
        self._silence = model.silence or SILENCE
        self._appraiser = cache(
            lambda pauses: Appraiser(Aligner(model, lexicon, pauses=pauses), confidences=True, refine=True)
        )

    def __call__(self, utterance: Utterance, frames: Callable[[], Frames]) -> Alignment:
        """`frames` gives the utterance's (frames, dimension), and is called only if something is left to place."""
        frames = cache(frames)
        end = utterance.start + utterance.signal.duration()
        steps: list[Anchor | list[str]] = []
        for is_free, group in groupby(utterance.plan, lambda step: isinstance(step, str)):
            own = list(group)
            steps += [list(map(str, own))] if is_free else [step for step in own if isinstance(step, Anchor)]
        placed: list[Anchor] = []
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            before = placed[-1].end if placed else utterance.start
            after = following.start if isinstance(following, Anchor) else end
            if isinstance(step, list):
                placed += self._search(replace(utterance, words=tuple(step)), frames(), before, after, pauses=True)
            elif step.phones or step.word is None:
                placed.append(step)
            else:
                # A word that was marked on its own may have been given a margin.
                alone = min(step.start - before, after - step.end) > _TOUCHING and not isinstance(following, list)
                word = replace(utterance, words=tuple(step.word.label.split()))
                parts = self._search(word, frames(), step.start, step.end, pauses=alone)
                phones = tuple(phone for part in parts for phone in part.phones)
                placed.append(Anchor(step.word, phones, tuple(sure for part in parts for sure in part.confidences)))
        return self._alignment(placed, utterance.start, end).shifted(-utterance.start)

    def _search(self, utterance: Utterance, frames: Frames, start: float, end: float, *, pauses: bool) -> list[Anchor]:
        first, last = self._clock.frames(np.array([start, end]) - utterance.start).clip(0, len(frames)).tolist()
        with suppress(UtteranceError):
            if first < last:
                found = self._appraiser(pauses)(utterance, frames[first:last]).alignment
                offset = utterance.start + first * self._clock.shift
                return list(map(self._labelled, _anchors(found, offset, start, end)))
        return list(map(self._labelled, self._evenly(utterance, start, end)))

    def _labelled(self, anchor: Anchor) -> Anchor:
        if self._labels is None or anchor.word is None:
            return anchor
        labels = self._labels(anchor.word.label, [row.label for row in anchor.phones])
        rows = (row._replace(label=label) for row, label in zip(anchor.phones, labels, strict=True))
        return anchor._replace(phones=tuple(rows))

    def _evenly(self, utterance: Utterance, start: float, end: float) -> Iterator[Anchor]:
        """For a stretch that is too short to be searched. A confidence of 0 tells of it."""
        words = [(word.spelling, word.pronunciations[0].phones) for word in transcript_of(utterance, self._lexicon)]
        count = sum(len(phones) for _, phones in words)
        if end - start < _LEAST * count:
            text = " ".join(utterance.words or ())
            logger.warning("%s: what was placed by hand leaves no room for %r at %.2f s", utterance.id, text, start)
            return
        spans = pairwise(np.linspace(start, end, count + 1).tolist())
        for spelling, phones in words:
            if rows := tuple(Row(*next(spans), phone) for phone in phones):
                word = Row(rows[0].start, rows[-1].end, spelling) if self._lexicon else None
                yield Anchor(word, rows, (0.0,) * len(rows))

    def _alignment(self, placed: Sequence[Anchor], start: float, end: float) -> Alignment:
        phones: list[tuple[Row, float]] = []
        for anchor in placed:
            if anchor.start - start > 1e-6:
                phones.append((Row(start, anchor.start, self._silence), 1.0))
            phones += zip(anchor.phones, anchor.confidences, strict=True)
            start = anchor.end
        if end - start > _TOUCHING:
            phones.append((Row(start, end, self._silence), 1.0))
        words = [(anchor.word, min(anchor.confidences, default=1.0)) for anchor in placed if anchor.word]
        return Alignment(_tier(phones), _tier(words) if self._lexicon else None)


def _anchors(found: Alignment, offset: float, start: float, end: float) -> Iterator[Anchor]:
    """Of a search through frames from `offset` on. Its outer edges become exactly `start` and `end`."""
    phones = found.tier("phone")
    assert phones.confidences is not None
    edges = [start, *(phones.starts[1:] + offset).clip(start, end).tolist(), end]
    rows = [Row(*span, label) for span, label in zip(pairwise(edges), phones.labels, strict=True)]
    spoken = [index for index, row in enumerate(rows) if not is_silence(row.label)]
    words = found.words
    owners = np.searchsorted(words.starts, (phones.starts + phones.ends) / 2) - 1 if words else np.arange(len(rows))
    for owner, group in groupby(spoken, owners.__getitem__):
        own = list(group)
        word = Row(rows[own[0]].start, rows[own[-1]].end, words.labels[owner]) if words else None
        yield Anchor(word, tuple(rows[index] for index in own), tuple(phones.confidences[own].tolist()))


def _tier(rows: Sequence[tuple[Row, float]]) -> Tier:
    starts = np.array([row.start for row, _ in rows])
    ends = np.array([row.end for row, _ in rows])
    return Tier([row.label for row, _ in rows], starts, ends, confidences=np.array([sure for _, sure in rows]))
