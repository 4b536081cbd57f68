"""Decision trees: from a phone and its two neighbours to tied states."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from xlingual.base.arrays import Floats


@dataclass(frozen=True)
class Question:
    """Is the neighbour on this side one of `phones`? None stands for the edge of the utterance."""

    side: Literal["left", "right"]
    phones: frozenset[str | None]
    yes: Node
    no: Node


Node = Question | int  # a leaf is a state of the model


@dataclass(frozen=True, eq=False)
class Tree:
    """For each HMM name, one root for each emitting state.

    Kaldi trains transitions for each leaf. `leaving[name, position, state]` is then that state's row of the
    HMM's transition matrix, with positions counted from 0.
    """

    roots: Mapping[str, tuple[Node, ...]]
    leaving: Mapping[tuple[str, int, int], Floats] = field(default_factory=dict)

    def states(self, left: str | None, phone: str, right: str | None) -> tuple[int, ...]:
        return tuple(descend(root, left, right) for root in self.roots[phone])


def descend(node: Node, left: str | None, right: str | None) -> int:
    while isinstance(node, Question):
        node = node.yes if (left if node.side == "left" else right) in node.phones else node.no
    return node


def leaves(root: Node) -> Iterator[int]:
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, Question):
            pending += [node.no, node.yes]
        else:
            yield node
