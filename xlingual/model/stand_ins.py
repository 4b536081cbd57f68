"""Phones that a model lacks, each heard as one that it has."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from xlingual.lang.phones import canonical, join_context, split_context
from xlingual.lang.phonetics import distances, phonological_features
from xlingual.model import AcousticModel
from xlingual.model.tree import Node, Question, Tree


def namesakes(missing: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For each missing phone, a known one whose name differs only in case, or in a digit for stress or tone."""
    found = {}
    for phone in missing:
        if alike := [name for name in known if _stem(name).casefold() == _stem(phone).casefold()]:
            found[phone] = max(alike, key=lambda name: _likeness(phone, name))
    return found


def _stem(phone: str) -> str:
    return re.sub(r"(?<=[^\W\d_])\d$", "", canonical(phone))


def _likeness(phone: str, name: str) -> tuple[bool, ...]:
    return _stem(name) == _stem(phone), name.casefold() == phone.casefold(), name == _stem(name), name.endswith("1")


def nearest(missing: Collection[str], inventory: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For each missing phone of `inventory`, the known one that sounds most like it, as far as the names tell."""
    if not missing:
        return {}
    bare = {phone: _without_marks(phone) for phone in missing}
    found = {phone: letters for phone, letters in bare.items() if letters in known}
    wanted = phonological_features(inventory)
    offered = phonological_features(known) if wanted else {}
    for phone in missing:
        if offered and phone in wanted and phone not in found:
            costs = distances(wanted[phone][None], np.array(list(offered.values())))
            found[phone] = list(offered)[int(costs.argmin())]
    return found


def _without_marks(phone: str) -> str:
    marked = unicodedata.normalize("NFD", phone)
    return "".join(c for c in marked if unicodedata.category(c) not in ("Mn", "Lm", "Sk") and c not in ":'")


def with_stand_ins(model: AcousticModel, stand_ins: Mapping[str, str]) -> AcousticModel:
    """Add each new phone as another name for its stand-in: the same states, and the same effect as a neighbour.

    No state is added, so statistics of the one model fit the other.
    """
    if not stand_ins:
        return model
    if model.has_tied_list:
        return _in_tied_list(model, stand_ins)
    originals = {}
    for phone, stand_in in stand_ins.items():
        names = [name for name in model.hmms if model.phone_of(name) == stand_in]
        for name in names or [model.aliases[stand_in]]:
            originals[phone + (name.removeprefix(stand_in) if names else "")] = name
    hmms = {**model.hmms, **{new: model.hmms[old] for new, old in originals.items()}}
    return replace(model, hmms=hmms, tree=model.tree and _in_tree(model.tree, originals))


def _in_tied_list(model: AcousticModel, stand_ins: Mapping[str, str]) -> AcousticModel:
    names: dict[str | None, list[str]] = {}
    for phone, stand_in in stand_ins.items():
        names.setdefault(stand_in, [stand_in]).append(phone)
    hmms = {**model.hmms, **{phone: model.hmm(stand_in) for phone, stand_in in stand_ins.items()}}
    aliases = dict(model.aliases)
    for name in (*model.hmms, *model.aliases):
        choices = (names.get(part, [part or ""]) for part in split_context(name))
        for left, phone, right in product(*choices):
            if (logical := join_context(left, phone, right)) not in hmms:
                aliases.setdefault(logical, model.aliases.get(name, name))
    return replace(model, hmms=hmms, aliases=aliases)


def _in_tree(tree: Tree, originals: Mapping[str, str]) -> Tree:
    """`originals` gives the HMM name that each new one copies."""
    done: dict[int, Node] = {}

    def widened(node: Node) -> Node:
        if isinstance(node, Question) and id(node) not in done:
            phones = node.phones | {new for new, old in originals.items() if old in node.phones}
            done[id(node)] = Question(node.side, phones, widened(node.yes), widened(node.no))
        return done[id(node)] if isinstance(node, Question) else node

    roots = {name: tuple(map(widened, nodes)) for name, nodes in tree.roots.items()}
    roots |= {new: roots[old] for new, old in originals.items()}
    leaving = dict(tree.leaving)
    for new, old in originals.items():
        for (name, position, state), row in tree.leaving.items():
            if name == old:
                leaving[new, position, state] = row
    return Tree(roots, leaving)
