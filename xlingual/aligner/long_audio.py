"""Cutting long transcribed recordings into utterances at their pauses, and joining the alignments again.

Training needs short utterances. Alignment gains too: each piece is normalised on its own, as the model's training
speech was, and a fault in the transcript spoils only its own piece.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from xlingual.aligner.coarse import ASTRAY, SILENT, STEP, Script, Track, follow, is_quiet, learn_sketch
from xlingual.aligner.confidence import Misfit
from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats32, Frames, Ints, offsets_of
from xlingual.base.clock import Clock
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.corpus.utterances import Signal, transcript_of
from xlingual.errors import UtteranceError, XlingualError, some
from xlingual.frontend import Cepstra, Deltas, FrontEnd, Normalise
from xlingual.frontend.pauses import Pauses
from xlingual.lang.lexicon import UNKNOWN, as_phones
from xlingual.lang.phones import SPOKEN_NOISE, canonical, is_silence, is_speech
from xlingual.model import AcousticModel
from xlingual.recognition.identify import recorded_rate

logger = logging.getLogger("xlingual")

Excerpt = Callable[[Signal, float, float | None], Signal | None]  # from and to a time; None if it cannot be cut

LONG = 45.0  # seconds, above which an utterance is cut
UNTRANSCRIBED = "<untranscribed>"
_SLOWEST_PHONE, _SLACK = 0.16, 3.0  # seconds of loud sound: for each phone of a transcript, and beyond them all
# Lengths in steps.
_SHORTEST, _USUAL, _LONGEST = 150, 500, 750  # of a piece
_MARGIN = 10  # of a long pause, that stays with the speech beside it
_LONG_PAUSE = 50
_STRAY = 25  # less speech than this without words stays in its piece
_BLOCK = 1500  # normalised together
_EXAMPLE, _EXAMPLES = 9000, 13_000  # from which a sketch is learnt: the most of one recording, and enough
_SHORT_SECONDS = 180  # of short utterances among them
_UNSPOKEN_PHONES = 15  # fewer than this without speech stay in their piece
_LOUDNESS = 12  # the column of c0


@dataclass(frozen=True, eq=False)
class Segmented:
    """`pieces` has the short utterances as they were, and `ID@SECONDS` for each piece of a long one.

    `wholes` gives the utterance that a piece is from. Pieces cover it all, so some are `wordless`.
    """

    pieces: Corpus
    wholes: Mapping[str, Utterance] = field(default_factory=dict)
    wordless: frozenset[str] = frozenset()

    @property
    def spoken(self) -> Corpus:
        """The pieces to train on."""
        return self.pieces.subset(u for u in self.pieces.utterances if u.id not in self.wordless)

    def joined(
        self, aligned: Iterable[tuple[Utterance, Alignment]], merge_pauses: bool = True
    ) -> Iterator[tuple[Utterance, Alignment]]:
        """The alignments of the utterances as they were given."""
        for _, group in groupby(aligned, lambda pair: self.wholes.get(pair[0].id, pair[0]).id):
            parts = list(group)
            if whole := self.wholes.get(parts[0][0].id):
                yield whole, _joined([(u.start - whole.start, alignment) for u, alignment in parts], merge_pauses)
            else:
                yield from parts


def segment(corpus: Corpus, excerpt: Excerpt, model: AcousticModel | None = None) -> Segmented:
    """Without a `model`, the phones are learnt from the recordings, as far as is needed to find the words."""
    long = [u for u in corpus.utterances if u.words and excerpt(u.signal, 0, None) and _needs_cutting(u, corpus)]
    if not long or (model and not model.silence):
        return Segmented(corpus)
    follower = _ByModel(corpus, excerpt, model) if model else _BySketch(corpus, excerpt, long)
    pieces, wholes, wordless = {}, dict[str, Utterance](), set()
    for utterance in long:
        try:
            pieces[utterance.id] = list(follower.pieces(utterance))
        except XlingualError as error:
            corpus.skip(utterance.id, str(error))
            pieces[utterance.id] = []
        wholes |= {piece.id: utterance for piece, _ in pieces[utterance.id]}
        wordless |= {piece.id for piece, spoken in pieces[utterance.id] if not spoken}
    logger.info("cut %d long recordings into %d pieces at their pauses", len(long), len(wholes))
    every = (piece for u in corpus.utterances for piece, _ in pieces.get(u.id, [(u, True)]))
    return Segmented(corpus.subset(every), wholes, frozenset(wordless))


def _needs_cutting(utterance: Utterance, corpus: Corpus) -> bool:
    """Whether it is long, or holds far more speech than its transcript accounts for."""
    try:
        seconds = utterance.signal.duration()
        return seconds > LONG or (seconds > _SLACK and _outlasts_transcript(utterance, corpus, seconds))
    except UtteranceError:
        return False  # the pass that reads it will say why


def _outlasts_transcript(utterance: Utterance, corpus: Corpus, seconds: float) -> bool:
    words = transcript_of(utterance, corpus.lexicon)
    phones = sum(len(w.spelling) if w.pronunciations is UNKNOWN else len(w.pronunciations[0].phones) for w in words)
    longest = _SLACK + _SLOWEST_PHONE * phones
    if seconds < longest:
        return False
    cepstra = Cepstra(sample_rate=min(utterance.signal.sample_rate() or 16000, 16000))
    pauses = Pauses.find(utterance.signal.read(FrontEnd(cepstra))[0], cepstra)
    return pauses is not None and bool(pauses.loud.sum() * cepstra.shift > longest)


class _Span(NamedTuple):
    """Steps from `start` to `end`, with these words. Without any it is a pause, or else speech that is `astray`."""

    start: int
    end: int
    words: range = range(0)
    astray: bool = False


class _Follower(ABC):
    """Reads recordings in steps and transcripts in columns. A subclass supplies the evidence."""

    def __init__(self, corpus: Corpus, excerpt: Excerpt, front_end: FrontEnd, columns: Mapping[str, int]):
        self.corpus, self.excerpt, self.front_end, self.columns = corpus, excerpt, front_end, columns
        self.stride = max(round(STEP / front_end.clock.shift), 1)
        self.step = self.stride * front_end.clock.shift
        self._spelled: dict[str, list[int]] = {}

    @abstractmethod
    def track(self, utterance: Utterance, script: Script) -> Track: ...

    def piece(self, utterance: Utterance, start: int, end: int | None, words: Sequence[str] = ()) -> Utterance:
        """Pieces overlap by the end of a window, so that their frames are just those of the whole."""
        begin, overlap = start * self.step, 2 * self.front_end.clock.offset
        signal = self.excerpt(utterance.signal, begin, end and end * self.step + overlap + 1e-3)
        assert signal is not None
        name, recording = f"{utterance.id}@{begin:.2f}", utterance.recording or utterance.id
        return Utterance(name, signal, tuple(words), utterance.speaker, recording, utterance.start + begin)

    def steps(self, utterance: Utterance, measure: Callable[[Frames], Floats32]) -> Floats32:
        """The mean of `measure` over each step."""

        def pooled(_: Utterance, frames: Frames) -> Floats32:
            values = measure(frames)[: len(frames) // self.stride * self.stride]
            return values.reshape(-1, self.stride, values.shape[1]).mean(axis=1)

        count = max(round(utterance.signal.duration() / self.step / _BLOCK), 1)
        edges = [*range(0, count * _BLOCK, _BLOCK), None]
        blocks = Corpus(tuple(replace(self.piece(utterance, a or 0, b), speaker="") for a, b in pairwise(edges)))
        parts = [part for _, part in Speech(blocks, self.front_end).map(pooled, f"reading {utterance.id}")]
        if blocks.skipped:
            raise UtteranceError("a part of it cannot be read")
        return np.concatenate(parts)

    def script(self, utterance: Utterance) -> tuple[Script, Ints]:
        """With each word's first token. Punctuation that stands alone is no word."""
        spelled = [self._spell(token) for token in utterance.words or ()]
        tokens = np.flatnonzero(list(map(len, spelled)))
        if not len(tokens):
            raise UtteranceError("its transcript has no words")
        phones = np.fromiter(chain.from_iterable(spelled), np.int64)
        return Script(phones, offsets_of([len(spelled[token]) for token in tokens])), np.append(tokens, len(spelled))

    def _spell(self, token: str) -> list[int]:
        if token not in self._spelled:
            self._spelled[token], lexicon = [], self.corpus.lexicon
            for spelling, ways in lexicon.pronounce([token]) if lexicon else as_phones([token]):
                phones = ways[0].phones
                # An unknown word is taken to last as long as its spelling suggests.
                phones *= min(1 + len(spelling) // 2, 8) if phones == (SPOKEN_NOISE,) else 1
                other = self.columns[SPOKEN_NOISE]
                self._spelled[token] += [self.columns.get(canonical(p), other) for p in phones if not is_silence(p)]
        return self._spelled[token]

    def pieces(self, utterance: Utterance) -> Iterator[tuple[Utterance, bool]]:
        script, tokens = self.script(utterance)
        track, text = self.track(utterance, script), utterance.words or ()
        spans, unspoken, faults = list(_spans(track, script)), 0, []
        for start, end, words, astray in spans:
            said = text[tokens[words.start] : tokens[words.stop]]
            if words and words.start > unspoken:
                faults.append(_quoted(text[tokens[unspoken] : tokens[words.start]], f"at {start * self.step:.0f} s"))
            if astray:
                said = (UNTRANSCRIBED if self.corpus.lexicon else SPOKEN_NOISE,)
                faults.append(f"no words for the sound from {start * self.step:.0f} to {end * self.step:.0f} s")
            unspoken = max(unspoken, words.stop)
            yield self.piece(utterance, start, end if end < len(track.words) else None, said), bool(words)
        if unspoken < len(script):
            faults.append(_quoted(text[tokens[unspoken] :], "at the end"))
        if faults:
            logger.warning("%s differs from its transcript: %s", utterance.id, some(faults, 20))


def _quoted(tokens: Sequence[str], place: str) -> str:
    return f"no speech for {len(tokens)} words {place} ({' '.join(tokens[:4])[:40]} ...)"


class _ByModel(_Follower):
    def __init__(self, corpus: Corpus, excerpt: Excerpt, model: AcousticModel):
        self.misfit = Misfit(model)
        phones = [model.silence or "", *filter(is_speech, self.misfit.columns)]
        self.order = np.array([self.misfit.columns[phone] for phone in phones])
        columns = {canonical(phone): column for column, phone in enumerate(phones)} | {SPOKEN_NOISE: len(phones)}
        super().__init__(corpus, excerpt, model.front_end, columns)

    def track(self, utterance: Utterance, script: Script) -> Track:
        table = self.steps(utterance, lambda frames: self.misfit.phone_scores(frames)[:, self.order])
        table -= table.max(axis=1, keepdims=True)
        middling = np.partition(table[:, 1:], -(rank := 1 + table.shape[1] // 10), axis=1)[:, -rank]  # an unknown word
        return follow(script, np.column_stack([table, middling]))


class _BySketch(_Follower):
    def __init__(self, corpus: Corpus, excerpt: Excerpt, long: Sequence[Utterance]):
        phones = dict.fromkeys(["", SPOKEN_NOISE, *map(canonical, corpus.phone_counts())])
        rate = min(recorded_rate(corpus.subset(long)) or 16000, 16000)
        front_end = FrontEnd(Cepstra(sample_rate=rate), (Normalise(), Deltas((2,))))
        super().__init__(corpus, excerpt, front_end, {phone: column for column, phone in enumerate(phones)})
        examples: list[tuple[Script, Frames, Ints]] = []
        seconds = corpus.subset(long).durations()
        short = corpus.subset(
            u for u in corpus.utterances if u.id not in seconds and u.words and excerpt(u.signal, 0, None)
        )
        problems = []
        # The shorter a recording, the less doubt there is about where its words lie.
        whole = [
            u for u in sorted(long, key=lambda u: seconds[u.id]) if not _outlasts_transcript(u, corpus, seconds[u.id])
        ]
        for utterance in short.sample(_SHORT_SECONDS) + whole or long:
            if sum(len(steps) for _, steps, _ in examples) < _EXAMPLES:
                try:
                    examples += self._examples(utterance)
                except XlingualError as error:
                    problems.append(f"{utterance.id} ({error})")
        if not examples:
            raise XlingualError(f"no recording could be used: {some(problems, 3)}")
        self.sketch = learn_sketch(examples, len(phones))

    def _examples(self, utterance: Utterance) -> list[tuple[Script, Frames, Ints]]:
        """The whole recording; or both its ends, where it is known which words are said."""
        script, steps = self.script(utterance)[0], self.steps(utterance, lambda frames: frames)
        quiet = is_quiet(steps[:, _LOUDNESS])
        if len(script.phones) > 0.9 * len(steps):
            raise UtteranceError("the speech is too short for its transcript")
        if len(steps) <= _EXAMPLE:
            return [(script, steps, quiet)]
        size, spoken = _EXAMPLE * 2 // 3, 1 - quiet
        first, last = (spoken[part].sum() / max(int(spoken.sum()), 1) for part in (np.s_[:size], np.s_[-size:]))
        ends = [
            (script.opening(first), steps[:size], quiet[:size]),
            (script.backwards().opening(last).backwards(), steps[-size:], quiet[-size:]),
        ]
        return [end for end in ends if len(end[0].phones) < size]

    def track(self, utterance: Utterance, script: Script) -> Track:
        steps = self.steps(utterance, lambda frames: frames)
        own = self.sketch.labelled(steps, follow(script, self.sketch(steps)).columns)  # for this voice and room
        return follow(script, own(steps))


def _spans(track: Track, script: Script) -> Iterator[_Span]:
    """Spans that cover all the steps. Each run of words that were said in turn is divided at its longest pauses."""
    inside, length = np.flatnonzero(track.in_word), len(track.words)
    words, firsts = np.unique(track.words[inside], return_index=True)
    if not len(words):
        raise UtteranceError("none of its transcript was found in the speech")
    starts, ends = inside[firsts], inside[np.append(firsts[1:], len(inside)) - 1] + 1
    # Gap g lies before the g-th word that was found, and the last gap after them all.
    opens, closes = np.append(0, ends), np.append(starts, length)
    behind, ahead = np.append(0, words + 1), np.append(words, len(script))
    strays = np.diff(offsets_of(track.columns == ASTRAY)[np.array([opens, closes])], axis=0)[0]
    passed = script.offsets[ahead] - script.offsets[behind]
    unspoken, astray = passed >= _UNSPOKEN_PHONES, strays >= _STRAY
    # Where the lost words would just fill the stray speech, it is likelier unclear than wrongly transcribed.
    filling = passed * len(inside) / (len(script.phones) - passed.sum()) / np.maximum(strays, 1)
    unclear = unspoken & astray & (filling > 0.5) & (filling < 2) & (strays < 2 * _LONGEST)
    apart = astray | (closes - opens >= _LONG_PAUSE)
    middles = np.concatenate([[0], (opens + closes)[1:-1] // 2, [length]])
    # The pause beside stray speech may be too short for a whole margin.
    spoken = np.concatenate([[-length], np.flatnonzero(track.columns != SILENT), [2 * length]])
    after, before = spoken[np.searchsorted(spoken, opens)] - opens, closes - spoken[np.searchsorted(spoken, closes) - 1]
    lefts = np.where(apart, opens + np.minimum(after // 2, _MARGIN), middles)
    rights = np.where(apart, closes - np.minimum(before // 2, _MARGIN), middles)
    lefts[0], rights[-1] = 0, length
    pauses = np.where(strays > 0, 0, closes - opens)

    breaks = sorted({0, len(words), *np.flatnonzero(apart | unspoken).tolist()})
    cuts = [0, *(cut for first, last in pairwise(breaks) for cut in _cuts(first, last, lefts, rights, pauses))]
    for gap, following in pairwise([*cuts, None]):
        if gap is not None and apart[gap]:
            lost = range(behind[gap], ahead[gap] if unclear[gap] else 0)
            yield _Span(int(lefts[gap]), int(rights[gap]), lost, bool(astray[gap]) and not lost)
        if gap is not None and following is not None:
            first = ahead[gap] if unspoken[gap] else behind[gap]
            end = ahead[following] if following == len(words) and not unspoken[following] else behind[following]
            yield _Span(int(rights[gap]), int(lefts[following]), range(first, end))


def _cuts(gap: int, last: int, lefts: Ints, rights: Ints, pauses: Ints) -> Iterator[int]:
    """The gaps after `gap` at which to cut, up to and with `last`."""
    while lefts[last] - rights[gap] > _USUAL and last - gap > 1:
        candidates = np.arange(gap + 1, min(last, gap + _LONGEST))
        sizes, rests = lefts[candidates] - rights[gap], lefts[last] - rights[candidates]
        awkward = np.maximum(_SHORTEST - np.minimum(sizes, rests), 0) / 10 + np.maximum(sizes - _USUAL, 0) / 50
        gap = int(candidates[np.argmax(np.minimum(pauses[candidates], 25) - awkward - 100 * (sizes > _LONGEST))])
        yield gap
    yield last


def _joined(parts: Sequence[tuple[float, Alignment]], merge_pauses: bool) -> Alignment:
    clock = parts[0][1].clock or Clock()
    phones, words, states = (
        _in_turn([(start, tier) for start, a in parts if (tier := getattr(a, level)) is not None], clock)
        for level in ("phones", "words", "states")
    )
    return Alignment(_pauses_merged(phones) if phones and merge_pauses else phones, words, states, clock)


def _in_turn(parts: Sequence[tuple[float, Tier]], clock: Clock) -> Tier | None:
    if not parts:
        return None
    # A piece's first frame claims the start of its sound, which here belongs to the frame before.
    tiers = [replace(t, starts=np.maximum(t.starts, clock.offset * (start > 0))).shifted(start) for start, t in parts]
    columns = ([getattr(t, name) for t in tiers] for name in ("starts", "ends", "scores", "confidences", "numbers"))
    starts, ends, *others = (None if any(c is None for c in column) else np.concatenate(column) for column in columns)
    assert starts is not None and ends is not None
    return Tier([label for tier in tiers for label in tier.labels], starts, ends, *others)


def _pauses_merged(phones: Tier) -> Tier:
    labels = np.array(phones.labels, object)
    silent = np.array([is_silence(label) for label in phones.labels])
    same = silent[1:] & (labels[1:] == labels[:-1]) & (phones.starts[1:] - phones.ends[:-1] < 1e-4)
    firsts = np.flatnonzero(np.append(True, ~same))
    ends = phones.ends[np.append(firsts[1:], len(phones)) - 1]
    scores = None if phones.scores is None else np.add.reduceat(phones.scores, firsts)
    return replace(phones.select(firsts), ends=ends, scores=scores)
