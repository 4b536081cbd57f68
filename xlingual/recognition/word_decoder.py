"""Word recognition: a lexicon and an n-gram of any order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Frames, Ints32
from xlingual.errors import XlingualError
from xlingual.graph.grammar import compile_grammar
from xlingual.graph.lexical_tree import Entry, lexical_tree
from xlingual.graph.network import hmm_names
from xlingual.lang.backoff import BackoffModel
from xlingual.lang.lexicon import Pronunciation
from xlingual.model import AcousticModel
from xlingual.recognition.decoder import Recogniser, Weighting
from xlingual.recognition.lattice import Hypotheses, Lattice
from xlingual.recognition.paths import read_path
from xlingual.recognition.search import Evidence, Occupation
from xlingual.recognition.word_search import Limits, Space, search_words

MAX_ACTIVE = 4000
_CEPSTRAL, _ENCODED = Weighting(11.0, 0.0), Weighting(17.0, 8.0)
_LEAST_WEIGHT = 8.0


def word_weighting(model: AcousticModel) -> Weighting:
    """For when there is no speech to tune it on."""
    return _ENCODED if model.front_end.encoder else _CEPSTRAL


class WordDecoder(Recogniser):
    """Recognises the words of `language` that have `pronunciations`, which are in the model's phones."""

    stride = 1.5
    # In units of the weight of the language model.
    beam_width = 11.0
    lattice_width = 7.0

    def __init__(
        self,
        model: AcousticModel,
        language: BackoffModel,
        pronunciations: Mapping[str, Sequence[Pronunciation]],
        active: int = MAX_ACTIVE,
    ):
        super().__init__(model)
        self.words = language.words
        self.active = active
        entries = [
            Entry(number, tuple(hmm_names(model, way.phones)), math.log(way.probability))
            for number, word in enumerate(language.words)
            for way in pronunciations.get(word, ())
        ]
        if not entries:
            raise XlingualError("no word of the language model has a pronunciation")
        self.tree = lexical_tree(model, entries, end=len(self.words))
        self.grammar = compile_grammar(language, np.array([entry.word for entry in self.tree.entries]))

    def __call__(
        self, frames: Frames, weighting: Weighting, beam: float | None = None, *, confidence: bool = True
    ) -> Alignment:
        """Words with their phones and states. Their confidences cost next to nothing, and are always given."""
        lattice = self.lattice(self.evidence(frames), weighting, beam)
        best = lattice.best()
        words = self._tier(best.hypotheses(self.tree.marks), lattice.hypotheses(self.tree.marks), weighting)
        return replace(read_path(self.model, self.tree.graph, best.path()), words=words)

    def labels(self, evidence: Evidence, weighting: Weighting, beam: float | None = None) -> list[str]:
        found = self.lattice(evidence, weighting, beam, rivals=False).hypotheses(self.tree.marks)
        return [self.words[word] for word in found.words.tolist() if word < len(self.words)]

    def occupation(self, evidence: Evidence, weighting: Weighting) -> Occupation:
        """The states of the best path."""
        path = self.lattice(evidence, weighting, None, rivals=False).tokens
        return Occupation.of_path(self.tree.graph.states[path["node"]])

    def plausible(self, evidence: Evidence, weighting: Weighting) -> tuple[Self, Ints32, Ints32]:
        tokens = self.lattice(evidence, weighting, None).tokens
        states = self.tree.graph.states[tokens["node"]]
        cells = np.unique((tokens["time"].astype(np.int64) * self.model.state_count + states)[states >= 0])
        frames, states = np.divmod(cells, self.model.state_count)
        return self, frames.astype(np.int32), states.astype(np.int32)

    def beam(self, weighting: Weighting) -> float:
        return self.beam_width * _unit(weighting) + abs(weighting.penalty)

    def lattice(self, evidence: Evidence, weighting: Weighting, beam: float | None, rivals: bool = True) -> Lattice:
        weight, penalty = float(weighting.weight), float(weighting.penalty)
        space = Space(self.tree.graph.arcs(weight), self.tree.marks, self.grammar, weight, penalty)
        limits = Limits(
            float(beam or self.beam(weighting)), self.active, rivals * self.lattice_width * _unit(weighting)
        )
        return search_words(space, evidence, limits)

    def _tier(self, chosen: Hypotheses, rivals: Hypotheses, weighting: Weighting) -> Tier:
        """Without the pauses."""
        chosen, clock = chosen.select(chosen.words < len(self.words)), self.model.front_end.clock
        return Tier(
            [self.words[word] for word in chosen.words.tolist()],
            clock.seconds(chosen.starts),
            clock.seconds(chosen.ends),
            confidences=chosen.confidences(rivals, 1 / _unit(weighting)),
        )


def _unit(weighting: Weighting) -> float:
    """The acoustic score that is worth one nat."""
    return max(weighting.weight, _LEAST_WEIGHT)
