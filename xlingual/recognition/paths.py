"""A path of the search, read back as tiers of words, phones and states."""

from collections.abc import Sequence

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.graph.compiling import Graph
from xlingual.graph.network import NO_WORD
from xlingual.lang.lexicon import Word
from xlingual.lang.phones import is_silence
from xlingual.model import AcousticModel
from xlingual.recognition.search import Path


def read_path(model: AcousticModel, graph: Graph, path: Path, words: Sequence[Word] | None = None) -> Alignment:
    """Phones carry their acoustic scores, entry and exit included. Those crossed in no frames are left out."""
    clock, network = model.front_end.clock, graph.network
    units = np.searchsorted(graph.firsts, path.nodes, side="right") - 1
    numbers = path.nodes - graph.firsts[units]
    emitting = graph.states[path.nodes] >= 0
    elapsed = np.cumsum(emitting, dtype=np.int64)

    entries = np.flatnonzero(emitting[1:] & ~emitting[:-1])
    exits = np.flatnonzero(emitting[:-1] & ~emitting[1:]) + 1
    spoken = units[entries].tolist()
    names = {name: model.phone_of(name) for name in {network.phones[unit] for unit in spoken} if name}
    labels = [names[network.phones[unit] or ""] for unit in spoken]
    starts, ends = clock.seconds(elapsed[entries]), clock.seconds(elapsed[exits])
    phones = Tier(labels, starts, ends, path.scores[exits] - path.scores[entries])

    changes = np.flatnonzero(emitting[1:] & (path.nodes[1:] != path.nodes[:-1])) + 1
    edges = clock.seconds(np.append(elapsed[changes] - 1, elapsed[-1]))
    owners = np.searchsorted(entries, changes) - 1
    states = Tier([labels[owner] for owner in owners.tolist()], edges[:-1], edges[1:], numbers=numbers[changes])

    indices = [NO_WORD if is_silence(label) else network.words[u] for u, label in zip(spoken, labels, strict=True)]
    return Alignment(phones, None if words is None else _word_tier(phones, indices, words), states, clock)


def _word_tier(phones: Tier, indices: Sequence[int], words: Sequence[Word]) -> Tier:
    firsts: dict[int, int] = {}
    lasts: dict[int, int] = {}
    for row, index in enumerate(indices):
        if index != NO_WORD:
            firsts.setdefault(index, row)
            lasts[index] = row
    labels = [words[index].spelling for index in firsts]
    return Tier(labels, phones.starts[list(firsts.values())], phones.ends[list(lasts.values())])
