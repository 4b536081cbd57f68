"""A corpus seen through a front end, and the two ways to pass over it: map and sum."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, Self, TypeVar

import numpy as np

from xlingual.arrays import Floats, Frames
from xlingual.clock import retimed
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.frontend import Extract, FrontEnd, Normalise, Transform
from xlingual.workers import parallel_map

KEPT_BYTES = 128 << 20  # about two hours of frames; beyond that they are computed anew in each pass
_BATCH = 24  # utterances in one task


class Summable(Protocol):
    def __iadd__(self, other: Self, /) -> Self: ...


Result = TypeVar("Result")
Total = TypeVar("Total", bound=Summable)
Failures = list[tuple[str, str]]


@dataclass
class _Reader:
    """Makes the frames of one utterance. It travels to the workers of a cluster, but its store stays home."""

    front_end: FrontEnd
    room: int = 0
    speakers: dict[str, Floats] = field(default_factory=dict)
    extractors: dict[int, "_Reader"] = field(default_factory=dict)
    kept: dict[str, Frames] = field(default_factory=dict)
    last: Transform | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "kept": {}, "room": 0}

    def __call__(self, utterance: Utterance) -> Frames:
        frames = self._through_stages(utterance)
        return self.last(frames) if self.last else frames

    def _through_stages(self, utterance: Utterance) -> Frames:
        if (frames := self.kept.get(utterance.id)) is not None:
            return frames
        frames, done = utterance.signal.read(self.front_end)
        if not len(frames) or not np.isfinite(frames).all():
            raise UtteranceError("its features are empty or not finite")
        for index, stage in enumerate(self.front_end.stages[done:], done):
            if isinstance(stage, Extract):
                inputs = self.extractors[index]
                own_clock, clock = inputs.front_end.clock, self.front_end.clock
                frames = stage(frames, retimed(inputs(utterance), own_clock, clock, len(frames)))
            elif isinstance(stage, Normalise) and stage.per == "speaker":
                frames = stage(frames, self.speakers.get(utterance.speaker))
            else:
                frames = stage(frames)
        frames = np.ascontiguousarray(frames, np.float32)
        if frames.nbytes <= self.room:
            self.room -= frames.nbytes
            self.kept[utterance.id] = frames
        return frames


class Speech:
    """With `keep`, frames stay in memory between passes, up to KEPT_BYTES."""

    def __init__(self, corpus: Corpus, front_end: FrontEnd, *, keep: bool = False):
        self.corpus = corpus
        self.front_end = front_end
        self._read = _Reader(front_end, KEPT_BYTES if keep else 0)
        for index, stage in enumerate(front_end.stages):
            if isinstance(stage, Extract):
                self._read.extractors[index] = Speech(corpus, stage.extractor.front_end)._read
            elif isinstance(stage, Normalise) and stage.per == "speaker":
                self._measure_speakers(replace(front_end, stages=front_end.stages[:index]))

    def _measure_speakers(self, so_far: FrontEnd) -> None:
        if len({u.speaker for u in self.corpus.utterances if u.speaker}) in (0, len(self.corpus)):
            return  # each utterance is its own speaker
        if (stored := self.corpus.utterances[0].signal.own_front_end()) and stored.dimension != so_far.dimension:
            return  # stored features that are already past this stage
        speakers = self._read.speakers
        passed = Speech(self.corpus, so_far).map(lambda _, frames: Normalise.moments(frames), "speakers")
        for utterance, moments in passed:
            if utterance.speaker:
                speakers[utterance.speaker] = speakers.get(utterance.speaker, 0) + moments

    def frames(self, utterance: Utterance) -> Frames:
        return self._read(utterance)

    def subset(self, utterances: Iterable[Utterance]) -> "Speech":
        """Some of the utterances, sharing the kept frames and the speakers' statistics."""
        part = copy(self)
        part.corpus = self.corpus.subset(utterances)
        return part

    def then(self, transform: Transform) -> "Speech":
        """The same speech through one more transform, still sharing the kept frames."""
        further = copy(self)
        further.front_end = self.front_end.then(transform)
        further._read = replace(self._read, last=transform, room=0)
        return further

    def map(
        self, work: Callable[[Utterance, Frames], Result], label: str = "", *, bulky: bool = False
    ) -> Iterator[tuple[Utterance, Result]]:
        """Yield each utterance with its result, in order. One that raises UtteranceError is skipped.

        Results that are `bulky` are made one at a time, so that few are held at once.
        """
        for results in self._over_batches(partial(_map_batch, self._read, work), label, 1 if bulky else _BATCH):
            yield from results

    def sum(self, zero: Callable[[], Total], add: Callable[[Total, Utterance, Frames], None], label: str = "") -> Total:
        """Add every utterance to statistics. `add` must leave them alone if it raises UtteranceError."""
        total = zero()
        for part in self._over_batches(partial(_sum_batch, self._read, zero, add), label):
            total = total.__iadd__(part)
        return total

    def _over_batches(
        self, work: Callable[[Sequence[Utterance]], tuple[Result, Failures]], label: str, most: int = _BATCH
    ) -> Iterator[Result]:
        # Batches depend on the corpus alone, so that sums round alike with any number of workers.
        utterances = self.corpus.utterances
        size = min(max(len(utterances) // 8, 1), most)
        batches = [utterances[first : first + size] for first in range(0, len(utterances), size)]
        failed: Failures = []
        for result, failures in parallel_map(work, batches, label):
            failed += failures
            yield result
        if len(failed) == len(utterances):
            reasons = some((f"{key} ({reason})" for key, reason in failed), 3)
            raise XlingualError(f"no utterance could be used: {reasons or 'there are none'}")
        for key, reason in failed:
            self.corpus.skip(key, reason)


def _map_batch(
    read: _Reader, work: Callable[[Utterance, Frames], Result], batch: Sequence[Utterance]
) -> tuple[list[tuple[Utterance, Result]], Failures]:
    results, failures = [], []
    for utterance in batch:
        try:
            results.append((utterance, work(utterance, read(utterance))))
        except UtteranceError as error:
            failures.append((utterance.id, str(error)))
    return results, failures


def _sum_batch(
    read: _Reader,
    zero: Callable[[], Total],
    add: Callable[[Total, Utterance, Frames], None],
    batch: Sequence[Utterance],
) -> tuple[Total, Failures]:
    total = zero()
    return total, _map_batch(read, partial(add, total), batch)[1]
