"""A corpus seen through a front end, and the two ways to pass over it: map and sum."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from math import isqrt
from typing import Protocol, Self

import numpy as np

from xlingual.base.arrays import Bools, Floats, Frames
from xlingual.base.clock import retimed
from xlingual.base.workers import parallel_map
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.frontend import Cepstra, Extract, FrontEnd, Normalise, Transform
from xlingual.frontend.pauses import Pauses

KEPT_BYTES = 128 << 20  # about two hours of frames; beyond that they are computed anew in each pass
_BATCH = 24  # utterances in one task


class Summable(Protocol):
    def __iadd__(self, other: Self, /) -> Self: ...


Batch = Sequence[Utterance]
Failures = list[tuple[str, str]]


@dataclass
class _Reader:
    """Makes the frames of one utterance. It travels to the workers of a cluster, but its store stays home."""

    front_end: FrontEnd
    exact: bool = False
    room: int = 0
    speakers: dict[int, dict[str, Floats]] = field(default_factory=dict)  # for each stage, each speaker's moments
    extractors: dict[int, _Reader] = field(default_factory=dict)
    kept: dict[str, Frames] = field(default_factory=dict)
    further: tuple[Mapping[str | None, Transform], ...] = ()  # by speaker; None is for everyone

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "kept": {}, "room": 0}

    def __call__(self, utterance: Utterance) -> Frames:
        frames = self.kept.get(utterance.id)
        if frames is None:
            frames = np.ascontiguousarray(self._through_stages(utterance)[0], np.float32)
            if frames.nbytes <= self.room:
                self.room -= frames.nbytes
                self.kept[utterance.id] = frames
        for by_speaker in self.further:
            if transform := by_speaker.get(utterance.speaker_key, by_speaker.get(None)):
                frames = transform(frames)
        return frames

    def is_settled(self, utterances: Iterable[Utterance]) -> bool:
        """Whether other processes can read these: no frames remain to be kept, and no plug-in's code is run."""
        is_full = self.room < KEPT_BYTES // 100
        return not self.extractors and (is_full or all(utterance.id in self.kept for utterance in utterances))

    def moments(self, utterance: Utterance) -> Floats:
        """What the utterance adds to its speaker's mean and variance."""
        frames, counted = self._through_stages(utterance)
        return Normalise.moments(frames[counted])

    def _through_stages(self, utterance: Utterance) -> tuple[Frames, Bools | slice]:
        """The frames, and those of them that count for normalisation."""
        frames, done = utterance.signal.read(self.front_end)
        if not len(frames) or not np.isfinite(frames).all():
            raise UtteranceError("its features are empty or not finite")
        counted: Bools | slice = slice(None)
        if not self.exact and not done and (pauses := pauses_in(utterance, self.front_end.cepstra, frames)):
            frames = pauses.filled(frames)
            counted = pauses.counted()
        for index, stage in enumerate(self.front_end.stages[done:], done):
            if isinstance(stage, Extract):
                inputs = self.extractors[index]
                aligned = retimed(inputs(utterance), inputs.front_end.clock, self.front_end.clock, len(frames))
                frames = stage(frames, aligned)
            elif isinstance(stage, Normalise):
                moments = self.speakers.get(index, {}).get(utterance.speaker)
                frames = stage(frames, Normalise.moments(frames[counted]) if moments is None else moments)
            else:
                frames = stage(frames)
        return frames, counted


def pauses_in(utterance: Utterance, cepstra: Cepstra, statics: Frames) -> Pauses | None:
    """Cepstra with neither c0 nor energy do not tell how loud a frame is, so then the audio is asked again."""
    if cepstra.kind in ("mfcc", "plp") and not (cepstra.c0 or cepstra.energy) and utterance.signal.sample_rate():
        louder = replace(cepstra, energy=True)
        pauses = Pauses.find(utterance.signal.read(FrontEnd(louder))[0], louder)
        return pauses and replace(pauses, cepstra=cepstra)
    return Pauses.find(statics, cepstra)


def _is_worth_keeping(corpus: Corpus, front_end: FrontEnd) -> bool:
    """Not if memory would hold only a small part of the frames."""
    few = corpus.few()
    seconds = sum(few.durations().values()) * len(corpus) / max(len(few), 1)
    return seconds / front_end.clock.shift * front_end.dimension * np.float32().nbytes < 3 * KEPT_BYTES


