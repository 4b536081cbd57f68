"""A front end: a source of frames, then a chain of stages."""

from dataclasses import dataclass, field, replace

from xlingual.base.clock import Clock
from xlingual.errors import XlingualError
from xlingual.frontend.cepstra import Cepstra
from xlingual.frontend.encoder import Encoder
from xlingual.frontend.stages import Deltas, Normalise, Stage, Transform


@dataclass(frozen=True)
class FrontEnd:
    """How audio becomes the frames of a model.

    The `source` is cepstra or a pretrained encoder. `stated` is false when the model's files give the kind of
    features but not the options, so that the source is only a placeholder.
    Stored features need no more; audio does (`recognition.identify`).

    >>> FrontEnd(Cepstra(count=12), (Deltas(),)).dimension
    39
    """

    source: Cepstra | Encoder = field(default_factory=Cepstra)
    stages: tuple[Stage, ...] = ()
    stated: bool = True

    @property
    def cepstra(self) -> Cepstra:
        """The source as the toolkits see it. To them, an encoder's frames are features of the user's own."""
        source = self.source
        if isinstance(source, Cepstra):
            return source
        return Cepstra(
            "user",
            sample_rate=source.sample_rate,
            shift=source.shift,
            centred=True,
            count=source.dimension,
            c0=False,
            audio_channel=source.audio_channel,
        )

    @property
    def encoder(self) -> Encoder | None:
        return self.source if isinstance(self.source, Encoder) else None

    @property
    def dimension(self) -> int:
        width = self.source.dimension
        for stage in self.stages:
            width = stage.width(width)
        return width

    @property
    def clock(self) -> Clock:
        return self.source.clock

    @property
    def known(self) -> bool:
        """Whether audio can be turned into exactly the features that were meant."""
        return self.stated and self.cepstra.sample_rate is not None

    def then(self, stage: Stage) -> FrontEnd:
        """Add a stage. Two transforms in a row become one, since the toolkits store only one."""
        last = self.stages[-1] if self.stages else None
        if isinstance(stage, Transform) and isinstance(last, Transform):
            before = replace(self, stages=self.stages[:-1])
            return replace(self, stages=(*before.stages, stage.after(last, before.dimension)))
        return replace(self, stages=(*self.stages, stage))

    def at_rate(self, sample_rate: float) -> FrontEnd:
        if self.encoder and sample_rate != self.encoder.sample_rate:
            raise XlingualError(
                f"the encoder {self.encoder.name} hears {self.encoder.sample_rate} Hz, and no other rate"
            )
        return self if self.encoder else replace(self, source=replace(self.cepstra, sample_rate=sample_rate))

    def __str__(self) -> str:
        cepstra = self.cepstra
        rate = f"{cepstra.sample_rate:g} Hz" if cepstra.sample_rate else "sample rate unknown"
        options = f"{cepstra.channels} channels" if self.stated else "options unknown"
        start = f"{cepstra.dimension} {cepstra.kind.upper()} ({cepstra.recipe}, {rate}, {options}, "
        if self.encoder:
            start = f"{self.encoder.name} (layers {' and '.join(map(str, self.encoder.layers))}, "
        steps = [
            f"{start}every {cepstra.shift * 1000:g} ms)",
            *(type(s).__name__.lower() for s in self.stages),
        ]
        return f"{', '.join(steps)}: {self.dimension} dimensions"


def standard_front_end(sample_rate: float = 16000) -> FrontEnd:
    """13 MFCCs less their mean over the utterance, with deltas and accelerations.

    >>> print(standard_front_end(8000))
    13 MFCC (htk, 8000 Hz, 26 channels, every 10 ms), normalise, deltas: 39 dimensions
    """
    return FrontEnd(Cepstra(sample_rate=sample_rate), (Normalise(columns=13), Deltas()))
