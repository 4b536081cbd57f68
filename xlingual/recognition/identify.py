"""Finding the front end of a model whose files do not state it, from how well it explains some speech."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.errors import UtteranceError, XlingualError
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.frontend.cepstra import COMPUTABLE
from xlingual.model import AcousticModel
from xlingual.scorer import Scorer

logger = logging.getLogger("xlingual")

RATES = (8000, 11025, 16000, 22050, 44100)
_SECONDS = 40
_KALDI_COMPRESSION = 0.33333
_OTHER_SCALE = 5  # Kaldi's MFCCs spread about 20 times as widely as its PLP; speakers and rooms differ far less


@runtime_checkable
class _WithStore(Protocol):
    """A signal that has stored features, perhaps beside its audio."""

    def stored_front_end(self) -> FrontEnd: ...


def identified(model: AcousticModel, corpus: Corpus, name: str = "the model") -> AcousticModel:
    """The model with a front end that can be computed from this corpus, reporting whatever had to be found."""
    front_end = model.front_end
    computable = front_end.cepstra.kind in COMPUTABLE
    if front_end.known and front_end.cepstra.recipe != "kaldi":
        return model
    stored = None if front_end.known else _stored_front_end(corpus)
    if not computable or recorded_rate(corpus) is None:
        return _on_stored_features(model, stored, corpus, name)
    if front_end.known:
        return model
    speech = corpus.subset(corpus.sample(_SECONDS))
    scorer = Scorer(model)
    with _unheard():
        fits = {candidate: _fit(scorer, Speech(speech, candidate)) for candidate in _candidates(model, stored)}
    best = max(fits, key=fits.__getitem__)
    logger.warning(
        "%s does not state its %s; the likelihood points to %s. If that is wrong, give its sample rate or its config",
        name, "sample rate" if front_end.stated else "front end", best,
    )  # fmt: skip
    return replace(model, front_end=best)


def _stored_front_end(corpus: Corpus) -> FrontEnd | None:
    for utterance in corpus.utterances[:20]:
        signal = utterance.signal
        with suppress(UtteranceError):
            return signal.stored_front_end() if isinstance(signal, _WithStore) else signal.own_front_end()
    return None


def _on_stored_features(model: AcousticModel, stored: FrontEnd | None, corpus: Corpus, name: str) -> AcousticModel:
    """A model that states no options takes the frames' times from them. Frames of another scale are refused."""
    front_end = model.front_end
    if stored and not front_end.stated:
        own = stored.cepstra
        if own in model.rivals:
            front_end = FrontEnd(own, front_end.stages)
        else:
            front_end = replace(front_end, source=replace(front_end.cepstra, shift=own.shift))
        model = replace(model, front_end=front_end)
    if front_end.cepstra.recipe == "kaldi" and len(model.streams) == 1:
        _check_scale(model, corpus.subset(corpus.sample(_SECONDS)), name)
    return model


def _check_scale(model: AcousticModel, corpus: Corpus, name: str) -> None:
    """Kaldi's tables do not say what they hold, and its MFCCs and PLP have the same size."""
    speech = Speech(corpus, model.front_end)
    parts = []
    for utterance in corpus.utterances:
        with suppress(UtteranceError):  # the job itself will name it
            parts.append(speech.frames(utterance))
    if not parts:
        return
    means, variances = model.mixtures.moments()
    expected = means.var(axis=0) + variances.mean(axis=0)
    ratio = float(np.sqrt(np.median(np.concatenate(parts).var(axis=0) / expected)))
    if not 1 / _OTHER_SCALE < ratio < _OTHER_SCALE:
        raise XlingualError(
            f"the stored features spread {ratio:.2g} times as widely as those of {name}, so they are of another "
            "kind, as PLP is to MFCC; give the audio, or a feats.scp made with the model's options"
        )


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


def _candidates(model: AcousticModel, stored: FrontEnd | None) -> list[FrontEnd]:
    """Those that the model's files leave open, or else the usual ones and that of the data's own features."""
    front_end = model.front_end
    options = list(model.rivals) or _usual_cepstra(front_end)
    if stored and stored.stated and not model.rivals and front_end.cepstra.recipe == stored.cepstra.recipe:
        same_rate = front_end.cepstra.sample_rate in (None, stored.cepstra.sample_rate)
        if same_rate and stored.dimension == front_end.cepstra.dimension and not front_end.stated:
            options.insert(0, stored.cepstra)
    return [FrontEnd(option, front_end.stages) for option in options]


def _usual_cepstra(front_end: FrontEnd) -> list[Cepstra]:
    cepstra = front_end.cepstra
    if front_end.stated:
        options = [cepstra]
    elif cepstra.recipe == "kaldi":
        options = [replace(cepstra, c0=not energy, energy=energy) for energy in (False, True)]
        options += [replace(option, kind="plp", compression=_KALDI_COMPRESSION) for option in options]
    else:
        options = [replace(cepstra, power=power) for power in (False, True)]
    rates = (
        [cepstra.sample_rate] if cepstra.sample_rate else [rate for rate in RATES if rate >= 2 * (cepstra.high or 0)]
    )
    rates = rates or [2 * (cepstra.high or 0)]
    return [replace(option, sample_rate=rate) for option in options for rate in rates]


def _fit(scorer: Scorer, speech: Speech) -> float:
    """The second term makes densities of different features comparable: narrow ones would win otherwise."""
    frames = np.concatenate([frames for _, frames in speech.map(lambda _, frames: frames)])
    return float(scorer(frames).max(axis=1).mean() + np.log(frames.std(axis=0)).sum())
