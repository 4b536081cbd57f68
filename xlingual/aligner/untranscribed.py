"""Cutting long recordings that have no transcript into utterances, at their pauses."""

import logging
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from xlingual.aligner.long_audio import LONG, Excerpt, Segmented
from xlingual.base.arrays import Floats
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import UtteranceError
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.frontend.pauses import Pauses

logger = logging.getLogger("xlingual")

_SHIFT = 0.01  # seconds
# Lengths in steps of _SHIFT.
_BLOCK = 6000  # read at a time
_SHORTEST, _LONGEST = 200, 1500  # of a piece
_PAUSE = 30
_SYLLABLE = 5
_MARGIN = 30  # of a long pause, that stays with the speech beside it
_LONG_PAUSE = 200
# In decibels.
_STEADY = 6.0  # sound that varies less than this over a long pause holds no speech
_AS_QUIET = 6.0
_CLEAR = 25.0  # below the speech around it, a pause ends an utterance
_DEEPEST = 100.0  # below the peak: digital silence


def cut_at_pauses(corpus: Corpus, excerpt: Excerpt) -> Segmented:
    """Long pauses belong to no piece. Stored features, and the output of a command, stay whole."""
    every: list[Utterance] = []
    wholes: dict[str, Utterance] = {}
    for utterance in corpus.utterances:
        try:
            long = excerpt(utterance.signal, 0, None) and utterance.signal.duration() > LONG
            pieces = list(_pieces(utterance, excerpt)) if long else []
        except UtteranceError:
            pieces = []  # the pass that reads it will say why
        every += pieces or [utterance]
        wholes |= {piece.id: utterance for piece in pieces}
    if wholes:
        count = len({whole.id for whole in wholes.values()})
        logger.info("cut %d long recordings into %d pieces at their pauses", count, len(wholes))
    return Segmented(corpus.subset(every), wholes)


def _pieces(whole: Utterance, excerpt: Excerpt) -> Iterator[Utterance]:
    levels = _levels(whole, excerpt)
    for first, end in spans(levels) or [(0, min(_SHORTEST, len(levels)))]:
        start = first * _SHIFT
        signal = excerpt(whole.signal, start, end * _SHIFT if end < len(levels) else None)
        assert signal is not None
        name, recording = f"{whole.id}@{start:.2f}", whole.recording or whole.id
        yield Utterance(name, signal, None, whole.speaker, recording, whole.start + start)


def _levels(utterance: Utterance, excerpt: Excerpt) -> Floats:
    """Decibels for each step."""
    cepstra = Cepstra(sample_rate=min(utterance.signal.sample_rate() or 16000, 16000), shift=_SHIFT, count=1)
    count = max(round(utterance.signal.duration() / _SHIFT / _BLOCK), 1)
    blocks = []
    for block in range(count):
        start, last = block * _BLOCK * _SHIFT, block == count - 1
        signal = excerpt(utterance.signal, start, None if last else start + (_BLOCK + _SYLLABLE) * _SHIFT)
        assert signal is not None
        blocks.append(signal.read(FrontEnd(cepstra))[0][: None if last else _BLOCK])
    statics = np.concatenate(blocks)
    pauses = Pauses.find(statics, cepstra)
    return np.maximum(pauses.decibels, -_DEEPEST) if pauses else np.zeros(len(statics))


def spans(levels: Floats) -> list[tuple[int, int]]:
    """The first step and the end of each piece, given (steps,) decibels.

    Sound is left out only where it is steady, and never for being quiet: a distant voice is still a voice.
    """
    from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

    smooth = uniform_filter1d(levels, _SYLLABLE)
    steady = maximum_filter1d(smooth, _LONG_PAUSE) - minimum_filter1d(smooth, _LONG_PAUSE) < _STEADY
    sounding = ~maximum_filter1d(steady, _LONG_PAUSE - 2 * _MARGIN)
    stretches = np.flatnonzero(np.diff(sounding, prepend=False, append=False)).reshape(-1, 2).tolist()
    quiet = uniform_filter1d(levels, _PAUSE)
    return [
        span
        for first, end in stretches
        if end - first > _MARGIN
        for span in pairwise([first, *_cuts(quiet, first, end), end])
    ]


def _cuts(quiet: Floats, first: int, end: int) -> Iterator[int]:
    """Each is in the first pause that is nearly as deep as any within reach. A short rest needs no cut."""
    while end - first > 2 * _SHORTEST:
        near = quiet[first : first + _LONGEST]
        reach = near[_SHORTEST : end - first - _SHORTEST]
        if end - first <= _LONGEST and reach.min() > near.max() - _CLEAR:
            return
        deep = reach < reach.min() + _AS_QUIET
        opening = int(deep.argmax())
        first += _SHORTEST + opening + int(np.append(deep[opening:], False).argmin()) // 2
        yield first
