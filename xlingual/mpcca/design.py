"""The choices that tell one system from another."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from xlingual.errors import XlingualError
from xlingual.frontend import Cepstra, FrontEnd, Normalise
from xlingual.frontend.stages import MAX_REACH

Noise = Literal["diagonal", "targets", "full", "joint"]
Estimate = Literal["mmse", "no-init", "with-init"]
Smoothing = Literal["none", "low-pass", "trajectory"]


@dataclass(frozen=True)
class Design:
    """The defaults are the extended system.

    `noise` says which covariances the noise may have: none, those among the targets, those among the inputs as
    well (`full`), or all (`joint`). The last is a plain Gaussian mixture, and has no use for a latent vector.
    """

    components: int = 128  # at most: little speech gets fewer
    rank: int = 24  # the size of the latent vector
    noise: Noise = "targets"
    shrinkage: float = 300.0  # the frames that the mean covariance is worth to each component
    passes: int = 3
    starts: int = 3  # mixtures whose estimates are averaged
    sharpness: float = 0.7  # the power to which the components' posteriors are raised in mapping
    estimate: Estimate = "mmse"
    smoothing: Smoothing = "trajectory"
    context: int = 6  # frames to either side
    inputs: int = 100  # principal components kept of those frames
    seed: int = 0
    cutoff: float = 12.0  # Hz, of a filter after `trajectory`, whose deltas cannot see a zigzag; 0 is none
    stretch: bool = True  # undo the flattening that averages and smoothing bring, by gains from held-out speech

    def __post_init__(self) -> None:
        limits = {
            "components": (1, 4096), "rank": (1, 1000), "shrinkage": (0, 1e9), "passes": (0, 10000), "starts": (1, 100),
            "sharpness": (0.001, 1000), "context": (0, MAX_REACH), "inputs": (1, 1000), "seed": (0, 2**32),
            "cutoff": (0, 1e6),
        }  # fmt: skip
        for name, (lowest, highest) in limits.items():
            if not lowest <= getattr(self, name) <= highest:
                raise XlingualError(f"{name} must be from {lowest:g} to {highest:g}, not {getattr(self, name)}")
        for name, choices in {"noise": Noise, "estimate": Estimate, "smoothing": Smoothing}.items():
            if getattr(self, name) not in get_args(choices):
                raise XlingualError(f"{name} must be one of {', '.join(get_args(choices))}, not {getattr(self, name)}")
        if self.estimate != "mmse" and (self.noise == "joint" or self.smoothing == "trajectory"):
            raise XlingualError(f"the {self.estimate} estimate goes with neither joint noise nor trajectories")


_PAPER = Design(
    64,
    14,
    "diagonal",
    shrinkage=0,
    passes=20,
    starts=1,
    sharpness=1,
    smoothing="none",
    context=5,
    inputs=75,
    stretch=False,
)
SYSTEMS = {
    "extended": Design(),
    # A first guess has done most of the work, and its errors go together.
    "encoder": Design(components=32, noise="full", shrinkage=1000),
    # Flat posteriors keep the estimates away from their extremes, where no Gaussian would fit them.
    "phonological": Design(passes=2, starts=1, sharpness=0.15, smoothing="none", stretch=False),
    "gmm": replace(_PAPER, noise="joint"),
    "no-init": replace(_PAPER, estimate="no-init"),
    "with-init": replace(_PAPER, estimate="with-init"),
    "mmse": _PAPER,
}


def mel_cepstra(sample_rate: float = 16000, *, normalised: bool = False) -> FrontEnd:
    """24 mel-cepstra, on frames centred at 5, 15, 25 ms and so on.

    The utterance's level is taken out. If `normalised`, so is its whole mean, which suits many voices better than one.
    """
    cepstra = Cepstra(
        recipe="kaldi", sample_rate=sample_rate, centred=True, dither=1.0, power=True, channels=40, count=23, lifter=0,
        zeroth_first=True,
    )  # fmt: skip
    return FrontEnd(cepstra, (Normalise(columns=None if normalised else 1),))
