"""The one acoustic model, for HTK and Kaldi alike.

Three kinds of index occur. A *state* is a row of the model's mixtures, from 0, and may serve many HMMs.
A *position* counts the emitting states inside one HMM, from 0. People see positions as state *numbers*:
from 1 in our tables and records, from 2 in HTK's files.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.errors import XlingualError
from xlingual.frontend import Cepstra, FrontEnd, Transform
from xlingual.lang.ngram import Texts
from xlingual.lang.phones import (
    SHORT_PAUSE,
    SILENCE,
    SILENCE_NAMES,
    canonical,
    join_context,
    split_context,
    without_position,
)
from xlingual.mixtures import Mixtures
from xlingual.model.tree import Tree, leaves

STATES_PER_PHONE = 3  # in the models that we build; those that we read may have any number


class Hmm(NamedTuple):
    states: tuple[int, ...]
    transitions: int  # index into AcousticModel.transitions


class Place(NamedTuple):
    """Where a state is used. `name` and `position` tell it from every other state."""

    name: str
    phone: str
    position: int
    positions: int


@dataclass(frozen=True, eq=False)
class Sat:
    """What speaker-adaptive training adds to the `unadapted` densities: those for speech after fMLLR.

    `transforms` are those of the training speakers, where they are known.
    """

    unadapted: Mixtures
    adapted: Mixtures
    transforms: Mapping[str, Transform]


@dataclass(frozen=True, eq=False)
class AcousticModel:
    """HMMs of any topology over a shared set of states.

    A transition matrix holds plain probabilities, with a non-emitting entry first and exit last.
    Context comes from `tree`, or from names of the form `l-p+r` among `hmms` and `aliases` (a tied list).
    With `word_positions`, HMM names end in `_B`, `_I`, `_E` or `_S`. `names` keeps the labels that a file
    gave to ("state" | "transitions", index).

    `pause` is the silence between words where the model's files name it, and `renamed` leads from their names
    of phones to ours. `rivals` are the static features between which those files leave the choice open.
    `texts` has the n-grams of the transcripts that it was made from, and `conventions` what a person's corrections
    taught about boundaries (`aligner.conventions`).

    >>> from xlingual.tools import api
    >>> model = api.read_model("demo/transfer", context=False)
    >>> len(model.hmm("aa").states), model.dimension, model.silence
    (3, 42, 'sil')
    """

    front_end: FrontEnd
    streams: tuple[Mixtures, ...]
    transitions: tuple[Floats, ...]
    hmms: Mapping[str, Hmm]
    aliases: Mapping[str, str] = field(default_factory=dict)
    tree: Tree | None = None
    word_positions: bool = False
    names: Mapping[tuple[str, int], str] = field(default_factory=dict)
    pause: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    rivals: tuple[Cepstra, ...] = ()
    texts: Texts | None = None
    speakers: frozenset[str] = frozenset()  # those that it was made from, as `Corpus.speaker_digests`
    conventions: Mapping[tuple[str, str], Floats] = field(default_factory=dict)
    sat: Sat | None = None

    @property
    def state_count(self) -> int:
        return len(self.streams[0])

    @property
    def gaussian_count(self) -> int:
        return sum(len(stream.gaussians) for stream in self.streams)

    @property
    def dimension(self) -> int:
        return sum(stream.gaussians.dimension for stream in self.streams)

    @property
    def mixtures(self) -> Mixtures:
        """The only stream, for the steps that cannot work on several."""
        if len(self.streams) > 1:
            raise XlingualError(f"this step needs a model of one stream, and this has {len(self.streams)}")
        return self.streams[0]

    def with_mixtures(self, mixtures: Mixtures) -> AcousticModel:
        return replace(self, streams=(mixtures,))

    def with_sat(self, adapted: Mixtures, transforms: Mapping[str, Transform] | None = None) -> AcousticModel:
        return replace(self, sat=Sat(self.mixtures, adapted, transforms or {}))

    @property
    def speaker_adaptive(self) -> Sat | None:
        """None once the model's own densities have changed, since the adapted ones are then out of date."""
        return self.sat if self.sat and self.sat.unadapted is self.streams[0] else None

    def for_adapted_speech(self) -> AcousticModel:
        """The model that fMLLR should make a speaker fit."""
        return self.with_mixtures(sat.adapted) if (sat := self.speaker_adaptive) else self

    @cached_property
    def has_tied_list(self) -> bool:
        # A lone name such as `a-` or `t+h` in a set of monophones is just a name.
        names = (*self.aliases, *self.hmms)
        return self.tree is None and any(None not in split_context(name) for name in names)

    @property
    def has_context(self) -> bool:
        return self.has_tied_list or (self.tree is not None and self.tree_asks)

    @cached_property
    def tree_asks(self) -> bool:
        roots = self.tree.roots.values() if self.tree else ()
        return any(not isinstance(root, int) for phone in roots for root in phone)

    @cached_property
    def word_internal(self) -> bool:
        """Whether contexts stop at the ends of words: no name in the tied list has silence for a neighbour."""
        mark = f"{self.silence}-"
        return self.has_tied_list and not any(name.startswith(mark) for name in (*self.aliases, *self.hmms))

    def phone_of(self, name: str) -> str:
        """The plain phone behind the name of an HMM."""
        if self.word_positions:
            return without_position(name)
        return split_context(name)[1] if self.has_tied_list else name

    @cached_property
    def _any_name(self) -> dict[str, str]:
        """For each phone, the HMM to use when nothing is known of its context."""
        found: dict[str, str] = {}
        for name in self.hmms:
            found.setdefault(self.phone_of(name), name)
        for name in self.aliases:
            if not self.has_tied_list or name.count("+") == 0:
                found.setdefault(self.phone_of(name), name)
        return {phone: phone if self.lookup(phone) else name for phone, name in found.items()}

    @property
    def phones(self) -> tuple[str, ...]:
        return tuple(self._any_name)

    @cached_property
    def silence(self) -> str | None:
        return next((name for name in (self.pause, *SILENCE_NAMES) if name in self._any_name), None)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        silences = dict.fromkeys(SILENCE_NAMES, self.silence) if self.silence else {}
        renamed = {old: new for old, new in self.renamed.items() if new in self._any_name}
        return silences | renamed | {canonical(phone): phone for phone in self.phones}

    def spelling(self, phone: str) -> str | None:
        """The model's own name for a phone of a transcript, or None if it has no such phone."""
        if phone in self._any_name or self.lookup(phone):
            return phone
        return self._spellings.get(canonical(phone))

    def lookup(self, name: str) -> Hmm | None:
        return self.hmms.get(self.aliases.get(name, name))

    def in_word(self, phone: str, position: str) -> str:
        """The name for a phone at position B, I, E or S of a word, or outside one (empty)."""
        if not self.word_positions:
            return phone
        return next((n for n in (f"{phone}_{position}", phone, f"{phone}_I") if n in self.hmms), phone)

    def hmm(self, phone: str, left: str | None = None, right: str | None = None) -> Hmm:
        """The HMM for a phone between two neighbours, with as much of the context as the model has."""
        if self.has_tied_list:
            for context in ((left, right), (None, right), (left, None)):
                if found := self.lookup(join_context(context[0], phone, context[1])):
                    return found
        name = phone if self.lookup(phone) else self._any_name[phone]
        found = self.hmms[self.aliases.get(name, name)]
        return found._replace(states=self.tree.states(left, name, right)) if self.tree else found

    def matrix(self, name: str, hmm: Hmm) -> Floats:
        """The transition probabilities of an HMM that `self.hmm(name, ...)` gave."""
        matrix = self.transitions[hmm.transitions]
        if self.tree is None or not self.tree.leaving:
            return matrix
        rows = [self.tree.leaving.get((name, i, state), matrix[i + 1]) for i, state in enumerate(hmm.states)]
        return np.array([matrix[0], *rows, matrix[-1]])

    def is_tee(self, phone: str) -> bool:
        """Whether the phone can be crossed in no frames."""
        return bool(self.transitions[self.hmm(phone).transitions][0, -1] > 0)

    @cached_property
    def places(self) -> dict[int, Place]:
        """The first use of each state. A leaf of a tree is called `phone#state`."""
        places: dict[int, Place] = {}
        for name in sorted(self.hmms, key=lambda name: name == SHORT_PAUSE):
            phone, states = self.phone_of(name), self.hmms[name].states
            for position, state in enumerate(states):
                places.setdefault(state, Place(name, phone, position, len(states)))
        for name, roots in self.tree.roots.items() if self.tree else ():
            for position, root in enumerate(roots):
                phone = self.phone_of(name)
                for state in leaves(root):
                    places.setdefault(state, Place(f"{phone}#{state}", phone, position, len(roots)))
        return dict(sorted(places.items()))


