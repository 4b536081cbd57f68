"""What a joint mixture says of the targets, given the inputs. Each method takes up to BLOCK frames."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from xlingual.base.arrays import Floats32, Frames
from xlingual.mpcca.mixture import Density, JointMixture, invert, posteriors

_ROUNDS = 3  # of the estimate with an initial value; the paper gives no count


class Regression:
    def __init__(self, mixture: JointMixture, inputs: int, sharpness: float = 1.0):
        self._mixture, self._inputs, self._sharpness = mixture, inputs, np.float32(sharpness)
        self._density = Density(mixture.marginal(inputs))
        noise, offsets = mixture.noise, mixture.means[:, inputs:, None]
        spread = np.einsum("mii->mi", noise)[:, inputs:]
        slopes: NDArray[np.floating]
        if mixture.rank:  # y depends on x only through the projections that scoring has already made
            slopes = mixture.loadings[:, inputs:] @ self._density.to_latent
            spread = spread + (slopes**2).sum(axis=2)
        else:
            slopes = np.linalg.solve(noise[:, :inputs, :inputs], noise[:, :inputs, inputs:]).mT
            spread = spread - (slopes * noise[:, inputs:, :inputs]).sum(axis=2)
            offsets = offsets - slopes @ mixture.means[:, :inputs, None]
        self._slopes, self._offsets, self._spread = (part.astype(np.float32) for part in (slopes, offsets, spread))

    def _gates(self, frames: Frames) -> tuple[Floats32, Floats32]:
        projections = np.empty((len(self._mixture), self._mixture.rank, len(frames)), np.float32)
        return posteriors(self._density(frames, projections) * self._sharpness)[0], projections

    def _experts(self, frames: Frames) -> tuple[Floats32, Floats32]:
        """Each component's share, (components, frames), and its mean of y, (components, targets, frames)."""
        gates, projections = self._gates(frames)
        means = self._slopes @ (projections if self._mixture.rank else frames.T)
        means += self._offsets
        return gates, means

    def mmse(self, frames: Frames) -> Frames:
        """The mean of y, which has the least squared error."""
        return np.einsum("mt,myt->ty", *self._experts(frames))

    def moments(self, frames: Frames) -> Frames:
        """The mean of y, and beside it the variances."""
        gates, means = self._experts(frames)
        mean = np.einsum("mt,myt->yt", gates, means)
        means -= mean
        return np.vstack([mean, self._spread.T @ gates + np.einsum("mt,myt->yt", gates, np.square(means, out=means))]).T

    def latent(self, frames: Frames) -> Frames:
        """The mean of h."""
        gates, projections = self._gates(frames)
        return np.einsum("mt,mqt->tq", gates, self._density.to_latent.astype(np.float32) @ projections)

    def without_initial_value(self, frames: Frames) -> Frames:
        """The paper's equation 43: each component also counts by the precision of its noise."""
        (gates, means), precision = self._experts(frames), self._precision
        pulls = np.einsum("mt,myt->ty", gates, precision @ means)
        return np.linalg.solve(np.tensordot(gates.T, precision, 1), pulls[:, :, None])[:, :, 0]

    def from_initial_value(self, frames: Frames, targets: Frames) -> Frames:
        """Equations 37 and 44: infer h from x and the last y, in the likeliest component, and y from h."""
        (density, slopes), times = self._joint, np.arange(len(frames))
        projections = np.empty((len(self._mixture), self._mixture.rank, len(frames)), np.float32)
        for _ in range(_ROUNDS):
            best = density(np.hstack([frames, targets]), projections).argmax(axis=0)
            targets = self._offsets[best, :, 0] + np.einsum("tyq,tq->ty", slopes[best], projections[best, :, times])
        return targets

    @cached_property
    def _precision(self) -> Floats32:
        return invert(self._mixture.noise[:, self._inputs :, self._inputs :])[0].astype(np.float32)

    @cached_property
    def _joint(self) -> tuple[Density, Floats32]:
        density = Density(self._mixture)
        return density, (self._mixture.loadings[:, self._inputs :] @ density.to_latent).astype(np.float32)
