"""Finding the front end of a model whose files do not state it, from how well it explains some speech."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from xlingual.corpus import Corpus
from xlingual.errors import UtteranceError, XlingualError
from xlingual.frontend import FrontEnd
from xlingual.frontend.cepstra import COMPUTABLE
from xlingual.model import AcousticModel
from xlingual.scorer import Scorer
from xlingual.speech import Speech

logger = logging.getLogger("xlingual")

RATES = (8000, 11025, 16000, 22050, 44100)
_SECONDS = 40


def identified(model: AcousticModel, corpus: Corpus, name: str = "the model") -> AcousticModel:
    """The model with a front end that can be computed from this corpus, reporting whatever had to be found."""
    front_end = model.front_end
    if front_end.known or front_end.cepstra.kind not in COMPUTABLE or recorded_rate(corpus) is None:
        return model
    speech = corpus.subset(corpus.sample(_SECONDS))
    scorer = Scorer(model)
    with _unheard():
        fits = {candidate: _fit(scorer, Speech(speech, candidate)) for candidate in _candidates(front_end)}
    best = max(fits, key=fits.__getitem__)
    logger.warning(
        "%s does not state its %s; the likelihood points to %s. If that is wrong, give its sample rate or its config",
        name, "sample rate" if front_end.stated else "front end", best,
    )  # fmt: skip
    return replace(model, front_end=best)


@contextmanager
def _unheard() -> Iterator[None]:
    """Notes on resampling would be about rates that are only being tried."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def recorded_rate(corpus: Corpus) -> float | None:
    """The usual sample rate of the first recordings; None if the corpus is stored features."""
    rates = []
    for utterance in corpus.utterances:
        try:
            rates.append(utterance.signal.sample_rate())
        except UtteranceError as error:
            problem = error
        if len(rates) == 20:
            break
    if not rates:
        raise XlingualError(f"no utterance could be read: {problem}")
    return max(rates, key=rates.count)


def _candidates(front_end: FrontEnd) -> list[FrontEnd]:
    cepstra = front_end.cepstra
    if front_end.stated:
        options = [cepstra]
    elif cepstra.recipe == "kaldi":
        options = [replace(cepstra, c0=not energy, energy=energy) for energy in (False, True)]
    else:
        options = [replace(cepstra, power=power) for power in (False, True)]
    rates = (
        [cepstra.sample_rate] if cepstra.sample_rate else [rate for rate in RATES if rate >= 2 * (cepstra.high or 0)]
    )
    rates = rates or [2 * (cepstra.high or 0)]
    return [FrontEnd(replace(option, sample_rate=rate), front_end.stages) for option in options for rate in rates]


def _fit(scorer: Scorer, speech: Speech) -> float:
    """The second term makes densities of different features comparable: narrow ones would win otherwise."""
    frames = np.concatenate([frames for _, frames in speech.map(lambda _, frames: frames)])
    return float(scorer(frames).max(axis=1).mean() + np.log(frames.std(axis=0)).sum())