def left_to_right(stay: Sequence[float] | Floats) -> Floats:
    """The transitions of a chain of states, each with its probability of staying."""
    inner = np.arange(1, len(stay) + 1)
    matrix = np.zeros((len(stay) + 2, len(stay) + 2))
    matrix[0, 1] = 1
    matrix[inner, inner] = stay
    matrix[inner, inner + 1] = 1 - np.asarray(stay)
    return matrix


def monophones(
    front_end: FrontEnd, phones: Sequence[str], mixtures: Mixtures, stay: Floats | None = None
) -> AcousticModel:
    """Three states for each of `phones` in turn, which must include `sil`.

    As in the HTK tutorial, `sil` can skip and go back, and `sp` is a tee model on its middle state.
    """
    stay = np.full(len(mixtures), 0.6) if stay is None else stay
    rows = np.arange(len(mixtures)).reshape(len(phones), STATES_PER_PHONE)
    hmms = {phone: Hmm(tuple(rows[i].tolist()), i) for i, phone in enumerate(phones)}
    transitions = [left_to_right(stay[row]) for row in rows]
    silence = transitions[hmms[SILENCE].transitions]
    silence[1, 2:4] = silence[1, 2] * np.array([0.7, 0.3])
    silence[3, [1, 4]] = silence[3, 4] * np.array([0.3, 0.7])
    pause = left_to_right([0.9])
    pause[0, 1:] = 0.3, 0.7
    hmms[SHORT_PAUSE] = Hmm(hmms[SILENCE].states[1:2], len(transitions))
    return AcousticModel(front_end, (mixtures,), (*transitions, pause), hmms)


def single_gaussians(
    front_end: FrontEnd, phones: Sequence[str], means: Floats, variance: float, stay: Floats | None = None
) -> AcousticModel:
    """Monophones with one Gaussian a state, (states, dimension) `means`, and one variance that is also the floor."""
    return monophones(front_end, phones, Mixtures.spherical(means, variance), stay)
