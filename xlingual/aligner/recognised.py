"""How sure recognised words are, beyond their share among their rivals."""

from dataclasses import replace

import numpy as np

from xlingual.aligner.confidence import Misfit, confidence_of, frame_counts
from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames


def with_fit(misfit: Misfit, alignment: Alignment, frames: Frames) -> Alignment:
    """Lower each word's confidence as far as other phones fit it better.

    Where a word was said that the lexicon lacks, the nearest one may have no rival, and still be wrong.
    """
    phones, words, clock = alignment.tier("phone"), alignment.words, alignment.clock
    if not words or words.confidences is None or clock is None:
        return alignment
    lengths = frame_counts(phones, clock, len(frames))
    totals = np.append(0, np.cumsum(np.repeat(misfit(frames, phones, lengths), lengths)))
    starts, ends = clock.frames(words.starts), clock.frames(words.ends)
    fits = confidence_of((totals[ends] - totals[starts]) / (ends - starts))
    return replace(alignment, words=replace(words, confidences=words.confidences * fits))
