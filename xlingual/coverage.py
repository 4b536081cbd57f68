"""Whether a model can say a corpus, checked before any long work."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from xlingual.bandwidth import check_bandwidth
from xlingual.corpus import Corpus
from xlingual.errors import XlingualError, some
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel, Hmm, left_to_right
from xlingual.phones import SHORT_PAUSE, SPOKEN_NOISE, is_speech
from xlingual.tree import Tree

logger = logging.getLogger("xlingual")
_NOISE_GAUSSIANS = 64
_RARE_PHONES = 20


def _counted(counts: Counter[str]) -> str:
    return some((f"{name} ({count})" for name, count in counts.most_common()), 40)


def check_words(corpus: Corpus) -> None:
    """Name the words that have no pronunciation. They will be aligned as spoken noise."""
    if not corpus.phone_counts():
        raise XlingualError("the data has no transcripts")
    if unknown := corpus.unknown_words():
        if not any(map(is_speech, corpus.phone_counts())):
            raise XlingualError(f"no word of the transcripts is in the lexicon: {_counted(unknown)}")
        logger.warning(
            "%d words are not in the lexicon, and count as spoken noise: %s", len(unknown), _counted(unknown)
        )


def check_learnable(corpus: Corpus) -> None:
    """For a new model, whose phones are whatever the data says. Whole words in their place would give nonsense."""
    check_words(corpus)
    counts = corpus.phone_counts()
    once = [phone for phone, count in counts.items() if count == 1 and len(phone) > 2]
    if len(once) > max(len(counts) / 2, _RARE_PHONES):
        advice = "put blanks between the phones in the lexicon" if corpus.lexicon else "give --lexicon or --spell"
        raise XlingualError(f"{len(once)} phones occur only once, and look like words ({some(once, 3)}); {advice}")


def covering(model: AcousticModel, corpus: Corpus) -> AcousticModel:
    """The model, with spoken noise added if the corpus needs it. Any other phone that it lacks is named."""
    check_words(corpus)
    check_bandwidth(corpus, model.front_end)
    counts = corpus.phone_counts()
    missing = Counter({p: n for p, n in counts.items() if model.spelling(p) is None and p != SHORT_PAUSE})
    needs_noise = missing.pop(SPOKEN_NOISE, 0)
    if missing:
        problem = f"the model lacks {len(missing)} phones of the transcripts: {_counted(missing)}"
        if missing.total() > counts.total() / 10:
            raise XlingualError(problem + ("" if corpus.lexicon else ". If these are words, give --lexicon"))
        logger.warning("%s; utterances with them are skipped", problem)
    return with_spoken_noise(model) if needs_noise else model


def with_spoken_noise(model: AcousticModel) -> AcousticModel:
    """Add `spn`: one state, three times over, that is a broad mixture of the model's speech."""
    speech = np.array([state for state, place in model.places.items() if is_speech(place.phone)] or [0])
    chosen = speech[:: -(-len(speech) // _NOISE_GAUSSIANS)]
    streams = []
    for stream in model.streams:
        means, variances = stream.moments()
        noise = Mixtures.untied(
            np.zeros(len(chosen), np.int64), np.ones(len(chosen)), means[chosen], 2 * variances[chosen]
        )
        exponents = None if stream.exponents is None else np.append(stream.exponents, stream.exponents.mean())
        streams.append(replace(Mixtures.join([stream, noise]), exponents=exponents))
    hmm = Hmm((model.state_count,) * 3, len(model.transitions))
    return replace(
        model,
        streams=tuple(streams),
        transitions=(*model.transitions, left_to_right([0.9] * 3)),
        hmms={**model.hmms, SPOKEN_NOISE: hmm},
        tree=model.tree and Tree({**model.tree.roots, SPOKEN_NOISE: hmm.states}, model.tree.leaving),
    )
