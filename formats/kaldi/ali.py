"""Kaldi's alignments: a transition id for each frame, which means something only with its own model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.base.arrays import Ints
from xlingual.base.clock import Clock
from xlingual.errors import FormatError, UtteranceError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.lang import has_positions
from xlingual.formats.kaldi.mdl import Transitions
from xlingual.formats.kaldi.topology import Shape
from xlingual.lang.phones import SHORT_PAUSE, SILENCE, SPOKEN_NOISE, is_silence, split_context, without_position
from xlingual.model import AcousticModel

_SAME_PHONES = 0.8  # the share that a corrected alignment keeps of its original
_SLACK = 3  # frames by which labels may miss the end of the features


def read_ali(
    entries: Iterable[tuple[PathLike, str, Ints]], transitions: Transitions, names: Mapping[int, str], shift: float
) -> Iterator[tuple[str, Alignment]]:
    """Phones and states, at whole frames as in Kaldi's own CTMs. An entry is a table, a key and its ids."""
    labels = np.array([names[phone] for phone in transitions.rows[:, 0].tolist()], object)
    for specifier, key, ids in entries:
        if (cuts := _cut(ids.astype(np.int64) - 1, transitions)) is None:
            raise FormatError(specifier, f"the transition ids of {key} are not those of this model")
        rows, visits, phones = cuts
        state_times, phone_times = (np.append(firsts, len(ids)) * shift for firsts in (visits, phones))
        numbers = transitions.rows[rows[visits], 1] + 1
        states = Tier(labels[rows[visits]].tolist(), state_times[:-1], state_times[1:], numbers=numbers)
        tier = Tier(labels[rows[phones]].tolist(), phone_times[:-1], phone_times[1:])
        yield key, Alignment(tier, None, states, from_ids=True)


def _cut(ids: Ints, transitions: Transitions) -> tuple[Ints, Ints, Ints] | None:
    """The transition state of each frame, and the first frames of states and of phones. None if that is no path."""
    if ids.min() < 0 or ids.max() >= len(transitions.row_of):
        return None
    rows, loops = transitions.row_of[ids], transitions.is_loop[ids]
    exits, changes = np.flatnonzero(~loops), rows[1:] != rows[:-1]
    # No flag tells the order. By default the arc out of a state comes before its self-loops, else after them.
    if not loops[0] and not (changes & loops[1:]).any():
        visits = exits
    elif not loops[-1] and not (changes & loops[:-1]).any():
        visits = np.append(0, exits[:-1] + 1)
    else:
        return None
    phones, states = transitions.rows[rows[visits], :2].T
    final, targets = transitions.is_final[ids[exits[:-1]]], transitions.targets[ids[exits[:-1]]]
    if states[0] or (states[1:] != np.where(final, 0, targets)).any() or ((phones[1:] != phones[:-1]) & ~final).any():
        return None
    return rows, visits, visits[np.append(True, final)]


