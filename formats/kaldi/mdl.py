"""Kaldi's `final.mdl`: a transition model, then a mixture of diagonal Gaussians for each pdf.

A *transition state* is a row of (phone, state, pdf). Each takes one *transition id* for each arc of its state
in the topology, counted from 1 through all rows. Phone ids start at 1; states and pdfs at 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlingual.base.arrays import Bools, Floats, Ints, offsets_of, rows_of
from xlingual.formats.kaldi.objects import floats, read_matrix, read_vector
from xlingual.formats.kaldi.stream import BINARY, Reader, sized, sized_all
from xlingual.formats.kaldi.topology import Topology, encode_topology, read_topology
from xlingual.mixtures import Mixtures

MAX_ROWS = 1 << 22
MAX_IDS = 1 << 24


@dataclass(frozen=True, eq=False)
class Transitions:
    """`rows` has the columns phone, state, pdf and the self-loop's pdf. Arrays by id leave out id 0."""

    topology: Topology
    rows: Ints
    log_probabilities: Floats

    @cached_property
    def arcs(self) -> list[list[int]]:
        """For each row, the states that its ids lead to."""
        return [[to for to, _ in self.topology[phone][state].arcs] for phone, state in self.rows[:, :2].tolist()]

    @cached_property
    def offsets(self) -> Ints:
        """Row r has the ids from `offsets[r] + 1` to `offsets[r + 1]`."""
        return offsets_of(list(map(len, self.arcs)))

    @cached_property
    def row_of(self) -> Ints:
        return rows_of(self.offsets)

    @cached_property
    def targets(self) -> Ints:
        return np.array([to for arcs in self.arcs for to in arcs])

    @cached_property
    def is_loop(self) -> Bools:
        return self.targets == self.rows[self.row_of, 1]

    @cached_property
    def is_final(self) -> Bools:
        lasts = np.array([len(self.topology[phone]) - 1 for phone in self.rows[:, 0].tolist()])
        return self.targets == lasts[self.row_of]

    @cached_property
    def pdfs(self) -> Ints:
        return self.rows[self.row_of, 2 + self.is_loop]


def read_transitions(reader: Reader) -> Transitions:
    """The start of any model of Kaldi's, also of one with a network in place of the Gaussians."""
    reader.expect("<TransitionModel>")
    topology = read_topology(reader)
    token = reader.expect("<Triples>", "<Tuples>")
    width = 3 if token == "<Triples>" else 4
    rows = reader.cells(reader.integer(1, MAX_ROWS) * width).reshape(-1, width)[:, [0, 1, 2, -1]].astype(np.int64)
    if rows.min() < 0 or any(state >= len(topology.get(phone, ())) - 1 for phone, state in rows[:, :2].tolist()):
        raise reader.refuse("a transition state is of a phone or a state that the topology lacks")
    count = sum(len(topology[phone][state].arcs) for phone, state in rows[:, :2].tolist())
    reader.expect(f"</{token[1:]}")
    reader.expect("<LogProbs>")
    logs = read_vector(reader)[1:]
    if len(logs) != count or count > MAX_IDS or not ((logs < 1e-3) & (logs > -np.inf)).all():
        raise reader.refuse(f"expected {count} log probabilities of transitions, and at most {MAX_IDS}")
    reader.expect("</LogProbs>")
    reader.expect("</TransitionModel>")
    return Transitions(topology, rows, logs.astype(np.float64))


def read_gmms(reader: Reader) -> Mixtures:
    if reader.word() != b"<DIMENSION>":
        raise reader.refuse(
            "no Gaussians follow the transitions: of a neural or SGMM system, only alignments can be used"
        )
    dimension = reader.integer(1)
    reader.expect("<NUMPDFS>")
    parts = [_read_gmm(reader, dimension) for _ in range(reader.integer(1, MAX_ROWS))]
    with np.errstate(all="ignore"):
        weights, scaled_means, precisions = (
            np.concatenate(part, dtype=np.float64) for part in zip(*parts, strict=True)
        )
        states = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
        means, variances = scaled_means / precisions, 1 / precisions
    sound = np.isfinite(means + variances).all(axis=1) & (variances > 0).all(axis=1) & (weights >= 0) & (weights < 2)
    if not sound.all():
        raise reader.refuse(f"pdf {states[sound.argmin()]} has a weight, mean or variance that no Gaussian can have")
    return Mixtures.untied(states, np.maximum(weights, 1e-30), means, variances)


def _read_gmm(reader: Reader, dimension: int) -> tuple[Floats, Floats, Floats]:
    reader.expect("<DiagGMM>", "<DiagGMMBegin>")
    if reader.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        read_vector(reader)  # Kaldi too computes them anew
        reader.expect("<WEIGHTS>")
    weights = read_vector(reader)
    reader.expect("<MEANS_INVVARS>")
    scaled_means = read_matrix(reader)
    reader.expect("<INV_VARS>")
    precisions = read_matrix(reader)
    reader.expect("</DiagGMM>", "<DiagGMMEnd>")
    if not len(weights) or not scaled_means.shape == precisions.shape == (len(weights), dimension):
        raise reader.refuse(f"expected means and variances for {len(weights)} Gaussians of {dimension} dimensions")
    return weights, scaled_means, precisions


def encode_mdl(transitions: Transitions, mixtures: Mixtures) -> bytes:
    rows, logs = transitions.rows, np.append(0, transitions.log_probabilities).astype(np.float32)
    parts = [
        BINARY + b"<TransitionModel> " + encode_topology(transitions.topology),
        b"<Triples> " + sized(len(rows)) + sized_all(rows[:, :3]) + b"</Triples> ",
        b"<LogProbs> " + floats(logs) + b"</LogProbs> </TransitionModel> ",
        b"<DIMENSION> " + sized(mixtures.gaussians.dimension) + b"<NUMPDFS> " + sized(len(mixtures)),
    ]
    means, variances = mixtures.components()
    arrays = (mixtures.weights, means / variances, 1 / variances)
    for gmm in zip(*(np.split(array.astype(np.float32), mixtures.offsets[1:-1]) for array in arrays), strict=True):
        parts.append(b"<DiagGMM> <WEIGHTS> %b<MEANS_INVVARS> %b<INV_VARS> %b</DiagGMM> " % tuple(map(floats, gmm)))
    return b"".join(parts)
