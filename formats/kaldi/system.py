"""A GMM system as Kaldi keeps it, and the acoustic model that it amounts to."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, tally
from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.kaldi.lang import Symbols, has_positions, pause_name, phone_names, with_pause_named
from xlingual.formats.kaldi.mdl import Transitions, encode_mdl
from xlingual.formats.kaldi.topology import is_chain
from xlingual.formats.kaldi.tree import MAX_DEPTH, PDF_CLASS, ContextTree, EventMap, Lookup, Split
from xlingual.frontend import FrontEnd
from xlingual.lang.phones import without_position
from xlingual.mixtures import Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm
from xlingual.model.tree import Node, Question, Tree, descend, leaves

MAX_STEPS = 1 << 23  # nodes visited in giving each state of each phone its own tree
MAX_CELLS = 1 << 24  # in all transition matrices


class System(NamedTuple):
    symbols: Symbols
    transitions: Transitions
    tree: ContextTree
    mixtures: Mixtures
    pause: str | None = None  # the optional silence, among `symbols`
    adapted: Mixtures | None = None  # of a speaker-adapted system: the same pdfs, for features after fMLLR


def model_files(system: System) -> dict[str, bytes]:
    """`final.mdl`, and for a speaker-adapted system `final.alimdl`."""
    unadapted = encode_mdl(system.transitions, system.mixtures)
    if system.adapted is None:
        return {"final.mdl": unadapted}
    return {"final.mdl": encode_mdl(system.transitions, system.adapted), "final.alimdl": unadapted}


def to_model(system: System, front_end: FrontEnd, path: PathLike) -> AcousticModel:
    """A state of the model is a pdf, under the same number."""
    topology = system.transitions.topology
    names = phone_names(system.symbols, topology, f"{path}/phones.txt")
    renamed = {system.pause: pause_name(names.values(), system.pause)} if system.pause else {}
    names = dict(with_pause_named(names, system.pause))
    if is_chain(topology):
        raise FormatError(path, "a chain model's self-loops have pdfs of their own; only its alignments can be used")
    if system.tree.centre > 1 or system.tree.width - system.tree.centre > 2:
        raise FormatError(
            path, f"a tree over {system.tree.width} phones is not supported; the most is one to each side"
        )
    sizes = [len(topology[phone]) + 1 for phone in system.transitions.rows[:, 0].tolist()]
    if sum(sizes) + sum(len(shape) ** 2 for shape in topology.values()) > MAX_CELLS:
        raise FormatError(path, f"its transitions take more than the limit of {MAX_CELLS} numbers")
    positions, leaving = has_positions(names.values()), _leaving(system.transitions, names)
    specialise = _Specialiser(system.tree, names, positions, path)
    roots, hmms, matrices = {}, {}, list[Floats]()
    # The first variant of a phone serves wherever words are unknown, and that inside a word is the best trained.
    first_ids = {without_position(name): phone for phone, name in reversed(names.items())}
    for phone in sorted(names, key=lambda p: (first_ids[without_position(names[p])], not names[p].endswith("_I"))):
        name, shape = names[phone], topology[phone]
        roots[name] = tuple(specialise(phone, state.pdf_class) for state in shape[:-1])
        matrix = np.zeros((len(shape) + 1, len(shape) + 1))
        matrix[0, 1] = 1
        for position, root in enumerate(roots[name]):
            pdfs = set(leaves(root))
            if max(pdfs) >= len(system.mixtures) or any((name, position, pdf) not in leaving for pdf in pdfs):
                raise FormatError(path, f"the tree and the model are of different systems: they disagree on {name}")
            matrix[position + 1] = np.mean([leaving[name, position, pdf] for pdf in pdfs], axis=0)
        hmms[name] = Hmm(tuple(descend(root, None, None) for root in roots[name]), len(matrices))
        matrices.append(matrix)
    tree = Tree(roots, leaving) if any(isinstance(root, Question) for own in roots.values() for root in own) else None
    if system.adapted and (len(system.adapted), system.adapted.gaussians.dimension) != (
        len(system.mixtures),
        system.mixtures.gaussians.dimension,
    ):
        raise FormatError(path, "final.mdl and final.alimdl are of different systems")
    model = AcousticModel(
        front_end,
        (system.mixtures,),
        tuple(matrices),
        hmms,
        tree=tree,
        word_positions=positions,
        pause=renamed.get(system.pause or ""),
        renamed=renamed,
    )
    return model.with_sat(system.adapted) if system.adapted else model


def _leaving(transitions: Transitions, names: Mapping[int, str]) -> dict[tuple[str, int, int], Floats]:
    chances = np.split(np.exp(np.maximum(transitions.log_probabilities, -80)), transitions.offsets[1:-1])
    rows = zip(transitions.rows.tolist(), transitions.arcs, chances, strict=True)
    return {
        (names[phone], state, pdf): tally(np.add(targets, 1), own / own.sum(), len(transitions.topology[phone]) + 1)
        for (phone, state, pdf, _), targets, own in rows
    }


class _Specialiser:
    """Answers the questions about the central phone and the pdf class, and keeps those about neighbours."""

    def __init__(self, tree: ContextTree, names: Mapping[int, str], positions: bool, path: PathLike):
        self.tree, self.names, self.path, self.steps = tree, names, path, 0
        # A neighbour whose place in its word is unknown counts as inside it.
        known = set(names.values())
        self.plain = {n: n[:-2] for n in known if positions and n.endswith("_I") and n[:-2] not in known}
        self.named = cache(self._named)

    def _named(self, ids: frozenset[int]) -> frozenset[str | None]:
        names = [self.names[id_] for id_ in ids if id_ in self.names]
        return frozenset([*names, *(self.plain[n] for n in names if n in self.plain), *[None] * (0 in ids)])

    def __call__(self, phone: int, pdf_class: int) -> Node:
        node = self._node(self.tree.root, {self.tree.centre: phone, PDF_CLASS: pdf_class})
        if node is None:
            raise FormatError(self.path, f"the tree has no pdf for {self.names[phone]}")
        return node

    def _node(self, node: EventMap, known: dict[int, int]) -> Node | None:
        while isinstance(node, Split | Lookup) and (value := known.get(node.key)) is not None:
            self.steps += 1
            if isinstance(node, Split):
                node = node.yes if value in node.values else node.no
            else:
                node = node.maps[value] if value < len(node.maps) else None
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise FormatError(self.path, f"the tree is larger than the limit of {MAX_STEPS} nodes over all phones")
        if not isinstance(node, Split | Lookup):
            return node
        if isinstance(node, Split):
            cases, found = [(node.values, node.yes)], self._node(node.no, known)
        elif len(node.maps) <= MAX_DEPTH:
            cases, found = [(frozenset([value]), case) for value, case in enumerate(node.maps)], None
        else:
            raise FormatError(self.path, f"a table of neighbours in the tree is longer than the limit of {MAX_DEPTH}")
        for values, case in cases:
            if (yes := self._node(case, known)) is not None:
                side: Literal["left", "right"] = "left" if node.key < self.tree.centre else "right"
                found = yes if found is None else Question(side, self.named(values), yes, found)
        return found


def variant(model: AcousticModel, phone: str, position: str) -> str:
    """The name of the HMM for a phone at a position in its word, or else of any HMM for that phone."""
    name = model.in_word(phone, position)
    return name if model.lookup(name) else next(name for name in model.hmms if model.phone_of(name) == phone)


def without_positions(model: AcousticModel) -> AcousticModel:
    """One HMM for each plain phone: the one that the model itself uses where words are unknown."""
    if not model.word_positions:
        return model
    variants = {phone: variant(model, phone, "") for phone in model.phones}
    hmms = {phone: model.hmms[name]._replace(transitions=i) for i, (phone, name) in enumerate(variants.items())}
    return replace(
        model,
        hmms=hmms,
        transitions=tuple(model.transitions[model.hmms[name].transitions] for name in variants.values()),
        tree=model.tree and Tree({phone: model.tree.roots[name] for phone, name in variants.items()}),
        word_positions=False,
    )
