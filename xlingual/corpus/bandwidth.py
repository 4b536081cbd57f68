"""Speech that has a lower sample rate than its features are meant for."""

import logging
from contextlib import suppress

from xlingual.corpus import Corpus
from xlingual.errors import UtteranceError, some
from xlingual.frontend import FrontEnd

logger = logging.getLogger("xlingual")


def check_bandwidth(corpus: Corpus, front_end: FrontEnd) -> None:
    """Say so if the corpus as a whole is resampled, with a warning if that is upwards."""
    rates = {}
    few = corpus.few()  # a file that differs from the others was named when the corpus was read
    for utterance in few.utterances:
        with suppress(UtteranceError):
            if rate := utterance.signal.sample_rate():
                rates[str(utterance.signal)] = rate
    wanted = front_end.cepstra.sample_rate
    if not rates or not wanted:
        return
    highest = max(rates.values())
    if highest < wanted:
        files = some(rates, 3) if len(few) == len(corpus) else f"{next(iter(rates))} and others"
        logger.warning("audio at %g Hz lacks the upper band of features for %g Hz: %s", highest, wanted, files)
    elif highest > wanted:
        logger.info("audio at %g Hz is resampled to %g Hz", highest, wanted)
