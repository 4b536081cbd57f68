"""Which scorers to train, by name."""

from dataclasses import dataclass, replace
from functools import partial

from xlingual.errors import XlingualError
from xlingual.gpdm.calibration import Calibrated, Trainer
from xlingual.gpdm.hmm import HmmScorer
from xlingual.gpdm.ldm import LinearDynamicModel
from xlingual.gpdm.network import SegmentNetwork
from xlingual.gpdm.paper import KERNELS, Gpdm
from xlingual.gpdm.segments import Examples
from xlingual.gpdm.trajectory import TrajectoryMixture
from xlingual.gpdm.trajectory_training import Sizing

METHODS = ("trajectory", "gpdm", "ldm", "hmm", "network")


@dataclass(frozen=True)
class Recipe:
    """`fuse` adds an HMM; by default, only a trajectory mixture that is not `fast` gets one.

    `fast`, `points` and `joint` are for the trajectory mixture, `kernels` for the GPDM, `latents` for that and
    the LDM, and `gaussians` and `full` for the HMM.
    """

    method: str = METHODS[0]
    fuse: bool | None = None
    calibrate: bool = True
    fast: bool = False
    points: tuple[int, ...] = ()
    joint: bool = False
    kernels: str = KERNELS[0]
    latents: int = 2
    gaussians: int = 16
    full: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise XlingualError(f"the method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if min(self.latents, self.gaussians, *self.points) < 1:
            raise XlingualError("the numbers of latents, Gaussians and inducing points must be 1 or more")
        owners = {"trajectory": ("fast", "points", "joint"), "gpdm": ("kernels", "latents"), "ldm": ("latents",)}
        owners |= {"hmm": ("gaussians", "full"), "network": ()}
        used = {name for method in self.methods for name in owners[method]}
        for method, names in owners.items():
            if idle := [name for name in names if name not in used and getattr(self, name) != getattr(Recipe, name)]:
                raise XlingualError(f"--{idle[0]} would do nothing here; it is for --method {method}")

    @property
    def methods(self) -> tuple[str, ...]:
        fused = self.method == "trajectory" and not self.fast if self.fuse is None else self.fuse
        return (self.method, "hmm") if fused and self.method != "hmm" else (self.method,)

    @property
    def width(self) -> int:
        """The columns to which wide frames are projected. Covariances need more speech for each than a network."""
        return 128 if self.method == "network" else 40

    def _trajectory(self, examples: Examples) -> TrajectoryMixture:
        sizing = Sizing.of(examples, self.fast)
        return TrajectoryMixture.train(examples, replace(sizing, points=self.points or sizing.points), joint=self.joint)

    def train(self, examples: Examples, dev: Examples | None = None) -> Calibrated:
        trainers: dict[str, Trainer] = {
            "trajectory": self._trajectory,
            "gpdm": partial(Gpdm.train, kernels=self.kernels, latents=self.latents),
            "ldm": partial(LinearDynamicModel.train, latents=self.latents),
            "hmm": partial(HmmScorer.train, gaussians=self.gaussians, full=self.full),
            "network": SegmentNetwork.train,
        }
        chosen = [trainers[method] for method in self.methods]
        if self.calibrate:
            return Calibrated.train(chosen, examples, dev)
        return Calibrated.plain([train(examples) for train in chosen], examples)
