"""Alignments as the linguist wrote them: with the tones in their labels, and with all that was placed by hand."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from xlingual.aligner.anchored import AnchoredAligner
from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import UtteranceError
from xlingual.formats.annotations.alignments import AlignmentOutput
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import is_silence
from xlingual.model import AcousticModel
from xlingual.tools.common.running import logger

Aligned = Iterable[tuple[Utterance, Alignment]]


def as_written(aligned: Aligned, corpus: Corpus, model: AcousticModel, output: AlignmentOutput | None) -> Aligned:
    """States and transition ids can only be the model's own, and HTK's labels must name its phones."""
    if output and (output.kind == "kaldi" or output.level == "state"):
        return aligned
    lexicon = corpus.lexicon
    toned = lexicon if lexicon and lexicon.hides_tones and not (output and output.kind in ("mlf", "lab")) else None
    return _placed(((u, _with_tones(alignment, toned)) for u, alignment in aligned), corpus, model, toned)


def _placed(aligned: Aligned, corpus: Corpus, model: AcousticModel, toned: Lexicon | None) -> Aligned:
    waiting = {utterance.id: utterance for utterance in corpus.utterances if utterance.plan}
    if not waiting:
        yield from aligned
        return
    logger.info("%d utterances keep the words and phones that their files place", len(waiting))
    aligner = AnchoredAligner(model, corpus.lexicon, toned.labels if toned else None)
    speech = cache(partial(Speech, corpus, model.front_end))
    confidences = False

    def kept(utterance: Utterance) -> Iterator[tuple[Utterance, Alignment]]:
        try:
            found = aligner(utterance, lambda: speech().frames(utterance))
        except UtteranceError as error:
            corpus.skip(utterance.id, str(error))
            return
        corpus.skipped.pop(utterance.id, None)
        yield utterance, found if confidences else Alignment(_unsure(found.phones), _unsure(found.words))

    for utterance, alignment in aligned:
        confidences = alignment.tier("phone").confidences is not None
        yield from kept(waiting.pop(utterance.id)) if utterance.id in waiting else [(utterance, alignment)]
    for utterance in waiting.values():  # in which the search found no path
        yield from kept(utterance)


def _unsure(tier: Tier | None) -> Tier | None:
    return tier and replace(tier, confidences=None)


def _with_tones(alignment: Alignment, lexicon: Lexicon | None) -> Alignment:
    if lexicon is None or alignment.words is None:
        return alignment
    phones = alignment.tier("phone")
    middles = (phones.starts + phones.ends) / 2
    firsts = np.searchsorted(middles, alignment.words.starts)
    lasts = np.searchsorted(middles, alignment.words.ends)
    labels = list(phones.labels)
    for word, first, last in zip(alignment.words.labels, firsts, lasts, strict=True):
        if not any(map(is_silence, labels[first:last])):
            labels[first:last] = lexicon.labels(word, labels[first:last])
    return replace(alignment, phones=replace(phones, labels=labels))
