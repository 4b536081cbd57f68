"""Speaker-adaptive training: densities of the same states, for speech that fMLLR has brought to a common voice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlingual.base.workers import parallel_map
from xlingual.frontend import Transform
from xlingual.recognition.search import Occupation
from xlingual.training.aligned_frames import Labelled
from xlingual.training.fmllr import Fmllr
from xlingual.training.speakers import LEAST_SECONDS, MOST_SECONDS
from xlingual.transfer import systems
from xlingual.transfer.result import Choice
from xlingual.transfer.selection import Trial, split
from xlingual.transfer.systems import System

STAGE = "speaker-adaptive training"
_ROUNDS = 3
_DEMAND = -1.0  # see Trial.against. The held-out speech is by known speakers, and it is new ones who gain most

Transforms = Mapping[str, Transform]


class Spoken(NamedTuple):
    speaker: str
    labelled: Labelled


def has_speakers(parts: Sequence[Spoken], shift: float) -> bool:
    """Whether most of the speech is by several speakers who each say enough to be adapted to."""
    groups = _by_speaker(parts, shift).values()
    adaptable = sum(len(labelled) for group in groups for labelled in group)
    return len(groups) > 1 and 2 * adaptable > sum(len(part.labelled) for part in parts)


def _by_speaker(parts: Sequence[Spoken], shift: float) -> dict[str, list[Labelled]]:
    groups = defaultdict(list)
    for speaker, labelled in parts:
        groups[speaker].append(labelled)
    return {speaker: own for speaker, own in groups.items() if sum(map(len, own)) * shift >= LEAST_SECONDS}


def _transforms(system: System, parts: Sequence[Spoken], earlier: Transforms) -> Transforms:
    fmllr, shift = Fmllr(system.model), system.model.front_end.clock.shift
    groups = _by_speaker(parts, shift)

    def estimate(speaker: str) -> Transform:
        own = Labelled.join(groups[speaker])
        own = own[:: 1 + int(len(own) * shift / MOST_SECONDS)]
        states = system.tying.of(own) if system.tying else own.states
        occupation = Occupation(np.arange(len(own), dtype=np.int32), states.astype(np.int32), own.weights.copy())
        return fmllr([(system.features(own.frames), occupation)], earlier.get(speaker), rounds=1)

    return dict(zip(groups, parallel_map(estimate, list(groups), local=True), strict=True))


def _adapted(system: System, parts: Sequence[Spoken], transforms: Transforms) -> Labelled:
    def moved(speaker: str, labelled: Labelled) -> Labelled:
        frames = system.features(labelled.frames)
        return replace(labelled, frames=transforms[speaker](frames) if speaker in transforms else frames)

    return Labelled.join([moved(*part) for part in parts])


def speaker_adaptive(
    system: System, parts: Sequence[Spoken], first: Transforms | None = None
) -> tuple[System, Transforms]:
    """The system fitted anew, with the same tree, and the transforms of the speakers in `parts`."""
    transforms = first or {}
    for _ in range(_ROUNDS):
        transforms = _transforms(system, parts, transforms)
        monophones = systems.refitted(system.before_context or system, _adapted(system, parts, transforms))
        system = systems.with_tying(monophones, system.tying) if system.tying else monophones
    return system, transforms


def try_out(trial: Trial, parts: Sequence[Spoken]) -> Choice:
    """Against the same system without this training, on held-out speech that is adapted to each of the two."""
    plain, adaptive = [], []
    for system, (fitted, held) in zip(trial.systems, split([part.labelled for part in parts]), strict=True):
        known, unseen = [parts[i] for i in fitted], [parts[i] for i in held]
        first = _transforms(system, known, {})
        plain.append((replace(system, transform=None), _adapted(system, unseen, first)))
        trained, transforms = speaker_adaptive(system, known, first)
        adaptive.append((replace(trained, transform=None), _adapted(system, unseen, transforms)))
    before, after = (Trial([s for s, _ in t], [held for _, held in t], trial.speech_phones) for t in (plain, adaptive))
    return after.against(before, STAGE, _DEMAND)
