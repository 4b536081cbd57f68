"""HMMs as a segment scorer: three states a phone, trained and scored inside the given boundaries.

The search takes many segments as one utterance. A marker frame follows each, and only a marker state can emit it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints, evenly, offsets_of, rows_of, tally
from xlingual.base.workers import parallel_map
from xlingual.gpdm.segments import Examples, check_segments, lengths_of
from xlingual.gpdm.storage import Shapes, Stored, total_of
from xlingual.graph.compiling import NO_STATE, Arcs
from xlingual.graph.network import END
from xlingual.mixtures import Mixtures
from xlingual.model.hmm import STATES_PER_PHONE
from xlingual.recognition.search import Evidence, Occupation, Path, best_path
from xlingual.scorer.gmm import Kernel, make_kernel, score_all
from xlingual.training.baum_welch import shrunk, sizes_for
from xlingual.training.estimation import split
from xlingual.training.statistics import Moments

_BATCH = 256
_PASSES = 3  # at each size
_FIRST, _MARKER = 2, 5  # nodes of the graph, after its start and its end
_OFFSETS = np.array([0, 1, 1, 3, 5, 7, 9], np.int32)
_TARGETS = np.array([_FIRST, 2, 3, 3, 4, 4, _MARKER, _FIRST, END], np.int32)


class _Joined(NamedTuple):
    """Segments end to end. `markers` are the rows that follow each."""

    frames: Frames
    markers: Ints

    @classmethod
    def of(cls, segments: Sequence[Frames]) -> _Joined:
        """A segment with fewer frames than there are states is stretched."""
        whole = [s if len(s) >= STATES_PER_PHONE else s[evenly(len(s), STATES_PER_PHONE)] for s in segments]
        frames = np.concatenate([part for segment in whole for part in (segment, segment[:1])], dtype=np.float32)
        return cls(frames, offsets_of(lengths_of(whole) + 1)[1:] - 1)

    def table(self, kernel: Kernel) -> Floats32:
        """Log-likelihoods, with the marker state last."""
        table = np.pad(score_all(kernel, self.frames), ((0, 0), (0, 1)), constant_values=-np.inf)
        table[self.markers, :-1], table[self.markers, -1] = -np.inf, 0
        return table


def _path(table: Floats32, first_state: int, stay: Floats) -> Path:
    """Through one phone, once for each segment. Between its start and its end the path has a node a frame."""
    states = [NO_STATE, NO_STATE, *range(first_state, first_state + STATES_PER_PHONE), table.shape[1] - 1]
    weights = np.log([1, *(p for loop in stay.tolist() for p in (loop, 1 - loop)), 1, 1], dtype=np.float32)
    return best_path(Arcs(np.array(states, np.int32), _OFFSETS, _TARGETS, weights), Evidence(table))


@dataclass(frozen=True, eq=False)
class HmmScorer(Stored):
    """Viterbi scores. State s has `sizes[s]` Gaussians, and `stay` is (phones, states)."""

    plugin: ClassVar[str] = "hmm"
    sizes: Ints
    weights: Floats
    means: Floats
    covariances: Floats
    stay: Floats

    @classmethod
    def train(cls, examples: Examples, gaussians: int = 8, *, full: bool = False) -> Self:
        """From equal thirds, by Viterbi training. States grow to `gaussians` where they have the frames."""
        joined = [_Joined.of(segments) for segments in examples.by_phone()]
        centre, variances = examples.spread()
        count = STATES_PER_PHONE * len(joined)
        covariances = np.array([np.diag(variances) if full else variances] * count)
        stream = Mixtures.untied(
            np.arange(count), np.ones(count), np.tile(centre, (count, 1)), covariances, variances / 100
        )
        visits = np.array([[len(part.markers)] for part in joined])
        stay, size = None, 1
        while True:
            for _ in range(_PASSES):
                gathered = parallel_map(partial(_gather, stream, stay), list(enumerate(joined)), "HMMs")
                moments = Moments(np.concatenate(list(gathered)), len(centre), full)
                occupancy = tally(stream.owners, moments.counts)
                stay = np.clip(1 - (visits + 1) / (occupancy.reshape(len(joined), -1) + 2), 0.01, 0.99)
                stream = shrunk(stream, moments)
            wanted = sizes_for(occupancy, min(2 * size, gaussians))
            if size >= gaussians or (wanted <= np.diff(stream.offsets)).all():
                break
            stream, size = split(stream, wanted), 2 * size
        assert stay is not None
        sizes = np.diff(stream.offsets)
        return cls(examples.front_end, examples.phones, sizes, stream.weights, *stream.components(), stay)

    def shapes(self) -> Shapes:
        count, dimension = total_of(self.sizes), np.shape(self.means)[1]
        if not np.all((self.stay > 0) & (self.stay < 1)):
            raise ValueError("expected probabilities of staying")
        return {
            "sizes": (STATES_PER_PHONE * len(self.phones),),
            "weights": (count,),
            "means": (count, dimension),
            "covariances": (count, dimension, dimension)[: max(np.ndim(self.covariances), 2)],
            "stay": (len(self.phones), STATES_PER_PHONE),
        }

    @cached_property
    def _kernel(self) -> Kernel:
        return make_kernel(Mixtures.untied(rows_of(offsets_of(self.sizes)), self.weights, self.means, self.covariances))

    def score(self, segments: Sequence[Frames]) -> Floats:
        check_segments(segments, self.means.shape[1])
        scores = np.empty((len(segments), len(self.phones)))
        for first in range(0, len(segments), _BATCH):
            joined = _Joined.of(segments[first : first + _BATCH])
            table, ends = joined.table(self._kernel), np.append(0, joined.markers + 1)
            totals = [_path(table, STATES_PER_PHONE * p, stay).scores[ends] for p, stay in enumerate(self.stay)]
            scores[first : first + _BATCH] = np.diff(totals).T
        return scores * np.minimum(lengths_of(segments) / STATES_PER_PHONE, 1)[:, None]


def _gather(stream: Mixtures, stay: Floats | None, task: tuple[int, _Joined]) -> Floats:
    """The moments of one phone's Gaussians. Without `stay`, each state takes a third of each segment."""
    phone, joined = task
    positions = np.arange(STATES_PER_PHONE)
    own = stream.blend(positions, STATES_PER_PHONE * phone + positions, np.ones(STATES_PER_PHONE))
    kernel, moments = make_kernel(own), Moments.zeros(own)
    if stay is None:
        edges = np.append(0, joined.markers + 1)
        owners = rows_of(edges)
        states = (np.arange(len(owners)) - edges[owners] + 0.5) * STATES_PER_PHONE // (np.diff(edges) - 1)[owners]
    else:
        states = _path(joined.table(kernel), 0, stay[phone]).nodes[1:-1] - _FIRST
    times = np.flatnonzero(states < STATES_PER_PHONE).astype(np.int32)
    moments.add(
        kernel, joined.frames, Occupation(times, states[times].astype(np.int32), np.ones(len(times), np.float32))
    )
    return moments.table
