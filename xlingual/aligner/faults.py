"""Passing over the faults of a short transcript: speech that it leaves out, and words that were never said."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from xlingual.aligner.confidence import Fit, Misfit
from xlingual.aligner.forced import Aligner, Found
from xlingual.aligner.long_audio import UNTRANSCRIBED
from xlingual.alignment import Alignment
from xlingual.base.arrays import Floats32, Frames, offsets_of
from xlingual.errors import UtteranceError
from xlingual.graph.compiling import GraphCompiler
from xlingual.graph.network import END, NO_WORD, START, Network
from xlingual.lang.lexicon import UNKNOWN, Lexicon, Word
from xlingual.lang.phones import SPOKEN_NOISE
from xlingual.model import AcousticModel
from xlingual.model.coverage import with_spoken_noise
from xlingual.recognition.search import Evidence, best_path

# Costs are in units of `chance`: what a frame of speech loses under a phone taken at random.
_STRAY = 5.0
_SKIP = 4.0
_SKIPPED_PHONE = 0.4
_BEAM = 60.0
_SHORTEST_STRAY = 0.25  # seconds: anything shorter is a click, a breath or an unclear sound
_SHORTEST_SKIP, _LONGEST_SKIP = 4, 60  # phones
_PAUSE_FRAME = 0.1  # in stray speech, so that it ends where the sound does
_STRAY_WORD = Word(UNTRANSCRIBED, UNKNOWN)


class Mended(NamedTuple):
    """An alignment that passes over the `faults`, each told in a few words."""

    found: Found
    faults: list[str]


class Mender:
    """A search with broad monophones finds what was said, and the model itself then aligns that."""

    def __init__(self, aligner: Aligner):
        model = aligner.model
        self.model = model if model.spelling(SPOKEN_NOISE) else with_spoken_noise(model)
        self._aligner = Aligner(self.model, aligner.lexicon or Lexicon(), beam=aligner.beam)
        self._has_words = aligner.lexicon is not None
        self._misfit = Misfit(self.model)
        self._compile = GraphCompiler(self._misfit.monophones)

    def __call__(self, words: Sequence[Word], frames: Frames, fit: Fit) -> Mended | None:
        """None if the transcript is best taken as it is. `fit` is how well it does so."""
        with suppress(UtteranceError):
            return self._mended(words, frames, fit)
        return None

    def _mended(self, words: Sequence[Word], frames: Frames, fit: Fit) -> Mended | None:
        chance = fit.chance
        broad = self._misfit.monophones
        graph = self._compile(self._network(words, chance))
        table = _with_strays(self._misfit.state_scores(frames), broad, fit)
        path = best_path(graph.arcs(), Evidence(table), _BEAM * chance)
        units = np.searchsorted(graph.firsts, path.nodes, side="right") - 1
        heard = [index for index in dict.fromkeys(graph.network.words[u] for u in np.unique(units)) if index != NO_WORD]
        if 2 * sum(index < len(words) for index in heard) < len(words):
            return None  # with most of it gone, the transcript is another's, and doubt says so
        heard = _with_short_skips_undone(heard, words)
        unspoken = [word.spelling for index, word in enumerate(words) if index not in heard]
        said = [words[index] if index < len(words) else _STRAY_WORD for index in heard]
        if not unspoken and len(said) == len(words):
            return None

        evidence = Evidence(_with_strays(self._aligner.scorer(frames), self.model, fit))
        found = self._aligner.search(said, frames, evidence)
        lasting = iter(end - start >= _SHORTEST_STRAY for start, end in _strays(found.alignment))
        kept = [word for word in said if word is not _STRAY_WORD or next(lasting, True)]
        if len(kept) < len(said):
            found = self._aligner.search(kept, frames, evidence)
        faults = [f"no words for the sound from {start:.1f} to {end:.1f} s" for start, end in _strays(found.alignment)]
        faults += [f"no speech for {' '.join(unspoken)!r}"] * bool(unspoken)
        if not self._has_words:
            found = replace(found, alignment=replace(found.alignment, words=None))
        return Mended(found, faults) if faults else None

    def _network(self, words: Sequence[Word], chance: float) -> Network:
        """Word i may be skipped, and stray speech before it has the index len(words) + i."""
        model, network = self._misfit.monophones, Network()
        assert model.silence is not None
        passed = offsets_of([min(len(way.phones) for way in word.pronunciations) for word in words])
        gaps: list[int] = []
        last = START
        for index in range(len(words) + 1):
            last = network.maybe(model.silence, last, 0.3)
            stray = network.add(SPOKEN_NOISE, last, -_STRAY * chance, len(words) + index)
            gaps.append(network.add(None, last))
            network.join(network.maybe(model.silence, stray, 0.3), gaps[-1])
            # A skip lands past the gap, since chains of skips would each be followed at every frame.
            last = network.add(None, gaps[-1])
            for earlier in np.flatnonzero(passed[index] - passed[:index] <= _LONGEST_SKIP).tolist():
                cost = _SKIP + _SKIPPED_PHONE * (passed[index] - passed[earlier])
                network.join(gaps[earlier], last, -cost * chance)
            if index < len(words):
                last = self._word(network, last, words[index], index)
        network.join(last, END)
        return network

    def _word(self, network: Network, start: int, word: Word, index: int) -> int:
        end = network.add(None)
        for way in word.pronunciations:
            node = start
            for name in filter(None, map(self._misfit.monophones.spelling, way.phones)):
                node = network.add(name, node, word=index)
            network.join(node, end)
        return end


def _with_short_skips_undone(heard: Sequence[int], words: Sequence[Word]) -> list[int]:
    """A few phones that seem to be missing are likelier slurred than unsaid. Strays are numbered as in the network."""
    kept = set(heard)
    for is_heard, run in groupby(range(len(words)), set(heard).__contains__):
        indices = list(run)
        if not is_heard and sum(len(words[index].pronunciations[0].phones) for index in indices) < _SHORTEST_SKIP:
            kept.update(indices)
    return sorted(kept, key=lambda index: index if index < len(words) else index - len(words) - 0.5)


def _with_strays(scores: Floats32, model: AcousticModel, fit: Fit) -> Floats32:
    """Spoken noise becomes any sound at all: a little less likely than the best state, and as a pause no better."""
    noise = list(model.hmm(SPOKEN_NOISE).states)
    assert model.silence is not None
    pause = scores[:, list(model.hmm(model.silence).states)].max(axis=1) - _PAUSE_FRAME * fit.chance
    scores[:, noise] = np.maximum(scores.max(axis=1) - fit.tolerance * fit.chance, pause)[:, None]
    return scores


def _strays(alignment: Alignment) -> list[tuple[float, float]]:
    words = alignment.tier("word")
    spans = zip(words.labels, words.starts.tolist(), words.ends.tolist(), strict=True)
    return [(start, end) for label, start, end in spans if label == UNTRANSCRIBED]
