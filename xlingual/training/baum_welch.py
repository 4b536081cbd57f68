"""Baum-Welch training, from a flat start or from a given model."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints, sum_rows, tally
from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError, some
from xlingual.frontend import Drop, FrontEnd, Splice, Transform
from xlingual.lang.phones import SILENCE, canonical, is_silence
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import STATES_PER_PHONE, monophones
from xlingual.training.estimation import (
    CAUTIOUS,
    MIN_EXAMPLES,
    Priors,
    estimate,
    estimate_mixtures,
    split,
    with_new_transitions,
)
from xlingual.training.sizing import sized
from xlingual.training.statistics import Moments, Statistics, accumulate

logger = logging.getLogger("xlingual")

ANNEALING = (0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.15, 0.18, 0.22, 0.26, 0.3, 0.35, 0.4, 0.5)
SOFT_SCALE = 0.5
START_SECONDS = 300  # more speech than this makes the first, slow passes no better
FRAMES_PER_GAUSSIAN = 40
MAX_GAUSSIANS = 32  # in a state
_UNSEEN = 0.5  # frames
_SHRINKAGE = Priors(mean=1.0, variance=30.0, weight=2.0, transition=5.0)


@dataclass(frozen=True)
class Trained:
    """`log_likelihoods` has, for each pass, the log-likelihood per frame under the model that it began with."""

    model: AcousticModel
    log_likelihoods: tuple[float, ...]
    frames: int
    utterances: int
    skipped: Mapping[str, str]
    unseen: Sequence[str] = ()  # the states that no frame fell to

    @classmethod
    def of(
        cls, model: AcousticModel, statistics: Statistics, history: Sequence[float], skipped: Mapping[str, str]
    ) -> Trained:
        """From the statistics of the last pass. States that it never visited are named."""
        frames = occupancy_of(model, statistics)
        unseen = [f"{p.name}[{p.position + 1}]" for state, p in model.places.items() if frames[state] < _UNSEEN]
        if unseen:
            logger.warning("%d states saw no frame, and learnt nothing: %s", len(unseen), some(unseen, 30))
        return cls(model, tuple(history), statistics.frames, statistics.utterances, skipped, unseen)

    def __str__(self) -> str:
        unseen = f"{len(self.unseen)} states saw no frame; " if self.unseen else ""
        return (
            f"trained {self.model.state_count} states with {self.model.gaussian_count} Gaussians on {self.utterances} "
            f"utterances ({self.frames} frames), skipped {len(self.skipped)}; {unseen}"
            f"log-likelihood per frame {', '.join(f'{value:.4f}' for value in self.log_likelihoods)}"
        )


def occupancy_of(model: AcousticModel, statistics: Statistics) -> Floats:
    """The frames in each state."""
    return tally(model.streams[0].owners, statistics.streams[0].counts)


def target_phones(corpus: Corpus) -> list[str]:
    """Silence, and every phone of the transcripts or the lexicon, each in the first spelling met."""
    names = [*corpus.phone_counts(), *sorted(corpus.lexicon.phones if corpus.lexicon else ())]
    spellings = {canonical(name): name for name in reversed(names) if not is_silence(name)}
    if not spellings or not corpus.phone_counts():
        raise XlingualError("the data has no transcripts")
    return sorted([SILENCE, *spellings.values()])


def reestimate(
    model: AcousticModel,
    speech: Speech,
    iterations: int,
    *,
    gaussians: int | None = None,
    min_examples: int = MIN_EXAMPLES,
    pauses: bool = True,
    priors: Priors = CAUTIOUS,
) -> Trained:
    """Baum-Welch passes, each with the model before it as its prior. Without priors they are HERest's.

    With `gaussians`, the states double to that many, with the passes after each.
    """
    history: list[float] = []
    largest = int(np.diff(model.streams[0].offsets).min())
    doublings = range(1, 1 + int(np.ceil(np.log2(max((gaussians or 1) / largest, 1)))))
    for size in [min(largest << n, gaussians or 0) for n in doublings] or [0]:
        model = replace(model, streams=tuple(split(s, np.full(len(s), size)) for s in model.streams))
        for index in range(iterations):
            statistics = accumulate(model, speech, pauses=pauses, label=f"pass {len(history) + 1}")
            history.append(statistics.log_likelihood_per_frame)
            if index and history[-1] < history[-2] - 0.01:
                logger.warning("the log-likelihood fell from %.3f to %.3f", *history[-2:])
            model = estimate(model, statistics, priors, min_examples)
    return Trained.of(model, statistics, history, speech.corpus.skipped)


def flat_model(speech: Speech, phones: Sequence[str]) -> AcousticModel:
    """Every state is the Gaussian of all the speech, but for silence, which is that of the quietest frames."""
    frames = np.concatenate([frames for _, frames in speech.map(lambda _, frames: frames, "features")])
    spread = np.maximum(frames.var(axis=0, dtype=np.float64), 1e-6)
    count = len(phones) * STATES_PER_PHONE
    means = np.tile(frames.mean(axis=0, dtype=np.float64), (count, 1))
    if (loudness := _loudness(speech.front_end, frames)) is not None:
        first = phones.index(SILENCE) * STATES_PER_PHONE
        means[first : first + STATES_PER_PHONE] = frames[loudness <= np.quantile(loudness, 0.1)].mean(axis=0)
    mixtures = Mixtures.untied(np.arange(count), np.ones(count), means, np.tile(spread, (count, 1)), 0.01 * spread)
    return monophones(speech.front_end, phones, mixtures)


def _loudness(front_end: FrontEnd, frames: Frames) -> Floats32 | None:
    """The column of c0 or energy, if the stages leave it standing."""
    cepstra = front_end.cepstra
    if not (cepstra.c0 or cepstra.energy):
        return None
    column = 0 if cepstra.zeroth_first else cepstra.dimension - 1
    lost = any(
        isinstance(stage, Drop | Splice)
        or (isinstance(stage, Transform) and stage.matrix[:, column].argmax() != column)
        for stage in front_end.stages
    )
    return None if lost else frames[:, column]


def shrunk(stream: Mixtures, moments: Moments, priors: Priors = _SHRINKAGE) -> Mixtures:
    """Estimates that stay sound on few frames: a Gaussian leans on its state, and a state on all the others."""
    owners, states = stream.owners, moments.pooled(stream.owners, len(stream))
    centres = (states.sums + 1e-3 * stream.moments()[0]) / (states.counts[:, None] + 1e-3)
    means = (moments.sums + priors.mean * centres[owners]) / (moments.counts[:, None] + priors.mean)
    within = sum_rows(moments.scatter(means), owners, len(stream))
    pooled = within.sum(axis=0) / states.counts.sum()
    counts = states.counts.reshape(-1, *[1] * (within.ndim - 1))
    spreads = (within + priors.variance * pooled) / (counts + priors.variance)
    even = 1 / np.diff(stream.offsets)[owners]
    prior = replace(stream, gaussians=Gaussians.untied(centres[owners], spreads[owners]), weights=even)
    return estimate_mixtures(replace(prior, members=np.arange(len(owners))), moments, priors)


def _shrunk_pass(model: AcousticModel, speech: Speech, scale: float, label: str) -> tuple[AcousticModel, Statistics]:
    statistics = accumulate(model, speech, scale=scale, beam=soft_beam(scale), label=label)
    model = with_new_transitions(model, statistics, _SHRINKAGE.transition) if scale > 0.1 else model
    return model.with_mixtures(shrunk(model.mixtures, statistics.streams[0])), statistics


def soft_beam(scale: float) -> float:
    return 50 + 120 * scale


def sizes_for(occupancy: Floats, most: int) -> Ints:
    return np.clip(occupancy // FRAMES_PER_GAUSSIAN, 1, most).astype(np.int64)


def train_from_flat(speech: Speech, iterations: int = 2, gaussians: int = MAX_GAUSSIANS) -> Trained:
    """Single Gaussians under slowly sharpening alignments; then as many as each state's speech supports."""
    first = speech.subset(speech.corpus.sample(START_SECONDS))
    model = flat_model(first, target_phones(speech.corpus))
    for index, scale in enumerate(ANNEALING, 1):
        model, _ = _shrunk_pass(model, first, scale, f"flat start {index}/{len(ANNEALING)}")
    size = 1
    while True:
        for _ in range(iterations):
            model, statistics = _shrunk_pass(model, speech, SOFT_SCALE, f"{model.gaussian_count} Gaussians")
        stream, size = model.mixtures, 2 * size
        wanted = sizes_for(occupancy_of(model, statistics), min(size, gaussians))
        if (wanted <= np.diff(stream.offsets)).all() or size >= 2 * gaussians:
            break
        model = model.with_mixtures(split(stream, wanted))
    model, statistics = _shrunk_pass(model, speech, 1.0, "last pass")
    trained = Trained.of(model, statistics, [statistics.log_likelihood_per_frame], speech.corpus.skipped)
    return replace(trained, model=sized(model, occupancy_of(model, statistics)))
