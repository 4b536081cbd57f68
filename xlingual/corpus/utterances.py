"""Utterances with their transcripts. Where the sound comes from is the business of `xlingual.formats`."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha1
from typing import Protocol

from xlingual.base.arrays import Frames, evenly
from xlingual.corpus.anchors import Plan
from xlingual.errors import UtteranceError
from xlingual.frontend import FrontEnd
from xlingual.lang.lexicon import UNKNOWN, Lexicon, Word, as_phones

logger = logging.getLogger("xlingual")
_FEW = 24


class Signal(Protocol):
    """A recording, or features that were stored. Both methods may raise UtteranceError."""

    def read(self, front_end: FrontEnd) -> tuple[Frames, int]:
        """Frames for this front end, and how many of its stages they have already been through."""

    def duration(self) -> float:
        """Seconds."""

    def sample_rate(self) -> float | None:
        """None for stored features."""

    def own_front_end(self) -> FrontEnd | None:
        """What stored features say of themselves; None for a recording."""


@dataclass(frozen=True)
class Utterance:
    """`start` is where it begins in `recording`, in seconds. `words` is None without a transcript.

    `plan` is the transcript again, if a person has placed some of it in time.
    """

    id: str
    signal: Signal
    words: tuple[str, ...] | None = None
    speaker: str = ""
    recording: str = ""
    start: float = 0.0
    plan: Plan = field(default=(), kw_only=True, compare=False, repr=False)

    @property
    def speaker_key(self) -> str:
        """The speaker. An utterance without one is its own."""
        return self.speaker or self.id


@dataclass(frozen=True, eq=False)
class Corpus:
    """Without a lexicon the transcripts are phones. `skipped` gathers the reasons why utterances failed.

    `place` is the folder or file that it was read from, if any.

    >>> from xlingual.tools import api
    >>> corpus = api.read_corpus("demo/russian/train", "demo/russian/lexicon.txt")
    >>> len(corpus), round(sum(corpus.durations().values()) / 60)
    (11, 2)
    """

    utterances: tuple[Utterance, ...]
    lexicon: Lexicon | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    place: str = field(default="", kw_only=True)

    def __len__(self) -> int:
        return len(self.utterances)

    def subset(self, utterances: Iterable[Utterance]) -> Corpus:
        return replace(self, utterances=tuple(utterances))

    def skip(self, utterance_id: str, reason: str) -> None:
        if utterance_id not in self.skipped:
            logger.warning("skipped %s: %s", utterance_id, reason)
        self.skipped[utterance_id] = reason

    @cached_property
    def _word_counts(self) -> Counter[Word]:
        tokens = Counter(token for utterance in self.utterances for token in utterance.words or ())
        counts: Counter[Word] = Counter()
        for token, count in tokens.items():
            for word in self.lexicon.pronounce([token]) if self.lexicon else as_phones([token]):
                counts[word] += count
        return counts

    @property
    def speaker_digests(self) -> frozenset[str]:
        """Of the speakers who have names."""
        names = {utterance.speaker for utterance in self.utterances if utterance.speaker}
        return frozenset("s" + sha1(name.encode(errors="replace")).hexdigest()[:8] for name in names)

    def unknown_words(self) -> Counter[str]:
        counts = self._word_counts.items()
        return Counter({word.spelling: n for word, n in counts if word.pronunciations is UNKNOWN})

    def phone_counts(self) -> Counter[str]:
        """How often each phone may occur in the transcripts, over all pronunciations."""
        counts: Counter[str] = Counter()
        for word, count in self._word_counts.items():
            for pronunciation in word.pronunciations:
                for phone in pronunciation.phones:
                    counts[phone] += count
        return counts

    def few(self) -> Corpus:
        """Enough utterances, evenly spread, to tell what the others are like."""
        return self.subset(self.utterances[place] for place in evenly(len(self), min(len(self), _FEW)))

    def sample(self, seconds: float) -> list[Utterance]:
        """About so many seconds of the corpus, chosen by the ids alone, in the corpus's order."""
        chosen, total = set(), 0.0
        for utterance in sorted(self.utterances, key=lambda u: sha1(u.id.encode()).digest()):
            if total >= seconds:
                break
            chosen.add(utterance.id)
            total += sum(self.subset([utterance]).durations().values())
        return [utterance for utterance in self.utterances if utterance.id in chosen]

    def durations(self) -> dict[str, float]:
        """Seconds for each utterance that can be read."""
        seconds = {}
        for utterance in self.utterances:
            try:
                seconds[utterance.id] = utterance.signal.duration()
            except UtteranceError as error:
                self.skip(utterance.id, str(error))
        return seconds


def transcript_of(utterance: Utterance, lexicon: Lexicon | None) -> list[Word]:
    if utterance.words is None:
        raise UtteranceError("it has no transcript")
    return lexicon.pronounce(utterance.words) if lexicon else as_phones(utterance.words)