class IdWriter:
    """Turns alignments into the transition ids of a system, of which `model` is the reading."""

    def __init__(self, model: AcousticModel, transitions: Transitions, names: Mapping[int, str]):
        self.model, self.topology = model, transitions.topology
        self.guessed = 0  # utterances whose word positions nothing gave
        self.phones = {name: phone for phone, name in names.items()}
        rows = map(tuple, transitions.rows[:, :3].tolist())
        self.ids = {
            row: {to: first + 1 + arc for arc, to in enumerate(targets)}
            for row, first, targets in zip(rows, transitions.offsets.tolist(), transitions.arcs, strict=False)
        }

    def __call__(self, alignment: Alignment, frames: int | None = None) -> Ints:
        """Gaps become silence. Where the states are unknown or of another topology, they share the phone evenly."""
        clock = self.model.front_end.clock
        names, edges = self._phones(alignment, clock, frames)
        shapes = [self.topology[self.phones[name]] for name in names]
        edges = _stretched(edges, np.array([_fewest_frames(shape) for shape in shapes]))
        given = _states_by_frame(alignment.states, clock, edges[-1]).tolist()
        ids, context = [], [None, *names, None]
        for index, (name, shape) in enumerate(zip(names, shapes, strict=True)):
            path = given[edges[index] : edges[index + 1]]
            if not _is_path(shape, path):
                path = _even_path(shape, len(path))
            pdfs = self.model.hmm(name, context[index], context[index + 2]).states
            visits = [(state, len(list(run))) for state, run in groupby(path)] + [(len(shape) - 1, 0)]
            for (state, length), (following, _) in pairwise(visits):
                arcs = self.ids[self.phones[name], state, pdfs[state]]
                ids += [arcs[following]] + [arcs.get(state, 0)] * (length - 1)
        return np.array(ids)

    def _phones(self, alignment: Alignment, clock: Clock, frames: int | None) -> tuple[list[str], Ints]:
        alignment = _without_tail(alignment, self.model.front_end.cepstra.window)
        tier, names, edges, reached = alignment.tier("phone"), [], [], 0
        firsts, ends = (times.tolist() for times in tier.frames(clock))
        for label, position, first, end in zip(tier.labels, self._positions(alignment), firsts, ends, strict=True):
            if first > reached + 1:  # a single frame is only rounding
                names.append(self._name(self.model.silence or SHORT_PAUSE, ""))
                edges.append(reached)
            if end > first or not is_silence(label):
                names.append(self._name(label, position))
                edges.append(first)
            reached = end
        frames = frames or reached
        if not names or reached > frames + _SLACK:
            raise UtteranceError(f"its labels cover {reached} frames, and its features have {frames}")
        if reached < frames - _SLACK:
            names.append(self._name(self.model.silence or SHORT_PAUSE, ""))
            edges.append(reached)
        return names, np.array([0, *edges[1:], frames])

    def _positions(self, alignment: Alignment) -> list[str]:
        """Where each phone stands in its word: by the words, or else by the labels of the states."""
        phones = alignment.tier("phone")
        if not self.model.word_positions or has_positions(phones.labels):
            return [""] * len(phones)
        if alignment.words:
            return _positions_in(phones, _holders(phones, alignment.words))
        if alignment.states and has_positions(alignment.states.labels):
            return _positions_of_states(phones, alignment.states)
        if alignment.clock:  # our aligner had a transcript of phones, and took each for a word
            return _positions_in(phones, np.full(len(phones), -1))
        self.guessed += 1
        silent = np.array([is_silence(label) for label in phones.labels], bool)
        return _positions_in(phones, np.where(silent, -1, np.cumsum(silent)))

    def _name(self, label: str, position: str) -> str:
        plain = without_position(label)
        position = position or label[len(plain) + 1 :]
        forms = [label, plain, split_context(label)[1]]
        if is_silence(label):
            forms.append(SILENCE)
        elif label == SPOKEN_NOISE:
            forms.append(label.upper())
        phone = next(filter(None, map(self.model.spelling, forms)), None)
        if not phone or (name := self.model.in_word(phone, position)) not in self.phones:
            raise UtteranceError(f"the model has no phone {label!r}")
        return name


def with_states_of(original: Alignment | None, alignment: Alignment) -> Alignment:
    """A CTM or MLF of phones has lost its states and word positions. The ids that it was made from have them."""
    if original is None:
        return alignment
    old, new = (list(map(without_position, a.tier("phone").labels)) for a in (original, alignment))
    if SequenceMatcher(None, old, new).quick_ratio() < _SAME_PHONES:
        return alignment
    return replace(alignment, states=original.states)


def _without_tail(alignment: Alignment, window: float) -> Alignment:
    """A TextGrid lasts as long as its sound. The blank that fills the rest of the last window is no phone."""
    phones, states = alignment.tier("phone"), alignment.states
    if alignment.clock or len(phones) < 2 or not is_silence(phones.labels[-1]):
        return alignment
    has_states = states and states.ends[-1] > phones.starts[-1] + 1e-4
    if has_states or phones.ends[-1] - phones.starts[-1] > window + 1e-4:
        return alignment
    return replace(alignment, phones=phones.select(np.arange(len(phones) - 1)))


