"""Segments of speech, and labelled ones to learn from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from heapq import heappush, heappushpop

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames, Ints, evenly
from xlingual.base.clock import Clock
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import UtteranceError, XlingualError
from xlingual.frontend import FrontEnd
from xlingual.lang.ngram import EDGE, ngrams
from xlingual.lang.phones import SILENCE, canonical, is_silence, is_speech

MAX_EXAMPLES = 5000  # kept of each phone, so that memory does not grow with the corpus
NO_PHONE = EDGE
SHORT = 3  # a segment of fewer frames says little
MAX_FRAMES = 50  # for models whose work grows with the cube of the length
_OVERHANG = 0.25  # seconds by which labels may outlast the frames: windows and rounding lose a few
_STAND_INS = 200


def cut(tier: Tier, frames: Frames, clock: Clock) -> list[Frames]:
    """The frames of each stretch. One too brief to hold a frame gets the nearest."""
    firsts, stops = tier.frames(clock)
    if (over := (stops.max(initial=0) - len(frames)) * clock.shift) > _OVERHANG:
        raise UtteranceError(f"its labels go on for {over:.2f} s after the speech ends")
    firsts = np.minimum(firsts, len(frames) - 1)
    stops = np.maximum(stops, firsts + 1)
    return [frames[first:stop] for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True)]


def alignment_of(utterance: Utterance, alignments: Mapping[str, Alignment]) -> Alignment:
    if utterance.id not in alignments:
        raise UtteranceError("it is not in the alignment")
    return alignments[utterance.id]


@lru_cache(4096)
def class_of(label: str) -> str:
    """One name for all the spellings of a phone, and for all the names of silence."""
    return SILENCE if is_silence(label) else canonical(label)


def columns_of(labels: Iterable[str], phones: Sequence[str]) -> Ints:
    """Where each label is among `phones`, or NO_PHONE."""
    index = {class_of(phone): column for column, phone in enumerate(phones)}
    return np.array([index.get(class_of(label), NO_PHONE) for label in labels], np.int64)


def lengths_of(segments: Sequence[Frames]) -> Ints:
    return np.fromiter(map(len, segments), np.int64, len(segments))


def check_segments(segments: Sequence[Frames], dimension: int) -> None:
    for segment in segments:
        if segment.ndim != 2 or segment.shape[1] != dimension or not len(segment):
            raise XlingualError(f"expected a segment of (frames, {dimension}) with a frame or more: {segment.shape}")


def thinned(segment: Frames) -> Frames:
    return segment if len(segment) <= MAX_FRAMES else segment[evenly(len(segment), MAX_FRAMES)]


@dataclass(frozen=True, eq=False)
class Examples:
    """Segments in the order of the corpus. `labels` index `phones`; `counts` include the segments not kept.

    Rows of `trigrams` are three phones and how often they followed each other.
    """

    front_end: FrontEnd
    phones: tuple[str, ...]
    segments: Sequence[Frames]
    labels: Ints
    counts: Floats
    trigrams: Ints = field(default_factory=lambda: np.empty((0, 4), np.int64))

    @classmethod
    def of(
        cls,
        pairs: Iterable[tuple[str, Frames]],
        front_end: FrontEnd,
        phones: Iterable[str] = (),
        most: int = MAX_EXAMPLES,
    ) -> Examples:
        """From (phone, segment) pairs, with a fixed random choice of `most` of each. `phones` may name more."""
        random, counts, spellings = np.random.default_rng(0), Counter[str](), {SILENCE: SILENCE}
        kept: dict[str, list[tuple[float, int, Frames]]] = {}
        for order, (label, segment) in enumerate(pairs):
            phone = spellings.setdefault(class_of(label), label)
            counts[phone] += 1
            push = heappush if counts[phone] <= most else heappushpop
            # A copy, or the segment would keep its whole utterance alive.
            push(kept.setdefault(phone, []), (random.random(), order, np.array(segment, np.float32)))
        if not kept:
            raise XlingualError("the alignment has no segments of speech")
        names = sorted({*kept, *(spellings.setdefault(class_of(phone), phone) for phone in phones)})
        rows = sorted((order, i, segment) for i, name in enumerate(names) for _, order, segment in kept.get(name, ()))
        _, labels, segments = zip(*rows, strict=True)
        check_segments(segments, segments[0].shape[-1])
        return cls(front_end, tuple(names), segments, np.array(labels), np.array([counts[n] for n in names], float))

    @classmethod
    def aligned(
        cls, speech: Speech, alignments: Mapping[str, Alignment], phones: Iterable[str] = (), silence: bool = False
    ) -> Examples:
        """The phones of aligned speech. Pauses and noises are left out, unless `silence`."""

        def labelled(utterance: Utterance, frames: Frames) -> list[tuple[str, Frames]]:
            tier = alignment_of(utterance, alignments).tier("phone")
            pairs = zip(tier.labels, cut(tier, frames, speech.front_end.clock), tier.ends > tier.starts, strict=True)
            return [(label, segment) for label, segment, lasts in pairs if lasts and (silence or is_speech(label))]

        def pairs() -> Iterator[tuple[str, Frames]]:
            for _, found in speech.map(labelled, "features"):
                if spoken := [class_of(label) for label, _ in found if is_speech(label)]:
                    seen.update(ngrams(spoken, 3, ""))
                yield from found

        seen: Counter[tuple[str, ...]] = Counter()
        examples = cls.of(pairs(), speech.front_end, phones)
        index = {"": NO_PHONE} | {class_of(phone): column for column, phone in enumerate(examples.phones)}
        trigrams = [[*map(index.get, triple), count] for triple, count in seen.items()]
        return replace(examples, trigrams=np.array(trigrams, np.int64).reshape(-1, 4))

    def __len__(self) -> int:
        return len(self.segments)

    def select(self, rows: Ints) -> Examples:
        labels = self.labels[rows]
        counts = np.bincount(labels, minlength=len(self.phones)).astype(float)
        return replace(self, segments=[self.segments[row] for row in rows.tolist()], labels=labels, counts=counts)

    def rows_by_phone(self) -> list[Ints]:
        """A phone without examples borrows a spread of all the others', and so gets a model of speech at large."""
        stand_ins = evenly(len(self), min(len(self), _STAND_INS))
        rows = (np.flatnonzero(self.labels == label) for label in range(len(self.phones)))
        return [own if len(own) else stand_ins for own in rows]

    def by_phone(self) -> list[list[Frames]]:
        return [[self.segments[row] for row in rows.tolist()] for rows in self.rows_by_phone()]

    def spread(self) -> tuple[Floats, Floats]:
        """The mean and the variances of the frames, from a sample. No variance is zero."""
        rows = evenly(len(self), min(len(self), 4000))
        frames = np.concatenate([self.segments[row] for row in rows.tolist()], dtype=np.float64)
        variances = frames.var(axis=0)
        return frames.mean(axis=0), np.where(variances > 0, variances, 1.0)


def shrunk_covariances(groups: Sequence[Sequence[Frames]], variances: Floats, worth: float) -> tuple[Floats, Floats]:
    """The mean and the covariance of each group's frames. The pooled covariance counts for `worth` frames."""
    means, scatters, counts = [], [], []
    for group in groups:
        frames = np.concatenate(group, dtype=np.float64)
        means.append(frames.mean(axis=0))
        scatters.append((frames - means[-1]).T @ (frames - means[-1]))
        counts.append(len(frames))
    pooled = (sum(scatters) + np.diag(variances)) / (sum(counts) + 1) + 1e-4 * np.diag(variances)
    return np.array(means), (np.array(scatters) + worth * pooled) / (np.array(counts)[:, None, None] + worth)
