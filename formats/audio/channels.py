"""Which channel of a recording holds the speech. All is judged by loudness: a row for each step, a column a channel."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from xlingual.base.arrays import Floats, Floats32
from xlingual.frontend import Cepstra

STEP = 0.02  # seconds
# Shares of the liveliest channel's level, below which the speech is taken to be elsewhere.
_MEAN_SHARE = 0.3  # one dead channel of two leaves 0.5
_FIRST_SHARE = 0.1
_NAMED_SHARE = 0.01
_STEADY = 0.2  # hum and hiss vary by less than this share of their loudness, and speech by far more
_CLEARLY = 2.0  # a ratio of powers


def step_size(rate: float) -> int:
    return round(STEP * rate)


def loudness(blocks: Iterable[Floats32], rate: float) -> Floats:
    """Blocks of (samples, channels) to (steps, channels + 1). The last column is for the mean of the channels."""
    rows = []
    for block in blocks:
        size = min(step_size(rate), len(block))
        signals = np.vstack([block.T, block.mean(axis=1)])[:, : len(block) // size * size]
        rows.append(signals.reshape(len(signals), -1, size).std(axis=2).T)
    return np.concatenate(rows, dtype=float)


def _levels(steps: Floats) -> Floats:
    """Speech comes and goes, so steady noise counts for little however loud it is."""
    return np.asarray(steps.std(axis=0) + 0.01 * steps.mean(axis=0))


def channel_to_hear(steps: Floats, cepstra: Cepstra) -> int | None:
    """What the toolkit would take, unless the speech is elsewhere. None is the mean of the channels."""
    levels = _levels(steps)
    liveliest = int(levels[:-1].argmax())
    usual: int | None
    if cepstra.audio_channel is not None:
        usual, share = cepstra.audio_channel, _NAMED_SHARE
    elif cepstra.recipe == "kaldi":
        usual, share = 0, _FIRST_SHARE
    else:
        usual, share = None, _MEAN_SHARE
    level = levels[-1 if usual is None else usual]
    return liveliest if level < share * levels[liveliest] else usual


def speakers_channels(steps: Floats, turns: Mapping[str, Sequence[slice]]) -> dict[str, int]:
    """The channel of each speaker who has one of their own. `turns` are in steps."""
    steps = steps[:, :-1]
    levels = _levels(steps)
    varied = steps.std(axis=0) > _STEADY * steps.mean(axis=0)
    live = np.flatnonzero(varied & (levels > _NAMED_SHARE * levels.max())).tolist()
    if len(live) < 2:
        return {}
    powers = steps[:, live] ** 2
    powers /= powers.mean(axis=0)  # each microphone has its own gain
    speaking = np.zeros((len(turns), len(steps)), bool)
    for row, own in zip(speaking, turns.values(), strict=True):
        for turn in own:
            row[turn] = True
    alone = speaking & (speaking.sum(axis=0) == 1)

    channels, never_alone = {}, []
    for speaker, solo in zip(turns, alone, strict=True):
        heard = powers[solo].mean(axis=0) if solo.any() else np.zeros(len(live))
        second, best = np.sort(heard)[-2:]
        if best < _FIRST_SHARE:
            never_alone.append(speaker)
        elif best > _CLEARLY * second:
            channels[speaker] = live[int(heard.argmax())]
    # Those who only ever speak over others take the channels that are left, in the order of their tiers.
    spare = [channel for channel in live if channel not in channels.values()]
    if len(spare) == len(never_alone):
        channels.update(zip(never_alone, spare, strict=True))
    return channels
