"""Phone recognition: the search through a loop or a bigram."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Floats, Frames, Ints32, rows_of, tally
from xlingual.graph.compiling import GraphCompiler
from xlingual.graph.network import Network, bigram_network, loop_network
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import is_speech
from xlingual.model import AcousticModel
from xlingual.recognition.look_ahead import NO_OUTLOOK, Outline, Outlook
from xlingual.recognition.paths import read_path
from xlingual.recognition.search import Evidence, Occupation, Path, Posteriors, best_path, posteriors
from xlingual.scorer import Scorer

_TABLE_CELLS = 1 << 25  # above this many scores, an utterance is scored as the search goes
_LEAST_TEMPERATURE = 6.0  # frames are not independent, so plain posteriors would all be 0 or 1
_NARROWING = 0.6  # of the beam, for posteriors
_GUIDED_BEAM = 80.0  # with an outlook, which has already counted the cost of entering a phone
_WORTH_AN_OUTLINE = 4  # nodes for each group
_PLAUSIBLE = 3e-3  # of posterior probability


@dataclass(frozen=True)
class Weighting:
    """As HVite's -s and -p: `weight` times the network's log probabilities, plus `penalty` for each phone.

    >>> Weighting(weight=6, penalty=2).beam
    82
    """

    weight: float = 1.0
    penalty: float = 0.0

    @property
    def beam(self) -> float:
        # A path pays for a phone on entering it, so the beam must outlast the dearest entry.
        return 40 + 7 * self.weight + max(-self.penalty, 0)


class Recogniser(ABC):
    """What the decoders of phones and of words have in common."""

    stride = 1.0  # the least change of weight that is worth trying

    def __init__(self, model: AcousticModel):
        self.model = model
        self.scorer = Scorer(model)

    def scoring_with(self, model: AcousticModel) -> Self:
        """The same search, with other densities for the same states."""
        if model is self.model:
            return self
        other = copy(self)
        Recogniser.__init__(other, model)
        return other

    def evidence(self, frames: Frames) -> Evidence:
        return Evidence.on_demand(self.scorer, frames)

    @abstractmethod
    def __call__(
        self, frames: Frames, weighting: Weighting, beam: float | None = None, *, confidence: bool = False
    ) -> Alignment:
        """What is heard in (frames, dimension)."""

    @abstractmethod
    def labels(self, evidence: Evidence, weighting: Weighting, beam: float | None = None) -> Sequence[str]:
        """Only the phones or the words."""

    @abstractmethod
    def occupation(self, evidence: Evidence, weighting: Weighting) -> Occupation:
        """The states to adapt with."""

    @abstractmethod
    def plausible(self, evidence: Evidence, weighting: Weighting) -> tuple[Self, Ints32, Ints32]:
        """A search, frames and states that hold the paths which might win under a weighting near this one."""


class Decoder(Recogniser):
    """Recognises phones in a network, by default a loop of the model's speech phones and silence.

    >>> from xlingual.tools import api
    >>> model = api.read_model("demo/transfer", context=False)
    >>> frames = api.features(model, "demo/russian/dev")["ru_0268"]  # (frames, dimension)
    >>> Decoder(model)(frames, Weighting(penalty=-10)).phones.labels[0]
    'sil'
    """

    def __init__(self, model: AcousticModel, network: Network | None = None):
        super().__init__(model)
        self.network = network or loop_network([*speech_phones(model), *filter(None, [model.silence])])
        self.graph = GraphCompiler(model)(self.network)
        names = {name: model.phone_of(name or "") for name in set(self.graph.network.phones)}
        phones = np.array([names[name] for name in self.graph.network.phones], object)
        self._phones_of_nodes = phones[rows_of(self.graph.firsts)]
        outline = Outline(self.graph) if model.has_context else None
        self._outline = outline if outline and len(self.graph.states) > _WORTH_AN_OUTLINE * outline.size else None

    @classmethod
    def with_bigram(cls, model: AcousticModel, bigram: Bigram) -> Decoder:
        return cls(model, bigram_network(bigram, model.silence))

    def evidence(self, frames: Frames) -> Evidence:
        """All scores at once, since a loop soon reaches every state."""
        if len(frames) * self.model.state_count > _TABLE_CELLS:
            return super().evidence(frames)
        return Evidence(self.scorer(frames))

    def __call__(
        self, frames: Frames, weighting: Weighting, beam: float | None = None, *, confidence: bool = False
    ) -> Alignment:
        """With `confidence`, each phone gets its mean posterior probability over its frames."""
        evidence = self.evidence(frames)
        alignment = read_path(self.model, self.graph, self._path(evidence, weighting, beam))
        if not confidence:
            return alignment
        phones = alignment.tier("phone")
        return replace(alignment, phones=replace(phones, confidences=self._confidences(phones, evidence, weighting)))

    def labels(self, evidence: Evidence, weighting: Weighting, beam: float | None = None) -> Sequence[str]:
        nodes = self._path(evidence, weighting, beam).nodes
        emitting = self.graph.states[nodes] >= 0
        return self._phones_of_nodes[nodes[1:][emitting[1:] & ~emitting[:-1]]].tolist()

    def occupation(self, evidence: Evidence, weighting: Weighting) -> Occupation:
        """The posteriors of the states."""
        return self._posteriors(evidence, weighting).occupation

    def _posteriors(self, evidence: Evidence, weighting: Weighting) -> Posteriors:
        scale = 1 / max(weighting.weight, _LEAST_TEMPERATURE)
        arcs = self.graph.arcs(weighting.weight, weighting.penalty)
        arcs = arcs._replace(weights=arcs.weights * np.float32(scale))
        return posteriors(
            arcs, evidence, _NARROWING * weighting.beam * scale, scale, self._outlook(evidence, weighting)
        )

    def plausible(self, evidence: Evidence, weighting: Weighting) -> tuple[Self, Ints32, Ints32]:
        _, (frames, states, weights), arc_counts = self._posteriors(evidence, weighting)
        narrowed = copy(self)
        narrowed._outline = None
        narrowed.graph = self.graph.with_arcs(arc_counts > _PLAUSIBLE / 3)
        return narrowed, frames[weights > _PLAUSIBLE], states[weights > _PLAUSIBLE]

    def _confidences(self, phones: Tier, evidence: Evidence, weighting: Weighting) -> Floats:
        frames, states, weights = self.occupation(evidence, weighting)
        starts = self.model.front_end.clock.frames(phones.starts)
        rows = np.searchsorted(starts, frames, side="right") - 1
        names = {phone: number for number, phone in enumerate(dict.fromkeys(phones.labels))}
        said = np.array([names[label] for label in phones.labels])
        uses = np.zeros((len(names), self.model.state_count), bool)
        for phone, number in names.items():
            uses[number, self._states_of_phones[phone]] = True
        totals = tally(rows, weights * uses[said[rows], states], len(phones))
        return np.minimum(totals / np.diff(starts, append=frames[-1] + 1), 1)

    @cached_property
    def _states_of_phones(self) -> dict[str, Ints32]:
        emitting = self.graph.states >= 0
        phones, states = self._phones_of_nodes[emitting], self.graph.states[emitting]
        return {phone: np.unique(states[phones == phone]) for phone in set(phones)}

    def _path(self, evidence: Evidence, weighting: Weighting, beam: float | None) -> Path:
        outlook = self._outlook(evidence, weighting)
        beam = beam or (weighting.beam if outlook is NO_OUTLOOK else _GUIDED_BEAM)
        return best_path(self.graph.arcs(weighting.weight, weighting.penalty), evidence, beam, outlook=outlook)

    def _outlook(self, evidence: Evidence, weighting: Weighting) -> Outlook:
        if self._outline is None or not len(evidence.table):
            return NO_OUTLOOK
        return self._outline.outlook(evidence.table, weighting.weight, weighting.penalty)


def speech_phones(model: AcousticModel) -> list[str]:
    """The phones that a loop can hold: no noises, and no tee model, which would let it spin in no time."""
    return [phone for phone in model.phones if is_speech(phone) and not model.is_tee(phone)]
