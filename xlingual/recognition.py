"""Forced alignment and phone recognition: a network, the search, and the path read back as tiers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.arrays import Frames
from xlingual.bigram import Bigram
from xlingual.corpus import Utterance, transcript_of
from xlingual.graph import Graph, GraphCompiler
from xlingual.lexicon import Lexicon, Word
from xlingual.model import AcousticModel
from xlingual.network import NO_WORD, Network, TranscriptNetworks, bigram_network, loop_network
from xlingual.phones import is_silence, is_speech
from xlingual.scorer import Scorer
from xlingual.search import Evidence, Path, best_path

ALIGNMENT_BEAM = 250.0
_TABLE_CELLS = 1 << 25  # above this many scores, an utterance is scored as the search goes


class Aligner:
    """Aligns utterances with their transcripts. Without a lexicon these are phones. `keep` keeps the graphs."""

    def __init__(
        self,
        model: AcousticModel,
        lexicon: Lexicon | None = None,
        *,
        pauses: bool = True,
        beam: float = ALIGNMENT_BEAM,
        keep: bool = False,
    ):
        self.model, self.lexicon, self.pauses, self.beam = model, lexicon, pauses, beam
        self.scorer = Scorer(model)
        self._network = TranscriptNetworks(model, pauses)
        self._compile = GraphCompiler(model)
        self._kept: dict[str, Graph] | None = {} if keep else None

    def graph(self, utterance: Utterance) -> Graph:
        if self._kept is None:
            return self._graph(transcript_of(utterance, self.lexicon))
        if utterance.id not in self._kept:
            self._kept[utterance.id] = self._graph(transcript_of(utterance, self.lexicon))
        return self._kept[utterance.id]

    def _graph(self, words: Sequence[Word]) -> Graph:
        return self._compile(self._network(words))

    def __call__(self, utterance: Utterance, frames: Frames) -> Alignment:
        words = transcript_of(utterance, self.lexicon)
        graph = self._graph(words)
        path = best_path(graph.arcs(), Evidence.on_demand(self.scorer, frames), self.beam)
        return read_path(self.model, graph, path, words if self.lexicon else None)


@dataclass(frozen=True)
class Weighting:
    """As HVite's -s and -p: `weight` times the network's log probabilities, plus `penalty` for each phone."""

    weight: float = 1.0
    penalty: float = 0.0

    @property
    def beam(self) -> float:
        # A path pays for a phone on entering it, so the beam must outlast the dearest entry.
        return 40 + 7 * self.weight + max(-self.penalty, 0)


class Decoder:
    """Recognises phones in a network, by default a loop of the model's speech phones and silence."""

    def __init__(self, model: AcousticModel, network: Network | None = None):
        self.model = model
        self.network = network or loop_network([*speech_phones(model), *filter(None, [model.silence])])
        self.scorer = Scorer(model)
        self.graph = GraphCompiler(model)(self.network)

    @classmethod
    def with_bigram(cls, model: AcousticModel, bigram: Bigram) -> "Decoder":
        return cls(model, bigram_network(bigram, model.silence))

    def __call__(self, frames: Frames, weighting: Weighting, beam: float | None = None) -> Alignment:
        return read_path(self.model, self.graph, self._path(self.evidence(frames), weighting, beam))

    def evidence(self, frames: Frames) -> Evidence:
        """Scores that can serve several searches."""
        if len(frames) * self.model.state_count > _TABLE_CELLS:
            return Evidence.on_demand(self.scorer, frames)
        return Evidence(self.scorer(frames))

    def phones(self, evidence: Evidence, weighting: Weighting, beam: float | None = None) -> Sequence[str]:
        return read_path(self.model, self.graph, self._path(evidence, weighting, beam)).tier("phone").labels

    def _path(self, evidence: Evidence, weighting: Weighting, beam: float | None) -> Path:
        return best_path(self.graph.arcs(weighting.weight, weighting.penalty), evidence, beam or weighting.beam)


def speech_phones(model: AcousticModel) -> list[str]:
    """The phones that a loop can hold: no noises, and no tee model, which would let it spin in no time."""
    return [phone for phone in model.phones if is_speech(phone) and not model.is_tee(phone)]


def read_path(model: AcousticModel, graph: Graph, path: Path, words: Sequence[Word] | None = None) -> Alignment:
    """Phones carry their acoustic scores, entry and exit included. Those crossed in no frames are left out."""
    clock, network = model.front_end.clock, graph.network
    units = np.searchsorted(graph.firsts, path.nodes, side="right") - 1
    numbers = path.nodes - graph.firsts[units]
    emitting = graph.states[path.nodes] >= 0
    elapsed = np.cumsum(emitting, dtype=np.int64)

    entries = np.flatnonzero(emitting[1:] & ~emitting[:-1])
    exits = np.flatnonzero(emitting[:-1] & ~emitting[1:]) + 1
    spoken = units[entries].tolist()
    names = {name: model.phone_of(name) for name in {network.phones[unit] for unit in spoken} if name}
    labels = [names[network.phones[unit] or ""] for unit in spoken]
    starts, ends = clock.seconds(elapsed[entries]), clock.seconds(elapsed[exits])
    phones = Tier(labels, starts, ends, path.scores[exits] - path.scores[entries])

    changes = np.flatnonzero(emitting[1:] & (path.nodes[1:] != path.nodes[:-1])) + 1
    edges = clock.seconds(np.append(elapsed[changes] - 1, elapsed[-1]))
    owners = np.searchsorted(entries, changes) - 1
    states = Tier([labels[owner] for owner in owners.tolist()], edges[:-1], edges[1:], numbers=numbers[changes])

    indices = [NO_WORD if is_silence(label) else network.words[u] for u, label in zip(spoken, labels, strict=True)]
    return Alignment(phones, None if words is None else _word_tier(phones, indices, words), states, clock)


def _word_tier(phones: Tier, indices: Sequence[int], words: Sequence[Word]) -> Tier:
    firsts: dict[int, int] = {}
    lasts: dict[int, int] = {}
    for row, index in enumerate(indices):
        if index != NO_WORD:
            firsts.setdefault(index, row)
            lasts[index] = row
    labels = [words[index].spelling for index in firsts]
    return Tier(labels, phones.starts[list(firsts.values())], phones.ends[list(lasts.values())])
