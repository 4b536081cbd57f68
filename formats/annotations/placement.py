"""Times in a recording against times in an utterance."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import UtteranceError, XlingualError
from xlingual.formats.annotations.document import Voice
from xlingual.formats.audio.recording import Recording
from xlingual.formats.kaldi.data import SideUtterance
from xlingual.formats.kaldi.features import StoredFeatures
from xlingual.formats.kaldi.timing import SAMPLES
from xlingual.lang.phones import is_silence

_LAST_WINDOW = 0.03  # seconds at the end of an utterance that no frame stands for
Keyed = Iterable[tuple[str, Alignment]]  # by the ids of utterances


@dataclass(frozen=True)
class Annotated(Utterance):
    """An utterance whose `text` is kept as typed. It may be from a `voice` of a file with tiers, the `source`."""

    text: str = ""
    source: Path | None = None
    voice: Voice | None = None


@dataclass(frozen=True, eq=False)
class Part:
    """An utterance at its times in the recording. Alignments that come without a corpus have no `utterance`."""

    alignment: Alignment
    speaker: str = ""
    utterance: Utterance | None = None

    @cached_property
    def start(self) -> float:
        return self.utterance.start if self.utterance else self._labelled()[0]

    @cached_property
    def end(self) -> float:
        seconds = _duration(self.utterance, 0) if self.utterance else 0
        return self.start + seconds if seconds else self._labelled()[1]

    def _labelled(self) -> tuple[float, float]:
        tier = self.alignment.phones or self.alignment.words
        if tier and not tier.timed:
            raise XlingualError("the labels have no times, which this format needs; choose --format lab or mlf")
        return (float(tier.starts[0]), float(tier.ends[-1])) if tier else (0.0, 0.0)

    @property
    def text(self) -> str:
        """The transcript, or else what was recognised."""
        if self.utterance and self.utterance.words:
            return getattr(self.utterance, "text", "") or " ".join(self.utterance.words)
        if self.alignment.words is not None:
            return " ".join(self.alignment.words.labels)
        return " ".join(label for label in self.alignment.tier("phone").labels if not is_silence(label))


class Placed(NamedTuple):
    """The utterances of one recording."""

    parts: list[Part]
    duration: float

    @property
    def audio(self) -> Path | None:
        audio = audio_of(self.parts[0].utterance) if self.parts[0].utterance else None
        return Path(audio.path) if audio and not audio.command else None

    @property
    def source(self) -> Path | None:
        return next((part.utterance.source for part in self.parts if isinstance(part.utterance, Annotated)), None)


def by_utterance(alignments: Mapping[str, Alignment], corpus: Corpus) -> dict[str, Alignment]:
    """Cut the alignments of whole recordings into the corpus's utterances. Any others stay as they are."""
    _check_lengths(alignments, corpus)
    channels = Counter(file for file, _ in sides_of(corpus).values())
    cut, used = {}, set()
    for utterance in corpus.utterances:
        keys = [f"{utterance.recording}-{utterance.speaker}", utterance.recording]
        if isinstance(utterance, SideUtterance):
            keys.append(f"{utterance.file}-{utterance.side}")
            if channels[utterance.file] == 1:
                keys.append(utterance.file)
        if utterance.id not in alignments and (key := next((key for key in keys if key in alignments), None)):
            used.add(key)
            whole, end = alignments[key], utterance.start + _duration(utterance, np.inf)
            tiers = (whole.phones, whole.words, whole.states)
            phones, words, states = (tier and _between(tier, utterance.start, end) for tier in tiers)
            if phones or words:
                cut[utterance.id] = Alignment(phones, words, states)
    ids = {utterance.id for utterance in corpus.utterances}
    return {key: alignment for key, alignment in alignments.items() if key in ids or key not in used} | cut


