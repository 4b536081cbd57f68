"""Scores to posterior probabilities: a weighted sum of terms under a softmax. With several scorers, that is fusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from xlingual.base.arrays import Bools, Floats, Frames, Ints, evenly, tally
from xlingual.base.workers import parallel_map
from xlingual.errors import XlingualError
from xlingual.frontend import FrontEnd
from xlingual.gpdm.segments import SHORT, Examples, columns_of, lengths_of
from xlingual.gpdm.storage import Shapes, Stored
from xlingual.plugins import SCORERS, Arrays, SegmentScorer, find_plugin

Trainer = Callable[[Examples], SegmentScorer]

HELD_OUT = 2000  # segments; a handful of weights needs no more
_FOLDS, _AMPLE_FOLDS = 5, 15
_RUNS = 8  # stretches in a fold
_RARE = 100  # a phone with fewer examples can spare none for good
_MAX_DEV = 10000  # segments
_SHORT_EXAMPLES = 600
_FLOOR = -1000.0  # below the best phone's score
_DURATION_WORTH = 5  # segments
_LEEWAY = 4.0  # the deviation of a weight, in typical values
_BATCH = 256


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def fit_weights(terms: Floats, truth: Ints, typical: Floats) -> Floats:
    """Minimise the cross-entropy of `softmax(terms @ weights)`; `terms` is (segments, phones, weights).

    Each weight has a wide Gaussian prior around its `typical` value, which keeps it finite on data without errors.
    """
    from scipy.optimize import minimize

    flat, rows = (terms * typical).reshape(-1, len(typical)), np.arange(len(truth))

    def cost(factors: Floats) -> tuple[float, Floats]:
        log_posteriors = log_softmax((flat @ factors).reshape(terms.shape[:2]))
        excess = np.exp(log_posteriors)
        excess[rows, truth] -= 1
        pull = (factors - 1) / _LEEWAY**2
        return float(pull @ (factors - 1) / 2 - log_posteriors[rows, truth].sum()), pull + excess.ravel() @ flat

    return typical * minimize(cost, np.ones(len(typical)), jac=True, method="L-BFGS-B").x


class _Trials(NamedTuple):
    terms: Floats
    truth: Ints
    short: Bools


@dataclass(frozen=True, eq=False)
class Calibrated(Stored):
    """Log posteriors from one scorer or several.

    The terms are the log frequency of the phone, a log-normal score of the duration, and each member's score,
    whole and per frame. The second row of `weights` is for segments under three frames, which deserve less trust.
    """

    plugin: ClassVar[str] = "calibrated"
    counts: Floats
    durations: Floats  # the mean and the variance of ln N, (2, phones)
    weights: Floats
    trigrams: Ints  # of the training speech, for rescoring
    members: tuple[SegmentScorer, ...] = ()

    @classmethod
    def plain(cls, members: Sequence[SegmentScorer], examples: Examples) -> Self:
        """The members' scores as they are, plus the log frequency of the phone in `examples`."""
        if any(tuple(member.phones) != examples.phones for member in members):
            raise XlingualError("scorers can be fused only if they have the same phones, in the same order")
        log_lengths, labels, size = np.log(lengths_of(examples.segments)), examples.labels, len(examples.phones)
        totals = np.bincount(labels, minlength=size) + _DURATION_WORTH
        means = (tally(labels, log_lengths, size) + _DURATION_WORTH * log_lengths.mean()) / totals
        scatter = tally(labels, (log_lengths - means[labels]) ** 2, size)
        variances = (scatter + _DURATION_WORTH * log_lengths.var()) / totals + 0.01
        weights = np.array([[1.0, 0.0, *[1.0, 0.0] * len(members)]] * 2)
        state = examples.counts, np.array([means, variances]), weights, examples.trigrams
        return cls(examples.front_end, examples.phones, *state, tuple(members))

    @classmethod
    def train(cls, trainers: Sequence[Trainer], examples: Examples, dev: Examples | None = None) -> Self:
        """Train the members on `examples`, and their weights on `dev`.

        Without `dev`, stretches of the examples are held out in turn and scored by members trained on the rest.
        The members are then trained on everything, unless so little was held out that it would add nothing.
        """
        if dev is not None:
            return cls.plain([train(examples) for train in trainers], examples).tuned(dev)
        count = max(len(examples) // HELD_OUT, _FOLDS)
        # Long stretches keep most of a speaker's utterances on one side.
        folds = np.arange(len(examples)) * min(_RUNS * count, len(examples)) // len(examples) % count
        if ample := count >= _AMPLE_FOLDS:
            folds[examples.counts[examples.labels] < _RARE] = -1
        trials: list[_Trials] = []
        members: list[SegmentScorer] = []
        for fold in range(min(count, len(examples)) if len(examples) > 1 else 0):
            part = examples.select(np.flatnonzero(folds != fold))
            members = [train(part) for train in trainers]
            trials.append(cls.plain(members, part)._trials(examples.select(np.flatnonzero(folds == fold))))
            if ample or sum(len(trial.truth) for trial in trials) >= HELD_OUT:
                break
        return cls.plain(members if ample else [train(examples) for train in trainers], examples)._fitted(trials)

    def tuned(self, dev: Examples) -> Self:
        """With weights that suit `dev`, on which no member may have been trained."""
        labels = columns_of(dev.phones, self.phones)[dev.labels]
        if not len(rows := np.flatnonzero(labels >= 0)):
            raise XlingualError("the speech to calibrate on has none of the scorer's phones")
        known = replace(dev, phones=self.phones, labels=labels).select(
            rows[evenly(len(rows), min(len(rows), _MAX_DEV))]
        )
        return self._fitted([self._trials(known)])

    def _trials(self, held: Examples) -> _Trials:
        """Where short segments are scarce, the middles of longer ones stand in for them."""
        lacking = max(_SHORT_EXAMPLES - int((lengths_of(held.segments) < SHORT).sum()), 0)
        rows = evenly(len(held), min(lacking, len(held) // 3)).tolist()
        middles = [held.segments[row][(len(held.segments[row]) - 1) // 2 :][: 1 + i % 2] for i, row in enumerate(rows)]
        segments = [*held.segments, *middles]
        batches = [segments[first : first + _BATCH] for first in range(0, len(segments), _BATCH)]
        terms = np.concatenate(list(parallel_map(self._terms, batches, "calibrating")))
        return _Trials(terms, np.append(held.labels, held.labels[rows]), lengths_of(segments) < SHORT)

    def _fitted(self, trials: Sequence[_Trials]) -> Self:
        typical = np.array([1.0, 0.5, *np.tile([0.1, 0.3], len(self.members)) / len(self.members)])
        if not trials:
            return replace(self, weights=np.array([typical, typical]))
        terms, truth, short = (np.concatenate(column) for column in zip(*trials, strict=True))
        return replace(
            self, weights=np.array([fit_weights(terms[rows], truth[rows], typical) for rows in (~short, short)])
        )

    @property
    def log_priors(self) -> Floats:
        return np.log((self.counts + 0.5) / (self.counts + 0.5).sum())

    def _terms(self, segments: Sequence[Frames]) -> Floats:
        scores = [member.score(segments) for member in self.members]
        lengths, (means, variances) = lengths_of(segments)[:, None], self.durations
        terms = np.empty((len(segments), len(self.phones), self.weights.shape[1]))
        terms[..., 0] = self.log_priors
        terms[..., 1] = -0.5 * ((np.log(lengths) - means) ** 2 / variances + np.log(variances))
        for index, own in enumerate(scores, 1):
            terms[..., 2 * index] = np.maximum(own - own.max(axis=1, keepdims=True), _FLOOR)
            terms[..., 2 * index + 1] = terms[..., 2 * index] / lengths
        return terms

    def score(self, segments: Sequence[Frames]) -> Floats:
        weights = self.weights[(lengths_of(segments) < SHORT).astype(int)]
        return log_softmax((self._terms(segments) @ weights[:, :, None])[..., 0])

    def shapes(self) -> Shapes:
        size, trigrams = len(self.phones), np.asarray(self.trigrams)
        if trigrams.dtype != np.int64 or trigrams.shape[1:] != (4,) or trigrams[:, 3].min(initial=1) < 1:
            raise ValueError("expected counts of trigrams")
        return {"counts": (size,), "durations": (2, size), "weights": (2, np.shape(self.weights)[1])}

    def to_arrays(self) -> Arrays:
        arrays = {**super().to_arrays(), "members": np.array([member.plugin for member in self.members])}
        for index, member in enumerate(self.members):
            arrays |= {f"{index}.{name}": array for name, array in member.to_arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, front_end: FrontEnd) -> Self:
        outer, members = super().from_arrays(arrays, front_end), []
        for index, name in enumerate(arrays["members"].tolist()):
            own = {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{index}.")}
            member = find_plugin(SCORERS, name).from_arrays(own, front_end)
            if not isinstance(member, SegmentScorer) or tuple(member.phones) != outer.phones:
                raise ValueError(f"{name} does not score the same phones")
            members.append(member)
        if outer.weights.shape[1] != 2 + 2 * len(members):
            raise ValueError("the weights do not fit the members")
        return replace(outer, members=tuple(members))
