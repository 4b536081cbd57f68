"""Frames too wide for a mixture, such as an encoder's, are first narrowed to a ridge regression's guess of the targets.

A regression this wide fits its own training frames too well, and a mixture that saw those guesses would trust them
too much. So the mixture learns from guesses that were made without the stretch of speech in question.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from xlingual.base.arrays import Floats, Frames, Ints
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.frontend import Transform
from xlingual.mpcca.targets import Targets
from xlingual.training.pca import centred

_FOLDS = 5
_STRETCH = 1000  # frames of a long utterance that stay in one fold
_SHORT_STRETCH = 100  # where there are too few utterances to fill the folds
_STRIDE = 2  # every other frame of an encoder's is interpolated
_PRIOR = 2700  # the frames that the ridge is worth, after the stride
_SHARED = 0.7  # of one speaker's regression, that is expected to hold for another


@dataclass(frozen=True, eq=False)
class FirstGuess:
    """`matrices` is (1 + folds, channels, width + 1): the regression on all the speech, then without each fold."""

    matrices: Floats
    first_folds: Mapping[str, int]

    @property
    def transform(self) -> Transform:
        return Transform(self.matrices[0])

    @property
    def by_fold(self) -> Transform:
        """The guesses of all the folds side by side."""
        return Transform(np.concatenate(self.matrices[1:]))

    def held_out(self, utterance: Utterance, frames: Frames) -> Frames:
        """Of frames that begin with the output of `by_fold`, keep the guess that has not seen them, and the rest."""
        width = _FOLDS * self.matrices.shape[1]
        guesses = frames[:, :width].reshape(len(frames), _FOLDS, -1)
        folds = _folds(self.first_folds, utterance, len(frames))
        return np.hstack([guesses[np.arange(len(frames)), folds], frames[:, width:]])


def _folds(first_folds: Mapping[str, int], utterance: Utterance, count: int) -> Ints:
    stretch = _STRETCH if len(first_folds) >= _FOLDS else _SHORT_STRETCH
    return (first_folds[utterance.id] + np.arange(count) // stretch) % _FOLDS


def fit_first_guess(speech: Speech, targets: Targets, deviation: float, prior: Transform | None = None) -> FirstGuess:
    """Towards the targets less their mean, each scaled to `deviation`. The ridge pulls to `prior`, or else to zero."""
    first_folds = {utterance.id: index % _FOLDS for index, utterance in enumerate(speech.corpus.utterances)}
    width = speech.front_end.dimension
    products = np.zeros((_FOLDS, *[1 + width + len(targets.channels)] * 2))
    origin = None  # float32 would lose a small movement beside a large mean
    for utterance, (rows, times) in speech.map(partial(_rows, targets, speech), "first guess", bulky=True):
        if not len(rows):
            continue
        if origin is None:
            origin = np.append(0, rows[:, 1:].mean(axis=0))
        folds = _folds(first_folds, utterance, times[-1] + 1)[times]
        for fold in np.unique(folds):
            own = (rows[folds == fold] - origin).astype(np.float32)
            products[fold] += own.T @ own
    total = products.sum(axis=0)
    count = max(total[0, 0], 1)
    variances = np.diag(total)[1:] / count - (total[0, 1:] / count) ** 2
    ridge = _PRIOR * max(variances[:width].mean(), 1e-20)
    gains = deviation / np.sqrt(np.where(variances[width:] > 1e-20, variances[width:], np.inf))
    start = np.zeros((len(gains), width)) if prior is None else _SHARED * prior.matrix[:, :width]
    mean = total[0, 1 : 1 + width] / count + (0 if origin is None else origin[1 : 1 + width])
    parts = (total, *(total - fold for fold in products))
    return FirstGuess(np.array([centred(_slopes(part, gains, start, ridge), mean) for part in parts]), first_folds)


def _rows(targets: Targets, speech: Speech, utterance: Utterance, frames: Frames) -> tuple[Floats, Ints]:
    """A one, the frame and its targets; and the frames that these rows are."""
    tracks, wanted = targets(utterance, speech.front_end.clock, len(frames))
    times = np.flatnonzero(wanted)[::_STRIDE]
    return np.column_stack([np.ones(len(times)), frames[times], tracks[times]]), times


def _slopes(products: Floats, gains: Floats, start: Floats, ridge: float) -> Floats:
    from scipy.linalg import solve

    width = start.shape[1]
    scatter = products[1:, 1:] - np.outer(products[0, 1:], products[0, 1:]) / max(products[0, 0], 1)
    pulls = scatter[:width, width:] * gains + ridge * start.T
    return solve(scatter[:width, :width] + ridge * np.eye(width), pulls, assume_a="pos").T