def _check_lengths(alignments: Mapping[str, Alignment], corpus: Corpus) -> None:
    """Transition ids cover their utterances, so another length means that their frames were mistimed."""
    counted = (u for u in corpus.utterances if u.id in alignments and alignments[u.id].from_ids)
    lengths = [(alignments[u.id].tier("phone").ends[-1], _duration(u, 0)) for u in islice(counted, SAMPLES)]
    ratios = [(covered + _LAST_WINDOW) / seconds for covered, seconds in lengths if seconds]
    if ratios and not 0.8 < median(ratios) < 1.25:
        raise XlingualError(
            f"Kaldi's alignments last {median(ratios):.2f} times as long as their utterances; "
            "write the seconds between their frames in a file frame_shift beside their model"
        )


def durations_of(corpus: Corpus) -> Callable[[str], float | None]:
    """Looks up the seconds of an utterance, and opens only the files that it is asked about."""
    utterances = {utterance.id: utterance for utterance in corpus.utterances}
    return lambda key: _duration(utterances[key], 0) if key in utterances else None


def sides_of(corpus: Corpus | None) -> dict[str, tuple[str, str]]:
    """The file and the channel of each recording that `reco2file_and_channel` lists."""
    utterances = corpus.utterances if corpus else ()
    return {u.recording: (u.file, u.side) for u in utterances if isinstance(u, SideUtterance)}


def audio_of(utterance: Utterance) -> Recording | None:
    signal = utterance.signal.audio if isinstance(utterance.signal, StoredFeatures) else utterance.signal
    return signal if isinstance(signal, Recording) else None


def _duration(utterance: Utterance, unknown: float) -> float:
    if (audio := audio_of(utterance)) and audio.end is not None:
        return audio.end - audio.start
    with suppress(UtteranceError):
        return utterance.signal.duration()
    return unknown


def _between(tier: Tier, start: float, end: float) -> Tier:
    """A label belongs where most of it lies; a silence belongs to all that it touches."""
    starts, ends = tier.starts.clip(start, end), tier.ends.clip(start, end)
    shares = (2 * (ends - starts) >= tier.ends - tier.starts).tolist()
    rows = [row for row in np.flatnonzero(ends - starts > 1e-4).tolist() if shares[row] or is_silence(tier.labels[row])]
    return replace(tier, starts=starts - start, ends=ends - start).select(np.array(rows, np.int64))


def by_recording(alignments: Keyed, corpus: Corpus | None) -> Iterator[tuple[str, Placed]]:
    """Each recording as soon as it is whole, with its name."""
    utterances = {utterance.id: utterance for utterance in corpus.utterances} if corpus else {}
    awaited = Counter(utterance.recording or utterance.id for utterance in utterances.values())
    parts: dict[str, list[Part]] = {}
    lengths: dict[str, float] = {}
    for key, alignment in alignments:
        if (utterance := utterances.get(key)) is None:
            yield key, Placed([Part(alignment)], 0.0)
            continue
        name = utterance.recording or key
        if alignment.clock:
            alignment = _lasting(alignment, _duration(utterance, 0))
        parts.setdefault(name, []).append(Part(alignment.shifted(utterance.start), utterance.speaker, utterance))
        if name not in lengths:
            lengths[name] = _recording_length(utterance)
        awaited[name] -= 1
        if not awaited[name]:
            yield name, Placed(parts.pop(name), lengths.pop(name))
    yield from ((name, Placed(own, lengths[name])) for name, own in parts.items())


def _lasting(alignment: Alignment, duration: float) -> Alignment:
    """Let the labels that reach the last frame reach the end of the sound."""
    last = alignment.phones.ends[-1] if alignment.phones else np.nan
    if not abs(duration - last) < _LAST_WINDOW:
        return alignment
    tiers = (alignment.phones, alignment.words, alignment.states)
    phones, words, states = (t and replace(t, ends=np.where(t.ends == last, duration, t.ends)) for t in tiers)
    return Alignment(phones, words, states)


def _recording_length(utterance: Utterance) -> float:
    with suppress(UtteranceError):
        if audio := audio_of(utterance):
            return replace(audio, start=0.0, end=None).duration()
    return 0.0
