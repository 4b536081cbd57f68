"""What a transfer gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xlingual.confusion import Confusion
from xlingual.mapping import UnitMap
from xlingual.model import AcousticModel


class Contribution(NamedTuple):
    """`share` is the part of the target's speech that a source accounts for.

    `loss` is the log-likelihood a frame that is lost without it. Only the default method, with several sources, has it.
    """

    source: str
    share: float
    loss: float | None = None


class Choice(NamedTuple):
    """What a stage did on held-out speech: its `gain` in nats a phone, with a standard `error`.

    `accuracy` is the percentage of held-out phones then told right, given their boundaries.
    """

    stage: str
    gain: float
    error: float
    accuracy: float
    kept: bool


@dataclass(frozen=True, eq=False)
class Transferred:
    """`model` is the best one, often context-dependent; `monophones` is the same object when it is not.

    `doubtful` names the utterances whose transcripts did not fit and were left out of training.
    `recognition_accuracy` is that of the monophones on held-out phones, in percent. Where `model` hears through an
    encoder, `cepstral` is monophones that HTK can run straight from audio.
    """

    model: AcousticModel
    monophones: AcousticModel
    mapping: UnitMap
    confusion: Confusion | None = None
    ranking: Sequence[Contribution] = ()
    choices: Sequence[Choice] = ()
    doubtful: Sequence[str] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)
    utterances: int = 0
    recognition_accuracy: float | None = None
    cepstral: AcousticModel | None = None

    @property
    def simpler(self) -> list[AcousticModel]:
        """The models that a folder holds beside the best, the simplest first."""
        return [model for model in (self.cepstral, self.monophones) if model and model is not self.model]

    def __str__(self) -> str:
        model = self.model
        lines = [
            f"made {len(model.phones)} phones, with {model.state_count} states and {model.gaussian_count} Gaussians, "
            f"from {self.utterances} utterances; skipped {len(self.skipped)}, doubted {len(self.doubtful)}"
        ]
        if self.ranking:
            lines.append("sources: " + ", ".join(f"{name} {share:.0%}" for name, share, _ in self.ranking))
        if self.choices:
            kept = ", ".join(choice.stage for choice in self.choices if choice.kept)
            lines.append(f"stages: {kept}")
        if self.recognition_accuracy is not None:
            lines.append(f"phone accuracy on held-out speech: about {self.recognition_accuracy:.0f}%")
        return "\n".join(lines)
