"""Kaldi's `tree`: one map from the phones of a window and a pdf class to a pdf.

Key -1 asks for the pdf class, and key k for the phone at place k of the window. Phone 0 is the utterance's edge.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xlingual.formats.kaldi.stream import BINARY, Reader, int_list, sized
from xlingual.formats.kaldi.topology import MAX_PHONE

PDF_CLASS = -1
MAX_DEPTH = 400


@dataclass(frozen=True, eq=False)
class Split:
    key: int
    values: frozenset[int]
    yes: EventMap
    no: EventMap


@dataclass(frozen=True, eq=False)
class Lookup:
    key: int
    maps: tuple[EventMap, ...]


EventMap = Split | Lookup | int | None  # a leaf is a pdf


class ContextTree(NamedTuple):
    width: int
    centre: int
    root: EventMap


def read_tree(reader: Reader) -> ContextTree:
    reader.expect("ContextDependency")
    width = reader.integer(1, 99)
    centre = reader.integer(0, width - 1)
    reader.expect("ToPdf")
    root = _read_map(reader, width, 0)
    reader.expect("EndContextDependency")
    return ContextTree(width, centre, root)


def _read_map(reader: Reader, width: int, depth: int) -> EventMap:
    if depth > MAX_DEPTH:
        raise reader.refuse(f"the tree is deeper than the limit of {MAX_DEPTH}")
    kind = reader.expect("CE", "SE", "TE", "NULL")
    if kind in ("CE", "NULL"):
        return reader.integer() if kind == "CE" else None
    key, maps = reader.integer(PDF_CLASS, width - 1), []
    values = frozenset(reader.integers().tolist()) if kind == "SE" else None
    count = reader.integer(0, MAX_PHONE + 1) if values is None else 2
    reader.expect("(" if values is None else "{")
    for _ in range(count):
        maps.append(_read_map(reader, width, depth + 1))
    reader.expect(")" if values is None else "}")
    return Lookup(key, tuple(maps)) if values is None else Split(key, values, *maps)


def pdf_count(root: EventMap) -> int:
    pending, highest = [root], -1
    while pending:
        match pending.pop():
            case Split(_, _, yes, no):
                pending += [yes, no]
            case Lookup(_, maps):
                pending += maps
            case int(pdf):
                highest = max(highest, pdf)
    return highest + 1


def encode_tree(tree: ContextTree) -> bytes:
    parts = [BINARY, b"ContextDependency ", sized(tree.width), sized(tree.centre), b"ToPdf "]
    pending: list[EventMap | bytes] = [b"EndContextDependency ", tree.root]
    while pending:
        match pending.pop():
            case Split(key, values, yes, no):
                parts += [b"SE ", sized(key), int_list(sorted(values)), b"{ "]
                pending += [b"} ", no, yes]
            case Lookup(key, maps):
                parts += [b"TE ", sized(key), b"\xfc" + sized(len(maps))[1:], b"( "]  # its size is unsigned
                pending += [b") ", *reversed(maps)]
            case int(pdf):
                parts += [b"CE ", sized(pdf)]
            case bytes(token):
                parts.append(token)
            case None:
                parts.append(b"NULL ")
    return b"".join(parts)
