"""Phone recognition: the search through a loop or a bigram."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames
from xlingual.graph.compiling import GraphCompiler
from xlingual.graph.network import Network, bigram_network, loop_network
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import is_speech
from xlingual.model import AcousticModel
from xlingual.recognition.paths import read_path
from xlingual.recognition.search import Evidence, Path, best_path
from xlingual.scorer import Scorer

_TABLE_CELLS = 1 << 25  # above this many scores, an utterance is scored as the search goes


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
