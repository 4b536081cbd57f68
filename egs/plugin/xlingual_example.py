"""A feature extractor and a segment scorer for xlingual.

python -m xlingual_example DATA ALIGNMENT OUT    trains both, as OUT/novelty.npz and OUT/centroids.npz
"""

import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from xlingual.frontend import FrontEnd, standard_front_end


@dataclass(frozen=True, eq=False)
class Novelty:
    """An extractor: how far each frame lies from the one before it, in standard deviations."""

    plugin: ClassVar[str] = "novelty"
    dimension: ClassVar[int] = 1

    front_end: FrontEnd
    deviations: np.ndarray

    def extract(self, frames):
        steps = np.diff(frames, axis=0, prepend=frames[:1]) / self.deviations
        return np.linalg.norm(steps, axis=1, keepdims=True).astype(np.float32)

    def to_arrays(self):
        return {"deviations": self.deviations}

    @classmethod
    def from_arrays(cls, arrays, front_end):
        if arrays["deviations"].shape != (front_end.dimension,):
            raise ValueError("the deviations do not fit the front end")
        return cls(front_end, arrays["deviations"])


@dataclass(frozen=True, eq=False)
class Centroids:
    """A scorer: the nearer a segment's mean frame is to a phone's, the higher its score."""

    plugin: ClassVar[str] = "centroids"

    front_end: FrontEnd
    phones: tuple[str, ...]
    means: np.ndarray
    deviations: np.ndarray

    def score(self, segments):
        centres = np.array([segment.mean(axis=0) for segment in segments])
        return -0.5 * (((centres[:, None] - self.means) / self.deviations) ** 2).sum(axis=2)

    def to_arrays(self):
        return {"phones": np.array(self.phones), "means": self.means, "deviations": self.deviations}

    @classmethod
    def from_arrays(cls, arrays, front_end):
        return cls(front_end, tuple(arrays["phones"].tolist()), arrays["means"], arrays["deviations"])


def main(data, alignment, out):
    from xlingual.formats.plugin import write_plugin
    from xlingual.tools.api import features, read_corpus
    from xlingual.tools.inputs import as_alignments

    front_end, corpus, segments = standard_front_end(), read_corpus(data), defaultdict(list)
    utterances, alignments = features(front_end, corpus), as_alignments(alignment, corpus)
    for key in sorted(utterances.keys() & alignments.keys()):
        tier = alignments[key].tier("phone")
        for phone, first, end in zip(tier.labels, *tier.frames(front_end.clock), strict=True):
            if len(frames := utterances[key][first:end]):
                segments[phone].append(frames.mean(axis=0))
    deviations = np.vstack(list(utterances.values())).std(axis=0)
    means = np.array([np.mean(centres, axis=0) for centres in segments.values()])
    write_plugin(Path(out, "novelty.npz"), Novelty(front_end, deviations))
    write_plugin(Path(out, "centroids.npz"), Centroids(front_end, tuple(segments), means, deviations))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
