"""Rebuild the built-in source, tools/builtin_data, from the folder that prepare.py laid out.

A cepstral model of each language aligns its speech. The encoder then hears every other clip in a simulated room,
and each state keeps its mean. Speech under different licences goes into different files.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from xlingual.formats.encoders import COARSE_SHIFT, encode_coarse, find_encoder
from xlingual.formats.native.source import Language, SourceSet, write_sources
from xlingual.lang.phones import SILENCE
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.tools import api
from xlingual.tools.common.builtin import DATA, LAYERS
from xlingual.training.baum_welch import target_phones
from xlingual.training.lda import ClassMoments, discriminants
from xlingual.training.pca import centred
from xlingual.transfer.features import best_front_end

RATE = 16000
LEAST_SECONDS = 150  # of a language under one licence: less gives no sound mean to subtract
LEAST_EXAMPLES = 5  # of a phone
DIMENSION = 64
DECAYS = 0.2, 0.9  # seconds to fall by 60 dB
ECHO_LEVELS = -15, 0  # dB against the direct sound
NOISE_LEVELS = -45, -15  # dB against the speech


@dataclass
class Heard:
    """One language under one licence: each layer's moments, and each state's visits and seconds."""

    phones: list
    moments: dict
    visits: np.ndarray
    seconds: np.ndarray

    @classmethod
    def nothing(cls, phones, width):
        states = len(phones) * STATES_PER_PHONE
        return cls(phones, {n: ClassMoments.zeros(states, width) for n in LAYERS}, np.zeros(states), np.zeros(states))

    def add(self, frames, tier):
        states = np.array([self.phones.index(label) for label in tier.labels]) * STATES_PER_PHONE + tier.numbers - 1
        rows = np.searchsorted(tier.starts, np.arange(len(frames)) * COARSE_SHIFT, side="right") - 1
        for layer, own in zip(LAYERS, np.hsplit(frames, len(LAYERS)), strict=True):
            self.moments[layer].add(np.ascontiguousarray(own), states[rows])
        np.add.at(self.visits, states, 1)
        np.add.at(self.seconds, states, tier.ends - tier.starts)

    def kept(self):
        """Whether each phone was heard often enough."""
        frames = self.moments[LAYERS[0]].counts.reshape(-1, STATES_PER_PHONE).min(axis=1)
        return (self.visits[::STATES_PER_PHONE] >= LEAST_EXAMPLES) & (frames > 0)

    def speech_mean(self, layer):
        spoken = np.repeat(np.array(self.phones) != SILENCE, STATES_PER_PHONE)
        return self.moments[layer].sums[spoken].sum(axis=0) / self.moments[layer].counts[spoken].sum()

    def means(self, layer):
        """Of the kept states, less the mean of the language's speech, which is mostly its voices and microphones."""
        return (self.moments[layer].means() - self.speech_mean(layer))[self.kept().repeat(STATES_PER_PHONE)]

    def language(self, projections):
        states = self.kept().repeat(STATES_PER_PHONE)
        stay = np.clip(1 - 0.01 * self.visits[states] / self.seconds[states], 0.3, 0.9)
        phones = [phone for phone, kept in zip(self.phones, self.kept(), strict=True) if kept]
        return Language(phones, stay, {n: self.means(n) @ projections[n][:, :-1].T for n in LAYERS})


def in_a_room(samples, random):
    decay, echo_level, noise_level = (random.uniform(*limits) for limits in (DECAYS, ECHO_LEVELS, NOISE_LEVELS))
    echo = random.standard_normal(int(decay * RATE)) * np.logspace(0, -3, int(decay * RATE))
    echo *= 10 ** (echo_level / 20) / np.linalg.norm(echo)
    echo[0] = 1
    noise = np.convolve(random.standard_normal(len(samples)), np.ones(random.integers(1, 12)), "same")
    noise *= 10 ** (noise_level / 20) * samples.std() / noise.std()
    return (fftconvolve(samples, echo)[: len(samples)] + noise).astype(np.float32)


def hear(folder, encoder, random):
    """The language's speech, by the family of packages that it is from."""
    corpus = api.read_corpus(folder, folder / "lexicon.txt")
    if sum(corpus.durations().values()) < LEAST_SECONDS:
        return {}
    model = api.train(corpus, model=best_front_end(RATE), gaussians=4).model
    alignments = api.align(model, corpus, refine=True)
    heard = defaultdict(lambda: Heard.nothing(target_phones(corpus), encoder.width))
    for number, utterance in enumerate(u for u in corpus.utterances if u.id in alignments):
        samples = utterance.signal.samples(RATE)[0]
        frames = encode_coarse(encoder, in_a_room(samples, random) if number % 2 else samples)
        heard["asterisk" if "asterisk" in utterance.speaker else "games"].add(frames, alignments[utterance.id].states)
    return {family: own for family, own in heard.items() if own.seconds.sum() >= LEAST_SECONDS}


def projection(languages, layer):
    counts = [own.moments[layer].counts for own in languages]
    within = np.average([own.moments[layer].within() for own in languages], axis=0, weights=list(map(sum, counts)))
    kept = [frames[own.kept().repeat(STATES_PER_PHONE)] for own, frames in zip(languages, counts, strict=True)]
    means = np.vstack([own.means(layer) for own in languages])
    axes = discriminants(means, np.minimum(np.concatenate(kept), 200), within, DIMENSION)
    return centred(axes, np.mean([own.speech_mean(layer) for own in languages], axis=0))


def build(speech, out):
    encoder = find_encoder(layers=LAYERS)
    random = np.random.default_rng(0)
    families = defaultdict(dict)
    for folder in sorted(path.parent for path in speech.glob("*/wav.scp")):
        for family, heard in hear(folder, encoder, random).items():
            families[family][f"{folder.name}-{family}"] = heard
            print(f"{folder.name}-{family}: {heard.seconds.sum() / 60:.1f} minutes, {heard.kept().sum()} phones")
    projections = {layer: projection(list(families["games"].values()), layer) for layer in LAYERS}
    with api.settings(overwrite=True):
        for family, languages in families.items():
            sources = {name: heard.language(projections) for name, heard in languages.items()}
            write_sources(out / f"{family}.npz", SourceSet(encoder, projections if family == "games" else {}, sources))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("--out", type=Path, default=DATA, help="default: the package's own")
    build(**vars(parser.parse_args()))
