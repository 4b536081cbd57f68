"""Kaldi's topologies: for each phone id, states from 0, of which the last emits nothing."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from xlingual.formats.kaldi.stream import Reader, int_list, sized, sized_real

MAX_PHONE = 1 << 20
MAX_STATES = 1000
NO_CLASS = -1


class State(NamedTuple):
    """Only chain models give the self-loop a pdf class of its own. An arc is a state and a probability."""

    pdf_class: int
    loop_class: int
    arcs: tuple[tuple[int, float], ...]


Shape = tuple[State, ...]
Topology = Mapping[int, Shape]
FINAL = State(NO_CLASS, NO_CLASS, ())


def read_topology(reader: Reader) -> Topology:
    reader.expect("<Topology>")
    topology = _read_binary(reader) if reader.binary else _read_text(reader)
    if not topology or not 0 < min(topology) <= max(topology) <= MAX_PHONE:
        raise reader.refuse(f"expected a topology for phone ids from 1 to {MAX_PHONE}")
    for shape in {id(shape): shape for shape in topology.values()}.values():
        if not 2 <= len(shape) <= MAX_STATES or shape[-1] != FINAL or not all(state.arcs for state in shape[:-1]):
            raise reader.refuse("expected states with arcs, and then one final state with neither pdf nor arcs")
        if not all(0 <= to < len(shape) and 0 < chance < math.inf for state in shape for to, chance in state.arcs):
            raise reader.refuse("an arc of the topology leads to no state, or has no probability")
        if any(min(state.pdf_class, state.loop_class) < 0 for state in shape[:-1]):
            raise reader.refuse("states that emit nothing are not supported inside a phone")
    return topology


def _read_binary(reader: Reader) -> Topology:
    phones, entries = reader.integers().tolist(), reader.integers().tolist()
    count = reader.integer(-1)
    chain, shapes = count == -1, []
    for _ in range(reader.integer() if chain else count):
        states = []
        for _ in range(reader.integer(0, MAX_STATES)):
            classes = [reader.integer(NO_CLASS, MAX_STATES) for _ in range(1 + chain)]
            arcs = tuple((reader.integer(), reader.real()) for _ in range(reader.integer(0, MAX_STATES)))
            states.append(State(classes[0], classes[-1], arcs))
        shapes.append(tuple(states))
    reader.expect("</Topology>")
    if not all(0 <= phone < len(entries) and 0 <= entries[phone] < len(shapes) for phone in phones):
        raise reader.refuse("a phone has no entry in the topology")
    return {phone: shapes[entries[phone]] for phone in sorted(phones, key=entries.__getitem__)}


def _read_text(reader: Reader) -> Topology:
    topology: dict[int, Shape] = {}
    while reader.expect("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        reader.expect("<ForPhones>")
        phones, states = reader.parsed(reader.words_until(b"</ForPhones>"), np.int32).tolist(), list[State]()
        while reader.expect("<State>", "</TopologyEntry>") == "<State>":
            reader.integer(len(states), len(states))
            states.append(_read_state(reader))
        if not topology.keys().isdisjoint(phones):
            raise reader.refuse("a phone has two entries in the topology")
        topology |= dict.fromkeys(phones, tuple(states))
    return topology


def _read_state(reader: Reader) -> State:
    forward, loop, arcs = NO_CLASS, NO_CLASS, []
    tokens = ("<PdfClass>", "<ForwardPdfClass>", "<SelfLoopPdfClass>", "<Transition>", "</State>")
    while (token := reader.expect(*tokens)) != "</State>":
        if token == "<Transition>":
            arcs.append((reader.integer(), reader.real()))
        else:
            loop = reader.integer(NO_CLASS, MAX_STATES)
            forward = forward if token == "<SelfLoopPdfClass>" else loop
    return State(forward, loop, tuple(arcs))


def _by_shape(topology: Topology) -> dict[Shape, list[int]]:
    """In the order of the file, since Kaldi holds topologies with their entries in another order to be different."""
    phones: dict[Shape, list[int]] = {}
    for phone in topology:
        phones.setdefault(topology[phone], []).append(phone)
    return phones


def is_chain(topology: Topology) -> bool:
    return any(state.pdf_class != state.loop_class for shape in _by_shape(topology) for state in shape)


def encode_topology(topology: Topology) -> bytes:
    """The binary form, for a topology that is not a chain model's."""
    entries = {shape: index for index, shape in enumerate(_by_shape(topology))}
    by_phone = (entries[topology[phone]] if phone in topology else -1 for phone in range(max(topology) + 1))
    parts = [b"<Topology> ", int_list(sorted(topology)), int_list(by_phone), sized(len(entries))]
    for shape in entries:
        parts.append(sized(len(shape)))
        for state in shape:
            parts += [sized(state.pdf_class), sized(len(state.arcs))]
            parts += [sized(to) + sized_real(chance) for to, chance in state.arcs]
    return b"".join([*parts, b"</Topology> "])


def topology_lines(topology: Topology) -> list[str]:
    lines = ["<Topology>"]
    for shape, phones in _by_shape(topology).items():
        lines += ["<TopologyEntry>", "<ForPhones>", " ".join(map(str, phones)), "</ForPhones>"]
        for index, state in enumerate(shape):
            arcs = "".join(f"<Transition> {to} {chance:.7g} " for to, chance in state.arcs)
            lines.append(f"<State> {index} {f'<PdfClass> {state.pdf_class} ' * bool(arcs)}{arcs}</State>")
        lines.append("</TopologyEntry>")
    return [*lines, "</Topology>"]
