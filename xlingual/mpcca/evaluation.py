"""How near estimated tracks come to measured ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from xlingual.base.arrays import Floats, Frames
from xlingual.corpus import Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError, some
from xlingual.mpcca.extractor import Mpcca
from xlingual.mpcca.targets import Targets

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Agreement:
    """Sums over frames, for each channel, of the products of 1, the estimate and the measurement. They add up."""

    channels: tuple[str, ...]
    products: Floats  # (channels, 3, 3)
    utterances: int = 0
    skipped: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def empty(cls, channels: tuple[str, ...]) -> Self:
        return cls(channels, np.zeros((len(channels), 3, 3)))

    def add(self, estimated: Floats, measured: Floats) -> None:
        terms = np.stack([np.ones(measured.T.shape), estimated.T, measured.T], axis=1)
        self.products += terms @ terms.mT
        self.utterances += 1

    def __iadd__(self, other: Self) -> Self:
        self.products += other.products
        self.utterances += other.utterances
        return self

    @property
    def frames(self) -> int:
        return int(self.products[0, 0, 0])

    @property
    def errors(self) -> Floats:
        """The root mean square error of each channel."""
        squares = self.products[:, 1, 1] - 2 * self.products[:, 1, 2] + self.products[:, 2, 2]
        return np.sqrt(np.maximum(squares, 0) / self.frames)

    @property
    def _scatter(self) -> Floats:
        """Of the estimate and the measurement about their means, (channels, 2, 2); NaN if either never moves."""
        sums = self.products[:, :1, 1:]
        scatter = self.products[:, 1:, 1:] - sums.mT * sums / self.frames
        moves = (np.einsum("cii->ci", scatter) > 1e-10 * np.einsum("cii->ci", self.products)[:, 1:]).all(axis=1)
        return np.where(moves[:, None, None], scatter, np.nan)

    @property
    def correlations(self) -> Floats:
        """Pearson's r for each channel; NaN for one that never moves."""
        scatter = self._scatter
        return scatter[:, 0, 1] / np.sqrt(scatter[:, 0, 0] * scatter[:, 1, 1])

    @property
    def slopes(self) -> Floats:
        """Of the measurement on the estimate, for each channel. Above 1, the estimate is too flat."""
        return self._scatter[:, 0, 1] / self._scatter[:, 0, 0]

    @property
    def rmse(self) -> float:
        """The mean over the channels, as is `correlation`."""
        return float(self.errors.mean())

    @property
    def correlation(self) -> float:
        known = self.correlations[np.isfinite(self.correlations)]
        return float(known.mean()) if len(known) else float("nan")

    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"rmse": self.errors, "r": self.correlations}, pd.Index(self.channels, name="channel"))

    def __str__(self) -> str:
        rows = [*zip(self.channels, self.errors, self.correlations, strict=True), ("mean", self.rmse, self.correlation)]
        width = max(7, *map(len, self.channels))
        lines = (f"{name:<{width}} {error:>#9.4g} {r:>6.3f}" for name, error, r in rows)
        return "\n".join([f"{'channel':<{width}} {'RMSE':>9} {'r':>6}", *lines])


def _compare(model: Mpcca, targets: Targets, total: Agreement, utterance: Utterance, frames: Frames) -> None:
    tracks, wanted = targets(utterance, model.front_end.clock, len(frames))
    total.add(model.extract(frames)[wanted], tracks[wanted])


def evaluate(model: Mpcca, speech: Speech, targets: Targets) -> Agreement:
    """Whole utterances are mapped, and their wanted frames are pooled."""
    if targets.channels != model.channels:
        raise XlingualError(f"the model estimates {some(model.channels)}; the targets are {some(targets.channels)}")
    compare = partial(_compare, model.giving("positions"), targets)
    agreement = speech.sum(partial(Agreement.empty, model.channels), compare, "evaluating")
    if not agreement.frames:
        raise XlingualError("no frame of speech has targets")
    return replace(agreement, skipped=speech.corpus.skipped)
