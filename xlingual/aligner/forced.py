"""Forced alignment: the search through a transcript."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlingual.alignment import Alignment
from xlingual.base.arrays import Frames, Ints32
from xlingual.corpus import Utterance
from xlingual.corpus.utterances import transcript_of
from xlingual.graph.compiling import Graph, GraphCompiler
from xlingual.graph.network import TranscriptNetworks
from xlingual.lang.lexicon import Lexicon, Word
from xlingual.model import AcousticModel
from xlingual.recognition.paths import read_path
from xlingual.recognition.search import Evidence, best_path
from xlingual.scorer import Scorer

ALIGNMENT_BEAM = 250.0


@dataclass(frozen=True, eq=False)
class Found:
    """An alignment, with the state of each node on its path, or -1, and the scorer of those states."""

    alignment: Alignment
    path: Ints32
    scorer: Scorer

    @property
    def states(self) -> Ints32:
        """The state of each row of the state tier."""
        assert self.alignment.clock is not None
        return self.path[self.path >= 0][self.alignment.clock.frames(self.alignment.tier("state").starts)]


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
            return self.graph_of(transcript_of(utterance, self.lexicon))
        if utterance.id not in self._kept:
            self._kept[utterance.id] = self.graph_of(transcript_of(utterance, self.lexicon))
        return self._kept[utterance.id]

    def graph_of(self, words: Sequence[Word]) -> Graph:
        return self._compile(self._network(words))

    def __call__(self, utterance: Utterance, frames: Frames) -> Alignment:
        return self.search(transcript_of(utterance, self.lexicon), frames).alignment

    def search(self, words: Sequence[Word], frames: Frames, evidence: Evidence | None = None) -> Found:
        """`evidence` stands in for the model's own scores of the frames."""
        graph = self.graph_of(words)
        path = best_path(graph.arcs(), evidence or Evidence.on_demand(self.scorer, frames), self.beam)
        alignment = read_path(self.model, graph, path, words if self.lexicon else None)
        return Found(alignment, graph.states[path.nodes], self.scorer)
