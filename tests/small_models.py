"""Random models and speech, small enough for brute force."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.mixtures import Mixtures
from xlingual.model.hmm import monophones

PHONES = ("a", "b", "c", "sil")


def random_mixtures(rng, states, dimension=3, most=4, full=False, spread=2.0):
    owners = np.repeat(np.arange(states), rng.integers(1, most + 1, states))
    covariances = rng.uniform(0.3, 2, (len(owners), dimension))
    if full:
        roots = rng.normal(0, 0.5, (len(owners), dimension, dimension))
        covariances = roots @ roots.transpose(0, 2, 1) + covariances[:, :, None] * np.eye(dimension)
    means = rng.normal(0, spread, (len(owners), dimension))
    return Mixtures.untied(owners, rng.uniform(0.2, 1, len(owners)), means, covariances)


def plain_front_end(dimension=3):
    return FrontEnd(Cepstra(kind="user", count=dimension, c0=False))


def random_model(rng, **options):
    mixtures = random_mixtures(rng, 3 * len(PHONES), **options)
    return monophones(plain_front_end(mixtures.gaussians.dimension), PHONES, mixtures, rng.uniform(0.3, 0.8, 12))


def component_scores(mixtures, frames):
    """Log of weight times density, (frames, components), by SciPy."""
    pairs = zip(*mixtures.components(), strict=True)
    densities = [np.atleast_1d(multivariate_normal(mean, spread).logpdf(frames)) for mean, spread in pairs]
    return np.column_stack(densities) + np.log(mixtures.weights)


def state_scores(mixtures, frames):
    parts = np.split(component_scores(mixtures, frames), mixtures.offsets[1:-1], axis=1)
    return np.column_stack([logsumexp(part, axis=1) for part in parts])


@dataclass(frozen=True, eq=False)
class Held:
    """Frames in memory, as the signal of an utterance."""

    frames: np.ndarray

    def read(self, front_end):
        return self.frames, 0

    def duration(self):
        return len(self.frames) / 100

    def sample_rate(self):
        return None

    def own_front_end(self):
        return plain_front_end(self.frames.shape[1])


def spoken(rng, model, phones):
    """Frames near the mean of each state in turn."""
    states = [state for phone in phones for state in model.hmm(phone).states]
    centres = model.mixtures.moments()[0][np.repeat(states, rng.integers(1, 5, len(states)))]
    return (centres + rng.normal(size=centres.shape)).astype(np.float32)


def random_speech(rng, model, count=12):
    texts = [("sil", *map(str, rng.choice(PHONES[:-1], rng.integers(2, 7))), "sil") for _ in range(count)]
    utterances = (Utterance(f"u{i:03}", Held(spoken(rng, model, text)), text) for i, text in enumerate(texts))
    return Speech(Corpus(tuple(utterances)), model.front_end)
