"""What one Baum-Welch pass gathers. Statistics add up, so threads, shards and a cluster all sum them alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from xlingual.aligner.forced import ALIGNMENT_BEAM, Aligner
from xlingual.base.arrays import Floats, Floats32, Frames, Ints, Ints32, sum_rows
from xlingual.base.compiled import compiled
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.graph.compiling import cell_offsets
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.recognition.search import Evidence, Occupation, posteriors
from xlingual.scorer.gmm import Kernel, fast_exp, stream_frames

MIN_POSTERIOR = 1e-5  # HERest drops those below exp(-10)


@dataclass(eq=False)
class Moments:
    """Occupancy, sum and sum of products for each component, side by side in the order of the scorer's terms."""

    table: Floats
    dimension: int
    full: bool

    @classmethod
    def zeros(cls, stream: Mixtures) -> Moments:
        dimension, full = stream.gaussians.dimension, stream.gaussians.full
        products = dimension * (dimension + 1) // 2 if full else dimension
        return cls(np.zeros((len(stream.members), 1 + dimension + products)), dimension, full)

    def __iadd__(self, other: Self) -> Self:
        self.table += other.table
        return self

    def add(self, kernel: Kernel, frames: Frames, occupation: Occupation) -> None:
        _gather(kernel, frames, *occupation, self.table)

    def pooled(self, groups: Ints, count: int) -> Moments:
        return Moments(sum_rows(self.table, groups, count), self.dimension, self.full)

    @property
    def counts(self) -> Floats:
        return self.table[:, 0]

    @property
    def sums(self) -> Floats:
        return self.table[:, 1 : 1 + self.dimension]

    def scatter(self, means: Floats) -> Floats:
        """The sum of squared deviations from these means: diagonals, or whole matrices."""
        products, counts, sums = self.table[:, 1 + self.dimension :], self.counts[:, None], self.sums
        if not self.full:
            return products - (2 * sums - counts * means) * means
        rows, columns = np.triu_indices(self.dimension)
        matrices = np.empty((len(means), self.dimension, self.dimension))
        matrices[:, rows, columns] = matrices[:, columns, rows] = products
        cross = (sums - counts * means / 2)[:, :, None] * means[:, None, :]
        return matrices - cross - cross.transpose(0, 2, 1)


@dataclass(eq=False)
class Statistics:
    """`transitions` counts the cells of all the model's transition matrices, flattened and joined."""

    streams: list[Moments]
    transitions: Floats
    log_likelihood: float = 0.0
    frames: int = 0
    utterances: int = 0

    @classmethod
    def zeros(cls, model: AcousticModel) -> Statistics:
        return cls([Moments.zeros(stream) for stream in model.streams], np.zeros(cell_offsets(model)[-1]))

    def __iadd__(self, other: Self) -> Self:
        for mine, theirs in zip(self.streams, other.streams, strict=True):
            mine += theirs
        self.transitions += other.transitions
        self.log_likelihood += other.log_likelihood
        self.frames += other.frames
        self.utterances += other.utterances
        return self

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [self.transitions.shape, *(moments.table.shape for moments in self.streams)]

    @property
    def log_likelihood_per_frame(self) -> float:
        return self.log_likelihood / self.frames


def accumulate(
    model: AcousticModel,
    speech: Speech,
    *,
    scale: float = 1.0,
    beam: float = ALIGNMENT_BEAM,
    pauses: bool = True,
    weights: Mapping[str, Floats] | None = None,
    label: str = "re-estimating",
) -> Statistics:
    """One pass of forward-backward over transcribed speech.

    `scale` multiplies the log-likelihoods; below 1 it softens the alignments. `weights` says how much each
    frame of each utterance counts.
    """
    aligner = Aligner(model, speech.corpus.lexicon, pauses=pauses)

    def add(total: Statistics, utterance: Utterance, frames: Frames) -> None:
        graph = aligner.graph(utterance)
        found = posteriors(graph.arcs(), Evidence.on_demand(aligner.scorer, frames), beam, scale)
        occupation, weight = found.occupation, 1.0
        if weights and (trust := weights.get(utterance.id)) is not None:
            occupation = occupation._replace(weights=occupation.weights * trust[occupation.frames].astype(np.float32))
            weight = float(trust.mean())
        for moments, stream, kernel in zip(total.streams, model.streams, aligner.scorer.kernels, strict=True):
            moments.add(kernel, stream_frames(stream, frames), occupation)
        inner = graph.cells >= 0
        np.add.at(total.transitions, graph.cells[inner], weight * found.arc_counts[inner])
        total.log_likelihood += found.log_likelihood
        total.frames += len(frames)
        total.utterances += 1

    return speech.sum(lambda: Statistics.zeros(model), add, label, apart=True)


@compiled
def _gather(kernel: Kernel, frames: Frames, times: Ints32, states: Ints32, weights: Floats32, table: Floats) -> None:
    """Share out each state's posterior among its components, and add the frame to their rows of `table`."""
    dimension, width = frames.shape[1], table.shape[1]
    scaled, raw = np.ones(width, np.float32), np.ones(width)
    shares = np.empty(len(kernel.members), np.float32)
    expanded = -1
    for row in range(len(times)):
        if weights[row] < MIN_POSTERIOR:
            continue
        if times[row] != expanded:
            expanded = times[row]
            for i in range(dimension):
                raw[1 + i] = frames[expanded, i]
                scaled[1 + i] = (frames[expanded, i] - kernel.centre[i]) * kernel.scale[i]
            term = 1 + dimension
            if kernel.full:
                for i in range(1, 1 + dimension):
                    for j in range(i, 1 + dimension):
                        raw[term], scaled[term] = raw[i] * raw[j], scaled[i] * scaled[j]
                        term += 1
            else:
                for i in range(dimension):
                    raw[term + i], scaled[term + i] = raw[1 + i] ** 2, scaled[1 + i] ** 2

        first = kernel.offsets[states[row]]
        size = kernel.offsets[states[row] + 1] - first
        best, total = np.float32(-np.inf), np.float32(0)
        for k in range(size):
            member, score = kernel.members[first + k], kernel.log_weights[first + k]
            for term in range(width):
                score += kernel.natural[member, term] * scaled[term]
            shares[k], best = score, max(best, score)
        for k in range(size):
            shares[k] = fast_exp(shares[k] - best)
            total += shares[k]
        for k in range(size):
            share = np.float64(shares[k] * weights[row] / total)
            if share >= MIN_POSTERIOR:
                for term in range(width):
                    table[first + k, term] += share * raw[term]
