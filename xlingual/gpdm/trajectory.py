"""The default scorer: for each phone, a mixture over the inducing values of a Gaussian process in time.

It has no latent recurrence. In effect it is a segmental Gaussian mixture whose component is chosen once for
the whole segment. Its score is a density of the summary, so it compares phones, never segmentations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints, offsets_of
from xlingual.base.compiled import compiled
from xlingual.errors import XlingualError
from xlingual.gpdm.segments import Examples, check_segments, lengths_of
from xlingual.gpdm.storage import Shapes, Stored, total_of
from xlingual.gpdm.summary import expand, summarise, term_count
from xlingual.gpdm.trajectory_training import Sizing, fit_mixtures
from xlingual.scorer.gmm import fast_exp

MAX_WIDTH = 160  # of a covariance matrix; the model grows with its square
MAX_POINTS = 100
_BATCH = 512


@dataclass(frozen=True, eq=False)
class TrajectoryMixture(Stored):
    """Phone p owns `sizes[p]` rows of `natural`, the weights of the terms of `summary.expand`.

    The segment is seen at each resolution in `points`. Their terms lie side by side, and their scores are averaged.
    With `joint`, one covariance spans all inducing points, which helps features without deltas.
    """

    plugin: ClassVar[str] = "trajectory"
    centre: Floats
    scale: Floats
    points: Ints
    sizes: Ints
    natural: Floats32
    joint: bool = False

    @classmethod
    def train(cls, examples: Examples, sizing: Sizing | None = None, *, joint: bool = False) -> Self:
        sizing, (centre, variances) = sizing or Sizing.of(examples), examples.spread()
        if (width := _blocks(max(sizing.points), len(centre), joint)[1]) > MAX_WIDTH:
            raise XlingualError(f"covariances of {width} dimensions are over the limit of {MAX_WIDTH}")
        scale, log_lengths, views = variances**-0.5, np.log(lengths_of(examples.segments)), []
        for points in sizing.points:
            summaries = summarise(examples.segments, points, centre, scale)
            summaries = summaries.reshape(-1, *_blocks(points, len(centre), joint))
            views.append(fit_mixtures(summaries, log_lengths, examples.rows_by_phone(), sizing))
        sizes, natural = lengths_of(views[0]), np.block(list(map(list, zip(*views, strict=True))))
        return cls(examples.front_end, examples.phones, centre, scale, np.array(sizing.points), sizes, natural, joint)

    @property
    def _columns(self) -> Ints:
        """Where the terms of each resolution begin."""
        return offsets_of([term_count(*_blocks(points, len(self.centre), self.joint)) for points in self.points])

    def shapes(self) -> Shapes:
        row, natural = (len(self.centre),), (total_of(self.sizes), int(self._columns[-1]))
        if total_of(self.points) > MAX_POINTS:
            raise ValueError(f"more than {MAX_POINTS} inducing points")
        return {"centre": row, "scale": row, "sizes": (len(self.phones),), "natural": natural}

    def score(self, segments: Sequence[Frames]) -> Floats:
        check_segments(segments, len(self.centre))
        scores, offsets = np.zeros((len(segments), len(self.phones))), offsets_of(self.sizes)
        views = list(zip(self.points.tolist(), np.hsplit(self.natural, self._columns[1:-1]), strict=True))
        for first in range(0, len(segments), _BATCH):
            batch = segments[first : first + _BATCH]
            for points, natural in views:
                summaries = summarise(batch, points, self.centre, self.scale)
                summaries = summaries.reshape(-1, *_blocks(points, len(self.centre), self.joint))
                densities = expand(summaries, np.log(lengths_of(batch))) @ natural.T
                _add_log_sums(densities, offsets, scores[first : first + _BATCH])
        return scores / len(views)


def _blocks(points: int, dimension: int, joint: bool) -> tuple[int, int]:
    """The number of covariance matrices in a component, and their width."""
    return (1, points * dimension) if joint else (points, dimension)


@compiled
def _add_log_sums(densities: Floats32, offsets: Ints, out: Floats) -> None:
    for row in range(len(densities)):
        for phone in range(len(offsets) - 1):
            own = densities[row, offsets[phone] : offsets[phone + 1]]
            best, total = own[0], np.float32(0)
            for k in range(len(own)):
                best = max(best, own[k])
            for k in range(len(own)):
                total += fast_exp(own[k] - best)
            out[row, phone] += best + np.log(total)
