"""Networks of phones. Forced alignment, phone loops and bigrams differ only in their network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xlingual.errors import UtteranceError
from xlingual.lang.lexicon import Pronunciation, Word
from xlingual.lang.ngram import Bigram
from xlingual.lang.phones import SHORT_PAUSE, is_silence
from xlingual.model import AcousticModel

START, END = 0, 1
NO_WORD = -1
PAUSE_PROBABILITY = 0.1  # between the phones of a recognition
WORD_PAUSE_PROBABILITY = 0.3


@dataclass
class Network:
    """Node 0 is the start and node 1 the end. A node without a phone only joins arcs.

    `words[node]` indexes the transcript. Arcs are (from, to, log probability). No cycle may be free of frames.
    """

    phones: list[str | None] = field(default_factory=lambda: [None, None])
    words: list[int] = field(default_factory=lambda: [NO_WORD, NO_WORD])
    arcs: list[tuple[int, int, float]] = field(default_factory=list)

    def add(self, phone: str | None, after: int | None = None, weight: float = 0.0, word: int = NO_WORD) -> int:
        """Add a node, with an arc from `after` if that is given."""
        node = len(self.phones)
        self.phones.append(phone)
        self.words.append(word)
        if after is not None:
            self.arcs.append((after, node, weight))
        return node

    def join(self, first: int, second: int, weight: float = 0.0) -> None:
        self.arcs.append((first, second, weight))

    def maybe(self, phone: str, after: int, probability: float) -> int:
        """Add a phone that may be left out, and return the node where both ways meet."""
        joint = self.add(None, after, math.log1p(-probability))
        self.join(self.add(phone, after, math.log(probability)), joint)
        return joint


class _Way(NamedTuple):
    """One pronunciation, as the names of a model's HMMs."""

    names: list[str]
    weight: float
    silent: bool
    ends_in_silence: bool


class TranscriptNetworks:
    """The words in turn, each in any of its pronunciations, with optional silence around them.

    A transcript that begins and ends with silence marks its own pauses, as HTK's do, and is followed exactly.
    """

    def __init__(self, model: AcousticModel, pauses: bool = True):
        self.model, self.pauses = model, pauses
        self._known: dict[tuple[Pronunciation, ...], list[_Way]] = {}

    def __call__(self, words: Sequence[Word]) -> Network:
        spoken = [self._known.get(word.pronunciations) or self._learn(word.pronunciations) for word in words]
        marked = len(spoken) > 1 and spoken[0][0].silent and spoken[-1][0].silent
        silence = self.model.silence if self.pauses and not marked else None
        network = Network()
        last = network.maybe(silence, START, 0.5) if silence else START
        for index, ways in enumerate(spoken):
            tails = []
            for names, weight, _, _ in ways:
                node = last
                for name in names:
                    node, weight = network.add(name, node, weight, index), 0.0
                tails.append(node)
            last = tails[0] if len(tails) == 1 else network.add(None)
            for tail in tails if len(tails) > 1 else ():
                network.join(tail, last)
            if silence and index == len(words) - 1:
                last = network.maybe(silence, last, 0.5)
            elif silence and not all(way.ends_in_silence for way in ways):
                alone = len(ways[0].names) == 1  # as in a transcript of phones, where a pause is far less likely
                last = network.maybe(silence, last, PAUSE_PROBABILITY if alone else WORD_PAUSE_PROBABILITY)
        network.join(last, END)
        return network

    def _learn(self, pronunciations: tuple[Pronunciation, ...]) -> list[_Way]:
        ways = []
        for pronunciation in pronunciations:
            phones = _spell(self.model, pronunciation.phones)
            names = hmm_names(self.model, phones)
            ends = bool(phones) and is_silence(phones[-1])
            ways.append(_Way(names, math.log(pronunciation.probability), ends and all(map(is_silence, phones)), ends))
        self._known[pronunciations] = ways
        return ways


def _spell(model: AcousticModel, phones: Sequence[str]) -> list[str]:
    spelled = []
    for phone in phones:
        if (name := model.spelling(phone)) is not None:
            spelled.append(name)
        elif phone != SHORT_PAUSE:
            raise UtteranceError(f"the model has no phone {phone!r}")
    return spelled


def hmm_names(model: AcousticModel, phones: Sequence[str]) -> list[str]:
    """For the phones of one word, in the model's own spelling."""
    return list(map(model.in_word, phones, _positions(phones), strict=True)) if model.word_positions else list(phones)


def _positions(phones: Sequence[str]) -> list[str]:
    if len(phones) < 2:
        return ["" if is_silence(phone) else "S" for phone in phones]
    return ["B", *"I" * (len(phones) - 2), "E"]


def loop_network(phones: Sequence[str]) -> Network:
    """Any sequence of these phones, each as likely as another."""
    network = Network()
    hub, joint = network.add(None, START), network.add(None)
    for phone in phones:
        network.join(network.add(phone, hub, -math.log(len(phones))), joint)
    network.join(joint, hub)
    network.join(joint, END)
    return network


def bigram_network(bigram: Bigram, silence: str | None) -> Network:
    """Any sequence of the bigram's phones. A pause may follow each, and does not erase the history."""
    network = Network()
    nodes = [network.add(phone) for phone in bigram.phones]
    for node, weights in zip([*nodes, START], bigram.log_probabilities.tolist(), strict=True):
        if silence:
            node = network.maybe(silence, node, 0.5 if node == START else PAUSE_PROBABILITY)
        for following, weight in zip([*nodes, END], weights, strict=True):
            network.join(node, following, weight)
    return network
