"""Whether a model can say a corpus, checked before any long work."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from xlingual.corpus import Corpus
from xlingual.corpus.splitting import Splitting, with_examples
from xlingual.errors import XlingualError, some
from xlingual.lang.inventory import NEEDS_BLANKS, NEEDS_LEXICON, check_lexicon, check_transcribed_phones
from xlingual.lang.phones import SHORT_PAUSE, SPOKEN_NOISE, is_speech
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm, left_to_right
from xlingual.model.stand_ins import namesakes, nearest, with_stand_ins
from xlingual.model.tree import Tree

logger = logging.getLogger("xlingual")
_NOISE_GAUSSIANS = 64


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
    if corpus.lexicon and corpus.lexicon.spell:
        _show_splitting(Splitting.of(corpus))


def _show_splitting(splitting: Splitting) -> None:
    if splitting.words:
        logger.info("%s", splitting)
    if splitting.left_over:
        letters = some(with_examples(splitting.left_over), 40)
        logger.warning("the orthography lacks these letters, which stand for themselves: %s", letters)
    if splitting.unsounded:
        logger.warning("spelling gives these marks no sound: %s", some(with_examples(splitting.unsounded), 40))


def with_tones_of(model: AcousticModel, corpus: Corpus) -> Corpus:
    """A model that tells tones apart is asked for them, unless the user has said otherwise."""
    lexicon = corpus.lexicon
    if lexicon is None or not lexicon.spell or lexicon.tones is not None:
        return corpus
    toned = replace(corpus, lexicon=lexicon.with_tones)
    plain = corpus.phone_counts()
    return toned if any(phone not in plain and model.spelling(phone) for phone in toned.phone_counts()) else corpus


def check_learnable(corpus: Corpus) -> None:
    """For a new model, whose phones are whatever the data says. Whole words in their place would give nonsense."""
    check_words(corpus)
    if corpus.lexicon is None:
        check_transcribed_phones(corpus.phone_counts(), NEEDS_LEXICON)
        return
    check_lexicon(corpus.lexicon)
    listed = corpus.lexicon.phones
    check_transcribed_phones(Counter({p: n for p, n in corpus.phone_counts().items() if p in listed}), NEEDS_BLANKS)


def covering(model: AcousticModel, corpus: Corpus) -> AcousticModel:
    """The model with every phone of the corpus: spoken noise if that is needed, and a named stand-in for any other."""
    check_words(corpus)
    counts = corpus.phone_counts()
    missing = [phone for phone, _ in counts.most_common() if model.spelling(phone) is None and phone != SHORT_PAUSE]
    stand_ins = _stand_ins(model, corpus, [phone for phone in missing if phone != SPOKEN_NOISE])
    if SPOKEN_NOISE in (*missing, *stand_ins.values()) and model.spelling(SPOKEN_NOISE) is None:
        model = with_spoken_noise(model)
    return with_stand_ins(model, stand_ins)


def _stand_ins(model: AcousticModel, corpus: Corpus, missing: list[str]) -> dict[str, str]:
    if not missing:
        return {}
    if corpus.lexicon:
        check_lexicon(corpus.lexicon, model.phones)
    counts = corpus.phone_counts()
    known = [phone for phone in model.phones if is_speech(phone)]
    same = namesakes(missing, model.phones)
    others = [phone for phone in missing if phone not in same]
    inventory = {*counts, *(corpus.lexicon.phones if corpus.lexicon else ())}
    near = nearest(others, inventory, known)
    unheard = Counter({phone: counts[phone] for phone in others if phone not in near})
    if unheard.total() > counts.total() / (3 if len(unheard) > 2 else 2):
        advice = f"use the model's names ({some(known)}), and {NEEDS_BLANKS}" if corpus.lexicon else NEEDS_LEXICON
        raise XlingualError(f"the model lacks {len(unheard)} phones of the transcripts: {_counted(unheard)}; {advice}")
    chosen = {phone: near.get(phone, SPOKEN_NOISE) for phone in others}
    if same:
        pairs = some((f"{phone} as {name}" for phone, name in same.items()), 40)
        logger.warning("these phones differ from the model's only in case or stress: %s", pairs)
    if chosen:
        pairs = some((f"{phone} ({counts[phone]}) as {name}" for phone, name in chosen.items()), 100)
        logger.warning("the model lacks %d phones of the transcripts, which get stand-ins: %s", len(chosen), pairs)
    return same | chosen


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
    noisy = replace(
        model,
        streams=tuple(streams),
        transitions=(*model.transitions, left_to_right([0.9] * 3)),
        hmms={**model.hmms, SPOKEN_NOISE: hmm},
        tree=model.tree and Tree({**model.tree.roots, SPOKEN_NOISE: hmm.states}, model.tree.leaving),
    )
    if sat := model.speaker_adaptive:
        return noisy.with_sat(with_spoken_noise(model.for_adapted_speech()).mixtures, sat.transforms)
    return noisy
