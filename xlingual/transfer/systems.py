"""The stages that make a model from labelled frames. Each takes a system and gives a richer one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames
from xlingual.frontend import Transform
from xlingual.model import AcousticModel
from xlingual.training.aligned_frames import Labelled
from xlingual.training.estimation import Priors
from xlingual.training.mllt import decorrelating, transformed
from xlingual.training.tying import Tying, tie_contexts
from xlingual.transfer.mixture_weights import Borrowed, with_start

MONOPHONE_PRIORS = Priors(mean=3.0, variance=60.0, weight=100.0, transition=5.0)
CONTEXT_PRIORS = Priors(mean=8.0, variance=100.0, weight=20.0, transition=5.0)
_WEIGHT_PASSES = 4
_WEIGHT_FRAMES = 400  # of a state, beyond which its weights over the pool no longer change
_PASSES = 2


@dataclass(frozen=True, eq=False)
class System:
    """A model with what it was fitted to. `labelled` is in the model's features, after any `transform`.

    `prior` holds the model before its last fit, and `monophones` the model before it was given contexts.
    """

    model: AcousticModel
    prior: AcousticModel
    monophones: AcousticModel
    labelled: Labelled
    transform: Transform | None = None
    tying: Tying | None = None
    before_context: System | None = None

    def features(self, frames: Frames) -> Frames:
        return self.transform(frames) if self.transform else frames


def state_densities(borrowed: Borrowed, labelled: Labelled) -> Iterator[tuple[int, Floats32, Floats]]:
    """For each state that has frames: the pool's densities at some of them, and the frames that each stands for."""
    order = np.argsort(labelled.states, kind="stable")
    bounds = np.searchsorted(labelled.states[order], np.arange(len(borrowed.weights) + 1))
    for state, (first, end) in enumerate(pairwise(bounds.tolist())):
        if end > first:
            rows = order[first : end : -(-(end - first) // _WEIGHT_FRAMES)]
            yield (
                state,
                borrowed.densities(labelled.frames[rows])[0],
                labelled.weights[rows] * (end - first) / len(rows),
            )


def overlaps_of(borrowed: Borrowed, labelled: Labelled) -> Floats:
    """How many frames of each state each Gaussian of the pool accounts for, by EM from the start."""
    overlaps = np.zeros_like(borrowed.start)
    for state, densities, counts in state_densities(borrowed, labelled):
        start = weights = borrowed.start[state : state + 1]
        for _ in range(_WEIGHT_PASSES):
            shares = weights[0].astype(np.float32)
            overlaps[state] = shares * ((counts / (densities @ shares)).astype(np.float32) @ densities)
            weights = with_start(overlaps[state : state + 1], start)
    # A state without frames leans on what all speech uses, as far as its start leaves that open.
    overlaps += 1e-3 * borrowed.start * overlaps.mean(axis=0) * overlaps.shape[1]
    return overlaps


def monophone_system(shape: AcousticModel, borrowed: Borrowed, labelled: Labelled, size: int) -> System:
    """The `size` best Gaussians of the pool for each state, as the start and the prior of MAP."""
    weights = with_start(overlaps_of(borrowed, labelled), borrowed.start)
    prior = shape.with_mixtures(borrowed.mixtures(size, shape.mixtures.floor(), weights))
    model = prior.with_mixtures(labelled.fit(prior.mixtures, labelled.states, MONOPHONE_PRIORS, _PASSES))
    return System(model, prior, model, labelled)


def refitted(system: System, labelled: Labelled) -> System:
    """The monophones of a system, on other frames."""
    mixtures = labelled.fit(system.prior.mixtures, labelled.states, MONOPHONE_PRIORS, _PASSES)
    model = system.prior.with_mixtures(mixtures)
    return replace(system, model=model, monophones=model, labelled=labelled)


def decorrelated(system: System) -> System:
    """A semi-tied transform: features in which diagonal Gaussians fit better."""
    labelled = system.labelled
    matrix, correlations = decorrelating(labelled.frames, labelled.states, labelled.weights)
    transform = Transform(matrix)
    prior = transformed(system.prior, transform, correlations)
    system = replace(system, prior=prior, transform=transform)
    return refitted(system, replace(labelled, frames=transform(labelled.frames)))


def in_context(system: System, phones: Sequence[str], size: int) -> System:
    """Up to `size` tied states, each adapted from its monophone state."""
    return with_tying(system, tie_contexts(system.labelled, phones, size))


def with_tying(system: System, tying: Tying) -> System:
    model, labelled = system.monophones, system.labelled
    leaves = np.arange(len(tying.parents))
    copies = model.mixtures.blend(leaves, tying.parents, np.ones(len(leaves))).untie()
    prior = tying.applied(model, copies)
    fitted = prior.with_mixtures(labelled.fit(copies, tying.of(labelled), CONTEXT_PRIORS, 2))
    return replace(system, model=fitted, prior=prior, tying=tying, before_context=system.before_context or system)