class Speech:
    """With `keep`, frames stay in memory between passes, up to KEPT_BYTES.

    With `exact`, the frames are the toolkits' own even where long pauses or digital silence distort them.
    """

    def __init__(self, corpus: Corpus, front_end: FrontEnd, *, keep: bool = False, exact: bool = False):
        self.corpus = corpus
        self.front_end = front_end
        self._read = _Reader(front_end, exact, KEPT_BYTES if keep and _is_worth_keeping(corpus, front_end) else 0)
        for index, stage in enumerate(front_end.stages):
            if isinstance(stage, Extract):
                self._read.extractors[index] = Speech(corpus, stage.extractor.front_end)._read
            elif isinstance(stage, Normalise) and stage.per == "speaker":
                self._read.speakers[index] = self._speaker_moments(replace(front_end, stages=front_end.stages[:index]))

    def _speaker_moments(self, so_far: FrontEnd) -> dict[str, Floats]:
        if len({u.speaker for u in self.corpus.utterances if u.speaker}) in (0, len(self.corpus)):
            return {}  # each utterance is its own speaker
        if (stored := self.corpus.utterances[0].signal.own_front_end()) and stored.dimension != so_far.dimension:
            return {}  # stored features that are already past this stage
        measure = replace(self._read, front_end=so_far).moments
        speakers: dict[str, Floats] = {}
        each = partial(_map_batch, measure, lambda _, moments: moments)
        for batch, results in self._over_batches(each, "speakers", apart=True):
            for place, moments in results.items():
                if speaker := batch[place].speaker:
                    speakers[speaker] = speakers.get(speaker, 0) + moments
        return speakers

    def frames(self, utterance: Utterance) -> Frames:
        return self._read(utterance)

    def subset(self, utterances: Iterable[Utterance]) -> Speech:
        """Some of the utterances, sharing the kept frames and the speakers' statistics."""
        part = copy(self)
        part.corpus = self.corpus.subset(utterances)
        return part

    def then(self, transform: Transform) -> Speech:
        """The same speech through one more transform, still sharing the kept frames."""
        further = self._through({None: transform})
        further.front_end = self.front_end.then(transform)
        return further

    def for_speakers(self, transforms: Mapping[str, Transform]) -> Speech:
        """The same speech through each speaker's own square transform. An utterance without a speaker is its own."""
        return self._through({speaker: transform for speaker, transform in transforms.items()})  # noqa: C416

    def _through(self, transforms: Mapping[str | None, Transform]) -> Speech:
        further = copy(self)
        further._read = replace(self._read, further=(*self._read.further, transforms), room=0)
        return further

    def map[Result](
        self, work: Callable[[Utterance, Frames], Result], label: str = "", *, bulky: bool = False, apart: bool = False
    ) -> Iterator[tuple[Utterance, Result]]:
        """Yield each utterance with its result, in order. One that raises UtteranceError is skipped.

        Results that are `bulky` are made one at a time, so that few are held at once. Work that changes nothing may
        be done `apart`, in other processes.
        """
        each = partial(_map_batch, self._read, work)
        for batch, results in self._over_batches(each, label, apart, 1 if bulky else _BATCH):
            yield from ((batch[place], result) for place, result in results.items())

    def sum[Total: Summable](
        self,
        zero: Callable[[], Total],
        add: Callable[[Total, Utterance, Frames], None],
        label: str = "",
        *,
        apart: bool = False,
    ) -> Total:
        """Add every utterance to statistics. `add` must leave them alone if it raises UtteranceError."""
        total = zero()
        most = max(_BATCH, isqrt(len(self.corpus)))  # each batch costs a copy of the statistics, which may be 30 MB
        for _, part in self._over_batches(partial(_sum_batch, self._read, zero, add), label, apart, most):
            total = total.__iadd__(part)
        return total

    def _over_batches[Result](
        self, work: Callable[[Batch], tuple[Result, Failures]], label: str, apart: bool = False, most: int = _BATCH
    ) -> Iterator[tuple[Batch, Result]]:
        # Batches depend on the corpus alone, so that sums round alike with any number of workers.
        utterances = self.corpus.utterances
        size = min(max(len(utterances) // 8, 1), most)
        batches = [utterances[first : first + size] for first in range(0, len(utterances), size)]
        apart = apart and self._read.is_settled(utterances)
        failed: Failures = []
        for batch, (result, failures) in zip(batches, parallel_map(work, batches, label, apart=apart), strict=True):
            failed += failures
            yield batch, result
        if len(failed) == len(utterances):
            reasons = some((f"{key} ({reason})" for key, reason in failed), 3)
            raise XlingualError(f"no utterance could be used: {reasons or 'there are none'}")
        for key, reason in failed:
            self.corpus.skip(key, reason)


def _map_batch[Result](
    read: Callable[[Utterance], Frames], work: Callable[[Utterance, Frames], Result], batch: Batch
) -> tuple[dict[int, Result], Failures]:
    """The results are by their places in the batch."""
    results, failures = {}, []
    for place, utterance in enumerate(batch):
        try:
            results[place] = work(utterance, read(utterance))
        except UtteranceError as error:
            failures.append((utterance.id, str(error)))
    return results, failures


def _sum_batch[Total: Summable](
    read: _Reader,
    zero: Callable[[], Total],
    add: Callable[[Total, Utterance, Frames], None],
    batch: Batch,
) -> tuple[Total, Failures]:
    total = zero()
    return total, _map_batch(read, partial(add, total), batch)[1]
