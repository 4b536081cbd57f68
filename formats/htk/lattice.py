"""A network of phones in HTK's standard lattice format, for HVite's -w."""

from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import write_lines
from xlingual.formats.htk.names import quoted
from xlingual.graph.network import Network


def write_network(path: PathLike, network: Network) -> None:
    """Each phone is a word, as in the `dict` of a model folder."""
    nodes = [f"I={node} W={quoted(phone) if phone else '!NULL'}" for node, phone in enumerate(network.phones)]
    arcs = [f"J={j} S={first} E={second} l={weight:.6f}" for j, (first, second, weight) in enumerate(network.arcs)]
    write_lines(path, ["VERSION=1.0", f"N={len(nodes)} L={len(arcs)}", *nodes, *arcs])
