"""The trained extractor."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from xlingual.base.arrays import Floats, Frames
from xlingual.errors import XlingualError
from xlingual.frontend import Cepstra, FrontEnd, Splice, Transform
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm, left_to_right
from xlingual.mpcca.design import Design
from xlingual.mpcca.mixture import BLOCK, JointMixture, invert
from xlingual.mpcca.regression import Regression
from xlingual.mpcca.smoothing import CUTOFF, low_pass, trajectory, with_deltas
from xlingual.plugins import Arrays

VERSION = 2  # 1 has no cutoff and no gains
Output = Literal["positions", "latent"]


@dataclass(frozen=True, eq=False)
class Coding:
    """How an utterance becomes the standardised joint frames that the mixtures see."""

    context: int
    projection: Floats  # from spliced frames to x, with an offset as its last column
    centre: Floats  # of the targets, and of their deltas if those are modelled
    scale: Floats

    def inputs(self, frames: Frames) -> Frames:
        return Transform(self.projection)(Splice(self.context, self.context)(frames))

    def joint(self, frames: Frames, tracks: Floats) -> Frames:
        targets = with_deltas(tracks) if len(self.centre) > tracks.shape[1] else tracks
        return np.hstack([self.inputs(frames), (targets - self.centre) / self.scale], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Mpcca:
    """Maps the frames of `front_end` to `channels`, in the units that it was trained on, or to the latent vector.

    `guide` is the plain mixture that gives the with-init estimate its initial value. `reduction` is a last
    affine map of the output, for tandem features.
    """

    plugin: ClassVar[str] = "mpcca"

    front_end: FrontEnd
    design: Design
    channels: tuple[str, ...]
    coding: Coding
    mixtures: tuple[JointMixture, ...]
    guide: JointMixture | None = None
    output: Output = "positions"
    reduction: Floats | None = None
    track_scale: float = 1.0  # what the measured tracks were multiplied by
    gains: Floats | None = None  # for each channel, about its mean
    sensors: tuple[str, ...] = ()  # the names that were given to those of the measured tracks

    def __post_init__(self) -> None:
        if self.output not in ("positions", "latent"):
            raise XlingualError(f"the output must be positions or latent, not {self.output!r}")
        if self.output == "latent" and not self.mixtures[0].rank:
            raise XlingualError("a plain Gaussian mixture has no latent vector")

    @property
    def dimension(self) -> int:
        if self.reduction is not None:
            return len(self.reduction)
        return self.mixtures[0].rank if self.output == "latent" else len(self.channels)

    def giving(self, output: Output) -> Self:
        return replace(self, output=output, reduction=None)

    def extract(self, frames: Frames) -> Frames:
        if frames.shape[1] != self.front_end.dimension:
            raise XlingualError(f"the extractor takes {self.front_end.dimension} dimensions, not {frames.shape[1]}")
        found = self._outputs(self.coding.inputs(frames))
        return found if self.reduction is None else Transform(self.reduction)(found)

    def _outputs(self, inputs: Frames) -> Frames:
        coding, smoothing = self.coding, self.design.smoothing
        if self.output == "latent":
            return self._averaged(Regression.latent, inputs)
        if smoothing == "trajectory":
            means, variances = np.hsplit(self._averaged(Regression.moments, inputs), 2)
            tracks = trajectory(means * coding.scale + coding.centre, variances * coding.scale**2)
            if self.design.cutoff:
                tracks = low_pass(tracks, self.design.cutoff * self.front_end.clock.shift)
        else:
            tracks = self._averaged(self._estimate, inputs) * coding.scale + coding.centre
            tracks = low_pass(tracks, CUTOFF * self.front_end.clock.shift) if smoothing == "low-pass" else tracks
        if self.gains is not None:
            centre = coding.centre[: len(self.channels)]
            tracks = centre + self.gains * (tracks - centre)
        return np.ascontiguousarray(tracks, np.float32)

    def _estimate(self, regression: Regression, inputs: Frames) -> Frames:
        if self._guide:
            return regression.from_initial_value(inputs, self._guide.mmse(inputs))
        return regression.mmse(inputs) if self.design.estimate == "mmse" else regression.without_initial_value(inputs)

    def _averaged(self, estimate: Callable[[Regression, Frames], Frames], inputs: Frames) -> Frames:
        blocks = np.array_split(inputs, -(-2 * len(inputs) // BLOCK))
        return np.mean([np.vstack([estimate(each, block) for block in blocks]) for each in self._regressions], axis=0)

    @cached_property
    def _regressions(self) -> list[Regression]:
        return [Regression(mixture, len(self.coding.projection), self.design.sharpness) for mixture in self.mixtures]

    @cached_property
    def _guide(self) -> Regression | None:
        return Regression(self.guide, len(self.coding.projection)) if self.guide else None

    def joint_model(self) -> AcousticModel:
        """One HMM of one state, with the components of all starts, over the frames of `coding.joint`."""
        weights, means, covariances = (
            np.concatenate([getattr(mixture, part) for mixture in self.mixtures])
            for part in ("weights", "means", "covariances")
        )
        state = Mixtures.untied(np.zeros(len(weights), np.int64), weights, means, covariances)
        stored = Cepstra("user", count=means.shape[1], c0=False, shift=self.front_end.cepstra.shift)
        return AcousticModel(FrontEnd(stored), (state,), (left_to_right([0.99]),), {"joint": Hmm((0,), 0)})

    def to_arrays(self) -> Arrays:
        header = {"version": VERSION, "design": asdict(self.design), "channels": self.channels, "output": self.output}
        header |= {"track_scale": self.track_scale, "sensors": self.sensors}
        coding = self.coding
        arrays = {"projection": coding.projection, "centre": coding.centre, "scale": coding.scale}
        arrays |= {} if self.reduction is None else {"reduction": self.reduction}
        arrays |= {} if self.gains is None else {"gains": self.gains}
        for index, mixture in enumerate([*self.mixtures, *filter(None, [self.guide])]):
            free = np.triu((mixture.noise != 0).any(axis=0))
            parts = vars(mixture) | {"noise": mixture.noise[:, free], "free": free}
            arrays |= {f"{name}{index}": np.ascontiguousarray(part) for name, part in parts.items()}
        return {"header": np.array(json.dumps(header)), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Arrays, front_end: FrontEnd) -> Self:
        header = json.loads(str(arrays["header"]))
        if header["version"] > VERSION:
            raise XlingualError(f"version {header['version']} of an mPCCA model needs a newer xlingual")
        design = Design(**{"cutoff": 0, "stretch": False, **header["design"]})
        channels = tuple(map(str, header["channels"]))
        inputs, targets = len(arrays["projection"]), len(channels) * (1 + (design.smoothing == "trajectory"))
        projection = _checked(arrays, "projection", inputs, (2 * design.context + 1) * front_end.dimension + 1)
        coding = Coding(design.context, projection, *(_checked(arrays, name, targets) for name in ("centre", "scale")))
        mixtures = tuple(_mixture(arrays, index, inputs + targets) for index in range(design.starts))
        guide = _mixture(arrays, design.starts, inputs + targets) if design.estimate == "with-init" else None
        if (coding.scale <= 0).any() or len({mixture.rank for mixture in mixtures}) > 1:
            raise ValueError("its scales are not positive, or its ranks differ")
        scale = float(header.get("track_scale", 1))
        model = cls(front_end, design, channels, coding, mixtures, guide, header["output"], track_scale=scale)
        model = replace(model, sensors=tuple(map(str, header.get("sensors", ()))))
        if "gains" in arrays:
            model = replace(model, gains=_checked(arrays, "gains", len(channels)))
        if "reduction" not in arrays:
            return model
        return replace(model, reduction=_checked(arrays, "reduction", len(arrays["reduction"]), model.dimension + 1))


def _checked(arrays: Arrays, name: str, *shape: int) -> Floats:
    if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
        raise ValueError(f"{name} should be finite numbers of shape {shape}")
    return arrays[name].astype(np.float64, copy=False)


def _mixture(arrays: Arrays, index: int, dimension: int) -> JointMixture:
    count, rank = len(arrays[f"weights{index}"]), arrays[f"loadings{index}"].shape[-1]
    if not 0 < count * dimension**2 <= 1 << 28 or rank > dimension:
        raise ValueError("its mixtures must have from 1 to 2^28 covariances, and a rank within their dimension")
    rows, columns = np.nonzero(_checked(arrays, f"free{index}", dimension, dimension))
    noise = np.zeros((count, dimension, dimension))
    noise[:, rows, columns] = noise[:, columns, rows] = _checked(arrays, f"noise{index}", count, len(rows))
    weights = _checked(arrays, f"weights{index}", count)
    if (weights <= 0).any() or (np.einsum("mii->mi", noise) <= 0).any():
        raise ValueError("its weights and variances must be positive")
    invert(noise)  # raises a ValueError unless it is positive definite
    means = _checked(arrays, f"means{index}", count, dimension)
    return JointMixture(weights, means, _checked(arrays, f"loadings{index}", count, dimension, rank), noise)