def _holders(phones: Tier, tier: Tier) -> Ints:
    """The row of `tier` that holds the middle of each phone, or -1."""
    middles = (phones.starts + phones.ends) / 2
    rows = np.searchsorted(tier.starts, middles, side="right") - 1
    return np.where(middles > tier.ends[rows], -1, rows)


def _positions_of_states(phones: Tier, states: Tier) -> list[str]:
    """A phone takes the position of its own states, which stay behind when a person moves its boundaries."""
    firsts = np.searchsorted(states.ends, phones.starts + 1e-4).tolist()
    ends = np.searchsorted(states.starts, phones.ends - 1e-4).tolist()
    positions = []
    for label, first, end in zip(phones.labels, firsts, ends, strict=True):
        shares = Counter[str]()
        for name in states.labels[first:end]:
            shares[name] += 1 + len(states) * (without_position(name) == label)
        name = max(shares, key=shares.__getitem__, default="")
        plain = without_position(name)
        if is_silence(plain) == is_silence(label):
            positions.append(name[len(plain) + 1 :])
        else:
            positions.append("" if is_silence(label) else "S")
    return positions


def _positions_in(phones: Tier, owners: Ints) -> list[str]:
    """From the word of each phone. A phone of speech that is in none, -1, is a word of its own."""
    joined = (owners[1:] == owners[:-1]) & (owners[1:] >= 0)
    codes = (2 * np.append(False, joined) + np.append(joined, False)).tolist()
    return [
        "" if not code and is_silence(label) else "SBEI"[code]
        for label, code in zip(phones.labels, codes, strict=False)
    ]


def _stretched(edges: Ints, fewest: Ints) -> Ints:
    """Move boundaries no further than it takes to give each phone the frames that its topology needs."""
    needed = np.append(0, np.cumsum(fewest))
    if needed[-1] > edges[-1]:
        raise UtteranceError(f"its phones need {needed[-1]} frames, and it has {edges[-1]}")
    return np.minimum(np.maximum.accumulate(edges - needed), edges[-1] - needed[-1]) + needed


def _states_by_frame(states: Tier | None, clock: Clock, frames: int) -> Ints:
    by_frame = np.full(frames, -1)
    if states and states.numbers is not None:
        for first, end, number in zip(*states.frames(clock), states.numbers.tolist(), strict=True):
            by_frame[first:end] = number - 1
    return by_frame


@lru_cache(maxsize=256)
def _arcs(shape: Shape) -> frozenset[tuple[int, int]]:
    return frozenset((index, to) for index, state in enumerate(shape) for to, _ in state.arcs)


def _is_path(shape: Shape, path: Sequence[int]) -> bool:
    return path[0] == 0 and _arcs(shape).issuperset(zip(path, [*path[1:], len(shape) - 1], strict=True))


@lru_cache(maxsize=256)
def _fewest_frames(shape: Shape) -> int:
    reached = {0}
    for frames in range(1, len(shape)):
        if len(shape) - 1 in (reached := {to for state in reached for to, _ in shape[state].arcs}):
            return frames
    raise UtteranceError("the topology of one of its phones has no way out")


@lru_cache(maxsize=4096)
def _even_path(shape: Shape, frames: int) -> list[int]:
    """The path through the topology that keeps closest to an even walk through its states."""
    final, costs, trail = len(shape) - 1, {0: 0.0}, []
    for frame in range(frames):
        even, best = (frame + 0.5) * final / frames - 0.5, dict[int, tuple[float, int]]()
        for state, cost in costs.items():
            way = (cost + (state - even) ** 2, state)
            for to, _ in shape[state].arcs:
                best[to] = min(best.get(to, way), way)
        trail.append(best)
        costs = {state: cost for state, (cost, _) in best.items()}
    if final not in costs:
        raise UtteranceError(f"the topology has no path of {frames} frames")
    path = [final]
    for best in reversed(trail):
        path.append(best[path[-1]][1])
    return path[:0:-1]
