"""From statistics to a better model: maximum likelihood, MAP, and more Gaussians."""

from dataclasses import dataclass, replace

import numpy as np

from xlingual.base.arrays import Bools, Floats, Ints, offsets_of, sum_rows
from xlingual.graph.compiling import cell_offsets
from xlingual.mixtures import MIN_WEIGHT, Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.training.statistics import Moments, Statistics

MIN_EXAMPLES = 3  # HERest's default for -m
_SEEN = 1e-3  # frames below which a Gaussian keeps its parameters
_MIN_TRANSITION = 1e-4  # an arc that one small corpus never used must stay open


@dataclass(frozen=True)
class Priors:
    """How many frames the earlier parameters are worth. All zero is maximum likelihood."""

    mean: float = 0.0
    variance: float = 0.0
    weight: float = 0.0
    transition: float = 0.0


MAXIMUM_LIKELIHOOD = Priors()
CAUTIOUS = Priors(mean=20.0, variance=200.0, weight=100.0, transition=50.0)  # for a model that is already trained


def estimate(
    model: AcousticModel,
    statistics: Statistics,
    priors: Priors = MAXIMUM_LIKELIHOOD,
    min_examples: int = 0,
) -> AcousticModel:
    """Update all parameters, with those of `model` as the prior. Ties are kept.

    As in HERest, an HMM that was entered fewer than `min_examples` times stays as it is.
    """
    counts = _transition_counts(model, statistics)
    enough = [matrix[0].sum() > min_examples - 0.5 for matrix in counts]
    updated = np.full(model.state_count, model.tree is not None)
    for hmm in model.hmms.values():
        updated[list(hmm.states)] |= enough[hmm.transitions]
    pairs = zip(model.streams, statistics.streams, strict=True)
    return replace(
        model,
        streams=tuple(estimate_mixtures(stream, moments, priors, updated, trained=True) for stream, moments in pairs),
        transitions=tuple(
            estimate_transitions(old, seen, priors.transition) if update else old
            for old, seen, update in zip(model.transitions, counts, enough, strict=True)
        ),
        tree=model.tree and replace(model.tree, leaving={}),
    )


def _transition_counts(model: AcousticModel, statistics: Statistics) -> list[Floats]:
    cells = np.split(statistics.transitions, cell_offsets(model)[1:-1])
    return [flat.reshape(matrix.shape) for flat, matrix in zip(cells, model.transitions, strict=True)]


def with_new_transitions(model: AcousticModel, statistics: Statistics, prior: float) -> AcousticModel:
    pairs = zip(model.transitions, _transition_counts(model, statistics), strict=True)
    return replace(model, transitions=tuple(estimate_transitions(old, seen, prior) for old, seen in pairs))


def estimate_transitions(old: Floats, counts: Floats, prior: float) -> Floats:
    new = counts + (prior + 1e-9) * old
    new[:-1] = np.maximum(new[:-1] / new[:-1].sum(axis=1, keepdims=True), _MIN_TRANSITION * (old[:-1] > 0))
    new[:-1] /= new[:-1].sum(axis=1, keepdims=True)
    return new


def estimate_mixtures(
    stream: Mixtures, moments: Moments, priors: Priors, updated: Bools | None = None, *, trained: bool = False
) -> Mixtures:
    """`stream` is the prior. Only the states in `updated` (by default all) and their Gaussians change.

    The variances of a `trained` prior may lie below its floor, and are then not forced up to it.
    """
    pool, owners = stream.gaussians, stream.owners
    active = np.ones(len(owners), bool) if updated is None else updated[owners]
    mean_rows, covariance_rows = pool.mean_rows[stream.members], pool.covariance_rows[stream.members]

    def blend(old: Floats, sums: Floats, rows: Ints, worth: float) -> Floats:
        counts = np.bincount(rows, moments.counts, len(old))
        change = (np.bincount(rows, active, len(old)) > 0) & (counts > _SEEN)
        total = (counts + worth)[change].reshape(-1, *[1] * (old.ndim - 1))
        new = old.copy()
        new[change] = (sum_rows(sums, rows, len(old)) + worth * old)[change] / total
        return new

    means = blend(pool.means, moments.sums, mean_rows, priors.mean)
    covariances = blend(pool.covariances, moments.scatter(means[mean_rows]), covariance_rows, priors.variance)
    floor = stream.floor()
    if trained and priors.variance and not pool.full:
        floor = np.minimum(floor, pool.covariances)  # a high floor stands in for a prior, and here is a real one
    covariances = floored(covariances, floor)

    weights = np.where(active, moments.counts, 0) + (priors.weight + 1e-9) * stream.weights
    weights = np.maximum(weights / np.bincount(owners, weights)[owners], 2 * MIN_WEIGHT)
    weights /= np.bincount(owners, weights)[owners]
    return replace(stream, gaussians=replace(pool, means=means, covariances=covariances), weights=weights)


def floored(covariances: Floats, floor: Floats) -> Floats:
    """No variance below `floor`. For full covariances that holds in every direction."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    scale = np.sqrt(np.outer(floor, floor))
    # The floor is for single features. Along a mix of correlated ones, the true spread can be far less.
    values, vectors = np.linalg.eigh(covariances / scale)
    raised = (vectors * np.maximum(values, 0.1)[:, None, :]) @ vectors.transpose(0, 2, 1) * scale
    diagonal = np.arange(len(floor))
    raised[:, diagonal, diagonal] = np.maximum(raised[:, diagonal, diagonal], floor)
    return raised


def split(stream: Mixtures, sizes: Ints) -> Mixtures:
    """Halve the heaviest components until each state has at least `sizes` of them.

    As in HHEd, the halves lie 0.2 standard deviations to either side. A tied covariance stays tied.
    """
    while (wanted := sizes - np.diff(stream.offsets)).max() > 0:
        owners, pool = stream.owners, stream.gaussians
        by_weight = np.lexsort((-stream.weights, owners))
        halved = np.zeros(len(owners), bool)
        halved[by_weight] = np.arange(len(owners)) - stream.offsets[owners] < wanted[owners]
        parents = np.repeat(np.arange(len(owners)), 1 + halved)
        second = np.append(False, parents[1:] == parents[:-1])
        members = stream.members[parents]
        step = 0.2 * np.sqrt(pool.variances()[members]) * (halved[parents] * (1 - 2 * second))[:, None]

        rows = pool.covariance_rows[members]
        copied = second & (np.bincount(pool.covariance_rows[stream.members])[rows] == 1)
        covariances = np.concatenate([pool.covariances, pool.covariances[rows[copied]]])
        rows[copied] = np.arange(len(pool.covariances), len(covariances))
        each = np.arange(len(parents))
        stream = replace(
            stream,
            gaussians=Gaussians(pool.means[pool.mean_rows[members]] + step, covariances, each, rows),
            offsets=offsets_of(np.bincount(owners[parents])),
            members=each,
            weights=stream.weights[parents] / (1 + halved[parents]),
        )
    return stream
